package expand

import (
	"fmt"
	"slices"

	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/spec/ir"
)

// hookList is the compiled value of one hook key.
type hookList struct {
	tasks []*ir.Task
	// reads contains their reads of other tasks.
	reads []typecheck.Read
}

func (tc taskCompiler) compileHooks() {
	var hooks ir.TaskHooks
	matches := false
	for _, hook := range []struct {
		key         string
		destination *[]*ir.Task
	}{{"on_failure", &hooks.OnFailure}, {"on_retry", &hooks.OnRetry}, {"on_success", &hooks.OnSuccess}, {"on_kill", &hooks.OnKill}} {
		s := tc.node.lookupSetting(hook.key)
		if s == nil {
			continue
		}
		list := tc.node.dag().compileHookList(s)
		*hook.destination = list.tasks
		matches = matches || len(list.tasks) > 0
		for _, r := range list.reads {
			if r.Name != tc.node.id {
				r.Guarded = true // Whether it is there depends on the hook, not on the trigger rule.
				tc.node.sourceInfo.Reads = append(tc.node.sourceInfo.Reads, r)
			}
		}
	}
	if matches {
		tc.node.task.Hooks = new(hooks)
	}
}

// compileHookList compiles the value of a hook key, once however many tasks share it.
func (d *dag) compileHookList(s *setting) *hookList {
	if s == nil {
		return &hookList{}
	}
	if s.hooks == nil {
		s.hooks = &hookList{}
		d.addHooks(s, s.Value)
	}
	return s.hooks
}

func (d *dag) addHooks(s *setting, e lang.Expr) {
	c := d.newChecker(s.inlined, d)
	switch e := e.(type) {
	case *lang.List:
		for _, elem := range e.Elems {
			d.addHooks(s, elem)
		}
	case *lang.Conditional:
		if x := c.RequireConstant(c.Value(e.Condition), ir.BoolType, "the choice of a hook"); x != nil && x.Value == true {
			d.addHooks(s, e.Then)
		} else if x != nil {
			d.addHooks(s, e.Else)
		}
		c.Skip(e)
	case *lang.Call:
		d.addHook(c, s, e)
	case *lang.Ident, *lang.Member:
		d.addHook(c, s, lang.NewCall(e))
	case *lang.BadExpr:
	default:
		c.Errorf(e.Span(), "bad-hook", "`%s` takes a call of a task template, or a list of them", s.Key.Name).Helpf("write `[]` for no hook")
	}
}

func (d *dag) addHook(c *typecheck.Checker, s *setting, call *lang.Call) {
	t, name := d.resolveCallee(s.inlined, call.Callee)
	if t == nil {
		if target := s.inlined.lookupNode(formatDottedName(call.Callee)); target != nil {
			c.Errorf(call.Callee.Span(), "bad-hook", "`%s` is a task of the graph, and a hook calls a template", target.id).
				AddRelated(target.name, "declared here").Helpf("give it a parameter, or declare it at the top level of the file")
		} else if !c.Expr(call).IsInvalid() {
			c.Errorf(call.Span(), "bad-hook", "`%s` takes a call of a task template, or a list of them", s.Key.Name)
		}
		return
	}
	d.markCalled(t, name)
	if call.As != nil {
		name = d.evaluateName(s.inlined, call.As)
		if name == nil {
			return
		}
	}
	hook := &node{
		id: name.Name, name: name.Span(), parent: s.inlined.body, decl: t.decl, declScope: t.declScope, call: call, caller: s.inlined,
		isHook: true, isWatcher: s.Key.Name == "watch", receivesFailure: s.Key.Name != "on_success" && s.Key.Name != "watch",
	}
	if t.decl.Group || hook.isMapped() {
		c.Errorf(call.Span(), "bad-hook", "a hook is one task, so it is neither a group nor mapped with `each`")
		return
	}
	for count := 2; slices.ContainsFunc(s.hooks.tasks, func(t *ir.Task) bool { return t.ID == hook.id }); count++ {
		hook.id = fmt.Sprintf("%s_%d", name.Name, count)
	}
	newTaskCompiler(hook).compileTask()
	if hook.isWatcher {
		hook.compileWatcher()
	}
	s.hooks.tasks = append(s.hooks.tasks, hook.task)
	s.hooks.reads = append(s.hooks.reads, hook.sourceInfo.Reads...)
}
