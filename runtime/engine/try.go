package engine

import (
	"cmp"
	"fmt"
	"time"

	"dagc/spec/ir"
)

// Start starts an attempt of the Scheduled instance key. It returns false if the instance may no longer
// start. A task without an action is started and reported like any other.
func (r *Run) Start(key Key, now time.Time) (Attempt, bool) {
	r.now = now
	r.enforceTimeLimits() // After a restart, the run's timer may not have fired yet.
	i := r.findInstance(key)
	if i == nil || i.state != Scheduled || r.status.Done ||
		r.status.Stop == ByInterrupt && !i.isKillHook() || r.status.State == RunQueued && !i.isHook() {
		return Attempt{}, false
	}
	if i.getExtra().Poke == 0 {
		i.try++
		i.startTime = now
		if i.extra != nil {
			i.extra.Message = ""
			i.extra.FailureDetails = ir.FailureDetails{}
			i.extra.IsRetryRejected = false
		}
		if iteration := r.GetRepeatPosition(key).Iteration; iteration > 0 {
			i.ensureExtra().Iteration = iteration
		}
		// A sensor's retries share one deadline.
		if s := r.getDefinition(i).Sensor; s != nil && s.WaitTimeout > 0 && i.getExtra().Deadline.IsZero() {
			i.ensureExtra().Deadline = now.Add(s.WaitTimeout.Std())
		}
	}
	r.transitionState(i, Running, "")
	return Attempt{key, int(i.try), i.getExtra().Poke}, true
}

// Report records the outcome of a running or deferred attempt, and returns the instance's new state, or Success if
// the try succeeded and its group has repeated. The attempt's output is valid only if that state is Success. For any
// other attempt it returns ErrStale.
func (r *Run) Report(report Report, now time.Time) (State, error) {
	i := r.findInstance(report.Key)
	if i == nil || i.state != Running && i.state != Deferred || r.buildRecord(i).Attempt() != report.Attempt {
		return "", ErrStale
	}
	if report.Outcome < Succeeded || report.Outcome > Lost {
		return "", fmt.Errorf("the report of %s has the unknown outcome %d", report.Key, report.Outcome)
	}
	r.now = now
	if i.state == Deferred {
		i.extra.Poke--
		i.extra.Due = time.Time{}
	}
	endedCount := len(r.effects.Ended)
	if i.cause != "" && overridesOutcome(i.cause, report.Outcome) {
		r.finishStoppedAttempt(i, report.Outcome)
	} else {
		r.applyOutcome(i, report)
	}
	r.processQueue()
	if ended := r.effects.Ended[endedCount:]; len(ended) > 0 && ended[0].State == Success {
		return Success, nil
	}
	return i.state, nil
}

func (r *Run) applyOutcome(i *instance, report Report) {
	if report.Outcome == Errored || report.Outcome == Fatal || report.Outcome == TimedOut {
		extra := i.ensureExtra()
		extra.FailureDetails = report.FailureDetails
		extra.IsRetryRejected = report.IsRetryRejected
	}
	switch report.Outcome {
	case Succeeded:
		r.succeedInstance(i, report)
	case SelfSkip:
		r.skipInstance(i, ByItself, report.Message)
	case WhenFalse:
		r.skipInstance(i, ByWhen, "")
	case NotReady, Defer:
		r.suspendTry(i, report)
	case Errored:
		r.retryOrFail(i, ByItself, report.Message, report.NotBefore)
	case Fatal:
		r.endTry(i, Failed, ByItself, report.Message)
		r.failInstance(i, ByItself, report.Message)
	case TimedOut:
		r.handleTimeout(i, report.Message)
	case Stopped, Lost:
		r.handleLostAttempt(i, ByLoss, report.Message)
	}
}

// endTry adds the current try of i to Effects.Ended. The caller must then change the state of i.
func (r *Run) endTry(i *instance, state State, cause Cause, message string) {
	r.effects.Ended = append(r.effects.Ended, r.buildTryEnd(i, state, cause, message))
	if state == Failed {
		i.ensureExtra().FailedTries++
	}
	if i.extra == nil && message == "" {
		return
	}
	extra := i.ensureExtra()
	extra.Message = message
	extra.Poke = 0
	extra.Phase = ""
	extra.Suspension = nil
	extra.Due = time.Time{}
	extra.wakeRequested = false
	if r.getDefinition(i).Sensor == nil {
		extra.Deadline = time.Time{}
	}
}

func (r *Run) buildTryEnd(i *instance, state State, cause Cause, message string) TryEnd {
	return TryEnd{r.getKey(i), int(i.try), state, cause, message, r.now, i.getExtra().Iteration}
}

func (r *Run) succeedInstance(i *instance, report Report) {
	if !i.isHook() && r.getDefinition(i).Loop != nil {
		repeater{r}.endIteration(i, report.Halt)
		return
	}
	var skippedIDs []string
	if len(report.Skip) > 0 && !i.isHook() {
		var err error
		if skippedIDs, err = r.plan.resolveNamedSkips(int(i.task), report.Skip); err != nil {
			r.retryOrFail(i, ByItself, err.Error(), time.Time{})
			return
		}
	}
	var cause Cause
	switch role := r.getDefinition(i).Role; {
	case i.isHook():
	case role == ir.RoleShortCircuit && report.Halt:
		cause = Halted
	case role == ir.RoleBranch:
		follow, err := r.plan.resolveBranchChoice(int(i.task), report.Choice)
		if err != nil {
			r.retryOrFail(i, ByItself, err.Error(), time.Time{})
			return
		}
		cause = Chose
		i.ensureExtra().Follow = follow
	}
	if skippedIDs != nil {
		i.ensureExtra().Skip = skippedIDs
	}
	r.endTry(i, Success, cause, "")
	r.transitionState(i, Success, cause)
	r.fireTaskHooks(i, OnSuccess, "")
}

func (r *Run) skipInstance(i *instance, cause Cause, message string) {
	r.endTry(i, Skipped, cause, message)
	r.transitionState(i, Skipped, cause)
}

func (r *Run) failInstance(i *instance, cause Cause, message string) {
	extra := i.ensureExtra()
	extra.Message = message
	extra.Due = time.Time{}
	extra.RetryGroup = repeater{r}.findRetryGroup(i, cause)
	r.transitionState(i, Failed, cause)
	if extra.RetryGroup != "" {
		r.fireTaskHooks(i, OnRetry, message)
	} else {
		r.fireTaskHooks(i, OnFailure, message)
	}
}

func (r *Run) handleTimeout(i *instance, message string) {
	message = cmp.Or(message, fmt.Sprintf("timed out after %s", r.getDefinition(i).Timeout))
	r.fireTaskHooks(i, OnKill, message)
	r.retryOrFail(i, ByTimeout, message, time.Time{})
}

// handleLostAttempt ends an attempt that was terminated externally. A poke is repeated, and so is a hook,
// which must run at least once.
func (r *Run) handleLostAttempt(i *instance, cause Cause, message string) {
	if r.isAttemptRepeatable(i) {
		i.ensureExtra().Poke++
		r.transitionState(i, Scheduled, "")
		return
	}
	message = cmp.Or(message, formatStopMessage(cause))
	isResumable := i.cause == "" // Resume repeats a try that was lost without a request to stop it.
	if cause == ByLoss {
		isResumable = i.ensureExtra().SpentTries < r.getDefinition(i).Retry.Count
	}
	r.scheduleTaskHooks(i, OnKill, message, isResumable)
	if cause == ByLoss && !i.isHook() {
		r.retryOrFail(i, cause, message, time.Time{})
		return
	}
	r.endTry(i, Failed, cause, message)
	r.requeueInstance(i)
}

// requeueInstance returns i, whose try has ended, to the state in which it waits to start.
func (r *Run) requeueInstance(i *instance) {
	i.startTime = time.Time{}
	if i.isHook() {
		r.transitionState(i, Scheduled, "")
		return
	}
	r.transitionState(i, None, "")
	r.queue = append(r.queue, i)
}

func (r *Run) retryOrFail(i *instance, cause Cause, message string, notBefore time.Time) {
	r.endTry(i, Failed, cause, message)
	extra := i.ensureExtra()
	retry := r.getDefinition(i).Retry
	extra.SpentTries++
	if extra.SpentTries > retry.Count || extra.IsRetryRejected {
		r.failInstance(i, cause, message)
		return
	}
	seed := fmt.Sprint(r.plan.Dag().ID, "#", r.id, "#", r.getKey(i), "#", i.try)
	delay := max(computeBackoff(retry, extra.SpentTries, seed), min(notBefore.Sub(r.now), maxRetryDelay))
	r.suspendUntil(i, UpForRetry, cause, r.now.Add(delay))
	r.fireTaskHooks(i, OnRetry, message)
}
