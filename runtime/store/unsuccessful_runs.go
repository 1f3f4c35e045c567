package store

import (
	"context"
	"time"

	"dagc/runtime/engine"
)

// UnsuccessfulRun is a run that has failed, has been cancelled or has not ended.
type UnsuccessfulRun struct {
	RunID, Type, Partition        string
	State                         engine.RunState
	LogicalDate, Created, Started time.Time
}

// ListUnsuccessfulRuns returns the served runs of dag that have not succeeded, the oldest first.
func (q Queries) ListUnsuccessfulRuns(ctx context.Context, dag string) ([]UnsuccessfulRun, error) {
	// Each part of the union reads only an index: runs_verdicts and runs_unfinished.
	return q.queryAll(ctx, func(r *UnsuccessfulRun) []any {
		return []any{&r.RunID, &r.Type, &r.Partition, &r.State, unixMicros{&r.LogicalDate}, unixMicros{&r.Created}, unixMicros{&r.Started}}
	}, `SELECT run_id, run_type, partition_name, state, logical_date, created_at, started_at FROM runs WHERE id IN (
			SELECT id FROM runs WHERE dag_id = ? AND origin = '' AND ended_at IS NOT NULL AND state <> 'success'
			UNION ALL SELECT id FROM runs WHERE NOT done AND dag_id = ? AND origin = '' AND state <> 'success')
		ORDER BY id`, dag, dag)
}
