package controller_test

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/compiler"
	"dagc/runtime/engine"
	"dagc/runtime/internal/controller"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/logs"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/runtime/worker"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib"
)

var epoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func assertEqual[T comparable](t *testing.T, label string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Fatalf("%s:\n  actual %v\nexpected %v", label, actual, expected)
	}
}

// compileFile returns source as the one file of the dag directory.
func compileFile(source string) request.File {
	const path = "a.dag"
	abs := filepath.Join("/dags", path)
	result := testenv.Must(compiler.Compile([]string{abs}, compiler.Options{Actions: stdlib.Actions(), Buffers: map[string][]byte{abs: []byte(source)}}))
	if result.Diagnostics.HasErrors() {
		panic(result.Diagnostics[0].Message)
	}
	program := compiler.Program(result.Units...)
	return request.File{Path: path, Dags: program.Dags, Sources: program.Sources}
}

// pendingAttempt is an attempt that the test ends explicitly.
type pendingAttempt struct {
	*scheduler.Work
	ctx         context.Context
	done        scheduler.Done
	dag, runID  string
	isRecovered bool
}

// fixture is a real controller and store on a virtual clock. It is also the clock and the executor: it computes inline
// tasks, and adds every other attempt to pending.
type fixture struct {
	scheduler.Local
	t       *testing.T
	dir     string
	now     time.Time
	store   *store.Store
	server  *controller.Controller
	pending []pendingAttempt
	// serverCtx is cancelled to simulate a crash, when crashCountdown more calls of Now have been made.
	serverCtx      context.Context
	cancelServer   context.CancelFunc
	crashCountdown int
	// onStart, if not nil, is called for each attempt before it is added to pending.
	onStart   func(pendingAttempt)
	retention time.Duration
	// failureDagID is the dag of --on-failure, or "".
	failureDagID string
	// durable, if not nil, replaces the fixture as the executor. A recovered attempt is then not lost.
	durable scheduler.Durable
}

// TestOnPostgres repeats the tests, and the first few seeds of the simulation.
func TestOnPostgres(t *testing.T) { testdb.RerunOnPostgres(t, `./^(seed_[12]|[^s].*)$`) }

// TestOnMySQL repeats only the simulation, since each new schema is slow to create there.
func TestOnMySQL(t *testing.T) { testdb.RerunOnMySQL(t, `^TestSimulation$/^seed_[12]$`) }

func TestOnMariaDB(t *testing.T) {
	testdb.RerunOnMariaDB(t, `^TestSimulation/^seed_[34]$|ForMySQL$`)
}

func newFixture(t *testing.T, source string) *fixture {
	f := &fixture{t: t, dir: t.TempDir(), now: epoch}
	if url := testdb.NewRerunSchema(t); url != "" {
		f.store = testenv.Must(store.OpenURL(t.Context(), url))
	} else {
		f.store = testenv.Must(store.OpenMemory(t.Context()))
	}
	t.Cleanup(func() { f.store.Close() })
	f.Worker = worker.New(worker.Config{Actions: stdlib.Actions(), Logs: logs.Dir(f.dir), Dir: f.dir})
	f.restart()
	if source != "" {
		f.loadFiles(compileFile(source))
	}
	return f
}

// restart drops the server, as a crash would, and starts another.
func (f *fixture) restart() {
	f.serverCtx, f.cancelServer = context.WithCancel(f.t.Context())
	f.pending = nil
	f.crashCountdown = 0
	var executor scheduler.Executor = f
	if f.durable != nil {
		executor = f.durable
	}
	f.server = controller.New(controller.Config{
		Clock: f, Store: f.store, Vault: vault.New(f.store, f.dir), Executor: executor, Logs: logs.Dir(f.dir), Parallelism: 8, Retention: f.retention,
		FailureDagID: f.failureDagID,
	})
	f.server.Begin()
}

func (f *fixture) Now() time.Time {
	f.crashCountdown--
	if f.crashCountdown == 0 {
		f.cancelServer()
	}
	return f.now
}

func (f *fixture) Alarm(time.Time) <-chan time.Time { return nil }

func (f *fixture) addPending(ctx context.Context, work *scheduler.Work, done scheduler.Done, isRecovered bool) {
	dag, run, _ := strings.Cut(work.Key.Run, "\x00")
	h := pendingAttempt{work, ctx, done, dag, run, isRecovered}
	if f.onStart != nil {
		f.onStart(h)
	}
	f.pending = append(f.pending, h)
}

func (f *fixture) Start(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	f.addPending(ctx, work, done, false)
}

func (f *fixture) Recover(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	f.addPending(ctx, work, done, true)
}

// stepUntilIdle executes steps until nothing is due, and returns the next due time.
func (f *fixture) stepUntilIdle() time.Time {
	for range 10_000 {
		next, err := f.server.Step(f.serverCtx)
		switch {
		case f.serverCtx.Err() != nil:
			f.restart()
		case err != nil:
			f.t.Fatal(err)
		case next.IsZero() || next.After(f.now):
			return next
		}
	}
	f.t.Fatal("the server never becomes idle")
	return time.Time{}
}

func (f *fixture) advanceClock(d time.Duration) {
	f.now = f.now.Add(d)
	f.stepUntilIdle()
}

// Dispatch implements request.Dispatcher.
func (f *fixture) Dispatch(_ context.Context, actor string, req request.Request) (any, error) {
	defer f.stepUntilIdle()
	return f.server.Apply(f.serverCtx, actor, req)
}

func (f *fixture) sendRequest[R any](req request.Typed[R]) R {
	f.t.Helper()
	reply, err := request.Do(f.t.Context(), f, "alice", req)
	if err != nil {
		f.t.Fatalf("%s: %v", request.Kind(req), err)
	}
	return reply
}

func (f *fixture) loadFiles(files ...request.File) {
	f.sendRequest(request.Load{Dir: "/dags", Files: files, IsFromDagSource: true})
}

// finishAttempt ends pending[index] with outcome, unless it was stopped or lost.
func (f *fixture) finishAttempt(index int, outcome engine.Outcome) {
	h := f.pending[index]
	f.pending = slices.Delete(f.pending, index, index+1)
	if h.isRecovered && f.durable == nil {
		outcome = engine.Lost
	} else if h.ctx.Err() != nil {
		outcome = engine.Stopped
	}
	h.done(worker.Result{Outcome: outcome}, nil)
}

// finishAll lets every attempt succeed, until none starts.
func (f *fixture) finishAll() {
	for count := 0; ; count++ {
		f.stepUntilIdle()
		if len(f.pending) == 0 {
			return
		} else if count == 1000 {
			f.t.Fatalf("attempts never stop starting; the latest is of %s %s", f.pending[0].dag, f.pending[0].runID)
		}
		f.finishAttempt(0, engine.Succeeded)
	}
}

// listRuns returns a dag's runs by date.
func (f *fixture) listRuns(dag string) []store.Run {
	return testenv.Must(f.store.ListRuns(f.t.Context(), store.RunFilter{DagID: dag, Order: "logical_date"}))
}

// formatStates formats the runs of d as "02:success 03:queued", by the day of their date.
func (f *fixture) formatStates() string {
	var states []string
	for _, run := range f.listRuns("d") {
		states = append(states, run.LogicalDate.Format("02:")+string(run.Status.State))
	}
	return strings.Join(states, " ")
}

func (f *fixture) getRunRef(index int) request.RunRef {
	return request.RunRef{DagID: "d", RunID: f.listRuns("d")[index].RunID}
}

func (f *fixture) getBlockReason(ref request.RunRef, task string) string {
	return f.sendRequest(request.GetBlockReason{RunRef: ref, Key: engine.Key{Task: task, Index: engine.Unmapped}})
}
