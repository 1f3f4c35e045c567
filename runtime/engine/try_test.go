package engine_test

import (
	"errors"
	"reflect"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

func TestRetry_WaitsForDelay(t *testing.T) {
	h := startRun(t, newDag(newTask("a", withRetries(2, time.Minute)), newTask("b < a")))
	h.failTasks("a")
	h.assertReason("a", "a tries again at 2026-01-01T00:01:00Z, after try 1 failed: boom.")
	h.assertReason("b", "b waits for a, under the trigger rule all_success.")
	h.advanceClock(59 * time.Second)
	h.assertStates("a=up_for_retry")
	h.advanceClock(time.Second)
	h.reportAttempt("a", engine.Report{Outcome: engine.Errored, NotBefore: h.now.Add(time.Hour)})
	h.advanceClock(59 * time.Minute)
	h.assertStates("a=up_for_retry")
	h.advanceClock(time.Minute)
	h.failTasks("a")
	h.assertStates("a=failed b=upstream_failed run=failed done=true")
	h.assertReason("a", "a failed on try 3: boom.")
	h.assertReason("b", "b did not run because its trigger rule is all_success and a failed.")
}

func TestReport_DoesNotRetryFatalOrSkip(t *testing.T) {
	threeRetries := withRetries(3, 0)
	h := startRun(t, newDag(newTask("fatal", threeRetries, allowFailure), newTask("skip", threeRetries), newTask("when", threeRetries)))
	h.endTasks(engine.Fatal, "fatal")
	h.reportAttempt("skip", engine.Report{Outcome: engine.SelfSkip, Message: "no rows"})
	h.endTasks(engine.WhenFalse, "when")
	h.assertStates("fatal=failed skip=skipped when=skipped run=success")
	h.assertReason("skip", "skip was skipped because it asked to be: no rows.")
	h.assertReason("when", "when was skipped because its `when` was false.")
}

func TestBackoff_DoublesWithJitter(t *testing.T) {
	for _, limit := range []time.Duration{0, 10 * time.Minute} {
		backoff := func(t *ir.Task) {
			t.Retry = ir.Retry{Count: 100, Delay: ir.Duration(time.Minute), Exponential: true, MaxDelay: ir.Duration(limit)}
		}
		if h := startRun(t, newDag(newTask("a", backoff), newTask("b", backoff))); limit == 0 {
			h.failTasks("a", "b")
			if h.records[h.parseKey("a")].Due.Equal(h.records[h.parseKey("b")].Due) {
				t.Error("two tasks retry at the same moment")
			}
		}
		h := startRun(t, newDag(newTask("a", backoff)))
		maxDelay := map[bool]time.Duration{true: 24 * time.Hour, false: limit}[limit == 0]
		for minDelay := time.Minute; h.records[h.parseKey("a")].Try < 100; minDelay = min(2*minDelay, maxDelay) {
			h.failTasks("a")
			delay := h.records[h.parseKey("a")].Due.Sub(h.now)
			if delay < minDelay || delay > min(2*minDelay, maxDelay) {
				t.Fatalf("the delay is %s, expected from %s to twice that, and at most %s", delay, minDelay, maxDelay)
			}
			h.advanceClock(delay)
		}
	}
}

func TestReport_RejectsStaleAttempt(t *testing.T) {
	h := startRun(t, newDag(newTask("a", withRetries(1, 0))))
	h.startTasks("a")
	first := h.running[h.parseKey("a")]
	h.restoreRun()
	if running := h.run.RunningAttempts(); len(running) != 1 || running[0] != first {
		t.Fatalf("running: %v", running)
	}
	h.endTasks(engine.Lost, "a")
	h.advanceClock(0)
	h.startTasks("a")
	for _, attempt := range []engine.Attempt{first, {Key: first.Key, Try: 2, Poke: 1}, {Key: h.parseKey("a[0]"), Try: 2}, {Key: h.parseKey("z"), Try: 2}} {
		if _, err := h.run.Report(engine.Report{Attempt: attempt, Outcome: engine.Succeeded}, h.now); !errors.Is(err, engine.ErrStale) {
			t.Errorf("%+v: actual %v", attempt, err)
		}
	}
	h.endTasks(engine.Lost, "a")
	h.assertStates("a=failed")
}

func TestSensor_PokesUntilWaitTimeout(t *testing.T) {
	for soft, expected := range map[bool]string{true: "s=skipped run=success", false: "s=failed run=failed"} {
		h := startRun(t, newDag(newTask("s", asSensor(time.Minute, time.Hour, soft), withRetries(5, time.Minute))))
		h.endTasks(engine.NotReady, "s")
		h.assertReason("s", "s is not ready and asks again at 2026-01-01T00:01:00Z, giving up at 2026-01-01T01:00:00Z.")
		h.advanceClock(time.Minute)
		h.endTasks(engine.Lost, "s")
		h.reportAttempt("s", engine.Report{Outcome: engine.NotReady, NotBefore: epoch.Add(10 * time.Minute)})
		h.advanceClock(8 * time.Minute)
		h.assertStates("s=up_for_reschedule")
		h.advanceClock(time.Minute)
		if s := h.records[h.parseKey("s")]; s.Try != 1 || !s.Started.Equal(epoch) || len(h.history) > 0 {
			t.Fatalf("pokes made tries: %+v", s)
		}
		h.failTasks("s")
		h.advanceClock(time.Minute)
		h.reportAttempt("s", engine.Report{Outcome: engine.NotReady, NotBefore: epoch.Add(48 * time.Hour)})
		h.restoreRun()
		h.advanceClock(49 * time.Minute)
		h.endTasks(engine.NotReady, "s")
		h.assertStates(expected)
	}
}

func TestDefer_ResumesOnWakeOrDeadline(t *testing.T) {
	hour := func(t *ir.Task) { t.Timeout = ir.Duration(time.Hour) }
	h := startRun(t, newDag(newTask("answered"), newTask("nudged"), newTask("raced"), newTask("late"), newTask("slow", hour)))
	h.startTasks("raced")
	h.run.WakeDeferred(h.parseKey("raced"), h.now)
	h.endTasks(engine.Defer, "answered", "nudged", "raced", "slow")
	h.reportAttempt("late", engine.Report{Outcome: engine.Defer, Deadline: epoch.Add(time.Minute), Message: "an approval"})
	h.assertReason("late", "late waits for an outside event (an approval), giving up at 2026-01-01T00:01:00Z.")
	h.restoreRun()
	h.advanceClock(0)
	h.assertStates("answered=deferred raced=scheduled")
	h.running[h.parseKey("answered")] = h.records[h.parseKey("answered")].Attempt()
	h.run.WakeDeferred(h.parseKey("nudged"), h.now)
	h.succeedTasks("answered", "nudged", "raced")
	h.advanceClock(time.Hour)
	h.reportAttempt("late", engine.Report{Outcome: engine.Defer, Deadline: h.now.Add(time.Minute)})
	h.assertReason("late", "late failed on try 1: still not ready after 1m.")
	h.assertReason("slow", "slow failed on try 1: timed out after 1h.")
}

func TestHooks_FireForEachOutcome(t *testing.T) {
	dag := newDag(newTask("a", withHooks, withRetries(1, 0)))
	dag.Hooks.OnSuccess = []*ir.Task{newTask("h")}
	h := startRun(t, dag)
	h.endTasks(engine.TimedOut, "a")
	h.advanceClock(0)
	h.assertStates("a=up_for_retry a:on_kill:h=scheduled a:on_retry:h=scheduled")
	h.assertReason("a", "a waits for its on_kill hook to end before it tries again.")
	h.endTasks(engine.Lost, "a:on_kill:h", "a:on_kill:h", "a:on_kill:h")
	h.failTasks("a:on_kill:h")
	h.advanceClock(time.Second)
	h.assertStates("a=up_for_retry")
	h.failTasks("a:on_kill:h")
	h.succeedTasks("a")
	h.assertStates("a:on_kill:h=failed a:on_success:h=scheduled a:on_failure:h=none run=success done=false")
	h.restoreRun()
	h.endTasks(engine.Fatal, "a:on_retry:h", "a:on_success:h", "on_success:h")
	h.assertStates("run=success done=true")
}

func TestDagFailureHook_ReceivesFailedTask(t *testing.T) {
	dag := newDag(newTask("a", allowFailure), newTask("b < z"), newTask("z"))
	dag.Hooks.OnFailure = []*ir.Task{newTask("h")}
	h := startRun(t, dag)
	h.failTasks("a", "z")
	if actual, expected := *h.records[h.parseKey("on_failure:h")].Failure, (engine.Failure{Task: "z", Index: -1, Try: 1, Error: "boom"}); !reflect.DeepEqual(actual, expected) {
		t.Errorf("actual: %+v", actual)
	}
}
