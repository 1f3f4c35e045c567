package store

import (
	"context"
	"encoding/json"
	"time"
)

// Backfill is the record of a request to run a range of dates.
type Backfill struct {
	ID            int64     `json:"id"`
	DagID         string    `json:"dag_id"`
	From          time.Time `json:"from_date"`
	To            time.Time `json:"to_date"`
	MaxActiveRuns int       `json:"max_active_runs"`
	Reprocess     string    `json:"reprocess_behavior"`
	Backwards     bool      `json:"run_backwards"`
	Paused        bool      `json:"paused"`
	Cancelled     bool      `json:"cancelled"`
	Created       time.Time `json:"created_at"`
	CreatedBy     string    `json:"created_by"`
	// Completed is zero until all its runs have ended.
	Completed time.Time `json:"completed_at,omitzero"`
	// Params is masked.
	Params json.RawMessage `json:"params"`
}

const backfillColumns = `dag_id, from_date, to_date, max_active_runs, reprocess, backwards, paused, cancelled, created_at, created_by, completed_at, params`

func (b *Backfill) fields() []any {
	return []any{
		&b.ID, &b.DagID, unixMicros{&b.From}, unixMicros{&b.To}, &b.MaxActiveRuns, &b.Reprocess, &b.Backwards, &b.Paused, &b.Cancelled,
		unixMicros{&b.Created}, &b.CreatedBy, unixMicros{&b.Completed}, jsonText{&b.Params},
	}
}

// CreateBackfill adds a backfill, and sets its ID.
func (tx *Tx) CreateBackfill(ctx context.Context, b *Backfill) error {
	args := b.fields()[1:]
	id, err := tx.queryOne(ctx, singleColumn[int64], `INSERT INTO backfills (`+backfillColumns+`) VALUES `+formatPlaceholders(len(args))+` RETURNING id`, args...)
	if err == nil {
		b.ID = *id
	}
	return err
}

// UpdateBackfill records a backfill's Paused, Cancelled and Completed.
func (tx *Tx) UpdateBackfill(b *Backfill) error {
	return tx.execExpectingRow("backfill", `UPDATE backfills SET paused = ?, cancelled = ?, completed_at = ? WHERE id = ?`,
		b.Paused, b.Cancelled, unixMicros{&b.Completed}, b.ID)
}

// BackfillFilter selects backfills. A zero field matches all.
type BackfillFilter struct {
	ID         int64
	DagID      string
	Unfinished bool
	// Order is by id.
	Order Order
	Page
}

// ListBackfills returns the backfills that match, the newest first.
func (q Queries) ListBackfills(ctx context.Context, f BackfillFilter) (Listing[Backfill], error) {
	order, err := f.Order.buildOrderClause("id DESC", "id")
	if err != nil {
		return Listing[Backfill]{}, err
	}
	var c whereBuilder
	c.addIf(f.ID != 0, "id = ?", f.ID)
	c.addIf(f.DagID != "", "dag_id = ?", f.DagID)
	c.addIf(f.Unfinished, "completed_at IS NULL")
	return q.queryListing(ctx, (*Backfill).fields, "id, "+backfillColumns, "backfills", c, order, f.Page)
}

// CountBackfillRuns counts the dates of the backfill id by state.
func (q Queries) CountBackfillRuns(ctx context.Context, id int64) ([]NamedCount, error) {
	return q.queryAll(ctx, (*NamedCount).fields, `SELECT state, COUNT(*) FROM (
			SELECT state FROM runs WHERE backfill <> 0 AND backfill = ?
			UNION ALL SELECT state FROM backfill_dates WHERE backfill = ?) dates
		GROUP BY state`, id, id)
}
