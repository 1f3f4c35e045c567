package expand

import (
	"cmp"
	"slices"

	"dagc/compiler/internal/typecheck"
	"dagc/spec/ir"
)

// compileRetryWhen lowers the task's `retry_when`. The scheduler evaluates it, so the task's parameters are inlined.
func (tc taskCompiler) compileRetryWhen(needs *dependencySet) {
	s := tc.node.lookupSchedulerSetting("retry_when")
	if s == nil {
		return
	}
	c := tc.node.newChecker(cmp.Or(s.inlined, s.scope))
	condition := *c.Assign(c.Value(s.Value), ir.BoolType, "`retry_when`")
	c.CheckInterpolations(&condition, false)
	condition.Reads = slices.DeleteFunc(slices.Clone(condition.Reads), func(read typecheck.Read) bool {
		return read.Kind == typecheck.ReadContext && read.Name == "failure"
	})
	for _, read := range condition.Reads {
		if read.Kind == typecheck.ReadContext && (read.Name == "run_dir" || read.Name == "dag_dir") {
			c.Errorf(read.Span, "misplaced", "`%s` depends on the machine, so `retry_when` cannot read it", read.Name)
		}
	}
	if retry := &tc.node.task.Retry; retry.Count > 0 {
		needs.add(&condition)
		retry.When = new(condition.Lower())
	} else if !s.isDefault && !tc.node.dag().isSynthetic && tc.node.lookupSchedulerSetting("retries") == nil {
		c.Errorf(s.Key.Span(), "misplaced", "`retry_when` selects the failures to retry, and this task has no `retries`").
			Helpf("add `retries = 3`")
	}
}
