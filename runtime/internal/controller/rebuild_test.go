package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// lineageSource has a week of days that ends at epoch. The edits of the simulation change a script and the freshness.
const lineageSource = `
@task alert { bash = "true" }
asset raw = "raw" { partition = "daily" }
asset clean = "clean" { partition = "daily"; freshness = %dh; on_late = alert() }
asset weekly = "weekly" { partition = "weekly" }
dag ingest {
  schedule = "@daily"; start_date = "2026-02-23"; end_date = "2026-03-01"; catchup = true; max_active_runs = 2
  @task t { bash = "echo %[1]d"; outlets = [raw] }
}
dag cleanup {
  schedule = raw; max_active_runs = 2
  @task t { bash = "true"; outlets = [clean] }
}
dag rollup {
  schedule = clean
  @task t { bash = "true"; outlets = [weekly] }
}`

func newLineageFixture(t *testing.T) *fixture {
	f := newFixture(t, fmt.Sprintf(lineageSource, 1000))
	f.finishAll()
	return f
}

func (f *fixture) listSteps(rebuild int64) []store.RebuildStep {
	return testenv.Must(f.store.ListRebuildSteps(f.t.Context(), store.StepFilter{Rebuild: rebuild}))
}

// formatSteps formats the steps of rebuild as "ingest:23:success cleanup:23:running", by the day of their date.
func (f *fixture) formatSteps(rebuild int64) string {
	var texts []string
	for _, step := range f.listSteps(rebuild) {
		texts = append(texts, step.DagID+step.LogicalDate.Format(":02:")+string(step.State))
	}
	return strings.Join(texts, " ")
}

func (f *fixture) countUnfinishedRebuilds() int {
	return testenv.Must(f.store.ListRebuilds(f.t.Context(), store.RebuildFilter{Unfinished: true})).Total
}

func TestRebuild_PlansInLineageOrder(t *testing.T) {
	f := newLineageFixture(t)
	for _, c := range []struct {
		req      request.Rebuild
		expected string
	}{
		{request.Rebuild{URI: "clean", From: "2026-02-24", To: "2026-02-25"}, "cleanup:24 cleanup:25 [rollup]"},
		{request.Rebuild{URI: "clean", From: "2026-02-24", To: "2026-02-24", Upstream: true, Downstream: true}, "ingest:24 cleanup:24 rollup:23 []"},
		{request.Rebuild{URI: "raw", From: "2026-02-28", To: "2026-04-01"}, "ingest:28 ingest:01 [cleanup]"},
		{request.Rebuild{URI: "weekly", From: "2026-W09", To: "2026-02-24"}, "rollup:23 []"},
		{request.Rebuild{URI: "raw", From: "2026-01-01", To: "2026-01-02"}, "no run that updates raw"},
		{request.Rebuild{URI: "raw", From: "2026-02-25", To: "2026-02-24"}, "the range ends at"},
		{request.Rebuild{URI: "raw", From: "1500-01-01", To: "2026-02-24"}, "the range has more than"},
		{request.Rebuild{URI: "raw", From: "monday", To: "2026-02-24"}, `"monday" is not a date`},
		{request.Rebuild{URI: "raw", From: "2026-02-24", To: "2026-02-24", Keys: []string{"eu"}}, `there is no key "eu"`},
		{request.Rebuild{URI: "raw"}, "the partitions of raw are daily in UTC, so a rebuild needs"},
		{request.Rebuild{URI: "other"}, "no dag updates or is scheduled on"},
	} {
		c.req.DryRun = true
		plan, err := request.Do(t.Context(), f, "alice", c.req)
		var actual string
		for _, run := range plan.Runs {
			actual += run.DagID + run.LogicalDate.Format(":02 ")
		}
		actual += fmt.Sprint(plan.OtherConsumers)
		if err != nil {
			actual = err.Error()
		}
		if !strings.HasPrefix(actual, c.expected) {
			t.Errorf("%+v:\n  actual %s\nexpected %s", c.req, actual, c.expected)
		}
	}
	assertEqual(t, "rebuilds after dry runs", f.countUnfinishedRebuilds(), 0)
}

func TestRebuild_BuildsEachDependentOnceAcrossPauseAndRestart(t *testing.T) {
	f := newLineageFixture(t)
	req := request.Rebuild{URI: "raw", From: "2026-02-24", To: "2026-02-25", Downstream: true, MaxActiveRuns: 1}
	id := f.sendRequest(req).ID
	_, err := request.Do(t.Context(), f, "alice", req)
	assertEqual(t, "error of a second rebuild", fmt.Sprint(err), "rebuild 1, which runs `cleanup`, has not ended; wait for it, or cancel it")
	f.sendRequest(request.PauseRebuild{ID: id, Paused: true})
	f.finishAll()
	f.restart()
	f.finishAll()
	assertEqual(t, "paused steps", f.formatSteps(id), "ingest:24:success ingest:25:pending cleanup:24:pending cleanup:25:pending rollup:23:pending")
	assertEqual(t, "cleanup runs while paused", len(f.listRuns("cleanup")), 7)
	f.sendRequest(request.PauseRebuild{ID: id})
	f.finishAll()
	assertEqual(t, "steps", f.formatSteps(id), "ingest:24:success ingest:25:success cleanup:24:success cleanup:25:success rollup:23:success")
	assertEqual(t, "run counts", fmt.Sprint(len(f.listRuns("ingest")), len(f.listRuns("cleanup")), len(f.listRuns("rollup"))), "7 9 2")
	assertEqual(t, "unfinished rebuilds", f.countUnfinishedRebuilds(), 0)
}

func TestRebuild_EndsDependentsOfFailedAndCancelledSteps(t *testing.T) {
	f := newLineageFixture(t)
	req := request.Rebuild{URI: "raw", From: "2026-02-24", To: "2026-02-25", Downstream: true, MaxActiveRuns: 1}
	id := f.sendRequest(req).ID
	f.finishAttempt(0, engine.Errored)
	f.finishAll()
	assertEqual(t, "steps after a failure", f.formatSteps(id),
		"ingest:24:failed ingest:25:success cleanup:24:upstream_failed cleanup:25:success rollup:23:upstream_failed")

	id = f.sendRequest(req).ID
	f.sendRequest(request.CancelRebuild{ID: id})
	f.finishAll()
	assertEqual(t, "cancelled step count", strings.Count(f.formatSteps(id), "cancelled"), 5)
	assertEqual(t, "state of the stopped run", f.listRuns("ingest")[1].Status.DisplayState(), engine.RunCancelled)
	assertEqual(t, "state of the unreached run", f.listRuns("ingest")[2].Status.DisplayState(), engine.RunSuccess)

	id = f.sendRequest(request.Rebuild{URI: "weekly", From: "2026-02-16", To: "2026-02-16"}).ID
	assertEqual(t, "step without inputs", f.formatSteps(id)+": "+f.listSteps(id)[0].Message,
		"rollup:16:skipped: clean lacks 7 of 7 partitions, first 2026-02-16")

	id = f.sendRequest(req).ID
	source, _, _ := strings.Cut(fmt.Sprintf(lineageSource, 1000), "dag rollup")
	f.loadFiles(compileFile(source))
	f.finishAll()
	assertEqual(t, "step of a removed dag", f.listSteps(id)[4].Message, "the dag `rollup` is no longer declared; it was in a.dag")
	assertEqual(t, "unfinished rebuilds", f.countUnfinishedRebuilds(), 0)
}

func TestRebuild_UnblocksRunThatDependsOnPast(t *testing.T) {
	f := newFixture(t, `
asset a = "a" { partition = "daily" }
dag d {
  schedule = "@daily"; start_date = "2026-02-27"; catchup = true; max_active_runs = 1
  @task t { bash = "true"; depends_on_past = true; outlets = [a] }
}`)
	f.finishAttempt(0, engine.Errored)
	f.advanceClock(time.Minute)
	assertEqual(t, "blocked runs", f.formatStates(), "27:failed 28:running")
	f.sendRequest(request.Rebuild{URI: "a", From: "2026-02-27", To: "2026-02-28"})
	f.finishAll()
	assertEqual(t, "runs", f.formatStates(), "27:success 28:success 01:success")
	assertEqual(t, "unfinished rebuilds", f.countUnfinishedRebuilds(), 0)
}

func TestRebuild_SelectsKeys(t *testing.T) {
	f := newFixture(t, `
asset a = "a" { partition = ["eu", "us"] }
asset b = "b" { partition = ["eu", "us"] }
asset c = "c" { partition = "daily" }
dag first { @task t { bash = "true"; outlets = [a] } }
dag second { schedule = a; @task t { bash = "true"; outlets = [b] } }
dag computed { schedule = "@daily"; paused = true; @task t { bash = "true"; outlets = [c]; outlet_partition = "2026-01-01" } }`)
	f.sendRequest(request.Rebuild{URI: "b", Keys: []string{"us"}, Upstream: true})
	f.finishAll()
	var partitions []string
	for _, run := range slices.Concat(f.listRuns("first"), f.listRuns("second")) {
		partitions = append(partitions, run.DagID+":"+run.Partition+":"+string(run.Status.State))
	}
	assertEqual(t, "runs", strings.Join(partitions, " "), "first:us:success second:us:success")
	_, err := request.Do(t.Context(), f, "alice", request.Rebuild{URI: "c", From: "2026-01-01", To: "2026-01-01"})
	assertEqual(t, "error names outlet_partition", strings.Contains(fmt.Sprint(err), "sets `outlet_partition`"), true)
}
