package scheduler

import (
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

func newNamedDag(id string, tasks ...*ir.Task) *ir.Dag {
	dag := newDag(tasks...)
	dag.ID = id
	dag.Seal()
	return dag
}

// finishAttempts ends count attempts, the oldest first, and returns their names.
// A sensor is not ready, and is due again before the next attempt ends.
func (h *harness) finishAttempts(count int) string {
	var names []string
	for range count {
		h.stepUntilIdle()
		h.clock.now = h.clock.now.Add(time.Minute)
		h.stepUntilIdle()
		names = append(names, h.pending[0].Attempt.String())
		if h.pending[0].Task.Sensor != nil {
			h.finishAttempt(0, worker.Result{Outcome: engine.NotReady})
		} else {
			h.finishAttempt(0, succeeded)
		}
	}
	return strings.Join(names, " ")
}

func TestQueue_DagsAlternateUnderDefaultPriorities(t *testing.T) {
	for name, pool := range map[string]string{"parallelism": "", "pool": "shared"} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, map[string]int{"": 1, "shared": 8}[pool])
			h.scheduler.SetPool("shared", 1)
			// `a` has the older date and more descendants.
			a, b, c := withMapping(newBashTask("a"), "1..9"), withMapping(newBashTask("b"), "1..2"), newBashTask("c")
			a.Pool, b.Pool, c.Pool = pool, pool, pool
			h.addRun(newNamedDag("backlog", a, newBashTask("last", "a")), 0)
			h.stepUntilIdle()
			h.addRun(newNamedDag("second", b), 1)
			h.addRun(newNamedDag("third", c), 2)
			assertEqual(t, "order", h.finishAttempts(7), "a[0] a[1] b[0] c a[2] b[1] a[3]")
		})
	}
}

func TestQueue_RunsOfOneDagShareOnePosition(t *testing.T) {
	h := newHarness(t, 1)
	backlog := newDag(newBashTask("a"))
	backlog.MaxActiveTasks = 1 // Each run gets its own subqueue.
	backlog.Seal()
	for day := range 9 {
		h.addRun(backlog, day)
	}
	h.stepUntilIdle()
	h.addRun(newNamedDag("other", withMapping(newBashTask("b"), "1..2")), 20)
	assertEqual(t, "order", h.finishAttempts(6), "a a b[0] a b[1] a")
}

func TestQueue_ExplicitPriorityOverridesRoundRobin(t *testing.T) {
	h := newHarness(t, 1)
	urgent, low := newBashTask("urgent", "input"), newBashTask("low")
	urgent.PriorityWeight, low.PriorityWeight = 2, 0
	h.addRun(newNamedDag("low", low), 0)
	h.addRun(newNamedDag("default", withMapping(newBashTask("a"), "1..2"), newBashTask("b", "a"), newBashTask("c", "b"), newBashTask("d", "c")), 0)
	h.addRun(newNamedDag("urgent", withMapping(newBashTask("input"), "1..2"), urgent), 1)
	assertEqual(t, "order", h.finishAttempts(9), "input[0] input[1] urgent a[0] a[1] b c d low")
}

func TestQueue_RepeatedPokeFollowsWaitingWork(t *testing.T) {
	h := newHarness(t, 1)
	sensor := withMapping(newBashTask("s"), "1..3")
	sensor.Role = ir.RoleSensor
	sensor.Sensor = &ir.Sensor{PokeInterval: ir.Duration(time.Second), WaitTimeout: ir.Duration(24 * time.Hour)}
	h.addRun(newDag(sensor, newBashTask("after", "s"), newBashTask("work")), 0)
	assertEqual(t, "order", h.finishAttempts(8), "s[0] s[1] s[2] work s[0] s[1] s[2] s[0]")
}
