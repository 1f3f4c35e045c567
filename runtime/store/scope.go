package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Scope restricts every read to the rows of some teams. A nil *Scope is unrestricted.
type Scope struct {
	// Teams contains values of Dag.Team.
	Teams []string
	// Directories contains the teams' directories, relative to the served directory and without a trailing slash.
	Directories []string
	// Pools contains the teams' pool names. A trailing * matches any suffix.
	Pools []string
	// exemptTables contains the tables that applyScope does not filter.
	exemptTables []string
}

type scopeKey struct{}

// WithScope returns a context whose queries return only the rows in scope. It does not restrict writes.
func WithScope(ctx context.Context, scope *Scope) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope)
}

// HasScope reports whether the queries of ctx are restricted.
func HasScope(ctx context.Context) bool {
	scope, _ := ctx.Value(scopeKey{}).(*Scope)
	return scope != nil
}

// withRunScope returns a context for queries that join every row of instances, tries, xcoms and dag_tasks to a row of
// runs. The filter on runs then implies theirs, which would cost a subquery for each row, so it alone is applied.
func withRunScope(ctx context.Context) context.Context {
	scope, _ := ctx.Value(scopeKey{}).(*Scope)
	if scope == nil {
		return ctx
	}
	runScope := *scope
	runScope.exemptTables = []string{"instances", "tries", "xcoms", "dag_tasks"}
	return WithScope(ctx, &runScope)
}

// These conditions repeat the filter on the table runs r, since applyScope filters their subquery. They only affect
// the query plan.
const (
	// seekScopedRuns lets a query read only the runs of the dags in scope, in no useful order.
	seekScopedRuns = "r.dag_id IN (SELECT dag_id FROM dags)"
	// skipUnscopedRuns rejects a run without a correlated subquery. COALESCE preserves the choice of the index.
	skipUnscopedRuns = "COALESCE(r.dag_id, '') IN (SELECT dag_id FROM dags)"
)

// rowFilter returns the condition that a row of table is in scope, and its arguments.
type rowFilter func(scope *Scope, table string) (condition string, args []any)

// rowFilters has an entry for each table. A query with a Scope fails if it reads a table that has none. The tables
// whose filter is nil are read in full.
var rowFilters = map[string]rowFilter{
	"dags":             filterByTeam,
	"import_errors":    filterByFile,
	"pools":            filterByPoolName,
	"pool_starts":      denyRows,
	"retention_clock":  denyRows,
	"assets":           filterByAsset,
	"asset_events":     filterByEventSource,
	"alias_events":     filterByAsset,
	"asset_partitions": filterByAsset,
	"rebuilds":         filterByAsset,

	"activations":     filterByDag,
	"asset_freshness": filterByDag,
	"dag_watchers":    filterByDag,
	"asset_links":     filterByDag,
	"audit":           filterByDag,
	"backfills":       filterByDag,
	"cache":           filterByDag,
	"dag_partitions":  filterByDag,
	"dag_tags":        filterByDag,
	"dag_tasks":       filterByDag,
	"deliveries":      filterByDag,
	"favorites":       filterByDag,
	"rebuild_steps":   filterByDag,
	"runs":            filterByDag,
	"versions":        filterByDag,
	"watermarks":      filterByDag,

	"approvals":      filterByRun,
	"backfill_dates": filterByRun,
	"expansions":     filterByRun,
	"instances":      filterByRun,
	"run_inputs":     filterByRun,
	"tries":          filterByRun,
	"xcoms":          filterByRun,

	"bundle_chunks":    denyRows,
	"claims":           denyRows,
	"deployments":      denyRows,
	"join_tokens":      denyRows,
	"log_chunks":       denyRows,
	"oidc_sessions":    denyRows,
	"schema_versions":  denyRows,
	"watcher_results":  denyRows,
	"webhook_receipts": denyRows,
	"webhooks":         denyRows,

	"lease":   nil, // It routes a request to the leader.
	"sources": nil, // Its keys are content hashes, which only a row of versions reveals.
	"tokens":  nil, // Package auth authorizes access to these two.
	"users":   nil,
	"vault":   nil, // Package vault authorizes each name.

	"watcher_statuses": nil, // It is read only through a row of dag_watchers.
}

const falseCondition = "1 = 0"

func denyRows(*Scope, string) (string, []any) { return falseCondition, nil }

func filterByTeam(scope *Scope, table string) (string, []any) {
	if len(scope.Teams) == 0 {
		return falseCondition, nil
	}
	return table + ".team IN " + formatPlaceholders(len(scope.Teams)), toAnySlice(scope.Teams)
}

// filterByOwningDag requires that join, which continues a FROM clause, relates the row to a dag in scope.
func filterByOwningDag(scope *Scope, join string) (string, []any) {
	condition, args := filterByTeam(scope, "scope_dag")
	return "EXISTS (SELECT 1 FROM dags scope_dag " + join + " AND " + condition + ")", args
}

func filterByDag(scope *Scope, table string) (string, []any) {
	return filterByOwningDag(scope, "WHERE scope_dag.dag_id = "+table+".dag_id")
}

func filterByRun(scope *Scope, table string) (string, []any) {
	return filterByOwningDag(scope,
		"JOIN runs scope_run ON scope_run.dag_id = scope_dag.dag_id WHERE scope_run.id = "+table+".run")
}

func filterByAsset(scope *Scope, table string) (string, []any) {
	return filterByOwningDag(scope,
		"JOIN asset_links scope_link ON scope_link.dag_id = scope_dag.dag_id WHERE scope_link.uri = "+table+".uri")
}

// filterByEventSource excludes the events of other teams' dags, even on an asset in scope, since an event contains
// its producer's ids and output.
func filterByEventSource(scope *Scope, table string) (string, []any) {
	isProduced, dagArgs := filterByDag(scope, table)
	isOnAsset, assetArgs := filterByAsset(scope, table)
	return isProduced + " OR " + table + ".dag_id = '' AND " + isOnAsset, slices.Concat(dagArgs, assetArgs)
}

func filterByFile(scope *Scope, table string) (string, []any) {
	condition, args := filterByOwningDag(scope, "WHERE scope_dag.file = "+table+".file AND NOT scope_dag.stale")
	terms := []string{condition}
	for _, directory := range scope.Directories {
		terms = append(terms, formatPrefixCondition(table+".file", directory+"/"))
		args = append(args, directory+"/")
	}
	return strings.Join(terms, " OR "), args
}

func filterByPoolName(scope *Scope, table string) (_ string, args []any) {
	terms := []string{falseCondition}
	column := "UPPER(" + table + ".name)"
	for _, pattern := range scope.Pools {
		// SQLite's UPPER converts only ASCII letters.
		for _, upperPattern := range slices.Compact([]string{strings.ToUpper(pattern), strings.Map(toUpperASCII, pattern)}) {
			prefix, isPrefix := strings.CutSuffix(upperPattern, "*")
			term := column + " = ?"
			if isPrefix {
				term = formatPrefixCondition(column, prefix)
			}
			terms = append(terms, term)
			args = append(args, prefix)
		}
	}
	return strings.Join(terms, " OR "), args
}

func toUpperASCII(r rune) rune {
	if r > unicode.MaxASCII {
		return r
	}
	return unicode.ToUpper(r)
}

// formatPrefixCondition returns a condition with one placeholder, for prefix. Unlike LIKE, it is case-sensitive in
// every database.
func formatPrefixCondition(expression, prefix string) string {
	return fmt.Sprintf("SUBSTR(%s, 1, %d) = ?", expression, len([]rune(prefix)))
}
