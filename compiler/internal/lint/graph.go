package lint

import (
	"slices"

	"dagc/spec/ir"
)

// checkUnconnectedTasks warns of a task with no edge, in a dag whose other tasks have some.
func (l *linter) checkUnconnectedTasks() {
	downstreamTasks := map[string]bool{}
	for _, t := range l.Tasks {
		for _, id := range t.Upstream {
			downstreamTasks[id] = true
		}
	}
	for i, t := range l.Tasks {
		// A call or a flow that names a task alone leaves it unconnected intentionally.
		if len(downstreamTasks) > 0 && len(t.Upstream) == 0 && !downstreamTasks[t.ID] && !l.SourceInfos[i].IsReferenced {
			l.warnf(l.SourceInfos[i].Name, "unwired", "`%s` is wired to nothing, so it starts with the run and nothing waits for it", t.ID).
				Helpf("wire it with `>>`, or name it on a line of its own if that is meant")
		}
	}
}

// checkUnreachableTasks warns of a task that every choice of some branch skips.
func (l *linter) checkUnreachableTasks() {
	budget := 5_000_000 // of edges to follow; branches that nest deeply would take quadratic time
	for branch, t := range l.Tasks {
		sourceInfo := l.SourceInfos[branch]
		if t.Role != ir.RoleBranch || !isSingleChoice(t.Output) || len(sourceInfo.Choices) == 1 {
			continue
		}
		l.ensureGraph()
		options := l.listBranchOptions(branch)
		skips := map[int]int{}
		for _, chosen := range options {
			for task := range l.findSkippedTasks(branch, chosen, &budget) {
				skips[task]++
			}
		}
		for task, count := range skips {
			isFirst := !slices.ContainsFunc(l.graph.Parents(task), func(parent int) bool { return skips[parent] == count })
			if count < len(options) || !isFirst || budget < 0 {
				continue
			}
			d := l.warnf(l.SourceInfos[task].Name, "never-runs", "`%s` can never run: whatever the branch `%s` gives, it is skipped", l.Tasks[task].ID, t.ID).
				AddRelated(sourceInfo.Name, "this follows one path")
			if len(l.graph.Parents(task)) > 1 {
				d.Helpf("a join after a branch needs `trigger_rule = %q`", ir.NoneFailedMinOneSuccess)
			}
		}
	}
}

func isSingleChoice(output *ir.Type) bool {
	return output != nil && (output.Kind == ir.KindString || output.Kind == ir.KindEnum)
}

// listBranchOptions returns each set of direct children that a branch can follow.
func (l *linter) listBranchOptions(branch int) [][]int {
	var ids []string
	for _, child := range l.graph.Children(branch) {
		ids = append(ids, l.Tasks[child].ID)
	}
	choices := l.SourceInfos[branch].Choices
	if choices == nil {
		choices = ids
	}
	options := make([][]int, len(choices))
	for i, choice := range choices {
		for _, id := range ir.ResolveChoice(l.Tasks[branch].Group, ids, choice) {
			child, _ := l.graph.Index(id)
			options[i] = append(options[i], child)
		}
	}
	return options
}

// findSkippedTasks returns the tasks that are sure to be skipped when a branch follows these children.
func (l *linter) findSkippedTasks(branch int, chosen []int, budget *int) map[int]bool {
	traverse := func(from []int, shouldVisit func(*ir.Task) bool) map[int]bool {
		reached := map[int]bool{}
		for stack := slices.Clone(from); len(stack) > 0 && *budget >= 0; {
			task := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			if reached[task] {
				continue
			}
			reached[task] = true
			*budget -= 1 + len(l.graph.Children(task))
			for _, child := range l.graph.Children(task) {
				if shouldVisit(l.Tasks[child]) {
					stack = append(stack, child)
				}
			}
		}
		return reached
	}
	downstreamTasks := traverse(chosen, func(*ir.Task) bool { return true })
	skippedChildren := slices.DeleteFunc(slices.Clone(l.graph.Children(branch)), func(child int) bool {
		return downstreamTasks[child] || l.Tasks[child].Role == ir.RoleTeardown
	})
	return traverse(skippedChildren, func(t *ir.Task) bool { return t.TriggerRule == ir.AllSuccess || t.TriggerRule == ir.NoneSkipped })
}
