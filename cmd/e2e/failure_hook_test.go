package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

const failureHookDags = `@task noop() { bash = "true" }

dag uncovered { @task load { bash = "exit 3" } }
dag succeeding { @task load { bash = "true" } }
dag dag_hook { on_failure = noop(); @task load { bash = "false" } }
dag task_hook { @task load { bash = "false"; on_failure = noop() } }

dag alert {
  param dag_id: string
  param task_id: string
  param error: string
  param log_url: string
  @task send { bash = "echo {{ params.dag_id }} {{ params.task_id }} {{ params.error }} {{ params.log_url }} >> alerts; false" }
}`

func TestServe_OnFailureTriggersDagOnceForEachUncoveredFailure(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/d.dag", failureHookDags)
	flags := []string{"--on-failure=alert", "--public-url=https://dagc.example.com"}
	s.startServer("dags", flags...)
	s.runShell(`dagc dags pause alert; for id in one two; do dagc dags trigger uncovered --run-id $id; done`)
	for _, dagID := range []string{"succeeding", "dag_hook", "task_hook"} {
		s.triggerRun(dagID)
	}
	for range 5 {
		s.waitForLog("run ended")
	}
	s.stopServer(syscall.SIGKILL)
	s.startServer("dags", flags...)
	s.runShell("dagc dags unpause alert")
	s.waitForRuns(7) // The runs of alert fail, and trigger nothing.

	actual := slices.Sorted(strings.Lines(string(testenv.Must(os.ReadFile(filepath.Join(s.dir, "dags/alerts"))))))
	expected := []string{
		"uncovered load exit code 3 https://dagc.example.com/dags/uncovered/runs/one/tasks/load?try=1\n",
		"uncovered load exit code 3 https://dagc.example.com/dags/uncovered/runs/two/tasks/load?try=1\n",
	}
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Error(diff)
	}

	// A run whose params cannot be read fails before its own hook can fire.
	s.stopServer(syscall.SIGTERM)
	db := testenv.Must(testenv.Must(home.At(filepath.Join(s.dir, "state"))).OpenStore(t.Context()))
	defer db.Close()
	unreadableRun := testenv.Must(db.GetLatestRun(t.Context(), store.RunFilter{DagID: "dag_hook"}))
	unreadableRun.RunID = "unreadable"
	unreadableRun.Status = engine.Status{State: engine.RunQueued}
	unreadableRun.SealedParams = []byte("corrupt")
	s.requireNoError(db.Write(t.Context(), func(tx *store.Tx) error { return tx.CreateRun(t.Context(), unreadableRun) }))
	s.startServer("dags", flags...)
	s.waitForRuns(9)

	s.stopServer(syscall.SIGTERM)
	s.startServer("dags", "--on-failure=absent")
	s.triggerRun("uncovered")
	s.waitForLog("failed_dag=uncovered")
	s.waitForRuns(10)
	if count := testenv.Must(s.svc.CountRuns(t.Context(), store.RunFilter{DagID: "alert"})); count != 3 {
		t.Errorf("actual %d runs of alert, expected 3", count)
	}
}
