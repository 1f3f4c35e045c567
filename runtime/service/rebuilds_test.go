package service

import (
	"errors"
	"maps"
	"testing"
	"time"

	"dagc/runtime/home"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

func TestGetRebuild_CountsOnlyStepsInScope(t *testing.T) {
	s := testenv.Must(Open(t.Context(), home.Home{Dir: t.TempDir()}))
	defer s.Close()
	now := time.Now()
	record := &store.Rebuild{URI: "shared", Created: now, Completed: now}
	err := s.store.Write(t.Context(), func(tx *store.Tx) error {
		return errors.Join(
			tx.PutDag(&store.Dag{ID: "own", Team: "finance", Loaded: now}),
			tx.PutDag(&store.Dag{ID: "foreign", Team: "sales", Loaded: now}),
			tx.SetAssetLinks("own", []store.AssetLink{{DagID: "own", URI: "shared", Task: "t"}}, now),
			tx.CreateRebuild(t.Context(), record, []store.RebuildStep{
				{Index: 0, DagID: "own", State: store.StepSuccess},
				{Index: 1, DagID: "foreign", State: store.StepFailed},
			}))
	})
	if err != nil {
		t.Fatal(err)
	}
	for scope, expected := range map[*store.Scope]map[store.StepState]int{
		nil:                          {store.StepSuccess: 1, store.StepFailed: 1},
		{Teams: []string{"finance"}}: {store.StepSuccess: 1},
	} {
		actual := testenv.Must(s.Assets().GetRebuild(store.WithScope(t.Context(), scope), record.ID))
		if actual.State != "failed" || !maps.Equal(actual.Steps, expected) {
			t.Errorf("scope %v: actual %s with %v, expected failed with %v", scope, actual.State, actual.Steps, expected)
		}
	}
}
