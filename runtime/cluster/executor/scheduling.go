package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

// getAttemptID returns an id for work that is the same on every server, and unguessable without the key.
func (e *Executor) getAttemptID(work *scheduler.Work) string {
	if work.ExecutorID == "" {
		key := work.Key
		name := fmt.Sprintf("attempt %d %q %q %d %d %d", work.Run, key.Run, key.Task, key.MapIndex, key.Try, work.Attempt.Poke)
		work.ExecutorID = e.signer.digest(name)[:32]
	}
	return work.ExecutorID
}

// QueueOf implements scheduler.Distributed.
func (e *Executor) QueueOf(task *ir.Task) string {
	if a := e.cfg.Actions.Lookup(task.Action); task.Action == "" || a != nil && a.InScheduler {
		return ""
	}
	return cmp.Or(task.Queue, protocol.DefaultQueue)
}

// IsDurable implements scheduler.Durable.
func (e *Executor) IsDurable(work *scheduler.Work) bool { return e.QueueOf(work.Task) != "" }

// Compute implements scheduler.Executor.
func (e *Executor) Compute(ctx context.Context, work *scheduler.Work) (worker.Result, error) {
	return e.local.Compute(ctx, work)
}

// Start implements scheduler.Executor.
func (e *Executor) Start(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	if e.QueueOf(work.Task) == "" {
		e.local.Start(ctx, work, done)
	} else {
		e.trackAttempt(ctx, e.getAttemptID(work), work, done)
	}
}

// Recover implements scheduler.Executor. A claimed attempt continues with a new lease, and an unclaimed one
// is offered again. An in-scheduler action only reads or updates the store, so it is repeated.
func (e *Executor) Recover(ctx context.Context, work *scheduler.Work, done scheduler.Done) {
	id := e.getAttemptID(work)
	e.mu.Lock()
	_, isInherited := e.inheritedClaims[id]
	e.mu.Unlock()
	switch {
	case isInherited:
		e.trackAttempt(ctx, id, work, done)
	case !e.IsDurable(work) && work.InputError == nil:
		e.local.Start(ctx, work, done)
	default:
		e.local.Recover(ctx, work, done)
	}
}

func (e *Executor) trackAttempt(ctx context.Context, id string, work *scheduler.Work, done scheduler.Done) {
	a := &attempt{id: id, queue: e.QueueOf(work.Task), work: work, done: done, recorded: make(chan struct{})}
	a.mu.Lock()
	defer a.mu.Unlock()
	e.mu.Lock()
	if slot := e.slots.assigned[id]; slot != nil {
		a.claim.Store(slot.claim)
	} else if claim := e.inheritedClaims[id]; claim.Holder != "" {
		a.claim.Store(&claim)
	}
	e.mu.Unlock()
	a.deadline = time.Now().Add(e.cfg.Lease)
	e.registerAttempt(ctx, a)
	if a.claim.Load() == nil {
		e.publishOffer(a)
	}
}

// registerAttempt makes a known to the API, and stops or abandons it when ctx is done. The caller must hold a.mu.
func (e *Executor) registerAttempt(ctx context.Context, a *attempt) {
	e.mu.Lock()
	if _, isInherited := e.inheritedClaims[a.id]; !isInherited {
		a.logBuffer = newLogBuffer(a.work.RunMasker, 0) // No earlier leader has stored a part of its log.
	}
	delete(e.inheritedClaims, a.id)
	e.attempts[a.id] = a
	if slot := e.slots.assigned[a.id]; slot != nil {
		delete(e.slots.assigned, a.id)
		close(slot.registered)
	}
	e.mu.Unlock()
	a.stopOnFinish(context.AfterFunc(ctx, func() {
		if cause := context.Cause(ctx); errors.Is(cause, scheduler.ErrStopRequested) {
			a.stop()
		} else {
			a.abandon(ctx.Err())
		}
	}))
}

// RecordStart implements scheduler.Durable.
func (e *Executor) RecordStart(tx *store.Tx, work *scheduler.Work) error {
	id := e.getAttemptID(work)
	e.mu.Lock()
	claim := e.slots.assignSlot(e.QueueOf(work.Task), id, work)
	e.mu.Unlock()
	return tx.PutClaim(cmp.Or(claim, &store.Claim{Attempt: id, Run: work.Run}))
}

// RecordEnd implements scheduler.Durable.
func (e *Executor) RecordEnd(tx *store.Tx, work *scheduler.Work) error {
	id := e.getAttemptID(work)
	e.mu.Lock()
	if a := e.attempts[id]; a != nil && a.slotReuse.Load() != nil {
		e.slots.unassigned = append(e.slots.unassigned, a.slotReuse.Load())
	}
	e.mu.Unlock()
	return tx.DeleteClaim(id)
}

// Recorded implements scheduler.Durable.
func (e *Executor) Recorded(work *scheduler.Work) {
	id := e.getAttemptID(work)
	e.mu.Lock()
	defer e.mu.Unlock()
	if a := e.attempts[id]; a != nil {
		delete(e.attempts, id)
		e.slots.removeSlot(a.slotReuse.Load())
		close(a.recorded)
	}
}
