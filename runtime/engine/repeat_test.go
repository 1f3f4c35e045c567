package engine_test

import (
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

const gateID = "g.repeat_until"

func newLoopDag(maxIterations int) *ir.Dag {
	dag := newDag(newTask("input"), newTask("g.a < input"), newTask("g.b < g.a"))
	dag.Tasks = append(dag.Tasks, newTask("report < "+gateID))
	return addGate(dag, maxIterations, true, "g.b")
}

func (h *harness) runIteration(isFinal bool) {
	h.t.Helper()
	h.succeedTasks("g.a", "g.b")
	h.reportAttempt(gateID, engine.Report{Outcome: engine.Succeeded, Halt: isFinal})
}

func (h *harness) assertIteration(name string, expected int) {
	h.t.Helper()
	if actual := h.run.GetRepeatPosition(h.parseKey(name)).Iteration; actual != expected {
		h.t.Fatalf("%s is in iteration %d, expected %d: %s", name, actual, expected, h)
	}
}

func (h *harness) clearTarget(id string, selection engine.Selection) {
	h.t.Helper()
	selection.Targets = []engine.Target{{ID: id, Index: engine.Unmapped}}
	_, err := h.run.Clear(selection, h.now)
	h.requireNoError(err)
	h.commitEffects()
}

func TestLoop_FailsAtMaxIterationsAndResumesUnderHigherLimit(t *testing.T) {
	h := startRun(t, newLoopDag(2))
	h.succeedTasks("input")
	h.runIteration(false)
	h.assertReason(gateID, gateID+" waits for the other tasks and hooks of its loop (g.a is scheduled and g.b is waiting) (iteration 2 of at most 2).")
	h.runIteration(false)
	h.assertStates("g.b=success g.repeat_until=failed report=upstream_failed run=failed")

	h.requireNoError(h.run.Resume(newPlan(t, newLoopDag(3)), nil, h.now))
	h.commitEffects()
	h.assertStates("g.b=success g.repeat_until=scheduled")
	h.reportAttempt(gateID, engine.Report{Outcome: engine.Succeeded})
	h.assertIteration("g.a", 3)
	h.runIteration(true)
	h.succeedTasks("report")
	h.assertStates("run=success")
}

func TestClear_RestartsLoopOnlyForWholeGroupOrUpstreamTask(t *testing.T) {
	for _, c := range []struct {
		target            string
		selection         engine.Selection
		expectedIteration int
		expectedStates    string
	}{
		{"g.b", engine.Selection{}, 2, "g.a=success g.b=scheduled g.repeat_until=none"},
		{"g.a", engine.Selection{Downstream: true}, 2, "g.a=scheduled g.b=none g.repeat_until=none"},
		{"g", engine.Selection{}, 1, "input=success g.a=scheduled g.repeat_until=none"},
		{"input", engine.Selection{Downstream: true}, 1, "g.a=none g.repeat_until=none"},
		{"input", engine.Selection{}, 2, "g.a=success g.repeat_until=success"},
	} {
		h := startRun(t, newLoopDag(5))
		h.succeedTasks("input")
		h.runIteration(false)
		h.runIteration(true)
		h.clearTarget(c.target, c.selection)
		h.assertIteration("g.a", c.expectedIteration)
		h.assertStates(c.expectedStates)
	}
}

func TestLoop_WaitsForTeardownAndStopsIfItFails(t *testing.T) {
	dag := newDag(newTask("g.setup", withRole(ir.RoleSetup)), newTask("g.a < g.setup"), newTask("g.teardown < g.a g.setup", asTeardown))
	h := startRun(t, addGate(dag, 3, false, "g.a"))
	h.succeedTasks("g.setup", "g.a")
	h.assertStates("g.repeat_until=none")
	h.succeedTasks("g.teardown", gateID, "g.setup", "g.a")
	h.failTasks("g.teardown")
	h.assertStates("g.repeat_until=upstream_failed run=failed")
	h.assertReason(gateID, gateID+" did not run because a task of its loop did not succeed (g.teardown failed) (iteration 2 of at most 3).")
}

func startRetryingGroup(t *testing.T) *harness {
	dag := newDag(
		newTask("g.setup", withRole(ir.RoleSetup)), newTask("g.a < g.setup", withHooks), newTask("g.teardown < g.a g.setup", asTeardown),
		newTask("report < g.a"), newTask("alert < g.a", withRule(ir.OneFailed)))
	dag.Group("g").Retries = 1
	dag.Group("g").RetryDelay = ir.Duration(time.Minute)
	h := startRun(t, dag)
	h.succeedTasks("g.setup")
	h.failTasks("g.a")
	h.assertStates("g.a=failed report=none alert=none g.a:on_retry:h=scheduled g.a:on_failure:h=none")
	h.succeedTasks("g.a:on_retry:h")
	return h
}

func TestGroupRetries_RepeatSetupAfterTeardownAndDelay(t *testing.T) {
	h := startRetryingGroup(t)
	h.startTasks("g.teardown")
	clear(h.running) // The process crashes.
	h.requireNoError(h.run.Resume(h.run.Plan(), nil, h.now))
	h.commitEffects()
	h.succeedTasks("g.teardown")
	h.restoreRun()
	h.assertReason("g.setup", "g.setup waits until 2026-01-01T00:01:00Z, when the group g is retried (group retry 1 of 1).")
	h.advanceClock(time.Minute)
	h.succeedTasks("g.setup")
	h.failTasks("g.a")
	h.assertStates("g.a:on_failure:h=scheduled alert=none")
	h.succeedTasks("g.teardown", "alert")
	h.assertStates("report=upstream_failed run=failed")
}

func TestGroupRetries_CancelMakesFailureFinal(t *testing.T) {
	h := startRetryingGroup(t)
	h.applyEvent(h.run.Cancel)
	h.succeedTasks("g.teardown")
	h.assertStates("g.setup=success g.a=failed g.a:on_failure:h=scheduled run=failed")
}

func TestMappedGroup_RepeatsEachElementIndependently(t *testing.T) {
	dag := addGate(mapGroup(newDag(newTask("g.a"))), 3, true, "g.a")
	dag.Group("g").Retries = 1
	h := startRun(t, dag)
	h.expandMapping("g", 2, nil)
	h.succeedTasks("g.a[0]", gateID+"[0]")
	h.failTasks("g.a[1]")
	h.assertStates("g.a[0]=scheduled g.a[1]=scheduled")
	h.assertIteration("g.a[0]", 2)
	h.assertIteration("g.a[1]", 1)
	h.failTasks("g.a[1]")
	h.assertStates("g.a[0]=scheduled g.a[1]=failed g.repeat_until[1]=upstream_failed")
}
