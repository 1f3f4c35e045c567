package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// In this file a head represents its whole task, including all elements.

// PreviewClear returns the keys that Clear would return, ordered by task and index.
func (r *Run) PreviewClear(selection Selection) ([]Key, error) {
	plan, err := r.selectForClear(selection)
	return r.getAffectedKeys(plan.instances), err
}

// CheckTarget returns an error unless the run has target.
func (r *Run) CheckTarget(target Target) error {
	_, err := r.resolveTargets([]Target{target})
	return err
}

// Clear resets the instances in selection so that they run again, and returns their keys. It also resets the
// setups that they need, the teardowns of those setups, and their stale dependents. Each
// gets a new retry budget, and its try numbers continue. A running instance is stopped first. A mapping is
// expanded again if all of it is cleared, or part of it together with a task that provides its list.
func (r *Run) Clear(selection Selection, now time.Time) ([]Key, error) {
	plan, err := r.selectForClear(selection)
	keys := r.getAffectedKeys(plan.instances)
	if len(keys) > 0 {
		r.now = now
		r.clearInstances(plan)
	}
	return keys, err
}

// clearInstances resets the instances in plan, reopens the run and evaluates every trigger rule again.
func (r *Run) clearInstances(plan resetPlan) {
	repeater{r}.applyResetPlan(plan)
	r.resetAndReopen(plan.instances)
	r.processQueue()
}

// resetAndReopen is clearInstances without the evaluation of trigger rules. The caller must call
// processQueue.
func (r *Run) resetAndReopen(selected []*instance) {
	for _, i := range selected {
		r.resetInstance(i)
	}
	wasSuspended := r.status.Stop == ByInterrupt || r.status.State == RunInterrupted || r.status.State == RunQueued
	r.reopenRun()
	if len(selected) > 0 {
		r.status.Cleared = true
		r.statusDirty = true
	}
	if r.status.Earlier > 0 && !r.hasExecutedTask() {
		r.status.Earlier = 0
		r.statusDirty = true
	}
	r.rebuildCounters()
	if wasSuspended {
		r.reissueEffects()
	}
}

// hasExecutedTask reports whether any task has had a try and has not been cleared since.
func (r *Run) hasExecutedTask() bool {
	for i := range r.allInstances() {
		if i.try > 0 && i.state != None && i.state.IsVisible() && !i.isHook() {
			return true
		}
	}
	return false
}

func (r *Run) resetInstance(i *instance) {
	if i.state != None || i.extra != nil {
		r.forceState(i, None, ByClear)
	}
}

// forceState sets i to state, immediately or when its running attempt has stopped. The caller must call
// rebuildCounters.
func (r *Run) forceState(i *instance, state State, cause Cause) {
	if i.state == Running {
		r.requestStop(i, cause)
		return
	}
	r.abortWaitingTry(i, cause)
	i.resetTryDetails(state)
	if state == None {
		cause = ""
	}
	r.setState(i, state, cause)
}

// resetTryDetails discards the try data of i, except the try number, before i enters the state next. A mark
// keeps the start time of the last try unless that try succeeded, because an instance with a start time
// exposes the output of its try.
func (i *instance) resetTryDetails(next State) {
	if next == None || i.state == Success {
		i.startTime = time.Time{}
	}
	if i.extra != nil {
		i.extra.Detail = Detail{}
	}
}

func (r *Run) selectForClear(selection Selection) (resetPlan, error) {
	seeds, err := r.resolveTargets(selection.Targets)
	if err != nil {
		return resetPlan{}, err
	}
	selected := slices.Clone(seeds)
	var related []*instance
	if len(selection.Targets) == 0 {
		for task := range r.heads {
			related = append(related, &r.heads[task])
		}
	}
	if selection.Upstream {
		related = append(related, r.collectReachable(seeds, r.plan.graph.Parents)...)
	}
	if selection.Downstream {
		related = append(related, r.collectReachable(seeds, r.plan.graph.Children)...)
	}
	// A partial run gains only the tasks that selection names explicitly.
	selected = append(selected, slices.DeleteFunc(related, func(i *instance) bool { return i.cause == ByOnly })...)
	if selection.OnlyFailed {
		selected = slices.DeleteFunc(r.flattenElements(selected), func(i *instance) bool { return !i.isFailed() && !i.isAborted() })
	}
	rerunEverySetup := func(int) bool { return true }
	return repeater{r}.planReset(r.addStaleDependents(selected), rerunEverySetup, newRestartFilter(selection, seeds)), nil
}

func (r *Run) resolveTargets(targets []Target) ([]*instance, error) {
	var instances []*instance
	for _, target := range targets {
		tasks, err := r.plan.resolveID(target.ID)
		if err != nil {
			return nil, err
		}
		previousCount := len(instances)
		for _, task := range tasks {
			if elements := r.getElements(task); target.Index == Unmapped {
				instances = append(instances, &r.heads[task])
			} else if 0 <= target.Index && target.Index < len(elements) {
				instances = append(instances, elements[target.Index])
			}
		}
		if len(instances) == previousCount {
			return nil, fmt.Errorf("%q has no element %d in this run", target.ID, target.Index)
		}
	}
	return instances, nil
}

// getCounterpart returns the element of task with the index of i if both are in the same mapped group, and
// otherwise the head of task.
func (r *Run) getCounterpart(i *instance, task int) *instance {
	if i.index != Unmapped && r.plan.shareMapping(int(i.task), task) && int(i.index) < len(r.getElements(task)) {
		return r.getElements(task)[i.index]
	}
	return &r.heads[task]
}

// collectReachable returns seeds plus their ancestors or descendants, depending on getNeighbors.
func (r *Run) collectReachable(seeds []*instance, getNeighbors func(task int) []int) []*instance {
	var next []*instance
	return traverseGraph(seeds, func(i *instance) []*instance {
		next = next[:0]
		for _, task := range getNeighbors(int(i.task)) {
			next = append(next, r.getCounterpart(i, task))
		}
		return next
	}, func(*instance) bool { return true })
}

// instanceSet is a set of instances, keyed by task index.
type instanceSet map[int][]*instance

func (p instanceSet) add(i *instance) { p[int(i.task)] = append(p[int(i.task)], i) }

// addRequiredInstances returns the instances to reset: selected, plus the setups, teardowns and mapping
// heads that must run again with them. It adds only the setups for which shouldRerunSetup returns true.
func (r *Run) addRequiredInstances(selected []*instance, shouldRerunSetup func(setup int) bool) []*instance {
	set := instanceSet{}
	for _, i := range selected {
		set.add(i)
	}
	r.addSetups(set, shouldRerunSetup)
	var heads []*instance
	for _, group := range r.plan.mappings {
		isAnySelected := func(task int) bool { return len(set[task]) > 0 }
		isPartlySelected := func(task int) bool { return !slices.Contains(set[task], &r.heads[task]) }
		isInputSelected := slices.ContainsFunc(group.inputTasks, isAnySelected)
		if !slices.ContainsFunc(group.members, isPartlySelected) || isInputSelected && slices.ContainsFunc(group.members, isAnySelected) {
			for _, task := range group.members {
				set.add(&r.heads[task])
				heads = append(heads, &r.heads[task])
			}
		}
	}
	selected = selected[:0]
	for _, instances := range set {
		selected = append(selected, instances...)
	}
	return append(r.flattenElements(selected), heads...)
}

func (r *Run) addSetups(set instanceSet, shouldRerunSetup func(setup int) bool) {
	if len(r.plan.setups) == 0 {
		return
	}
	// reachesSelection is true for selected tasks and their ancestors. The reverse topological order adds an
	// inner setup before the outer setup that it needs.
	g := r.plan.graph
	reachesSelection := make([]bool, len(r.heads))
	isAncestorOfSelection := func(task int) bool { return reachesSelection[task] }
	for _, task := range slices.Backward(g.Order()) {
		reachesSelection[task] = len(set[task]) > 0 || slices.ContainsFunc(g.Children(task), isAncestorOfSelection)
		if !reachesSelection[task] || !r.plan.isSetup(task) || r.heads[task].cause == ByOnly {
			continue
		}
		if shouldRerunSetup(task) && !slices.Contains(set[task], &r.heads[task]) {
			for _, scopedTask := range r.plan.getSetupScope(task, isAncestorOfSelection) {
				for _, i := range set[scopedTask] {
					set.add(r.getCounterpart(i, task))
				}
			}
			set[task] = sortAndDeduplicate(set[task])
		}
		for _, teardown := range r.plan.getTeardowns(task) {
			for _, i := range set[task] {
				set.add(r.getCounterpart(i, teardown))
			}
		}
	}
}

// flattenElements replaces each Expanded head in selected with its elements, and sorts the result.
func (r *Run) flattenElements(selected []*instance) []*instance {
	hasExpandedHead := map[int32]bool{}
	for _, i := range selected {
		if i.state == Expanded {
			hasExpandedHead[i.task] = true
		}
	}
	// Omitting the elements that their head provides keeps flattened sorted, so that the last sort takes linear time.
	isRedundant := func(i *instance) bool { return i.index != Unmapped && hasExpandedHead[i.task] && r.isInGraph(i) }
	var flattened []*instance
	for _, i := range sortAndDeduplicate(slices.DeleteFunc(slices.Clone(selected), isRedundant)) {
		flattened = append(flattened, r.resolveElements(i)...)
	}
	return sortAndDeduplicate(flattened)
}

// sortAndDeduplicate sorts instances by task and index, and removes duplicates.
func sortAndDeduplicate(instances []*instance) []*instance {
	slices.SortFunc(instances, func(a, b *instance) int {
		if a.task != b.task {
			return cmp.Compare(a.task, b.task)
		}
		return cmp.Compare(a.index, b.index)
	})
	return slices.Compact(instances)
}

// getAffectedKeys returns the keys of the instances in selected whose state a clear changes.
func (r *Run) getAffectedKeys(selected []*instance) []Key {
	isUnchanged := func(i *instance) bool { return i.state == None || i.state == Expanded }
	return r.getKeys(sortAndDeduplicate(slices.DeleteFunc(slices.Clone(selected), isUnchanged)))
}

func (r *Run) getKeys(instances []*instance) []Key {
	keys := slices.Grow([]Key(nil), len(instances))
	for _, i := range instances {
		keys = append(keys, r.getKey(i))
	}
	return keys
}
