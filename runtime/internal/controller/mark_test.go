package controller_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

const leaseDag = `dag d {
	timeout = 1h
	@task.setup acquire { bash = "true" }
	@task work { bash = "true"; allow_failure = true }
	@task publish { bash = "true"; allow_failure = true }
	@task.teardown release { setups = [acquire]; bash = "true" }
	acquire >> work >> publish >> release
}`

// formatTasks formats the instances of the first run of the dag d as "task:state:try_count".
func (f *fixture) formatTasks() string {
	var tasks []string
	for _, i := range testenv.Must(f.store.ListInstances(f.t.Context(), f.listRuns("d")[0].ID, store.InstanceFilter{})) {
		tasks = append(tasks, fmt.Sprint(i.Key, ":", i.State, ":", i.Try))
	}
	return strings.Join(tasks, " ")
}

// startLeaseRun triggers leaseDag and lets its first successCount tasks succeed.
func startLeaseRun(t *testing.T, successCount int) (*fixture, request.RunRef) {
	f := newFixture(t, leaseDag)
	ref := f.sendRequest(request.Trigger{DagID: "d"})
	for range successCount {
		f.finishAttempt(0, engine.Succeeded)
		f.stepUntilIdle()
	}
	return f, ref
}

func TestMarkRun_RunsTeardownAfterStoppedTaskEnds(t *testing.T) {
	for _, state := range []engine.State{engine.Failed, engine.Success} {
		f, ref := startLeaseRun(t, 1)
		f.sendRequest(request.Mark{RunRef: ref, State: state})
		assertEqual(t, "attempts while work is stopping", f.formatPending(), "01:work")
		f.finishAll()
		assertEqual(t, "tasks", f.formatTasks(), fmt.Sprintf("acquire:success:1 publish:%s:0 release:success:1 work:%[1]s:1", state))
		assertEqual(t, "run", f.formatStates(), "01:"+string(state))
	}
}

func TestMarkRun_DoesNotStopRunningTeardown(t *testing.T) {
	for _, state := range []engine.State{engine.Failed, engine.Success} {
		f, ref := startLeaseRun(t, 3)
		f.sendRequest(request.Mark{RunRef: ref, State: state})
		assertEqual(t, "context error of the teardown", f.pending[0].ctx.Err(), nil)
		f.finishAll()
		assertEqual(t, "run", f.formatStates(), "01:"+string(state))
	}
}

func TestMarkRun_DoesNotRunTeardownOfUnstartedSetup(t *testing.T) {
	f := newFixture(t, leaseDag)
	f.sendRequest(request.Pause{DagIDs: []string{"d"}, Paused: true})
	f.sendRequest(request.Mark{RunRef: f.sendRequest(request.Trigger{DagID: "d"}), State: engine.Success})
	f.finishAll()
	assertEqual(t, "tasks", f.formatTasks(), "acquire:success:0 publish:success:0 release:success:0 work:success:0")
}

func TestMarkTask_RunsDescendantsAfterCancelOrTimeout(t *testing.T) {
	for name, stopRun := range map[string]func(*fixture, request.RunRef){
		"cancel":  func(f *fixture, ref request.RunRef) { f.sendRequest(request.Cancel{RunRef: ref}) },
		"timeout": func(f *fixture, _ request.RunRef) { f.advanceClock(time.Hour) },
	} {
		f, ref := startLeaseRun(t, 1)
		stopRun(f, ref)
		f.finishAll()
		f.sendRequest(request.Mark{RunRef: ref, Tasks: []engine.Target{{ID: "work", Index: engine.Unmapped}}, State: engine.Success})
		f.finishAll()
		assertEqual(t, "tasks after a "+name, f.formatTasks(), "acquire:success:2 publish:success:1 release:success:2 work:success:1")
		assertEqual(t, "run", f.formatStates(), "01:success")
	}
}
