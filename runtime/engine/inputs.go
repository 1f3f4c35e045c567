package engine

import "slices"

// addInputEdges makes each task wait for the tasks that it reads. Trigger rules do not ensure that: a task
// between the two may be skipped early, or keep its result when both are cleared.
func (p *Plan) addInputEdges() {
	p.startsEarly = make([]bool, len(p.tasks))
	startsEarly := func(task int) bool { return p.startsEarly[task] }
	for _, task := range p.graph.Order() {
		hasEarlyRule := isEarlyRule(p.tasks[task].TriggerRule)
		p.startsEarly[task] = hasEarlyRule || slices.ContainsFunc(p.graph.Parents(task), startsEarly)
		for _, source := range p.getInputTasks(task) {
			_, isParent := slices.BinarySearch(p.graph.Children(source), task)
			if hasEarlyRule || !isParent {
				p.implicitEdges = setMapEntry(p.implicitEdges, source, append(p.implicitEdges[source], edge{task, inputEdge}))
			}
		}
	}
}

// getInputTasks returns the indexes of the tasks whose output or state the keys of task read.
func (p *Plan) getInputTasks(task int) []int {
	var sources []int
	for _, id := range p.tasks[task].Needs.Tasks {
		if source, ok := p.graph.Index(id); ok {
			sources = append(sources, source)
		}
	}
	return sources
}
