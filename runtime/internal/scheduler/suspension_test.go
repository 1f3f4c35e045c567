package scheduler

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
	"dagc/stdlib/action"
)

var (
	deferredToTrigger = worker.Result{Outcome: engine.Defer, Suspension: &worker.Suspension{
		Trigger: &action.Trigger{Spec: json.RawMessage(`"job-password"`)}, Continuation: json.RawMessage(`"next"`),
	}}
	triggerFired = worker.Result{Outcome: engine.Defer, Suspension: &worker.Suspension{
		TriggerResult: &action.TriggerResult{Event: json.RawMessage(`1`)},
	}}
)

// startTriggerWait returns a harness with one slot, and a run whose task `a` waits for a trigger.
func startTriggerWait(t *testing.T, otherTasks ...string) (*harness, int64) {
	h := newHarness(t, 1)
	dag := newDag(newBashTask("a"))
	for _, id := range otherTasks {
		dag = newDag(append(dag.Tasks, newBashTask(id))...)
	}
	h.scheduler.SetPool("", 1)
	id := h.addRun(dag, 0)
	h.stepUntilIdle()
	h.finishAttempt(0, deferredToTrigger)
	h.stepUntilIdle()
	return h, id
}

func TestTriggerWait_HoldsNoSlot(t *testing.T) {
	h, id := startTriggerWait(t, "b")
	assertEqual(t, "pending", h.formatPending(), "a b")
	assertEqual(t, "is a wait", h.pending[0].IsTriggerWait(), true)
	assertEqual(t, "state", h.listInstances(id, "a")[0].State, engine.Deferred)

	h.finishAttempt(0, triggerFired)
	h.stepUntilIdle()
	assertEqual(t, "pending while b has the slot", h.formatPending(), "b")
	h.finishAttempt(0, succeeded)
	h.stepUntilIdle()
	assertEqual(t, "event", string(h.pending[0].Suspension.TriggerResult.Event), "1")

	h.finishAttempt(0, succeeded)
	h.stepUntilIdle()
	instance := h.listInstances(id, "a")[0]
	assertEqual(t, "final state", instance.State, engine.Success)
	assertEqual(t, "try", instance.Try, 1)
	assertEqual(t, "stored suspension bytes", len(instance.Suspension), 0)
}

func TestTriggerWait_SurvivesRestartWithoutRetry(t *testing.T) {
	h, id := startTriggerWait(t)
	assertEqual(t, "stored as plaintext", bytes.Contains(h.listInstances(id, "a")[0].Suspension, []byte("job-password")), false)

	vault := h.scheduler.cfg.Vault
	h.restart(1)
	h.scheduler.cfg.Vault = vault
	h.restoreRun(id)
	h.stepUntilIdle()
	assertEqual(t, "recovered", h.pending[0].isRecovered, true)
	h.finishAttempt(0, worker.Result{Outcome: engine.Lost})
	h.stepUntilIdle()
	assertEqual(t, "spec", string(h.pending[0].Suspension.Trigger.Spec), `"job-password"`)
	assertEqual(t, "continuation", string(h.pending[0].Suspension.Continuation), `"next"`)
	instance := h.listInstances(id, "a")[0]
	assertEqual(t, "state", instance.State, engine.Deferred)
	assertEqual(t, "try", instance.Try, 1)
}

func TestTriggerWait_LostResumptionFailsTry(t *testing.T) {
	h, id := startTriggerWait(t)
	h.finishAttempt(0, triggerFired)
	h.stepUntilIdle()
	h.finishAttempt(0, worker.Result{Outcome: engine.Lost})
	h.stepUntilIdle()
	assertEqual(t, "state", h.listInstances(id, "a")[0].State, engine.Failed)
}

func TestTriggerWait_CancelWaitsForCleanup(t *testing.T) {
	h, id := startTriggerWait(t)
	r := h.scheduler.runs.findByID(id)
	r.Engine.Cancel(h.clock.now.Add(time.Second))
	h.scheduler.applyEffects(t.Context(), r)
	h.stepUntilIdle()
	assertEqual(t, "wait is cancelled", h.pending[0].ctx.Err() != nil, true)
	assertEqual(t, "state during cleanup", h.listInstances(id, "a")[0].State, engine.Running)

	h.finishAttempt(0, worker.Result{Outcome: engine.Stopped})
	h.stepUntilIdle()
	assertEqual(t, "cause", h.listInstances(id, "a")[0].Cause, engine.ByCancel)
	assertEqual(t, "run is done", h.getRecord(id).Status.Done, true)
}
