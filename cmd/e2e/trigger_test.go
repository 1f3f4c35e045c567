package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

const (
	warehousePassword = "hunter2-hunter2"
	warehouseURI      = "postgres://ann:" + warehousePassword + "@localhost/db"
)

// readTriggerFile returns a file of testdata/triggers, with the interpreter of the installed Airflow.
func readTriggerFile(t *testing.T, name string) string {
	interpreter := filepath.Join(filepath.Dir(testenv.RequireProgram(t, "install Airflow 3.1", "airflow")), "python")
	text := string(testenv.Must(os.ReadFile(filepath.Join("testdata", "triggers", name))))
	return strings.ReplaceAll(text, `interpreter = "python"`, fmt.Sprintf("interpreter = %q", interpreter))
}

func TestTrigger_EndsTaskByOutcome(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("waiting.py", readTriggerFile(t, "waiting.py"))
	s.writeFile("d.dag", strings.Replace(readTriggerFile(t, "cases.dag"), "dag cases", "dag d", 1))
	s.runShell("touch fires.go allowed.go; dagc connections add warehouse --conn-uri " + warehouseURI)
	s.runShell(`SCRATCH=$PWD dagc run d.dag || test $? = 1`)

	expected := "allowed:success:1 denied:failed:1 expires:failed:1 fires:success:1 raises:failed:1 sensor:success:1 skips:skipped:1"
	if actual := s.describeTasks(); actual != expected {
		t.Errorf("actual %s\nexpected %s", actual, expected)
	}
	for task, expected := range map[string][]string{
		"fires":   {"fires has the token ***"},
		"allowed": {"allowed logs in as ann with ***"},
		"denied":  {`the connection "warehouse" is not allowed`},
		"raises":  {"ValueError: no such job (waiting.py:"},
		"expires": {"Trigger timeout"},
	} {
		log := string(testenv.Must(s.newCommand("dagc", "tasks", "logs", "d", "latest", task).Output()))
		assertContains(t, log, expected...)
		if strings.Contains(log, warehousePassword) || strings.Count(log, "has the token") != 1 {
			t.Errorf("the log of %s has a secret, or not exactly one trigger's output:\n%s", task, log)
		}
	}
	s.runShell(`test "$(cat *.pids | sort -u | wc -l)" -eq 1`)
	s.runShell(`test "$(xargs < expires.events), $(xargs < fires.events)" = "execute on_kill cleanup, execute cleanup"`)
	s.runShell(`! grep -rqa ` + warehousePassword + ` state`)
}

// triggerCluster is a cluster with the dags of lifecycle.dag, whose run ids name their triggers.
type triggerCluster struct {
	*testcluster.Cluster
	t *testing.T
}

// waitForStart waits until the trigger of run has started count times, and returns the id of its process.
func (c triggerCluster) waitForStart(run string, count int) int {
	c.WaitUntil(fmt.Sprintf("start %d of %s", count, run), func() bool { return strings.Count(c.ReadFile(run+".pids"), "\n") >= count })
	if _, tasks := c.GetTaskStates("gate", run); tasks["it"].State != engine.Deferred || tasks["it"].Try != 1 {
		c.t.Fatalf("the task of %s is %s in try %d, expected deferred in try 1", run, tasks["it"].State, tasks["it"].Try)
	}
	return testenv.Must(strconv.Atoi(strings.Fields(c.ReadFile(run + ".pids"))[count-1]))
}

func (c triggerCluster) assertEvents(run, expected string) {
	c.t.Helper()
	if actual := strings.Join(strings.Fields(c.ReadFile(run+".events")), " "); actual != expected {
		c.t.Errorf("the events of %s: actual %q, expected %q", run, actual, expected)
	}
}

// TestTrigger_SurvivesRestarts has one slot, which the deferred tasks must not hold.
func TestTrigger_SurvivesRestarts(t *testing.T) {
	t.Parallel()
	files := map[string]string{"waiting.py": readTriggerFile(t, "waiting.py"), "lifecycle.dag": readTriggerFile(t, "lifecycle.dag")}
	postgres := testdb.Postgres(t)
	for _, location := range []string{"server", "worker"} {
		t.Run(location, func(t *testing.T) {
			t.Parallel()
			c := triggerCluster{testcluster.New(t, "dagc", testdb.NewSchema(t, postgres), files), t}
			c.Run("connections", "add", "warehouse", "--conn-uri", warehouseURI)
			var server, owner *testcluster.Process
			if location == "server" {
				server = c.StartServer("server", "--parallelism=1")
				owner = server
			} else {
				server = c.StartServer("server", "--nats=embedded")
				owner = c.StartWorker("worker", "default", "--slots=1")
			}
			c.Trigger(server, "gate", "fired")
			c.Trigger(server, "gate", "cancelled")
			hostPID := c.waitForStart("fired", 1)
			if otherPID := c.waitForStart("cancelled", 1); otherPID != hostPID {
				t.Errorf("the triggers run in the processes %d and %d", hostPID, otherPID)
			}

			testenv.Must(0, syscall.Kill(hostPID, syscall.SIGKILL))
			c.waitForStart("fired", 2)
			c.waitForStart("cancelled", 2)
			c.Run("runs", "cancel", "gate", "cancelled")
			c.WaitForRun("gate", "cancelled", engine.RunFailed)
			c.assertEvents("cancelled", "execute on_kill cleanup")

			owner.Signal(syscall.SIGTERM)
			owner.Wait()
			owner.Restart()
			c.waitForStart("fired", 3)
			c.assertEvents("fired", "execute cleanup")
			c.WriteFile("fired.go", "")
			if task := c.WaitForRun("gate", "fired", engine.RunSuccess)["it"]; task.Try != 1 || string(task.Output) != `"2026-01-02 job 7"` {
				t.Errorf("actual output %s in try %d", task.Output, task.Try)
			}
			assertContains(t, c.Run("tasks", "logs", "gate", "fired", "it"), "fired logs in as ann with ***", "the trigger starts again")
		})
	}
}
