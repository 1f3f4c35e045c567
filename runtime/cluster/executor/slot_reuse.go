package executor

import (
	"context"
	"errors"
	"slices"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
)

// slotReuse is a worker's request, in a report, for another attempt in the same slot. It is satisfied only by an
// attempt that starts in the commit of the reported result. That attempt needs neither the queue nor a commit for its
// claim, and a worker whose report is recorded can always find it by the request's nonce.
type slotReuse struct {
	request protocol.Claim
	// claim is that of the assigned attempt, or nil. It is guarded by Executor.mu.
	claim *store.Claim
	// registered is closed once the assigned attempt is in Executor.attempts.
	registered chan struct{}
}

// slotPool contains the slots that the current commit frees. It is guarded by Executor.mu.
type slotPool struct {
	unassigned []*slotReuse
	// assigned maps the id of each attempt that has a slot, until the attempt is registered, to that slot.
	assigned map[string]*slotReuse
	// lastReoffer maps a queue to when an offer of it was last repeated.
	lastReoffer map[string]time.Time
}

// slotReuseAPI is the part of the execution API that handles a protocol.NextClaim.
type slotReuseAPI struct{ *Executor }

// authorizeSlotReuse returns the slotReuse for the request next of principal, or nil if it is not allowed one.
func (e slotReuseAPI) authorizeSlotReuse(ctx context.Context, principal caller, next *protocol.NextClaim) *slotReuse {
	if next == nil || principal.role != runner || principal.work.IsTriggerWait() {
		return nil
	}
	if next.Queue != principal.queue || countAvailableSlots(e.registry.getStatus(next.Member)) == 0 {
		return nil
	}
	if queue, err := e.joinTokens.lookupQueue(ctx, next.JoinToken); err != nil || queue != next.Queue {
		return nil
	}
	return &slotReuse{request: protocol.Claim{Member: next.Member, Nonce: next.Nonce}, registered: make(chan struct{})}
}

// assignSlot returns the claim of the attempt id by a slot of queue, or nil if there is none. The caller must hold
// Executor.mu.
func (p *slotPool) assignSlot(queue, id string, work *scheduler.Work) *store.Claim {
	index := slices.IndexFunc(p.unassigned, func(slot *slotReuse) bool { return slot.request.Queue == queue })
	// An attempt that has waited on the queue must not be overtaken indefinitely.
	if index < 0 || work.IsTriggerWait() || time.Since(p.lastReoffer[queue]) < 2*offerInterval {
		return nil
	}
	slot := p.unassigned[index]
	p.unassigned = slices.Delete(p.unassigned, index, index+1)
	p.assigned[id] = slot
	slot.claim = new(newWorkerClaim(id, work.Run, &slot.request))
	slot.claim.LogStart = work.LogBytes
	return slot.claim
}

// removeSlot keeps slot, which may be nil, from being assigned. The caller must hold Executor.mu.
func (p *slotPool) removeSlot(slot *slotReuse) {
	p.unassigned = slices.DeleteFunc(p.unassigned, func(other *slotReuse) bool { return other == slot })
}

// grantReusedSlot returns the attempt that the commit of a result has assigned to slot, or nil.
func (e slotReuseAPI) grantReusedSlot(ctx context.Context, slot *slotReuse) (*protocol.ClaimResponse, error) {
	e.mu.Lock()
	claim := slot.claim
	e.mu.Unlock()
	if claim == nil {
		return nil, nil
	}
	if err := waitForSignal(ctx, e.termCtx, slot.registered); err != nil {
		return nil, err
	}
	request := slot.request
	request.Attempt = claim.Attempt
	grant, err := e.handleClaim(ctx, request.Queue, &request)
	if errors.Is(err, errAttemptEnded) {
		return nil, nil
	}
	return grant, err
}

// findClaimedAttempt returns the attempt that request names, or else the one that was assigned to its nonce.
func (e slotReuseAPI) findClaimedAttempt(request *protocol.Claim) (*attempt, error) {
	if request.Attempt != "" {
		return e.findAttempt(request.Attempt)
	}
	holder := computeHolder(request)
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, a := range e.attempts {
		if claim := a.claim.Load(); claim != nil && claim.Holder == holder {
			return a, nil
		}
	}
	for _, slot := range e.slots.assigned {
		if slot.claim.Holder == holder {
			return nil, errors.New("the try is being started")
		}
	}
	for _, claim := range e.inheritedClaims {
		if claim.Holder == holder && time.Now().Before(e.recoveryDeadline) {
			return nil, errRecovering
		}
	}
	return nil, errAttemptEnded
}
