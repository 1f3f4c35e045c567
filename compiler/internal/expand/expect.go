package expand

import (
	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
)

// compileExpect lowers the task's `expect`, which is a condition or a list literal of conditions.
func (tc taskCompiler) compileExpect(needs *dependencySet) {
	s := tc.node.lookupSchedulerSetting("expect")
	if s == nil {
		return
	}
	t := tc.node.task
	conditions := []lang.Expr{s.Value}
	if list, isList := s.Value.(*lang.List); isList {
		conditions = list.Elems
	}
	c := tc.node.newKeyChecker(s)
	getExprScope(c).keyVariable = &symbols.Symbol{
		Name: eval.OutputVariable, Kind: symbols.Builtin, Type: t.Output, Doc: "The output of this try of the task.",
	}
	for _, condition := range conditions {
		x := c.Assign(c.Value(condition), ir.BoolType, "a condition of `expect`")
		c.CheckInterpolations(x, false)
		needs.add(x)
		t.Expect = append(t.Expect, x.Lower())
	}
}

// useKeyVariable returns the operand for a reference to s.keyVariable.
func (s *exprScope) useKeyVariable(name *lang.Ident) *typecheck.Operand {
	span := name.Span()
	switch s.keyVariable.Type {
	case nil:
		if s.task.isGate() {
			s.Errorf(span, "no-output", "the group `%s` has no output for `repeat_until` to read", s.task.parent.group.id).Helpf("give it a `return`")
			return typecheck.NewInvalidOperand(span)
		}
		s.Errorf(span, "no-output", "`%s` has no output for `expect` to read", s.task.id).
			Helpf("declare its type after the task's name, as in `-> int`")
		return typecheck.NewInvalidOperand(span)
	case typecheck.Invalid:
		return typecheck.NewInvalidOperand(span)
	}
	s.Index.Add(span, *s.keyVariable)
	return typecheck.NewRunTimeOperand(name.Name, s.keyVariable.Type, span)
}
