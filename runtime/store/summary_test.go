package store

import (
	"errors"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/testutil/testenv"
)

func TestSummary_AggregatesMappedTask(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	run := addRun(t, s, "r", "", baseDate)
	instances := []engine.Instance{
		{Task: "m", Index: engine.Unmapped, State: engine.Expanded, Count: 4},
		{Task: "m", Index: 1, Hook: "on_failure:1:tell", State: engine.Failed},
		{Task: "other", Index: engine.Unmapped, State: engine.Failed},
	}
	var tries []Try
	for i, state := range []engine.State{engine.Success, engine.Failed, engine.Success} {
		key, started := engine.Key{Task: "m", Index: i}, baseDate.Add(time.Duration(i)*time.Hour)
		instances = append(instances, engine.Instance{Key: key, State: state, Try: 1, Started: started})
		tries = append(tries, Try{Key: key, Try: 1, State: state, At: started.Add(time.Minute), Started: started})
		tries[i].Message = "region " + "abc"[i:i+1]
	}
	mustWrite(t, s, func(tx *Tx) error {
		return tx.RecordProgress(Progress{Run: run.ID, Instances: instances, Tries: tries})
	})

	assertEqual(t, testenv.Must(s.ListTaskHeads(ctx, []int64{run.ID}, []string{"m", "unreached"})), []TaskHead{{run.ID, InstanceRow{Instance: instances[0]}}})
	assertEqual(t, len(testenv.Must(s.ListTaskHeads(ctx, nil, []string{"m"}))), 0)
	assertEqual(t, testenv.Must(s.CountElements(ctx, run.ID, "m", []engine.State{engine.Failed, engine.Running})), []NamedCount{{"failed", 1}})
	assertEqual(t, testenv.Must(s.CountElements(ctx, run.ID, "m", []engine.State{engine.Success})), []NamedCount{{"success", 2}})
	assertEqual(t, testenv.Must(s.ListInstanceRange(ctx, run.ID, "m", 1, 1)), []InstanceRow{{Instance: instances[4], Ended: tries[1].At}, {Instance: instances[1]}})
	assertEqual(t, len(testenv.Must(s.ListInstances(ctx, run.ID, InstanceFilter{State: engine.Failed, NoHooks: true}))), 2)
	assertEqual(t, testenv.Must(s.ListInstances(ctx, run.ID, InstanceFilter{State: engine.Success, Offset: 1, Limit: 1})), []InstanceRow{{Instance: instances[5], Ended: tries[2].At}})
	assertEqual(t, testenv.Must(s.LoadInstanceOutline(ctx, run.ID)), []engine.Instance{instances[0], instances[4], instances[1], instances[2]})
	assertEqual(t, testenv.Must(s.FindRunsWithFailures(ctx, []int64{run.ID, run.ID + 1})), map[int64]bool{run.ID: true})
	for text, expectedCount := range map[string]int{"region": 3, "REGION C": 1, "2": 1, "other": 0} {
		assertEqual(t, testenv.Must(s.SearchElements(ctx, ElementSearch{Run: run.ID, Task: "m", Text: text})).Total, expectedCount)
	}
	from, to, err := s.GetTriesTimeRange(ctx, run.ID, "m")
	assertEqual(t, []any{from, to, err}, []any{baseDate, tries[2].At, nil})
}

func TestListDags_SortsByLatestFailure(t *testing.T) {
	s, ctx := newStore(t), t.Context()
	addRun(t, s, "for its version", "", baseDate)
	for i, id := range []string{"b", "a", "c"} {
		run := &Run{DagID: id, RunID: "r", Version: "v1", LogicalDate: baseDate, Created: baseDate}
		mustWrite(t, s, func(tx *Tx) error {
			failed := engine.Status{State: engine.RunFailed, Done: true, Ended: baseDate.Add(time.Duration(i) * time.Hour)}
			return errors.Join(tx.PutDag(&Dag{ID: id, Loaded: baseDate}), tx.CreateRun(ctx, run), tx.SetStatus(run.ID, failed))
		})
	}
	dags := testenv.Must(s.ListDags(ctx, DagFilter{Failing: true, Limit: 2}))
	assertEqual(t, []any{dags.Items[0].ID, dags.Items[1].ID, dags.Total}, []any{"c", "a", 3})
}
