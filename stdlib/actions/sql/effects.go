package sql

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/sql/script"
)

// callPattern matches a name, which may be quoted, before an opening parenthesis.
var callPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("([\\pL\\pN_]+)[\"`]?\\s*\\(") })

// pureCallees are the keywords that may precede a parenthesis, and common functions without side effects.
var pureCallees = strings.Fields(`select from join on using where having and or not in exists any all as by over filter
	case when then else between union except intersect values distinct
	count sum min max avg bool_and bool_or every coalesce nullif ifnull cast abs round length lower upper trim
	date date_trunc extract now row_number`)

// hasNoEffect reports whether the script certainly only reads. It is false for a query that calls a function outside
// pureCallees.
func hasNoEffect(use action.CallSite) bool {
	statements, err := splitAnyDialect(newPlaceholderTemplate(use.Keys["sql"]))
	return err == nil && use.Keys["save_to"] == nil && !slices.ContainsFunc(statements, mayBeUsefulAlone)
}

func mayBeUsefulAlone(statement script.Statement) bool {
	// A query without a table, such as `select 1`, tests the connection.
	isConnectionTest := !slices.Contains(strings.Fields(strings.ToLower(statement.SQL)), "from")
	return !statement.ReadOnly || isConnectionTest || slices.ContainsFunc(callPattern().FindAllStringSubmatch(statement.SQL, -1), func(match []string) bool {
		return !slices.Contains(pureCallees, strings.ToLower(match[1]))
	})
}
