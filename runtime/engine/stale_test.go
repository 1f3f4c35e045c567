package engine_test

import (
	"testing"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

// readsUpstream makes a task read the output of each of its upstream tasks.
func readsUpstream(t *ir.Task) { t.Needs.Tasks = t.Upstream }

func withInputs(ids ...string) taskOption { return func(t *ir.Task) { t.Needs.Tasks = ids } }

func TestClear_RerunsReadersOfFailedElement(t *testing.T) {
	element := []engine.Target{{ID: "part", Index: 1}}
	for _, selection := range []engine.Selection{{OnlyFailed: true}, {Targets: element}} {
		h := startRun(t, newDag(newTask("part", withMapping()), newTask("total < part", withRule(ir.AllDone), readsUpstream),
			newTask("report < total", readsUpstream), newTask("notify < part", withRule(ir.AllDone))))
		h.expandMapping("part", 2, nil)
		h.succeedTasks("part[0]")
		h.failTasks("part[1]")
		h.succeedTasks("total", "report", "notify")
		h.restoreRun()
		h.assertCleared(selection, "part[1] report total")
		h.assertStates("total=none notify=success part[0]=success")
		h.succeedTasks("part[1]", "total", "report")
		h.assertStates("run=success")
	}
}

func TestClear_RerunsReadersOfSuccessWithoutDownstream(t *testing.T) {
	h := startRun(t, newDag(newTask("a"), newTask("b < a", readsUpstream), newTask("c < b", readsUpstream), newTask("d < a")))
	h.succeedTasks("a", "b", "c", "d")
	h.assertCleared(selectTask("a"), "a b c")
}

func TestClear_DiscardsExpansionWhoseElementsHaveNotStarted(t *testing.T) {
	h := startRun(t, newDag(newTask("list"), newTask("load < list", withMapping("list"))))
	h.succeedTasks("list")
	h.expandMapping("load", 1, nil)
	h.assertCleared(selectTask("list"), "list load[0]")
	h.succeedTasks("list")
	h.expandMapping("load", 2, nil)
}

func TestClear_ReaderWaitsForIndirectInput(t *testing.T) {
	for _, rule := range []ir.TriggerRule{ir.AllSuccess, ir.AllDone, ir.OneSuccess} {
		h := startRun(t, newDag(newTask("part"), newTask("cleanup < part", withRule(ir.AllDone)),
			newTask("total < cleanup", withRule(rule), withInputs("part"))))
		h.failTasks("part")
		h.succeedTasks("cleanup", "total")
		h.assertCleared(engine.Selection{OnlyFailed: true}, "part total")
		h.assertStates("total=none")
		h.restoreRun()
		h.assertStates("total=none")
		h.assertReason("total", "total waits for part, whose output or state it reads.")
		h.succeedTasks("part", "total")
		h.assertStates("run=success")
	}
}

func TestRun_ReaderWaitsForInputOfSkippedParent(t *testing.T) {
	h := startRun(t, newDag(newTask("a"), newTask("b"), newTask("join < a b"),
		newTask("total < join", withRule(ir.NoneFailed), withInputs("a"))))
	h.endTasks(engine.SelfSkip, "b")
	h.assertStates("join=skipped total=none")
	h.succeedTasks("a", "total")
}

func TestRun_ReaderAfterOneSuccessStartsBeforeOtherInputs(t *testing.T) {
	h := startRun(t, newDag(newTask("a"), newTask("b"), newTask("first < a b", withRule(ir.OneSuccess), readsUpstream),
		newTask("report < first", withInputs("a", "b"))))
	h.succeedTasks("a", "first", "report")
}

func TestClear_ExpandsMappingOverRetriedListAgain(t *testing.T) {
	h := startRun(t, newDag(newTask("part", withMapping()), newTask("load < part", withMapping("part"), withRule(ir.AllDone))))
	h.expandMapping("part", 2, nil)
	h.succeedTasks("part[0]")
	h.failTasks("part[1]")
	h.expandMapping("load", 1, nil)
	h.succeedTasks("load[0]")
	h.assertCleared(engine.Selection{OnlyFailed: true}, "load[0] part[1]")
	h.succeedTasks("part[1]")
	h.expandMapping("load", 2, nil)
	h.assertStates("load[0]=scheduled load[1]=scheduled")
}

func TestClear_RerunsOnlySameIndexInMappedGroup(t *testing.T) {
	h := startRun(t, mapGroup(newDag(newTask("g.a"), newTask("g.b < g.a", withRule(ir.AllDone), readsUpstream))))
	h.expandMapping("g", 2, nil)
	h.failTasks("g.a[1]")
	h.succeedTasks("g.a[0]", "g.b[0]", "g.b[1]")
	h.assertCleared(engine.Selection{OnlyFailed: true}, "g.a[1] g.b[1]")
}

func TestClear_ReevaluatesTasksThatStaleReaderSkipped(t *testing.T) {
	h := startRun(t, newDag(newTask("a"), newTask("check < a", withRule(ir.AllDone), readsUpstream), newTask("publish < check")))
	h.failTasks("a")
	h.endTasks(engine.WhenFalse, "check")
	h.assertCleared(engine.Selection{OnlyFailed: true}, "a check publish")
	h.succeedTasks("a", "check", "publish")
}

func TestMark_RerunsReadersOfUnblockedTasks(t *testing.T) {
	h := startRun(t, newDag(newTask("a"), newTask("b < a"), newTask("total < b", withRule(ir.AllDone), readsUpstream)))
	h.failTasks("a")
	h.succeedTasks("total")
	_, err := h.run.Mark(selectTask("a").Targets, engine.Success, h.now)
	h.requireNoError(err)
	h.commitEffects()
	h.succeedTasks("b", "total")
	h.assertStates("run=success")
}
