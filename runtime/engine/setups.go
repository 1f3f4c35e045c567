package engine

import (
	"maps"
	"slices"

	"dagc/spec/ir"
)

// getTeardowns returns the teardowns among the children of setup.
func (p *Plan) getTeardowns(setup int) []int {
	return slices.DeleteFunc(slices.Clone(p.graph.Children(setup)), func(child int) bool { return !p.isTeardown(child) })
}

// getSetupScope returns the tasks between setup and its teardowns, or all its descendants if it has no
// teardown. It traverses only the tasks for which shouldVisit returns true.
func (p *Plan) getSetupScope(setup int, shouldVisit func(task int) bool) []int {
	g := p.graph
	teardowns := p.getTeardowns(setup)
	if len(teardowns) == 0 {
		return traverseGraph(g.Children(setup), g.Children, shouldVisit)
	}
	var teardownParents []int
	for _, teardown := range teardowns {
		teardownParents = append(teardownParents, g.Parents(teardown)...)
	}
	precedesTeardown := map[int]bool{}
	for _, task := range traverseGraph(teardownParents, g.Parents, func(task int) bool { return g.Depth(task) > g.Depth(setup) }) {
		precedesTeardown[task] = true
	}
	return traverseGraph(g.Children(setup), g.Children, func(task int) bool { return precedesTeardown[task] && shouldVisit(task) })
}

// newAncestorFilter returns a function that reports whether a task or one of its descendants satisfies
// predicate.
func (p *Plan) newAncestorFilter(predicate func(task int) bool) func(task int) bool {
	marked := make([]bool, len(p.tasks))
	isMarked := func(task int) bool { return marked[task] }
	for _, task := range slices.Backward(p.graph.Order()) {
		marked[task] = predicate(task) || slices.ContainsFunc(p.graph.Children(task), isMarked)
	}
	return isMarked
}

// buildSetupEdges returns the edges that make the tasks in the scope of setup that satisfy isTarget wait for
// its success, regardless of their trigger rule. As in Airflow, it excludes direct children, teardowns and
// `always` tasks.
func (p *Plan) buildSetupEdges(setup int, isTarget, isAncestorOfTarget func(task int) bool) []edge {
	var edges []edge
	for _, task := range p.getSetupScope(setup, isAncestorOfTarget) {
		_, isDirectChild := slices.BinarySearch(p.graph.Children(setup), task)
		if isTarget(task) && !isDirectChild && !p.isTeardown(task) && p.tasks[task].TriggerRule != ir.Always {
			edges = append(edges, edge{task, setupEdge})
		}
	}
	return edges
}

// getIndirectSetups returns the setups that task needs and that are not its parents.
func (p *Plan) getIndirectSetups(task int) []int {
	isTarget := func(other int) bool { return other == task }
	isAncestorOfTarget := p.newAncestorFilter(isTarget)
	return slices.DeleteFunc(slices.Clone(p.setups), func(setup int) bool {
		return !isAncestorOfTarget(setup) || len(p.buildSetupEdges(setup, isTarget, isAncestorOfTarget)) == 0
	})
}

// addSetupEdges adds the setup edges that every run needs. No edge is needed where all_success already
// propagates the setup's result, which is the common case.
func (p *Plan) addSetupEdges() {
	for _, task := range p.graph.Order() {
		if p.isSetup(task) {
			p.setups = append(p.setups, task)
		}
	}
	if len(p.setups) == 0 {
		return
	}
	canIgnoreFailure := func(task int) bool { return p.isTeardown(task) || p.tasks[task].TriggerRule != ir.AllSuccess }
	exposed := make([]bool, len(p.tasks))
	for task := range exposed {
		exposed[task] = !p.isTeardown(task) && (canIgnoreFailure(task) || slices.ContainsFunc(p.graph.Parents(task), canIgnoreFailure))
	}
	isExposed := func(task int) bool { return exposed[task] }
	isAncestorOfTarget := p.newAncestorFilter(isExposed)
	for _, setup := range p.setups {
		if isAncestorOfTarget(setup) {
			edges := p.buildSetupEdges(setup, isExposed, isAncestorOfTarget)
			p.implicitEdges = setMapEntry(p.implicitEdges, setup, append(p.implicitEdges[setup], edges...))
		}
	}
}

// addRunSetupEdges adds the setup edges that only this run needs. After a clear, a resume or a mark, a task
// may have started while an upstream setup has not succeeded, so all_success no longer propagates the
// setup's result.
func (r *Run) addRunSetupEdges() {
	p := r.plan
	r.implicitEdges = p.implicitEdges
	if len(p.setups) == 0 {
		return
	}
	newTaskFilter := func(predicate func(*instance) bool) func(task int) bool {
		found := make([]bool, len(r.heads))
		for i := range r.allInstances() {
			if r.isInGraph(i) && predicate(i) {
				found[i.task] = true
			}
		}
		return func(task int) bool { return found[task] }
	}
	hasNotSucceeded := newTaskFilter(func(i *instance) bool { return i.getFlags()&^anySuccess != 0 })
	isUnfinished := newTaskFilter(func(i *instance) bool { return !i.state.IsTerminal() })
	hasStarted := newTaskFilter(func(i *instance) bool { return i.state == Success || !i.startTime.IsZero() })
	hasStartedDescendant := p.newAncestorFilter(hasStarted)
	isAncestorOfTarget := p.newAncestorFilter(isUnfinished)
	r.implicitEdges = maps.Clone(p.implicitEdges)
	for _, setup := range p.setups {
		// A cleared descendant no longer counts as started once it has stopped, which must not change the edges.
		mayBeBypassed := r.status.Cleared || slices.ContainsFunc(p.graph.Children(setup), hasStartedDescendant)
		if hasNotSucceeded(setup) && mayBeBypassed {
			edges := p.buildSetupEdges(setup, isUnfinished, isAncestorOfTarget)
			r.implicitEdges = setMapEntry(r.implicitEdges, setup, slices.Concat(p.implicitEdges[setup], edges))
		}
	}
}
