package store

import (
	"context"
	"time"
)

// QueuedAsset is an asset that has events which no run of a dag has consumed.
type QueuedAsset struct {
	DagID   string
	AssetID int64
	// Since is the time of the oldest of those events.
	Since time.Time
}

// QueueFilter selects the events that wait for a run. A zero field matches all.
type QueueFilter struct {
	DagID, URI string
	// Before is an exclusive upper bound on the time of an event.
	Before time.Time
}

func (f *QueueFilter) buildWhere(table string) (c whereBuilder) {
	c.addIf(true, table+".run IS NULL")
	c.addIf(f.DagID != "", table+".dag_id = ?", f.DagID)
	c.addIf(f.URI != "", table+".uri = ?", f.URI)
	c.addIf(!f.Before.IsZero(), table+".event IN (SELECT id FROM asset_events WHERE created_at < ?)", f.Before.UnixMicro())
	return c
}

// ListQueuedAssets returns one item for each dag and asset that has an event that matches, by dag and asset id.
func (q Queries) ListQueuedAssets(ctx context.Context, f QueueFilter) ([]QueuedAsset, error) {
	c := f.buildWhere("d")
	return q.queryAll(ctx, func(a *QueuedAsset) []any { return []any{&a.DagID, &a.AssetID, unixMicros{&a.Since}} },
		`SELECT d.dag_id, a.id, MIN(e.created_at) FROM deliveries d JOIN asset_events e ON e.id = d.event JOIN assets a ON a.uri = d.uri`+
			c.buildClause()+` GROUP BY d.dag_id, a.id ORDER BY d.dag_id, a.id`, c.args...)
}

// DeleteQueuedEvents removes the events that match from the queues of their dags. The events themselves remain.
func (tx *Tx) DeleteQueuedEvents(f QueueFilter) error {
	c := f.buildWhere("deliveries")
	return tx.execAll(c.args, `DELETE FROM deliveries`+c.buildClause())
}
