package controller_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/testutil/testenv"
)

// The edits change the script and the interval of the watcher `rows`.
const watcherSimulationSource = `
@task.sensor rows -> list<int> { bash = "list %d"; poke_interval = %dm }
@task.sensor revision -> int { bash = "revision" }
asset orders = "orders" { watch = rows() }
asset catalog = "catalog" { watch = revision() }
asset posted = "posted"
dag per_event {
  schedule = orders | posted; run_per_event = true; max_active_runs = 3
  @task a { bash = "true" }
}
dag batched {
  schedule = orders | catalog
  @task a { bash = "true" }
}
dag triggered {
  param key: int = 0
  @task a { value = params.key }
}`

// watcherSimulation has a source that gains rows and revisions, and a sender that repeats its webhook deliveries.
type watcherSimulation struct {
	*fixture
	random                            *rand.Rand
	versions                          []request.File
	rowCount, revision, deliveryCount int
}

func TestSimulation_WatchersAndWebhooksPostExactlyOnce(t *testing.T) {
	versions := []request.File{
		compileFile(fmt.Sprintf(watcherSimulationSource, 0, 1)), compileFile(fmt.Sprintf(watcherSimulationSource, 1, 5)),
	}
	for seed := *firstSeed; seed < *firstSeed+(*seedCount+19)/20; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &watcherSimulation{fixture: newFixture(t, ""), random: rand.New(rand.NewPCG(uint64(seed), 1)), versions: versions}
			s.onStart = s.checkPokeStart
			s.loadFiles(versions[0])
			for range 100 {
				s.applyRandomEvent()
				s.stepUntilIdle()
			}
			s.finishPendingWork()
			s.checkEvents()
		})
	}
}

func (s *watcherSimulation) checkPokeStart(attempt pendingAttempt) {
	if attempt.Task.IsWatcher() && slices.ContainsFunc(s.pending, func(other pendingAttempt) bool { return other.Task.ID == attempt.Task.ID }) {
		s.t.Fatalf("two pokes of %s overlap", attempt.Task.ID)
	}
}

func (s *watcherSimulation) applyRandomEvent() {
	if s.random.IntN(6) == 0 {
		s.crashCountdown = 1 + s.random.IntN(8)
	}
	switch n := s.random.IntN(20); {
	case n < 7:
		for count := 0; count < 3 && len(s.pending) > 0; count++ {
			s.finishSimulatedAttempt(s.random.IntN(len(s.pending)), s.random.IntN(5) == 0)
		}
	case n < 9:
		s.rowCount += s.random.IntN(3)
		s.revision += s.random.IntN(2)
	case n < 13:
		s.now = s.now.Add([]time.Duration{time.Minute, time.Minute, 10 * time.Minute, 30 * time.Hour, -48 * time.Hour}[s.random.IntN(5)])
	case n < 14:
		s.restart()
	case n < 15:
		s.applyRequest(request.Load{Dir: "/dags", Files: []request.File{s.versions[s.random.IntN(2)]}})
	case n < 16:
		s.applyRequest(request.Pause{DagIDs: []string{"per_event", "batched"}[s.random.IntN(2):], Paused: s.random.IntN(3) == 0})
	default:
		key := s.random.IntN(s.deliveryCount + 1)
		s.deliveryCount = max(s.deliveryCount, key+1)
		s.deliverWebhooks(key)
	}
}

// applyRequest applies req, during which the server may crash.
func (s *watcherSimulation) applyRequest(req request.Request) {
	if _, err := s.server.Apply(s.serverCtx, "alice", req); err != nil && (errcode.AsError(err) != nil || s.serverCtx.Err() == nil) {
		s.t.Fatal(err)
	}
}

func (s *watcherSimulation) deliverWebhooks(key int) {
	text := fmt.Sprint(key)
	s.applyRequest(request.DeliverWebhook{Webhook: "event", IdempotencyKey: text, URI: "posted", Body: json.RawMessage(text)})
	s.stepUntilIdle()
	s.applyRequest(request.DeliverWebhook{Webhook: "run", IdempotencyKey: text, DagID: "triggered", Body: fmt.Appendf(nil, `{"key":%d}`, key)})
}

// finishSimulatedAttempt ends pending[index]. A faulty poke fails, is not ready, or misses some rows.
func (s *watcherSimulation) finishSimulatedAttempt(index int, isFaulty bool) {
	attempt := s.pending[index]
	if !attempt.Task.IsWatcher() || attempt.ctx.Err() != nil {
		s.finishAttempt(index, engine.Succeeded)
		return
	}
	s.pending = slices.Delete(s.pending, index, index+1)
	result := worker.Result{Outcome: engine.Succeeded}
	rows := s.random.Perm(s.rowCount)
	if isFaulty {
		result.Outcome = []engine.Outcome{engine.Succeeded, engine.Errored, engine.NotReady}[s.random.IntN(3)]
		rows = rows[:len(rows)/2]
	}
	result.JSON = testenv.Must(json.Marshal(rows))
	if attempt.Task.ID == "revision" {
		result.JSON = fmt.Append(nil, s.revision)
	}
	attempt.done(result, nil)
}

// finishPendingWork ends the faults. Within ten minutes of the current clock, each watcher must then be poked.
func (s *watcherSimulation) finishPendingWork() {
	s.stepUntilIdle()
	s.crashCountdown = 0
	s.rowCount++
	s.revision++
	s.sendRequest(request.Pause{DagIDs: []string{"per_event", "batched"}})
	for key := range s.deliveryCount {
		s.deliverWebhooks(key)
	}
	for range 2 {
		for s.advanceClock(5 * time.Minute); len(s.pending) > 0; s.stepUntilIdle() {
			s.finishSimulatedAttempt(0, false)
		}
	}
}

func (s *watcherSimulation) listEventOutputs(filter store.EventFilter) (outputs []int) {
	filter.OldestFirst = true
	for _, event := range testenv.Must(s.store.ListEvents(s.t.Context(), filter)).Items {
		var output int
		testenv.Must(0, json.Unmarshal(event.Output.Masked, &output))
		outputs = append(outputs, output)
	}
	return outputs
}

func (s *watcherSimulation) checkEvents() {
	for uri, count := range map[string]int{"orders": s.rowCount, "posted": s.deliveryCount} {
		actual := slices.Sorted(slices.Values(s.listEventOutputs(store.EventFilter{URI: uri})))
		assertEqual(s.t, "the events of "+uri, fmt.Sprint(actual), fmt.Sprint(slices.Sorted(slices.Values(s.random.Perm(count)))))
	}
	revisions := s.listEventOutputs(store.EventFilter{URI: "catalog"})
	assertEqual(s.t, "distinct revisions", fmt.Sprint(revisions), fmt.Sprint(slices.Compact(slices.Sorted(slices.Values(revisions)))))
	assertEqual(s.t, "the latest revision has an event", slices.Contains(revisions, s.revision), true)
	assertEqual(s.t, "triggered runs", len(s.listRuns("triggered")), s.deliveryCount)
	runs := s.listRuns("per_event")
	assertEqual(s.t, "runs of per_event", len(runs), s.rowCount+s.deliveryCount)
	for _, run := range runs {
		assertEqual(s.t, "events of "+run.RunID, len(s.listEventOutputs(store.EventFilter{ConsumedBy: run.ID})), 1)
	}
	for _, watcher := range testenv.Must(s.store.ListWatchers(s.t.Context(), store.WatcherFilter{})) {
		assertEqual(s.t, "the state of "+watcher.Name, watcher.State, store.WatcherWatching)
	}
}
