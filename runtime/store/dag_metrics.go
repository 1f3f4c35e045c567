package store

import (
	"context"
	"time"
)

// DagMetrics summarizes the served runs of a dag that have succeeded or failed. Cancelled runs are not included.
type DagMetrics struct {
	DagID string
	// LastSuccess and LastFailure are end times, or zero.
	LastSuccess, LastFailure time.Time
	FailedRunCount           int
	// LastRun has only Created, RunAfter and Status, of the run that ended last. They are zero if there is none.
	LastRun Run
}

// ListDagMetrics returns the metrics of at most limit dags: the unpaused ones first, and then by id. It reads the whole
// index runs_verdicts.
func (q Queries) ListDagMetrics(ctx context.Context, limit int) ([]DagMetrics, error) {
	// The `+ 0` rules out the index runs_by_end, in which thousands of dags may share one end time.
	return q.queryAll(ctx, func(m *DagMetrics) []any {
		return []any{
			&m.DagID, unixMicros{&m.LastSuccess}, unixMicros{&m.LastFailure}, &m.FailedRunCount,
			unixMicros{&m.LastRun.Created}, unixMicros{&m.LastRun.RunAfter}, asJSON(&m.LastRun.Status),
		}
	}, `SELECT d.dag_id, s.last_success, s.last_failure, COALESCE(s.failed_count, 0), r.created_at, r.run_after, r.status
		FROM dags d LEFT JOIN (
			SELECT dag_id, MAX(ended_at) AS last_end,
				MAX(CASE WHEN state = 'success' THEN ended_at END) AS last_success,
				MAX(CASE WHEN state = 'failed' THEN ended_at END) AS last_failure,
				COUNT(CASE WHEN state = 'failed' THEN 1 END) AS failed_count
			FROM runs WHERE origin = '' AND ended_at IS NOT NULL AND state <> 'cancelled' GROUP BY dag_id
		) s ON s.dag_id = d.dag_id
		LEFT JOIN runs r ON r.id = (SELECT e.id FROM runs e
			WHERE e.dag_id = s.dag_id AND e.origin = '' AND e.ended_at IS NOT NULL AND e.state <> 'cancelled'
				AND e.ended_at + 0 = s.last_end ORDER BY e.logical_date DESC LIMIT 1)
		WHERE NOT d.stale ORDER BY d.paused, d.dag_id LIMIT ?`, limit)
}

// GetQueueDelay returns how long the latest round of r waited between being due and starting.
func (r *Run) GetQueueDelay() time.Duration {
	dueTime := r.Status.Due
	if r.Status.Round <= 1 {
		dueTime = r.Created
		if r.RunAfter.After(dueTime) {
			dueTime = r.RunAfter
		}
	}
	if dueTime.IsZero() {
		return 0
	}
	return max(0, r.Status.Started.Sub(dueTime))
}
