package engine

// Phase distinguishes the attempts of a try that has deferred to a trigger. It is empty for any other attempt.
//
// The wait for the trigger is an attempt of its own, so it is started, stopped and reported like any other. It needs
// no slot, and the instance's record shows it as Deferred.
type Phase string

// The phases.
const (
	AwaitingTrigger Phase = "awaiting_trigger" // if the attempt is lost, it is repeated
	Resuming        Phase = "resuming"         // the task's code runs again, with the trigger's result
)

// scheduleNextPhase makes i ready for the attempt that report requests.
func (r *Run) scheduleNextPhase(i *instance, report Report) {
	extra := i.ensureExtra()
	extra.Poke++
	extra.Message = report.Message
	extra.wakeRequested = false
	r.transitionState(i, Scheduled, "")
}

// isAttemptRepeatable reports whether a lost attempt of i can be repeated within its try. A resumed task may already
// have had side effects, so only its retries may repeat it.
func (r *Run) isAttemptRepeatable(i *instance) bool {
	extra := i.getExtra()
	return extra.Poke > 0 && extra.Phase != Resuming || r.getDefinition(i).Sensor != nil
}

// getRecordedState returns the state in the record of i. A wait that is being stopped for good is Running, from which
// a trigger infers that it must cancel its external job.
func (i *instance) getRecordedState() State {
	if i.state == Running && i.getExtra().Phase == AwaitingTrigger && (i.cause == "" || i.cause == ByInterrupt) {
		return Deferred
	}
	return i.state
}

// getInternalState is the inverse of getRecordedState.
func (i Instance) getInternalState() State {
	if i.State == Deferred && i.Phase == AwaitingTrigger {
		return Running
	}
	return i.State
}
