package worker

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// Suspension is the state that one attempt of a try passes to the next. It may contain secrets.
type Suspension struct {
	// Trigger is set if the next attempt waits for it, and TriggerResult once that wait has ended.
	Trigger       *action.Trigger       `json:"trigger,omitempty"`
	TriggerResult *action.TriggerResult `json:"trigger_result,omitempty"`
	Continuation  json.RawMessage       `json:"continuation,omitempty"`
	// Secrets contains the secrets inside the other fields, which the next attempt masks.
	Secrets []string `json:"secrets,omitempty"`
}

// GetPhase returns the phase of the attempt that receives s, which may be nil.
func (s *Suspension) GetPhase() engine.Phase {
	switch {
	case s != nil && s.Trigger != nil:
		return engine.AwaitingTrigger
	case s != nil && s.TriggerResult != nil:
		return engine.Resuming
	default:
		return ""
	}
}

// IsTriggerWait reports whether the attempt only waits for a trigger, and so needs no slot.
func (workload *Workload) IsTriggerWait() bool {
	return workload.Suspension.GetPhase() == engine.AwaitingTrigger
}

// getRemainingTimeout returns how long the attempt may run, if its task has a timeout. That timeout bounds each poke
// of a sensor, and the whole try of any other task.
func (workload *Workload) getRemainingTimeout(now time.Time) (_ time.Duration, hasTimeout bool) {
	timeout := workload.Task.Timeout.Std()
	switch {
	case timeout == 0 || workload.Task.Sensor != nil && workload.IsTriggerWait():
		return 0, false
	case workload.Suspension != nil && workload.Task.Sensor == nil:
		return workload.FirstPokeTime.Add(timeout).Sub(now), true
	default:
		return timeout, true
	}
}

// suspendedError ends an attempt whose try continues with suspension.
type suspendedError struct {
	outcome    engine.Outcome
	reason     string
	notBefore  time.Time
	suspension *Suspension
}

func (e suspendedError) Error() string { return "waiting: " + e.reason }

// convertToSuspension returns a suspendedError if err, the error of the action, needs one, and otherwise err.
func (a *attempt) convertToSuspension(err error) error {
	if a.action.AwaitTrigger == nil {
		return err
	}
	if wait, ok := errors.AsType[action.Deferred](err); ok && wait.Trigger != nil {
		suspension := &Suspension{Trigger: wait.Trigger, Continuation: wait.Continuation}
		return a.completeSuspension(suspendedError{outcome: engine.Defer, reason: wait.Reason, suspension: suspension})
	}
	if wait, ok := errors.AsType[action.NotReady](err); ok && (!wait.Until.IsZero() || a.workload.Task.Role == ir.RoleSensor) {
		suspension := &Suspension{Continuation: wait.Continuation}
		return a.completeSuspension(suspendedError{engine.NotReady, wait.Reason, wait.Until, suspension})
	}
	return err
}

// completeSuspension lists the secrets of suspended.suspension, and returns suspended unless that is invalid.
func (a *attempt) completeSuspension(suspended suspendedError) error {
	data, err := json.Marshal(suspended.suspension)
	if err != nil {
		return fmt.Errorf("cannot encode the state of the waiting task: %w", err)
	}
	if len(data) > action.MaxSuspensionBytes {
		return fmt.Errorf("the trigger's arguments or event, with the task's saved state, exceed %d MiB", action.MaxSuspensionBytes>>20)
	}
	content, err := value.FromJSON(data)
	if err != nil {
		content = string(data) // It has a number that a value cannot represent.
	}
	suspended.suspension.Secrets = a.masker.FindSecrets(content)
	return suspended
}

// awaitTrigger waits for the workload's trigger. It returns a suspendedError unless ctx is cancelled.
func (a *attempt) awaitTrigger(ctx context.Context, try *action.Try) error {
	if a.action.AwaitTrigger == nil {
		return action.Fatal{Err: fmt.Errorf("the `%s` action cannot wait for a trigger", a.workload.Task.Action)}
	}
	trigger := a.workload.Suspension.Trigger
	sensorCtx, cancelSensor := withOptionalDeadline(ctx, a.workload.WaitDeadline)
	defer cancelSensor()
	triggerCtx, cancelTrigger := withOptionalDeadline(sensorCtx, trigger.Deadline)
	defer cancelTrigger()

	var result action.TriggerResult
	event, err := a.action.AwaitTrigger(triggerCtx, try, trigger.Spec)
	a.mergeRuntimeSecrets()
	switch {
	case err == nil:
		result.Event = event
	case ctx.Err() != nil:
		return err
	case sensorCtx.Err() != nil:
		return action.NotReady{Reason: "the trigger has not fired"}
	case triggerCtx.Err() != nil:
		result.IsTimedOut = true
	default:
		result.Error = err.Error()
	}
	suspension := &Suspension{TriggerResult: &result, Continuation: try.Continuation}
	return a.completeSuspension(suspendedError{outcome: engine.Defer, suspension: suspension})
}

// withOptionalDeadline is context.WithDeadline, except that a zero deadline means never.
func withOptionalDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	if deadline.IsZero() {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline)
}

// runShared implements action.RunSharedFunc.
func (w *Worker) runShared(ctx context.Context, cmd action.Command, output io.Writer) (action.Exit, error) {
	return w.processes.Run(ctx, "shared "+rand.Text(), cmd, output, nil)
}
