package store

import (
	"cmp"
	"context"
	"math"
	"time"
)

// ListDueDags returns the dags that are due at now, the earliest first.
func (q Queries) ListDueDags(ctx context.Context, now time.Time) ([]string, error) {
	return q.queryAll(ctx, singleColumn[string], `SELECT dag_id FROM dags WHERE due_at <= ? ORDER BY due_at`, now.UnixMicro())
}

// GetNextDueTime returns the earliest Due of any dag that is later than after, or zero.
func (q Queries) GetNextDueTime(ctx context.Context, after time.Time) (time.Time, error) {
	return q.queryTime(ctx, `SELECT MIN(due_at) FROM dags WHERE due_at > ?`, after.UnixMicro())
}

func (q Queries) queryTime(ctx context.Context, query string, args ...any) (time.Time, error) {
	result, err := q.queryOne(ctx, func(t *time.Time) []any { return []any{unixMicros{t}} }, query, args...)
	if err != nil {
		return time.Time{}, err
	}
	return *result, nil
}

// ListDagsWithWork returns the dags that a scheduler must process at startup.
func (q Queries) ListDagsWithWork(ctx context.Context, now time.Time) ([]string, error) {
	return q.queryAll(ctx, singleColumn[string], `SELECT dag_id FROM dags WHERE next_run_at <= ?
		UNION SELECT dag_id FROM runs WHERE NOT done AND origin = ''
		UNION SELECT dag_id FROM deliveries WHERE run IS NULL
		UNION SELECT dag_id FROM dag_partitions WHERE state = 'ready'
		UNION SELECT dag_id FROM backfills WHERE completed_at IS NULL ORDER BY 1`, now.UnixMicro())
}

// ListActiveRuns returns the served runs that have started and are not done.
func (q Queries) ListActiveRuns(ctx context.Context) ([]Run, error) {
	return q.queryAll(ctx, (*Run).fields, `SELECT `+runColumns+` FROM runs WHERE NOT done AND origin = '' AND state <> 'queued'`)
}

// RunKey identifies a run and its dag.
type RunKey struct {
	DagID string
	ID    int64
}

// Key returns the run's key.
func (r *Run) Key() RunKey { return RunKey{r.DagID, r.ID} }

// ListAllQueuedRuns returns the queued runs of every dag, except those of unfinished backfills.
func (q Queries) ListAllQueuedRuns(ctx context.Context) ([]RunKey, error) {
	return q.queryAll(ctx, func(k *RunKey) []any { return []any{&k.DagID, &k.ID} }, `SELECT dag_id, id FROM runs
		WHERE NOT done AND origin = '' AND state = 'queued' AND backfill NOT IN (SELECT id FROM backfills WHERE completed_at IS NULL)`)
}

// queuedRuns is a dag's queued runs, in the terms of the index runs_unfinished.
const queuedRuns = ` FROM runs WHERE NOT done AND dag_id = ? AND origin = '' AND state = 'queued'`

// ListQueuedRuns returns the earliest limit queued runs of dag that are due at now. If firstExcludedID is
// not zero, it excludes the runs of backfills with that id or greater.
func (q Queries) ListQueuedRuns(ctx context.Context, dag string, firstExcludedID int64, now time.Time, limit int) ([]Run, error) {
	// Each part is a range of the index. The second has the runs of past backfills that were cleared.
	// They are not joined by id, since PostgreSQL may keep a plan for that which scans the table.
	const due = ` AND (run_after <= ? OR run_after <= created_at)`
	first := ` ORDER BY logical_date` + Page{Limit: limit}.buildLimitClause()
	return q.queryAll(ctx, (*Run).fields, `SELECT * FROM (SELECT `+runColumns+queuedRuns+` AND backfill = 0`+due+first+`) own
		UNION ALL SELECT `+runColumns+queuedRuns+` AND backfill > 0 AND backfill < ?`+first,
		dag, now.UnixMicro(), dag, cmp.Or(firstExcludedID, math.MaxInt64))
}

// ListQueuedBackfillRuns returns the queued runs of a backfill that it starts next.
func (q Queries) ListQueuedBackfillRuns(ctx context.Context, b *Backfill) ([]Run, error) {
	order := "logical_date"
	if b.Backwards {
		order += " DESC"
	}
	return q.queryAll(ctx, (*Run).fields, `SELECT `+runColumns+queuedRuns+` AND backfill = ? ORDER BY `+order+Page{Limit: b.MaxActiveRuns}.buildLimitClause(), b.DagID, b.ID)
}

// QueueSummary describes the served runs of a dag.
type QueueSummary struct {
	DagID string
	// LatestDate is the greatest logical date, or zero without a run.
	LatestDate   time.Time
	HasQueuedRun bool
	// NextQueuedTime is when the next queued run that is not due yet will be, or zero.
	NextQueuedTime time.Time
}

// SummarizeQueues returns the summary at now of each of dagIDs that exists, in no particular order.
func (q Queries) SummarizeQueues(ctx context.Context, dagIDs []string, now time.Time) ([]QueueSummary, error) {
	// Each subquery reads one end of an index: runs_by_date, runs_unfinished and runs_delayed.
	const ownRuns = ` FROM runs WHERE runs.dag_id = dags.dag_id`
	return q.queryByKeys(ctx, func(s *QueueSummary) []any {
		return []any{&s.DagID, unixMicros{&s.LatestDate}, &s.HasQueuedRun, unixMicros{&s.NextQueuedTime}}
	}, `SELECT dag_id, (SELECT MAX(logical_date)`+ownRuns+` AND origin = ''),
		(SELECT id`+ownRuns+` AND origin = '' AND NOT done AND state = 'queued' ORDER BY backfill, logical_date LIMIT 1) IS NOT NULL,
		(SELECT MIN(run_after)`+ownRuns+` AND run_after > created_at AND run_after > ? AND state || '' = 'queued')
		FROM dags WHERE dag_id IN `, dagIDs, now.UnixMicro())
}

// GetRunAt returns the served run of a dag with a logical date, or nil.
func (q Queries) GetRunAt(ctx context.Context, dag string, date time.Time) (*Run, error) {
	return q.findNearestRun(ctx, dag, "=", date)
}

// GetNextRunDate returns the earliest logical date of a served run of a dag that is not before date, or zero.
func (q Queries) GetNextRunDate(ctx context.Context, dag string, date time.Time) (time.Time, error) {
	return q.queryTime(ctx, `SELECT MIN(logical_date) FROM runs WHERE dag_id = ? AND origin = '' AND logical_date >= ?`,
		dag, date.UnixMicro())
}

// GetRunBefore returns the served run of a dag with the last logical date before one, or nil.
func (q Queries) GetRunBefore(ctx context.Context, dag string, date time.Time) (*Run, error) {
	return q.findNearestRun(ctx, dag, "<", date)
}

func (q Queries) findNearestRun(ctx context.Context, dag, comparison string, date time.Time) (*Run, error) {
	runs, err := q.queryAll(ctx, (*Run).fields, `SELECT `+runColumns+` FROM runs WHERE dag_id = ? AND origin = '' AND logical_date `+comparison+` ?
		ORDER BY logical_date DESC, id DESC LIMIT 1`, dag, date.UnixMicro())
	if len(runs) == 0 {
		return nil, err
	}
	return &runs[0], nil
}

// ListTaskStates returns the states that the listed instances of a task are in, each once.
func (q Queries) ListTaskStates(ctx context.Context, run int64, task string) ([]string, error) {
	return q.queryAll(ctx, singleColumn[string], `SELECT DISTINCT state FROM instances
		WHERE run = ? AND task = ? AND hook = '' AND state NOT IN ('removed', 'expanded')`, run, task)
}
