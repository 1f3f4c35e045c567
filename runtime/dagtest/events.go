package dagtest

import (
	"cmp"

	"dagc/stdlib/eval"
)

// addEvents gives the run the events that the test supplies.
func (t *testExecutor) addEvents() {
	for _, e := range t.test.Events {
		t.job.RunContext.AddEvent(eval.Event{
			Asset: e.URI, Time: cmp.Or(e.Time, t.now), Partition: e.Partition, LogicalDate: e.LogicalDate,
			DagID: e.DagID, RunID: e.RunID, TaskID: e.TaskID, Output: e.Output,
		}, nil)
	}
}
