package engine

import "slices"

// dependent is a task, or one element of it, whose result depends on another instance.
type dependent struct {
	target *instance
	kind   edgeKind
}

// addStaleDependents returns selected plus the instances whose results become stale when those run again.
// These are, transitively, the instances that have read the output or state of one, and the instances that a
// failed, aborted or stale one has skipped.
func (r *Run) addStaleDependents(selected []*instance) []*instance {
	readers := r.plan.buildReaderIndex()
	var queue []*instance
	visited := map[dependent]bool{}
	// visit queues the counterparts of source in tasks that have read it, if kind is inputEdge, or that were
	// skipped, if kind is childEdge.
	visit := func(source *instance, tasks []int, kind edgeKind) {
		for _, task := range tasks {
			next := dependent{r.getCounterpart(source, task), kind}
			if visited[next] {
				continue
			}
			visited[next] = true
			hasStaleList := kind == inputEdge && next.target.state == Expanded &&
				slices.Contains(r.plan.mappingByTask[task].inputTasks, int(source.task))
			if hasStaleList {
				selected = append(selected, next.target)
			}
			for _, i := range r.resolveElements(next.target) {
				if hasStaleList || kind == inputEdge && i.hasReadInputs() || kind == childEdge && i.isSkippedByUpstream() {
					queue = append(queue, i)
				}
			}
		}
	}
	for _, i := range r.flattenElements(selected) {
		if i.isFailed() || i.isAborted() {
			queue = append(queue, i)
		} else if i.state != None {
			visit(i, readers[int(i.task)], inputEdge)
		}
	}
	for index := 0; index < len(queue); index++ {
		source := queue[index]
		// Outside a mapped group, all elements of a task have the same counterparts.
		if index > 0 && queue[index-1].task == source.task && source.index != Unmapped &&
			len(r.plan.mappingByTask[source.task].members) == 1 {
			continue
		}
		visit(source, readers[int(source.task)], inputEdge)
		visit(source, readers[int(source.task)], childEdge)
		visit(source, r.plan.graph.Children(int(source.task)), childEdge)
	}
	return append(selected, queue...)
}

// buildReaderIndex maps each task to the tasks that read its output or state, in a key or in their mapping.
// It omits teardowns that have a setup, which run again only together with that setup.
func (p *Plan) buildReaderIndex() map[int][]int {
	readers := map[int][]int{}
	for reader := range p.tasks {
		if p.isTeardown(reader) && len(p.getDirectSetups(reader)) > 0 {
			continue
		}
		for _, id := range p.getInputIDs(reader) {
			if source, ok := p.graph.Index(id); ok {
				readers[source] = append(readers[source], reader)
			}
		}
	}
	return readers
}

// getInputIDs returns the ids of the tasks whose output or state task reads. An id may repeat.
func (p *Plan) getInputIDs(task int) []string {
	ids := p.tasks[task].Needs.Tasks
	if group := p.mappingByTask[task]; group != nil {
		return slices.Concat(ids, group.Map.Needs.Tasks)
	}
	return ids
}

// isSkippedByUpstream reports whether the results of its upstream tasks skipped i before it started.
func (i *instance) isSkippedByUpstream() bool {
	return i.state == Skipped && slices.Contains([]Cause{ByRule, BySetup, ByBranch, ByShortCircuit, ByMapInput}, i.cause)
}

// hasReadInputs reports whether the state of i comes from a try or an expansion, both of which read its inputs.
func (i *instance) hasReadInputs() bool {
	switch i.state {
	case None, UpstreamFailed:
		return false
	case Scheduled:
		return !i.startTime.IsZero()
	case Skipped:
		return i.cause == ByItself || i.cause == ByWhen || i.cause == ByEmptyMap || i.cause == ByWaitTimeout
	default:
		return !i.cause.isMark()
	}
}
