package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

func TestWorkers_RunEachTaskOnceAndUploadLogsAndOutputs(t *testing.T) {
	const taskCount = 12
	var source strings.Builder
	for i := range taskCount {
		fmt.Fprintf(&source, "@task t%d -> string { bash = \"echo %[1]d >> executions; echo log-%[1]d\" }\n", i)
	}
	f := newFixture(t, "dag d {\n"+source.String()+"}")
	f.startWorker("first")
	f.startWorker("second")
	runRef := f.triggerRun()
	run := f.waitForRunState(runRef, engine.RunSuccess)

	tasks := testenv.Must(f.svc.Tasks(t.Context(), run, store.InstanceFilter{Outputs: true}))
	executionCount := len(strings.Fields(f.readFile("executions")))
	if len(tasks) != taskCount || executionCount != taskCount {
		t.Fatalf("%d tasks and %d executions, expected %d of each", len(tasks), executionCount, taskCount)
	}
	for _, task := range tasks {
		expected := "log-" + strings.TrimPrefix(task.ID, "t")
		if actual := f.readLog(run, task.ID); !strings.Contains(actual, expected) {
			t.Errorf("the log of %s is %q, expected it to contain %q", task.ID, actual, expected)
		}
		if actual := string(task.Output); actual != `"`+expected+`"` {
			t.Errorf("the output of %s is %s, expected %q", task.ID, actual, expected)
		}
	}
}

// blockingDag has a task that runs until the file `release` exists.
const blockingDag = `dag d {
  @task t { bash = "trap 'echo terminated; exit 1' TERM; echo task-$((1+1)); until [ -e release ]; do sleep 0.05; done" }
}`

// startBlockingTask triggers blockingDag, and waits until the server has received the task's first log line.
func (f *fixture) startBlockingTask() request.RunRef {
	runRef := f.triggerRun()
	run := f.waitForRunState(runRef, engine.RunRunning)
	f.waitUntil("the task's first log line", func() bool { return strings.Contains(f.readLog(run, "t"), "task-2") })
	return runRef
}

func TestWorker_StopsTaskOfCancelledRun(t *testing.T) {
	f := newFixture(t, blockingDag)
	f.startWorker("worker")
	runRef := f.startBlockingTask()
	testenv.Must(request.Do(t.Context(), f.svc, "", request.Cancel{RunRef: runRef}))
	run := f.waitForRunState(runRef, engine.RunCancelled)
	f.waitUntil("the task to receive SIGTERM", func() bool { return strings.Contains(f.readLog(run, "t"), "\nterminated") })
}

func TestWorker_FinishesRunningTaskWhenDraining(t *testing.T) {
	f := newFixture(t, blockingDag)
	drain, result := f.startWorker("worker")
	runRef := f.startBlockingTask()
	drain()
	f.writeFile("release")
	if err := <-result; err != nil {
		t.Fatal(err)
	}
	// The worker exits only after the server has committed the result.
	run := testenv.Must(f.svc.FindRun(t.Context(), runRef.DagID, runRef.RunID))
	if task := testenv.Must(f.svc.Instances().FindTask(t.Context(), run, "t")); task.State != engine.Success {
		t.Errorf("the task's state is %s after the worker has exited", task.State)
	}
}

func TestWorker_ReportsToRestartedServer(t *testing.T) {
	f := newFixture(t, blockingDag)
	f.startWorker("worker")
	runRef := f.startBlockingTask()
	f.stopServer()
	f.writeFile("release")
	f.startServer()
	run := f.waitForRunState(runRef, engine.RunSuccess)
	if task := testenv.Must(f.svc.Instances().FindTask(t.Context(), run, "t")); task.Tries != 1 {
		t.Errorf("the task had %d tries, expected 1", task.Tries)
	}
}
