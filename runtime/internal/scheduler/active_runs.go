package scheduler

import "dagc/runtime/store"

// activeRuns is the one map of the runs in progress. The host reads it through Loop.
type activeRuns struct {
	// byDag is keyed by dag id, then by store.Run.ID. It has no empty inner map.
	byDag map[string]map[int64]*run
	count int
}

func (a *activeRuns) add(r *run) {
	dagID := r.Record.DagID
	if a.byDag[dagID] == nil {
		a.byDag[dagID] = map[int64]*run{}
	}
	a.byDag[dagID][r.Record.ID] = r
	a.count++
}

func (a *activeRuns) remove(r *run) {
	if a.get(r.Record.Key()) != r {
		return
	}
	dagID := r.Record.DagID
	delete(a.byDag[dagID], r.Record.ID)
	if len(a.byDag[dagID]) == 0 {
		delete(a.byDag, dagID)
	}
	a.count--
}

// get returns the run with key, or nil.
func (a *activeRuns) get(key store.RunKey) *run { return a.byDag[key.DagID][key.ID] }

// findByID is get for a caller without the dag id. It is linear in the number of dags.
func (a *activeRuns) findByID(id int64) *run {
	for _, runs := range a.byDag {
		if r := runs[id]; r != nil {
			return r
		}
	}
	return nil
}
