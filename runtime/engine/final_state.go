package engine

import (
	"cmp"
	"slices"
	"time"

	"dagc/spec/ir"
)

// finalizeRun sets the run's final state once all tasks have ended, and Done once all hooks have.
func (r *Run) finalizeRun() {
	s := &r.status
	switch {
	case s.Done, s.State == RunQueued:
	case s.Stop == ByInterrupt:
		if r.activeAttemptCount == 0 {
			if s.State == RunRunning {
				s.State = RunInterrupted
				s.Ended = r.now
			}
			s.Done = true
			r.statusDirty = true
		}
	case r.unfinishedTaskCount+r.repeats.retryableFailureCount == 0:
		if s.State == RunRunning {
			s.Ended = r.now
			r.statusDirty = true
			if failure := r.findFailure(); failure != nil {
				s.State = RunFailed
				r.fireDagHooks(OnFailure, failure)
			} else {
				s.State = RunSuccess
				r.fireDagHooks(OnSuccess, nil)
				if late := r.plan.Dag().Schedule.Late; late != nil {
					r.fireDagHooks(OnLate, &Failure{Index: Unmapped, Error: late.Describe()})
				}
			}
		}
		if r.unfinishedHookCount == 0 {
			s.Done = true
			r.statusDirty = true
		}
	}
}

// reopenRun starts a new round, or a queued one. It has no effect on a run in progress.
func (r *Run) reopenRun() {
	switch s := &r.status; {
	case s.State == RunQueued:
		s.State = RunRunning
		s.Started = r.now
	case s.State != RunRunning || s.Stop != "":
		*s = Status{
			State: RunRunning, Round: s.Round + 1, Started: r.now, Earlier: s.getElapsedUntil(s.Ended), Cleared: s.Cleared,
		}
	default:
		return
	}
	r.statusDirty = true
	r.setRunTimer()
}

// getElapsedUntil returns s.Earlier plus the time from s.Started to end, or only s.Earlier if either is
// unset.
func (s *Status) getElapsedUntil(end time.Time) time.Duration {
	if s.Started.IsZero() || end.Before(s.Started) {
		return s.Earlier
	}
	return s.Earlier + end.Sub(s.Started)
}

func (i *instance) isFailed() bool { return i.state == Failed || i.state == UpstreamFailed }

// isAborted reports whether an instance ended because its run was cancelled or timed out.
func (i *instance) isAborted() bool {
	return i.state.IsTerminal() && i.cause.isAbort()
}

// findFailure returns the cause for which the ended run failed, or nil if it succeeded.
func (r *Run) findFailure() *Failure {
	stop := r.status.Stop
	failOnLeaves := r.plan.Dag().FailOn == ir.FailOnLeaves
	var hasFailedTask, leafFailed bool
	var causingInstance *instance
	for i := range r.allInstances() {
		if i.isHook() {
			break
		}
		if i.isAborted() {
			stop = cmp.Or(stop, i.cause)
		}
		// fail_on = leaves does not apply to a partial run.
		failOnLeaves = failOnLeaves && i.cause != ByOnly
		if !i.isFailed() {
			continue
		}
		if !r.getDefinition(i).AllowFailure {
			hasFailedTask = true
			leafFailed = leafFailed || r.plan.isLeaf(int(i.task))
		}
		if causingInstance == nil || r.isPreferredCause(i, causingInstance) {
			causingInstance = i
		}
	}
	switch {
	case stop == "" && (!hasFailedTask || failOnLeaves && !leafFailed):
		return nil
	case causingInstance == nil && stop == ByMarkFailed:
		return &Failure{Index: Unmapped, Error: "the run was marked as failed"}
	case causingInstance == nil:
		return &Failure{Index: Unmapped, Error: formatStopMessage(stop)}
	default:
		return r.describeFailure(causingInstance)
	}
}

// describeFailure returns the Failure of i, which has failed.
func (r *Run) describeFailure(i *instance) *Failure {
	key := r.getKey(i)
	message := cmp.Or(i.getExtra().Message, r.buildReason(i).String())
	return &Failure{Task: key.Task, Index: key.Index, Try: int(i.try), Error: message, Details: i.getExtra().FailureDetails}
}

// isPreferredCause reports whether a precedes b as the cause of the run's failure. It prefers Failed to
// UpstreamFailed, then a task without allow_failure, then the smaller depth in the graph.
func (r *Run) isPreferredCause(a, b *instance) bool {
	if a.state != b.state {
		return a.state == Failed
	}
	if isFailureAllowed := r.getDefinition(b).AllowFailure; r.getDefinition(a).AllowFailure != isFailureAllowed {
		return isFailureAllowed
	}
	return r.plan.graph.Depth(int(a.task)) < r.plan.graph.Depth(int(b.task))
}

// isLeaf reports whether task has no children other than teardowns with allow_failure.
func (p *Plan) isLeaf(task int) bool {
	return !slices.ContainsFunc(p.graph.Children(task), func(child int) bool {
		return !p.isTeardown(child) || !p.tasks[child].AllowFailure
	})
}
