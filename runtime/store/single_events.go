package store

import "context"

// ListPendingEventIDs returns the ids of the oldest events, at most limit, that no run of dag has consumed.
func (q Queries) ListPendingEventIDs(ctx context.Context, dag string, limit int) ([]int64, error) {
	return q.queryAll(ctx, singleColumn[int64],
		`SELECT event FROM deliveries WHERE run IS NULL AND dag_id = ? ORDER BY event`+Page{Limit: limit}.buildLimitClause(), dag)
}

// ConsumeEvent assigns to r one event that is pending for its dag.
func (tx *Tx) ConsumeEvent(r *Run, event int64) error {
	return tx.execExpectingRow("event", `UPDATE deliveries SET run = ? WHERE run IS NULL AND dag_id = ? AND event = ?`, r.ID, r.DagID, event)
}
