package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
)

// A search of one dag sorts all of its matches, so it is the reference for the concatenated segments.
func TestSearchInstances_SegmentsMatchFullSort(t *testing.T) {
	s, random := newStore(t), rand.New(rand.NewPCG(1, 2))
	randomTime := func() time.Time { return baseDate.Add(time.Duration(random.IntN(5)) * time.Hour) }
	mustWrite(t, s, func(tx *Tx) error {
		return tx.PutVersion(t.Context(), &ir.Dag{ID: "d", Hash: "v1", Tasks: []*ir.Task{{ID: "a"}, {ID: "b"}, {ID: "c"}}}, nil, baseDate)
	})
	for n := range 8 {
		var instances []engine.Instance
		var tries []Try
		for _, key := range []engine.Key{{Task: "a", Index: -1}, {Task: "b", Index: 0}, {Task: "b", Index: 1}, {Task: "c", Index: -1}} {
			i := engine.Instance{Key: key, State: []engine.State{engine.Failed, engine.Success, engine.UpForRetry}[random.IntN(3)]}
			if random.IntN(4) > 0 {
				i.Try, i.Started = 1+random.IntN(2), randomTime()
				var try Try
				try.Key, try.Try, try.At = key, 1, randomTime()
				tries = append(tries, try)
			}
			instances = append(instances, i)
		}
		run := addRun(t, s, fmt.Sprint("r", n), "", randomTime())
		mustWrite(t, s, func(tx *Tx) error {
			return tx.RecordProgress(Progress{Run: run.ID, Instances: instances, Tries: tries})
		})
	}
	names := func(f InstanceSearch) (names []string) {
		for _, i := range testenv.Must(s.SearchInstances(t.Context(), f)).Items {
			names = append(names, i.RunID+"/"+i.String())
		}
		return names
	}
	for _, column := range []Order{"i.task", "i.try", "i.map_index", "i.state", "i.started_at", "t.ended_at"} {
		for _, order := range []Order{column, "-" + column, column + ",-i.task,-i.state"} {
			all := names(InstanceSearch{DagID: "d", Order: order})
			if actual := names(InstanceSearch{Order: order}); len(all) != 32 || !slices.Equal(actual, all) {
				t.Fatalf("by %s: actual %v, expected %v", order, actual, all)
			}
			for offset := range len(all) + 1 {
				actual, expected := names(InstanceSearch{Order: order, Offset: offset, Limit: 5}), all[offset:min(offset+5, len(all))]
				if !slices.Equal(actual, expected) {
					t.Errorf("by %s from %d: actual %v, expected %v", order, offset, actual, expected)
				}
			}
		}
	}
}
