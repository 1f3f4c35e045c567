package engine

import "dagc/spec/ir"

// HasEndedSince reports whether the tasks of the round of s have ended, and had not in the status previous.
func (s Status) HasEndedSince(previous Status) bool {
	hasEnded := func(state RunState) bool { return state == RunSuccess || state == RunFailed || state == RunInterrupted }
	return hasEnded(s.State) && (s.Round != previous.Round || !hasEnded(previous.State))
}

// FindNewFailure returns the failure that the dag's on_failure reads, or nil unless the run has failed since the
// status previous.
func (r *Run) FindNewFailure(previous Status) *Failure {
	if r.status.State != RunFailed || !r.status.HasEndedSince(previous) {
		return nil
	}
	return r.findFailure()
}

// FindNewUnhandledFailure is like FindNewFailure, but returns only a failure that no on_failure of the dag or of the
// failed task handles. The hook of one task does not handle the failure of another.
func (r *Run) FindNewUnhandledFailure(previous Status) *Failure {
	failure := r.FindNewFailure(previous)
	if failure == nil || len(r.plan.Dag().Hooks.OnFailure) > 0 {
		return nil
	}
	if !hasFailureHook(r.plan.Task(Key{Task: failure.Task})) {
		return failure
	}
	var causingInstance *instance
	for i := range r.allInstances() {
		if i.isHook() {
			break
		}
		task := r.getDefinition(i)
		if i.state != Failed || task.AllowFailure || hasFailureHook(task) {
			continue
		}
		if causingInstance == nil || r.isPreferredCause(i, causingInstance) {
			causingInstance = i
		}
	}
	if causingInstance == nil {
		return nil
	}
	return r.describeFailure(causingInstance)
}

// hasFailureHook reports whether task, which may be nil, sets on_failure.
func hasFailureHook(task *ir.Task) bool {
	return task != nil && task.Hooks != nil && len(task.Hooks.OnFailure) > 0
}
