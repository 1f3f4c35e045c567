package agent_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"dagc/compiler"
	"dagc/runtime/cluster"
	"dagc/runtime/cluster/agent"
	"dagc/runtime/cluster/executor"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/worker"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// fixture is a server with an embedded NATS. It and its workers run in the test's process, where the race detector
// covers them.
type fixture struct {
	t                *testing.T
	log              *slog.Logger
	dagDir, stateDir string
	svc              *service.Service
	serverURL        *url.URL
	server           atomic.Pointer[cluster.Server]
	stopServer       func()
	// isStandalone is set if the server runs the tasks itself.
	isStandalone bool
	// reportHandler, if it is not nil, receives the reports instead of the server.
	reportHandler http.HandlerFunc
}

// newFixture starts a server for source, which must declare the dag d.
func newFixture(t *testing.T, source string) *fixture {
	f := openFixture(t, source)
	f.startListening()
	return f
}

// openFixture is newFixture without a server.
func openFixture(t *testing.T, source string) *fixture {
	t.Parallel()
	f := &fixture{t: t, log: slog.New(slog.DiscardHandler), dagDir: t.TempDir(), stateDir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(f.dagDir, "d.dag"), []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	f.svc = testenv.Must(service.Open(t.Context(), home.Home{Dir: f.stateDir, Database: testdb.NewRerunSchema(t)}))
	t.Cleanup(func() { f.svc.Close() })
	return f
}

func (f *fixture) startListening() {
	f.startServer()
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == protocol.ReportPath && f.reportHandler != nil {
			f.reportHandler(w, r)
		} else {
			f.server.Load().ServeHTTP(w, r)
		}
	}))
	f.t.Cleanup(listener.Close)
	f.t.Cleanup(func() { f.stopServer() })
	f.serverURL = testenv.Must(url.Parse(listener.URL))
}

// staticSource is a dag source that sends one load request, and then closes done.
type staticSource struct {
	load request.Load
	done chan struct{}
}

func (s staticSource) Watch(ctx context.Context, dispatcher request.Dispatcher, onLoaded func()) error {
	defer close(s.done)
	defer onLoaded()
	_, err := request.Do(ctx, dispatcher, "", s.load)
	return err
}

func (f *fixture) compileSource() []*compiler.Unit {
	result := testenv.Must(compiler.Compile([]string{filepath.Join(f.dagDir, "d.dag")}, compiler.Options{Actions: newTestActions()}))
	if result.Diagnostics.HasErrors() {
		f.t.Fatal(result.Diagnostics[0].Message)
	}
	return result.Units
}

func (f *fixture) startServer() {
	files := []request.File{{Path: "d.dag", Dags: compiler.Program(f.compileSource()...).Dags}}
	source := staticSource{request.Load{Dir: f.dagDir, Files: files}, make(chan struct{})}
	config := cluster.Config{
		Serve:    service.ServeConfig{DagSource: source, Actions: newTestActions(), Log: f.log},
		Workers:  &cluster.Workers{Home: f.stateDir, Dags: f.dagDir},
		TryLease: executor.DefaultLease,
	}
	if f.isStandalone {
		config.Workers = nil
	}
	server := testenv.Must(cluster.New(f.t.Context(), f.svc, config))
	f.server.Store(server)
	// The server must outlive the test's context, so that the workers can deregister.
	ctx, cancel := context.WithCancel(context.Background())
	serveResult := make(chan error, 1)
	go func() { serveResult <- server.Serve(ctx) }()
	f.stopServer = sync.OnceFunc(func() {
		cancel()
		if err := <-serveResult; err != nil {
			f.t.Error(err)
		}
	})
	select {
	case <-source.done:
	case err := <-serveResult:
		f.t.Fatal("the server stopped before it loaded the dag:", err)
	}
}

// startWorker runs a worker until drain is called or the test ends. result receives its error.
func (f *fixture) startWorker(name string) (drain func(), result <-chan error) {
	member := &agent.Member{
		Client: agent.NewClient([]*url.URL{f.serverURL}, nil, f.log),
		Status: protocol.WorkerStatus{Name: name, Queue: "default", Process: name, Slots: 3, Kind: "process"},
		Token:  testenv.Must(f.svc.Auth().CreateJoinToken(f.t.Context(), "default")),
	}
	runner := agent.NewRunner(worker.Config{Dir: f.t.TempDir(), Actions: newTestActions()}, "")
	ctx, drain := context.WithCancel(f.t.Context())
	serveResult := make(chan error, 1)
	go func() {
		defer close(serveResult)
		serveResult <- member.Serve(ctx, nil, func(attempt string) { runner.ClaimAndRun(f.t.Context(), member, attempt) })
	}()
	f.t.Cleanup(func() {
		if err := <-serveResult; err != nil {
			f.t.Errorf("worker %s: %v", name, err)
		}
	})
	return drain, serveResult
}

func (f *fixture) triggerRun() request.RunRef {
	return testenv.Must(request.Do(f.t.Context(), f.svc, "", request.Trigger{DagID: "d"}))
}

// waitUntil polls condition, because a log upload publishes no event.
func (f *fixture) waitUntil(description string, condition func() bool) {
	f.t.Helper()
	for timeout := time.After(time.Minute); !condition(); {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-timeout:
			f.t.Fatal("timed out waiting for", description)
		}
	}
}

func (f *fixture) waitForRunState(runRef request.RunRef, state engine.RunState) (run *service.Run) {
	f.t.Helper()
	f.waitUntil("the run state "+string(state), func() bool {
		run = testenv.Must(f.svc.FindRun(f.t.Context(), runRef.DagID, runRef.RunID))
		return run.State == state
	})
	return run
}

// readLog returns the log of the latest try of a task, or "" if the task has not started.
func (f *fixture) readLog(run *service.Run, taskID string) string {
	task, err := f.svc.Instances().FindTask(f.t.Context(), run, taskID)
	var text strings.Builder
	if err != nil || f.svc.Logs().WriteLog(f.t.Context(), &text, run, task, service.LogRequest{}) != nil {
		return ""
	}
	return text.String()
}

func (f *fixture) readFile(name string) string {
	return string(testenv.Must(os.ReadFile(filepath.Join(f.dagDir, name))))
}

func (f *fixture) writeFile(name string) {
	if err := os.WriteFile(filepath.Join(f.dagDir, name), nil, 0o644); err != nil {
		f.t.Fatal(err)
	}
}
