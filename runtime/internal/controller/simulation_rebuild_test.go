package controller_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// lineageOrder lists the dags of lineageSource, each after its producer.
var lineageOrder = []string{"ingest", "cleanup", "rollup"}

// rebuildSimulation applies random rebuilds, failures, crashes, edits and clock changes to lineageSource.
type rebuildSimulation struct {
	*simulation
	// rebuildCount is the id of the latest rebuild.
	rebuildCount int64
	// heldRunCounts contains, for each step that was pending at the previous check, how many runs its partition had.
	heldRunCounts map[string]int
	// pausedSteps contains the steps that were pending in a paused rebuild at the previous check.
	pausedSteps map[string]bool
	// lateEvents contains each latest event of `clean` after which the asset has been late.
	lateEvents map[int64]bool
	// hookedRuns contains the runs whose on_late hook has started.
	hookedRuns map[string]bool
}

func TestSimulation_RebuildsAndFreshness(t *testing.T) {
	versions := []request.File{compileFile(fmt.Sprintf(lineageSource, 1)), compileFile(fmt.Sprintf(lineageSource, 2))}
	for seed := *firstSeed; seed < *firstSeed+max(1, *seedCount/30); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &rebuildSimulation{
				simulation: &simulation{fixture: newFixture(t, ""), random: rand.New(rand.NewPCG(uint64(seed), 0)), versions: versions},
				lateEvents: map[int64]bool{}, hookedRuns: map[string]bool{},
			}
			s.onStart = s.checkLineageOrder
			s.loadFiles(versions[0])
			s.finishAll()
			for range 80 {
				s.applyRandomChange()
				s.stepUntilIdle()
				s.checkPendingSteps()
				s.checkLateRuns()
			}
			s.finishRebuilds()
			s.checkRunCounts()
			s.checkPartitionInputs()
		})
	}
}

func (s *rebuildSimulation) applyRandomChange() {
	if s.random.IntN(8) == 0 {
		s.crashCountdown = 1 + s.random.IntN(12)
	}
	switch n := s.random.IntN(20); {
	case n < 9:
		for ; len(s.pending) > 0 && n >= 0; n -= 3 {
			outcome := engine.Succeeded
			if s.random.IntN(12) == 0 {
				outcome = engine.Errored
			}
			s.finishAttempt(s.random.IntN(len(s.pending)), outcome)
		}
	case n < 12:
		s.now = s.now.Add(s.pickRandom(time.Minute, 40*time.Minute, time.Hour, 3*time.Hour, -45*time.Minute))
	case n < 13:
		s.restart()
	default:
		req := s.newRebuildRequest()
		s.t.Logf("%s %s%.120s", s.now.Format(time.TimeOnly), request.Kind(req), fmt.Sprintf("%+v", req))
		_, err := s.server.Apply(s.serverCtx, "alice", req)
		if err != nil && errcode.AsError(err) == nil && s.serverCtx.Err() == nil {
			s.t.Fatal(err)
		}
		if pause, ok := req.(request.PauseRebuild); ok && !pause.Paused {
			s.pausedSteps = nil
		}
	}
}

func (s *rebuildSimulation) newRebuildRequest() request.Request {
	randomBool := func() bool { return s.random.IntN(2) == 0 }
	firstDay := 23 + s.random.IntN(4)
	from := fmt.Sprint("2026-02-", firstDay)
	rebuild := request.Rebuild{
		URI: s.pickRandom("raw", "clean", "weekly"), From: from, To: fmt.Sprint("2026-02-", firstDay+s.random.IntN(3)),
		Upstream: randomBool(), Downstream: randomBool(), MaxActiveRuns: 1 + s.random.IntN(2),
	}
	id := max(1, s.rebuildCount-s.random.Int64N(2))
	return s.pickRandom[request.Request](rebuild, rebuild, rebuild,
		request.PauseRebuild{ID: id, Paused: true}, request.PauseRebuild{ID: id}, request.PauseRebuild{ID: id}, request.CancelRebuild{ID: id},
		request.Load{Dir: "/dags", Files: []request.File{s.pickRandom(s.versions...)}},
		request.Pause{DagIDs: []string{s.pickRandom(lineageOrder...)}, Paused: s.random.IntN(3) == 0},
		request.PostEvent{URI: s.pickRandom("raw", "clean"), Partition: from},
	)
}

func (s *rebuildSimulation) listRebuilds(filter store.RebuildFilter) []store.Rebuild {
	return testenv.Must(s.store.ListRebuilds(s.t.Context(), filter)).Items
}

// checkLineageOrder checks that the run of a step starts only after each step of an upstream dag for its date.
func (s *rebuildSimulation) checkLineageOrder(attempt pendingAttempt) {
	if attempt.Attempt.Hook.Kind() == engine.OnLate {
		s.hookedRuns[attempt.runID] = true
	}
	for _, rebuild := range s.listRebuilds(store.RebuildFilter{DagID: attempt.dag, Unfinished: true}) {
		steps := s.listSteps(rebuild.ID)
		index := slices.IndexFunc(steps, func(step store.RebuildStep) bool { return step.DagID == attempt.dag && step.RunID == attempt.runID })
		if index < 0 {
			continue
		}
		for _, other := range steps {
			isUpstream := slices.Index(lineageOrder, other.DagID) < slices.Index(lineageOrder, attempt.dag) &&
				(attempt.dag == "rollup" || other.LogicalDate.Equal(steps[index].LogicalDate))
			if isUpstream && other.State != store.StepSuccess {
				s.t.Fatalf("%s %s starts too early: %s", attempt.dag, attempt.runID, s.formatSteps(rebuild.ID))
			}
		}
	}
}

// checkPendingSteps checks the limit of each rebuild, that a paused one starts nothing, and that no event starts a
// partition whose step is pending.
func (s *rebuildSimulation) checkPendingSteps() {
	runCounts := map[[2]string]int{}
	for _, run := range slices.Concat(s.listRuns("cleanup"), s.listRuns("rollup")) {
		runCounts[[2]string{run.DagID, run.Partition}]++
	}
	heldRunCounts, pausedSteps := map[string]int{}, map[string]bool{}
	for _, rebuild := range s.listRebuilds(store.RebuildFilter{Unfinished: true}) {
		s.rebuildCount = max(s.rebuildCount, rebuild.ID)
		runningCounts := map[string]int{}
		for _, step := range s.listSteps(rebuild.ID) {
			name := fmt.Sprint("step ", step.Index, " of rebuild ", rebuild.ID)
			assertEqual(s.t, name+" has started while paused", s.pausedSteps[name] && step.RunID != "", false)
			if step.State == store.StepRunning {
				runningCounts[step.DagID]++
				assertEqual(s.t, name+" is within max_active_runs", runningCounts[step.DagID] <= rebuild.MaxActiveRuns, true)
			}
			if step.State != store.StepPending {
				continue
			}
			pausedSteps[name] = rebuild.Paused
			heldRunCounts[name] = runCounts[[2]string{step.DagID, step.Partition}]
			if previousCount, wasHeld := s.heldRunCounts[name]; wasHeld {
				assertEqual(s.t, "run count of the pending "+name, heldRunCounts[name], previousCount)
			}
		}
	}
	s.heldRunCounts = heldRunCounts
	s.pausedSteps = pausedSteps
}

// checkLateRuns checks that the hook has one run for each event after which the asset has been late.
func (s *rebuildSimulation) checkLateRuns() {
	const dagID = "on_late.clean"
	limit := testenv.Must(s.store.GetDag(s.t.Context(), dagID)).Schedule.Late.Freshness.Std()
	latest := testenv.Must(s.store.ListEvents(s.t.Context(), store.EventFilter{URI: "clean", Limit: 1})).Items[0]
	if s.now.Sub(latest.At) >= limit {
		s.lateEvents[latest.ID] = true
	}
	assertEqual(s.t, "run count of "+dagID, len(s.listRuns(dagID)), len(s.lateEvents))
}

// finishRebuilds resumes everything and lets it succeed, after which every rebuild, run and hook must have ended.
func (s *rebuildSimulation) finishRebuilds() {
	s.crashCountdown = 0
	for _, rebuild := range s.listRebuilds(store.RebuildFilter{Unfinished: true}) {
		s.sendRequest(request.PauseRebuild{ID: rebuild.ID})
	}
	s.sendRequest(request.Pause{DagIDs: lineageOrder})
	s.finishAll()
	assertEqual(s.t, "unfinished rebuilds", s.countUnfinishedRebuilds(), 0)
	assertEqual(s.t, "unfinished runs", testenv.Must(s.store.CountRuns(s.t.Context(), store.RunFilter{Unfinished: true})), 0)
	assertEqual(s.t, "runs whose hook has started", len(s.hookedRuns), len(s.listRuns("on_late.clean")))
}

// checkRunCounts checks that each step that has started has executed exactly one run, or one more round of a run.
func (s *rebuildSimulation) checkRunCounts() {
	stepCounts := map[string]int{}
	cancelledCount := 0
	for _, rebuild := range s.listRebuilds(store.RebuildFilter{}) {
		for _, step := range s.listSteps(rebuild.ID) {
			if step.RunID != "" {
				stepCounts[step.DagID]++
			}
			if step.RunID != "" && step.DagID == "ingest" && step.State == store.StepCancelled {
				cancelledCount++
			}
		}
	}
	for _, dag := range lineageOrder[1:] {
		filter := store.RunFilter{DagID: dag, Types: []string{store.BackfillRun}}
		assertEqual(s.t, "rebuild runs of "+dag, testenv.Must(s.store.CountRuns(s.t.Context(), filter)), stepCounts[dag])
	}
	rerunCount := 0
	for _, run := range s.listRuns("ingest") {
		rerunCount += len(testenv.Must(s.store.ListTries(s.t.Context(), run.ID, engine.Key{Task: "t", Index: engine.Unmapped}))) - 1
	}
	assertEqual(s.t, "runs of ingest", len(s.listRuns("ingest")), 7)
	if rerunCount > stepCounts["ingest"] || rerunCount < stepCounts["ingest"]-cancelledCount {
		s.t.Errorf("ingest has %d reruns for %d steps, of which %d were cancelled", rerunCount, stepCounts["ingest"], cancelledCount)
	}
}

// checkPartitionInputs checks that no event has started a run on the inputs of the run before it, and that the last run
// of each partition has read the latest inputs.
func (s *rebuildSimulation) checkPartitionInputs() {
	for dag, uri := range map[string]string{"cleanup": "raw", "rollup": "clean"} {
		runs := slices.SortedFunc(slices.Values(s.listRuns(dag)), func(a, b store.Run) int { return cmp.Compare(a.ID, b.ID) })
		lastInputs, lastReadEvents := map[string]int64{}, map[string]int64{}
		for _, run := range runs {
			inputs := testenv.Must(s.store.ListEvents(s.t.Context(), store.EventFilter{ConsumedBy: run.ID})).Items
			assertEqual(s.t, run.RunID+" repeats its inputs", run.Type == store.AssetRun && lastInputs[run.Partition] == inputs[0].ID, false)
			lastInputs[run.Partition] = inputs[0].ID
			for _, input := range inputs {
				lastReadEvents[input.Partition] = input.ID
			}
		}
		for _, input := range testenv.Must(s.store.ListAssetPartitions(s.t.Context(), uri, time.Time{}, time.Time{})) {
			assertEqual(s.t, fmt.Sprint("event of ", input.Name, " that ", dag, " has read"), lastReadEvents[input.Name], input.Event)
		}
	}
}
