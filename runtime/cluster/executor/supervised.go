package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"dagc/runtime/cluster/agent"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/cluster/supervisor"
	"dagc/runtime/engine"
	"dagc/runtime/internal/mask"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

// Supervised is a scheduler.Durable that sends attempts to the supervisor of this machine instead of a queue. The
// commit that starts an attempt also assigns it to the state directory, so its claim costs no further commit.
type Supervised struct {
	executor *Executor
	host     *supervisor.Host
	// holder identifies the state directory in claims.
	holder string
	// remoteLease is the lease of an attempt on the machine of an earlier leader.
	remoteLease time.Duration
}

// OpenSupervised returns an executor for a scheduler that is about to start, and that stops when ctx is done. local
// runs the tasks that execute in the scheduler's process. cfg.NATS, cfg.Dir and cfg.Dags are not used.
func OpenSupervised(ctx context.Context, cfg Config, host *supervisor.Host, local scheduler.Executor) (*Supervised, error) {
	e, err := newExecutor(ctx, cfg)
	if err != nil {
		return nil, err
	}
	e.local = local
	e.isSupervised = true
	e.cfg.Lease = protocol.UnlimitedLease
	return &Supervised{executor: e, host: host, holder: protocol.Digest(host.DirectoryID), remoteLease: cfg.Lease}, nil
}

// GetExecutor returns the executor that serves the execution API, which the caller must close.
func (s *Supervised) GetExecutor() *Executor { return s.executor }

// IsDurable implements scheduler.Durable. The wait for a trigger and the poke of a watcher start again after a
// restart, so they need the supervisor only to run as another user.
func (s *Supervised) IsDurable(work *scheduler.Work) bool {
	isServerUser := work.Task.RunAsUser == "" && !s.host.HasTaskUser()
	if isServerUser && (work.IsTriggerWait() || isInProcessWatcher(work.Task)) {
		return false
	}
	return s.executor.IsDurable(work)
}

// newClaim returns the claim of work by this state directory, during this boot of its machine.
func (s *Supervised) newClaim(work *scheduler.Work) *store.Claim {
	return &store.Claim{
		Attempt: s.executor.getAttemptID(work), Run: work.Run, Worker: "supervisor", Process: s.host.BootID,
		Holder: s.holder, Runner: s.holder, LogStart: work.LogBytes,
	}
}

// RecordStart implements scheduler.Durable.
func (s *Supervised) RecordStart(tx *store.Tx, work *scheduler.Work) error {
	return tx.PutClaim(s.newClaim(work))
}

// RecordEnd implements scheduler.Durable.
func (s *Supervised) RecordEnd(tx *store.Tx, work *scheduler.Work) error {
	return s.executor.RecordEnd(tx, work)
}

// Recorded implements scheduler.Durable.
func (s *Supervised) Recorded(work *scheduler.Work) { s.executor.Recorded(work) }

// Compute implements scheduler.Executor.
func (s *Supervised) Compute(ctx context.Context, work *scheduler.Work) (worker.Result, error) {
	return s.executor.Compute(ctx, work)
}

// Start implements scheduler.Executor.
func (s *Supervised) Start(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	if !s.IsDurable(work) {
		s.executor.local.Start(ctx, work, done)
		return
	}
	a := s.registerAttempt(ctx, s.newClaim(work), work, done)
	go s.offerAttempt(ctx, a, work)
}

// isInProcessWatcher reports whether task is a watcher that starts no process.
func isInProcessWatcher(task *ir.Task) bool {
	return task.IsWatcher() && (task.Action == "file" || task.Action == "http")
}

// Recover implements scheduler.Executor. It adopts an attempt that a supervisor has begun, and offers one that none
// has.
func (s *Supervised) Recover(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	e := s.executor
	ownClaim := s.newClaim(work)
	e.mu.Lock()
	claim := e.inheritedClaims[ownClaim.Attempt]
	e.mu.Unlock()
	switch {
	case !s.IsDurable(work):
		e.Recover(ctx, work, done)
		return
	case claim.Holder == "":
		e.local.Recover(ctx, work, done)
		return
	}
	a := s.registerAttempt(ctx, &claim, work, done)
	switch {
	case claim.Holder != ownClaim.Holder:
		go s.watchHeartbeats(a)
	case claim.Process != ownClaim.Process && s.host.GetState(a.id) != supervisor.Active:
		// A power cut may have lost its claim file, so the attempt may have begun.
		s.markLost(a, "the machine restarted while the try ran")
	case s.host.GetState(a.id) == supervisor.Unclaimed:
		go s.offerAttempt(ctx, a, work)
	default:
		go s.watchSupervisor(a, nil)
	}
}

func (s *Supervised) registerAttempt(ctx context.Context, claim *store.Claim, work *scheduler.Work, done scheduler.Done) *attempt {
	// The supervisor masks the secrets of the run, so that offsets in its log are offsets in the stored log.
	maskedWork := *work
	maskedWork.RunMasker = mask.Masker{}
	a := &attempt{id: claim.Attempt, work: &maskedWork, done: done, recorded: make(chan struct{})}
	a.claim.Store(claim)
	a.deadline = time.Now().Add(protocol.UnlimitedLease)
	a.mu.Lock()
	defer a.mu.Unlock()
	s.executor.registerAttempt(ctx, a)
	return a
}

// offerAttempt passes a to this server's supervisor, and watches it.
func (s *Supervised) offerAttempt(ctx context.Context, a *attempt, work *scheduler.Work) {
	workload := protocol.Pack(&work.Workload, "")
	workload.RunSecrets = work.RunMasker.ListSecrets()
	packed, err := json.Marshal(workload)
	var child *agent.Child
	if err = errors.Join(work.InputError, err); err == nil {
		grant := &protocol.ClaimResponse{Token: s.executor.issueToken(caller{a, runner}), Lease: protocol.UnlimitedLease, Workload: packed}
		grant.ResultKey = s.host.GetResultKey(s.executor.termCtx, &work.Workload)
		if child, err = s.host.Offer(a.id, grant); err != nil {
			err = fmt.Errorf("cannot start the supervisor: %w", err)
		}
	}
	if err != nil {
		a.finishOnce(worker.Result{Outcome: engine.Errored, Message: err.Error()}, nil)
		return
	}
	stopForwarding := context.AfterFunc(ctx, func() {
		if errors.Is(context.Cause(ctx), scheduler.ErrStopRequested) {
			child.StopAttempt(a.id)
		}
	})
	firstCheck := time.AfterFunc(deadlineCheckInterval, func() { s.watchSupervisor(a, child) })
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stopOnFinish(stopForwarding, firstCheck.Stop)
}

// watchSupervisor marks a as lost if its supervisor dies. child is the process that a was offered to, or nil.
func (s *Supervised) watchSupervisor(a *attempt, child *agent.Child) {
	for isInProgress := true; isInProgress; isInProgress = s.waitForNextCheck(a) {
		if child != nil && s.host.IsClaimedBy(a.id, child) {
			select {
			case <-child.Exited:
			case <-a.recorded:
				return
			case <-s.executor.termCtx.Done():
				return
			}
		}
		hasChildExited := child != nil && child.HasExited()
		state := s.host.GetState(a.id)
		switch {
		case state == supervisor.Active:
		case hasChildExited:
			s.markLost(a, fmt.Sprintf("the supervisor died while the try ran (%s)", child.DescribeExit()))
			return
		case state == supervisor.Orphaned || child == nil:
			s.markLost(a, "the supervisor died while the try ran")
			return
		}
	}
}

// watchHeartbeats marks a, which runs on another machine, as lost once remoteLease passes without a heartbeat.
func (s *Supervised) watchHeartbeats(a *attempt) {
	for s.waitForNextCheck(a) {
		a.mu.Lock()
		lastHeartbeat := a.deadline.Add(-protocol.UnlimitedLease)
		if time.Since(lastHeartbeat) > s.remoteLease {
			message := fmt.Sprintf("the machine of the previous leader has sent no heartbeat for %s", ir.Duration(s.remoteLease))
			a.finish(worker.Result{Outcome: engine.Lost, Message: message}, nil)
		}
		a.mu.Unlock()
	}
}

// waitForNextCheck waits for deadlineCheckInterval, and reports whether a is still in progress.
func (s *Supervised) waitForNextCheck(a *attempt) bool {
	select {
	case <-time.After(deadlineCheckInterval):
	case <-a.recorded:
	}
	return !a.isFinished()
}

// markLost stops the processes that a has left, and then finishes it as lost.
func (s *Supervised) markLost(a *attempt, message string) {
	if a.isFinished() {
		return
	}
	ctx := s.executor.termCtx
	s.executor.local.Recover(ctx, a.work, func(_ worker.Result, err error) {
		a.finishOnce(worker.Result{Outcome: engine.Lost, Message: message}, err)
		select {
		case <-a.recorded:
			s.host.RemoveAttempt(a.id)
		case <-ctx.Done():
		}
	})
}

func (a *attempt) finishOnce(result worker.Result, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.finish(result, err)
}

func (a *attempt) isFinished() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.hasEnded
}
