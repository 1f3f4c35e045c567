package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dagc/compiler/airflow"
	"dagc/spec/testutil/testenv"
)

// TestImport_MatchesAirflowExamples compares the imported example dags with the graphs that Airflow reports. The dags
// that DAGC_TEST_EXAMPLES lists by id also run under both Airflow and dagc, and their states are compared.
func TestImport_MatchesAirflowExamples(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	m := newImportFixture(t, "AIRFLOW__CORE__LOAD_EXAMPLES=True")
	ids := strings.Fields(os.Getenv("DAGC_TEST_EXAMPLES"))
	script, _ := filepath.Abs("testdata/airflow/examples.py")
	var examples struct {
		Directory string `json:"folder"`
		Graphs    map[string]map[string][]string
		States    map[string]map[string]string
	}
	if _, stderr, _ := m.runProgram(airflow.Interpreter(), append([]string{script, "found.json"}, ids...)...); json.Unmarshal([]byte(m.readOutputFile("../found.json")), &examples) != nil {
		t.Fatal(stderr)
	}
	reports := m.importDags(examples.Directory)

	// With its todo calls removed, every dag has the same graph as in Airflow.
	var unfinishedIDs []string
	for id, expected := range examples.Graphs {
		r, imported := reports[id]
		if !imported {
			t.Errorf("%s was not imported", id)
			continue
		} else if len(r.Problems) > 0 {
			unfinishedIDs = append(unfinishedIDs, id)
		}
		if actual := m.buildGraph(r); !maps.EqualFunc(actual, expected, slices.Equal) {
			t.Errorf("%s: actual graph %v, expected %v", id, actual, expected)
		}
	}
	// Its timetable is written in Python.
	expectedIDs := []string{"example_workday_timetable"}
	if slices.Sort(unfinishedIDs); len(examples.Graphs) < 70 || !slices.Equal(unfinishedIDs, expectedIDs) {
		t.Errorf("of %d dags, %v need manual edits, expected %v", len(examples.Graphs), unfinishedIDs, expectedIDs)
	}
	for _, id := range ids {
		if actual, log := m.runDag(reports[id]); !maps.Equal(actual, examples.States[id]) {
			t.Errorf("%s: actual %v, and Airflow %v\n%s", id, actual, examples.States[id], log)
		}
	}
}

// buildGraph returns the upstream tasks of each task of an imported dag. It first drops the file's todos.
func (m *importFixture) buildGraph(r airflow.Report) map[string][]string {
	path := filepath.Join(m.outputDirectory, r.File)
	text := regexp.MustCompile(`value\s*= todo\(.*\)`).ReplaceAllString(m.readOutputFile(r.File), `python = "pass"`)
	if err := os.WriteFile(path, []byte(regexp.MustCompile(`\w+\s*= todo\(.*\)`).ReplaceAllString(text, "")), 0o666); err != nil {
		m.t.Fatal(err)
	}
	stdout, stderr, _ := m.runProgram("dagc", "serialize", path)
	var program struct {
		Dags []struct {
			ID    string
			Tasks []struct {
				ID       string
				Upstream []string
			}
		}
	}
	if err := json.Unmarshal([]byte(stdout), &program); err != nil {
		m.t.Errorf("%s: %v\n%s", r.Dag, err, stderr)
	}
	graph := map[string][]string{}
	for _, dag := range program.Dags {
		for _, task := range dag.Tasks {
			if dag.ID == r.Dag {
				graph[task.ID] = task.Upstream
			}
		}
	}
	return graph
}
