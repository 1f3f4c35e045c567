package controller

import (
	"context"
	"sync"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// triggerGroup applies concurrent request.CreateRun requests in one transaction. Each has the result that it would
// have had alone, in some order.
type triggerGroup struct {
	*runTrigger
	mu      sync.Mutex
	pending []*triggerCall
}

// triggerCall is one request of a triggerGroup. Only the loop goroutine accesses the fields after req.
type triggerCall struct {
	// ctx is the sender's. The request is skipped once it is cancelled.
	ctx    context.Context
	sender auth.Actor
	req    request.CreateRun

	isApplied    bool
	run          *manualRun
	auditEntries []*store.AuditEntry
	err          error
}

// dispatch is Controller.Dispatch for req.
func (g *triggerGroup) dispatch(ctx context.Context, sender auth.Actor, req request.CreateRun) (any, error) {
	call := &triggerCall{ctx: ctx, sender: sender, req: req}
	g.mu.Lock()
	g.pending = append(g.pending, call)
	g.mu.Unlock()
	return g.callOnLoop(ctx, func(ctx context.Context) (any, error) {
		if !call.isApplied {
			g.applyPending(ctx)
		}
		if call.err != nil {
			return nil, call.err
		}
		return new(call.run.describe()), nil
	})
}

func (g *triggerGroup) applyPending(ctx context.Context) {
	g.mu.Lock()
	calls := g.pending
	g.pending = nil
	g.mu.Unlock()
	for _, call := range calls {
		call.isApplied = true
	}
	if len(calls) > 1 {
		calls = g.applyTogether(ctx, calls)
	}
	for _, call := range calls {
		g.applyAlone(ctx, call)
	}
}

// applyTogether returns the calls that must be applied alone.
func (g *triggerGroup) applyTogether(ctx context.Context, calls []*triggerCall) (remaining []*triggerCall) {
	var grouped []*triggerCall
	finders := map[string]*dateFinder{}
	type runDate struct {
		dagID      string
		unixMicros int64
	}
	isGrouped := map[runDate]bool{}
	for _, call := range calls {
		dagID := call.req.Trigger.DagID
		if finders[dagID] == nil {
			finders[dagID] = new(dateFinder)
		}
		if g.prepareCall(ctx, call, finders[dagID]); call.err != nil {
			continue
		}
		// Validation reads only the store, which lacks the other runs of the group.
		if date := (runDate{dagID, call.run.LogicalDate.UnixMicro()}); isGrouped[date] || call.run.Partition != "" {
			remaining = append(remaining, call)
		} else {
			isGrouped[date] = true
			grouped = append(grouped, call)
		}
	}
	if len(grouped) > 0 && !g.storeGroup(ctx, grouped) {
		return append(grouped, remaining...)
	}
	return remaining
}

// prepareCall sets call.err, or else call.run and call.auditEntries.
func (g *triggerGroup) prepareCall(ctx context.Context, call *triggerCall, finder *dateFinder) {
	if call.err = call.ctx.Err(); call.err != nil {
		return
	}
	ctx = auth.WithActor(ctx, call.sender)
	call.auditEntries = newAuditEntries(ctx, call.req)
	call.run, call.err = g.prepareRun(ctx, call.sender.Name, call.req.Trigger, finder)
}

// storeGroup commits the runs of calls. It returns false, and has changed nothing, if the database has rejected one of
// them, as it does a duplicate run id.
func (g *triggerGroup) storeGroup(ctx context.Context, calls []*triggerCall) bool {
	var (
		runs         []*store.Run
		auditEntries []*store.AuditEntry
		isRejected   bool
	)
	for _, call := range calls {
		runs = append(runs, call.run.Run)
		for _, entry := range call.auditEntries {
			entry.RunID = call.run.RunID
			auditEntries = append(auditEntries, entry)
		}
	}
	err := g.commit(ctx, func(tx *store.Tx) error {
		if err := tx.CreateRuns(ctx, runs); err != nil {
			isRejected = true
			return err
		}
		return tx.AddAuditEntries(auditEntries...)
	})
	if isRejected {
		return false
	}
	for _, call := range calls {
		if call.err = err; err == nil {
			g.notifyRunCreated(call.run)
		}
	}
	return true
}

// applyAlone validates call again, since earlier calls may have changed the store, and commits it.
func (g *triggerGroup) applyAlone(ctx context.Context, call *triggerCall) {
	if g.prepareCall(ctx, call, new(dateFinder)); call.err == nil {
		g.auditEntries = call.auditEntries
		call.err = g.storeRun(ctx, call.run)
		g.auditEntries = nil
	}
}
