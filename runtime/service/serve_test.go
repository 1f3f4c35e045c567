package service_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"dagc/compiler"
	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib"
)

// staticDagSource is a dag directory with one file that never changes.
type staticDagSource struct {
	dir, source string
	loaded      chan struct{}
}

func (f staticDagSource) Watch(ctx context.Context, target request.Dispatcher, onLoaded func()) error {
	defer close(f.loaded)
	path := filepath.Join(f.dir, "a.dag")
	result := must(compiler.Compile([]string{path}, compiler.Options{Actions: stdlib.Actions(), Buffers: map[string][]byte{path: []byte(f.source)}}))
	if result.Diagnostics.HasErrors() {
		panic(result.Diagnostics[0].Message)
	}
	defer onLoaded()
	_, err := request.Do(ctx, target, "", request.Load{Dir: f.dir, Files: []request.File{{Path: "a.dag", Dags: compiler.Program(result.Units...).Dags}}})
	return err
}

// serveSource serves source from the state directory dir until stop is called or the test ends.
func serveSource(t *testing.T, dir, source string) (svc *service.Service, stop func() error) {
	svc = must(service.Open(t.Context(), must(home.At(dir))))
	ctx, cancel := context.WithCancel(t.Context())
	dagSource := staticDagSource{dir, source, make(chan struct{})}
	serveResult := make(chan error, 1)
	go func() {
		serveResult <- svc.Serve(ctx, service.ServeConfig{DagSource: dagSource, Actions: stdlib.Actions(), Log: slog.New(slog.DiscardHandler)})
		close(serveResult)
	}()
	stop = func() error {
		cancel()
		return <-serveResult
	}
	t.Cleanup(func() {
		if err := stop(); err != nil {
			t.Error(err)
		}
		svc.Close()
	})
	<-dagSource.loaded
	return svc, stop
}

// waitUntil waits for a published change after which condition is true.
func waitUntil(t *testing.T, svc *service.Service, description string, condition func() bool) {
	t.Helper()
	for changed := svc.Subscribe(t.Context(), request.RunRef{}); !condition(); {
		select {
		case <-changed:
		case <-time.After(time.Minute):
			t.Fatal("timed out waiting until", description)
		}
	}
}

func hasRun(t *testing.T, svc *service.Service, dag string, state engine.RunState) func() bool {
	return func() bool { return must(svc.CountRuns(t.Context(), store.RunFilter{DagID: dag, State: state})) > 0 }
}

func TestServe_MatchesAirflowAssetConditions(t *testing.T) {
	t.Parallel()
	type recordedCase struct {
		Condition string
		Updated   []string
		Expect    bool
	}
	var cases []recordedCase
	var source strings.Builder
	names := regexp.MustCompile(`[a-z]`)
	for line := range strings.Lines(string(must(os.ReadFile("../../spec/conformance/airflow/assets.jsonl")))) {
		cases = append(cases, recordedCase{})
		must(0, json.Unmarshal([]byte(line), &cases[len(cases)-1]))
	}
	// The last dag is evaluated last, so its run shows that all the others were evaluated.
	cases = append(cases, recordedCase{"a", []string{"a"}, true})
	for i, c := range cases {
		for name := 'a'; name <= 'z'; name++ {
			if strings.ContainsRune(c.Condition, name) {
				fmt.Fprintf(&source, "asset %c%d = \"%[1]c%d\"\n", name, i)
			}
		}
		fmt.Fprintf(&source, "dag case%d { schedule = %s; @task t {} }\n", i, names.ReplaceAllString(c.Condition, fmt.Sprint("${0}", i)))
	}
	svc, _ := serveSource(t, t.TempDir(), source.String())
	for i, c := range cases {
		for _, name := range c.Updated {
			must(request.Do(t.Context(), svc, "", request.PostEvent{URI: fmt.Sprint(name, i)}))
		}
	}
	waitUntil(t, svc, "the last dag runs", hasRun(t, svc, fmt.Sprint("case", len(cases)-1), engine.RunSuccess))
	for i, c := range cases {
		if actual := hasRun(t, svc, fmt.Sprint("case", i), "")(); actual != c.Expect {
			t.Errorf("%s with %v: a run is %v", c.Condition, c.Updated, actual)
		}
	}
}

const crossDagSource = `
dag parent {
  @task start { trigger_dag = "child"; params = {n: 2}; date = logical_date; wait = true }
}
dag child {
  param n: int
  @task ok { approval = "Ship {{ params.n }}?" }
}
dag follower {
  @task.sensor wait { external = "child"; task = "ok"; poke_interval = 1h }
}`

func TestServe_CrossDagWaitsSurviveRestart(t *testing.T) {
	t.Parallel()
	// The directory's path is too long for a Unix socket.
	ctx := t.Context()
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	svc, stop := serveSource(t, dir, crossDagSource)
	for _, dag := range []string{"parent", "follower"} {
		must(request.Do(ctx, svc, "", request.Trigger{DagID: dag, LogicalDate: "2026-03-01"}))
	}
	waitUntil(t, svc, "three tasks wait", func() bool {
		return must(svc.Instances().SearchInstances(ctx, store.InstanceSearch{States: []engine.State{engine.Deferred, engine.UpForReschedule}})).Total == 3
	})
	must(0, stop())
	svc, _ = serveSource(t, dir, crossDagSource)

	client := must(service.Open(ctx, must(home.At(dir))))
	defer client.Close()
	approval := must(client.Instances().ListApprovals(ctx, store.ApprovalFilter{Pending: true})).Items[0]
	answer := request.Approve{DagID: "child", RunID: approval.RunID, TaskID: "ok", MapIndex: -1, Answer: "maybe"}
	if _, err := request.Do(ctx, client, "bob", answer); errcode.AsError(err) == nil || errcode.AsError(err).Field != "answer" {
		t.Fatalf("an invalid answer, through the socket: %v", err)
	}
	answer.Answer = "approve"
	must(request.Do(ctx, client, "bob", answer))
	for _, dag := range []string{"parent", "follower"} {
		waitUntil(t, svc, dag+" succeeds", hasRun(t, svc, dag, engine.RunSuccess))
	}
	approvals := must(svc.Instances().ListApprovals(ctx, store.ApprovalFilter{}))
	if a := approvals.Items[0]; approvals.Total != 1 || a.Question != "Ship 2?" || a.AnsweredBy != "bob" {
		t.Errorf("%+v", approvals)
	}
}

func TestSearchRunInstances_IncludesUnreachedTasks(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	svc, _ := serveSource(t, t.TempDir(), `dag d { @task b(n: int) { value = n }; @task ask { approval = "?" }; @task a {}; @task c {}; b(each 1..3) >> ask >> [a, c] }`)
	ref := must(request.Do(ctx, svc, "", request.Trigger{DagID: "d"}))
	waitUntil(t, svc, "it asks", func() bool { return must(svc.Instances().ListApprovals(ctx, store.ApprovalFilter{})).Total == 1 })
	run := must(svc.FindRun(ctx, ref.DagID, ref.RunID))
	names := ""
	for offset := 0; offset < 8; offset += 2 {
		page := must(svc.Instances().SearchRunInstances(ctx, run, store.InstanceSearch{Offset: offset, Limit: 2}))
		for _, i := range page.Items {
			names += fmt.Sprint(i.Key(), " ")
		}
		names += fmt.Sprintf("of %d, ", page.Total)
	}
	if names != "a ask of 6, b[0] b[1] of 6, b[2] c of 6, of 6, " {
		t.Error(names)
	}
}

func TestFindTask_FindsTaskOfRunCancelledWhileQueued(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	svc, _ := serveSource(t, t.TempDir(), `dag d { paused = true; @task a {} }`)
	ref := must(request.Do(ctx, svc, "", request.Trigger{DagID: "d"}))
	must(request.Do(ctx, svc, "", request.Cancel{RunRef: ref}))
	if task, err := svc.Instances().FindTask(ctx, must(svc.FindRun(ctx, ref.DagID, ref.RunID)), "a"); err != nil || task.State != engine.None {
		t.Errorf("%+v, %v", task, err)
	}
}
