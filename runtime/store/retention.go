package store

import (
	"context"
	"time"
)

// buildExpiredRunsWhere matches the runs that ended earlier than before and have a later run that also
// ended. A served run that was cancelled before its logical date does not count as that later run.
func buildExpiredRunsWhere(dag string, before time.Time) (c whereBuilder) {
	c.addIf(dag != "", "dag_id = ?", dag)
	c.addIf(true, `done AND ended_at < ? AND EXISTS (SELECT 1 FROM runs later WHERE later.dag_id = runs.dag_id
		AND later.origin = runs.origin AND later.logical_date > runs.logical_date AND later.done
		AND (later.origin <> '' OR later.logical_date <= later.ended_at))`, before.UnixMicro())
	// An unfinished backfill counts its runs to show its progress.
	c.addIf(true, "backfill NOT IN (SELECT id FROM backfills WHERE completed_at IS NULL)")
	c.addIf(true, `NOT EXISTS (SELECT 1 FROM backfill_dates d JOIN backfills b ON b.id = d.backfill
		WHERE d.run = runs.id AND b.completed_at IS NULL)`)
	return c
}

// ListExpiredRuns returns up to limit runs that ended earlier than before, with ids greater than after. An
// empty dag matches all dags. Each dag's latest ended run is excluded.
func (q Queries) ListExpiredRuns(ctx context.Context, dag string, before time.Time, after int64, limit int) ([]Run, error) {
	c := buildExpiredRunsWhere(dag, before)
	c.addIf(true, "id > ?", after)
	return q.queryAll(ctx, (*Run).fields, `SELECT `+runColumns+` FROM runs`+c.buildClause()+` ORDER BY id`+Page{Limit: limit}.buildLimitClause(), c.args...)
}

// CountExpiredRuns counts the runs that ListExpiredRuns would return without a limit.
func (q Queries) CountExpiredRuns(ctx context.Context, dag string, before time.Time) (int, error) {
	return q.countRows(ctx, "runs", buildExpiredRunsWhere(dag, before))
}

// Prune removes what is older than a time and no longer needed: events that no
// dag waits for, empty backfills, superseded watermarks, and unused versions and bundles.
func (tx *Tx) Prune(ctx context.Context, before time.Time) error {
	err := tx.execAll([]any{before.UnixMicro()},
		`DELETE FROM asset_events WHERE created_at < ? AND NOT EXISTS (SELECT 1 FROM deliveries WHERE event = asset_events.id)
			AND NOT EXISTS (SELECT 1 FROM asset_partitions WHERE event = asset_events.id)
			AND NOT EXISTS (SELECT 1 FROM run_inputs WHERE event = asset_events.id)
			AND id NOT IN (`+latestEventsWithFreshness+`)`,
		`DELETE FROM rebuilds WHERE completed_at < ?`,
		// A receipt lasts 30 days longer, since a sender may repeat a delivery for days.
		`DELETE FROM webhook_receipts WHERE created_at + 2592000000000 < ?`,
		`DELETE FROM backfills WHERE completed_at < ? AND id NOT IN (SELECT backfill FROM runs WHERE backfill <> 0)
			AND NOT EXISTS (SELECT 1 FROM backfill_dates WHERE backfill = backfills.id)`,
		// A watermark serves the runs up to the next one, so it becomes a tombstone once none of those is left.
		`UPDATE watermarks AS w SET removed = TRUE, output = NULL, sealed_output = NULL
		WHERE NOT w.removed AND NOT EXISTS (SELECT 1 FROM runs WHERE id = w.run) AND EXISTS (
			SELECT 1 FROM watermarks n WHERE n.dag_id = w.dag_id AND n.origin = w.origin AND n.task = w.task AND n.element = w.element
				AND n.logical_date > w.logical_date AND n.logical_date < ? AND n.logical_date < (
					SELECT MIN(r.logical_date) FROM runs r WHERE r.dag_id = w.dag_id AND r.origin = w.origin AND r.logical_date > w.logical_date))`,
		`DELETE FROM versions WHERE created_at < ? AND `+unusedVersion)
	if err == nil {
		err = tx.pruneBundles(before)
	}
	if err != nil {
		return err
	}
	return tx.pruneAfterVersions(ctx)
}

const unusedVersion = `hash NOT IN (SELECT version FROM dags) AND NOT EXISTS (SELECT 1 FROM runs WHERE version = versions.hash)
	AND hash NOT IN (SELECT version FROM backfill_dates WHERE state = 'queued')`

// pruneAfterVersions removes what only deleted versions needed.
func (tx *Tx) pruneAfterVersions(ctx context.Context) error {
	if _, err := tx.exec(`DELETE FROM dag_tasks WHERE NOT EXISTS (SELECT 1 FROM versions v WHERE v.dag_id = dag_tasks.dag_id)`); err != nil {
		return err
	}
	versions, err := tx.queryAll(ctx, func(m *map[string]string) []any { return []any{asJSON(m)} }, `SELECT DISTINCT sources FROM versions`)
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, hashes := range versions {
		for _, hash := range hashes {
			used[hash] = true
		}
	}
	stored, err := tx.queryAll(ctx, singleColumn[string], `SELECT hash FROM sources`)
	for i := 0; i < len(stored) && err == nil; i++ {
		if !used[stored[i]] {
			_, err = tx.exec(`DELETE FROM sources WHERE hash = ?`, stored[i])
		}
	}
	return err
}

// DeleteHistory deletes the runs of dag with their dependent rows, and its record if it is stale.
func (tx *Tx) DeleteHistory(ctx context.Context, dag string) error {
	err := tx.execAll([]any{dag},
		`DELETE FROM runs WHERE dag_id = ?`, `DELETE FROM watermarks WHERE dag_id = ?`, `DELETE FROM cache WHERE dag_id = ?`,
		`DELETE FROM dag_partitions WHERE dag_id = ? AND state = 'started'`,
		`DELETE FROM backfills WHERE dag_id = ?`, `DELETE FROM dags WHERE dag_id = ? AND stale`,
		`DELETE FROM versions WHERE dag_id = ? AND `+unusedVersion)
	if err != nil {
		return err
	}
	return tx.pruneAfterVersions(ctx)
}
