package store

import (
	"context"
	"time"
)

// Rebuild is the record of a request to rebuild partitions across dags.
type Rebuild struct {
	ID  int64  `json:"id"`
	URI string `json:"uri"`
	// FirstPartition and LastPartition are the bounds of the requested partitions of URI.
	FirstPartition string    `json:"first_partition"`
	LastPartition  string    `json:"last_partition"`
	Upstream       bool      `json:"upstream"`
	Downstream     bool      `json:"downstream"`
	MaxActiveRuns  int       `json:"max_active_runs"`
	Paused         bool      `json:"paused"`
	Cancelled      bool      `json:"cancelled"`
	Created        time.Time `json:"created_at"`
	CreatedBy      string    `json:"created_by"`
	// Completed is zero until all its steps have ended.
	Completed time.Time `json:"completed_at,omitzero"`
}

const rebuildColumns = `uri, first_partition, last_partition, upstream, downstream, max_active_runs, paused, cancelled,
	created_at, created_by, completed_at`

func (r *Rebuild) fields() []any {
	return []any{
		&r.ID, &r.URI, &r.FirstPartition, &r.LastPartition, &r.Upstream, &r.Downstream, &r.MaxActiveRuns, &r.Paused, &r.Cancelled,
		unixMicros{&r.Created}, &r.CreatedBy, unixMicros{&r.Completed},
	}
}

// CreateRebuild adds r with its steps, and sets its ID and their Rebuild.
func (tx *Tx) CreateRebuild(ctx context.Context, r *Rebuild, steps []RebuildStep) error {
	args := r.fields()[1:]
	id, err := tx.queryOne(ctx, singleColumn[int64],
		`INSERT INTO rebuilds (`+rebuildColumns+`) VALUES `+formatPlaceholders(len(args))+` RETURNING id`, args...)
	if err != nil {
		return err
	}
	r.ID = *id
	return tx.insertAll(`INSERT INTO rebuild_steps (`+stepColumns+`)`, "", steps, func(args []any, step *RebuildStep) []any {
		step.Rebuild = r.ID
		return append(args, step.fields()...)
	})
}

// SetRebuildPaused records whether the rebuild id is paused.
func (tx *Tx) SetRebuildPaused(id int64, isPaused bool) error {
	_, err := tx.exec(`UPDATE rebuilds SET paused = ? WHERE id = ?`, isPaused, id)
	return err
}

// CancelRebuild ends the rebuild id at now, and cancels its steps that have not ended.
func (tx *Tx) CancelRebuild(id int64, now time.Time) error {
	if _, err := tx.exec(`UPDATE rebuild_steps SET state = 'cancelled' WHERE rebuild = ? AND `+unfinishedStep, id); err != nil {
		return err
	}
	_, err := tx.exec(`UPDATE rebuilds SET cancelled = TRUE, completed_at = ? WHERE id = ?`, now.UnixMicro(), id)
	return err
}

// CompleteRebuild ends the rebuild id at now if all its steps have ended, and reports whether they have.
func (tx *Tx) CompleteRebuild(ctx context.Context, id int64, now time.Time) (bool, error) {
	unfinished, err := tx.queryAll(ctx, singleColumn[int],
		`SELECT step_index FROM rebuild_steps WHERE rebuild = ? AND `+unfinishedStep+` LIMIT 1`, id)
	if err != nil || len(unfinished) > 0 {
		return false, err
	}
	_, err = tx.exec(`UPDATE rebuilds SET completed_at = ? WHERE id = ?`, now.UnixMicro(), id)
	return err == nil, err
}

// RebuildFilter selects rebuilds. A zero field matches all.
type RebuildFilter struct {
	ID  int64
	URI string
	// DagID matches the rebuilds that have a step of this dag.
	DagID      string
	Unfinished bool
	Page
}

// ListRebuilds returns the rebuilds that match, the newest first.
func (q Queries) ListRebuilds(ctx context.Context, f RebuildFilter) (Listing[Rebuild], error) {
	var c whereBuilder
	c.addIf(f.ID != 0, "id = ?", f.ID)
	c.addIf(f.URI != "", "uri = ?", f.URI)
	c.addIf(f.Unfinished, "completed_at IS NULL")
	c.addIf(f.DagID != "", "EXISTS (SELECT 1 FROM rebuild_steps s WHERE s.rebuild = rebuilds.id AND s.dag_id = ?)", f.DagID)
	return q.queryListing(ctx, (*Rebuild).fields, "id, "+rebuildColumns, "rebuilds", c, " ORDER BY id DESC", f.Page)
}

// ListRebuildDags returns the dags of which the rebuild id has a step, in order.
func (q Queries) ListRebuildDags(ctx context.Context, id int64) ([]string, error) {
	return q.queryAll(ctx, singleColumn[string], `SELECT DISTINCT dag_id FROM rebuild_steps WHERE rebuild = ? ORDER BY dag_id`, id)
}
