package engine_test

import (
	"errors"
	"testing"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

func newBranchReport(ids ...string) engine.Report {
	return engine.Report{Outcome: engine.Succeeded, Choice: ids}
}

var haltReport = engine.Report{Outcome: engine.Succeeded, Halt: true}

func TestFinalState_FollowsFailOn(t *testing.T) {
	for failOn, expected := range map[ir.FailOn]string{ir.FailOnAny: "run=failed", ir.FailOnLeaves: "run=success"} {
		dag := newDag(newTask("a"), newTask("tidy < a", withRule(ir.AllDone)))
		dag.FailOn = failOn
		h := startRun(t, dag)
		h.failTasks("a")
		h.succeedTasks("tidy")
		h.assertStates(expected)
	}
	startRun(t, newDag()).assertStates("run=success done=true")
}

func TestBranch_SkipsUnchosenChildren(t *testing.T) {
	dag := newDag(newTask("b", withRole(ir.RoleBranch), withRetries(1, 0)), newTask("g.x < b"), newTask("g.y < b"), newTask("z < b"), newTask("early < b", withRule(ir.Always)))
	h := startRun(t, dag)
	h.startTasks("early")
	h.reportAttempt("b", newBranchReport("typo"))
	h.assertReason("b", `b tries again at 2026-01-01T00:00:00Z, after try 1 failed: the branch chose "typo", which is not one of its direct downstream tasks (early, g.x, g.y, z).`)
	h.advanceClock(0)
	h.reportAttempt("b", newBranchReport("g"))
	h.assertStates("g.x=scheduled g.y=scheduled z=skipped early=running")
	h.assertReason("z", "z was skipped because the branch b did not choose it.")
	h.assertCleared(selectTask("z"), "z")
	h.assertStates("z=skipped")
}

func TestMappedTask_AggregatesElementStates(t *testing.T) {
	dag := newDag(newTask("list"), newTask("m < list", withMapping("list")), newTask("strict < m"), newTask("sum < m", withRule(ir.NoneFailed)))
	h := startRun(t, dag)
	h.succeedTasks("list")
	h.expandMapping("m", 5, nil)
	h.assertReason("sum", "sum waits for m[0], m[1], m[2] and 2 more, under the trigger rule none_failed.")
	h.endTasks(engine.SelfSkip, "m[1]")
	h.succeedTasks("m[0]", "m[2]", "m[3]")
	h.assertStates("m=expanded strict=skipped sum=none")
	h.succeedTasks("m[4]")
	h.assertStates("sum=scheduled")
	if state := h.run.TaskState("m"); state != engine.Success {
		t.Errorf("m is %s", state)
	}

	h = startRun(t, dag)
	h.succeedTasks("list")
	h.expandMapping("m", 0, nil)
	h.assertStates("m=skipped strict=skipped sum=scheduled")
	h.assertReason("m", "m was skipped because the list that it maps over is empty.")

	h = startRun(t, dag)
	h.succeedTasks("list")
	h.expandMapping("m", ir.MaxElements+1, nil)
	h.assertReason("m", "m failed because its list could not be computed: it maps over 100001 elements, and the limit is 100000.")
}

func TestMapping_WaitsForInputUnderAnyRule(t *testing.T) {
	h := startRun(t, newDag(newTask("list"), newTask("m < list", withMapping("list"), withRule(ir.Always))))
	h.assertReason("m", "m waits for list to give the list that it maps over.")
	h.failTasks("list")
	h.expandMapping("m", 0, errors.New("list has no output"))
	h.assertReason("m", "m did not run because the list that it maps over was not made (list failed).")
}

func newMappedGroupDag() *ir.Dag {
	return mapGroup(newDag(newTask("list"), newTask("g.a < list"), newTask("g.b < g.a"), newTask("g.fix < g.a", withRule(ir.OneFailed)),
		newTask("end < g.b", withRule(ir.AllDone))), "list")
}

func TestMappedGroup_PropagatesPerIndex(t *testing.T) {
	h := startRun(t, newMappedGroupDag())
	h.succeedTasks("list")
	h.expandMapping("g", 3, nil)
	h.succeedTasks("g.a[1]", "g.b[1]")
	h.failTasks("g.a[2]")
	h.assertStates("g.b[0]=none g.fix[0]=none g.fix[1]=skipped g.b[2]=upstream_failed g.fix[2]=scheduled end=none")
	h.assertReason("g.b[0]", "g.b[0] waits for g.a[0], under the trigger rule all_success.")
	h.succeedTasks("g.a[0]", "g.b[0]")
	h.assertStates("end=scheduled")
}

func TestMappedGroup_SkipsPerIndex(t *testing.T) {
	h := startRun(t, mapGroup(newDag(
		newTask("g.gate", withRole(ir.RoleShortCircuit)), newTask("g.pick < g.gate", withRole(ir.RoleBranch)),
		newTask("g.x < g.pick", withRule(ir.AllDone)), newTask("g.y < g.pick"), newTask("end < g.x g.y", withRule(ir.NoneFailed)),
	)))
	h.expandMapping("g", 2, nil)
	h.reportAttempt("g.gate[0]", haltReport)
	h.succeedTasks("g.gate[1]")
	h.reportAttempt("g.pick[1]", newBranchReport("y"))
	h.succeedTasks("g.y[1]")
	h.assertStates("g.x[0]=skipped g.x[1]=skipped end=scheduled")
	h.assertReason("g.x[0]", "g.x[0] was skipped because the short circuit g.gate[0] was false.")
}

func TestMappedBranch_FollowsUnionOfChoices(t *testing.T) {
	h := startRun(t, newDag(newTask("b", withRole(ir.RoleBranch), withMapping()), newTask("x < b"), newTask("y < b"), newTask("z < b")))
	h.expandMapping("b", 2, nil)
	h.reportAttempt("b[0]", newBranchReport("x"))
	h.reportAttempt("b[1]", newBranchReport("y"))
	h.assertStates("x=scheduled y=scheduled z=skipped")
}

func TestSetup_BlocksItsWholeScope(t *testing.T) {
	h := startRun(t, newDag(newTask("up", withRole(ir.RoleSetup)), newTask("a < up"), newTask("other"), newTask("b < a other", withRule(ir.OneSuccess)), newTask("down < up b", asTeardown)))
	h.succeedTasks("other")
	h.assertReason("b", "b waits for the setup up to succeed.")
	h.failTasks("up")
	h.assertReason("b", "b did not run because a setup that it needs did not succeed (up failed).")
	h.assertReason("down", "down did not run because its trigger rule is all_done_setup_success and up failed.")
}
