package store

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestScope_CoversEveryTable(t *testing.T) {
	t.Parallel()
	s, err := OpenMemory(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	tables, err := s.queryAll(t.Context(), singleColumn[string],
		`SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY name`)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(tables, slices.Sorted(maps.Keys(rowFilters))); diff != "" {
		t.Errorf("rowFilters in scope.go must have an entry for each table (-tables +entries):\n%s", diff)
	}
	ctx := WithScope(t.Context(), &Scope{Teams: []string{"a", "b"}, Directories: []string{"a"}, Pools: []string{"a_*", "b"}})
	for _, table := range tables {
		if count, err := s.countRows(ctx, table, whereBuilder{}); err != nil || count > 0 && rowFilters[table] != nil {
			t.Errorf("%s: expected no rows in scope, actual %d, error %v", table, count, err)
		}
	}
}

func TestApplyScope_RejectsQueryThatItCannotFilter(t *testing.T) {
	t.Parallel()
	ctx := WithScope(t.Context(), &Scope{Teams: []string{"a"}})
	for query, expected := range map[string]string{
		`SELECT 1 FROM new_table`:                      "no entry in rowFilters",
		`SELECT 1 FROM main.runs`:                      "no entry in rowFilters",
		`SELECT 1 FROM dags d JOIN "runs" r`:           "no entry in rowFilters",
		`SELECT 1 FROM dags d, runs r`:                 "must follow FROM or JOIN",
		`INSERT INTO runs (id) VALUES (?) RETURNING 1`: "must follow FROM or JOIN",
	} {
		if _, _, err := applyScope(ctx, query, nil); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: expected an error with %q, actual %v", query, expected, err)
		}
	}
	_, args, err := applyScope(ctx, `SELECT ?, 'runs?' FROM runs WHERE id = ? AND id IN (SELECT run FROM tries t WHERE try = ?)`, []any{1, 2, 3})
	if diff := cmp.Diff([]any{1, "a", 2, "a", 3}, args); err != nil || diff != "" {
		t.Errorf("the arguments differ (-expected +actual), error %v:\n%s", err, diff)
	}
}
