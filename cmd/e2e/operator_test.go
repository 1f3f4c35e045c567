package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// operatorProject is a copy of testdata/operator, which is also the user's AIRFLOW_HOME.
type operatorProject struct {
	t   *testing.T
	dir string
	env []string
}

// findAirflowDirectory returns the directory of `airflow`, and of the python3 that has it.
func findAirflowDirectory(t *testing.T) string {
	return filepath.Dir(testenv.RequireProgram(t, "install Apache Airflow, and put `airflow` on PATH", "airflow"))
}

func newOperatorProject(t *testing.T) *operatorProject {
	p := &operatorProject{t: t, dir: t.TempDir()}
	p.env = []string{
		"PATH=" + findAirflowDirectory(t) + ":" + os.Getenv("PATH"),
		"HOME=" + t.TempDir(), "DAGC_HOME=" + t.TempDir(), "AIRFLOW_HOME=" + p.dir,
	}
	testenv.Must(0, os.CopyFS(p.dir, os.DirFS("testdata/operator")))
	p.runDagc("variables", "set", "sales_region", "europe")
	p.runDagc("connections", "add", "db_default", "--conn-uri", "postgres://etl:default-password@default.example")
	p.runDagc("connections", "add", "warehouse", "--conn-uri", "postgres://etl:warehouse-password@db.example:6543/sales?sslmode=require")
	return p
}

// runDagc returns the standard output and the standard error of a command, whatever its exit code.
func (p *operatorProject) runDagc(args ...string) (stdout, stderr string) {
	var errorOutput strings.Builder
	cmd := exec.CommandContext(p.t.Context(), "dagc", args...)
	cmd.Dir = p.dir
	cmd.Env = p.env
	cmd.Stderr = &errorOutput
	output, _ := cmd.Output()
	return string(output), errorOutput.String()
}

// runDag runs a dag, and asserts that the summary of each task in expected contains the given text. A summary has the
// state, the number of tries, the output and the message. It returns the log.
func (p *operatorProject) runDag(expected map[string]string, args ...string) (log string) {
	p.t.Helper()
	output, log := p.runDagc(append([]string{"run", "--json", "--date", "2026-03-01"}, args...)...)
	var run struct {
		Tasks []struct {
			ID, State, Message string
			MapIndex           int `json:"map_index"`
			Tries              int
			Output             json.RawMessage
		}
	}
	if err := json.Unmarshal([]byte(output), &run); err != nil {
		p.t.Fatalf("%v\n%s", err, log)
	}
	summaries := map[string]string{}
	for _, task := range run.Tasks {
		var compacted bytes.Buffer
		testenv.Must(0, json.Compact(&compacted, task.Output))
		name := strings.TrimSuffix(fmt.Sprintf("%s[%d]", task.ID, task.MapIndex), "[-1]")
		summaries[name] = fmt.Sprintf("%s %d %s %s", task.State, task.Tries, &compacted, task.Message)
	}
	for name, text := range expected {
		if !strings.Contains(summaries[name], text) {
			p.t.Errorf("%s: expected %s\nactual %s", name, text, summaries[name])
		}
	}
	if p.t.Failed() {
		p.t.Log(log)
	}
	return log
}

func (p *operatorProject) readFile(name string) string {
	return string(testenv.Must(os.ReadFile(filepath.Join(p.dir, name))))
}

func TestOperator_ExecutesCustomOperators(t *testing.T) {
	t.Parallel()
	p := newOperatorProject(t)
	const warehouse = `success 1 ["db.example",6543,"sales",{"sslmode":"require"}]`
	log := p.runDag(map[string]string{
		"echo":         `success 1 "{{ 6 * 7 }}.sql"`,
		"describe":     `success 1 {"context":["2026-03-01","describe",1,3],"end":"2026-03-01T01:30:00Z"}`,
		"pull":         `success 1 ["(1, 2)",7,["a","b"]]`,
		"default_conn": `success 1 ["default.example"`, "named_conn": warehouse, "allowed_conn": warehouse,
		"missing_conn": `success 1 "fallback"`, "variable": `success 1 "europe!"`,
		"skip": "skipped 1 null no rows", "retry": `success 2 "retried"`,
		"left": "success", "right": "skipped", "first": "skipped", "second": "success",
		"child": "skipped", "grandchild": "skipped",
		"rescheduled": "success 1", "poked": "success 1",
	}, "operators.dag", "--dag", "operators")
	assertContains(t, log, "echoing a", "named_conn | credentials *** ***", "ValueError: no rows")
	if actual := p.readFile("rescheduled.pokes") + p.readFile("poked.pokes"); actual != "xxxxxx" {
		t.Errorf("expected 3 pokes of each sensor, actual %q", actual)
	}
}

func TestOperator_ReportsEachFailureInOneLine(t *testing.T) {
	t.Parallel()
	newOperatorProject(t).runDag(map[string]string{
		"fatal":            "failed 1 null AirflowFailException: no rows (custom.py:",
		"denied_conn":      "allow_conns",
		"denied_variable":  "allow_vars",
		"wrong_type":       "failed 1 null the output: expected int",
		"own_template":     "failed 1 null Count builds a Jinja template in `query`",
		"no_package":       "failed 1 null cannot import `airflow.providers.absent.operators.Load`: the module `airflow.providers.absent` is not installed",
		"no_class":         "failed 1 null `custom` has no class `Ecko`; did you mean `Echo`?",
		"not_operator":     "failed 1 null `custom.ConsoleLink` is not a subclass of Airflow's BaseOperator",
		"no_argument":      "failed 1 null Echo rejects its `args`: missing keyword argument 'text'",
		"unknown_argument": "failed 1 null Login has no argument `db_con_id`; did you mean `db_conn_id`?",
		"metadata":         "the task queries Airflow's metadata database",
		"untested":         "has Airflow 3.0.6, but dagc supports only",
	}, "operators.dag", "--dag", "failures")
}

func TestOperator_CallsOnKillOnceAfterTimeout(t *testing.T) {
	t.Parallel()
	p := newOperatorProject(t)
	p.runDag(map[string]string{"sleep": "failed 1 null timed out"}, "operators.dag", "--dag", "killed")
	if actual := p.readFile("killed.txt"); actual != "job-1 europe\n" {
		t.Errorf("on_kill wrote %q", actual)
	}
}

func TestOperator_TriggersAndObservesOtherDags(t *testing.T) {
	t.Parallel()
	newOperatorProject(t).runDag(map[string]string{"trigger": "success", "wait": "success"}, "operators.dag", "--dag", "parent")
}

func TestAirflowTask_ExecutesTasksOfUnchangedFile(t *testing.T) {
	t.Parallel()
	p := newOperatorProject(t)
	p.runDag(map[string]string{
		"render": `success 1 "EU EUR 2 europe"`, "template_file": `success 1 "select 20260301`,
		"flaky": `success 2 "retried"`, "load": `success 1 "2026 {{ 6 * 7 }}"`,
		"add[1]": "success 1 120", "add[2]": "success 1 210", "total": "success 1 660",
		"each_number.add[0]": "skipped", "each_number.add[1]": "success 1 5",
		"left": `success 1 "left"`, "right": "skipped",
	}, "legacy.dag", "--dag", "sales", "-p", "region=eu")
	assertContains(t, p.readFile("events.txt"), "retry flaky no rows success flaky None dag_success")

	testenv.Must(0, os.Remove(filepath.Join(p.dir, "events.txt")))
	listFiles := func(dir string) string {
		cmd := exec.Command("sh", "-c", "find . | sort")
		cmd.Dir = dir
		return string(testenv.Must(cmd.Output()))
	}
	if actual := listFiles(p.dir); actual != listFiles("testdata/operator") {
		t.Errorf("AIRFLOW_HOME was written to:\n%s", actual)
	}
}

func TestAirflowTask_FailsIfGraphDiffers(t *testing.T) {
	t.Parallel()
	newOperatorProject(t).runDag(map[string]string{
		"first":     "success",
		"second":    "sales.py no longer matches this dag: `second` depends on `first` in the file, and not in the dag; import it again",
		"removed":   "the file has no task `removed`",
		"mapped[0]": "`mapped` has 2 instances in the file",
		"other_dag": "the file has the task `add`, and the dag does not",
		"unchecked": `success 1 "left"`,
		"broken":    "cannot load broken.py:1: the module `absent_package` is not installed",
	}, "legacy.dag", "--dag", "changed")
}

func TestOperator_IsMockedInDagTests(t *testing.T) {
	t.Parallel()
	cmd := exec.Command("dagc", "test", "testdata/operator")
	assertContains(t, string(testenv.Must(cmd.CombinedOutput())), "2 passed, 0 failed")
}

const remoteOperatorDag = `
asset orders = "s3://lake/orders"

dag consumer {
  schedule = orders
  @task read_events -> any { airflow_task = "consumer.py"; interpreter = PYTHON }
}

dag remote {
  defaults { interpreter = PYTHON }
  @task push { operator = "custom.Push"; outlets = [orders] }
  @task mapped(text: string) -> string { operator = "custom.Echo"; args = {text: text} }
  @task pull -> any { operator = "custom.Pull" }
  @task login -> any { operator = "custom.Login"; args = {db_conn_id: "warehouse"} }
  @task denied { operator = "custom.Login"; args = {other: "warehouse"}; allow_failure = true }
  [push, mapped(each ["a", "b"])] >> pull >> [login, denied]
}`

func TestOperator_RunsOnRemoteWorker(t *testing.T) {
	t.Parallel()
	interpreter := strconv.Quote(filepath.Join(findAirflowDirectory(t), "python3"))
	c := testcluster.New(t, "dagc", testdb.NewSchema(t, testdb.Postgres(t)), map[string]string{
		"remote.dag":  strings.ReplaceAll(remoteOperatorDag, "PYTHON", interpreter),
		"consumer.py": string(testenv.Must(os.ReadFile("testdata/operator/consumer.py"))),
		"custom.py":   string(testenv.Must(os.ReadFile("testdata/operator/custom.py"))),
	})
	c.Run("connections", "add", "warehouse", "--conn-uri", "postgres://etl:warehouse-password@db.example")
	server := c.StartServer("server", "--nats=embedded")
	c.StartWorker("a", "default")
	c.Trigger(server, "remote", "r")
	tasks := c.WaitForRun("remote", "r", engine.RunSuccess)
	assertContains(t, string(tasks["pull"].Output), `["(1, 2)",7,["a","b"]]`)
	assertContains(t, string(tasks["login"].Output), "db.example")
	assertContains(t, tasks["denied"].Message, "allow_conns")
	assertContains(t, c.Run("tasks", "logs", "remote", "r", "login"), "credentials *** ***")
	_, links := c.RequestAsAdmin(server, "GET", "/api/v2/dags/remote/dagRuns/r/taskInstances/push/links", nil)
	assertContains(t, links, "https://console.example/push")

	c.WaitUntil("the consumer's run", func() bool {
		_, tasks = c.GetTaskStates("consumer", "")
		return tasks["read_events"].State.IsTerminal()
	})
	assertContains(t, string(tasks["read_events"].Output)+tasks["read_events"].Message, `[{"row_count":7},{"row_count":7}]`)
}
