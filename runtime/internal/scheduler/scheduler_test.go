package scheduler

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/value"
)

func TestStep_CommitsOnceBeforeStartingTask(t *testing.T) {
	h := newHarness(t, 4)
	marker := &ir.Task{ID: "b_marker", Upstream: []string{"a"}, TriggerRule: ir.AllSuccess, PoolSlots: 1}
	id := h.addRun(newDag(newBashTask("a"), marker, newBashTask("c", "b_marker"), newBashTask("d", "c")), 0)
	var snapshots []string
	h.getResult = func(*Work) worker.Result {
		var states []string
		for _, i := range h.listInstances(id, "") {
			states = append(states, string(i.State))
		}
		snapshots = append(snapshots, strings.Join(states, " "))
		return succeeded
	}
	h.stepUntilIdle()
	assertEqual(t, "the store at each start", strings.Join(snapshots, ", "), "running, success success running, success success success running")
	assertEqual(t, "commits", h.commits, 4)
	assertEqual(t, "done", h.getRecord(id).Status.Done, true)
}

func TestRun_StartsNothingIfCommitFails(t *testing.T) {
	h := newHarness(t, 4)
	job, errDiskFull := h.createRun(newDag(newBashTask("a")), 0), errors.New("full")
	job.InitialWrite = func(*store.Tx) error { return errDiskFull }
	h.scheduler.Add(job)
	assertEqual(t, "error", h.scheduler.Run(t.Context()), errDiskFull)
	assertEqual(t, "started", h.formatPending(), "")
	assertEqual(t, "an edit", h.scheduler.Edit(t.Context(), job.Record.ID, nil), ErrStopped)
}

func TestQueue_OrdersByPriorityDateAndIndex(t *testing.T) {
	h := newHarness(t, 1)
	urgent := newBashTask("urgent")
	urgent.PriorityWeight = 5
	dag := newDag(withMapping(newBashTask("each"), "[1, 2]"), urgent)
	h.addRun(dag, 2)
	h.addRun(dag, 1)
	var order []string
	h.getResult = func(w *Work) worker.Result {
		order = append(order, w.Env.Context.RunID+":"+w.Attempt.String())
		return succeeded
	}
	h.stepUntilIdle()
	assertEqual(t, "order", strings.Join(order, " "), "run1:urgent run2:urgent run1:each[0] run1:each[1] run2:each[0] run2:each[1]")
}

func TestQueue_FullPoolBlocksNoOtherPool(t *testing.T) {
	h := newHarness(t, 8)
	slow, fast, huge := withMapping(newBashTask("slow"), "1..3"), newBashTask("fast"), newBashTask("huge")
	slow.Pool, slow.PriorityWeight = "small", 9
	huge.Pool, huge.PriorityWeight, huge.PoolSlots = "small", 99, 3
	h.scheduler.SetPool("small", 1)
	h.addRun(newDag(slow, fast, huge), 0)
	h.stepUntilIdle()
	assertEqual(t, "at first", h.formatPending(), "slow[0] fast")
	h.finishAttempt(0, succeeded)
	h.stepUntilIdle()
	assertEqual(t, "with a slot free", h.formatPending(), "fast slow[1]")
	h.scheduler.SetPool("small", 5)
	h.stepUntilIdle()
	assertEqual(t, "in a larger pool", h.formatPending(), "fast slow[1] huge slow[2]")
}

func TestRun_DelaysRetriesOnVirtualClock(t *testing.T) {
	h := newHarness(t, 1)
	flaky := newBashTask("flaky")
	flaky.Retry = ir.Retry{Count: 3, Delay: ir.Duration(time.Hour)}
	h.getResult = func(*Work) worker.Result { return worker.Result{Outcome: engine.Errored, Message: "no"} }
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	job := h.createRun(newDag(flaky), 0)
	job.Recorded = func(u Update) {
		if u.Status != nil && u.Status.Done {
			stop()
		}
	}
	h.scheduler.Add(job)
	assertEqual(t, "error", h.scheduler.Run(ctx), context.Canceled)
	tries := testenv.Must(h.store.ListTries(t.Context(), job.Record.ID, engine.Key{Task: "flaky", Index: engine.Unmapped}))
	assertEqual(t, "tries", len(tries), 4)
	assertEqual(t, "the last start", tries[3].Started, epoch.Add(3*time.Hour))
}

func TestSensor_UsesNoSlotAndSurvivesRestart(t *testing.T) {
	const count = 2000
	h := newHarness(t, 500)
	sensor := withMapping(newBashTask("wait"), fmt.Sprint("1..", count))
	sensor.Role = ir.RoleSensor
	sensor.Sensor = &ir.Sensor{PokeInterval: ir.Duration(time.Hour), WaitTimeout: ir.Duration(90 * time.Minute)}
	h.getResult = func(*Work) worker.Result { return worker.Result{Outcome: engine.NotReady} }
	goroutines := runtime.NumGoroutine()
	id := h.addRun(newDag(sensor), 0)
	assertEqual(t, "next step", h.stepUntilIdle(), epoch.Add(time.Hour))
	assertEqual(t, "slots in use", h.scheduler.queue.localSlots.used, 0)
	if now := runtime.NumGoroutine(); now > goroutines+5 {
		t.Errorf("%d goroutines became %d", goroutines, now)
	}

	h.clock.now = epoch.Add(2 * time.Hour)
	h.restart(500)
	h.restoreRun(id)
	h.stepUntilIdle()
	assertEqual(t, "state", h.getRecord(id).Status.State, engine.RunFailed)
	last := h.listInstances(id, "wait")[count-1]
	assertEqual(t, "cause", last.Cause, engine.ByWaitTimeout)
	assertEqual(t, "tries", last.Try, 1)
}

func TestRecover_AttemptsUseSlotsAndReportResults(t *testing.T) {
	h := newHarness(t, 2)
	adopted, lost := newBashTask("adopted"), newBashTask("lost")
	adopted.Output, lost.Retry, lost.PriorityWeight = ir.IntType, ir.Retry{Count: 1}, 2
	id := h.addRun(newDag(adopted, lost, newBashTask("later"), newValueTask("next", `task("adopted").output + 1`, ir.IntType, "adopted")), 0)
	h.stepUntilIdle()
	h.restart(2)
	h.restoreRun(id)
	h.stepUntilIdle()
	assertEqual(t, "recovered", h.formatPending(), "adopted lost")
	assertEqual(t, "through Recover", h.pending[0].isRecovered && h.pending[1].isRecovered, true)
	h.finishAttempt(0, worker.Result{Outcome: engine.Succeeded, Output: 41, JSON: []byte("41")})
	h.finishAttempt(0, worker.Result{Outcome: engine.Lost})
	h.stepUntilIdle()
	assertEqual(t, "then", h.formatPending(), "lost later")
	assertEqual(t, "the adopted output", string(h.listInstances(id, "adopted")[0].Output), "41")
	assertEqual(t, "its reader", string(h.listInstances(id, "next")[0].Output), "42")
	rendered := testenv.Must(h.store.ListTries(t.Context(), id, engine.Key{Task: "next", Index: engine.Unmapped}))[0].Rendered
	assertEqual(t, "its rendering", string(rendered), `{"fields":[{"name":"value","text":"42"}]}`)
	assertEqual(t, "the lost try", testenv.Must(h.store.ListTries(t.Context(), id, h.pending[0].Attempt.Key))[0].Cause, engine.ByLoss)
}

func TestEdit_CommitsBeforeStoppingAttempts(t *testing.T) {
	h := newHarness(t, 1)
	id := h.addRun(newDag(newBashTask("a"), newBashTask("b")), 0)
	h.stepUntilIdle()
	edited := make(chan error)
	go func() {
		edited <- h.scheduler.Edit(t.Context(), id, func(r *engine.Run, now time.Time) error { r.Cancel(now); return nil })
	}()
	<-h.scheduler.inbox.wakeup
	h.stepUntilIdle()
	assertEqual(t, "error", <-edited, nil)
	assertEqual(t, "recorded", h.getRecord(id).Status.Stop, engine.ByCancel)
	assertEqual(t, "stopped", h.pending[0].ctx.Err(), context.Canceled)
	h.finishAttempt(0, worker.Result{Outcome: engine.Stopped})
	h.stepUntilIdle()
	assertEqual(t, "started later", h.formatPending(), "")
	assertEqual(t, "state", h.getRecord(id).Status.State, engine.RunFailed)
	assertEqual(t, "slots in use", h.scheduler.queue.localSlots.used, 0)
}

func TestMapping_SharesOutputAndKeepsTypesAfterRestart(t *testing.T) {
	h := newHarness(t, 2)
	reader := withMapping(newBashTask("reader", "list"), `[logical_date, logical_date, logical_date, logical_date]`)
	reader.Needs.Tasks = []string{"list"}
	id := h.addRun(newDag(newValueTask("list", "1..1000", ir.ListOf(ir.IntType)), reader), 0)
	check := func() {
		t.Helper()
		first := func(a pendingAttempt) *value.Value { return &a.Env.Tasks["list"].Output.([]value.Value)[0] }
		assertEqual(t, "one list", first(h.pending[0]), first(h.pending[1]))
		assertEqual(t, "the element", h.pending[0].Env.Each[0].(time.Time).Equal(epoch), true)
	}
	h.stepUntilIdle()
	check()
	h.restart(2)
	h.restoreRun(id)
	h.stepUntilIdle()
	h.finishAttempt(0, succeeded)
	h.finishAttempt(0, succeeded)
	h.stepUntilIdle()
	assertEqual(t, "running", h.formatPending(), "reader[2] reader[3]")
	check()
}

func TestOutputCache_ReloadsEvictedOutputs(t *testing.T) {
	h := newHarness(t, 1)
	id := h.addRun(newDag(newValueTask("first", `"kept"`, ir.StringType), newBashTask("gap", "first"), func() *ir.Task {
		last := newValueTask("last", `task("first").output`, ir.StringType, "first")
		last.Upstream = []string{"first", "gap"}
		return last
	}()), 0)
	h.stepUntilIdle()
	cached := &h.scheduler.runs.findByID(id).outputs
	cached.limit = 0
	cached.evictUnread()
	assertEqual(t, "outputs in memory", len(cached.tasks), 0)
	h.finishAttempt(0, succeeded)
	h.stepUntilIdle()
	assertEqual(t, "output", string(h.listInstances(id, "last")[0].Output), `"kept"`)
}
