package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"dagc/runtime/engine"
)

// RunCount is the number of a dag's runs whose Status.DisplayState is State.
type RunCount struct {
	DagID string
	State engine.RunState
	Count int
}

// CountRunsByState counts the runs that match f, by dag and state. It ignores the order and the page of f.
func (q Queries) CountRunsByState(ctx context.Context, f RunFilter) ([]RunCount, error) {
	c := f.buildWhere()
	// The index runs_verdicts covers the ended runs, and returns the successes among them grouped, without a sort.
	from := ` FROM runs WHERE ` + strings.Join(append(c.terms, ""), " AND ")
	return q.queryAll(ctx, func(r *RunCount) []any { return []any{&r.DagID, &r.State, &r.Count} },
		`SELECT dag_id, state, SUM(run_count) FROM (
			SELECT dag_id, state, COUNT(*) AS run_count`+from+`ended_at IS NULL GROUP BY dag_id, state
			UNION ALL SELECT dag_id, state, COUNT(*)`+from+`ended_at IS NOT NULL AND state <> 'success' GROUP BY dag_id, state
			UNION ALL SELECT dag_id, MIN(state), COUNT(*)`+from+`ended_at IS NOT NULL AND state || '' = 'success' GROUP BY dag_id
		) counts GROUP BY dag_id, state ORDER BY dag_id, state`, slices.Repeat(c.args, 3)...)
}

// DagFile summarizes the dags of one file that are not stale.
type DagFile struct {
	Path     string
	DagCount int
	// Loaded is the latest Dag.Loaded.
	Loaded time.Time
}

// CountDagsByFile returns the files that declare dags, in any order.
func (q Queries) CountDagsByFile(ctx context.Context) ([]DagFile, error) {
	return q.queryAll(ctx, func(f *DagFile) []any { return []any{&f.Path, &f.DagCount, unixMicros{&f.Loaded}} },
		`SELECT file, COUNT(*), MAX(loaded_at) FROM dags WHERE NOT stale GROUP BY file`)
}

// ListRunVersions returns the distinct versions of the runs that match f, up to f.Limit.
func (q Queries) ListRunVersions(ctx context.Context, f RunFilter) ([]string, error) {
	c := f.buildWhere()
	return q.queryAll(ctx, singleColumn[string], `SELECT DISTINCT version FROM runs`+c.buildClause()+f.buildLimitClause(), c.args...)
}

// DagVersion is a version with its dag.
type DagVersion struct {
	DagID string
	VersionInfo
}

// VersionFilter selects versions. A zero field matches all.
type VersionFilter struct {
	DagID string
	// Conditions are on version and version_number.
	Conditions Conditions
	// Order is by created_at, number or hash.
	Order Order
	Page
}

// SearchVersions returns the versions that match, by default by dag and number.
func (q Queries) SearchVersions(ctx context.Context, f VersionFilter) (Listing[DagVersion], error) {
	order, err := f.Order.buildOrderClause("dag_id, number", "created_at", "number", "hash")
	if err != nil {
		return Listing[DagVersion]{}, err
	}
	var c whereBuilder
	c.addIf(f.DagID != "", "dag_id = ?", f.DagID)
	c.addConditions(f.Conditions, fieldSet{"version": "hash", "version_number": "number"})
	return q.queryListing(ctx, func(v *DagVersion) []any { return []any{&v.DagID, &v.Hash, &v.Number, unixMicros{&v.Created}} },
		`dag_id, hash, number, created_at`, "versions", c, order, f.Page)
}
