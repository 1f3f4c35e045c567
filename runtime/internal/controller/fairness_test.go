package controller_test

import (
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/request"
)

func TestStart_LargeBacklogBlocksNoOtherDag(t *testing.T) {
	f := newFixture(t, `
dag backlog { schedule = 1h; start_date = "2026-01-01"; catchup = true; max_active_runs = 1100; @task t { bash = "true" } }
dag urgent { @task t { bash = "true" } }`)
	for range 2 {
		f.finishAttempt(0, engine.Succeeded)
		f.stepUntilIdle()
	}
	f.sendRequest(request.Trigger{DagID: "urgent"})
	for range 2 {
		f.finishAttempt(0, engine.Succeeded)
		f.stepUntilIdle()
	}
	assertEqual(t, "dag of the latest attempt", f.pending[len(f.pending)-1].dag, "urgent")
}
