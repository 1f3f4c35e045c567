package engine_test

import (
	"fmt"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

func selectTask(id string) engine.Selection {
	return engine.Selection{Targets: []engine.Target{{ID: id, Index: engine.Unmapped}}}
}

func (h *harness) assertCleared(selection engine.Selection, expected string) {
	h.t.Helper()
	keys, err := h.run.Clear(selection, h.now)
	h.requireNoError(err)
	h.commitEffects()
	if fmt.Sprint(keys) != "["+expected+"]" {
		h.t.Fatalf("cleared %v, expected [%s]", keys, expected)
	}
}

func (h *harness) resumeRun(dag *ir.Dag) {
	h.t.Helper()
	h.restoreRun()
	clear(h.running)
	h.requireNoError(h.run.Resume(newPlan(h.t, dag), nil, h.now))
	h.commitEffects()
}

// newSetupTeardownDag returns up >> a >> b >> down, plus the independent task side.
func newSetupTeardownDag(options ...taskOption) *ir.Dag {
	return newDag(newTask("up", withRole(ir.RoleSetup)), newTask("a < up", options...), newTask("b < a"), newTask("down < up b", asTeardown), newTask("side"))
}

func TestAbort_RunsTeardowns(t *testing.T) {
	for message, stop := range map[string]func(*harness){
		"the run was cancelled": func(h *harness) { h.applyEvent(h.run.Cancel) },
		"the run timed out":     func(h *harness) { h.restoreRun(); h.advanceClock(time.Hour) },
	} {
		dag := newSetupTeardownDag(withHooks, withRetries(3, 0))
		dag.Timeout = ir.Duration(time.Hour)
		h := startRun(t, dag)
		h.succeedTasks("up")
		h.startTasks("a")
		stop(h)
		if !h.stopping[h.parseKey("a")] {
			t.Fatal("a is not stopped")
		}
		h.assertStates("a=running b=skipped side=skipped")
		h.assertReason("b", "b was skipped because "+message+".")
		h.endTasks(engine.Stopped, "a")
		h.succeedTasks("down", "a:on_kill:h", "a:on_failure:h")
		h.assertStates("a=failed run=failed done=true")

		h.resumeRun(dag)
		h.assertStates("up=scheduled a=none b=none down=none side=scheduled run=running")
	}
}

func TestTeardown_WaitsForStoppingTasks(t *testing.T) {
	h := startRun(t, newSetupTeardownDag())
	h.succeedTasks("up")
	h.startTasks("a")
	h.applyEvent(h.run.Cancel)
	h.assertStates("b=skipped down=none")
	h.assertReason("down", "down waits for the tasks that are being stopped.")
	h.endTasks(engine.Stopped, "a")
	h.assertStates("down=scheduled")
}

func TestStart_RejectedAfterRunTimeout(t *testing.T) {
	dag := newDag(newTask("a"))
	dag.Timeout = ir.Duration(time.Hour)
	dag.Deadline = ir.Duration(time.Minute)
	dag.Hooks.OnDeadline = []*ir.Task{newTask("h")}
	h := startRun(t, dag)
	h.advanceClock(time.Minute)
	h.succeedTasks("on_deadline:h")
	h.now = h.now.Add(time.Hour)
	h.restoreRun()
	h.tryStart(h.parseKey("a"))
	h.assertStates("a=skipped on_deadline:h=success run=failed done=true")
}

func TestResume_ContinuesInterruptedRun(t *testing.T) {
	h := startRun(t, newSetupTeardownDag(withHooks))
	h.succeedTasks("up")
	h.startTasks("a")
	h.applyEvent(h.run.Interrupt)
	h.endTasks(engine.Stopped, "a")
	if h.tryStart(h.parseKey("side")) {
		t.Fatal("a task starts in an interrupted run")
	}
	h.succeedTasks("a:on_kill:h")
	h.assertStates("down=none a:on_failure:h=none run=interrupted done=true")
	h.resumeRun(newSetupTeardownDag(withHooks))
	h.succeedTasks("a", "b", "down", "side", "a:on_success:h")
	h.assertStates("run=success done=true")
}

func TestResume_KeepsSuccessesAfterCrash(t *testing.T) {
	dag := newSetupTeardownDag(withHooks)
	dag.Timeout = ir.Duration(time.Hour)
	h := startRun(t, dag)
	h.succeedTasks("up", "side")
	h.startTasks("a")
	h.now = h.now.Add(24 * time.Hour)
	h.resumeRun(dag)
	h.advanceClock(0)
	h.succeedTasks("a:on_kill:h")
	h.assertStates("up=success side=success a=scheduled a:on_failure:h=none")
}

func TestResume_WaitsForIndirectSetup(t *testing.T) {
	h := startRun(t, newSetupTeardownDag())
	h.succeedTasks("up", "a", "side")
	h.failTasks("b")
	h.succeedTasks("down")
	h.resumeRun(newSetupTeardownDag())
	h.assertStates("up=scheduled a=success b=none down=none")
	h.assertReason("b", "b waits for the setup up to succeed.")
	h.succeedTasks("up", "b", "down")
	h.assertStates("run=success")
}

func TestResume_RerunsChangedTasks(t *testing.T) {
	h := startRun(t, newDag(newTask("same"), newTask("edited"), newTask("below < edited"), newTask("bad < same"), newTask("gone")))
	h.succeedTasks("same", "edited", "below", "gone")
	h.failTasks("bad")
	edited := func(t *ir.Task) { t.Action = "value" }
	h.resumeRun(newDag(newTask("same", withRetries(3, 0)), newTask("edited", edited), newTask("below < edited"), newTask("bad < same"), newTask("new < same")))
	h.assertStates("same=success edited=scheduled below=none bad=scheduled new=scheduled gone=removed")
	h.startTasks("bad")
	if h.running[h.parseKey("bad")].Try != 2 {
		t.Errorf("actual: %+v", h.running)
	}
}

func TestSetVersion_ReopensRunForNewTasks(t *testing.T) {
	h := startRun(t, newDag(newTask("a")))
	h.startTasks("a")
	plan := newPlan(t, newDag(newTask("a", withRole(ir.RoleSetup)), newTask("b < a")))
	if h.run.SetVersion(plan, h.now) == nil {
		t.Error("a run moved while a task ran")
	}
	h.succeedTasks("a")
	h.requireNoError(h.run.SetVersion(plan, h.now))
	h.commitEffects()
	h.assertStates("a=success b=scheduled run=running")
}

func TestClear_ResetsRetriesAndRerunsSetups(t *testing.T) {
	h := startRun(t, newSetupTeardownDag(withRetries(1, 0)))
	h.succeedTasks("up", "side")
	for range 2 {
		h.failTasks("a")
		h.advanceClock(0)
		h.failTasks("a")
		h.succeedTasks("down")
		h.assertStates("run=failed")
		h.assertCleared(engine.Selection{OnlyFailed: true}, "a b down up")
		h.succeedTasks("up")
	}
	h.startTasks("a")
	if h.running[h.parseKey("a")].Try != 5 {
		t.Errorf("actual: %+v", h.running)
	}
	h.assertCleared(selectTask("side"), "side")
	h.assertCleared(selectTask("a"), "a up")
	h.assertReason("a", "a is being stopped because the task was cleared.")
	h.succeedTasks("a")
	h.assertStates("a=none up=scheduled")
	if _, err := h.run.Clear(selectTask("typo"), h.now); err == nil || err.Error() != `dag "d" has no task "typo"` {
		t.Errorf("actual: %v", err)
	}
}

func TestClear_SelectsElementsByIndex(t *testing.T) {
	h := startRun(t, newMappedGroupDag())
	h.succeedTasks("list")
	h.expandMapping("g", 2, nil)
	h.succeedTasks("g.a[0]", "g.a[1]", "g.b[0]", "g.b[1]", "end")
	h.assertCleared(engine.Selection{Targets: []engine.Target{{ID: "g.a", Index: 1}}, Downstream: true}, "end g.a[1] g.b[1] g.fix[1]")
	h.assertStates("g.b[0]=success g.a[1]=scheduled")

	h.assertCleared(engine.Selection{Targets: selectTask("list").Targets, Downstream: true}, "g.a[0] g.a[1] g.b[0] g.fix[0] list")
	h.succeedTasks("list")
	h.expandMapping("g", 1, nil)
	h.startTasks("g.a[0]")
	h.assertStates("g.a[1]=removed")
	if h.running[h.parseKey("g.a[0]")].Try != 2 {
		t.Errorf("actual: %+v", h.running)
	}
}

func TestMark_SetsStateAndUnblocksDownstream(t *testing.T) {
	h := startRun(t, newDag(newTask("a"), newTask("b < a")))
	mark := func(id string, state engine.State) {
		_, err := h.run.Mark(selectTask(id).Targets, state, h.now)
		h.requireNoError(err)
		h.commitEffects()
	}
	h.failTasks("a")
	mark("a", engine.Success)
	h.startTasks("b")
	mark("b", engine.Failed)
	h.assertStates("a=success b=running run=running")
	h.succeedTasks("b")
	h.assertStates("b=failed run=failed")
	mark("b", engine.Success)
	h.assertStates("run=success done=true")
}

func TestPartialRun_SkipsUnselectedTasks(t *testing.T) {
	dag := newDag(newTask("a"), newTask("b < a", func(t *ir.Task) { t.Needs.Tasks = []string{"a"} }), newTask("c < b"))
	dag.FailOn = ir.FailOnLeaves
	plan := newPlan(t, dag)
	if inputs, err := plan.Inputs([]string{"b"}); err != nil || fmt.Sprint(inputs) != "[a]" {
		t.Errorf("inputs: %v, %v", inputs, err)
	}
	run, err := engine.NewPartialRun(plan, "run", []string{"b"}, epoch)
	if err != nil {
		t.Fatal(err)
	}
	h := newHarness(t, run)
	h.failTasks("b")
	h.assertStates("run=failed")
	h.resumeRun(dag)
	h.succeedTasks("b")
	h.assertStates("a=skipped c=skipped run=success")
}
