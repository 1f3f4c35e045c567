package engine

import (
	"fmt"
	"slices"
	"strings"

	"dagc/spec/ir"
)

// canSkipDownstream reports whether task is a branch or a short circuit.
func (p *Plan) canSkipDownstream(task int) bool {
	role := p.tasks[task].Role
	return role == ir.RoleBranch || role == ir.RoleShortCircuit
}

// resolveBranchChoice converts choice, the result of branch, into the sorted ids of direct children.
func (p *Plan) resolveBranchChoice(branch int, choice []string) ([]string, error) {
	var children, follow []string
	for _, child := range p.graph.Children(branch) {
		children = append(children, p.tasks[child].ID)
	}
	for _, id := range choice {
		matches := ir.ResolveChoice(p.tasks[branch].Group, children, id)
		if len(matches) == 0 {
			if len(children) > 20 {
				children = append(children[:20], "…")
			}
			return nil, fmt.Errorf("the branch chose %q, which is not one of its direct downstream tasks (%s)", id, strings.Join(children, ", "))
		}
		follow = append(follow, matches...)
	}
	slices.Sort(follow)
	return slices.Compact(follow), nil
}

// getUnfollowedChildren returns the children that branch skips: those that are neither in follow nor
// descendants of a task in follow.
func (p *Plan) getUnfollowedChildren(branch int, follow []string) []int {
	g := p.graph
	var followed, unfollowed []int
	maxDepth := 0
	for _, child := range g.Children(branch) {
		if _, ok := slices.BinarySearch(follow, p.tasks[child].ID); ok {
			followed = append(followed, child)
		} else {
			unfollowed = append(unfollowed, child)
			maxDepth = max(maxDepth, g.Depth(child))
		}
	}
	exempt := traverseGraph(followed, g.Children, func(task int) bool { return g.Depth(task) <= maxDepth })
	slices.Sort(exempt)
	return slices.DeleteFunc(unfollowed, func(child int) bool {
		_, ok := slices.BinarySearch(exempt, child)
		return ok
	})
}

// skipDownstream marks the instances that the new result of i skips, if i is a branch or a short circuit.
func (r *Run) skipDownstream(i *instance) {
	if task := int(i.task); r.plan.canSkipDownstream(task) {
		if i.index != Unmapped {
			r.skipWithinGroup(i)
		}
		r.skipDownstreamTasks(task)
	}
}

// skipWithinGroup applies the result of element to the same map index of the other tasks in its group.
func (r *Run) skipWithinGroup(element *instance) {
	task := int(element.task)
	if len(r.plan.mappingByTask[task].members) == 1 {
		return
	}
	r.markSkipped(element, r.getRejectedChildren(task, []*instance{element}), func(other int) *instance {
		if !r.plan.shareMapping(task, other) {
			return nil
		}
		return r.mapped[other].elements[element.index]
	})
}

// skipDownstreamTasks applies the result of task to whole tasks. A mapped task has a result once all its
// elements have ended, and skips the children that no successful element follows.
func (r *Run) skipDownstreamTasks(task int) {
	head := &r.heads[task]
	if head.state == Expanded && r.mapped[task].elementCounts.flags.hasAny(anyPending) {
		return
	}
	rejected := r.getRejectedChildren(task, r.resolveElements(head))
	outsideGroup := slices.DeleteFunc(rejected, func(child int) bool { return r.plan.shareMapping(task, child) })
	r.markSkipped(head, outsideGroup, func(other int) *instance { return &r.heads[other] })
}

// getRejectedChildren returns the children of task that none of the successful instances follows.
func (r *Run) getRejectedChildren(task int, instances []*instance) []int {
	var follow []string
	hasResult := false
	for _, i := range instances {
		if i.state != Success {
			continue
		}
		if i.cause != Chose && i.cause != Halted {
			return nil
		}
		follow = append(follow, i.getExtra().Follow...)
		hasResult = true
	}
	if !hasResult {
		return nil
	}
	slices.Sort(follow)
	return r.plan.getUnfollowedChildren(task, follow)
}

// markSkipped sets skippedBy on the instance that getInstance returns for each of tasks, and on their
// descendants if skipSource is a short circuit that ignores trigger rules. Of several sources, the one with the
// lowest task index is kept, so that the result does not depend on the order in which they ended.
func (r *Run) markSkipped(skipSource *instance, tasks []int, getInstance func(task int) *instance) {
	t := r.getDefinition(skipSource)
	isShortCircuit := t.Role == ir.RoleShortCircuit
	takesPrecedenceOver := func(other *instance) bool { return other == nil || skipSource.task < other.task }
	for index := 0; index < len(tasks); index++ {
		task := tasks[index]
		i := getInstance(task)
		if i == nil {
			continue
		}
		if exempt := isShortCircuit && r.plan.isTeardown(task); takesPrecedenceOver(i.skippedBy) && !exempt {
			i.skippedBy = skipSource
			r.queue = append(r.queue, i)
		}
		if isShortCircuit && !t.RespectTriggerRules && takesPrecedenceOver(i.shortCircuitedBy) {
			i.shortCircuitedBy = skipSource
			tasks = append(tasks, r.plan.graph.Children(task)...)
		}
	}
}

// getSkipSource returns the branch or short circuit that skips i, or nil.
func (r *Run) getSkipSource(i *instance) *instance {
	if i.skippedBy != nil {
		return i.skippedBy
	}
	return r.heads[i.task].skippedBy
}

func (r *Run) getSkipCause(skipSource *instance) Cause {
	if r.getDefinition(skipSource).Role == ir.RoleShortCircuit {
		return ByShortCircuit
	}
	return ByBranch
}
