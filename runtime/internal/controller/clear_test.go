package controller_test

import (
	"errors"
	"fmt"
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
)

func TestClearOnlyFailed_FindsFailureInSuccessfulRun(t *testing.T) {
	f := newFixture(t, `dag d { @task t { bash = "true"; allow_failure = true } }`)
	for i, outcome := range []engine.Outcome{engine.Succeeded, engine.Errored, engine.Succeeded} {
		f.sendRequest(request.Trigger{DagID: "d", RunID: fmt.Sprint("r", i), LogicalDate: fmt.Sprint("2026-02-1", i)})
		f.finishAttempt(0, outcome)
		f.stepUntilIdle()
	}
	assertEqual(t, "runs", f.formatStates(), "10:success 11:success 12:success")
	clearFailed := request.Clear{DagID: "d", OnlyFailed: true, DryRun: true}
	for _, clearFailed.Tasks = range [][]engine.Target{nil, {{ID: "t", Index: engine.Unmapped}}} {
		assertEqual(t, "preview", fmt.Sprint(f.sendRequest(clearFailed)), "[{r1 t -1 failed}]")
	}
	clearFailed.Tasks = []engine.Target{{ID: "unknown", Index: engine.Unmapped}}
	_, err := request.Do(t.Context(), f, "", clearFailed)
	assertEqual(t, "an unknown task is not found", errors.Is(err, errcode.ErrNotFound), true)

	f.sendRequest(request.Clear{DagID: "d", OnlyFailed: true, Note: new("checked")})
	assertEqual(t, "note of a run without failures", f.listRuns("d")[2].Note, "checked")
}
