package controller_test

import (
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

const (
	freshnessSource = `
@task alert { bash = "echo {{ failure.error }}" }
asset a = "s3://lake/a" { freshness = 2h; on_late = alert() }
dag producer { @task t { bash = "true"; outlets = [a] } }`
	lateDagID = "on_late.s3.lake.a"
)

func TestFreshness_FiresOnceForEachLatePeriod(t *testing.T) {
	f := newFixture(t, freshnessSource)
	assertRunCount := func(label string, expected int) {
		t.Helper()
		assertEqual(t, "hook run count "+label, len(f.listRuns(lateDagID)), expected)
	}
	assertEqual(t, "next step", f.stepUntilIdle(), epoch.Add(2*time.Hour))
	f.advanceClock(2*time.Hour - time.Second)
	assertRunCount("before the limit", 0)
	f.advanceClock(time.Second)
	assertRunCount("without any event", 1)
	assertEqual(t, "hook kind", f.pending[0].Attempt.Hook.Kind(), engine.OnLate)

	var startCount int
	f.onStart = func(attempt pendingAttempt) {
		if !attempt.isRecovered {
			startCount++
		}
	}
	f.restart()
	f.finishAll()
	assertEqual(t, "starts of the hook that a crash has interrupted", startCount, 1)
	f.loadFiles(compileFile(strings.Replace(freshnessSource, "echo", "echo late:", 1)))
	f.restart()
	f.advanceClock(24 * time.Hour)
	assertRunCount("after an edit, a restart and a day", 1)

	f.sendRequest(request.PostEvent{URI: "s3://lake/a"})
	f.advanceClock(time.Hour)
	f.sendRequest(request.Clean{Before: f.now})
	f.restart()
	f.stepUntilIdle()
	assertRunCount("after retention within the limit", 1)
	assertEqual(t, "late time", testenv.Must(f.store.ListFreshness(t.Context()))[0].GetLateTime(), f.now.Add(time.Hour))
	f.advanceClock(time.Hour)
	assertRunCount("after the second late period has started", 2)

	f.finishAll()
	f.loadFiles(compileFile(strings.Replace(freshnessSource, "{ freshness = 2h; on_late = alert() }", "", 1)))
	assertEqual(t, "limits after their removal", len(testenv.Must(f.store.ListFreshness(t.Context()))), 0)
	assertEqual(t, "declared dag count", testenv.Must(f.store.ListDags(t.Context(), store.DagFilter{})).Total, 1)
}

func TestFreshness_AcceptsEventsOfAssetWithoutDags(t *testing.T) {
	source, _, _ := strings.Cut(freshnessSource, "dag producer")
	f := newFixture(t, source)
	f.advanceClock(time.Hour)
	f.sendRequest(request.PostEvent{URI: "s3://lake/a"})
	f.advanceClock(time.Hour)
	assertEqual(t, "hook run count", len(f.listRuns(lateDagID)), 0)
	assertEqual(t, "active asset count", testenv.Must(f.store.ListAssets(t.Context(), store.AssetFilter{Active: true})).Total, 1)
}
