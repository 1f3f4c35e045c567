package engine

import (
	"fmt"
	"slices"
	"time"

	"dagc/spec/ir"
)

// isRunAborted reports whether the run is ending without starting anything but teardowns and hooks.
func (r repeater) isRunAborted() bool { return r.status.Stop != "" && r.status.Stop != ByInterrupt }

// findBlockingScope returns the scope that i must wait for before its trigger rule is evaluated, and the cause, or
// nil.
func (r repeater) findBlockingScope(i *instance) (*repeatScope, Cause) {
	repeats := &r.plan.repeats
	task := int(i.task)
	for _, s := range r.listEnclosingScopes(i) {
		if !s.due.IsZero() && !r.isRunAborted() {
			return s, ByGroupRetry
		}
		// The hooks of an iteration may read its outputs.
		if s.group.gate == task && (s.unfinishedTaskCount > 1 || s.unfinishedHookCount > 0) {
			return s, ByIteration
		}
	}
	groups := slices.Clip(repeats.awaitedGroups[task])
	// Skips and the results of setups also reach tasks that are not direct children.
	if skipSource := r.getSkipSource(i); skipSource != nil {
		groups = append(groups, repeats.enclosingGroups[int(skipSource.task)]...)
	}
	flags := i.upstreamCounts.flags | r.heads[task].upstreamCounts.flags
	if repeats.hasSetup && flags.hasAny(indirectSetupFailed|indirectSetupSkipped) {
		for _, setup := range r.plan.getIndirectSetups(task) {
			groups = append(groups, repeats.enclosingGroups[setup]...)
		}
	}
	for _, group := range groups {
		if s := r.getScopeFor(group, i); s.isActive() && !repeats.isMember(group, task) {
			return s, ByRepeatedGroup
		}
	}
	return nil, ""
}

// addWaiter evaluates i again when the scope that blocks it, if any, may have stopped doing so.
func (r repeater) addWaiter(i *instance) {
	if len(r.plan.repeats.groups) == 0 {
		return
	}
	if s, _ := r.findBlockingScope(i); s != nil && (len(s.waiters) == 0 || s.waiters[len(s.waiters)-1] != i) {
		s.waiters = append(s.waiters, i)
	}
}

func (r repeater) releaseWaiters(s *repeatScope) {
	r.queue = append(r.queue, s.waiters...)
	s.waiters = nil
}

// listIterationFailures returns, if i is a gate, the failed instances of its loop that fail the run or retry a group.
// Another iteration would overwrite their states.
func (r repeater) listIterationFailures(i *instance) []*instance {
	if r.plan.tasks[i.task].Loop == nil {
		return nil
	}
	var failures []*instance
	s := r.listEnclosingScopes(i)[0]
	for _, task := range s.group.members {
		isRequired := !r.plan.tasks[task].AllowFailure && (r.plan.Dag().FailOn == ir.FailOnAny || r.plan.isLeaf(task))
		for _, member := range r.resolveElements(r.getMember(s, task)) {
			if task != s.group.gate && member.isFailed() && (isRequired || member.getRetryGroup() != "") {
				failures = append(failures, member)
			}
		}
	}
	return failures
}

// endIteration applies the successful try of gate. isFinal is Report.Halt.
func (r repeater) endIteration(gate *instance, isFinal bool) {
	loop := r.plan.tasks[gate.task].Loop
	s := r.listEnclosingScopes(gate)[0]
	iteration := s.completedIterationCount + 1
	isAtLimit := iteration >= loop.MaxIterations
	if loop.Until == nil {
		isFinal = isAtLimit
	}
	switch {
	case isFinal:
		r.endTry(gate, Success, "", "")
		r.transitionState(gate, Success, "")
	case isAtLimit:
		message := fmt.Sprintf("`repeat_until` is still false after iteration %d, and `max_iterations` is %d", iteration, loop.MaxIterations)
		r.endTry(gate, Failed, ByMaxIterations, message)
		r.failInstance(gate, ByMaxIterations, message)
	case gate.cause.isAbort():
		r.finishStoppedAttempt(gate, Succeeded)
	default:
		r.endTry(gate, Success, Repeated, "")
		r.transitionState(gate, None, "")
		r.repeatScope(s, scopeProgress{completedIterationCount: iteration, previousTry: int(gate.try)})
	}
}

// findRetryGroup returns the id of the innermost group that may retry after i fails with cause, or "".
func (r repeater) findRetryGroup(i *instance, cause Cause) string {
	if i.isHook() || cause.isAbort() || r.isRunAborted() {
		return ""
	}
	for _, s := range r.listEnclosingScopes(i) {
		isTolerated := r.plan.tasks[i.task].AllowFailure && s.group.hasRequiredTask
		if s.retryCount < s.group.Retries && !isTolerated && !s.isAggregate() && s.group.gate != int(i.task) {
			return s.group.ID
		}
	}
	return ""
}

// processScopeQueue advances the queued scopes. It reports whether it has replaced Run.queue.
func (r repeater) processScopeQueue() (isQueueReplaced bool) {
	for len(r.repeats.queue) > 0 {
		s := r.repeats.queue[0]
		r.repeats.queue = r.repeats.queue[1:]
		s.isQueued = false
		if s.unfinishedTaskCount == 0 {
			r.endRetryDelay(s)
		}
		if s.unfinishedTaskCount+s.unfinishedHookCount == 0 && s.retryableFailureCount > 0 && !s.isAggregate() {
			isQueueReplaced = r.retryScope(s) || isQueueReplaced
		}
		if s.unfinishedTaskCount <= 1 { // One may be the gate.
			r.releaseWaiters(s)
		}
	}
	return isQueueReplaced
}

// retryScope repeats s, whose tasks have all ended, unless a user or the run's timeout has ended one of them. It
// reports whether it has replaced Run.queue.
func (r repeater) retryScope(s *repeatScope) bool {
	members := r.flattenElements(r.listMembers(s))
	isStopped := func(i *instance) bool { return i.isAborted() || i.cause == ByMarkFailed }
	if !r.isRunAborted() && !slices.ContainsFunc(members, isStopped) {
		progress := s.scopeProgress
		progress.retryCount++
		progress.due = addTimeout(r.now, s.group.RetryDelay)
		r.setTimer(s.getKey(), progress.due)
		return r.repeatScope(s, progress)
	}
	for _, i := range members {
		if i.getRetryGroup() == s.group.ID {
			r.updateCounters(i, -1)
			i.extra.RetryGroup = ""
			r.markDirty(i)
			r.fireTaskHooks(i, OnFailure, i.extra.Message)
		}
	}
	return false
}

// repeatScope resets the instances and the nested scopes of s, and sets its progress. It reports whether it has
// replaced Run.queue.
func (r repeater) repeatScope(s *repeatScope, progress scopeProgress) bool {
	r.setProgress(s, progress)
	for _, nested := range s.group.nestedGroups {
		if s.index == Unmapped {
			r.resetGroupProgress(nested)
		} else {
			r.setProgress(r.getScope(nested, s.index), scopeProgress{})
		}
	}
	members := r.listMembers(s)
	if r.canResetIncrementally(s, members) {
		for _, i := range members {
			r.transitionState(i, None, "")
			i.resetTryDetails(None)
		}
		r.queue = append(r.queue, members...)
		return false
	}
	for _, i := range append(r.flattenElements(members), members...) {
		r.resetInstance(i)
	}
	r.rebuildCounters()
	return true
}

// canResetIncrementally reports whether transitionState can undo every effect of members. That keeps the cost of a
// repetition independent of the size of the run.
func (r repeater) canResetIncrementally(s *repeatScope, members []*instance) bool {
	hasOtherEffects := func(i *instance) bool {
		isMapped := r.plan.mappingByTask[i.task] != nil
		return i.state == Running || i.cause == Chose || i.cause == Halted || len(i.getNamedSkips()) > 0 ||
			isMapped && (i.index == Unmapped || r.maySkipWholeTasks(int(i.task)))
	}
	return (!s.group.hasSetup || !r.status.Cleared) && !slices.ContainsFunc(members, hasOtherEffects)
}

// maySkipWholeTasks reports whether the elements of task have all ended with a result that may skip other tasks.
func (r repeater) maySkipWholeTasks(task int) bool {
	if r.mapped[task].elementCounts.flags.hasAny(anyPending) {
		return false
	}
	elements := r.getElements(task)
	firstSuccess := slices.IndexFunc(elements, func(i *instance) bool { return i.state == Success })
	return firstSuccess >= 0 && (r.plan.canSkipDownstream(task) || len(elements[firstSuccess].getNamedSkips()) > 0)
}

func (r repeater) resetGroupProgress(group *repeatedGroup) {
	for _, s := range r.repeats.scopes[group] {
		r.setProgress(s, scopeProgress{})
	}
}

// resetMappingProgress returns the repeated groups in mapping, which has a new list, to their first iteration.
func (r repeater) resetMappingProgress(mapping *mappingGroup) {
	for _, group := range r.plan.repeats.groups {
		if group.mapping == mapping {
			r.resetGroupProgress(group)
		}
	}
}

// wakeScope handles the Timer with key, if that is the key of a scope.
func (r repeater) wakeScope(key Key) {
	group := r.plan.repeats.groupByID[key.Task]
	if group == nil {
		return
	}
	if s := r.getScope(group, key.Index); hasPassed(s.due, r.now) {
		r.endRetryDelay(s)
	} else {
		r.setTimer(key, s.due)
	}
}

func (r repeater) endRetryDelay(s *repeatScope) {
	progress := s.scopeProgress
	progress.due = time.Time{}
	r.setProgress(s, progress)
	r.releaseWaiters(s)
}

func (r repeater) reissueScopeTimers() {
	for _, s := range r.listScopes() {
		r.setTimer(s.getKey(), s.due)
	}
}
