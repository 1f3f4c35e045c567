package store

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// getTokenPattern matches a string literal, a word with any qualifiers, or one other character.
var getTokenPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`'[^']*'|\w[\w.]*|\S`) })

// keywordsAfterTable contains the words that can follow a table's name and are not its alias.
var keywordsAfterTable = []string{
	"WHERE", "JOIN", "LEFT", "CROSS", "INNER", "ON", "USING", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT",
	"", ")", ",",
}

// applyScope returns query and args unchanged if ctx has no Scope. Otherwise it replaces each table that query reads
// with a derived table of the rows in scope, which the databases merge into the outer query. It fails for a table
// without a row filter, and for a filtered table that does not follow FROM or JOIN.
func applyScope(ctx context.Context, query string, args []any) (string, []any, error) {
	scope, _ := ctx.Value(scopeKey{}).(*Scope)
	if scope == nil {
		return query, args, nil
	}
	spans := getTokenPattern().FindAllStringIndex(query, -1)
	getToken := func(index int) string {
		if index < 0 || index >= len(spans) {
			return ""
		}
		return strings.ToUpper(query[spans[index][0]:spans[index][1]])
	}
	var (
		scopedQuery         strings.Builder
		copiedEnd, argIndex int
	)
	args = slices.Clone(args)
	for i, span := range spans {
		table := strings.ToLower(getToken(i))
		filter, isKnown := rowFilters[table]
		isSource := (getToken(i-1) == "FROM" || getToken(i-1) == "JOIN") && table != "("
		switch {
		case table == "?":
			argIndex++
		case isSource && !isKnown:
			return "", nil, fmt.Errorf("the table %s has no entry in rowFilters, so a team member cannot read it", table)
		case !isSource && filter != nil:
			return "", nil, fmt.Errorf("the table %s must follow FROM or JOIN to be filtered, in the query %s", table, query)
		case filter != nil && !slices.Contains(scope.exemptTables, table):
			condition, conditionArgs := filter(scope, table)
			fmt.Fprintf(&scopedQuery, "%s(SELECT * FROM %s WHERE %s)", query[copiedEnd:span[0]], table, condition)
			if slices.Contains(keywordsAfterTable, getToken(i+1)) {
				scopedQuery.WriteString(" " + table)
			}
			copiedEnd = span[1]
			args = slices.Insert(args, argIndex, conditionArgs...)
			argIndex += len(conditionArgs)
		}
	}
	return scopedQuery.String() + query[copiedEnd:], args, nil
}
