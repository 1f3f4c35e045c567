package controller_test

import (
	"context"
	"fmt"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/testutil/testenv"
)

// simulatedSupervisor is a scheduler.Durable whose attempts and results survive the crashes of the server.
type simulatedSupervisor struct {
	*simulation
	// attempts contains each attempt that has begun.
	attempts map[string]*supervisedAttempt
	// isCrashEnabled lets the server crash between the commit that starts an attempt and its offer.
	isCrashEnabled bool
}

type supervisedAttempt struct {
	work *scheduler.Work
	// result is nil while the attempt runs.
	result *worker.Result
}

func formatAttemptID(work *scheduler.Work) string {
	return fmt.Sprintf("%d %#v", work.Run, work.Attempt)
}

func (s *simulatedSupervisor) IsDurable(*scheduler.Work) bool { return true }

func (s *simulatedSupervisor) RecordStart(tx *store.Tx, work *scheduler.Work) error {
	return tx.PutClaim(&store.Claim{Attempt: formatAttemptID(work), Run: work.Run})
}

func (s *simulatedSupervisor) RecordEnd(tx *store.Tx, work *scheduler.Work) error {
	return tx.DeleteClaim(formatAttemptID(work))
}

func (s *simulatedSupervisor) Recorded(work *scheduler.Work) {
	assertEqual(s.t, "a claim remains for the acknowledged "+formatAttemptID(work), s.hasClaim(work), false)
}

func (s *simulatedSupervisor) hasClaim(work *scheduler.Work) bool {
	claims := testenv.Must(s.store.ListClaims(s.t.Context()))
	return slices.ContainsFunc(claims, func(c store.Claim) bool { return c.Attempt == formatAttemptID(work) })
}

func (s *simulatedSupervisor) Start(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	if s.isCrashEnabled && s.random.IntN(16) == 0 {
		s.cancelServer()
	}
	if s.serverCtx.Err() == nil {
		assertEqual(s.t, formatAttemptID(work)+" has begun before", s.attempts[formatAttemptID(work)] != nil, false)
		s.trackAttempt(ctx, work, done, false)
	}
}

// Recover adopts an attempt that has begun, and begins one whose offer was lost.
func (s *simulatedSupervisor) Recover(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	assertEqual(s.t, "the run in the workload of a recovered attempt", work.Env.Context.DagID+"\x00"+work.Env.Context.RunID, work.Key.Run)
	s.trackAttempt(ctx, work, done, true)
}

func (s *simulatedSupervisor) trackAttempt(ctx context.Context, work *scheduler.Work, done scheduler.Done, isRecovered bool) {
	id := formatAttemptID(work)
	assertEqual(s.t, id+" has a claim", s.hasClaim(work), true)
	if s.attempts[id] == nil {
		s.attempts[id] = &supervisedAttempt{work: work}
	}
	attempt := s.attempts[id]
	if attempt.result != nil {
		done(*attempt.result, nil)
		return
	}
	s.addPending(ctx, work, func(result worker.Result, err error) {
		attempt.result = &result
		done(result, err)
	}, isRecovered)
}

// crash loses the attempts that run.
func (s *simulatedSupervisor) crash() {
	for len(s.pending) > 0 {
		s.finishAttempt(0, engine.Lost)
	}
}

// checkResults expects that every attempt was adopted until it ended, and is lost only if its supervisor died.
func (s *simulatedSupervisor) checkResults() {
	assertEqual(s.t, "claims left", len(testenv.Must(s.store.ListClaims(s.t.Context()))), 0)
	for id, attempt := range s.attempts {
		assertEqual(s.t, id+" has ended", attempt.result != nil, true)
		tries := testenv.Must(s.store.ListTries(s.t.Context(), attempt.work.Run, attempt.work.Attempt.Key))
		index := slices.IndexFunc(tries, func(try store.Try) bool { return try.Try == attempt.work.Attempt.Try })
		assertEqual(s.t, id+" is recorded", index >= 0, true)
		if tries[index].Cause == engine.ByLoss {
			assertEqual(s.t, "the outcome of the lost "+id, attempt.result.Outcome, engine.Lost)
		}
	}
}
