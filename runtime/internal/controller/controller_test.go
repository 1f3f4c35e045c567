package controller_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/logs"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

const day = 24 * time.Hour

// newDailySource returns a dag with one task, and more keys for each.
func newDailySource(dagKeys, taskKeys string) string {
	return fmt.Sprintf("dag d {\nschedule = \"@daily\"\n%s\n@task t {\nbash = \"true\"\n%s\n}\n}", dagKeys, taskKeys)
}

func TestSchedule_CreatesOnlyLatestRunAfterOutageOrPause(t *testing.T) {
	f := newFixture(t, newDailySource("", ""))
	f.finishAll()
	assertEqual(t, "the next wake", f.stepUntilIdle(), epoch.Add(day))
	f.restart()
	f.advanceClock(3 * day)
	f.finishAll()
	f.sendRequest(request.Pause{DagIDs: []string{"d"}, Paused: true})
	f.advanceClock(3 * day)
	assertEqual(t, "a paused dag wakes nothing", f.stepUntilIdle(), time.Time{})
	f.sendRequest(request.Pause{DagIDs: []string{"d"}})
	assertEqual(t, "runs", f.formatStates(), "01:success 04:success 07:running")
}

func TestSchedule_QueuesTickAtMaxActiveRuns(t *testing.T) {
	f := newFixture(t, newDailySource("max_active_runs = 1\ndeadline = 30h", ""))
	f.advanceClock(day)
	f.advanceClock(day)
	assertEqual(t, "runs", f.formatStates(), "01:running 02:queued 03:queued")
	assertEqual(t, "block reason", f.getBlockReason(f.getRunRef(1), "t"), "waits for its run to start, which is queued because the dag's max_active_runs is 1")
	f.advanceClock(7 * time.Hour)
	f.finishAll()
	runs := f.listRuns("d")
	assertEqual(t, "late, counting the time in the queue", fmt.Sprint(runs[0].Status.Late, runs[1].Status.Late, runs[2].Status.Late), "true true false")
}

func TestClean_CausesNoCatchup(t *testing.T) {
	f := newFixture(t, newDailySource("start_date = \"2026-02-25\"\ncatchup = true", ""))
	f.finishAll()
	f.advanceClock(time.Hour)
	assertEqual(t, "a dry run", f.sendRequest(request.Clean{Before: f.now, DryRun: true}).Runs, 4)
	assertEqual(t, "removed", f.sendRequest(request.Clean{Before: f.now}).Runs, 4)
	assertEqual(t, "the latest stays", f.formatStates(), "01:success")
	f.sendRequest(request.DeleteDag{DagID: "d"})
	f.retention = 36 * time.Hour
	f.restart()
	for range 4 {
		f.advanceClock(day)
		f.finishAll()
	}
	assertEqual(t, "under a retention", f.formatStates(), "04:success 05:success")
}

func TestClean_IgnoresCancelledFutureRunAsLatest(t *testing.T) {
	f := newFixture(t, newDailySource("", ""))
	f.finishAll()
	f.sendRequest(request.Cancel{RunRef: f.sendRequest(request.Trigger{DagID: "d", LogicalDate: "2026-03-20"})})
	f.advanceClock(time.Hour)
	f.sendRequest(request.Clean{Before: f.now})
	assertEqual(t, "runs", f.formatStates(), "01:success 20:failed")
}

func TestClear_UnblocksDependsOnPast(t *testing.T) {
	f := newFixture(t, newDailySource("max_active_runs = 1", "depends_on_past = true"))
	f.finishAttempt(0, engine.Errored)
	f.advanceClock(day)
	if explanation := f.getBlockReason(f.getRunRef(1), "t"); !strings.HasPrefix(explanation, "depends on the past") || !strings.HasSuffix(explanation, "is failed") {
		t.Error(explanation)
	}
	preview := f.sendRequest(request.Clear{DagID: "d", OnlyFailed: true, DryRun: true})
	assertEqual(t, "preview", fmt.Sprint(preview), "[{scheduled__2026-03-01T00:00:00+00:00 t -1 failed}]")
	assertEqual(t, "after the preview", f.formatStates(), "01:failed 02:running")
	f.sendRequest(request.Clear{DagID: "d", OnlyFailed: true})
	assertEqual(t, "the later run is requeued", f.formatStates(), "01:running 02:queued")
	f.finishAll()
	assertEqual(t, "runs", f.formatStates(), "01:success 02:success")
}

func TestClear_KeepsVersionUnlessLatest(t *testing.T) {
	f := newFixture(t, newDailySource("", ""))
	f.loadFiles(compileFile(newDailySource("@task added { bash = \"true\" }", "")))
	_, err := request.Do(t.Context(), f, "", request.Clear{DagID: "d", Latest: true})
	assertEqual(t, "moving while a task runs", errors.Is(err, errcode.ErrConflict), true)
	f.finishAll()
	f.sendRequest(request.Clear{DagID: "d"})
	assertEqual(t, "tasks on its own version", len(f.pending), 1)
	f.finishAll()
	f.sendRequest(request.Clear{DagID: "d", Latest: true})
	assertEqual(t, "tasks on the latest", len(f.pending), 2)
}

func TestBackfill_PausesCancelsAndReprocesses(t *testing.T) {
	f := newFixture(t, newDailySource("", ""))
	f.finishAttempt(0, engine.Errored)
	req := request.Backfill{DagID: "d", From: "2026-02-25", To: "2026-03-09", MaxActiveRuns: 2, DryRun: true}
	plan := f.sendRequest(req)
	assertEqual(t, "a dry run", fmt.Sprint(len(plan.Dates), plan.Kept, " ", f.formatStates()), "4 1 01:failed")
	req.DryRun = false
	id := f.sendRequest(req).ID
	f.sendRequest(request.PauseBackfill{ID: id, Paused: true})
	f.finishAttempt(0, engine.Succeeded)
	f.stepUntilIdle()
	assertEqual(t, "paused", f.formatStates(), "25:success 26:running 27:queued 28:queued 01:failed")
	f.sendRequest(request.CancelBackfill{ID: id})
	f.finishAll()
	assertEqual(t, "cancelled", f.formatStates(), "25:success 26:failed 27:failed 28:failed 01:failed")
	assertEqual(t, "only those that never started", len(f.sendRequest(req).Dates), 2)
	f.finishAll()
	req.Reprocess, req.Backwards, req.MaxActiveRuns = request.ReprocessFailed, true, 1
	f.sendRequest(req)
	assertEqual(t, "backwards", f.formatStates(), "25:success 26:failed 27:success 28:success 01:running")
	f.finishAll()
	assertEqual(t, "runs", f.formatStates(), "25:success 26:success 27:success 28:success 01:success")
}

func TestPool_BlocksTasksAcrossRestart(t *testing.T) {
	f := newFixture(t, newDailySource("@task free { bash = \"true\" }", `pool = "db"; pool_slots = 2`))
	ref := f.getRunRef(0)
	assertEqual(t, "only the other pool's task starts", len(f.pending), 1)
	assertEqual(t, "block reason", f.getBlockReason(ref, "t"), "waits for the pool db, which does not exist; make it with `dagc pools set db SLOTS`")
	f.sendRequest(request.SetPool{Name: "db", Slots: new(3)})
	second := f.sendRequest(request.Trigger{DagID: "d"})
	for range 2 {
		assertEqual(t, "block reason", f.getBlockReason(second, "t"), "waits for room in the pool db: it needs 2 of 3 slots, and 2 are taken")
		assertEqual(t, "use", f.sendRequest(request.GetActivity{}).Pools["db"], request.PoolUsage{Running: 2, Waiting: 2})
		f.restart()
		f.stepUntilIdle()
	}
}

func TestAssetEvents_AccumulateAtMaxActiveRuns(t *testing.T) {
	f := newFixture(t, `asset a = "a"
		dag d {
			schedule = a; max_active_runs = 1
			@task t { bash = "echo {{ len(events) }}" }
		}`)
	for i := range 3 {
		f.sendRequest(request.PostEvent{URI: "a", Extra: json.RawMessage(fmt.Sprint(i))})
	}
	f.restart()
	f.stepUntilIdle()
	f.finishAttempt(0, engine.Lost)
	f.stepUntilIdle()
	events := f.pending[0].Env.Context.Events
	assertEqual(t, "the second run's events", fmt.Sprintf("%d %s %s", len(events), events[0].Output, events[1].Output), "2 1 2")
}

func TestTrigger_DelaysFutureRun(t *testing.T) {
	f := newFixture(t, `dag d { @task t {} }`)
	f.sendRequest(request.Trigger{DagID: "d", LogicalDate: "2026-03-03"})
	f.restart()
	assertEqual(t, "the next wake", f.stepUntilIdle(), epoch.Add(2*day))
	f.advanceClock(2 * day)
	assertEqual(t, "runs", f.formatStates(), "03:success")
}

func TestMarkRun_SetsStateAndNote(t *testing.T) {
	f := newFixture(t, newDailySource("@task u {}\nt >> u", ""))
	ref := f.getRunRef(0)
	for _, state := range []engine.State{engine.Failed, engine.Success, engine.Failed} {
		f.sendRequest(request.Mark{RunRef: ref, State: state, Note: new(string(state))})
		f.finishAll()
		assertEqual(t, "its note", f.listRuns("d")[0].Note, string(state))
		assertEqual(t, "marked", f.formatStates(), "01:"+string(state))
	}
}

func TestApply_RejectedRequestChangesNothing(t *testing.T) {
	f := newFixture(t, newDailySource("param n: int = 1 where n > 0", ""))
	ref := f.getRunRef(0)
	farFuture := time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		req    request.Request
		reason errcode.Code
		field  string
	}{
		{request.Trigger{DagID: "e"}, errcode.ErrNotFound, ""},
		{request.Trigger{DagID: "d", Params: []byte(`{"n": 0}`)}, errcode.ErrInvalid, "params"},
		{request.Trigger{DagID: "d", Params: []byte(`[]`)}, errcode.ErrInvalid, "params"},
		{request.Trigger{DagID: "d", RunID: "a/b"}, errcode.ErrInvalid, "run_id"},
		{request.Trigger{DagID: "d", RunID: "scheduled__x"}, errcode.ErrInvalid, "run_id"},
		{request.Trigger{DagID: "d", LogicalDate: "soon"}, errcode.ErrInvalid, "logical_date"},
		{request.Trigger{DagID: "d", LogicalDate: "2026-03-01"}, errcode.ErrConflict, ""},
		{request.Clear{DagID: "d", Tasks: []engine.Target{{ID: "t", Index: -1}, {ID: "u", Index: -1}}}, errcode.ErrNotFound, ""},
		{request.Clear{}, errcode.ErrNotFound, ""},
		{request.Mark{RunRef: ref, State: engine.Skipped}, errcode.ErrInvalid, "state"},
		{request.Mark{RunRef: ref, State: engine.Failed, Note: new("\x00")}, errcode.ErrInvalid, "note"},
		{request.Clear{DagID: "d", Note: new("\x00")}, errcode.ErrInvalid, "note"},
		{request.Cancel{DagID: "d"}, errcode.ErrNotFound, ""},
		{request.DeleteRun{RunRef: ref}, errcode.ErrConflict, ""},
		{request.DeleteDag{DagID: "d"}, errcode.ErrConflict, ""},
		{request.Approve{RunRef: ref, TaskID: "t", MapIndex: -1}, errcode.ErrNotFound, ""},
		{request.Backfill{DagID: "d", From: "2026-02-02", To: "2026-02-01"}, errcode.ErrInvalid, "to_date"},
		{request.Backfill{DagID: "d", From: "1700-01-01", To: "2026-02-01"}, errcode.ErrInvalid, "to_date"},
		{request.Backfill{DagID: "d", From: "2026-02-01", To: "9999-12-31T23:59:59-12:00"}, errcode.ErrInvalid, "to_date"},
		{request.Backfill{DagID: "d", From: "0000-01-01T00:00:00+10:00", To: "2026-02-01"}, errcode.ErrInvalid, "from_date"},
		{request.Trigger{DagID: "d", LogicalDate: "9999-12-31T23:59:59-12:00"}, errcode.ErrInvalid, "logical_date"},
		{request.Trigger{DagID: "d", LogicalDate: "0001-01-01"}, errcode.ErrInvalid, "logical_date"},
		{request.Trigger{DagID: "d", RunAfter: farFuture}, errcode.ErrInvalid, "run_after"},
		{request.Trigger{DagID: "d", IntervalStart: time.Unix(0, 0), IntervalEnd: farFuture}, errcode.ErrInvalid, "data_interval_end"},
		{request.ImportPools{Pools: []request.SetPool{{Name: "p", Slots: new(1)}, {Name: "q", Slots: new(1), Description: new("\x00")}}}, errcode.ErrInvalid, "description"},
		{request.SetPool{Name: "p", Slots: new(1), Existing: true}, errcode.ErrNotFound, ""},
		{request.Pause{DagIDs: []string{"d", "e"}, Paused: true}, errcode.ErrNotFound, ""},
		{request.DeletePool{Name: "p"}, errcode.ErrNotFound, ""},
		{request.PostEvent{URI: "nothing"}, errcode.ErrNotFound, ""},
		{request.SetPool{Name: "p", Slots: new(-2)}, errcode.ErrInvalid, "slots"},
		{request.DeletePool{Name: store.DefaultPool}, errcode.ErrInvalid, "name"},
	} {
		_, err := f.Dispatch(t.Context(), "alice", c.req)
		if r := errcode.AsError(err); r == nil || r.Code != c.reason || r.Field != c.field {
			t.Errorf("%s%+v: %#v", request.Kind(c.req), c.req, err)
		}
	}
	assertEqual(t, "runs", f.formatStates(), "01:running")
	assertEqual(t, "paused", testenv.Must(f.store.GetDag(t.Context(), "d")).Paused, false)
	assertEqual(t, "audited", testenv.Must(f.store.ListAuditEntries(t.Context(), store.AuditFilter{})).Total, 0)
	assertEqual(t, "the try goes on", f.pending[0].ctx.Err(), nil)
}

func TestSetPool_KeepsUnsetFields(t *testing.T) {
	f := newFixture(t, "")
	f.sendRequest(request.SetPool{Name: store.DefaultPool, Description: new("mine")})
	assertEqual(t, "its slots", testenv.Must(f.store.ListPools(t.Context()))[0].Slots, 128)
	f.sendRequest(request.SetPool{Name: store.DefaultPool, Slots: new(3)})
	assertEqual(t, "the pool", testenv.Must(f.store.ListPools(t.Context()))[0], store.Pool{Name: store.DefaultPool, Slots: 3, Description: "mine"})
}

const deadlineKeys = "max_active_runs = 1\ndeadline = 1h\non_deadline = alert()"

func withAlert(dag string) string { return "@task alert { bash = \"true\" }\n" + dag }

// formatPending formats the pending attempts as "01:t 02:on_deadline:alert".
func (f *fixture) formatPending() string {
	var names []string
	for _, h := range f.pending {
		names = append(names, h.Env.Context.LogicalDate.Format("02:")+h.Attempt.String())
	}
	return strings.Join(names, " ")
}

func TestDeadline_FiresOnceForQueuedRun(t *testing.T) {
	f := newFixture(t, withAlert(newDailySource(deadlineKeys, "")))
	f.advanceClock(day)
	f.finishAttempt(1, engine.Succeeded)
	f.stepUntilIdle()
	f.restart()
	assertEqual(t, "the next wake", f.stepUntilIdle(), epoch.Add(day+time.Hour))
	f.advanceClock(time.Hour)
	assertEqual(t, "late", f.formatPending(), "01:t 02:on_deadline:alert")
	assertEqual(t, "runs", f.formatStates(), "01:running 02:queued")
	assertEqual(t, "block reason", f.getBlockReason(f.getRunRef(1), "t"), "waits for its run to start, which is queued because the dag's max_active_runs is 1")
	assertEqual(t, "counted", testenv.Must(f.store.GetTotals(t.Context())).LateRuns, 2)

	f.restart()
	f.stepUntilIdle()
	f.finishAttempt(1, engine.Lost)
	f.stepUntilIdle()
	assertEqual(t, "an alert that a crash cut short", f.formatPending(), "01:t 02:on_deadline:alert")
	f.finishAttempt(1, engine.Succeeded)
	f.stepUntilIdle()
	assertEqual(t, "runs in memory", f.sendRequest(request.GetActivity{}).Runs, 1)
	f.finishAttempt(0, engine.Lost)
	f.stepUntilIdle()
	assertEqual(t, "after the earlier run ends", f.formatPending(), "02:t")
}

func TestDeadline_HookBlocksNoChange(t *testing.T) {
	for expected, applyChange := range map[string]func(*fixture){
		"01:success 02:running": func(f *fixture) { f.finishAttempt(0, engine.Succeeded) },
		"01:running 02:failed":  func(f *fixture) { f.sendRequest(request.Cancel{RunRef: f.getRunRef(1)}) },
		"01:running 02:success": func(f *fixture) { f.sendRequest(request.Mark{RunRef: f.getRunRef(1), State: engine.Success}) },
		"01:running 02:queued":  func(f *fixture) { f.sendRequest(request.Clear{DagID: "d", RunID: f.getRunRef(1).RunID}) },
	} {
		f := newFixture(t, withAlert(newDailySource(deadlineKeys, "")))
		f.advanceClock(day)
		f.finishAttempt(1, engine.Succeeded)
		f.advanceClock(time.Hour)
		applyChange(f)
		f.stepUntilIdle()
		assertEqual(t, "while the alert executes", f.formatStates(), expected)
		f.finishAll()
		assertEqual(t, "unfinished runs", testenv.Must(f.store.CountRuns(t.Context(), store.RunFilter{Unfinished: true})), 0)
	}
}

func TestDeadline_ExcludesBackfillQueueTime(t *testing.T) {
	f := newFixture(t, withAlert(newDailySource(deadlineKeys, "")))
	req := request.Backfill{DagID: "d", From: "2026-02-25", To: "2026-02-26", Reprocess: request.ReprocessCompleted}
	for range 2 {
		f.finishAll()
		f.sendRequest(req)
		f.advanceClock(2 * time.Hour)
		assertEqual(t, "executing", f.formatPending(), "25:t 25:on_deadline:alert")
		f.finishAttempt(0, engine.Succeeded)
		f.finishAll()
		assertEqual(t, "the second is late", f.listRuns("d")[1].Status.Late, false)
	}
}

func TestDeadline_EditMakesNoRunLate(t *testing.T) {
	t.Run("cleared long after it was cancelled in the queue", func(t *testing.T) {
		f := newFixture(t, withAlert(newDailySource(deadlineKeys, "")))
		f.advanceClock(day)
		f.sendRequest(request.Cancel{RunRef: f.getRunRef(1)})
		f.finishAll()
		f.advanceClock(5 * time.Hour)
		f.sendRequest(request.Clear{DagID: "d", RunID: f.getRunRef(1).RunID})
		f.stepUntilIdle()
		assertEqual(t, "executing", f.formatPending(), "02:t")
		f.advanceClock(time.Hour)
		assertEqual(t, "an hour after the clear", f.formatPending(), "02:t 02:on_deadline:alert")
	})
	t.Run("marked before it is due", func(t *testing.T) {
		f := newFixture(t, withAlert(newDailySource(deadlineKeys+"\n@task u { bash = \"true\" }", "")))
		f.finishAll()
		f.sendRequest(request.Trigger{DagID: "d", RunID: "later", RunAfter: f.now.Add(5 * time.Hour)})
		f.sendRequest(request.Mark{DagID: "d", RunID: "later", Tasks: []engine.Target{{ID: "u", Index: engine.Unmapped}}, State: engine.Success})
		f.advanceClock(2 * time.Hour)
		assertEqual(t, "executing", f.formatPending(), "")
		f.advanceClock(3 * time.Hour)
		assertEqual(t, "when it is due", f.formatPending(), "01:t")
	})
}

func TestMark_KeepsStartTimeOfTry(t *testing.T) {
	f := newFixture(t, newDailySource("", ""))
	f.advanceClock(time.Minute)
	f.sendRequest(request.Mark{RunRef: f.getRunRef(0), State: engine.Success})
	f.finishAll()
	task := testenv.Must(f.store.ListInstances(t.Context(), f.listRuns("d")[0].ID, store.InstanceFilter{}))[0]
	assertEqual(t, "the task", fmt.Sprint(task.State, task.Started, task.Ended), fmt.Sprint(engine.Success, epoch, f.now))
}

func TestClear_KeepsDurationOfUnclearedTasks(t *testing.T) {
	f := newFixture(t, newDailySource("@task u { bash = \"true\" }\nt >> u", ""))
	f.advanceClock(time.Hour)
	f.finishAll()
	f.advanceClock(5 * time.Hour)
	f.sendRequest(request.Clear{DagID: "d", Tasks: []engine.Target{{ID: "u", Index: engine.Unmapped}}})
	assertEqual(t, "cleared in part", f.listRuns("d")[0].Status.Earlier, time.Hour)
	f.finishAll()
	f.sendRequest(request.Clear{DagID: "d"})
	assertEqual(t, "cleared whole", f.listRuns("d")[0].Status.Earlier, 0)
}

func TestMark_HookReadsLastLogOfFailedElement(t *testing.T) {
	f := newFixture(t, withAlert(`dag d { on_failure = alert(); @task t(n: int) { bash = "echo {{ n }}" }; t(each [1]) }`))
	f.onStart = func(h pendingAttempt) {
		log := testenv.Must(logs.Dir(f.dir).Append(h.Key))
		defer log.Close()
		testenv.Must(fmt.Fprintln(log, "try", h.Key.Try))
	}
	ref := f.sendRequest(request.Trigger{DagID: "d"})
	f.finishAll()
	f.sendRequest(request.Clear{DagID: "d"})
	f.finishAll()
	f.sendRequest(request.Mark{RunRef: ref, State: engine.Failed})
	f.stepUntilIdle()
	assertEqual(t, "the log", strings.TrimSpace(f.pending[0].Env.Context.Failure.LogTail), "try 2")
}

func TestEdit_KeepsTryCountsOfEndedRun(t *testing.T) {
	const mapped = `dag d { @task t(n: int) { bash = "echo {{ n }}" }; t(each [1, 2, 3]); %s }`
	f := newFixture(t, fmt.Sprintf(mapped, ""))
	ref, second := f.sendRequest(request.Trigger{DagID: "d"}), []engine.Target{{ID: "t", Index: 1}}
	f.finishAll()
	f.loadFiles(compileFile(fmt.Sprintf(mapped, "@task u {}")))
	for _, req := range []request.Typed[[]request.Instance]{
		request.Clear{DagID: "d"}, request.Clear{DagID: "d", Tasks: second}, request.Clear{DagID: "d", Tasks: second, Latest: true},
		request.Mark{RunRef: ref, Tasks: second, State: engine.Failed},
	} {
		f.sendRequest(req)
		f.finishAll()
	}
	var tries []string
	for _, i := range testenv.Must(f.store.ListInstances(t.Context(), f.listRuns("d")[0].ID, store.InstanceFilter{})) {
		tries = append(tries, fmt.Sprint(i.Key, ":", i.State, ":", i.Try))
	}
	assertEqual(t, "tries", strings.Join(tries, " "), "t[0]:success:2 t[1]:failed:4 t[2]:success:2 u:success:1")
}
