package expand

import (
	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// maxIterations limits the total iterations of all the loops of a file.
const maxIterations = 2 * ir.MaxTasks

// markUnexpanded records that stmt could not be expanded.
func (u *unit) markUnexpanded(s *scope, stmt lang.Stmt) {
	u.Skipped[stmt.Span()] = true
	if s.body != nil {
		s.body.incomplete = true
	}
}

// controlExpander expands `if` and `for` statements.
type controlExpander struct {
	unit *unit
	// iterations counts the iterations of all the loops expanded so far.
	iterations int
}

func (ce *controlExpander) expandIf(s *scope, stmt *lang.If) {
	chosen := false
	for _, branch := range stmt.Branches {
		taken := !chosen
		if taken && branch.Condition != nil {
			c := ce.unit.newChecker(s, nil)
			x := c.Assign(c.Value(branch.Condition), ir.BoolType, "`if`")
			if !x.IsConstant {
				c.ReportNotConstant(x, "the condition of an `if`").Helpf("to decide during the run, give a task `when = …` or use `@task.branch`")
				ce.unit.markUnexpanded(s, stmt)
				return
			}
			taken = x.Value == true
		}
		chosen = chosen || taken
		if taken {
			ce.unit.declare(s.newChild(), branch.Body.Stmts)
		} else {
			ce.unit.Skipped[stmt.Span()] = true
		}
	}
}

func (ce *controlExpander) expandFor(s *scope, stmt *lang.For) {
	c := ce.unit.newChecker(s, nil)
	x := c.Expr(stmt.In)
	expandIteration := func(key, element *typecheck.Operand) {
		inner := s.newChild()
		inner.frame = &expansionFrame{outer: s.frame, span: stmt.Value.Span(), element: element}
		for _, b := range []*binding{{name: stmt.Key, value: key}, {name: stmt.Value, value: element}} {
			b.kind = symbols.Let
			if b.name != nil && b.name.Name != "_" {
				ce.unit.Index.Add(b.name.Span(), ce.unit.bind(inner, b).symbol())
			}
		}
		ce.unit.declare(inner, stmt.Body.Stmts)
	}
	entityList, _ := x.Entity.(typecheck.EntityList)
	if entityList == nil {
		x = c.AsValue(x)
	}
	list, isList := x.Value.([]value.Value)
	entries, isMap := x.Value.(map[string]value.Value)
	ce.checkLoopLimits(s, stmt, max(len(entityList), len(list), len(entries), len(x.Elems)))
	switch {
	case entityList != nil:
		for i, element := range entityList {
			expandIteration(c.Constant(i, x.Span), element)
		}
	case isList || x.Elems != nil && x.Names == nil:
		for i := range max(len(list), len(x.Elems)) {
			expandIteration(c.Constant(i, x.Span), c.Element(x, i))
		}
	case isMap:
		for _, name := range value.Keys(entries) {
			if key := c.Constant(name, x.Span); stmt.Key == nil {
				expandIteration(nil, key)
			} else {
				expandIteration(key, c.Child(x, name, entries[name], x.Span))
			}
		}
	case x.IsConstant:
		c.Errorf(x.Span, "type-mismatch", "`for` takes a list or a map, but this is %s", typecheck.Describe(x.Type))
		ce.unit.markUnexpanded(s, stmt)
	default:
		c.ReportNotConstant(x, "the list of a `for`").Helpf("to fan out during the run, call a template with `each`, as in `load(each %s)`", x.Span.Text())
		ce.unit.markUnexpanded(s, stmt)
	}
}

// checkLoopLimits aborts before a loop is expanded if iterationCount would exceed a limit.
func (ce *controlExpander) checkLoopLimits(s *scope, stmt *lang.For, iterationCount int) {
	if iterationCount == 0 {
		ce.unit.Skipped[stmt.Span()] = true
	}
	tasks := 0
	for _, inner := range stmt.Body.Stmts {
		if decl, ok := inner.(*lang.TaskDecl); ok && len(decl.Params) == 0 && s.body != nil {
			tasks += iterationCount
			if len(s.body.dag.nodes)+tasks > ir.MaxTasks {
				s.body.dag.abortTooManyTasks(stmt.In.Span())
			}
		}
	}
	ce.iterations += iterationCount
	if ce.iterations > maxIterations {
		typecheck.AbortCompilation(stmt.In.Span(), "too-much-work", "the loops of this file run more than %d iterations", maxIterations)
	}
}
