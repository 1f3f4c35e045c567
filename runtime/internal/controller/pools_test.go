package controller_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
)

func TestPoolRate_DelaysStartsAcrossRestart(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `pool api { rate = "2/m" }
dag d { for i in 1..5 { @task "t{{ i }}" { bash = "true"; pool = api } } }`)
	f.sendRequest(request.Trigger{DagID: "d"})
	assertEqual(t, "tries of the first period", len(f.pending), 2)
	f.finishAll()
	f.restart()
	assertEqual(t, "next step", f.stepUntilIdle(), epoch.Add(time.Minute))
	assertEqual(t, "reason", f.getBlockReason(f.getRunRef(0), "t5"), "waits for the pool api, whose rate of 2/m allows the next start at 2026-03-01T00:01:00Z")
	f.advanceClock(time.Minute - time.Microsecond)
	assertEqual(t, "tries before the period ends", len(f.pending), 0)
	f.advanceClock(time.Microsecond)
	assertEqual(t, "tries of the second period", len(f.pending), 2)
	f.advanceClock(-24 * time.Hour)
	assertEqual(t, "tries after the clock is set back", len(f.pending), 2)
	f.advanceClock(time.Minute)
	assertEqual(t, "tries one period later", len(f.pending), 3)
}

func newPoolFile(path, declaringFile string, slots int) request.File {
	return request.File{Path: path, Pools: []ir.Pool{{Name: "api", Slots: slots, Meta: ir.Meta{Span: ir.Span{File: declaringFile}}}}}
}

func TestLoad_AppliesPoolDeclarations(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "")
	assertPool := func(label, expected string) {
		t.Helper()
		pool := testenv.Must(f.store.ListPools(t.Context()))[0]
		errorCount := testenv.Must(f.store.ListImportErrors(t.Context(), store.ImportErrorFilter{})).Total
		assertEqual(t, label, fmt.Sprintf("%d, %s, %d errors", pool.Slots, pool.DescribeSource(), errorCount), expected)
	}
	f.sendRequest(request.SetPool{Name: "api", Slots: new(9)})
	f.loadFiles(newPoolFile("lib.dag", "lib.dag", 4), newPoolFile("user.dag", "lib.dag", 4))
	assertPool("first declaration", "4, declared in lib.dag, 0 errors")

	f.sendRequest(request.SetPool{Name: "api", Slots: new(0)})
	f.loadFiles(newPoolFile("lib.dag", "lib.dag", 5))
	assertPool("edit under an override", "0, slots = 0 overrides the 5 declared in lib.dag, 0 errors")
	f.sendRequest(request.SetPool{Name: "api", Slots: new(5)})
	f.loadFiles(newPoolFile("user.dag", "lib.dag", 6), newPoolFile("lib.dag", "lib.dag", 6))
	assertPool("edit after the override", "6, declared in lib.dag, 0 errors")

	f.loadFiles(newPoolFile("a.dag", "a.dag", 1), newPoolFile("lib.dag", "lib.dag", 6))
	assertPool("conflict", "6, declared in lib.dag, 1 errors")
	f.loadFiles(newPoolFile("a.dag", "a.dag", 7), newPoolFile("lib.dag", "lib.dag", 7), newPoolFile("user.dag", "lib.dag", 7))
	assertPool("equal edits", "7, declared in lib.dag, 0 errors")

	_, err := request.Do(t.Context(), f, "alice", request.DeletePool{Name: "api"})
	assertEqual(t, "deletion is a conflict", errors.Is(err, errcode.ErrConflict), true)
	f.sendRequest(request.Load{Dir: "/dags", Present: []string{"other.dag"}})
	assertPool("files removed", "7, , 0 errors")
	f.sendRequest(request.DeletePool{Name: "api"})
}

func TestOverlap_AppliesToTickWithRunInProgress(t *testing.T) {
	t.Parallel()
	for policy, expected := range map[string]string{
		"queue": "01:running 02:queued", "skip": "01:running", "cancel": "01:failed 02:running",
	} {
		f := newFixture(t, fmt.Sprintf(`dag d { schedule = "@daily"; overlap = %q; @task t { bash = "true" } }`, policy))
		f.advanceClock(24 * time.Hour)
		if policy == "cancel" {
			f.finishAttempt(0, engine.Succeeded)
			f.stepUntilIdle()
			assertEqual(t, "note", strings.Contains(f.listRuns("d")[0].Note, "tick of 2026-03-02T00:00:00Z"), true)
		}
		assertEqual(t, policy, f.formatStates(), expected)
		if policy == "skip" {
			assertEqual(t, "skipped", testenv.Must(f.store.GetDag(t.Context(), "d")).SkippedTicks.String(), "1, the latest for 2026-03-02T00:00:00Z")
		}
	}
}

func TestOverlap_DoesNotCancelManualRun(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `dag d { schedule = "@daily"; start_date = "2026-03-02"; overlap = "cancel"; @task t { bash = "true" } }`)
	f.sendRequest(request.Trigger{DagID: "d"})
	f.advanceClock(24 * time.Hour)
	f.advanceClock(24 * time.Hour)
	assertEqual(t, "runs", f.formatStates(), "01:running 02:failed 03:queued")
}

func TestContinuous_StartsRunWhenPreviousEnds(t *testing.T) {
	t.Parallel()
	f := newFixture(t, `dag d { schedule = "@continuous"; @task t { bash = "true" } }`)
	f.advanceClock(24 * time.Hour)
	assertEqual(t, "during a run", f.formatStates(), "01:running")
	f.finishAll()
	assertEqual(t, "within a second", f.formatStates(), "01:success 02:success")
	assertEqual(t, "interval start", f.listRuns("d")[1].IntervalStart, epoch)
	f.advanceClock(time.Second)
	assertEqual(t, "after a second", f.formatStates(), "01:success 02:success 02:running")
}
