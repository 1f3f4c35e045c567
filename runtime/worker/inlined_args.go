package worker

import (
	"maps"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/eval"
)

// isInlinedInQuery reports whether arg is an interpolated string that the task uses only as SQL. The compiler copies
// the interpolations of such a string into the query, where ident() and nil are valid although they have no text.
func (in *inputs) isInlinedInQuery(arg *ir.Arg) bool {
	if in.action == nil || in.action.Keys[0].Language != "sql" || !strings.HasPrefix(arg.Value.Code, "text(") {
		return false
	}
	task := in.workload.Task
	readers := append(slices.Collect(maps.Values(task.Fields)), task.Expect...)
	for _, x := range []*ir.Expr{task.When, task.Label, task.OutletPartition, task.Sources} {
		if x != nil {
			readers = append(readers, *x)
		}
	}
	return !slices.ContainsFunc(readers, func(x ir.Expr) bool { return eval.ReadsArg(x, arg.Name) })
}
