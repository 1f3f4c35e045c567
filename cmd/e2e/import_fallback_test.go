package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/compiler/airflow"
	"dagc/spec/testutil/testenv"
)

// requireSuccess runs an imported dag, and fails the test unless each of its tasks succeeds.
func (m *importFixture) requireSuccess(r airflow.Report) {
	m.t.Helper()
	states, log := m.runDag(r)
	if slices.ContainsFunc(slices.Collect(maps.Values(states)), func(state string) bool { return state != "success" }) {
		m.t.Errorf("%s: actual states %v, expected only success\n%s", r.Dag, states, log)
	}
}

func (m *importFixture) requireText(actual string, expectedParts ...string) {
	m.t.Helper()
	for _, expected := range expectedParts {
		if !strings.Contains(actual, expected) {
			m.t.Errorf("expected %q in:\n%s", expected, actual)
		}
	}
}

// requireNoCanary fails the test if a generated file contains a value of airflowEnv or a literal secret.
func (m *importFixture) requireNoCanary() {
	err := fs.WalkDir(os.DirFS(m.outputDirectory), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.Contains(m.readOutputFile(name), "canary") {
			m.t.Errorf("%s contains a secret or a value of the environment", name)
		}
		return err
	})
	if err != nil {
		m.t.Error(err)
	}
}

func TestImport_FallsBackToAirflow(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	m := newImportFixture(t, airflowEnv...)
	source := testenv.Must(filepath.Abs("testdata/airflow/fallback"))
	stdout, stderr, status := m.runProgram("dagc", "import", "airflow", source, "-o", "out")
	if status != 0 {
		t.Fatalf("status %d\n%s%s", status, stdout, stderr)
	}
	m.requireText(stderr, "[1/4] dynamic.py\n[2/4] mixed.py\n")
	m.requireText(stdout,
		"13 tasks: 4 native, 1 operator, 8 airflow_task, 0 todo",
		"      3  GreetOperator has no native equivalent\n",
		"* pair: a task that needs Airflow may pull its XComs\n",
	)
	m.requireText(m.readOutputFile("mixed.dag"), `"shop_operators.GreetOperator"`, `{day: ds, options: {a: [1]}}`, `bash = "echo native"`)
	// default_args apply to every task, mapped ones too, so the key is written once.
	if count := strings.Count(m.readOutputFile("mixed.dag"), "owner"); count != 1 {
		t.Errorf("mixed.dag sets owner %d times, expected once", count)
	}
	m.requireText(m.readOutputFile("timetable.dag"), "= 14d\n", `= "data_interval"`)
	m.requireNoCanary()

	m.requireSuccess(airflow.Report{Dag: "mixed", File: "mixed.dag"})
	m.requireSuccess(airflow.Report{Dag: "dynamic", File: "dynamic.dag"})
	m.requireText(m.readOutputFile("callback.txt"), "dynamic")
}

func TestImport_NativeOnlyKeepsBehaviorOrReportsTodo(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	m := newImportFixture(t, airflowEnv...)
	reports := m.importDags("testdata/airflow/faults", "--native-only")

	m.requireSuccess(reports["runnable"])
	m.requireText(m.readOutputFile("runnable.dag"), "= 2d\n")
	m.requireText(m.readOutputFile("guard.dag"), "exports/{{ vars.site }}")
	m.requireText(m.readOutputFile("rejected.dag"), `// bash_command = "run example/etl:7"`)
	expected := []string{
		"load_error.py:3: RuntimeError: the real cause (see the manual)",
		"stale: it shares the global `SETTINGS` with its helpers",
		"hook: its Python uses Airflow's `DbApiHook`",
		"resolved: the argument `output_encoding` of BashOperator has no translation",
	}
	actual := slices.Concat(reports["load_error.py"].Problems, reports["rejected"].Problems)
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Errorf("problems (-expected +actual):\n%s", diff)
	}
}
