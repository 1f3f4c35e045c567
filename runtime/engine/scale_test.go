package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

// newLayeredDag returns count layers of width tasks, each downstream of all tasks of the previous layer.
func newLayeredDag(count, width int, options ...taskOption) *ir.Dag {
	var tasks []*ir.Task
	var upstreamIDs []string
	for layer := range count {
		var ids []string
		for n := range width {
			t := newTask(fmt.Sprintf("t%07d", layer*width+n), options...)
			t.Upstream = upstreamIDs
			tasks = append(tasks, t)
			ids = append(ids, t.ID)
		}
		upstreamIDs = ids
	}
	return newDag(tasks...)
}

// newScalingDags returns dags on which a naive engine is quadratic, each with about n instances or edges.
func newScalingDags(n int) map[string]*ir.Dag {
	return map[string]*ir.Dag{
		"chain":          newLayeredDag(n, 1),
		"fan":            newLayeredDag(1, n),
		"dense":          newLayeredDag(n/10_000+1, 100),
		"short circuits": newLayeredDag(n, 1, withRole(ir.RoleShortCircuit)),
		"setups":         newLayeredDag(n, 1, withRole(ir.RoleSetup)),
		"maps":           newDag(newTask("a", withMapping()), newTask("b < a", withMapping(), withRule(ir.OneSuccess)), newTask("c < a b")),
		"group":          mapGroup(newDag(newTask("g.a", withRole(ir.RoleShortCircuit)), newTask("g.b < g.a"), newTask("c < g.b"))),
	}
}

// runToCompletion makes every task succeed, and returns the number of executed instances.
func runToCompletion(t testing.TB, plan *engine.Plan, elements int) (executedCount int) {
	run := engine.New(plan, "run", epoch)
	for !run.Status().Done {
		effects := run.TakeEffects()
		for _, expansion := range effects.Expand {
			run.ReportExpansion(expansion.ID, elements, nil, epoch)
		}
		for _, key := range effects.Ready {
			plan.Priority(key)
			attempt, _ := run.Start(key, epoch)
			if _, err := run.Report(engine.Report{Attempt: attempt, Outcome: engine.Succeeded}, epoch); err != nil {
				t.Fatal(err)
			}
			executedCount++
		}
	}
	return executedCount
}

func TestRun_CompletesLargeDags(t *testing.T) {
	const n = 20_000
	expected := map[string]int{"chain": n, "fan": n, "dense": 300, "short circuits": n, "setups": n, "maps": 2*n + 1, "group": 2*n + 1}
	for name, dag := range newScalingDags(n) {
		plan, err := engine.NewPlan(dag)
		if err != nil {
			t.Fatal(err)
		}
		if executedCount := runToCompletion(t, plan, n); executedCount != expected[name] {
			t.Errorf("%s: %d instances ran, expected %d", name, executedCount, expected[name])
		}
	}
}

func BenchmarkRun(b *testing.B) {
	for _, n := range []int{10_000, 100_000} {
		for name, dag := range newScalingDags(n) {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					plan, _ := engine.NewPlan(dag)
					runToCompletion(b, plan, n)
				}
			})
		}
	}
}

func TestPriority_CountsEachDescendantOnce(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var tasks []*ir.Task
		ancestors := map[string]map[string]bool{}
		for _, n := range random.Perm(40) {
			spec := fmt.Sprintf("t%d < ", n)
			upstreamIDs := map[string]bool{fmt.Sprint("t", n): true}
			for _, earlier := range tasks {
				if random.IntN(12) == 0 {
					spec += earlier.ID + " "
					for id := range ancestors[earlier.ID] {
						upstreamIDs[id] = true
					}
				}
			}
			tasks = append(tasks, newTask(spec, func(t *ir.Task) { t.PriorityWeight, ancestors[t.ID] = random.IntN(20)-5, upstreamIDs }))
		}
		plan := newPlan(t, newDag(tasks...))
		for _, a := range tasks {
			expected := 0
			for _, b := range tasks {
				if ancestors[b.ID][a.ID] {
					expected += b.PriorityWeight
				}
			}
			if actual := plan.Priority(engine.Key{Task: a.ID}); actual != expected {
				t.Fatalf("seed %d: %s has priority %d, expected %d", seed, a.ID, actual, expected)
			}
		}
	}
}
