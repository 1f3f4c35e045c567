package store

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"dagc/runtime/engine"
)

// ListFailedTasks returns the first failed instance of each task of run that has one, by task.
func (q Queries) ListFailedTasks(ctx context.Context, run int64) ([]InstanceRow, error) {
	// CROSS JOIN fixes SQLite's join order, so that it does not scan every instance of run.
	return q.queryAll(ctx, (*InstanceRow).fields, `SELECT `+buildInstanceRowColumns(false)+`
		FROM (SELECT task, MIN(map_index) AS first_index FROM instances
			WHERE run = ? AND state = 'failed' AND state <> 'success' AND hook = '' GROUP BY task) f
		CROSS JOIN instances i LEFT JOIN`+latestTry+`
		WHERE i.run = ? AND i.task = f.task AND i.map_index = f.first_index AND i.hook = ''
		ORDER BY i.task`, run, run)
}

// FindRunsWithFailures returns the set of those of runs that have a failed, upstream_failed or skipped instance.
func (q Queries) FindRunsWithFailures(ctx context.Context, runs []int64) (map[int64]bool, error) {
	matches := map[int64]bool{}
	for batch := range slices.Chunk(runs, maxIDsPerQuery) {
		var c whereBuilder
		c.addIf(true, notSuccessSQL)
		c.addIn("i.state", []engine.State{engine.Failed, engine.UpstreamFailed, engine.Skipped})
		c.addIn("i.run", batch)
		ids, err := q.queryAll(ctx, singleColumn[int64], `SELECT DISTINCT i.run FROM instances i`+c.buildClause(), c.args...)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			matches[id] = true
		}
	}
	return matches, nil
}

// ElementSearch selects elements of a mapped task.
type ElementSearch struct {
	Run  int64
	Task string
	// State is empty for any state.
	State string
	// Text matches an element's index, or a part of its latest try's label or message. Text that is not an integer
	// also matches a part of that try's rendered inputs.
	Text string
	// Indexes contains elements that match regardless of Text.
	Indexes []int
	Page
}

// SearchElements returns the recorded elements that match, by index. It reads every try of the task.
func (q Queries) SearchElements(ctx context.Context, f ElementSearch) (listing Listing[InstanceRow], _ error) {
	columns := []string{"t.label", "t.message", "t.rendered"}
	if index, err := strconv.ParseInt(f.Text, 10, 32); err == nil {
		f.Indexes = []int{int(index)}
		columns = columns[:1]
	}
	var alternatives whereBuilder
	for _, column := range columns {
		alternatives.addContains(f.Text, "NULLIF("+column+", '')") // Most are empty, and NULL is faster to compare.
	}
	c := f.buildElementWhere("t")
	c.addIf(true, isInstanceOfTry)
	c.addIf(f.Text != "", "("+strings.Join(alternatives.terms, " OR ")+")", alternatives.args...)
	indexes, err := q.queryAll(ctx, singleColumn[int], `SELECT i.map_index FROM tries t CROSS JOIN instances i`+c.buildClause(), c.args...)
	if err != nil {
		return listing, err
	}
	named, err := q.listElements(ctx, &f, f.Indexes)
	if err != nil {
		return listing, err
	}
	for i := range named {
		indexes = append(indexes, named[i].Index)
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	listing.Total = len(indexes)
	listing.Items, err = q.listElements(ctx, &f, Paginate(indexes, f.Page))
	return listing, err
}

// buildElementWhere returns the conditions of f other than its text and indexes. The run and the task apply to table.
func (f *ElementSearch) buildElementWhere(table string) (c whereBuilder) {
	c.addIf(true, table+".run = ? AND "+table+".task = ?", f.Run, f.Task)
	c.addIf(true, "i.map_index >= 0 AND i.hook = '' AND i.state <> 'removed'")
	c.addIf(f.State != "", "i.state = ?", f.State)
	return c
}

// listElements returns the elements of f that have one of indexes, which must be sorted.
func (q Queries) listElements(ctx context.Context, f *ElementSearch, indexes []int) (elements []InstanceRow, _ error) {
	for batch := range slices.Chunk(indexes, maxIDsPerQuery) {
		c := f.buildElementWhere("i")
		c.addIn("i.map_index", batch)
		rows, err := q.queryAll(ctx, (*InstanceRow).fields,
			`SELECT `+buildInstanceRowColumns(false)+` FROM instances i LEFT JOIN`+latestTry+c.buildClause()+` ORDER BY i.map_index`, c.args...)
		if err != nil {
			return nil, err
		}
		elements = append(elements, rows...)
	}
	return elements, nil
}

// FindLastAuditEntry returns the newest entry that matches f and has one of operations, or nil.
func (q Queries) FindLastAuditEntry(ctx context.Context, f AuditFilter, operations ...string) (*AuditEntry, error) {
	f.Conditions = append(f.Conditions, Condition{Field: "operation", Operator: Equal, Values: toAnySlice(operations)})
	f.Limit = 1
	entries, err := q.ListAuditEntries(ctx, f)
	if len(entries.Items) == 0 {
		return nil, err
	}
	return &entries.Items[0], nil
}
