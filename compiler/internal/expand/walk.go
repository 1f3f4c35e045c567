package expand

import (
	"iter"
	"slices"

	"dagc/lang/diag"
	"dagc/spec/ir"
)

// TasksAndHooks yields every task and hook of the dag with a span for diagnostics: a task's action or else
// its name, and for a hook the name of its owner.
func (d *Dag) TasksAndHooks() iter.Seq2[*ir.Task, diag.Span] {
	return func(yield func(*ir.Task, diag.Span) bool) {
		all := func(span diag.Span, lists ...[]*ir.Task) bool {
			return !slices.ContainsFunc(slices.Concat(lists...), func(t *ir.Task) bool { return !yield(t, span) })
		}
		for i, t := range d.Tasks {
			sourceInfo := &d.SourceInfos[i]
			span := sourceInfo.Action
			if span.Source == nil {
				span = sourceInfo.Name
			}
			if h := t.Hooks; !yield(t, span) || h != nil && !all(sourceInfo.Name, h.OnFailure, h.OnRetry, h.OnSuccess, h.OnKill) {
				return
			}
		}
		all(d.Name, d.Hooks.ListAll(), d.ListWatchers())
	}
}

// LocatedTask is a task or a hook with its span from TasksAndHooks.
type LocatedTask struct {
	*ir.Task
	Span diag.Span
}

// CrossDagTasks returns the tasks and hooks that update an asset or reference another dag. The result is
// cached, since the language server requests it for every dag on each edit.
func (d *Dag) CrossDagTasks() []LocatedTask {
	d.crossDagOnce.Do(func() {
		for t, span := range d.TasksAndHooks() {
			if len(t.Outlets) > 0 || IsCrossDagAction(t.Action) {
				d.crossDagTasks = append(d.crossDagTasks, LocatedTask{t, span})
			}
		}
	})
	return d.crossDagTasks
}

// IsCrossDagAction reports whether an action triggers or waits for the dag that its key names.
func IsCrossDagAction(action string) bool { return action == "trigger_dag" || action == "external" }
