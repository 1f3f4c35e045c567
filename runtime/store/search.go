package store

import (
	"context"
	"strings"
	"time"

	"dagc/runtime/engine"
)

// InstanceSearch selects task instances across runs, without hooks. A zero field matches all.
type InstanceSearch struct {
	DagID, RunID, Task string
	States             []engine.State
	// Dates is of the run's logical date.
	Dates, Started TimeRange
	// DagIDs, RunIDs, Tasks and Indexes match any of their elements.
	DagIDs, RunIDs, Tasks []string
	Indexes               []int
	RunAfter, Ended       TimeRange
	// Conditions are on the fields of buildInstanceFields.
	Conditions Conditions
	// ExactTotal counts beyond MaxCounted.
	ExactTotal bool
	// Order is by r.id, r.logical_date, r.run_after, i.task, i.map_index, i.state, i.try, i.started_at or t.ended_at.
	Order Order
	Page
}

// SearchResult is an instance with the run that it belongs to.
type SearchResult struct {
	InstanceRow
	DagID, RunID, Version string
	LogicalDate, RunAfter time.Time
	// RunRecordID is the column r.id.
	RunRecordID int64
}

// MaxCountedRows is how far beyond a page's offset SearchInstances counts.
const MaxCountedRows = 20_000

// SearchInstances returns the instances that match and have left the state
// none, by default from the newest run to the oldest.
func (q Queries) SearchInstances(ctx context.Context, f InstanceSearch) (Listing[SearchResult], error) {
	ctx = withRunScope(ctx)
	if HasScope(ctx) && f.isSegmented() {
		return q.searchScopedInstances(ctx, &f)
	}
	items, err := q.queryInstancePage(ctx, &f, f.splitSegments())
	if err != nil || f.Offset == 0 && len(items) < f.Limit {
		return Listing[SearchResult]{items, len(items)}, err
	}
	total, err := q.countInstances(ctx, &f, f.buildFullSegment(), f.getMaxCount())
	return Listing[SearchResult]{items, total}, err
}

// getMaxCount returns the greatest total, or zero if there is no limit.
func (f *InstanceSearch) getMaxCount() int {
	if f.ExactTotal {
		return 0
	}
	return f.Offset + MaxCountedRows
}

// searchScopedInstances counts first, and sorts the matches if they are few. An index scan would pass over the
// instances of every other team before it found a page of them.
func (q Queries) searchScopedInstances(ctx context.Context, f *InstanceSearch) (Listing[SearchResult], error) {
	segments := []searchSegment{f.buildScopedSegment()}
	total, err := q.countInstances(ctx, f, segments[0], f.getMaxCount())
	if err != nil {
		return Listing[SearchResult]{}, err
	}
	if total >= MaxCountedRows {
		segments = f.splitSegments()
		for i := range segments {
			segments[i].scopeCondition = skipUnscopedRuns
		}
	}
	items, err := q.queryInstancePage(ctx, f, segments)
	return Listing[SearchResult]{items, total}, err
}

// queryInstancePage reads consecutive segments until the page is full.
func (q Queries) queryInstancePage(ctx context.Context, f *InstanceSearch, segments []searchSegment) (items []SearchResult, _ error) {
	page := f.Page
	for _, segment := range segments {
		order, err := segment.order.buildOrderClause(segment.run+" DESC, i.task, i.map_index",
			"r.id", "r.logical_date", "r.run_after", "i.task", "i.map_index", "i.state", "i.try", "i.started_at", "t.ended_at", "d.task", "d.dag_id", "r.dag_id")
		if err != nil {
			return nil, err
		}
		if segment.isFirstKeyNotNull() {
			order = strings.Replace(order, " NULLS LAST", "", 1) // It keeps PostgreSQL from reading an index backward.
		}
		from, args := f.buildFromClause(segment)
		rows, err := q.queryAll(ctx, func(i *SearchResult) []any {
			return append(i.fields(), &i.DagID, &i.RunID, &i.Version, unixMicros{&i.LogicalDate}, unixMicros{&i.RunAfter}, &i.RunRecordID)
		}, `SELECT `+buildInstanceRowColumns(false)+`, r.dag_id, r.run_id, r.version, r.logical_date, r.run_after, r.id`+from+order+page.buildLimitClause(), args...)
		if items = append(items, rows...); err != nil || len(items) == f.Limit && f.Limit > 0 {
			return items, err
		}
		skipped := page.Offset
		if len(rows) == 0 && page.Offset > 0 {
			if skipped, err = q.countInstances(ctx, f, segment, page.Offset); err != nil {
				return nil, err
			}
		}
		page = Page{Offset: page.Offset - skipped, Limit: max(0, page.Limit-len(rows))}
	}
	return items, nil
}

// countInstances counts up to maxCount rows, or all rows if maxCount is zero.
func (q Queries) countInstances(ctx context.Context, f *InstanceSearch, segment searchSegment, maxCount int) (int, error) {
	from, args := f.buildFromClause(segment)
	return q.countRows(ctx, `(SELECT 1 AS one`+from+Page{Limit: maxCount}.buildLimitClause()+`) counted`, whereBuilder{args: args})
}

// buildFromClause returns the FROM and WHERE clauses of segment, and their arguments.
func (f *InstanceSearch) buildFromClause(segment searchSegment) (string, []any) {
	var c whereBuilder
	c.addIf(true, "i.run = r.id AND i.hook = '' AND i.state NOT IN (?, ?)", engine.Removed, engine.Expanded)
	c.addIf(segment.where != "", segment.where)
	c.addIf(segment.scopeCondition != "", segment.scopeCondition)
	c.addIf(f.DagID != "", "r.dag_id = ?", f.DagID)
	c.addIf(f.RunID != "", "r.run_id = ?", f.RunID)
	c.addIf(f.Task != "", "i.task = ?", f.Task)
	c.addIn("i.state", f.States)
	c.addTimeRange("r.logical_date", f.Dates)
	c.addTimeRange("i.started_at", f.Started)
	c.addTimeRange("r.run_after", f.RunAfter)
	c.addTimeRange("t.ended_at", f.Ended)
	c.addIn("r.dag_id", f.DagIDs)
	c.addIn("r.run_id", f.RunIDs)
	c.addIn("i.task", f.Tasks)
	c.addIn("i.map_index", f.Indexes)
	if len(f.Conditions) > 0 {
		c.addConditions(f.Conditions, buildInstanceFields())
	}
	return ` FROM ` + segment.tables + c.buildClause(), c.args
}

// ListRecordedTasks returns the set of the tasks of a run that have a record, listed or not.
func (q Queries) ListRecordedTasks(ctx context.Context, run int64) (map[string]bool, error) {
	ids, err := q.queryAll(ctx, singleColumn[string], `SELECT DISTINCT task FROM instances WHERE run = ?`, run)
	recorded := make(map[string]bool, len(ids))
	for _, id := range ids {
		recorded[id] = true
	}
	return recorded, err
}
