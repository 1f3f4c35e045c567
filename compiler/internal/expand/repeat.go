package expand

import (
	"slices"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/keyschema"
	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
)

func isGroupKey(name string) bool { return keyschema.Group.Lookup(name) != nil }

// takeGroupKeys moves the keys of keyschema.Group from the call of b's group to b.groupKeys, where they take precedence
// over those of its block. It returns the call's other keys.
func (b *body) takeGroupKeys(callKeys settings) (defaults settings) {
	var groupKeys settings
	for _, s := range callKeys {
		if !isGroupKey(s.Key.Name) {
			defaults = append(defaults, s)
			continue
		}
		// The key also sees the group's tasks, as it would in the group's block.
		inner := &scope{outer: s.scope, body: b, exposesTasks: true, frame: s.scope.frame}
		groupKeys = append(groupKeys, &setting{Assign: s.Assign, scope: inner})
		if overridden := b.groupKeys.get(s.Key.Name); overridden != nil {
			b.dag.Skipped[overridden.Span()] = true
		}
	}
	b.groupKeys = slices.Concat(groupKeys, b.groupKeys)
	return defaults
}

// getLoopKey returns a key that makes b a loop, or nil.
func (b *body) getLoopKey() *setting {
	if s := b.groupKeys.get("repeat_until"); s != nil {
		return s
	}
	return b.groupKeys.get("max_iterations")
}

// findLoop returns the loop that is or contains b, or nil. b may be nil.
func (b *body) findLoop() *body {
	for ; b != nil && b.group != nil; b = b.group.parent {
		if b.getLoopKey() != nil {
			return b
		}
	}
	return nil
}

// addGate adds the task that ends each iteration, if b is a loop. Its output is the group's `return`.
func (b *body) addGate() {
	key := b.getLoopKey()
	if key == nil {
		return
	}
	group := b.group
	if outer := group.parent.findLoop(); outer != nil {
		b.dag.errorf(key.scope.frame, key.Key.Span(), "misplaced", "a loop is not allowed inside another loop").
			AddRelated(outer.getLoopKey().Key.Span(), "the outer loop").Helpf("start the inner loop as another dag, with `trigger_dag`")
	}
	for _, s := range group.instance.settings {
		s.scope.loop = b
	}
	name := lang.NewIdent(ir.LoopGateName, key.Key.Span().Before())
	gate := &node{decl: &lang.TaskDecl{Name: name}, declScope: key.scope, instance: &instance{scope: key.scope}}
	gate.sourceInfo.IsReferenced = true
	if result := b.result; result.stmt != nil {
		assignment := &lang.Assign{Key: lang.NewIdent(valueAction, result.stmt.Span()), Value: result.stmt.Value}
		gate.instance = &instance{
			scope: result.scope, settings: settings{{Assign: assignment, scope: result.scope, inlined: result.scope}},
			declared: group.instance.declared, declaredAt: group.instance.declaredAt,
		}
	}
	if b.add(name, gate) {
		b.gate = gate
	}
}

func (n *node) isGate() bool { return n.parent.gate == n }

// compileLoop sets the ir.Loop of a gate.
func (tc taskCompiler) compileLoop(needs *dependencySet) {
	gate := tc.node
	b := gate.parent
	r := keyReader{b.dag.unit, keyschema.Group, b.groupKeys.get}
	gate.task.Loop = &ir.Loop{MaxIterations: r.read[int]("max_iterations")}
	gate.sourceInfo.HasNoEffect = false
	s := b.groupKeys.get("repeat_until")
	if s == nil {
		return
	}
	if b.groupKeys.get("max_iterations") == nil {
		b.dag.errorf(s.scope.frame, s.Key.Span(), "missing-key", "`repeat_until` needs `max_iterations`").
			Helpf("add `max_iterations = 10`; the loop fails if the condition is still false after that iteration")
	}
	c := gate.newChecker(s.scope)
	getExprScope(c).keyVariable = &symbols.Symbol{
		Name: eval.OutputVariable, Kind: symbols.Builtin, Type: gate.task.Output, Doc: "The group's `return` in this iteration.",
	}
	x := c.Assign(c.Value(s.Value), ir.BoolType, "`repeat_until`")
	c.CheckInterpolations(x, false)
	needs.add(x)
	gate.task.Loop.Until = new(x.Lower())
}

// compileGroupKeys sets the retries of g, the IR of b's group.
func (b *body) compileGroupKeys(g *ir.Group) {
	for _, s := range b.groupKeys {
		b.dag.Index.Add(s.Key.Span(), keySymbol(keyschema.Group.Lookup(s.Key.Name)))
	}
	g.Retries = keyReader{b.dag.unit, keyschema.Group, b.groupKeys.get}.read[int]("group_retries")
	if g.Retries > 0 {
		g.RetryDelay = keyReader{b.dag.unit, keyschema.Task, b.lookupDefault}.readDuration("retry_delay")
	}
}

// listDefaultKeys returns the keys that may be written in the position of s, a default of b.
func (b *body) listDefaultKeys(s *setting) []symbols.Symbol {
	if b.group != nil && slices.Contains(b.group.instance.settings, s) {
		return append(b.dag.allKeys(), tableSymbols(keyschema.Group)...)
	}
	return b.dag.allKeys()
}
