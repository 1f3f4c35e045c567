package expand

import (
	"slices"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/compiler/keyschema"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// valueAction is the one action whose output's type the compiler infers.
const valueAction = "value"

// output is the result of a task or group.
type output struct {
	// typ is nil if there is no output.
	typ *ir.Type
	// value is the expression that computes it, if any.
	value *typecheck.Operand
}

// role returns the task's decorator.
func (n *node) role() ir.Role {
	if role := n.bindInstance().role; role != nil && slices.Contains(ir.Roles, ir.Role(role.Name)) {
		return ir.Role(role.Name)
	}
	return ""
}

// findAction returns the task's action and the key that selects it, or nil.
func (n *node) findAction() (*action.Action, *setting) {
	for _, s := range n.bindInstance().settings {
		if a := n.dag().Actions.Lookup(s.Key.Name); a != nil {
			return a, s
		}
	}
	return nil, nil
}

// lookupSetting returns the nearest value of a key for the task, or nil.
func (n *node) lookupSetting(name string) *setting {
	if s := n.instance.settings.get(name); s != nil {
		return s
	}
	return n.parent.lookupDefault(name)
}

// lookupSchedulerSetting is lookupSetting for a key of keyschema.Task. It ignores a default that does not
// apply to the task.
func (n *node) lookupSchedulerSetting(name string) *setting {
	s := n.lookupSetting(name)
	if s != nil && s.isDefault && !n.acceptsDefault(name) {
		return nil
	}
	return s
}

func (n *node) acceptsDefault(name string) bool {
	switch {
	case n.isHook:
		return slices.Contains(placementKeys[:], name)
	case n.isGate():
		return name == "allow_failure" || name == "owner"
	case name == "trigger_rule":
		return n.role() != ir.RoleTeardown
	case name == "cache": // These roles change or observe external state in each run.
		return !slices.Contains([]ir.Role{ir.RoleSetup, ir.RoleTeardown, ir.RoleSensor}, n.role())
	default:
		return true
	}
}

// newKeyChecker returns a checker for one of the task's keys, which may rely on its `when`.
func (n *node) newKeyChecker(s *setting) *typecheck.Checker {
	c := n.newChecker(s.scope)
	if when := n.lookupSchedulerSetting("when"); when != nil && when != s {
		c.Assume(n.newChecker(when.scope).Value(when.Value))
	}
	return c
}

// resolveOutput returns the node's output. During its resolution, which only a cycle can observe, the type
// is any.
func (n *node) resolveOutput() *output {
	if n.isResolving {
		return &output{typ: ir.AnyType}
	}
	if n.output == nil {
		n.isResolving = true
		n.dag().runNested(func() {
			if n.decl.Group {
				n.output = n.resolveGroupOutput()
			} else {
				n.output = n.resolveTaskOutput()
			}
		})
		n.isResolving = false
	}
	return n.output
}

func (n *node) resolveTaskOutput() *output {
	inst := n.bindInstance()
	role := n.role()
	a, s := n.findAction()
	out := &output{typ: inst.declared}
	if role == ir.RoleShortCircuit && out.typ == nil {
		out.typ = ir.BoolType
	}
	switch {
	case inst.isInvalid:
		out.typ = typecheck.Invalid
	case a == nil && slices.ContainsFunc(inst.settings, func(s *setting) bool { return !n.dag().isKey(s.Key.Name) }):
		out.typ = typecheck.Invalid // Its action is probably misspelt.
	case a == nil:
	case a.Name() == valueAction:
		c := n.newKeyChecker(s)
		out.value = c.Value(s.Value)
		if out.typ == nil {
			out.typ = typecheck.Invalid
			if !c.Assign(out.value, ir.AnyType, "`value`").IsInvalid() {
				out.typ = typecheck.ToDeclarable(out.value.Type)
			}
		} else {
			out.value = c.AssignDeclared(out.value, out.typ, inst.declaredAt, "the output of `"+n.shortID()+"`")
		}
	case n.isWatcher:
		out.typ = resolveWatcherOutput(a, out.typ)
	case out.typ == nil && role == ir.RoleBranch:
		out.typ = ir.AnyType
	case out.typ == nil:
		out.typ = a.Output
	}
	return out
}

// taskCompiler lowers a task node to its ir.Task.
type taskCompiler struct {
	node *node
}

func newTaskCompiler(node *node) taskCompiler { return taskCompiler{node: node} }

// compileTask checks the task's keys and builds its IR, all but the edges.
func (tc taskCompiler) compileTask() {
	d := tc.node.dag()
	inst := tc.node.bindInstance()
	t := &ir.Task{ID: tc.node.id, Role: tc.node.role(), Output: tc.node.resolveOutput().typ}
	tc.node.task = t
	tc.node.sourceInfo.Name = tc.node.name
	tc.node.sourceInfo.IsReferenced = tc.node.sourceInfo.IsReferenced || tc.node.call != nil
	t.Meta.Meta = ir.Meta{Span: d.toIRSpan(tc.node.name), Doc: tc.node.decl.Doc}
	if g := tc.node.parent.group; g != nil && !tc.node.isHook {
		t.Group = g.id
	}
	for _, p := range inst.declaredParams {
		tc.node.connectArgument(d.evaluateBinding(p, d, tc.node.name))
	}
	needs := &dependencySet{node: tc.node}
	for _, p := range inst.params {
		x := d.evaluateBinding(p, d, tc.node.name)
		t.Args = append(t.Args, ir.Arg{Name: p.name.Name, Type: lowerArgumentType(x.Type), Value: d.Lower(x)})
		needs.add(x)
	}
	t.Map = tc.compileMapping()
	tc.checkKeys()
	tc.compileAction(needs)
	tc.compileSettings(needs)
	tc.compileExpect(needs)
	tc.compileOutletPartition(needs)
	tc.compileRetryWhen(needs)
	tc.node.compileRole()
	tc.node.checkAliasOutlets()
	if tc.node.isGate() {
		tc.compileLoop(needs)
	} else if !tc.node.isHook {
		tc.compileHooks()
	}
	t.Needs = needs.finish()
	t.DependsOnPast = t.DependsOnPast || t.Needs.PreviousOutput
	if t.Needs.PreviousOutput && t.Output == nil {
		d.errorf(inst.scope.frame, needs.previousOutput, "no-output", "`%s` has no output, so it has no `previous_output`", tc.node.id).
			Helpf("declare its type after the task's name, as in `-> string`")
	}
}

// compileMapping returns the node's axes, or nil.
func (tc taskCompiler) compileMapping() *ir.Mapping {
	if len(tc.node.instance.axes) == 0 {
		return nil
	}
	m := &ir.Mapping{}
	needs := &dependencySet{node: tc.node}
	for _, axis := range tc.node.instance.axes {
		x := tc.node.dag().evaluateBinding(axis, tc.node.dag(), tc.node.name)
		tc.node.connectArgument(x)
		tc.node.newChecker(tc.node.caller).CheckInterpolations(x, false)
		needs.add(x)
		m.Each = append(m.Each, tc.node.dag().Lower(x))
	}
	m.Needs = needs.finish()
	if m.Needs.PreviousOutput {
		tc.node.dag().errorf(tc.node.frame(), needs.previousOutput, "misplaced", "`previous_output` belongs to one element, so `each` cannot read it")
	}
	return m
}

// checkKeys reports the keys that the task cannot have.
func (tc taskCompiler) checkKeys() {
	d := tc.node.dag()
	a, selector := tc.node.findAction()
	for _, s := range tc.node.instance.settings {
		name := s.Key.Name
		span := s.Key.Span()
		key := keyschema.Task.Lookup(name)
		switch {
		case a != nil && a.Key(name) != nil:
			d.Index.Add(span, actionKeySymbol(a.Key(name)))
		case d.Actions.Lookup(name) != nil:
			d.errorf(s.scope.frame, span, "two-actions", "a task has one action, and this one has both `%s` and `%s`", a.Name(), name).
				AddRelated(selector.Key.Span(), "the other action").Helpf("make two tasks")
		case key == nil && tc.node.instance.isInvalid:
		case key == nil:
			owner := "a task"
			if a != nil && d.isKey(name) {
				owner = "a `" + a.Name() + "` task"
			}
			d.reportUnknownKey(s, owner, tc.candidateKeys)
		case key.Role != "" && key.Role != tc.node.role():
			d.errorf(s.scope.frame, span, "misplaced", "`%s` takes effect only on a `@task.%s`", name, key.Role)
		case tc.node.isHook && !key.AppliesToHooks && key.Role == "":
			d.errorf(s.scope.frame, span, "misplaced", "`%s` has no effect on a hook, which runs outside the graph", name)
		default:
			d.Index.Add(span, keySymbol(key))
		}
	}
}

// candidateKeys returns the keys that the task could still be given.
func (tc taskCompiler) candidateKeys() []symbols.Symbol {
	list := tableSymbols(slices.DeleteFunc(slices.Clone(keyschema.Task), func(k *keyschema.Key) bool { return k.Role != "" && k.Role != tc.node.role() }))
	if a, _ := tc.node.findAction(); a != nil {
		for i := range a.Keys {
			list = append(list, actionKeySymbol(&a.Keys[i]))
		}
	} else {
		for _, a := range tc.node.dag().Actions.All() {
			list = append(list, actionKeySymbol(&a.Keys[0]))
		}
	}
	return list
}

// compileSettings fills in the keys that every task has.
func (tc taskCompiler) compileSettings(needs *dependencySet) {
	t := tc.node.task
	r := keyReader{tc.node.dag().unit, keyschema.Task, tc.node.lookupSchedulerSetting}
	t.TriggerRule = ir.TriggerRule(r.read[string]("trigger_rule"))
	retry := ir.Retry{Count: r.read[int]("retries"), Delay: r.readDuration("retry_delay"),
		Exponential: r.read[bool]("retry_exponential_backoff"), MaxDelay: r.readDuration("max_retry_delay")}
	if retry.Count > 0 {
		t.Retry = retry
	}
	t.Timeout = r.readDuration("timeout")
	t.Cache = r.readDuration("cache")
	t.AllowFailure = r.read[bool]("allow_failure")
	t.DependsOnPast = r.read[bool]("depends_on_past")
	t.Pool = r.read[string]("pool")
	t.Owner = r.read[string]("owner")
	tc.compilePlacement(r)
	t.PoolSlots = r.read[int]("pool_slots")
	t.PriorityWeight = r.read[int]("priority_weight")
	t.MaxActive = r.read[int]("max_active")
	if t.Role == ir.RoleSensor {
		t.Sensor = &ir.Sensor{PokeInterval: r.readDuration("poke_interval"), WaitTimeout: r.readDuration("wait_timeout"), SoftFail: r.read[bool]("soft_fail")}
	}
	t.RespectTriggerRules = t.Role == ir.RoleShortCircuit && !r.read[bool]("ignore_downstream_trigger_rules")

	compileRunTimeKey := func(name string) *ir.Expr {
		s := tc.node.lookupSchedulerSetting(name)
		if s == nil {
			return nil
		}
		c := tc.node.newKeyChecker(s)
		x := c.Assign(c.Value(s.Value), keyschema.Task.Lookup(name).Type, "`"+name+"`")
		c.CheckInterpolations(x, false)
		needs.add(x)
		return new(c.Lower(x))
	}
	t.When = compileRunTimeKey("when")
	t.Label = compileRunTimeKey("label")
	if s := tc.node.lookupSchedulerSetting("sources"); tc.node.lookupSchedulerSetting("cache") != nil {
		t.Sources = compileRunTimeKey("sources")
	} else if s != nil && !s.isDefault {
		r.errorf(s.scope.frame, s.Key.Span(), "misplaced", "`sources` is part of the cache key, and this task has no `cache`").Helpf("add `cache = 7d`")
	}
	if s := tc.node.lookupSchedulerSetting("outlets"); s != nil {
		t.Outlets = compileOutlets(tc.node.newChecker(s.scope), s.Value)
	}
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}
