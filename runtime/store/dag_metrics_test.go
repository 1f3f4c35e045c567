package store

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/testutil/testenv"
)

func TestListDagMetrics_SummarizesServedRuns(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	addRun(t, s, "running", "", baseDate)
	getTime := func(minutes int) time.Time { return baseDate.Add(time.Duration(minutes) * time.Minute) }
	for i, c := range []struct {
		origin string
		status engine.Status
	}{
		{"", engine.Status{State: engine.RunFailed, Started: getTime(1), Ended: getTime(2)}},
		{"", engine.Status{State: engine.RunFailed, Started: getTime(8), Ended: getTime(10)}},
		{"", engine.Status{State: engine.RunSuccess, Started: getTime(3), Ended: getTime(4)}},
		{"", engine.Status{State: engine.RunFailed, Stop: engine.ByCancel, Started: getTime(11), Ended: getTime(12)}},
		{"", engine.Status{State: engine.RunFailed, Stop: engine.ByCancel, Started: getTime(9), Ended: getTime(10)}},
		{"/local.dag", engine.Status{State: engine.RunSuccess, Started: getTime(13), Ended: getTime(14)}},
	} {
		run := &Run{
			DagID: "d", RunID: fmt.Sprint(i), Origin: c.origin, Version: "v1", LogicalDate: getTime(i), Created: baseDate, RunAfter: getTime(5),
		}
		c.status.Round = 1
		mustWrite(t, s, func(tx *Tx) error { return errors.Join(tx.CreateRun(ctx, run), tx.SetStatus(run.ID, c.status)) })
	}
	for _, dag := range []Dag{{ID: "a", Paused: true}, {ID: "b", Stale: true}, {ID: "c"}, {ID: "d"}} {
		dag.Loaded = baseDate
		mustWrite(t, s, func(tx *Tx) error { return tx.PutDag(&dag) })
	}

	actual := testenv.Must(s.ListDagMetrics(ctx, 2))
	lastStatus := engine.Status{State: engine.RunFailed, Round: 1, Started: getTime(8), Ended: getTime(10)}
	assertEqual(t, actual, []DagMetrics{{DagID: "c"}, {
		DagID: "d", LastSuccess: getTime(4), LastFailure: getTime(10), FailedRunCount: 2,
		LastRun: Run{Created: baseDate, RunAfter: getTime(5), Status: lastStatus},
	}})
	assertEqual(t, actual[1].LastRun.GetQueueDelay(), 3*time.Minute)
	assertEqual(t, testenv.Must(s.CountRunsByState(ctx, RunFilter{DagIDs: []string{"d"}})),
		[]RunCount{{"d", "cancelled", 2}, {"d", "failed", 2}, {"d", "running", 1}, {"d", "success", 2}})
	assertEqual(t, testenv.Must(s.CountDagsByFile(ctx)), []DagFile{{DagCount: 3, Loaded: baseDate}})
}
