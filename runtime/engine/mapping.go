package engine

import (
	"fmt"
	"slices"
	"time"

	"dagc/spec/ir"
)

// requestExpansion requests the length of group. Until it is reported, the heads of its tasks are evaluated
// like unmapped tasks and may be skipped entirely. The first head that could run makes the request.
func (r *Run) requestExpansion(group *mappingGroup) {
	if !r.pendingExpansions[group] {
		r.pendingExpansions = setMapEntry(r.pendingExpansions, group, true)
		r.effects.Expand = append(r.effects.Expand, group.Expansion)
	}
}

// IsExpansionPending reports whether the run waits for ReportExpansion of the Expansion id.
func (r *Run) IsExpansionPending(id string) bool {
	return r.pendingExpansions[r.plan.mappingByID[id]] && !r.status.Done
}

// ReportExpansion answers the Expansion id with its element count, or with the error err that prevented
// computing it. A report that is no longer pending is ignored.
func (r *Run) ReportExpansion(id string, count int, err error, now time.Time) {
	if !r.IsExpansionPending(id) {
		return
	}
	group := r.plan.mappingByID[id]
	r.now = now
	delete(r.pendingExpansions, group)
	if err == nil && (count < 0 || count > ir.MaxElements) {
		err = fmt.Errorf("it maps over %d elements, and the limit is %d", count, ir.MaxElements)
	}
	var heads, ready []*instance
	for _, task := range group.members {
		if head := &r.heads[task]; head.state == None {
			heads = append(heads, head)
			if state, _ := r.computeNextState(head); state == Scheduled {
				ready = append(ready, head)
			}
		}
	}
	switch {
	case len(ready) == 0:
	case err != nil:
		r.failExpansion(group, ready, err)
	case count == 0:
		for _, head := range heads {
			r.transitionState(head, Skipped, ByEmptyMap)
		}
	default:
		r.expandMapping(group, heads, count)
	}
	r.processQueue()
}

func (r *Run) expandMapping(group *mappingGroup, heads []*instance, count int) {
	r.allocateElements(group, count)
	repeater{r}.resetMappingProgress(group)
	for _, head := range heads {
		head.ensureExtra().Count = count
		r.transitionState(head, Expanded, "")
		for _, element := range r.getElements(int(head.task)) {
			if element.state == Removed {
				r.transitionState(element, None, "")
			} else { // It is still being stopped.
				r.propagateFlags(element, 0, element.getFlags())
			}
		}
		r.queue = append(r.queue, head)
	}
}

// failExpansion ends the heads in ready. If a task that provides the list did not succeed, they end with the
// cause ByMapInput instead of err.
func (r *Run) failExpansion(group *mappingGroup, ready []*instance, err error) {
	var inputs upstreamFlags
	for _, inputTask := range group.inputTasks {
		inputs |= r.heads[inputTask].getFlags()
	}
	for _, head := range ready {
		if inputs.hasAny(anyFailure | anySkipped) {
			r.transitionState(head, requireOneSuccess(inputs, 0, anyFailure), ByMapInput)
		} else {
			r.failInstance(head, ByMapError, err.Error())
		}
	}
}

// allocateElements gives every task of group at least count elements.
func (r *Run) allocateElements(group *mappingGroup, count int) {
	for _, task := range group.members {
		s := r.mapped[task]
		if s == nil {
			s = new(mappedInstances)
			r.mapped = setMapEntry(r.mapped, task, s)
		}
		block := make([]instance, max(0, count-len(s.elements)))
		s.elements = slices.Grow(s.elements, len(block))
		for n := range block {
			block[n] = instance{task: int32(task), index: int32(len(s.elements)), state: Removed}
			s.elements = append(s.elements, &block[n])
		}
	}
}

// normalizeMapping restores the invariants of group after its records were loaded or edited: if any of its
// tasks is expanded, all unfinished ones are expanded to the same length, and exactly the elements within
// that length exist.
func (r *Run) normalizeMapping(group *mappingGroup) {
	count := 0
	countsMatch := true
	for _, task := range group.members {
		if head := &r.heads[task]; head.state == Expanded {
			countsMatch = countsMatch && (count == 0 || count == head.extra.Count)
			count = head.extra.Count
		}
	}
	r.allocateElements(group, count)
	for _, task := range group.members {
		head := &r.heads[task]
		if !countsMatch {
			for _, i := range append(slices.Clone(r.getElements(task)), head) {
				r.resetInstance(i)
			}
		} else if count > 0 && head.state == None {
			head.ensureExtra().Count = count
			r.setState(head, Expanded, "")
		}
		for _, element := range r.mapped[task].elements {
			if isInGraph := r.isInGraph(element); isInGraph && element.state == Removed {
				r.setState(element, None, "")
			} else if !isInGraph && element.state != Removed && element.state != Running {
				r.resetInstance(element)
				r.setState(element, Removed, "")
			}
		}
	}
}
