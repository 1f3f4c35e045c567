package lint

import (
	"slices"

	"dagc/compiler/internal/expand"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
)

// checkUnusedResults warns of a task that has no effect and whose result nothing uses.
func (l *linter) checkUnusedResults() {
	if !slices.ContainsFunc(l.SourceInfos, func(info expand.TaskSourceInfo) bool { return info.HasNoEffect }) {
		return
	}
	l.ensureGraph()
	isRead := l.collectReadTasks()
	for i, t := range l.Tasks {
		if !l.SourceInfos[i].HasNoEffect || t.Role != "" {
			continue
		}
		if t.Output != nil {
			// The output of a leaf is shown to the user, and that of a task with outlets is part of its events.
			isPublished := t.Output.Kind != ir.KindBool && (len(l.graph.Children(i)) == 0 || len(t.Outlets) > 0)
			if isPublished || isRead[t.ID] || t.Needs.PreviousOutput || slices.ContainsFunc(t.Expect, eval.ReadsOutput) {
				continue
			}
		}
		l.warnf(l.SourceInfos[i].Name, "unused-result", "`%s` only reads and nothing uses its result, so it succeeds whatever it finds", t.ID).
			Helpf("to check the result, declare its type and add a condition, as in `-> int { expect = output == 0 }`")
	}
}

// collectReadTasks returns the ids of the tasks that an expression of the dag reads.
func (l *linter) collectReadTasks() map[string]bool {
	isRead := map[string]bool{}
	addReads := func(needs ir.Needs) {
		for _, id := range needs.Tasks {
			isRead[id] = true
		}
	}
	readers := slices.Concat(l.Tasks, l.Hooks.ListAll())
	for _, t := range l.Tasks {
		if h := t.Hooks; h != nil {
			readers = append(readers, slices.Concat(h.OnFailure, h.OnRetry, h.OnSuccess, h.OnKill)...)
		}
	}
	for _, t := range readers {
		addReads(t.Needs)
		if t.Map != nil {
			addReads(t.Map.Needs)
		}
	}
	for _, group := range l.Groups {
		if group.Map != nil {
			addReads(group.Map.Needs)
		}
	}
	return isRead
}
