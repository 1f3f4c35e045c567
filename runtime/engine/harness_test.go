package engine_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/spec/ir"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

type taskOption func(*ir.Task)

// newTask builds a task from spec, "id" or "id < upstream upstream". A dot in the id puts the task in a
// group.
func newTask(spec string, options ...taskOption) *ir.Task {
	id, upstream, _ := strings.Cut(spec, " < ")
	t := &ir.Task{ID: id, Upstream: strings.Fields(upstream), TriggerRule: ir.AllSuccess, PoolSlots: 1, PriorityWeight: 1}
	slices.Sort(t.Upstream)
	if dot := strings.LastIndex(id, "."); dot > 0 {
		t.Group = id[:dot]
	}
	for _, apply := range options {
		apply(t)
	}
	return t
}

func withRule(r ir.TriggerRule) taskOption { return func(t *ir.Task) { t.TriggerRule = r } }
func withRole(r ir.Role) taskOption        { return func(t *ir.Task) { t.Role = r } }
func withMapping(needs ...string) taskOption {
	return func(t *ir.Task) { t.Map = newMapping(needs...) }
}
func allowFailure(t *ir.Task) { t.AllowFailure = true }
func asTeardown(t *ir.Task)   { t.Role, t.TriggerRule = ir.RoleTeardown, ir.AllDoneSetupSuccess }

func newMapping(needs ...string) *ir.Mapping {
	return &ir.Mapping{Each: []ir.Expr{{Code: "list"}}, Needs: ir.Needs{Tasks: needs}}
}

func withRetries(count int, delay time.Duration) taskOption {
	return func(t *ir.Task) { t.Retry = ir.Retry{Count: count, Delay: ir.Duration(delay)} }
}

func asSensor(interval, timeout time.Duration, soft bool) taskOption {
	return func(t *ir.Task) {
		t.Role = ir.RoleSensor
		t.Sensor = &ir.Sensor{PokeInterval: ir.Duration(interval), WaitTimeout: ir.Duration(timeout), SoftFail: soft}
	}
}

// withHooks gives a task one hook of each kind, called h.
func withHooks(t *ir.Task) {
	h := []*ir.Task{newTask("h", withRetries(1, time.Second))}
	t.Hooks = &ir.TaskHooks{OnFailure: h, OnRetry: h, OnSuccess: h, OnKill: h}
}

func newDag(tasks ...*ir.Task) *ir.Dag {
	dag := &ir.Dag{ID: "d", FailOn: ir.FailOnAny, Schedule: ir.Schedule{Timetable: ir.TriggerTimetable, Timezone: "UTC"}, Tasks: tasks}
	slices.SortFunc(tasks, func(a, b *ir.Task) int { return strings.Compare(a.ID, b.ID) })
	for _, t := range tasks {
		if t.Group != "" && dag.Group(t.Group) == nil {
			dag.Groups = append(dag.Groups, &ir.Group{ID: t.Group})
		}
	}
	return dag
}

// mapGroup maps the group g.
func mapGroup(dag *ir.Dag, needs ...string) *ir.Dag {
	dag.Group("g").Map = newMapping(needs...)
	return dag
}

func newPlan(t testing.TB, dag *ir.Dag) *engine.Plan {
	t.Helper()
	dag.Seal()
	if err := dag.Validate(); err != nil {
		t.Fatal(err)
	}
	plan, err := engine.NewPlan(dag)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// harness simulates the scheduler and the store. It observes the run only through its effects.
type harness struct {
	t   testing.TB
	run *engine.Run
	now time.Time

	records map[engine.Key]engine.Instance
	status  engine.Status
	history []engine.TryEnd

	ready             map[engine.Key]bool
	running           map[engine.Key]engine.Attempt
	stopping          map[engine.Key]bool
	pendingExpansions map[string]bool
	timers            map[engine.Timer]bool
}

func newHarness(t testing.TB, run *engine.Run) *harness {
	h := &harness{t: t, run: run, now: epoch, records: map[engine.Key]engine.Instance{}, running: map[engine.Key]engine.Attempt{}}
	h.resetPendingEffects()
	h.commitEffects()
	return h
}

func startRun(t testing.TB, dag *ir.Dag) *harness {
	t.Helper()
	return newHarness(t, engine.New(newPlan(t, dag), "run", epoch))
}

func (h *harness) resetPendingEffects() {
	h.ready = map[engine.Key]bool{}
	h.stopping = map[engine.Key]bool{}
	h.pendingExpansions = map[string]bool{}
	h.timers = map[engine.Timer]bool{}
}

func (h *harness) commitEffects() {
	effects := h.run.TakeEffects()
	for _, record := range effects.Changed {
		h.records[record.Key] = record
	}
	if effects.Status != nil {
		h.status = *effects.Status
	}
	h.history = append(h.history, effects.Ended...)
	for _, key := range effects.Ready {
		h.ready[key] = true
	}
	for _, attempt := range effects.Stop {
		if h.running[attempt.Key] == attempt {
			h.stopping[attempt.Key] = true
		}
	}
	for _, expansion := range effects.Expand {
		h.pendingExpansions[expansion.ID] = true
	}
	for _, timer := range effects.Timers {
		h.timers[timer] = true
	}
}

// restoreRun discards everything except the records and the running attempts, and restores the run.
func (h *harness) restoreRun() {
	h.t.Helper()
	run, err := engine.Restore(h.run.Plan(), "run", h.status, slices.Collect(maps.Values(h.records)), h.now)
	h.requireNoError(err)
	h.run = run
	h.resetPendingEffects()
	h.commitEffects()
}

func (h *harness) requireNoError(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *harness) tryStart(key engine.Key) bool {
	delete(h.ready, key)
	attempt, ok := h.run.Start(key, h.now)
	if ok {
		if previous, overlaps := h.running[key]; overlaps {
			h.t.Fatalf("%+v starts while %+v runs", attempt, previous)
		}
		h.running[key] = attempt
	}
	h.commitEffects()
	return ok
}

func (h *harness) finishAttempt(key engine.Key, report engine.Report) {
	h.t.Helper()
	report.Attempt = h.running[key]
	delete(h.running, key)
	delete(h.stopping, key)
	_, err := h.run.Report(report, h.now)
	h.requireNoError(err)
	h.commitEffects()
}

// parseKey parses name in the format of Key.String. For a hook it returns the latest invocation.
func (h *harness) parseKey(name string) engine.Key {
	owner, _, hook := strings.Cut(name, "on_")
	key := engine.Key{Task: strings.TrimSuffix(owner, ":"), Index: engine.Unmapped}
	if id, index, ok := strings.Cut(key.Task, "["); ok {
		key.Task = id
		key.Index, _ = strconv.Atoi(strings.TrimSuffix(index, "]"))
	}
	for other := range h.records {
		if hook && other.String() == name && other.Hook > key.Hook {
			key = other
		}
	}
	return key
}

func (h *harness) startTasks(names ...string) {
	h.t.Helper()
	for _, name := range names {
		if key := h.parseKey(name); !h.ready[key] || !h.tryStart(key) {
			h.t.Fatalf("%s cannot start: %s", name, h)
		}
	}
}

// reportAttempt ends the attempt of the instance name, starting it first if necessary.
func (h *harness) reportAttempt(name string, report engine.Report) {
	h.t.Helper()
	if _, ok := h.running[h.parseKey(name)]; !ok {
		h.startTasks(name)
	}
	h.finishAttempt(h.parseKey(name), report)
}

func (h *harness) endTasks(outcome engine.Outcome, names ...string) {
	h.t.Helper()
	for _, name := range names {
		report := engine.Report{Outcome: outcome}
		if outcome == engine.Errored {
			report.Message = "boom"
		}
		h.reportAttempt(name, report)
	}
}

func (h *harness) succeedTasks(names ...string) { h.t.Helper(); h.endTasks(engine.Succeeded, names...) }
func (h *harness) failTasks(names ...string)    { h.t.Helper(); h.endTasks(engine.Errored, names...) }

func (h *harness) expandMapping(id string, count int, err error) {
	h.t.Helper()
	if !h.pendingExpansions[id] {
		h.t.Fatalf("%s was not requested: %s", id, h)
	}
	delete(h.pendingExpansions, id)
	h.run.ReportExpansion(id, count, err, h.now)
	h.commitEffects()
}

// advanceClock advances the clock by d, and fires the timers that are then due.
func (h *harness) advanceClock(d time.Duration) {
	h.now = h.now.Add(d)
	due := slices.SortedFunc(maps.Keys(h.timers), func(a, b engine.Timer) int { return compareKeys(a.Key, b.Key) })
	for _, timer := range due {
		if !timer.At.After(h.now) {
			delete(h.timers, timer)
			h.run.Wake(timer.Key, h.now)
		}
	}
	h.commitEffects()
}

func (h *harness) applyEvent(event func(time.Time)) {
	event(h.now)
	h.commitEffects()
}

func compareKeys(a, b engine.Key) int {
	return strings.Compare(a.String()+string(a.Hook), b.String()+string(b.Hook))
}

func (h *harness) String() string {
	var states []string
	for i := range h.run.Instances() {
		states = append(states, fmt.Sprintf("%s=%s", i.Key, i.State))
	}
	return strings.Join(states, " ")
}

// assertStates checks the stored states against states, such as "a=success b[1]=none run=failed".
func (h *harness) assertStates(states string) {
	h.t.Helper()
	for pair := range strings.FieldsSeq(states) {
		name, expected, _ := strings.Cut(pair, "=")
		actual := string(engine.None)
		if record, ok := h.records[h.parseKey(name)]; ok && record.String() == name {
			actual = string(record.State)
		}
		switch name {
		case "run":
			actual = string(h.status.State)
		case "done":
			actual = strconv.FormatBool(h.status.Done)
		}
		if actual != expected {
			h.t.Fatalf("%s is %s, expected %s: %s", name, actual, expected, h)
		}
	}
}

func (h *harness) assertReason(name, expected string) {
	h.t.Helper()
	if reason, _ := h.run.ExplainState(h.parseKey(name)); reason.String() != expected {
		h.t.Errorf("why %s:\n  actual %s\nexpected %s", name, reason, expected)
	}
}
