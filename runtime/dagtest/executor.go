package dagtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/logs"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// pokesBeforeBackoff is the number of pokes at a sensor's configured interval. The interval then doubles,
// since a week of pokes in virtual time would be slow in real time.
const pokesBeforeBackoff = 20

// testExecutor is one test in progress. It is its scheduler's clock and executor.
type testExecutor struct {
	test     *ir.Test
	job      scheduler.Job
	fixtures fixtures
	now      time.Time
	// hasPendingResult is set if the scheduler has a result to process.
	hasPendingResult bool

	// realWorker runs an action. stubWorker does everything else that a worker does, but takes the action's
	// result from stubResult.
	realWorker, stubWorker *worker.Worker
	stubResult             func(*action.Action, *action.Try) (value.Value, error)

	// mocks contains the output of each instance, or one for each iteration of its loop.
	mocks map[engine.Key][]json.RawMessage
	// latestResults contains the last attempt of each instance.
	latestResults map[engine.Key]worker.Result
	// unmockedOutputs contains, for each task, the instances that succeeded without the output that they declare.
	unmockedOutputs map[string]map[int]bool
	failures        []Failure
	// reportedTasks contains the tasks that already have a failure.
	reportedTasks map[string]bool
}

func (t *testExecutor) initWorkers(actions *action.Registry, sink logs.Sink, dir string) {
	var stubs []*action.Action
	for _, a := range actions.All() {
		stub := *a
		stub.Run = func(_ context.Context, try *action.Try) (value.Value, error) { return t.stubResult(a, try) }
		stubs = append(stubs, &stub)
	}
	t.realWorker = worker.New(worker.Config{Actions: actions, Logs: sink, Dir: dir, Now: t.Now})
	t.stubWorker = worker.New(worker.Config{Actions: action.NewRegistry(stubs...), Logs: sink, Dir: dir, Now: t.Now})
	t.mocks = map[engine.Key][]json.RawMessage{}
	t.latestResults = map[engine.Key]worker.Result{}
	t.unmockedOutputs = map[string]map[int]bool{}
	t.reportedTasks = map[string]bool{}
	for _, mock := range t.test.Mocks {
		key := engine.Key{Task: mock.Task, Index: mock.Element}
		t.mocks[key] = append(t.mocks[key], mock.Output)
	}
}

// Start implements scheduler.Executor. It runs the attempt synchronously.
func (t *testExecutor) Start(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	t.hasPendingResult = true
	done(t.Compute(ctx, work))
}

// Recover implements scheduler.Executor. A test's run has had no earlier owner.
func (t *testExecutor) Recover(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	t.Start(ctx, work, done)
}

// Compute implements scheduler.Executor.
func (t *testExecutor) Compute(ctx context.Context, work *scheduler.Work) (worker.Result, error) {
	task := *work.Task
	task.RunAsUser = "" // A test runs as its caller.
	work.Task = &task
	work.Cache = nil
	work.CrossDag = noopScheduler{}
	result, err := t.runAttempt(ctx, work)
	if key := work.Attempt.Key; key.Hook != "" && isFailure(result) { // No assertion could show it.
		t.addTaskFailure(key.Task, Failure{Message: fmt.Sprintf("the hook `%s` fails: %s", key, result.Message)})
	}
	if result.Outcome == engine.NotReady && result.NotBefore.IsZero() && work.Attempt.Poke >= pokesBeforeBackoff {
		result.NotBefore = t.now.Add(t.now.Sub(work.FirstPokeTime))
	}
	t.latestResults[work.Attempt.Key] = result
	return result, err
}

func (t *testExecutor) runAttempt(ctx context.Context, work *scheduler.Work) (worker.Result, error) {
	key, fail := work.Attempt.Key, t.findInjectedFailure(work.Attempt)
	if missingIDs := t.findMissingInputs(work); len(missingIDs) > 0 {
		return t.finishWithoutInputs(work, missingIDs, fail), nil
	}
	mock, isMocked := t.findMock(key, work.Env.Context.Iteration)
	switch {
	case fail != nil:
		result, err := t.runStubbed(ctx, work, func() (value.Value, error) { return nil, newInjectedError(fail) })
		if result.Outcome == engine.Succeeded { // A marker has no action to fail.
			result = newInjectedResult(fail, result.Rendering)
		}
		return result, err
	case isMocked:
		return t.runStubbed(ctx, work, func() (value.Value, error) { return value.FromJSON(mock) })
	case work.Task.Action == "" || work.Task.Action == "value" || key.Hook == "" && slices.Contains(t.test.Real, key.Task):
		result, err := t.realWorker.Run(ctx, &work.Workload)
		if isFailure(result) && lacksFixtures(work) {
			result.Message += " (" + fixturesHint + ")"
		}
		return result, err
	}
	return t.runUnmocked(ctx, work)
}

func isFailure(result worker.Result) bool {
	return result.Outcome == engine.Errored || result.Outcome == engine.Fatal
}

const fixturesHint = "a test has only the `vars`, `secrets` and `conns` that it sets"

func lacksFixtures(work *scheduler.Work) bool {
	needs := work.Task.Needs
	return len(needs.Vars) > len(work.Env.Vars) || len(needs.Secrets) > len(work.Env.Secrets) || len(needs.Conns) > len(work.Conns)
}

// runStubbed renders a task, and uses getResult instead of running its action.
func (t *testExecutor) runStubbed(ctx context.Context, work *scheduler.Work, getResult func() (value.Value, error)) (worker.Result, error) {
	isRunnable := false
	work.OnRendered = func(worker.Rendering) { isRunnable = true }
	t.stubResult = func(a *action.Action, try *action.Try) (value.Value, error) {
		output, err := getResult()
		if a.Simulate == nil {
			return output, err
		}
		simulationErr := a.Simulate(try, output)
		isRunnable = simulationErr == nil || errors.As(simulationErr, new(action.Skip))
		return output, cmp.Or(simulationErr, err)
	}
	result, err := t.stubWorker.Run(ctx, &work.Workload)
	if key := work.Attempt.Key; !isRunnable && result.Outcome != engine.WhenFalse {
		failure := Failure{Message: fmt.Sprintf("`%s` could not run: %s", key, result.Message)}
		if lacksFixtures(work) {
			failure.Help = fixturesHint
		}
		t.addTaskFailure(key.Task, failure)
	}
	return result, err
}

// runUnmocked stubs a task that the test does not mention.
func (t *testExecutor) runUnmocked(ctx context.Context, work *scheduler.Work) (worker.Result, error) {
	key, task, untypedTask := work.Attempt.Key, work.Task, *work.Task
	untypedTask.Output = nil
	untypedTask.Role = ""
	untypedTask.Expect = slices.DeleteFunc(slices.Clone(task.Expect), eval.ReadsOutput)
	if x := task.OutletPartition; x != nil && eval.ReadsOutput(*x) {
		untypedTask.OutletPartition = nil
	}
	work.Task = &untypedTask
	result, err := t.runStubbed(ctx, work, func() (value.Value, error) { return nil, nil })
	switch {
	case result.Outcome != engine.Succeeded || key.Hook != "":
	case task.Role == ir.RoleBranch || task.Role == ir.RoleShortCircuit:
		result.Outcome = engine.Fatal
		result.Message = errNotMocked.Error()
		t.reportMissingMock(task.ID, "the run needs the answer of")
	case task.Output != nil:
		if t.unmockedOutputs[key.Task] == nil {
			t.unmockedOutputs[key.Task] = map[int]bool{}
		}
		t.unmockedOutputs[key.Task][key.Index] = true
	}
	return result, err
}

// addTaskFailure adds failure, unless one was already added for task.
func (t *testExecutor) addTaskFailure(task string, failure Failure) {
	failure.Span = t.test.Span
	if !t.reportedTasks[task] {
		t.failures = append(t.failures, failure)
		t.reportedTasks[task] = true
	}
}
