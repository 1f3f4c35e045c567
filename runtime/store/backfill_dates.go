package store

import (
	"context"

	"dagc/runtime/engine"
)

// A pending run is an existing run that a backfill will reprocess. Until the backfill starts it,
// the run is unchanged and only a row of backfill_dates in the state queued refers to it.

// AddPendingRun queues an existing run in a backfill. The Version, Dir, Timezone,
// Given and Params of run are the values that the run gets when the backfill starts it.
func (tx *Tx) AddPendingRun(backfill int64, run *Run) error {
	_, err := tx.exec(`INSERT INTO backfill_dates (backfill, run, logical_date, state, version, dir, timezone, given_params, params, sealed_params)
		VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?, ?)`,
		backfill, run.ID, run.LogicalDate.UnixMicro(), run.Version, run.Dir, run.Timezone, asJSON(&run.GivenParams), jsonText{&run.Params},
		run.SealedParams)
	return err
}

// ListPendingRuns returns the next b.MaxActiveRuns pending runs of b, in the order in which b starts them.
func (q Queries) ListPendingRuns(ctx context.Context, b *Backfill) ([]Run, error) {
	order := ` ORDER BY logical_date`
	if b.Backwards {
		order += ` DESC`
	}
	ids := `SELECT run FROM backfill_dates WHERE backfill = ? AND state = 'queued'` + order + Page{Limit: b.MaxActiveRuns}.buildLimitClause()
	return q.queryAll(ctx, (*Run).fields, `SELECT `+runColumns+` FROM runs WHERE id IN (`+ids+`)`+order, b.ID)
}

// GetRepinnedRun returns a copy of a pending run with the values that were passed to AddPendingRun.
func (q Queries) GetRepinnedRun(ctx context.Context, backfill int64, run *Run) (*Run, error) {
	return q.queryOne(ctx, func(r *Run) []any {
		*r = *run
		r.GivenParams = nil
		r.Params = nil
		return []any{&r.Version, &r.Dir, &r.Timezone, asJSON(&r.GivenParams), jsonText{&r.Params}, &r.SealedParams}
	}, `SELECT version, dir, timezone, given_params, params, sealed_params FROM backfill_dates WHERE backfill = ? AND run = ?`, backfill, run.ID)
}

// TransferRun makes a pending run a part of backfill. The backfill that the run belonged to, if any,
// keeps counting it under its current state, so TransferRun must precede the change of that state.
func (tx *Tx) TransferRun(backfill, run int64) error {
	_, err := tx.exec(`INSERT INTO backfill_dates (backfill, run, logical_date, state)
		SELECT backfill, id, logical_date, state FROM runs WHERE id = ? AND backfill IN (SELECT id FROM backfills)`, run)
	if err != nil {
		return err
	}
	return tx.execAll([]any{backfill, run},
		`DELETE FROM backfill_dates WHERE backfill = ? AND run = ?`,
		`UPDATE runs SET backfill = ? WHERE id = ?`)
}

// SkipPendingRun removes a pending run from the queue of backfill, which counts it under state from then on.
func (tx *Tx) SkipPendingRun(backfill, run int64, state engine.RunState) error {
	return tx.execExpectingRow("pending run", `UPDATE backfill_dates SET state = ? WHERE backfill = ? AND run = ?`, state, backfill, run)
}

// CancelPendingRuns makes backfill count its pending runs as cancelled. The runs themselves do not change.
func (tx *Tx) CancelPendingRuns(backfill int64) error {
	_, err := tx.exec(`UPDATE backfill_dates SET state = 'cancelled' WHERE backfill = ? AND state = 'queued'`, backfill)
	return err
}
