package controller_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// observedContext reports when its user starts to wait.
type observedContext struct {
	context.Context
	onWait func()
}

func (c observedContext) Done() <-chan struct{} {
	c.onWait()
	return c.Context.Done()
}

// triggerInOneStep queues triggers in order, and then lets the server apply them.
func (f *fixture) triggerInOneStep(triggers ...request.Trigger) ([]request.CreatedRun, []error) {
	replies, errs := make([]request.CreatedRun, len(triggers)), make([]error, len(triggers))
	var senders sync.WaitGroup
	for i, trigger := range triggers {
		queued := make(chan struct{})
		ctx := observedContext{f.t.Context(), sync.OnceFunc(func() { close(queued) })}
		senders.Go(func() { replies[i], errs[i] = request.Do(ctx, f.server, "alice", request.CreateRun{Trigger: trigger}) })
		<-queued
	}
	f.stepUntilIdle()
	senders.Wait()
	return replies, errs
}

func TestCreateRun_ConcurrentRequestsHaveIndividualResults(t *testing.T) {
	const source = `dag d { @task t {} }
dag other { @task t {} }`
	for name, test := range map[string]struct {
		triggers []request.Trigger
		expected []error
	}{
		"distinct dates": {
			[]request.Trigger{{LogicalDate: "2026-01-03"}, {DagID: "other", LogicalDate: "2026-01-03"}, {LogicalDate: "2026-01-01"}},
			[]error{nil, nil, nil},
		},
		"the same instant": {[]request.Trigger{{}, {RunID: "a"}, {}}, []error{nil, nil, nil}},
		"duplicate date": {
			[]request.Trigger{{RunID: "a", LogicalDate: "2026-01-01"}, {RunID: "b", LogicalDate: "2026-01-01"}, {}},
			[]error{nil, errcode.ErrConflict, nil},
		},
		"duplicate id": {
			[]request.Trigger{{RunID: "a", LogicalDate: "2026-01-01"}, {RunID: "a", LogicalDate: "2026-01-02"}, {}},
			[]error{nil, errcode.ErrConflict, nil},
		},
		"existing id": {
			[]request.Trigger{{LogicalDate: "2026-01-01"}, {RunID: "existing", LogicalDate: "2026-01-02"}, {}},
			[]error{nil, errcode.ErrConflict, nil},
		},
		"invalid requests": {
			[]request.Trigger{{DagID: "missing"}, {}, {RunID: "latest"}, {Expected: request.Precondition{Version: "old"}}},
			[]error{errcode.ErrNotFound, nil, errcode.ErrInvalid, errcode.ErrConflict},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, source)
			f.sendRequest(request.Trigger{DagID: "d", RunID: "existing"})
			for i := range test.triggers {
				if test.triggers[i].DagID == "" {
					test.triggers[i].DagID = "d"
				}
			}
			replies, errs := f.triggerInOneStep(test.triggers...)
			runCount := 1
			for i, reply := range replies {
				if !errors.Is(errs[i], test.expected[i]) {
					t.Fatalf("request %d: actual %v, expected %v", i, errs[i], test.expected[i])
				} else if errs[i] != nil {
					continue
				}
				runCount++
				run := reply.Record
				stored := testenv.Must(f.store.ListRuns(t.Context(), store.RunFilter{DagID: run.DagID, LogicalDate: run.LogicalDate}))
				assertEqual(t, "runs of the date", len(stored), 1)
				assertEqual(t, "key", stored[0].Key(), run.Key())
				assertEqual(t, "state", stored[0].Status.State, "success")
				assertEqual(t, "version number", reply.Version.Number, 1)
				filter := store.AuditFilter{DagID: run.DagID, RunID: stored[0].RunID, User: "alice"}
				assertEqual(t, "audit entries of the run", testenv.Must(f.store.ListAuditEntries(t.Context(), filter)).Total, 1)
			}
			assertEqual(t, "runs", testenv.Must(f.store.CountRuns(t.Context(), store.RunFilter{})), runCount)
		})
	}
}

func TestCreateRun_UsesLatestDeploy(t *testing.T) {
	f := newFixture(t, `dag d { @task t {} }`)
	for _, source := range []string{`dag d { @task u {} }`, `dag d { @task v {} }`} {
		before, _ := f.triggerInOneStep(request.Trigger{DagID: "d"})
		file := compileFile(source)
		f.loadFiles(file)
		f.advanceClock(time.Second)
		after, _ := f.triggerInOneStep(request.Trigger{DagID: "d"})
		assertEqual(t, "version", after[0].Record.Version, file.Dags[0].Hash)
		assertEqual(t, "version number", after[0].Version.Number, before[0].Version.Number+1)
	}
}
