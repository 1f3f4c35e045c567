package worker_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/python"
	"dagc/stdlib/actions/shell"
	"dagc/stdlib/actions/valueaction"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// testReporter is the common interface of testing.T and rapid.T.
type testReporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// fixture is a worker with temporary directories.
type fixture struct {
	*worker.Worker
	dir           string
	logs          logs.Dir
	now           time.Time
	workloadCount int
	// interpreter is the `interpreter` of Python tasks, or "" for the default.
	interpreter string
}

func newFixture(t testing.TB, extra ...*action.Action) *fixture {
	return newFixtureIn(t.TempDir(), t.TempDir(), extra...)
}

func newFixtureIn(state, dir string, extra ...*action.Action) *fixture {
	r := &fixture{dir: dir, logs: logs.Dir(filepath.Join(state, "logs")), now: time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)}
	r.Worker = worker.New(worker.Config{
		Actions: action.NewRegistry(valueaction.Value(), shell.Bash(), shell.Exec(), python.Body(), python.Callable()).With(extra...),
		Logs:    r.logs, Dir: filepath.Join(state, "running"), DataDir: filepath.Join(state, "data"),
		GracePeriod: 200 * time.Millisecond,
		Now:         func() time.Time { return r.now },
	})
	return r
}

// newWorkload returns a workload for the action name, whose key is set to x. output may be nil.
func (r *fixture) newWorkload(name string, x ir.Expr, output *ir.Type) *worker.Workload {
	r.workloadCount++
	fields := map[string]ir.Expr{name: x}
	if r.interpreter != "" && strings.HasPrefix(name, "python") {
		fields["interpreter"] = eval.ConstExpr(r.interpreter)
	}
	return &worker.Workload{
		Key:  logs.Key{Run: "run", Task: "t", MapIndex: -1, Try: r.workloadCount},
		Task: &ir.Task{ID: "t", Action: name, Fields: fields, Output: output},
		Dir:  r.dir,
		Env: eval.Env{Context: eval.Context{
			DagID: "d", TaskID: "t", MapIndex: -1, Timezone: "Europe/Paris", Params: map[string]value.Value{},
			LogicalDate: time.Date(2026, 3, 1, 1, 0, 0, 0, time.UTC),
		}},
	}
}

func (r *fixture) newBashWorkload(script string, output *ir.Type) *worker.Workload {
	return r.newWorkload("bash", parseTemplate(script), output)
}

func (r *fixture) newPythonWorkload(body string, output *ir.Type) *worker.Workload {
	return r.newWorkload("python", eval.ConstExpr(body), output)
}

// runExpecting runs workload, asserts that its outcome is expected, and returns its result and log.
func (r *fixture) runExpecting(t testReporter, workload *worker.Workload, expected engine.Outcome) (worker.Result, string) {
	t.Helper()
	result, err := r.Run(context.Background(), workload)
	var log strings.Builder
	if err == nil {
		_, err = logs.Copy(&log, r.logs, workload.Key, 0)
	}
	if err != nil || result.Outcome != expected {
		t.Fatalf("outcome %v (%s), expected %v; error %v; log:\n%.2000s", result.Outcome, result.Message, expected, err, log.String())
	}
	return result, log.String()
}

// parseTemplate parses text with {{ code }} interpolations.
func parseTemplate(text string) (x ir.Expr) {
	for {
		before, remainder, found := strings.Cut(text, "{{ ")
		x.Parts = append(x.Parts, ir.Part{Text: before})
		if !found {
			return x
		}
		var interpolation ir.Expr
		interpolation.Code, text, _ = strings.Cut(remainder, " }}")
		x.Parts = append(x.Parts, ir.Part{Interpolation: &interpolation})
	}
}

func newCodeExpr(source string) ir.Expr { return ir.Expr{Code: source} }

func assertEqual[T comparable](t testReporter, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Fatalf("actual   %#v\nexpected %#v", actual, expected)
	}
}

func assertContains(t testReporter, text string, substrings ...string) {
	t.Helper()
	for _, expected := range substrings {
		if !strings.Contains(text, expected) {
			t.Fatalf("%q is missing from:\n%.3000s", expected, text)
		}
	}
}
