package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dagc/compiler/airflow"
	"dagc/spec/testutil/testenv"
)

const airflowInstallHint = "micromamba create -p DIR -c conda-forge python=3.12 apache-airflow=3.1.8 'sqlalchemy<2.1', and put DIR/bin on PATH"

// importFixture is a temporary directory in which dags are imported and run, with a private Airflow home.
type importFixture struct {
	t                    *testing.T
	dir, outputDirectory string
	env                  []string
}

func newImportFixture(t *testing.T, env ...string) *importFixture {
	dir := t.TempDir()
	return &importFixture{t, dir, filepath.Join(dir, "out"), slices.Concat(os.Environ(), env, []string{
		"AIRFLOW_HOME=" + filepath.Join(dir, "airflow"), "DAGC_HOME=" + filepath.Join(dir, "state"), "PYTHONDONTWRITEBYTECODE=1",
	})}
}

func (m *importFixture) runProgram(program string, args ...string) (stdout, stderr string, status int) {
	var stdoutBuffer, stderrBuffer bytes.Buffer
	cmd := exec.CommandContext(m.t.Context(), program, args...)
	cmd.Dir = m.dir
	cmd.Env = m.env
	cmd.Stdout = &stdoutBuffer
	cmd.Stderr = &stderrBuffer
	if err := cmd.Run(); cmd.ProcessState == nil {
		m.t.Fatal(err)
	}
	return stdoutBuffer.String(), stderrBuffer.String(), cmd.ProcessState.ExitCode()
}

// importDags returns the reports by dag id, or by source for a file that did not load.
func (m *importFixture) importDags(path string, flags ...string) map[string]airflow.Report {
	path, _ = filepath.Abs(path)
	stdout, stderr, _ := m.runProgram("dagc", append([]string{"import", "airflow", path, "-o", m.outputDirectory, "--json"}, flags...)...)
	var reportList []airflow.Report
	if err := json.Unmarshal([]byte(stdout), &reportList); err != nil {
		m.t.Fatalf("%v\n%s", err, stderr)
	}
	reports := map[string]airflow.Report{}
	for _, r := range reportList {
		if r.Dag == "" {
			r.Dag = r.Source
		}
		reports[r.Dag] = r
	}
	return reports
}

// runDag returns the state of the run under "", and of each task by its id and index.
func (m *importFixture) runDag(r airflow.Report) (states map[string]string, log string) {
	stdout, stderr, _ := m.runProgram("dagc", "run", filepath.Join(m.outputDirectory, r.File), "--dag", r.Dag, "--date", "2026-03-04", "--json")
	var run struct {
		State string
		Tasks []struct {
			ID, State string
			MapIndex  int `json:"map_index"`
		}
	}
	if err := json.Unmarshal([]byte(stdout), &run); err != nil {
		m.t.Fatalf("%s: %v\n%s", r.Dag, err, stderr)
	}
	states = map[string]string{"": run.State}
	for _, task := range run.Tasks {
		states[strings.TrimSuffix(fmt.Sprintf("%s[%d]", task.ID, task.MapIndex), "[-1]")] = task.State
	}
	return states, stderr
}

func (m *importFixture) readOutputFile(name string) string {
	text, err := os.ReadFile(filepath.Join(m.outputDirectory, name))
	if err != nil {
		m.t.Error(err)
	}
	return string(text)
}

// airflowEnv is the environment that the DAGs of testdata/airflow read. No value that contains "canary" may
// appear in the output.
var airflowEnv = []string{
	"AIRFLOW_VAR_BUCKET=canary-bucket", `AIRFLOW_VAR_SETTINGS={"folder": "canary-folder", "password": "canary-json"}`,
	`AIRFLOW_VAR_TABLES=["users", "orders"]`, `AIRFLOW_VAR_LIMITS={"rows": 5}`, "AIRFLOW_VAR_SITE=there",
	"SHOP_TOKEN=canary-token", "DAGC_SECRET_SHOP_TOKEN=canary-token", "SITE=canary-site",
	"AIRFLOW_CONN_SHOP=https://me:canary-password@shop.example:8443", "AIRFLOW_CONN_WAREHOUSE=sqlite:///warehouse.db",
}

// expectedStates lists, by dag id, each state other than success. The tasks assert their own input values.
var expectedStates = map[string]map[string]string{
	"functions":   {"blue-way": "skipped", "behind_gate": "skipped", "skip": "skipped", "give_up": "failed"},
	"templates":   {"own_skip": "skipped", "no_skip": "failed"},
	"mapping":     {},
	"environment": {},
	"database":    {},
	"web":         {},
	"sibling":     {},
}

func (m *importFixture) checkRun(r airflow.Report) {
	states, log := m.runDag(r)
	maps.DeleteFunc(states, func(_, state string) bool { return state == "success" })
	if !maps.Equal(states, expectedStates[r.Dag]) {
		m.t.Errorf("%s: actual %v, expected %v\n%s", r.Dag, states, expectedStates[r.Dag], log)
	}
}

func TestImport_TranslatesFixtureDags(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	webhookBodies := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/chat" {
			webhookBodies <- string(body)
		}
		_ = json.NewEncoder(w).Encode(map[string]string{"request": r.Method + " " + r.URL.String(), "body": string(body)})
	}))
	defer server.Close()
	m := newImportFixture(t, append(slices.Clone(airflowEnv), "AIRFLOW_CONN_API="+server.URL, "DAGC_SECRET_CHAT="+server.URL+"/chat")...)
	reports := m.importDags("testdata/airflow/dags", "--native-only")

	// One golden file contains the report, and the translations that cannot run here or whose source text is
	// under test.
	var actual strings.Builder
	for _, id := range slices.Sorted(maps.Keys(reports)) {
		r := reports[id]
		fmt.Fprintf(&actual, "%s\n", strings.Join(slices.Concat([]string{id + ": " + string(r.Status)}, r.Problems, r.Changes), "\n  "))
	}
	for _, name := range []string{"structure.dag", "services.dag", "environment.dag", "unfinished.unfinished.dag", "common/money.py"} {
		fmt.Fprintf(&actual, "-- %s --\n%s", name, m.readOutputFile(name))
	}
	const golden = "testdata/airflow/expected.txtar"
	if *update {
		if err := os.WriteFile(golden, []byte(actual.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if expected, _ := os.ReadFile(golden); string(expected) != actual.String() {
		t.Errorf("the output differs from %s, which -update rewrites:\n%s", golden, &actual)
	}
	m.requireNoCanary()
	if _, stderr, status := m.runProgram("dagc", "fmt", "--check", m.outputDirectory); status != 0 {
		t.Errorf("the output is not formatted: %s", stderr)
	}

	if stdout, _, _ := m.runProgram("dagc", "next", filepath.Join(m.outputDirectory, "xcom_times.dag"), "--json"); strings.Count(stdout, `"logical_date": "2026-02-01T00:00:00Z"`) != 1 {
		t.Errorf("@once gives the runs %s", stdout)
	}
	for id := range expectedStates {
		m.checkRun(reports[id])
	}
	for name, expected := range map[string]string{
		"failures.txt": "give_up 2026-03-04 no use trying again\n", "successes.txt": "transform 369\n",
		"environment.txt": "canary-bucket/2026-03-04 canary-folder shop.example there\n",
	} {
		if m.readOutputFile(name) != expected {
			t.Errorf("%s contains %q, expected %q", name, m.readOutputFile(name), expected)
		}
	}
	if len(webhookBodies) == 0 || !strings.Contains(<-webhookBodies, "done 2026-03-04") {
		t.Error("the webhook did not get its message")
	}
}

func TestImport_OverwritesOnlyWithForce(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	m := newImportFixture(t, airflowEnv...)
	if err := os.CopyFS(filepath.Join(m.dir, "my dags"), os.DirFS("testdata/airflow/dags")); err != nil {
		t.Fatal(err)
	}
	existingFile := filepath.Join(m.outputDirectory, "functions.dag")
	if err := os.Mkdir(m.outputDirectory, 0o777); err != nil || os.WriteFile(existingFile, []byte("mine"), 0o666) != nil {
		t.Fatal("cannot write", existingFile)
	}
	for _, c := range []struct {
		args     string
		status   int
		expected string
	}{
		{"-o|out", 1, "the import stopped, since it would replace out/functions.dag"},
		{"-o|my dags|--force", 1, "is among the files being imported"},
		{"-o|out|--python|false", 1, "exit status 1"},
		{"-o|out|--force", 0, "functions: changed (out/functions.dag)"},
	} {
		if entries, _ := os.ReadDir(m.outputDirectory); len(entries) != 1 || m.readOutputFile("functions.dag") != "mine" {
			t.Fatalf("before %s: the directory has changed", c.args)
		}
		stdout, stderr, status := m.runProgram("dagc", append([]string{"import", "airflow", "my dags/functions.py", "--native-only"}, strings.Split(c.args, "|")...)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.expected) {
			t.Errorf("%s: status %d, expected %d and %q\n%s%s", c.args, status, c.status, c.expected, stdout, stderr)
		}
	}
}

// TestImport_SupportsAirflow2 runs where DAGC_TEST_AIRFLOW2 names a Python that has Airflow 2.
func TestImport_SupportsAirflow2(t *testing.T) {
	python := os.Getenv("DAGC_TEST_AIRFLOW2")
	if python == "" {
		t.Skip("set DAGC_TEST_AIRFLOW2 to a Python that has Airflow 2")
	}
	m := newImportFixture(t, airflowEnv...)
	reports := m.importDags("testdata/airflow/dags", "--python", python, "--native-only")
	for _, id := range []string{"functions", "templates", "mapping", "environment"} {
		m.checkRun(reports[id])
	}
	if !strings.Contains(m.readOutputFile("structure.dag"), `= "data_interval"`) {
		t.Error("a schedule of Airflow 2 lost its data interval")
	}
}
