package store

import (
	"context"
	"time"

	"dagc/runtime/engine"
)

// GetElementsTimeRange returns the first start and the last end of the elements of task from firstIndex to lastIndex
// whose latest try executed and succeeded. Both are zero if there is none.
func (q Queries) GetElementsTimeRange(ctx context.Context, run int64, task string, firstIndex, lastIndex int) (*TimeRange, error) {
	return q.queryOne(ctx, func(r *TimeRange) []any { return []any{unixMicros{&r.From}, unixMicros{&r.To}} },
		`SELECT MIN(t.started_at), MAX(t.ended_at) FROM instances i LEFT JOIN`+latestTry+` AND t.state = 'success' AND NOT t.cached
		WHERE i.run = ? AND i.task = ? AND i.map_index BETWEEN ? AND ? AND i.hook = ''`, run, task, firstIndex, lastIndex)
}

// IntervalRunCount is the number of runs in one state with logical dates in the quarter of an hour from Start.
type IntervalRunCount struct {
	Start time.Time
	State engine.RunState
	Count int
}

// CountRunsByDate counts the served runs of dag with logical dates in dates. The intervals start at dates.From.
// Every timezone's offset is a multiple of their length, so if that is a midnight, none spans two days.
func (q Queries) CountRunsByDate(ctx context.Context, dag string, dates TimeRange) ([]IntervalRunCount, error) {
	type row struct {
		IntervalRunCount
		intervalIndex int64
	}
	rows, err := q.queryAll(ctx, func(r *row) []any { return []any{&r.intervalIndex, &r.State, &r.Count} },
		`SELECT (logical_date - ?) / 900000000, state, COUNT(*) FROM runs
		WHERE dag_id = ? AND origin = '' AND logical_date BETWEEN ? AND ? GROUP BY 1, 2`,
		dates.From.UnixMicro(), dag, dates.From.UnixMicro(), dates.To.UnixMicro())
	counts := make([]IntervalRunCount, len(rows))
	for i, r := range rows {
		counts[i] = r.IntervalRunCount
		counts[i].Start = dates.From.Add(time.Duration(r.intervalIndex) * 15 * time.Minute)
	}
	return counts, err
}

// ListScheduledDags returns the dags whose next run is due before end and whose id contains search, the earliest first.
func (q Queries) ListScheduledDags(ctx context.Context, end time.Time, search string, page Page) (Listing[Dag], error) {
	var c whereBuilder
	c.addIf(true, "next_run_at < ?", end.UnixMicro())
	c.addContains(search, "dag_id")
	return q.queryListing(ctx, (*Dag).fields, dagColumns, "dags", c, " ORDER BY next_run_at, dag_id", page)
}
