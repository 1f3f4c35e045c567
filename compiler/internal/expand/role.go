package expand

import (
	"slices"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// compileRole checks what the task's decorator demands.
func (n *node) compileRole() {
	d := n.dag()
	inst := n.instance
	t := n.task
	a, selector := n.findAction()
	errorf := func(span diag.Span, code, format string, args ...any) *diag.Diagnostic {
		return d.errorf(inst.scope.frame, span, code, format, args...)
	}
	switch {
	case inst.role != nil && t.Role == "":
		problem := errorf(inst.role.Span(), "unknown-decorator", "there is no `@task.%s`", inst.role.Name).
			Helpf("the decorators are `branch`, `short_circuit`, `sensor`, `setup` and `teardown`; an action such as `bash` is a key in the block")
		d.Suggest(problem, inst.role.Name, func() []symbols.Symbol { return symbols.NewSymbols(symbols.Choice, ir.Roles...) })
	case t.Output == typecheck.Invalid:
	case a != nil && a.SensorOnly && t.Role != ir.RoleSensor:
		errorf(selector.Key.Span(), "misplaced", "`%s` waits for something, so it needs `@task.sensor`", a.Name())
	case n.isHook && t.Role != "" && t.Role != ir.RoleSensor:
		errorf(inst.role.Span(), "misplaced", "a `@task.%s` cannot be a hook", t.Role)
	case a == nil && (t.Role == ir.RoleBranch || t.Role == ir.RoleShortCircuit || t.Role == ir.RoleSensor):
		errorf(inst.role.Span(), "missing-action", "a `@task.%s` needs an action, such as `value` or `bash`, that gives its answer", t.Role)
	case a == nil && inst.declared != nil:
		errorf(inst.declaredAt, "missing-action", "`%s` declares an output, and has no action to give one", n.shortID()).Helpf("add a key such as `bash` or `value`")
	case a != nil && a.NoOutput && t.Output != nil:
		errorf(selector.Key.Span(), "no-output", "`%s` gives no output", a.Name()).AddRelated(inst.declaredAt, "declared here")
	case a != nil && a.Output != nil && inst.declared != nil && !typecheck.IsAssignable(a.Output, inst.declared) && !typecheck.IsAssignable(inst.declared, a.Output):
		errorf(inst.declaredAt, "type-mismatch", "`%s` gives %s", a.Name(), typecheck.Describe(a.Output))
	case t.Role == ir.RoleShortCircuit && !typecheck.IsAssignable(t.Output, ir.BoolType):
		errorf(inst.declaredAt, "type-mismatch", "a short circuit gives a bool")
	case t.Role == ir.RoleBranch && !typecheck.IsAssignable(t.Output, ir.StringType.OrNil()) && !typecheck.IsAssignable(t.Output, ir.ListOf(ir.StringType).OrNil()):
		span := inst.declaredAt
		if inst.declared == nil {
			span = selector.Value.Span()
		}
		errorf(span, "type-mismatch", "a branch gives the id of a task or a list of ids, but this is %s", typecheck.Describe(t.Output))
	}
	if t.Role == ir.RoleTeardown && !n.isHook {
		n.compileTeardown()
	}
}

func (n *node) compileTeardown() {
	t := n.task
	if s := n.lookupSchedulerSetting("trigger_rule"); s != nil && t.TriggerRule != ir.AllDoneSetupSuccess {
		n.dag().errorf(s.scope.frame, s.Key.Span(), "misplaced", "a teardown's trigger rule is always %q", ir.AllDoneSetupSuccess)
	}
	t.TriggerRule = ir.AllDoneSetupSuccess
	s := n.instance.settings.get("setups")
	if s == nil {
		return
	}
	c := n.newChecker(s.scope)
	for _, setup := range getExprScope(c).resolveNodes(c, c.Task(s.Value)) {
		if setup.node.decl.Group || setup.node.role() != ir.RoleSetup {
			c.Errorf(setup.span, "type-mismatch", "`%s` is not a `@task.setup`", setup.node.id).AddRelated(setup.node.name, "declared here")
			continue
		}
		t.Setups = append(t.Setups, setup.node.id)
		n.dag().connect(setup.node, n, setup.span, explicitEdge)
	}
	t.Setups = sortedSet(t.Setups)
}

// choice is an id that a branch may return, with its source span.
type choice struct {
	id   string
	span diag.Span
}

// collectChoices returns the ids that x can evaluate to, and whether the list is exhaustive.
func collectChoices(x *typecheck.Operand) (matches []choice, isExhaustive bool) {
	parts := x.Alternatives
	if x.Type.Kind == ir.KindList && x.Elems != nil {
		parts = x.Elems
	}
	if parts != nil {
		isExhaustive = true
		for _, part := range parts {
			partChoices, isConstant := collectChoices(part)
			matches = append(matches, partChoices...)
			isExhaustive = isExhaustive && isConstant
		}
		return matches, isExhaustive
	}
	if !x.IsConstant {
		return enumChoices(x.Type, x.Span)
	}
	ids, isList := x.Value.([]value.Value)
	if !isList {
		ids = []value.Value{x.Value}
	}
	for _, id := range ids {
		if id, ok := id.(string); ok {
			matches = append(matches, choice{id, x.Span})
		}
	}
	return matches, true
}

func enumChoices(t *ir.Type, span diag.Span) (matches []choice, isExhaustive bool) {
	if t.Kind == ir.KindList {
		t = t.Elem
	}
	for _, id := range t.Values {
		matches = append(matches, choice{id, span})
	}
	return matches, t.Kind == ir.KindEnum
}

// checkBranch checks the ids that a branch is known to give against its direct children.
func (n *node) checkBranch(children []string) {
	d := n.dag()
	inst := n.instance
	matches, isExhaustive := enumChoices(n.output.typ, inst.declaredAt)
	if !isExhaustive || inst.declared == nil {
		matches = nil
		isExhaustive = false
		if n.output.value != nil {
			matches, isExhaustive = collectChoices(n.output.value)
		}
	}
	slices.Sort(children)
	for _, c := range matches {
		if isExhaustive {
			n.sourceInfo.Choices = append(n.sourceInfo.Choices, c.id)
		}
		if len(ir.ResolveChoice(n.task.Group, children, c.id)) > 0 {
			continue
		}
		problem := d.errorf(inst.scope.frame, c.span, "bad-branch", "the branch `%s` can give %q, which is not one of its direct downstream tasks", n.id, c.id)
		if target := inst.scope.lookupNode(c.id); target != nil {
			problem.Helpf("wire it: `%s >> %s`", n.shortID(), ir.QuoteName(c.id))
			continue
		}
		d.Suggest(problem, c.id, func() (list []symbols.Symbol) {
			for _, id := range children {
				list = append(list, d.nodes[id].symbol())
			}
			return list
		})
	}
	for _, c := range matches {
		if target := inst.scope.lookupNode(c.id); target != nil && c.span.Text()[1:] == c.id+c.span.Text()[:1] {
			target.newReference(c.span) // So that renaming the task renames it here.
		}
	}
}
