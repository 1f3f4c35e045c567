// Package dagtest runs a compiled `test` block, and reports why it fails.
//
// The run uses the real engine and scheduler, with an in-memory store and a virtual clock that advances to
// each timer. Tasks run sequentially, so a test is deterministic. `value` tasks and those marked `real` are
// executed; every other task is rendered and then stubbed. Variables, secrets and connections come only from
// the test, and only what a `real` task writes persists after it.
package dagtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/logs"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// defaultDate is the logical date if the test has no date and its dag has no start date.
const defaultDate = "2026-01-01"

// maxRunDuration is the virtual time after which a run is considered non-terminating.
const maxRunDuration = 100 * 365 * 24 * time.Hour

// Result is the outcome of a test. It passed if Failures is empty.
type Result struct {
	Failures []Failure
	// Failed lists the tasks that failed without a `fail` statement, which often explains a failure.
	Failed []FailedTask
}

// Failure is one reason for which a test fails.
type Failure struct {
	// Span is the assertion, or else the test.
	Span    ir.Span
	Message string
	// Values contains the two operands of a false comparison.
	Values []Operand
	// Reads contains the run's values that any other false assertion references.
	Reads []Operand
	Help  string
}

// Operand is an expression and its value, both as source text.
type Operand struct {
	Expression string `json:"expression"`
	Value      string `json:"value"`
}

// FailedTask is a task that failed without a `fail` statement.
type FailedTask struct {
	Task    string `json:"task"`
	Error   string `json:"error"`
	LogTail string `json:"log_tail,omitempty"`
}

// Run runs test, with the absolute path dir as the working directory of its `real` tasks. An error means an
// internal failure or that ctx is done, not that the test failed.
func Run(ctx context.Context, test *ir.Test, dir string, actions *action.Registry) (_ Result, err error) {
	t, err := newTestExecutor(test, dir)
	if err != nil {
		return Result{Failures: []Failure{{Span: test.Span, Message: err.Error()}}}, nil //nolint:nilerr // The mistake is the test's.
	}
	tempDir, err := os.MkdirTemp("", "dagc-test-")
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(tempDir)) }()
	memoryStore, err := store.OpenMemory(ctx)
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, memoryStore.Close()) }()
	err = memoryStore.Write(ctx, func(tx *store.Tx) error {
		return cmp.Or(tx.PutVersion(ctx, test.Dag, nil, t.now), tx.CreateRun(ctx, t.job.Record))
	})
	if err != nil {
		return Result{}, err
	}
	tryLogs := logs.Dir(filepath.Join(tempDir, "logs"))
	t.initWorkers(actions, tryLogs, filepath.Join(tempDir, "running"))
	loop := scheduler.New(scheduler.Config{
		Clock: t, Store: memoryStore, Vault: t.fixtures, Executor: t, Logs: tryLogs, Parallelism: scheduler.DefaultParallelism,
	})
	if err := t.runScheduler(ctx, loop); err != nil {
		return Result{}, err
	}
	return t.evaluateAssertions(ctx)
}

// newTestExecutor builds the run that test specifies.
func newTestExecutor(test *ir.Test, dir string) (*testExecutor, error) {
	dag := test.Dag
	plan, err := engine.NewPlan(dag)
	if err != nil {
		return nil, err
	}
	table, err := timetable.New(dag.Schedule)
	if err != nil {
		return nil, err
	}
	date := defaultDate
	if start := dag.Schedule.StartDate; !start.IsZero() {
		date = start.In(table.Location()).Format(time.DateOnly)
	}
	dates, err := table.ForDate(cmp.Or(test.Date, date))
	if err != nil {
		return nil, err
	}
	part, err := partition.Select(dag, test.Partition, dates.LogicalDate)
	if err != nil {
		return nil, fmt.Errorf("%w; set `partition` in the test", err)
	}
	dates = part.GetDates(dates)
	if !part.End.IsZero() {
		dates.RunAfter = part.End
	}
	suppliedParams := map[string]value.Value{}
	for name, data := range test.Params {
		if suppliedParams[name], err = value.FromJSON(data); err != nil {
			return nil, err
		}
	}
	params, err := eval.Params(dag, suppliedParams)
	if err != nil {
		return nil, err
	}
	now := dates.RunAfter.UTC()
	record := &store.Run{
		DagID: dag.ID, RunID: "test", Type: store.ManualRun, Version: dag.Hash, Created: now, Dir: dir, Timezone: dag.Schedule.Timezone,
		LogicalDate: dates.LogicalDate, IntervalStart: dates.IntervalStart, IntervalEnd: dates.IntervalEnd, RunAfter: dates.RunAfter,
		Partition: part.Name, Status: engine.Status{State: engine.RunRunning},
	}
	if len(test.Events) > 0 {
		record.Type = store.AssetRun
	} else if table.IsTimeBased() {
		record.Type = store.ScheduledRun
	}
	t := &testExecutor{test: test, now: now, fixtures: newFixtures(test)}
	for name, text := range test.Conns {
		if t.fixtures.Conns[name], err = conn.Parse(text); err != nil {
			return nil, fmt.Errorf("the connection `%s`: %w", name, err)
		}
	}
	t.job = scheduler.Job{Record: record, Engine: engine.New(plan, record.RunID, now), RunContext: scheduler.NewRunContext(dag, table, record, params)}
	t.addEvents()
	return t, nil
}

// runScheduler steps loop until the run is done or can make no further progress.
func (t *testExecutor) runScheduler(ctx context.Context, loop *scheduler.Scheduler) error {
	loop.Add(t.job)
	for end := t.now.Add(maxRunDuration); ctx.Err() == nil; {
		t.hasPendingResult = false
		next, err := loop.Step(ctx)
		switch {
		case err != nil || t.job.Engine.Status().Done:
			return cmp.Or(ctx.Err(), err)
		case t.hasPendingResult:
		case next.IsZero() || next.After(end):
			return nil
		case next.After(t.now):
			t.now = next
		}
	}
	return ctx.Err()
}

// Now implements scheduler.Clock.
func (t *testExecutor) Now() time.Time { return t.now }

// Alarm implements scheduler.Clock. Only runScheduler advances the time.
func (t *testExecutor) Alarm(time.Time) <-chan time.Time { return nil }
