package controller_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// The edits change the limits of the pool. Two of the cron expressions match each full hour.
const overlapSource = `
pool api { slots = %d; rate = "%d/10m" }
@task call { bash = "true"; pool = api; retries = 1; retry_delay = 1m }
for policy in ["queue", "skip", "cancel"] {
  dag "{{ policy }}" {
    schedule = ["0 * * * *", "*/20 * * * *", "30 * * * *"]; start_date = "2026-03-01"; end_date = "2026-03-01T03:00"
    overlap = policy; catchup = policy == "queue"
    call()
  }
}
dag continuous { schedule = "@continuous"; end_date = "2026-03-01T03:00"; call() }`

const (
	// ratePeriod is also the least interval between two ticks, and so the largest forward step that misses none.
	ratePeriod       = 10 * time.Minute
	scheduleDuration = 3 * time.Hour
)

// overlapSimulation checks rates, overlap policies and @continuous under crashes, edits and clock changes.
type overlapSimulation struct {
	*simulation
	// elapsed is the real time since the start, which setting the clock back does not reduce.
	elapsed time.Duration
	// startTimes contains the value of elapsed at each start of a try.
	startTimes []time.Duration
}

func TestSimulation_KeepsRatesAndTicks(t *testing.T) {
	versions := []request.File{compileFile(fmt.Sprintf(overlapSource, 4, 3)), compileFile(fmt.Sprintf(overlapSource, 2, 2))}
	for seed := *firstSeed; seed < *firstSeed+max(*seedCount/15, 1); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &overlapSimulation{simulation: &simulation{
				fixture: newFixture(t, ""), random: rand.New(rand.NewPCG(uint64(seed), 1)), versions: versions, maxTime: epoch,
			}}
			s.onStart = s.checkRate
			s.loadFiles(versions[0])
			for range 80 {
				s.applyOverlapEvent()
				s.stepUntilIdle()
				s.checkRunsInProgress()
			}
			s.crashCountdown = 0
			for s.elapsed < 24*time.Hour && (s.now.Before(epoch.Add(scheduleDuration)) || len(s.listUnfinishedRuns("")) > 0) {
				s.advanceTime(ratePeriod)
				s.finishAll()
			}
			assertEqual(t, "unfinished runs", len(s.listUnfinishedRuns("")), 0)
			s.checkEachTickOnce()
		})
	}
}

func (s *overlapSimulation) advanceTime(duration time.Duration) {
	s.elapsed += duration
	s.now = s.now.Add(duration)
	if s.now.After(s.maxTime) {
		s.maxTime = s.now
	}
}

func (s *overlapSimulation) applyOverlapEvent() {
	if s.random.IntN(6) == 0 {
		s.crashCountdown = 1 + s.random.IntN(20)
	}
	switch n := s.random.IntN(20); {
	case n < 6 && len(s.pending) > 0:
		s.finishAttempt(s.random.IntN(len(s.pending)), s.pickRandom(engine.Succeeded, engine.Succeeded, engine.Errored))
	case n < 15:
		s.advanceTime(s.pickRandom(time.Second, time.Minute, 4*time.Minute, ratePeriod))
	case n < 16 && s.maxTime.Sub(s.now) < time.Hour:
		s.now = s.now.Add(-s.pickRandom(30*time.Second, 3*time.Minute, 45*time.Minute))
	case n < 18:
		s.restart()
	default:
		_, err := s.server.Apply(s.serverCtx, "alice", request.Load{Dir: "/dags", Files: []request.File{s.pickRandom(s.versions...)}})
		if err != nil && s.serverCtx.Err() == nil {
			s.t.Fatal(err)
		}
	}
}

func (s *overlapSimulation) checkRate(attempt pendingAttempt) {
	if attempt.isRecovered {
		return
	}
	s.startTimes = slices.DeleteFunc(append(s.startTimes, s.elapsed), func(start time.Duration) bool { return start <= s.elapsed-ratePeriod })
	pool := testenv.Must(s.store.ListPools(s.t.Context()))[0]
	if len(s.startTimes) > pool.GetRate().Count || len(s.pending) >= pool.Slots {
		s.t.Fatalf("%s starts beside %d tries in %d slots, and the starts at %v exceed %s", attempt.dag, len(s.pending), pool.Slots, s.startTimes, pool.GetRate())
	}
}

func (s *overlapSimulation) listUnfinishedRuns(dagID string) []store.Run {
	return testenv.Must(s.store.ListRuns(s.t.Context(), store.RunFilter{DagID: dagID, Unfinished: true, Order: "logical_date"}))
}

func (s *overlapSimulation) checkRunsInProgress() {
	activeCounts := map[string]int{}
	for _, run := range testenv.Must(s.store.ListActiveRuns(s.t.Context())) {
		activeCounts[run.DagID]++
		assertEqual(s.t, "active runs of "+run.DagID, activeCounts[run.DagID], 1)
	}
	assertEqual(s.t, "skip has queued a run", len(s.listUnfinishedRuns("skip")) > 1, false)
	runs := s.listUnfinishedRuns("cancel")
	for _, run := range runs[:max(len(runs)-1, 0)] {
		assertEqual(s.t, "stop reason of the superseded "+run.RunID, run.Status.Stop, engine.ByCancel)
	}
	continuousCount := len(s.listUnfinishedRuns("continuous"))
	dag := testenv.Must(s.store.GetDag(s.t.Context(), "continuous"))
	mayBeIdle := s.now.Sub(dag.LastTick.LogicalDate).Abs() <= time.Minute || s.now.After(epoch.Add(scheduleDuration))
	if continuousCount > 1 || continuousCount == 0 && !mayBeIdle {
		s.t.Fatalf("continuous has %d runs in progress at %s", continuousCount, s.now)
	}
}

// checkEachTickOnce checks that each tick has either one run or one record of being skipped.
func (s *overlapSimulation) checkEachTickOnce() {
	var expected []time.Time
	for offset := time.Duration(0); offset <= scheduleDuration; offset += 10 * time.Minute {
		if offset%(20*time.Minute) == 0 || offset%(30*time.Minute) == 0 {
			expected = append(expected, epoch.Add(offset))
		}
	}
	for _, dagID := range []string{"queue", "skip", "cancel"} {
		skipped := testenv.Must(s.store.GetDag(s.t.Context(), dagID)).SkippedTicks
		assertEqual(s.t, "skipped ticks of "+dagID, skipped.Count, len(skipped.Dates))
		assertEqual(s.t, dagID+" skips against its policy", skipped.Count > 0 && dagID != "skip", false)
		actual := skipped.Dates
		for _, run := range s.listRuns(dagID) {
			actual = append(actual, run.LogicalDate)
		}
		slices.SortFunc(actual, time.Time.Compare)
		assertEqual(s.t, "ticks of "+dagID, fmt.Sprint(actual), fmt.Sprint(expected))
	}
}
