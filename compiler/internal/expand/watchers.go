package expand

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// defaultWatcherTimeout bounds a poke, so that a watcher that hangs is reported as failing.
const defaultWatcherTimeout = 5 * time.Minute

// keysWithoutEffectOnWatchers contains the keys that a sensor in a hook may have, and a watcher may not.
var keysWithoutEffectOnWatchers = []string{
	"retries", "retry_delay", "retry_exponential_backoff", "max_retry_delay", "retry_when", "pool", "pool_slots", "wait_timeout", "soft_fail",
}

// compileWatchers compiles the `watch` key s, which may be nil, of the asset that stmt declares. The watchers belong
// to no dag, so that every dag that names the asset has the same ones.
func (u *unit) compileWatchers(stmt *lang.AssetDecl, s *setting) []*ir.Task {
	if s == nil {
		return nil
	}
	if s.scope.body != nil {
		u.errorf(s.scope.frame, s.Key.Span(), "misplaced", "`watch` is not allowed inside a dag").Helpf("declare the asset at the top level of the file")
		return nil
	}
	d := u.newDag(s.scope, stmt.Name.Name, stmt.Name.Span())
	d.assetKey = "watch"
	defer d.flushReferences()
	return d.compileHookList(&setting{Assign: s.Assign, scope: d.scope, inlined: d.scope}).tasks
}

// resolveWatcherOutput returns the output type of a watcher with the action a and the type declared, which may be nil.
func resolveWatcherOutput(a *action.Action, declared *ir.Type) *ir.Type {
	switch {
	case a.WatcherOutput != nil:
		return a.WatcherOutput
	case declared != nil || a.NoOutput || a.Name() == "bash" || a.Name() == "exec":
		return declared // What a command prints is a result only if its type is declared.
	default:
		return cmp.Or(a.Output, ir.AnyType)
	}
}

// compileWatcher checks what `watch` demands of the compiled hook n, and completes its task.
func (n *node) compileWatcher() {
	d := n.dag()
	a, _ := n.findAction()
	report := func(format string, args ...any) {
		d.errorf(n.frame(), n.call.Span(), "bad-hook", format, args...).AddRelated(n.decl.Name.Span(), "declared here")
	}
	switch {
	case n.task.Output == typecheck.Invalid:
		return
	case n.task.Sensor == nil:
		report("`watch` calls a `@task.sensor`, and `%s` is not one", n.id)
		return
	case a != nil && (a.InScheduler || a.Name() == "airflow_task"):
		report("`%s` needs a run, so it cannot watch an asset", a.Name())
	}
	for _, s := range n.instance.settings {
		if slices.Contains(keysWithoutEffectOnWatchers, s.Key.Name) {
			d.errorf(s.scope.frame, s.Key.Span(), "misplaced", "`%s` has no effect on a watcher, which is poked for as long as its dags are unpaused", s.Key.Name).
				AddRelated(n.call.Span(), "it watches here")
		}
	}
	n.task.Sensor.IsWatcher = true
	n.task.Timeout = cmp.Or(n.task.Timeout, ir.Duration(defaultWatcherTimeout))
}

func hasSameWatchers(a, b *ir.Asset) bool {
	return slices.EqualFunc(a.Watchers, b.Watchers, (*ir.Task).IsSameDefinition)
}

// compileAlias returns the asset alias with the constant name x.
func compileAlias(c *typecheck.Checker, x *typecheck.Operand, span diag.Span) *typecheck.Operand {
	name := x.Value.(string)
	if name == "" || strings.TrimSpace(name) != name {
		return c.Fail(x.Span, "bad-value", "the name of an alias is not empty, and has no space at either end")
	}
	return typecheck.NewEntityOperand(triggers{assets: &ir.AssetCondition{URI: ir.AliasScheme + name}}, span)
}

// checkAliasOutlets reports a task with an alias among its outlets whose output cannot name an asset.
func (n *node) checkAliasOutlets() {
	t := n.task
	a, _ := n.findAction()
	if !slices.ContainsFunc(t.Outlets, ir.IsAlias) || t.Output == typecheck.Invalid || n.abstract || a != nil && a.ResolvesAliases {
		return
	}
	element := t.Output
	if element != nil && element.Kind == ir.KindList {
		element = element.Elem
	}
	if element != nil && element.Kind == ir.KindRecord {
		index := slices.IndexFunc(element.Fields, func(field ir.Field) bool { return field.Name == "uri" })
		fields := element.Fields
		if element = nil; index >= 0 {
			element = fields[index].Type
		}
	}
	if element == nil || !slices.Contains([]ir.Kind{ir.KindString, ir.KindEnum, ir.KindMap, ir.KindAny}, element.Kind) {
		s := n.lookupSchedulerSetting("outlets")
		n.dag().errorf(s.scope.frame, s.Value.Span(), "type-mismatch", "`%s` updates an alias, so its output must name the assets", n.id).
			Helpf("declare it as a URI, a record with a `uri`, or a list of either, as in `-> list<string>`")
	}
}

// checkRunPerEvent reports a schedule in which one event cannot start a run.
func (d *dag) checkRunPerEvent() {
	if !d.Schedule.RunPerEvent {
		return
	}
	report := func(reason string) {
		d.errorf(d.settings.get("run_per_event").scope.frame, d.Keys["run_per_event"], "bad-schedule", "`run_per_event` %s", reason)
	}
	switch {
	case d.Schedule.Assets == nil:
		report("needs a `schedule` with assets")
	case hasConjunction(*d.Schedule.Assets):
		report("cannot be combined with `&`, which waits for several events")
	case d.Schedule.Partition != nil:
		report("cannot be combined with a run for each partition; add `partition = \"none\"`")
	}
}

func hasConjunction(condition ir.AssetCondition) bool {
	return len(condition.All) > 1 || slices.ContainsFunc(slices.Concat(condition.All, condition.Any), hasConjunction)
}
