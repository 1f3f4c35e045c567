package engine

import (
	"fmt"
	"slices"
)

// A try of any role may name downstream tasks to skip, in Report.Skip. Its instance keeps them in Detail.Skip.

// resolveNamedSkips returns ids sorted and without duplicates, or an error if one is not a descendant of task.
func (p *Plan) resolveNamedSkips(task int, ids []string) ([]string, error) {
	descendants := traverseGraph(p.graph.Children(task), p.graph.Children, func(int) bool { return true })
	slices.Sort(descendants)
	for _, id := range ids {
		index, exists := p.graph.Index(id)
		if _, isDescendant := slices.BinarySearch(descendants, index); !exists || !isDescendant {
			return nil, fmt.Errorf("cannot skip %q, which is not downstream of `%s`", id, p.tasks[task].ID)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids))), nil
}

// getNamedSkips returns the sorted ids of the tasks that the result of i skips.
func (i *instance) getNamedSkips() []string {
	if i.state != Success || i.extra == nil {
		return nil
	}
	return i.extra.Skip
}

// applyNamedSkips marks the instances that the new result of i skips.
func (r *Run) applyNamedSkips(i *instance) {
	if i.index != Unmapped {
		r.applyElementSkips(i)
	}
	r.applyTaskSkips(int(i.task))
}

// restoreNamedSkips marks the instances that the results of all instances of task skip.
func (r *Run) restoreNamedSkips(task int) {
	for _, element := range r.getElements(task) {
		r.applyElementSkips(element)
	}
	r.applyTaskSkips(task)
}

// applyElementSkips skips the same map index of the tasks in the mapped group of element that it names.
func (r *Run) applyElementSkips(element *instance) {
	for _, id := range element.getNamedSkips() {
		if other, exists := r.plan.graph.Index(id); exists && r.plan.shareMapping(int(element.task), other) {
			r.markSkippedByName(element, r.mapped[other].elements[element.index])
		}
	}
}

// applyTaskSkips skips whole tasks. A mapped task has a result once all its elements have ended, and skips the tasks
// outside its mapping that every successful element names.
func (r *Run) applyTaskSkips(task int) {
	head := &r.heads[task]
	if head.state != Success && (head.state != Expanded || r.mapped[task].elementCounts.flags.hasAny(anyPending)) {
		return
	}
	var commonIDs []string
	for _, i := range r.resolveElements(head) {
		if i.state != Success {
			continue
		}
		ids := i.getNamedSkips()
		if commonIDs == nil {
			commonIDs = slices.Clone(ids)
		}
		commonIDs = slices.DeleteFunc(commonIDs, func(id string) bool {
			_, isNamed := slices.BinarySearch(ids, id)
			return !isNamed
		})
		if len(commonIDs) == 0 {
			return
		}
	}
	for _, id := range commonIDs {
		if other, exists := r.plan.graph.Index(id); exists && !r.plan.shareMapping(task, other) {
			r.markSkippedByName(head, &r.heads[other])
		}
	}
}

// markSkippedByName keeps the source with the lowest task index, as markSkipped does.
func (r *Run) markSkippedByName(skipSource, i *instance) {
	if i.skippedBy == nil || skipSource.task < i.skippedBy.task {
		i.skippedBy = skipSource
		r.queue = append(r.queue, i)
	}
}
