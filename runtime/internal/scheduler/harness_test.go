package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib"
	"dagc/stdlib/timetable"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// virtualClock jumps to each alarm.
type virtualClock struct{ now time.Time }

func (c *virtualClock) Now() time.Time { return c.now }

func (c *virtualClock) Alarm(t time.Time) <-chan time.Time {
	c.now = t
	return time.After(0)
}

// pendingAttempt is an attempt that the test ends explicitly.
type pendingAttempt struct {
	*Work
	ctx         context.Context
	done        Done
	isRecovered bool
}

// harness is a scheduler on a virtual clock. It is also the executor: it computes inline tasks, and adds every other
// attempt to pending.
type harness struct {
	Local
	t         *testing.T
	clock     *virtualClock
	store     *store.Store
	scheduler *Scheduler
	pending   []pendingAttempt
	// getResult, if not nil, gives each attempt's result at once.
	getResult func(*Work) worker.Result
	commits   int
}

func newHarness(t *testing.T, parallelism int) *harness {
	h := &harness{t: t, clock: &virtualClock{epoch}, store: testenv.Must(store.OpenMemory(t.Context()))}
	t.Cleanup(func() { h.store.Close() })
	h.restart(parallelism)
	return h
}

// restart drops the scheduler, as a crash would.
func (h *harness) restart(parallelism int) {
	dir := h.t.TempDir()
	h.Worker = worker.New(worker.Config{Actions: stdlib.Actions(), Logs: logs.Dir(dir), Dir: dir})
	h.pending = nil
	h.scheduler = New(Config{
		Clock: h.clock, Store: h.store, Vault: vault.New(h.store, dir), Executor: h, Logs: logs.Dir(dir), Parallelism: parallelism,
	})
}

func (h *harness) Start(ctx context.Context, work *Work, done Done) {
	if h.getResult != nil {
		done(h.getResult(work), nil)
		return
	}
	h.pending = append(h.pending, pendingAttempt{work, ctx, done, false})
}

func (h *harness) Recover(ctx context.Context, work *Work, done Done) {
	h.pending = append(h.pending, pendingAttempt{work, ctx, done, true})
}

func newBashTask(id string, upstream ...string) *ir.Task {
	return &ir.Task{
		ID: id, Upstream: upstream, TriggerRule: ir.AllSuccess, PoolSlots: 1, PriorityWeight: 1,
		Action: "bash", Fields: map[string]ir.Expr{"bash": {Parts: []ir.Part{{Text: "true"}}}},
	}
}

func newValueTask(id, code string, output *ir.Type, reads ...string) *ir.Task {
	t := newBashTask(id, reads...)
	t.Action, t.Fields, t.Output, t.Needs.Tasks = "value", map[string]ir.Expr{"value": {Code: code}}, output, reads
	return t
}

func withMapping(t *ir.Task, code string) *ir.Task {
	t.Map = &ir.Mapping{Each: []ir.Expr{{Code: code}}}
	return t
}

func newDag(tasks ...*ir.Task) *ir.Dag {
	slices.SortFunc(tasks, func(a, b *ir.Task) int { return strings.Compare(a.ID, b.ID) })
	dag := &ir.Dag{ID: "d", FailOn: ir.FailOnAny, Schedule: ir.Schedule{Timezone: "UTC", Timetable: ir.TriggerTimetable}, Tasks: tasks}
	dag.Seal()
	return dag
}

// createRun records a run of dag for a day after the epoch, and returns it as a job.
func (h *harness) createRun(dag *ir.Dag, day int) Job {
	record := &store.Run{DagID: dag.ID, RunID: fmt.Sprint("run", day), Version: dag.Hash, LogicalDate: epoch.AddDate(0, 0, day), Created: epoch}
	err := h.store.Write(h.t.Context(), func(tx *store.Tx) error {
		return errors.Join(tx.PutVersion(h.t.Context(), dag, nil, epoch), tx.CreateRun(h.t.Context(), record))
	})
	if err != nil {
		h.t.Fatal(err)
	}
	return h.newJob(record, engine.New(testenv.Must(engine.NewPlan(dag)), record.RunID, h.clock.now))
}

func (h *harness) newJob(record *store.Run, run *engine.Run) Job {
	dag := run.Plan().Dag()
	return Job{
		Record: record, Engine: run, RunContext: NewRunContext(dag, testenv.Must(timetable.New(dag.Schedule)), record, nil),
		Recorded: func(Update) { h.commits++ },
	}
}

func (h *harness) addRun(dag *ir.Dag, day int) int64 {
	job := h.createRun(dag, day)
	h.scheduler.Add(job)
	return job.Record.ID
}

// restoreRun adds the stored run id to the scheduler.
func (h *harness) restoreRun(id int64) {
	ctx, record := h.t.Context(), h.getRecord(id)
	plan := testenv.Must(engine.NewPlan(testenv.Must(h.store.GetVersion(ctx, record.Version))))
	h.scheduler.Add(h.newJob(record, testenv.Must(engine.Restore(plan, record.RunID, record.Status, testenv.Must(h.store.LoadInstances(ctx, id)), h.clock.now))))
}

// stepUntilIdle executes steps until nothing is due, and returns the next due time.
func (h *harness) stepUntilIdle() time.Time {
	for {
		next := testenv.Must(h.scheduler.Step(h.t.Context()))
		if len(h.scheduler.inbox.wakeup) == 0 && (next.IsZero() || next.After(h.clock.now)) {
			return next
		}
	}
}

// finishAttempt ends pending[index] with result.
func (h *harness) finishAttempt(index int, result worker.Result) {
	h.pending[index].done(result, nil)
	h.pending = slices.Delete(h.pending, index, index+1)
}

var succeeded = worker.Result{Outcome: engine.Succeeded}

func (h *harness) formatPending() string {
	var names []string
	for _, a := range h.pending {
		names = append(names, a.Attempt.String())
	}
	return strings.Join(names, " ")
}

func (h *harness) getRecord(id int64) *store.Run {
	return testenv.Must(h.store.GetLatestRun(h.t.Context(), store.RunFilter{ID: id}))
}

func (h *harness) listInstances(id int64, task string) []store.InstanceRow {
	return testenv.Must(h.store.ListInstances(h.t.Context(), id, store.InstanceFilter{Task: task, Outputs: true}))
}

func assertEqual[T comparable](t *testing.T, label string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s: actual %v, expected %v", label, actual, expected)
	}
}
