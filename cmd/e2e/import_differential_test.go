package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/compiler/airflow"
	"dagc/runtime/home"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// runOutcome is what a run leaves behind. An instance is named by its task id and map index.
type runOutcome struct {
	// States contains the state of each instance, and that of the run under "".
	States map[string]string
	// XComs contains each value by instance and key.
	XComs map[string]any
	// Events contains the sorted lines that callbacks and pokes wrote.
	Events []string
}

func newDifferentialFixture(t *testing.T, dagsDirectory string) *importFixture {
	m := newImportFixture(t, "AIRFLOW_VAR_BUCKET=lake", "AIRFLOW__CORE__LOAD_EXAMPLES=False")
	m.env = append(m.env, "STATE_DIRECTORY="+m.dir, "AIRFLOW__CORE__DAGS_FOLDER="+dagsDirectory)
	return m
}

func (m *importFixture) readEvents() []string {
	data, err := os.ReadFile(filepath.Join(m.dir, "events.txt"))
	if err != nil {
		m.t.Error(err)
	}
	return slices.Sorted(strings.Lines(string(data)))
}

func (m *importFixture) readXComs() map[string]any {
	stateDirectory, err := home.At(filepath.Join(m.dir, "state"))
	if err != nil {
		m.t.Fatal(err)
	}
	svc, err := service.Open(m.t.Context(), stateDirectory)
	if err != nil {
		m.t.Fatal(err)
	}
	defer svc.Close()
	listing, err := svc.Instances().ListXComs(m.t.Context(), store.XComFilter{ReadValues: true})
	if err != nil {
		m.t.Fatal(err)
	}
	xcoms := map[string]any{}
	for _, xcom := range listing.Items {
		var decoded any
		if err := json.Unmarshal([]byte(xcom.Value.Masked), &decoded); err != nil {
			m.t.Fatal(err)
		}
		instance := strings.TrimSuffix(fmt.Sprintf("%s[%d]", xcom.Task, xcom.MapIndex), "[-1]")
		xcoms[instance+" "+xcom.Name] = decoded
	}
	return xcoms
}

// TestImport_MatchesAirflowStatesAndXComs runs one dag under Airflow and, imported, under dagc.
func TestImport_MatchesAirflowStatesAndXComs(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	directory, _ := filepath.Abs("testdata/airflow_differential")
	dagsDirectory := filepath.Join(directory, "dags")

	reference := newDifferentialFixture(t, dagsDirectory)
	stdout, stderr, _ := reference.runProgram(airflow.Interpreter(), filepath.Join(directory, "run_airflow.py"), "outcome.json")
	var expected runOutcome
	if err := json.Unmarshal([]byte(reference.readOutputFile("../outcome.json")), &expected); err != nil {
		t.Fatal(stdout, stderr)
	}
	expected.Events = reference.readEvents()
	for instance, state := range map[string]string{"sensor": "success", "join": "success", "add_all": "success", "failed": "failed"} {
		if expected.States[instance] != state {
			t.Fatalf("under Airflow, %s is not %s: %v\n%s%s", instance, state, expected.States, stdout, stderr)
		}
	}

	// A native task stores its result only if another task may read it.
	delete(expected.XComs, "join return_value")

	m := newDifferentialFixture(t, dagsDirectory)
	report := m.importDags(dagsDirectory)["differential"]
	if report.OperatorCount == 0 || report.AirflowTaskCount == 0 || len(report.Problems) > 0 {
		t.Fatalf("expected both actions and no problems, actual %+v", report)
	}
	states, log := m.runDag(report)
	actual := runOutcome{States: states, XComs: m.readXComs(), Events: m.readEvents()}
	if difference := cmp.Diff(expected, actual); difference != "" {
		t.Errorf("-Airflow +dagc:\n%s\n%s\n%s", difference, m.readOutputFile(report.File), log)
	}
}
