package controller_test

import (
	"cmp"
	"flag"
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

var (
	firstSeed = flag.Int("seed", 0, "the first seed of the simulation")
	seedCount = flag.Int("seeds", defaultSeedCount, "how many seeds to simulate")
)

// The edits change a script of `every`, and the schedule of `latest`.
const simulationSource = `
asset x = "x"
asset y = "y"
@task alert { bash = "true" }
dag every {
  schedule = "0 * * * *"; start_date = "2026-03-01"; catchup = true
  max_active_runs = 2; max_active_tasks = 2
  @task a { bash = "echo %d"; pool = "p"; retries = 1; retry_delay = 10m; outlets = [x] }
  @task b { bash = "true"; pool = "p"; pool_slots = 2 }
  @task c { bash = "true"; max_active = 1; depends_on_past = true }
  @task d { bash = "true"; trigger_rule = "all_done" }
  a >> [b, c, d]
}
dag latest {
  schedule = "*/%d * * * *"; max_active_runs = 1; deadline = 15m; on_deadline = alert()
  @task a { bash = "true"; pool = "p"; depends_on_past = true; outlets = [y] }
}
dag consumer {
  schedule = x & y; max_active_runs = 1
  @task a { bash = "true" }
}`

var (
	periods         = []int{20, 30}
	simulatedDagIDs = []string{"every", "latest", "consumer"}
	maxActiveRuns   = map[string]int{"every": 2, "latest": 1, "consumer": 1}
)

type simulation struct {
	*fixture
	random   *rand.Rand
	versions []request.File
	slots    int
	// tries contains every try that has started, and ticks every date that `latest` may have a scheduled run for:
	// true if it must, and false if that depends on a correction of its position after the clock was set back.
	tries map[string]bool
	ticks map[time.Time]bool
	// maxTime is the latest time that the clock has shown.
	maxTime time.Time
	// supervisor is set for the odd seeds. With the others, tries end with their server.
	supervisor *simulatedSupervisor
}

func TestSimulation(t *testing.T) {
	var versions []request.File
	for i, period := range periods {
		versions = append(versions, compileFile(fmt.Sprintf(simulationSource, i, period)))
	}
	anyFailed := t.Failed
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			if anyFailed() {
				t.Skip("one seed is enough to replay")
			}
			defer func() {
				if t.Failed() {
					t.Logf("replay with: go test ./runtime/internal/controller -run Simulation -v -seed %d -seeds 1", seed)
				}
			}()
			s := &simulation{
				fixture: newFixture(t, ""), random: rand.New(rand.NewPCG(uint64(seed), 0)), versions: versions, slots: 3,
				tries: map[string]bool{}, ticks: map[time.Time]bool{},
			}
			s.onStart = s.checkStart
			if seed%2 == 1 {
				s.supervisor = &simulatedSupervisor{simulation: s, attempts: map[string]*supervisedAttempt{}, isCrashEnabled: true}
				s.durable = s.supervisor
				s.restart()
			}
			s.sendRequest(request.SetPool{Name: "p", Slots: new(s.slots)})
			s.loadFiles(versions[0])
			for range 60 {
				s.checkIdleState()
				s.applyRandomEvent()
				s.stepUntilIdle()
			}
			s.checkIdleState()
			s.finishAllRuns()
			s.checkTicks()
			s.checkEvents()
			if s.supervisor != nil {
				s.supervisor.checkResults()
			}
		})
	}
}

func (s *simulation) pickRandom[T any](choices ...T) T { return choices[s.random.IntN(len(choices))] }

// applyRandomEvent applies one random event. The server may crash at any later point.
func (s *simulation) applyRandomEvent() {
	if s.random.IntN(8) == 0 {
		s.crashCountdown = 1 + s.random.IntN(12)
	}
	switch n := s.random.IntN(20); {
	case n < 8:
		for ; len(s.pending) > 0 && n >= 0; n -= 3 {
			s.finishAttempt(s.random.IntN(len(s.pending)), s.pickRandom(engine.Succeeded, engine.Succeeded, engine.Succeeded, engine.Errored))
		}
	case n < 11:
		s.now = s.now.Add(s.pickRandom(time.Minute, 10*time.Minute, 20*time.Minute, 25*time.Minute, 2*time.Hour, -45*time.Minute))
	case n < 12 && s.supervisor != nil && s.random.IntN(3) == 0:
		s.supervisor.crash()
	case n < 12:
		s.restart()
	default:
		req := s.newRandomRequest()
		s.t.Logf("%s %s%.120s", s.now.Format(time.TimeOnly), request.Kind(req), fmt.Sprintf("%+v", req))
		_, err := s.server.Apply(s.serverCtx, "alice", req)
		if err != nil && errcode.AsError(err) == nil && s.serverCtx.Err() == nil {
			s.t.Fatal(err)
		}
		if pool, ok := req.(request.SetPool); ok && err == nil {
			s.slots = *pool.Slots
		}
	}
}

func (s *simulation) newRandomRequest() request.Request {
	dag, randomBool := s.pickRandom(simulatedDagIDs...), func() bool { return s.random.IntN(2) == 0 }
	ref := request.RunRef{DagID: dag, RunID: "none"}
	if runs := s.listRuns(dag); len(runs) > 0 {
		ref.RunID = s.pickRandom(runs...).RunID
	}
	tasks := []engine.Target{{ID: s.pickRandom("a", "a", "c"), Index: engine.Unmapped}}
	return s.pickRandom[request.Request](request.Load{Dir: "/dags", Files: []request.File{s.pickRandom(s.versions...)}},
		request.Pause{DagIDs: []string{dag}, Paused: randomBool()},
		request.Clear{DagID: dag, RunID: ref.RunID, Tasks: tasks, Downstream: randomBool(), Latest: randomBool()},
		request.Clear{DagID: dag, OnlyFailed: true},
		request.Mark{RunRef: ref, Tasks: tasks, State: s.pickRandom(engine.Success, engine.Failed)},
		request.Cancel{RunRef: ref},
		request.Trigger{DagID: dag},
		request.Backfill{DagID: "every", From: "2026-03-01", To: "2026-03-01", MaxActiveRuns: 1, Reprocess: request.ReprocessFailed},
		request.PostEvent{URI: s.pickRandom("x", "y")},
		request.SetPool{Name: "p", Slots: new(1 + s.random.IntN(3))},
	)
}

func (s *simulation) getTaskState(run *store.Run, task string) engine.State {
	for _, state := range testenv.Must(s.store.ListTaskStates(s.t.Context(), run.ID, task)) {
		return engine.State(state)
	}
	return engine.None
}

// checkStart checks a starting attempt against its limits and trigger rule, using the stored state.
func (s *simulation) checkStart(h pendingAttempt) {
	name := fmt.Sprint(h.dag, " ", h.runID, " ", h.Attempt.Key, h.Attempt.Hook, " try ", h.Attempt.Try)
	if h.isRecovered {
		return
	}
	expect := func(condition bool, label string) {
		if !condition {
			s.t.Fatalf("%s starts, but %s", name, label)
		}
	}
	expect(!s.tries[name], "it has started before")
	s.tries[name] = true
	if h.Attempt.Hook != "" {
		return
	}
	slots, runCount, taskCount := h.Task.PoolSlots, 1, 1
	for _, otherAttempt := range s.pending {
		sameRun, sameTask := otherAttempt.Key.Run == h.Key.Run, otherAttempt.dag == h.dag && otherAttempt.Task.ID == h.Task.ID
		if otherAttempt.Attempt.Hook != "" {
			continue
		}
		expect(!sameRun || !sameTask, "another try of it executes")
		if otherAttempt.Task.Pool == "p" {
			slots += otherAttempt.Task.PoolSlots
		}
		if sameRun {
			runCount++
		}
		if sameTask {
			taskCount++
		}
	}
	expect(h.Task.Pool == "" || slots <= s.slots, "its pool is full")
	expect(runCount <= 2, "its run is at max_active_tasks")
	expect(h.Task.MaxActive == 0 || taskCount == 1, "it is at max_active")
	run := testenv.Must(s.store.GetLatestRun(s.t.Context(), store.RunFilter{DagID: h.dag, RunID: h.runID}))
	expect(s.getTaskState(run, h.Task.ID) == engine.Running && run.Status.State == engine.RunRunning, "its start is not recorded")
	for _, upstream := range h.Task.Upstream {
		state := s.getTaskState(run, upstream)
		expect(state == engine.Success || h.Task.ID == "d" && state.IsTerminal(), "its upstream task is "+string(state))
	}
	if previous := testenv.Must(s.store.GetRunBefore(s.t.Context(), h.dag, run.LogicalDate)); h.Task.DependsOnPast && previous != nil {
		state := s.getTaskState(previous, h.Task.ID)
		expect(state == engine.Success || state == engine.Skipped || state == engine.None && previous.Status.Done, "its past is "+string(state))
	}
}

// checkIdleState checks the invariants of an idle server.
func (s *simulation) checkIdleState() {
	if s.now.After(s.maxTime) {
		s.maxTime = s.now
	}
	active := map[string]int{}
	for _, run := range testenv.Must(s.store.ListActiveRuns(s.t.Context())) {
		if run.Status.Stop != "" || run.Status.State != engine.RunRunning {
			continue // A run that was ended while queued executes its hooks without a max_active_runs slot.
		}
		active[run.DagID]++
		if active[run.DagID] > maxActiveRuns[run.DagID] {
			s.t.Fatalf("%s is beyond its max_active_runs", run.DagID)
		}
	}
	dag := testenv.Must(s.store.GetDag(s.t.Context(), "latest"))
	for _, run := range s.listRuns("latest") {
		due := cmp.Or(run.Status.Due, run.Created)
		if run.Status.State == engine.RunQueued && !run.Status.Late && s.now.Sub(due) >= 15*time.Minute {
			s.t.Fatalf("%s is past its deadline in the queue, and is not late", run.RunID)
		}
	}
	if dag.Paused {
		return
	}
	period := periods[slices.IndexFunc(s.versions, func(f request.File) bool { return f.Dags[2].Hash == dag.Version })]
	// Only a tick that is later than every earlier one requires a run.
	tick := s.now.Truncate(time.Duration(period) * time.Minute)
	isRequired := true
	for earlier := range s.ticks {
		isRequired = isRequired && !earlier.After(tick)
	}
	s.ticks[tick] = s.ticks[tick] || isRequired
}

// finishAllRuns lets everything succeed from here on, after which every run must end.
func (s *simulation) finishAllRuns() {
	s.crashCountdown = 0
	if s.supervisor != nil {
		s.supervisor.isCrashEnabled = false
	}
	s.slots = 3
	s.now = s.maxTime
	s.sendRequest(request.SetPool{Name: "p", Slots: new(s.slots)})
	s.checkIdleState()
	for _, dag := range simulatedDagIDs {
		s.sendRequest(request.Pause{DagIDs: []string{dag}})
	}
	for range 3 {
		s.checkIdleState()
		s.finishAll()
		for _, dag := range simulatedDagIDs {
			s.sendRequest(request.Clear{DagID: dag, OnlyFailed: true})
		}
		s.advanceClock(10 * time.Minute)
	}
	s.checkIdleState()
	s.finishAll()
	for _, run := range testenv.Must(s.store.ListRuns(s.t.Context(), store.RunFilter{Unfinished: true})) {
		s.t.Errorf("%s %s never ends: %s", run.DagID, run.RunID, s.getBlockReason(request.RunRef{DagID: run.DagID, RunID: run.RunID}, "a"))
	}
	assertEqual(s.t, "open backfills", testenv.Must(s.store.ListBackfills(s.t.Context(), store.BackfillFilter{Unfinished: true})).Total, 0)
	assertEqual(s.t, "slots taken", s.sendRequest(request.GetActivity{}).Pools["p"], request.PoolUsage{})
}

func (s *simulation) checkTicks() {
	dates := func(dag string) (dates []time.Time) {
		for _, run := range s.listRuns(dag) {
			if run.Type != "manual" {
				dates = append(dates, run.LogicalDate)
			}
		}
		return dates
	}
	var hours, ticks []time.Time
	for hour := epoch; !hour.After(s.now); hour = hour.Add(time.Hour) {
		hours = append(hours, hour)
	}
	for tick, isRequired := range s.ticks {
		// An edit may put a tick where a manual run already is.
		if run := testenv.Must(s.store.GetRunAt(s.t.Context(), "latest", tick)); run == nil && isRequired || run != nil && run.Type != "manual" {
			ticks = append(ticks, tick)
		}
	}
	slices.SortFunc(ticks, time.Time.Compare)
	assertEqual(s.t, "the runs of every", fmt.Sprint(dates("every")), fmt.Sprint(hours))
	assertEqual(s.t, "the runs of latest", fmt.Sprint(dates("latest")), fmt.Sprint(ticks))
}

// checkEvents finds an event for each success, and each event either taken once or waiting for its partner.
func (s *simulation) checkEvents() {
	count := func(f store.EventFilter) int { return testenv.Must(s.store.ListEvents(s.t.Context(), f)).Total }
	for _, dag := range simulatedDagIDs[:2] {
		successes := 0
		for _, run := range s.listRuns(dag) {
			for _, try := range testenv.Must(s.store.ListTries(s.t.Context(), run.ID, engine.Key{Task: "a", Index: engine.Unmapped})) {
				if try.State == engine.Success {
					successes++
				}
			}
		}
		assertEqual(s.t, "the events of "+dag, count(store.EventFilter{DagID: dag}), successes)
	}
	eventCount := count(store.EventFilter{WaitingFor: "consumer"})
	for _, run := range s.listRuns("consumer") {
		x, y := count(store.EventFilter{ConsumedBy: run.ID, URI: "x"}), count(store.EventFilter{ConsumedBy: run.ID, URI: "y"})
		assertEqual(s.t, run.RunID+" has events of both assets", x > 0 && y > 0, run.Type != "manual")
		eventCount += x + y
	}
	assertEqual(s.t, "events taken or waiting", eventCount, count(store.EventFilter{}))
	assertEqual(s.t, "both assets still wait", len(testenv.Must(s.store.ListUpdatedAssets(s.t.Context(), "consumer"))) == 2, false)
}
