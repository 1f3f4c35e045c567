package controller_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/action"
)

const (
	retriesSource = `dag retried {
  param token: secret
  @task a { bash = "echo %d"; retries = 1000; retry_delay = 0s; retry_when = failure.exit_code == 75 }
}`
	transientExitCode = 75
	simulatedToken    = "simulated-token"
)

// retrySimulation executes one task instance, and models its checkpoint.
type retrySimulation struct {
	*fixture
	random   *rand.Rand
	versions []request.File
	run      request.RunRef
	// checkpoint is the value that the next try must read.
	checkpoint string
}

func TestSimulation_KeepsCheckpointsAndSecretParams(t *testing.T) {
	versions := []request.File{compileFile(fmt.Sprintf(retriesSource, 0)), compileFile(fmt.Sprintf(retriesSource, 1))}
	for seed := *firstSeed; seed < *firstSeed+min(*seedCount, 10); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			s := &retrySimulation{fixture: newFixture(t, ""), random: rand.New(rand.NewPCG(uint64(seed), 0)), versions: versions}
			s.loadFiles(versions[0])
			s.run = s.sendRequest(request.Trigger{DagID: "retried", Params: []byte(`{"token":"` + simulatedToken + `"}`)})
			for range 40 {
				s.checkRunningTry()
				s.endTryRandomly()
			}
			s.loadFiles(compileFile(`dag retried { param token: string; @task a { bash = "true" } }`))
			_, err := s.Dispatch(t.Context(), "alice", request.Clear{DagID: "retried", RunID: s.run.RunID, Latest: true})
			assertEqual(t, "a secret cannot become a string", errors.Is(err, errcode.ErrInvalid), true)
		})
	}
}

// checkRunningTry checks what the running try receives, and may save a checkpoint for it.
func (s *retrySimulation) checkRunningTry() {
	assertEqual(s.t, "running tries", len(s.pending), 1)
	try := s.pending[0]
	assertEqual(s.t, "the param", try.Env.Context.Params["token"] == simulatedToken, true)
	assertEqual(s.t, "the param is masked", slices.Contains(try.Secrets, simulatedToken), true)
	assertEqual(s.t, "the stored params", string(s.listRuns("retried")[0].Params), `{"token":"***"}`)
	entry, err := try.Runtime.GetState(s.t.Context(), "offset")
	assertEqual(s.t, "the checkpoint is missing", errors.Is(err, action.ErrNotFound), s.checkpoint == "")
	assertEqual(s.t, "the checkpoint", string(entry.Value), s.checkpoint)
	if s.random.IntN(2) == 0 {
		s.checkpoint = strconv.Itoa(try.Attempt.Try)
		change := action.StateChange{Key: "offset", Value: []byte(s.checkpoint)}
		testenv.Must(try.Runtime.ChangeState(s.t.Context(), worker.StateEntry{StateChange: change}))
	}
}

// endTryRandomly ends the running try, in a way after which another must start.
func (s *retrySimulation) endTryRandomly() {
	switch s.random.IntN(5) {
	case 0:
		s.restart()
		s.stepUntilIdle()
		s.finishAttempt(0, engine.Lost)
	case 1:
		s.failTry(1)
		assertEqual(s.t, "tries after a permanent failure", len(s.pending), 0)
		s.clearRun()
	case 2:
		s.clearRun()
		s.finishAttempt(0, engine.Stopped)
	default:
		s.failTry(transientExitCode)
	}
	s.stepUntilIdle()
}

func (s *retrySimulation) failTry(exitCode int) {
	try := s.pending[0]
	s.pending = nil
	try.done(worker.Result{Outcome: engine.Errored, FailureDetails: ir.FailureDetails{ExitCode: exitCode}}, nil)
	s.stepUntilIdle()
}

// clearRun clears the run. If it has ended, it also moves to a random version.
func (s *retrySimulation) clearRun() {
	s.loadFiles(s.versions[s.random.IntN(len(s.versions))])
	s.sendRequest(request.Clear{DagID: "retried", RunID: s.run.RunID, Latest: len(s.pending) == 0})
	s.checkpoint = ""
}
