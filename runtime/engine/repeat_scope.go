package engine

import (
	"slices"
	"time"
)

// A repeated group runs again in place: its instances return to None, and their try numbers continue. No result
// of the group reaches a task outside it until it has stopped repeating, so a repetition changes nothing else.

// repeatScope is the state of a repeated group, or of one element of it. In a mapped group, the Unmapped scope only
// sums the counters of the heads and the elements.
type repeatScope struct {
	group *repeatedGroup
	index int
	scopeProgress
	// generation is incremented whenever the scope starts an iteration or a retry. It is stored, and never reset.
	generation int

	// unfinishedTaskCount includes the failures that a nested group will retry, and retryableFailureCount counts
	// those that this group will retry.
	unfinishedTaskCount, unfinishedHookCount, retryableFailureCount int
	// waiters contains the instances that findBlockingScope has blocked on this scope.
	waiters           []*instance
	isQueued, isDirty bool
}

// scopeProgress is the stored part of a repeatScope.
type scopeProgress struct {
	completedIterationCount int
	// previousTry is the try of the gate that completed the previous iteration, or zero.
	previousTry int
	// retryCount counts the retries in this iteration since a task of the scope was last cleared.
	retryCount int
	// due is the end of the retry delay in progress, or zero.
	due time.Time
}

func (s *repeatScope) getKey() Key { return Key{Task: s.group.ID, Index: s.index} }

func (s *repeatScope) isActive() bool { return s.unfinishedTaskCount+s.retryableFailureCount > 0 }

func (s *repeatScope) isAggregate() bool { return s.group.mapping != nil && s.index == Unmapped }

// buildRecord returns the record of s. Its state hides it from users.
func (s *repeatScope) buildRecord() Instance {
	return Instance{
		Key: s.getKey(), State: Removed, Count: s.generation,
		Iteration: s.completedIterationCount + 1, PreviousTry: s.previousTry, SpentTries: s.retryCount, Due: s.due,
	}
}

// repeatState is the part of a Run that tracks its repeated groups.
type repeatState struct {
	// scopes contains the Unmapped scope of each group, followed by those of its elements.
	scopes             map[*repeatedGroup][]*repeatScope
	queue, dirtyScopes []*repeatScope
	// retryableFailureCount counts the failed instances whose group has yet to retry.
	retryableFailureCount int
}

// repeater applies the rules of repeated groups to a run.
type repeater struct{ *Run }

func (r repeater) getScope(group *repeatedGroup, index int) *repeatScope {
	scopes := r.repeats.scopes[group]
	for len(scopes) < index+2 {
		scopes = append(scopes, &repeatScope{group: group, index: len(scopes) - 1})
		r.repeats.scopes = setMapEntry(r.repeats.scopes, group, scopes)
	}
	return scopes[index+1]
}

// getScopeFor returns the scope of group that has the map index of i, if both are in one mapping, and otherwise the
// Unmapped scope.
func (r repeater) getScopeFor(group *repeatedGroup, i *instance) *repeatScope {
	if group.mapping != nil && group.mapping == r.plan.mappingByTask[i.task] {
		return r.getScope(group, int(i.index))
	}
	return r.getScope(group, Unmapped)
}

// listEnclosingScopes returns the scopes that contain the task instance i, innermost first.
func (r repeater) listEnclosingScopes(i *instance) (scopes []*repeatScope) {
	for _, group := range r.plan.repeats.enclosingGroups[int(i.task)] {
		scopes = append(scopes, r.getScopeFor(group, i))
	}
	return scopes
}

func (r repeater) listScopes() (scopes []*repeatScope) {
	for _, group := range r.plan.repeats.groups {
		scopes = append(scopes, r.repeats.scopes[group]...)
	}
	return scopes
}

// getMember returns the instance of task in s: an element, or a head, which represents its elements too.
func (r repeater) getMember(s *repeatScope, task int) *instance {
	if elements := r.getElements(task); s.index != Unmapped && s.index < len(elements) {
		return elements[s.index]
	}
	return &r.heads[task]
}

// listMembers returns the instances of s. It omits those that a partial run excludes and, for an element, the tasks
// that ended without being expanded.
func (r repeater) listMembers(s *repeatScope) (members []*instance) {
	for _, task := range s.group.members {
		if i := r.getMember(s, task); int(i.index) == s.index && i.cause != ByOnly {
			members = append(members, i)
		}
	}
	return members
}

func (r repeater) setProgress(s *repeatScope, progress scopeProgress) {
	if progress.completedIterationCount != s.completedIterationCount || progress.retryCount > s.retryCount {
		s.generation++
	}
	if s.scopeProgress != progress {
		s.scopeProgress = progress
		r.markScopeDirty(s)
	}
}

func (r repeater) markScopeDirty(s *repeatScope) {
	if !s.isDirty {
		s.isDirty = true
		r.repeats.dirtyScopes = append(r.repeats.dirtyScopes, s)
	}
}

// takeDirtyRecords returns the records of the scopes that have changed since the last call.
func (rs *repeatState) takeDirtyRecords() (records []Instance) {
	for _, s := range rs.dirtyScopes {
		s.isDirty = false
		records = append(records, s.buildRecord())
	}
	rs.dirtyScopes = nil
	return records
}

// loadScopeRecord restores a scope from record, and reports whether record is that of a scope.
func (r repeater) loadScopeRecord(record Instance) bool {
	group := r.plan.repeats.groupByID[record.Task]
	if group == nil || record.State != Removed || record.Hook != "" || record.Iteration == 0 {
		return false
	}
	s := r.getScope(group, record.Index)
	s.generation = record.Count
	s.scopeProgress = scopeProgress{
		completedIterationCount: record.Iteration - 1, previousTry: record.PreviousTry,
		retryCount: record.SpentTries, due: record.Due,
	}
	return true
}

// copyScopesTo gives the progress of each scope to target, which has another version of the dag.
func (r repeater) copyScopesTo(target *Run) {
	for _, s := range r.listScopes() {
		if s.generation == 0 {
			continue
		}
		target.loadRecords(slices.Values([]Instance{s.buildRecord()}))
		if group := target.plan.repeats.groupByID[s.group.ID]; group != nil && s.isDirty {
			repeater{target}.markScopeDirty(repeater{target}.getScope(group, s.index))
		}
	}
}

// resetScopeCounters prepares the scopes for rebuildCounters.
func (r repeater) resetScopeCounters() {
	r.repeats.retryableFailureCount = 0
	for _, s := range r.listScopes() {
		s.unfinishedTaskCount = 0
		s.unfinishedHookCount = 0
		s.retryableFailureCount = 0
		s.waiters = nil
		r.queueScope(s)
	}
}

// updateScopeCounters is updateCounters for the scopes that contain i, or the owner of the hook i.
func (r repeater) updateScopeCounters(i *instance, delta int) {
	member := i
	if hook := i.getExtra().hook; hook != nil {
		member = hook.owner
	}
	if member == nil || i.state.IsTerminal() && i.getRetryGroup() == "" {
		return
	}
	isUnfinished := !i.state.IsTerminal()
	for _, scope := range r.listEnclosingScopes(member) {
		isRetryGroup := scope.group.ID == i.getRetryGroup()
		for _, s := range slices.Compact([]*repeatScope{scope, r.getScope(scope.group, Unmapped)}) {
			switch {
			case isRetryGroup:
				s.retryableFailureCount += delta
			case i.isHook():
				s.unfinishedHookCount += delta
			case isUnfinished:
				s.unfinishedTaskCount += delta
			}
			r.queueScope(s)
		}
		if isRetryGroup {
			r.repeats.retryableFailureCount += delta
			isUnfinished = true
		}
	}
}

// getRetryGroup returns the id of the group that will retry because i has failed, or "".
func (i *instance) getRetryGroup() string {
	if i.state != Failed {
		return ""
	}
	return i.getExtra().RetryGroup
}

func (r repeater) queueScope(s *repeatScope) {
	if !s.isQueued {
		s.isQueued = true
		r.repeats.queue = append(r.repeats.queue, s)
	}
}

// RepeatPosition is the progress of the repeated groups that contain an instance.
type RepeatPosition struct {
	// Iteration counts from 1. It and MaxIterations are zero outside a loop.
	Iteration, MaxIterations int
	// Gate identifies the loop's gate. Its try PreviousTry has the result of the previous iteration; PreviousTry is
	// zero in the first.
	Gate        Key
	PreviousTry int
	// RetryCount counts the retries of the innermost group that has been retried, and MaxRetries is their limit.
	RetryCount, MaxRetries int
	// Generation is zero until one of the groups repeats, and then increases with each repetition, even across a clear.
	Generation int
}

// GetRepeatPosition returns the position of the instance key, of the owner of the hook key, or of the expansion with
// the id key.Task.
func (r *Run) GetRepeatPosition(key Key) RepeatPosition {
	i := r.findInstance(Key{Task: key.Task, Index: key.Index})
	if mapping := r.plan.mappingByID[key.Task]; i == nil && mapping != nil {
		i = &r.heads[mapping.members[0]]
	}
	var position RepeatPosition
	if i == nil {
		return position
	}
	for _, s := range (repeater{r}).listEnclosingScopes(i) {
		position.Generation += s.generation
		if s.group.gate != noGate {
			gate := r.plan.tasks[s.group.gate]
			position.Iteration = s.completedIterationCount + 1
			position.MaxIterations = gate.Loop.MaxIterations
			position.Gate = Key{Task: gate.ID, Index: s.index}
			position.PreviousTry = s.previousTry
		}
		if position.RetryCount == 0 && s.retryCount > 0 {
			position.RetryCount = s.retryCount
			position.MaxRetries = s.group.Retries
		}
	}
	return position
}
