package controller_test

import (
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/request"
)

func TestMark_OutputExpandsMappingOfActiveRun(t *testing.T) {
	f := newFixture(t, `dag d {
		@task files -> list<string> { bash = "true"; retries = 1; retry_delay = 1h }
		@task load(file: string) { bash = "echo {{ file }}" }
		load(each files.output)
	}`)
	mark := request.Mark{
		RunRef: f.sendRequest(request.Trigger{DagID: "d"}), State: engine.Success, Output: `["a", "b"]`,
		Tasks: []engine.Target{{ID: "files", Index: engine.Unmapped}},
	}
	f.finishAttempt(0, engine.Errored)
	f.stepUntilIdle()
	f.sendRequest(mark)
	f.finishAll()
	assertEqual(t, "tasks", f.formatTasks(), "files:success:2 load[0]:success:1 load[1]:success:1")
}
