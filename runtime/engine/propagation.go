package engine

import "iter"

// setState sets the state of i without propagating it. Callers other than transitionState must call
// rebuildCounters.
func (r *Run) setState(i *instance, state State, cause Cause) {
	i.state = state
	i.cause = cause
	r.markDirty(i)
}

func (r *Run) markDirty(i *instance) {
	if !i.dirty {
		i.dirty = true
		r.dirtyInstances = append(r.dirtyInstances, i)
	}
}

// transitionState changes the state of i, and queues the instances whose trigger rule may now be decided.
func (r *Run) transitionState(i *instance, state State, cause Cause) {
	oldFlags := i.getFlags()
	wasInGraph := r.isInGraph(i)
	if !wasInGraph && !i.isHook() && state != Running {
		state = Removed
		cause = ""
	}
	r.updateCounters(i, -1)
	r.setState(i, state, cause)
	r.updateCounters(i, +1)
	if state == Scheduled {
		r.effects.Ready = append(r.effects.Ready, r.getKey(i))
	}
	if wasInGraph && i.getFlags() != oldFlags {
		r.propagateFlags(i, oldFlags, i.getFlags())
		r.skipDownstream(i)
		r.applyNamedSkips(i)
	}
}

// updateCounters adds i to the run's counters if delta is +1, and removes it if delta is -1.
func (r *Run) updateCounters(i *instance, delta int) {
	if len(r.plan.repeats.groups) > 0 {
		repeater{r}.updateScopeCounters(i, delta)
	}
	if i.state.IsTerminal() {
		return
	}
	hook := i.getExtra().hook
	if hook == nil {
		r.unfinishedTaskCount += delta
	} else {
		r.unfinishedHookCount += delta
	}
	if i.state == Running || i.state == Scheduled && i.isKillHook() {
		r.activeAttemptCount += delta
	}
	if i.isBeingAborted() {
		r.stoppingAttemptCount += delta
		if r.stoppingAttemptCount == 0 {
			r.queueTeardowns()
		}
	}
	if i.isKillHook() {
		hook.owner.ensureExtra().pendingKillHookCount += delta
		if hook.owner.extra.pendingKillHookCount == 0 {
			r.queue = append(r.queue, hook.owner)
		}
	}
}

// getOutgoingEdges yields the declared and implicit edges from task.
func (r *Run) getOutgoingEdges(task int) iter.Seq[edge] {
	return func(yield func(edge) bool) {
		for _, child := range r.plan.graph.Children(task) {
			if !yield(edge{child, childEdge}) {
				return
			}
		}
		for _, e := range r.implicitEdges[task] {
			if !yield(e) {
				return
			}
		}
	}
}

// propagateFlags passes a change in the flags of i to its dependents. Within a mapped group, state
// propagates per map index; across its boundary, the task's aggregate state propagates.
func (r *Run) propagateFlags(i *instance, oldFlags, newFlags upstreamFlags) {
	task := int(i.task)
	isElement := i.index != Unmapped
	t := r.plan.tasks[task]
	oldTaskFlags := oldFlags
	newTaskFlags := newFlags
	if isElement {
		elementCounts := &r.mapped[task].elementCounts
		oldTaskFlags = elementCounts.flags
		elementCounts.replaceFlags(oldFlags, newFlags)
		newTaskFlags = elementCounts.flags
		if oldTaskFlags == newTaskFlags && len(r.plan.mappingByTask[task].members) == 1 {
			return
		}
	}
	for e := range r.getOutgoingEdges(task) {
		target := &r.heads[e.to]
		before := oldTaskFlags
		after := newTaskFlags
		if isElement && r.plan.shareMapping(task, e.to) {
			target = r.mapped[e.to].elements[i.index]
			before = oldFlags
			after = newFlags
		}
		changed := target.upstreamCounts.replaceFlags(before.translateForEdge(e.kind, t), after.translateForEdge(e.kind, t))
		if changed {
			r.queue = append(r.queue, target)
		}
	}
}

// processQueue evaluates the queued instances in breadth-first order until none can change, then finalizes
// the run.
func (r *Run) processQueue() {
	for index := 0; ; index++ {
		if (repeater{r}).processScopeQueue() {
			index = 0
		}
		if index == len(r.queue) {
			break
		}
		i := r.queue[index]
		if i.state != Expanded {
			r.evaluateInstance(i)
			continue
		}
		for _, element := range r.getElements(int(i.task)) {
			r.evaluateInstance(element)
		}
	}
	r.queue = r.queue[:0]
	r.finalizeRun()
}

// evaluateInstance applies the next transition of i, if i is waiting to start and its upstream states allow
// one.
func (r *Run) evaluateInstance(i *instance) {
	retrying := i.state == UpForRetry && i.getExtra().Due.IsZero()
	if !retrying && i.state != None && (i.state != Scheduled || !i.startTime.IsZero()) || !r.isInGraph(i) {
		return
	}
	switch state, cause := r.computeNextState(i); {
	case state.IsTerminal():
		r.transitionState(i, state, cause)
	case state == None:
		repeater{r}.addWaiter(i)
		if i.state == Scheduled {
			r.transitionState(i, None, "")
		}
	case i.index == Unmapped && r.plan.mappingByTask[i.task] != nil:
		r.requestExpansion(r.plan.mappingByTask[i.task])
	case i.state != Scheduled && i.getExtra().pendingKillHookCount == 0:
		r.transitionState(i, Scheduled, "")
	}
}

// computeNextState returns the state that the upstream tasks of i determine for it, and the cause.
func (r *Run) computeNextState(i *instance) (State, Cause) {
	if len(r.plan.repeats.groups) > 0 {
		if scope, cause := (repeater{r}).findBlockingScope(i); scope != nil {
			return None, cause
		}
		if len(repeater{r}.listIterationFailures(i)) > 0 {
			return UpstreamFailed, ByIteration
		}
	}
	if skipSource := r.getSkipSource(i); skipSource != nil && i.startTime.IsZero() {
		return Skipped, r.getSkipCause(skipSource)
	}
	flags := i.upstreamCounts.flags | r.heads[i.task].upstreamCounts.flags
	if r.plan.startsEarly[i.task] && !r.status.Cleared {
		flags &^= inputPending
	}
	state, cause := evaluateTriggerRule(r.plan.tasks[i.task].TriggerRule, flags)
	// An abort skips the tasks between a running task and its teardown, which must still wait for the running
	// one.
	if state == Scheduled && r.stoppingAttemptCount > 0 && r.plan.isTeardown(int(i.task)) {
		return None, ByStopping
	}
	return state, cause
}

// rebuildCounters recomputes every counter from the instances' states, and queues all instances for
// evaluation.
func (r *Run) rebuildCounters() {
	for _, f := range r.plan.mappings {
		r.normalizeMapping(f)
	}
	r.addRunSetupEdges()
	r.unfinishedTaskCount = 0
	r.unfinishedHookCount = 0
	r.activeAttemptCount = 0
	r.stoppingAttemptCount = 0
	r.pendingExpansions = nil
	repeater{r}.resetScopeCounters()
	for _, s := range r.mapped {
		s.elementCounts = flagCounts{}
	}
	for i := range r.allInstances() {
		i.upstreamCounts = flagCounts{}
		i.skippedBy = nil
		i.shortCircuitedBy = nil
		if i.extra != nil {
			i.extra.pendingKillHookCount = 0
		}
	}
	for i := range r.allInstances() {
		r.updateCounters(i, +1)
		if r.isInGraph(i) {
			r.propagateFlags(i, 0, i.getFlags())
		}
	}
	r.queue = r.queue[:0]
	for _, task := range r.plan.graph.Order() {
		r.queue = append(r.queue, &r.heads[task])
	}
	for task := range r.heads {
		r.restoreNamedSkips(task)
		if !r.plan.canSkipDownstream(task) {
			continue
		}
		for _, element := range r.getElements(task) {
			r.skipWithinGroup(element)
		}
		r.skipDownstreamTasks(task)
	}
}
