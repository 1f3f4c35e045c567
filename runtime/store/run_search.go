package store

import (
	"context"
	"time"
)

// RunSearch extends RunFilter, whose Order it ignores. A zero field matches all.
type RunSearch struct {
	RunFilter
	// RunIDs and LogicalDates match any of their elements.
	RunIDs       []string
	LogicalDates []time.Time
	// Before is an exclusive upper bound on the logical date.
	Before time.Time
}

// SearchRuns returns the runs that match, by logical date, the latest first.
func (q Queries) SearchRuns(ctx context.Context, f RunSearch) ([]Run, error) {
	dates := make([]int64, len(f.LogicalDates))
	for i, date := range f.LogicalDates {
		dates[i] = date.UnixMicro()
	}
	c := f.buildWhere()
	c.addIn("run_id", f.RunIDs)
	c.addIn("logical_date", dates)
	c.addIf(!f.Before.IsZero(), "logical_date < ?", f.Before.UnixMicro())
	return q.queryAll(ctx, (*Run).fields,
		`SELECT `+runColumns+` FROM runs`+c.buildClause()+` ORDER BY logical_date DESC, id DESC`+f.buildLimitClause(), c.args...)
}
