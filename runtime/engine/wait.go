package engine

import (
	"fmt"
	"time"

	"dagc/spec/ir"
)

// suspendTry suspends a try that is not ready, or ends it if its deadline has passed.
func (r *Run) suspendTry(i *instance, report Report) {
	extra := i.ensureExtra()
	t := r.getDefinition(i)
	extra.Phase = report.Phase
	extra.Suspension = report.Suspension
	if report.Phase != "" {
		r.scheduleNextPhase(i, report)
		return
	}
	if extra.Deadline.IsZero() {
		extra.Deadline = report.Deadline
	}
	if hasPassed(extra.Deadline, r.now) {
		message := fmt.Sprintf("still not ready after %s", ir.Duration(extra.Deadline.Sub(i.startTime).Round(time.Millisecond)))
		if t.Sensor != nil {
			message = fmt.Sprintf("still not ready after %s", t.Sensor.WaitTimeout)
		}
		if t.Sensor != nil && report.Message != "" {
			message += ": " + report.Message
		}
		if t.Sensor != nil && t.Sensor.SoftFail {
			r.skipInstance(i, ByWaitTimeout, message)
			return
		}
		r.endTry(i, Failed, ByWaitTimeout, message)
		r.failInstance(i, ByWaitTimeout, message)
		return
	}
	state := Deferred
	due := report.NotBefore
	if report.Outcome == NotReady {
		state = UpForReschedule
		if due.IsZero() {
			due = r.now
			if t.Sensor != nil {
				due = due.Add(t.Sensor.PokeInterval.Std())
			}
		}
	}
	if extra.wakeRequested {
		due = r.now
		extra.wakeRequested = false
	}
	extra.Poke++
	extra.Message = report.Message
	r.suspendUntil(i, state, "", pickEarliest(pickEarliest(due, extra.Deadline), r.getTryTimeout(i)))
}

// getTryTimeout returns when the `timeout` of a waiting try expires, or zero. A sensor's `timeout` bounds
// each poke instead, which the worker enforces.
func (r *Run) getTryTimeout(i *instance) time.Time {
	if t := r.getDefinition(i); t.Sensor == nil {
		return addTimeout(i.startTime, t.Timeout)
	}
	return time.Time{}
}

func (r *Run) suspendUntil(i *instance, state State, cause Cause, due time.Time) {
	i.ensureExtra().Due = due
	r.transitionState(i, state, cause)
	r.setTimer(r.getKey(i), due)
}

func (r *Run) setTimer(key Key, at time.Time) {
	if !at.IsZero() {
		r.effects.Timers = append(r.effects.Timers, Timer{key, at})
	}
}

// Wake handles the expiry of a Timer. If now precedes the due time, the timer is reissued.
func (r *Run) Wake(key Key, now time.Time) {
	if r.status.Done {
		return
	}
	r.now = now
	if key.Task == "" && key.Hook == "" {
		r.enforceTimeLimits()
		r.setRunTimer()
	} else if i := r.findInstance(key); i != nil && hasPassed(i.getExtra().Due, now) {
		r.resumeInstance(i)
	} else if i != nil {
		r.setTimer(key, i.getExtra().Due)
	} else {
		repeater{r}.wakeScope(key)
	}
	r.processQueue()
}

// WakeDeferred signals that the event that the instance key waits for may have occurred. A Deferred or
// UpForReschedule instance becomes ready within the same try; a running one becomes ready as soon as it
// would wait.
func (r *Run) WakeDeferred(key Key, now time.Time) {
	i := r.findInstance(key)
	if i == nil || r.status.Done {
		return
	}
	r.now = now
	switch i.state {
	case Deferred, UpForReschedule:
		r.resumeInstance(i)
		r.processQueue()
	case Running:
		i.ensureExtra().wakeRequested = true
	default:
	}
}

func (r *Run) resumeInstance(i *instance) {
	i.ensureExtra().Due = time.Time{}
	switch {
	case i.state == UpForRetry && !i.isHook():
		r.markDirty(i)
		r.queue = append(r.queue, i)
	case i.state != UpForRetry && hasPassed(r.getTryTimeout(i), r.now):
		r.handleTimeout(i, "")
	default:
		r.transitionState(i, Scheduled, "")
	}
}

// In these three functions, a zero time or a zero duration means never.

func hasPassed(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }

func addTimeout(start time.Time, timeout ir.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return start.Add(timeout.Std())
}

func pickEarliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
