package engine

import (
	"fmt"
	"time"
)

// Cancel fails the run. Tries in progress are stopped and fail, firing their hooks; tasks that have not
// started are skipped. Teardowns still run, and the run ends after them. Cancel has no effect on a run in a
// final state.
func (r *Run) Cancel(now time.Time) {
	if state := r.status.State; state == RunSuccess || state == RunFailed {
		return
	}
	r.Admit(now)
	r.now = now
	if r.status.Stop == ByInterrupt {
		r.reopenRun()
		r.reissueEffects()
	}
	if r.status.Stop == "" {
		r.abortRun(ByCancel)
	}
	r.processQueue()
}

// Interrupt stops the run so that Resume can continue it. Running attempts are stopped and consume no retry.
// Only on_kill hooks start afterwards.
func (r *Run) Interrupt(now time.Time) {
	if r.status.Done || r.status.Stop == ByInterrupt {
		return
	}
	r.now = now
	r.status.Stop = ByInterrupt
	r.statusDirty = true
	for i := range r.allInstances() {
		if i.state == Running && i.cause == "" && !i.isKillHook() {
			r.requestStop(i, ByInterrupt)
		}
	}
	r.processQueue()
}

// getTimeLimits returns the times at which the run's deadline and timeout expire. Each is zero unless it can
// still take effect.
func (r *Run) getTimeLimits() (deadline, timeout time.Time) {
	s := &r.status
	dag := r.plan.Dag()
	if s.State != RunRunning && s.State != RunQueued || s.Stop == ByInterrupt {
		return deadline, timeout
	}
	if !s.Late {
		deadline = addTimeout(pickEarliest(s.Due, s.Started), dag.Deadline)
	}
	if s.Stop == "" && s.State == RunRunning {
		timeout = addTimeout(s.Started, dag.Timeout)
	}
	return deadline, timeout
}

// SetDueTime makes the deadline of the current round count from at, which precedes the round's start.
func (r *Run) SetDueTime(at time.Time) {
	r.status.Due = at
	r.statusDirty = true
	r.setRunTimer()
}

func (r *Run) setRunTimer() { r.setTimer(Key{Index: Unmapped}, pickEarliest(r.getTimeLimits())) }

// enforceTimeLimits fires on_deadline if the deadline has passed, and aborts the run if its timeout has
// expired.
func (r *Run) enforceTimeLimits() {
	deadline, timeout := r.getTimeLimits()
	if hasPassed(deadline, r.now) {
		r.status.Late = true
		r.statusDirty = true
		message := fmt.Sprintf("the run has not ended within its deadline of %s", r.plan.Dag().Deadline)
		r.fireDagHooks(OnDeadline, &Failure{Index: Unmapped, Error: message})
	}
	if hasPassed(timeout, r.now) {
		r.abortRun(ByRunTimeout)
	}
	r.processQueue()
}

func (r *Run) abortRun(cause Cause) {
	r.status.Stop = cause
	r.statusDirty = true
	r.queueTeardowns()
	message := formatStopMessage(cause)
	for i := range r.allInstances() {
		switch {
		case i.isHook() || i.state.IsTerminal() || r.plan.isTeardown(int(i.task)):
		case i.state == Running:
			if !i.cause.isMark() {
				r.requestStop(i, cause)
			}
		case i.startTime.IsZero():
			r.transitionState(i, Skipped, cause)
		default:
			r.abortWaitingTry(i, cause)
			r.failInstance(i, cause, message)
		}
	}
}

// abortWaitingTry ends the try of i if i is waiting between two pokes.
func (r *Run) abortWaitingTry(i *instance, cause Cause) {
	if i.getExtra().Poke > 0 {
		r.endTry(i, Failed, cause, formatStopMessage(cause))
		r.fireTaskHooks(i, OnKill, formatStopMessage(cause))
	}
}

// requestStop records cause as the reason to stop the running instance i. It stays Running until it is
// reported, so that two tries never overlap.
func (r *Run) requestStop(i *instance, cause Cause) {
	if i.cause == "" {
		r.effects.Stop = append(r.effects.Stop, r.buildRecord(i).Attempt())
	}
	r.updateCounters(i, -1)
	r.setState(i, Running, cause)
	r.updateCounters(i, +1)
}

// isBeingAborted reports whether a cancel, the run's timeout or a mark is stopping i. Teardowns wait for such attempts.
func (i *instance) isBeingAborted() bool {
	return i.state == Running && (i.cause.isAbort() || i.cause.isMark())
}

func (c Cause) isMark() bool { return c == ByMarkSuccess || c == ByMarkFailed }

func (c Cause) isAbort() bool { return c == ByCancel || c == ByRunTimeout }

func (r *Run) queueTeardowns() {
	for task := range r.heads {
		if r.plan.isTeardown(task) {
			r.queue = append(r.queue, &r.heads[task])
		}
	}
}

// overridesOutcome reports whether cause, the reason to stop an attempt, determines the instance's state
// instead of outcome.
func overridesOutcome(cause Cause, outcome Outcome) bool {
	switch {
	case cause == ByClear || cause.isMark():
		return true
	case outcome == NotReady || outcome == Defer:
		return cause != ByInterrupt
	default:
		return outcome != Succeeded && outcome != SelfSkip && outcome != WhenFalse
	}
}

// finishStoppedAttempt ends the attempt of i according to i.cause, the reason for which it was stopped.
func (r *Run) finishStoppedAttempt(i *instance, outcome Outcome) {
	cause := i.cause
	message := formatStopMessage(i.cause)
	if cause == ByInterrupt && r.isInGraph(i) || i.isHook() {
		r.handleLostAttempt(i, cause, "")
		return
	}
	r.endTry(i, Failed, cause, message)
	switch outcome {
	case Stopped, Lost, TimedOut, NotReady, Defer:
		r.fireTaskHooks(i, OnKill, message)
	default:
	}
	switch cause {
	case ByClear:
		i.resetTryDetails(None)
		r.requeueInstance(i)
	case ByMarkSuccess:
		i.resetTryDetails(Success)
		r.transitionState(i, Success, cause)
	case ByMarkFailed:
		i.resetTryDetails(Failed)
		r.transitionState(i, Failed, cause)
	default:
		r.failInstance(i, cause, message)
	}
}

func formatStopMessage(cause Cause) string {
	switch cause {
	case ByCancel:
		return "the run was cancelled"
	case ByRunTimeout:
		return "the run timed out"
	case ByInterrupt:
		return "the run was interrupted"
	case ByClear:
		return "the task was cleared"
	case ByMarkSuccess:
		return "the task was marked as a success"
	case ByMarkFailed:
		return "the task was marked as failed"
	default:
		return "the try was lost: the process that watched it went away"
	}
}
