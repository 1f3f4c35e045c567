package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"dagc/runtime/engine"
	"dagc/spec/conformance"
)

func TestGraphs_MatchAirflow(t *testing.T) {
	for _, c := range conformance.ReadGraphCases(t) {
		reports := map[string]engine.Report{}
		for _, task := range c.Tasks {
			outcome := map[string]engine.Outcome{"success": engine.Succeeded, "failed": engine.Errored, "skipped": engine.SelfSkip}[task.Outcome]
			reports[task.ID] = engine.Report{Outcome: outcome, Choice: task.Follow, Halt: task.ShortCircuit != nil && *task.ShortCircuit}
		}
		plan := newPlan(t, c.Dag())
		// Order 0 ends the first running task each time, order 1 the last, and the others a random one.
		for order := range 8 {
			random := rand.New(rand.NewPCG(uint64(order), 1))
			h := newHarness(t, engine.New(plan, "run", epoch))
			for !h.status.Done {
				for _, key := range slices.Collect(maps.Keys(h.ready)) {
					h.tryStart(key)
				}
				running := slices.SortedFunc(maps.Keys(h.running), compareKeys)
				key := running[[]int{0, len(running) - 1, random.IntN(len(running))}[min(order, 2)]]
				h.finishAttempt(key, reports[key.Task])
				if order == 2 {
					h.restoreRun()
				}
			}
			actual := map[string]string{}
			for key, record := range h.records {
				actual[key.Task] = string(record.State)
			}
			if !maps.Equal(actual, c.Expect.Tasks) || string(h.status.State) != c.Expect.Run {
				t.Errorf("order %d:\n  actual %s %v\nexpected %s %v\n%s", order, h.status.State, actual, c.Expect.Run, c.Expect.Tasks, c.Source())
				break
			}
		}
	}
}

func TestTriggerRules_MatchAirflow(t *testing.T) {
	for _, c := range conformance.ReadCases[conformance.RuleCase](t, "trigger_rules") {
		subject := newTask("t", withRule(c.TriggerRule))
		dag := newDag(subject)
		var records []engine.Instance
		for n, state := range c.Upstream {
			id := fmt.Sprint("u", n)
			dag.Tasks = append(dag.Tasks, newTask(id))
			subject.Upstream = append(subject.Upstream, id)
			records = append(records, engine.Instance{Task: id, Index: engine.Unmapped, State: engine.State(state)})
		}
		run, err := engine.Restore(newPlan(t, dag), "run", engine.Status{State: engine.RunRunning}, records, epoch)
		if err != nil {
			t.Fatal(err)
		}
		expected := map[string]engine.State{"run": engine.Scheduled, "wait": engine.None, "skipped": engine.Skipped, "upstream_failed": engine.UpstreamFailed}
		if actual := run.TaskState("t"); actual != expected[c.Expect] {
			t.Errorf("%s after %v: actual %s, expected %s", c.TriggerRule, c.Upstream, actual, c.Expect)
		}
	}
}
