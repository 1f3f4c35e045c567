package engine_test

import (
	"errors"
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

var seedCount = flag.Int("seeds", 500, "how many random runs to simulate")

// newRandomDag makes a dag of every kind of task. The tasks g.* form a mapped group over t0.
func newRandomDag(random *rand.Rand) *ir.Dag {
	tasks := []*ir.Task{newTask("t0")}
	for n := 1; n < 3+random.IntN(9); n++ {
		t := newTask(fmt.Sprint([]string{"t", "t", "g.t"}[random.IntN(3)], n))
		for _, earlier := range tasks {
			if random.IntN(3) == 0 || earlier.ID == "t0" && t.Group != "" {
				t.Upstream = append(t.Upstream, earlier.ID)
			}
		}
		slices.Sort(t.Upstream)
		if random.IntN(2) == 0 {
			t.TriggerRule = ir.TriggerRules[random.IntN(len(ir.TriggerRules))]
		}
		roles := []taskOption{withRole(ir.RoleBranch), withRole(ir.RoleShortCircuit), withRole(ir.RoleSetup), asTeardown, asSensor(time.Minute, 3*time.Minute, n%2 == 0)}
		if pick := random.IntN(2 * len(roles)); pick < len(roles) {
			roles[pick](t)
		}
		for _, applyOption := range []taskOption{withHooks, allowFailure, withRetries(2, time.Minute)} {
			if random.IntN(4) == 0 {
				applyOption(t)
			}
		}
		if t.Group == "" && random.IntN(5) == 0 {
			withMapping(t.Upstream[:min(1, len(t.Upstream))]...)(t)
		}
		if n%2 == 0 {
			t.Needs.Tasks = t.Upstream
		} else { // It reads the parents of its parents.
			for _, earlier := range tasks {
				if slices.Contains(t.Upstream, earlier.ID) {
					t.Needs.Tasks = append(t.Needs.Tasks, earlier.Upstream...)
				}
			}
			t.Needs.Tasks = slices.Compact(slices.Sorted(slices.Values(t.Needs.Tasks)))
		}
		tasks = append(tasks, t)
	}
	dag := newDag(tasks...)
	if dag.Group("g") != nil {
		mapGroup(dag, "t0")
	}
	if random.IntN(3) == 0 {
		dag.Timeout = ir.Duration(5 * time.Minute)
		dag.Deadline = ir.Duration(2 * time.Minute)
		dag.Hooks = ir.DagHooks{OnFailure: []*ir.Task{newTask("h")}, OnSuccess: []*ir.Task{newTask("h")}, OnDeadline: []*ir.Task{newTask("h")}}
	}
	return dag
}

// simulation applies random events to a run, and checks its invariants after each.
type simulation struct {
	*harness
	random *rand.Rand
	newDag func(*rand.Rand) *ir.Dag
	// lastReports contains the latest report of each instance.
	lastReports map[engine.Key]engine.Report
	// remainingEdits is the number of user edits still to apply.
	remainingEdits int
	// hasCleared is true once a Clear has reset an instance.
	hasCleared bool
	// inputsByReader contains, for each instance, the records that its latest attempt read.
	inputsByReader map[engine.Key]map[engine.Key]engine.Instance
}

func (s *simulation) runStep() {
	if len(s.pendingExpansions) > 0 {
		id := slices.Min(slices.Collect(maps.Keys(s.pendingExpansions)))
		sum := fnv.New32()
		fmt.Fprint(sum, id, s.remainingEdits)
		count := int(sum.Sum32() % 7)
		s.expandMapping(id, count%4, map[int]error{6: errors.New("no list")}[count])
		return
	}
	ready := slices.DeleteFunc(slices.SortedFunc(maps.Keys(s.ready), compareKeys), func(key engine.Key) bool {
		return s.records[key].State != engine.Scheduled || s.status.Stop == engine.ByInterrupt && key.Hook.Kind() != engine.OnKill
	})
	running := slices.SortedFunc(maps.Keys(s.running), compareKeys)
	switch pick := s.random.IntN(len(ready) + len(running) + 1); {
	case s.remainingEdits > 0 && (s.status.Done || s.random.IntN(12) == 0):
		s.remainingEdits--
		s.applyRandomEdit()
	case pick < len(ready):
		s.checkRule(ready[pick])
		s.checkRepeatedGroups(ready[pick])
		s.recordInputs(ready[pick])
		if !s.tryStart(ready[pick]) {
			s.t.Fatalf("%s is scheduled but cannot start", ready[pick])
		}
	case pick < len(ready)+len(running):
		key := running[pick-len(ready)]
		s.lastReports[key] = s.pickOutcome(key)
		s.finishAttempt(key, s.lastReports[key])
	default:
		s.advanceClock(time.Minute)
	}
}

func (s *simulation) pickOutcome(key engine.Key) engine.Report {
	t := s.run.Plan().Task(key)
	outcomes := []engine.Outcome{engine.Errored, engine.Errored, engine.Fatal, engine.SelfSkip, engine.TimedOut, engine.Lost, engine.Defer}
	report := engine.Report{Outcome: engine.Succeeded, Halt: s.random.IntN(2) == 0, Deadline: s.now.Add(2 * time.Minute)}
	switch pick := s.random.IntN(3 * len(outcomes)); {
	case s.stopping[key] && pick%4 > 0:
		report.Outcome = engine.Stopped
	case pick < len(outcomes):
		report.Outcome = outcomes[pick]
	case t.Sensor != nil && pick%2 == 0:
		report.Outcome = engine.NotReady
	}
	for _, child := range s.run.Plan().Dag().Tasks {
		if slices.Contains(child.Upstream, key.Task) && s.random.IntN(2) == 0 {
			report.Choice = append(report.Choice, child.ID)
		}
	}
	return report
}

func (s *simulation) applyRandomEdit() {
	instances := slices.DeleteFunc(slices.Collect(s.run.Instances()), func(i engine.Instance) bool { return i.Hook != "" })
	selected := instances[s.random.IntN(len(instances))]
	targets := []engine.Target{{ID: selected.Task, Index: engine.Unmapped}}
	if _, live := slices.BinarySearchFunc(slices.Collect(s.run.Elements(selected.Task)), selected.Index,
		func(i engine.Instance, index int) int { return i.Index - index }); live && s.random.IntN(2) == 0 {
		targets[0].Index = selected.Index
	}
	var err error
	switch pick := s.random.IntN(8); pick {
	case 0:
		s.run.Cancel(s.now)
	case 1:
		s.run.Interrupt(s.now)
	case 2:
		targets = targets[:s.remainingEdits%2] // An empty list marks the whole run.
		_, err = s.run.Mark(targets, []engine.State{engine.Success, engine.Failed}[s.random.IntN(2)], s.now)
	case 3:
		clear(s.running)
		clear(s.stopping)
		err = s.run.Resume(newPlan(s.t, s.mutateDag()), nil, s.now)
	default:
		selection := engine.Selection{Targets: targets, Downstream: pick > 4, Upstream: pick == 5, OnlyFailed: pick == 6}
		preview, _ := s.run.PreviewClear(selection)
		var cleared []engine.Key
		cleared, err = s.run.Clear(selection, s.now)
		s.hasCleared = s.hasCleared || len(cleared) > 0
		if !slices.Equal(preview, cleared) {
			s.t.Fatalf("the preview was %v, but %v were cleared", preview, cleared)
		}
	}
	s.requireNoError(err)
	s.commitEffects()
}

// mutateDag returns the run's dag or, half of the time, a new random dag that shares some task ids.
func (s *simulation) mutateDag() *ir.Dag {
	if s.random.IntN(2) == 0 {
		return s.newDag(s.random)
	}
	return s.run.Plan().Dag()
}

// checkRule verifies, from the records, that the trigger rule of key allows its first try to start.
func (s *simulation) checkRule(key engine.Key) {
	plan := s.run.Plan()
	if key.Hook != "" || !s.records[key].Started.IsZero() {
		return
	}
	n := map[engine.State]int{}
	total := 0
	t := plan.Task(key)
	for _, id := range t.Upstream {
		for upstream := range s.run.Elements(id) {
			if !s.isOtherElement(key, upstream.Key) {
				n[upstream.State]++
				total++
			}
		}
	}
	ok := n[engine.Success]
	skipped := n[engine.Skipped]
	failed := n[engine.Failed] + n[engine.UpstreamFailed]
	done := ok+skipped+failed == total
	allowed := map[ir.TriggerRule]bool{
		ir.AllSuccess: ok == total, ir.AllFailed: failed == total, ir.AllSkipped: skipped == total,
		ir.AllDone: done, ir.AllDoneSetupSuccess: done, ir.AllDoneMinOneSuccess: done && ok > 0 && skipped == 0,
		ir.OneSuccess: ok > 0, ir.OneFailed: failed > 0, ir.OneDone: ok+n[engine.Failed] > 0,
		ir.NoneFailed: done && failed == 0, ir.NoneFailedMinOneSuccess: done && failed == 0 && ok > 0,
		ir.NoneSkipped: done && skipped == 0, ir.Always: true,
	}
	if total > 0 && !allowed[t.TriggerRule] {
		s.t.Fatalf("%s starts under %s after %v", key, t.TriggerRule, n)
	}
	for _, setup := range plan.Dag().Tasks {
		if !needsSetup(plan.Dag(), t, setup) {
			continue
		}
		for upstream := range s.run.Elements(setup.ID) {
			if upstream.State != engine.Success && !s.isOtherElement(key, upstream.Key) {
				s.t.Fatalf("%s starts while its setup %s is %s", key, upstream.Key, upstream.State)
			}
		}
	}
}

// needsSetup is Airflow's definition of an indirect setup that must succeed before a task runs.
func needsSetup(dag *ir.Dag, t, setup *ir.Task) bool {
	var isDescendant func(t, ancestor *ir.Task) bool
	isDescendant = func(t, ancestor *ir.Task) bool {
		return slices.ContainsFunc(t.Upstream, func(id string) bool { return id == ancestor.ID || isDescendant(dag.Task(id), ancestor) })
	}
	if setup.Role != ir.RoleSetup || t.Role == ir.RoleTeardown || t.TriggerRule == ir.Always || slices.Contains(t.Upstream, setup.ID) || !isDescendant(t, setup) {
		return false
	}
	teardowns := slices.DeleteFunc(slices.Clone(dag.Tasks), func(other *ir.Task) bool {
		return other.Role != ir.RoleTeardown || !slices.Contains(other.Upstream, setup.ID)
	})
	return len(teardowns) == 0 || slices.ContainsFunc(teardowns, func(teardown *ir.Task) bool { return isDescendant(teardown, t) })
}

func (s *simulation) checkRecords() {
	if s.status != s.run.Status() {
		s.t.Fatalf("the stored status is %+v, not %+v", s.status, s.run.Status())
	}
	for live := range s.run.Instances() {
		if stored, ok := s.records[live.Key]; (ok || live.State != engine.None) && !reflect.DeepEqual(stored, live) {
			s.t.Fatalf("the store has %+v, not %+v", stored, live)
		}
		if s.status.Done && s.status.Stop != engine.ByInterrupt && !live.State.IsTerminal() {
			s.t.Fatalf("the run is done, but %s is %s", live.Key, live.State)
		}
		reason, _ := s.run.ExplainState(live.Key)
		if text := reason.String(); strings.Contains(text, "  ") || strings.Contains(text, " ,") || strings.Contains(text, "0001") {
			s.t.Fatalf("a reason has a gap: %s", text)
		}
	}
}

// checkOutline verifies that the run returns the same results without the records of elements that succeeded
// with no Detail.
func (s *simulation) checkOutline() {
	records := slices.DeleteFunc(slices.Collect(maps.Values(s.records)), func(i engine.Instance) bool {
		return i.Index >= 0 && i.Hook == "" && i.State == engine.Success && reflect.ValueOf(i.Detail).IsZero()
	})
	outline, err := engine.RestoreOutline(s.run.Plan(), "run", s.status, records, s.now)
	s.requireNoError(err)
	answers := func(run *engine.Run) (all []string) {
		for i := range run.Instances() {
			reason, _ := run.ExplainState(i.Key)
			targets := []engine.Target{{ID: i.Task, Index: i.Index}}
			cleared, _ := run.PreviewClear(engine.Selection{Targets: targets, Downstream: true, OnlyFailed: i.Index%2 == 0})
			marked, _ := run.PreviewMark(targets, engine.Success)
			all = append(all, fmt.Sprint(reason, cleared, marked))
		}
		slices.Sort(all) // Hooks come in the order of their records.
		return all
	}
	if diff := cmp.Diff(answers(s.run), answers(outline)); diff != "" {
		s.t.Fatalf("the outline differs:\n%s", diff)
	}
}

// snapshot is the content of the store.
type snapshot struct {
	Status  engine.Status
	Records map[engine.Key]engine.Instance
}

// simulateRun runs seed to completion, restoring the run after each event if restore is true, and returns
// the store's snapshot after each event.
func simulateRun(t *testing.T, newDag func(*rand.Rand) *ir.Dag, seed uint64, restore bool) (trace []snapshot) {
	random := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{harness: startRun(t, newDag(random)), random: random, newDag: newDag, remainingEdits: random.IntN(4)}
	isEdited := s.remainingEdits > 0
	s.lastReports = map[engine.Key]engine.Report{}
	s.inputsByReader = map[engine.Key]map[engine.Key]engine.Instance{}
	for steps := 0; !s.status.Done || s.remainingEdits > 0; steps++ {
		if steps > 2000 {
			t.Fatalf("the run does not end: %+v %s", s.status, s)
		}
		s.runStep()
		s.checkRecords()
		if s.status.IsComplete() && !restore {
			s.checkInputsAreCurrent()
			s.checkOutline()
		}
		if restore {
			s.restoreRun()
		}
		if len(s.pendingExpansions) == 0 { // A stale expansion request takes a step, but changes nothing.
			trace = append(trace, snapshot{s.status, maps.Clone(s.records)})
		}
	}
	if !isEdited && s.status.Stop == "" {
		s.checkRepetitions()
	}
	tries := map[engine.Key]int{}
	for _, end := range s.history {
		tries[end.Key]++
		if end.Try != tries[end.Key] {
			t.Fatalf("%s ends try %d, expected try %d", end.Key, end.Try, tries[end.Key])
		}
	}
	return trace
}

func TestRestore_DoesNotChangeRandomRuns(t *testing.T) { checkRandomRuns(t, newRandomDag, *seedCount) }

func checkRandomRuns(t *testing.T, newDag func(*rand.Rand) *ir.Dag, count int) {
	for seed := range uint64(count) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			original := simulateRun(t, newDag, seed, false)
			restored := simulateRun(t, newDag, seed, true)
			for step := range min(len(original), len(restored)) {
				if !reflect.DeepEqual(original[step], restored[step]) {
					t.Fatalf("the runs diverge at step %d:\n%s", step, cmp.Diff(original[step], restored[step]))
				}
			}
		})
	}
}
