package controller_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// formatCounts formats the date counts of a backfill as "map[failed:1 success:2]".
func (f *fixture) formatCounts(backfill int64) string {
	counts := map[string]int{}
	for _, stateCount := range testenv.Must(f.store.CountBackfillRuns(f.t.Context(), backfill)) {
		counts[stateCount.Name] = stateCount.Count
	}
	return fmt.Sprint(counts)
}

// newBackfilledFixture returns a fixture in which backfill 1 has failed on February 25 and 26 and has succeeded
// on February 27, and a request that reprocesses those dates one at a time with the param n = 2.
func newBackfilledFixture(t *testing.T) (*fixture, request.Backfill) {
	f := newFixture(t, newDailySource("param n: int = 1", ""))
	f.finishAll()
	req := request.Backfill{DagID: "d", From: "2026-02-25", To: "2026-02-27", MaxActiveRuns: 1}
	f.sendRequest(req)
	for _, outcome := range []engine.Outcome{engine.Errored, engine.Errored, engine.Succeeded} {
		f.finishAttempt(0, outcome)
		f.stepUntilIdle()
	}
	req.Reprocess = request.ReprocessCompleted
	req.Params = []byte(`{"n": 2}`)
	return f, req
}

func TestCancelBackfill_LeavesUnreachedRunsUnchanged(t *testing.T) {
	f, req := newBackfilledFixture(t)
	expected := f.listRuns("d")[1:]
	id := f.sendRequest(req).ID
	assertEqual(t, "counts before the cancel", f.formatCounts(id), "map[queued:2 running:1]")
	f.sendRequest(request.CancelBackfill{ID: id})
	f.finishAll()
	assertEqual(t, "difference in the unreached runs", cmp.Diff(expected, f.listRuns("d")[1:]), "")
	assertEqual(t, "counts", f.formatCounts(id), "map[cancelled:3]")
	assertEqual(t, "state of the stopped run", f.listRuns("d")[0].Status.DisplayState(), engine.RunCancelled)
}

func TestBackfill_KeepsCountsOfEarlierBackfill(t *testing.T) {
	f, req := newBackfilledFixture(t)
	id := f.sendRequest(req).ID
	f.finishAll()
	f.advanceClock(time.Hour)
	f.sendRequest(request.Clean{Before: epoch})
	assertEqual(t, "counts of the earlier backfill", f.formatCounts(1), "map[failed:2 success:1]")
	assertEqual(t, "counts of the later backfill", f.formatCounts(id), "map[success:3]")
	assertEqual(t, "runs of the earlier backfill", testenv.Must(f.store.CountRuns(t.Context(), store.RunFilter{Backfill: 1})), 3)
}

func TestBackfill_AppliesVersionAndParamsAfterRestartAndClean(t *testing.T) {
	f, req := newBackfilledFixture(t)
	f.sendRequest(request.Pause{DagIDs: []string{"d"}, Paused: true})
	pinned := compileFile(newDailySource("param n: int = 3", ""))
	f.loadFiles(pinned)
	f.sendRequest(req)
	f.loadFiles(compileFile(newDailySource("", "")))
	f.restart()
	f.advanceClock(time.Hour)
	assertEqual(t, "removed run count", f.sendRequest(request.Clean{Before: time.Now().AddDate(100, 0, 0)}).Runs, 0)
	f.sendRequest(request.Pause{DagIDs: []string{"d"}})
	f.finishAll()
	assertEqual(t, "runs", f.formatStates(), "25:success 26:success 27:success 01:success")
	assertEqual(t, "version", f.listRuns("d")[2].Version, pinned.Dags[0].Hash)
	assertEqual(t, "params", string(f.listRuns("d")[2].Params), `{"n":2}`)
}

func TestBackfill_SkipsFailedRunThatUserHasRetried(t *testing.T) {
	f, req := newBackfilledFixture(t)
	req.Reprocess = request.ReprocessFailed
	id := f.sendRequest(req).ID
	f.sendRequest(request.Clear{DagID: "d", RunID: f.getRunRef(1).RunID})
	f.finishAll()
	assertEqual(t, "params of the retried run", string(f.listRuns("d")[1].Params), `{"n":1}`)
	assertEqual(t, "counts", f.formatCounts(id), "map[success:2]")
	assertEqual(t, "unfinished backfill count", testenv.Must(f.store.ListBackfills(t.Context(), store.BackfillFilter{Unfinished: true})).Total, 0)
}

func TestCancelRun_IsNotListedAsFailing(t *testing.T) {
	f := newFixture(t, newDailySource("", ""))
	f.sendRequest(request.Cancel{RunRef: f.getRunRef(0)})
	f.finishAll()
	countDags := func(filter store.DagFilter) int { return testenv.Must(f.store.ListDags(t.Context(), filter)).Total }
	assertEqual(t, "failing dag count", countDags(store.DagFilter{Failing: true}), 0)
	assertEqual(t, "count by Airflow's state", countDags(store.DagFilter{LastState: engine.RunFailed}), 1)
}
