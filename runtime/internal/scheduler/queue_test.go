package scheduler

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

// TestQueue_RespectsAllLimitsWithoutIdling ends attempts in a random order, under every kind of limit at
// once. No limit is ever exceeded, and nothing waits that could start.
func TestQueue_RespectsAllLimitsWithoutIdling(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			parallelism := 1 + random.IntN(8)
			h := newHarness(t, parallelism)
			// All tasks of a pool take the same number of slots, or a small one could rightly wait behind a large.
			sizes, slots := map[string]int{"": 1000, "p": 1 + random.IntN(3), "q": 2 + random.IntN(4)}, map[string]int{"": 1, "p": 1, "q": 2}
			h.scheduler.SetPool("p", sizes["p"])
			h.scheduler.SetPool("q", sizes["q"])
			var tasks []*ir.Task
			for i := range 5 {
				task := withMapping(newBashTask(fmt.Sprint("t", i)), fmt.Sprint("0..", random.IntN(4)))
				task.Pool, task.MaxActive, task.PriorityWeight = []string{"", "p", "q"}[random.IntN(3)], random.IntN(3), random.IntN(4)
				task.PoolSlots = slots[task.Pool]
				tasks = append(tasks, task)
			}
			dag := newDag(tasks...)
			dag.MaxActiveTasks = random.IntN(4)
			runs := map[string]int64{"run0": h.addRun(dag, 0), "run1": h.addRun(dag, 1), "run2": h.addRun(dag, 2)}

			// room reports whether the limits on a task of a run hold with extra more instances.
			isWithinLimits := func(run string, task *ir.Task, extra int) bool {
				poolSlots, taskCount, runCount := extra*task.PoolSlots, extra, extra
				for _, a := range h.pending {
					if a.Task.Pool == task.Pool {
						poolSlots += a.Task.PoolSlots
					}
					if a.Task == task {
						taskCount++
					}
					if a.Env.Context.RunID == run {
						runCount++
					}
				}
				return len(h.pending)+extra <= parallelism && poolSlots <= sizes[task.Pool] &&
					(task.MaxActive == 0 || taskCount <= task.MaxActive) && (dag.MaxActiveTasks == 0 || runCount <= dag.MaxActiveTasks)
			}
			for h.stepUntilIdle(); len(h.pending) > 0; h.stepUntilIdle() {
				for run, id := range runs {
					for _, i := range h.listInstances(id, "") {
						if task := dag.Task(i.Task); !isWithinLimits(run, task, 0) {
							t.Fatalf("a limit on %s is exceeded by %s", i.Key, h.formatPending())
						} else if i.State == engine.Scheduled && isWithinLimits(run, task, 1) {
							t.Fatalf("%s of %s waits beside %s", i.Key, run, h.formatPending())
						}
					}
				}
				for range min(1+random.IntN(3), len(h.pending)) {
					h.finishAttempt(random.IntN(len(h.pending)), succeeded)
				}
			}
			for _, id := range runs {
				assertEqual(t, "state", h.getRecord(id).Status.State, engine.RunSuccess)
			}
		})
	}
}
