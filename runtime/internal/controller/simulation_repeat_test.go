package controller_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// The result of iteration n is 10 * n, so a lost or repeated previous_result is visible. The edit changes the limit.
const repeatSimulationSource = `
@task part(number: int) { bash = "echo {{ number }} {{ previous_result ?? 0 }}" }
@group count -> int {
  @task.setup create { bash = "true" }
  @task.teardown destroy { bash = "true"; setups = [create] }
  create >> part(each 1..iteration) >> destroy
  return (previous_result ?? 0) + 10
}
dag d {
  @task report(total: int) { bash = "echo {{ total }}" }
  report(count() { repeat_until = output == 30; max_iterations = %d; group_retries = 1; retry_delay = 10m })
}`

// repeatSimulation runs a loop with group retries under crashes, clock changes, edits and requests.
type repeatSimulation struct {
	*simulation
	run request.RunRef
}

func TestSimulation_OfRepeatedGroups(t *testing.T) {
	t.Parallel()
	versions := []request.File{compileFile(fmt.Sprintf(repeatSimulationSource, 3)), compileFile(fmt.Sprintf(repeatSimulationSource, 4))}
	for seed := *firstSeed; seed < *firstSeed+max(1, *seedCount/10); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := repeatSimulation{simulation: &simulation{
				fixture: newFixture(t, ""), random: rand.New(rand.NewPCG(uint64(seed), 1)), versions: versions, tries: map[string]bool{},
			}}
			s.loadFiles(versions[0])
			s.sendRequest(request.Trigger{DagID: "d"})
			s.run = s.getRunRef(0)
			s.onStart = s.checkRepeatedStart
			for range 80 {
				s.applyRepeatEvent()
				s.stepUntilIdle()
			}
			s.crashCountdown = 0
			for range 3 {
				s.finishAll()
				s.advanceClock(24 * time.Hour)
				s.finishAll()
				s.sendRequest(request.Clear{DagID: "d", OnlyFailed: true})
			}
			assertEqual(t, "the run's state", s.listRuns("d")[0].Status.State, engine.RunSuccess)
			s.checkIterationHistory()
		})
	}
}

func (s *repeatSimulation) applyRepeatEvent() {
	if s.random.IntN(8) == 0 {
		s.crashCountdown = 1 + s.random.IntN(12)
	}
	switch n := s.random.IntN(20); {
	case n < 14 && len(s.pending) > 0:
		outcome := engine.Succeeded
		if n == 0 {
			outcome = engine.Errored
		}
		s.finishAttempt(s.random.IntN(len(s.pending)), outcome)
	case n < 17:
		s.now = s.now.Add(s.pickRandom(10*time.Minute, time.Hour, -5*time.Minute))
	case n < 18:
		s.restart()
	default:
		tasks := []engine.Target{{ID: s.pickRandom("count", "count.part", "count.repeat_until"), Index: engine.Unmapped}}
		_, err := s.server.Apply(s.serverCtx, "alice", s.pickRandom[request.Request](
			request.Load{Dir: "/dags", Files: []request.File{s.pickRandom(s.versions...)}},
			request.Clear{DagID: "d", RunID: s.run.RunID, Tasks: tasks, Downstream: n%2 == 0, Latest: s.random.IntN(2) == 0},
			request.Clear{DagID: "d", OnlyFailed: true},
			request.Cancel{RunRef: s.run},
		))
		if err != nil && errcode.AsError(err) == nil && s.serverCtx.Err() == nil {
			s.t.Fatal(err)
		}
	}
}

// checkRepeatedStart checks the inputs of a starting attempt, and the stored states of the tasks that it depends on.
func (s *repeatSimulation) checkRepeatedStart(h pendingAttempt) {
	if h.isRecovered {
		return
	}
	name := fmt.Sprint(h.Attempt.Key, " try ", h.Attempt.Try)
	assertEqual(s.t, name+" has started before", s.tries[name], false)
	s.tries[name] = true
	run := &s.listRuns("d")[0]
	iteration := h.Env.Context.Iteration
	switch h.Task.ID {
	case "count.part":
		previousResult, _ := h.Env.PreviousResult.(int)
		assertEqual(s.t, "the previous_result of "+name, previousResult, 10*(iteration-1))
		assertEqual(s.t, name+" is in the list of its iteration", h.Attempt.Index < iteration, true)
		assertEqual(s.t, "the setup of "+name, s.getTaskState(run, "count.create"), engine.Success)
	case "report":
		assertEqual(s.t, "the input of "+name, fmt.Sprint(h.Env.Tasks["count.repeat_until"].Output), "30")
		assertEqual(s.t, "the teardown before "+name, s.getTaskState(run, "count.destroy"), engine.Success)
	}
}

// checkIterationHistory verifies that the stored tries of the gate skip no iteration, and have the right results.
func (s *repeatSimulation) checkIterationHistory() {
	gate := engine.Key{Task: "count.repeat_until", Index: engine.Unmapped}
	var previous store.Try
	for _, try := range testenv.Must(s.store.ListTries(s.t.Context(), s.listRuns("d")[0].ID, gate)) {
		assertEqual(s.t, "the gate skips an iteration", try.Iteration > previous.Iteration+1, false)
		assertEqual(s.t, "the result of an iteration", string(try.Output.Masked), fmt.Sprint(10*try.Iteration))
		previous = try
	}
	assertEqual(s.t, "the last iteration", previous.Iteration, 3)
}
