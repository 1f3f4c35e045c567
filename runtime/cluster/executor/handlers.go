package executor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/store"
	"dagc/runtime/worker"
)

// handoffTokenTTL is long, since a Pod may wait long for a node. The token is also invalid once its attempt
// ends.
const handoffTokenTTL = 7 * 24 * time.Hour

type emptyResponse struct{}

func validateMember(m protocol.Member, tokenQueue string) error {
	if m.Queue != tokenQueue {
		return statusError{http.StatusForbidden, fmt.Sprintf("the join token is for the queue `%s`, not for `%s`", tokenQueue, m.Queue)}
	}
	if m.Name == "" || len(m.Name) > 253 || strings.ContainsFunc(m.Name, unicode.IsControl) {
		return statusError{http.StatusBadRequest, "a worker's name has 1 to 253 characters, none of them a control character"}
	}
	return nil
}

func (e *Executor) handleJoin(ctx context.Context, queue string, p *protocol.WorkerStatus) (*protocol.JoinResponse, error) {
	if err := validateMember(p.Member, queue); err != nil {
		return nil, err
	}
	if p.Slots < 1 || p.Slots > protocol.MaxSlots || p.Kind != "process" && p.Kind != "kubernetes" {
		return nil, statusError{http.StatusBadRequest, fmt.Sprintf("a worker has 1 to %d slots, and the kind process or kubernetes", protocol.MaxSlots)}
	}
	if !p.Gone && e.registry.getStatus(p.Member).Name == "" {
		e.cfg.Log.Info("a worker has joined", "worker", p.Name, "queue", p.Queue, "slots", p.Slots)
		_ = e.stream.Ensure(ctx, queue) // repairQueues retries, and logs the error.
	}
	if e.registry.updateStatus(*p, time.Now()) {
		e.reportCapacity()
	}
	return &e.joinResponse, nil
}

func computeHolder(c *protocol.Claim) string { return protocol.Digest(fmt.Sprint(c.Launch, c.Nonce)) }

// newWorkerClaim returns the record of c for the attempt id of run.
func newWorkerClaim(id string, run int64, c *protocol.Claim) store.Claim {
	claim := store.Claim{Attempt: id, Run: run, Worker: c.Name, Process: c.Process, Holder: computeHolder(c)}
	if !c.Launch {
		claim.Runner = claim.Holder
	}
	return claim
}

func (e *Executor) handleClaim(_ context.Context, queue string, c *protocol.Claim) (*protocol.ClaimResponse, error) {
	if err := validateMember(c.Member, queue); err != nil {
		return nil, err
	}
	a, err := slotReuseAPI{e}.findClaimedAttempt(c)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	claim := newWorkerClaim(a.id, a.work.Run, c)
	existingClaim := a.claim.Load()
	if a.queue != queue || existingClaim != nil && existingClaim.Holder != claim.Holder {
		return nil, errAttemptEnded
	}
	if err := a.checkActive(); err != nil {
		return nil, err
	}
	if existingClaim != nil { // A new launcher takes over the Jobs of the last.
		claim.Runner = existingClaim.Runner
		claim.LogStart = existingClaim.LogStart
	}
	if existingClaim == nil || *existingClaim != claim {
		if err := e.persistClaim(a, &claim); err != nil {
			return nil, err
		}
	}
	if !c.Launch {
		return e.grantAttempt(a)
	}
	e.renewLease(caller{a, launcher})
	task, run := a.work.Task, &a.work.Env.Context
	return &protocol.ClaimResponse{Token: e.issueToken(caller{a, launcher}), Lease: e.cfg.Lease, Launch: &protocol.Launch{
		Handoff: e.signer.signToken(handoff, a.id, handoffTokenTTL), Image: task.Image, Resources: task.Resources,
		Dag: run.DagID, Run: run.RunID, Task: a.work.Attempt.String(),
	}}, nil
}

func (e *Executor) handleStart(_ context.Context, principal caller, s *protocol.Start) (*protocol.ClaimResponse, error) {
	principal.mu.Lock()
	defer principal.mu.Unlock()
	if err := principal.checkActive(); err != nil {
		return nil, err
	}
	switch claim := *principal.claim.Load(); claim.Runner {
	case "":
		if principal.isStopping {
			principal.finish(worker.Result{Outcome: engine.Stopped, Message: "stopped"}, nil)
			return nil, errAttemptEnded
		}
		claim.Runner = protocol.Digest(s.Nonce)
		if err := e.persistClaim(principal.attempt, &claim); err != nil {
			return nil, err
		}
	case protocol.Digest(s.Nonce):
	default:
		return nil, errAttemptEnded
	}
	return e.grantAttempt(principal.attempt)
}

// checkActive returns an error if the attempt has ended. The error is retryable until the result is
// committed, since the next scheduler may still find the attempt running. The caller must hold a.mu.
func (a *attempt) checkActive() error {
	select {
	case <-a.recorded:
		return errAttemptEnded
	default:
	}
	if a.hasEnded {
		return errors.New("the end of the try is being recorded")
	}
	return nil
}

// persistClaim commits claim and sets it on a. The caller must hold a.mu.
func (e *Executor) persistClaim(a *attempt, claim *store.Claim) (err error) {
	if a.work.Task.IsWatcher() { // It has no run, and the next scheduler repeats it instead of recovering it.
		a.claim.Store(claim)
		return nil
	}
	if existingClaim := a.claim.Load(); a.work.Attempt.Poke > 0 && (existingClaim == nil || existingClaim.Runner == "") {
		if claim.LogStart, err = logs.GetSize(e.cfg.Logs, a.work.Key); err != nil {
			return err
		}
	}
	if err := e.claims.Write(e.termCtx, func(tx *store.Tx) error { return tx.PutClaim(claim) }); err != nil {
		return err
	}
	a.claim.Store(claim)
	return nil
}

// grantAttempt returns the workload of a for its runner, or fails the attempt if it cannot be encoded. The
// caller must hold a.mu.
func (e *Executor) grantAttempt(a *attempt) (*protocol.ClaimResponse, error) {
	workload := protocol.Pack(removeUnreadSecrets(a.work.Workload, e.cfg.Actions.Lookup(a.work.Task.Action)), e.cfg.Dags)
	link, err := e.findDirectoryLink(a)
	if err != nil {
		return nil, err
	}
	workload.Link = link
	packed, err := json.Marshal(workload)
	if err = errors.Join(a.work.InputError, err); err != nil {
		a.finish(worker.Result{Outcome: engine.Errored, Message: err.Error()}, nil)
		return nil, errAttemptEnded
	}
	e.renewLease(caller{a, runner})
	return &protocol.ClaimResponse{Token: e.issueToken(caller{a, runner}), Lease: e.cfg.Lease, Workload: packed}, nil
}

func (e *Executor) issueToken(principal caller) string {
	return e.signer.signToken(principal.role, principal.id, e.cfg.Lease+protocol.TokenMargin)
}

// renewLease extends the lease, unless principal is the launcher of a Pod that has started. The caller must
// hold the attempt's mu.
func (e *Executor) renewLease(principal caller) {
	if principal.role == runner || principal.claim.Load().Runner == "" {
		principal.deadline = time.Now().Add(e.cfg.Lease)
	}
}

func (e *Executor) handleHeartbeat(_ context.Context, principal caller, heartbeat *protocol.Heartbeat) (*protocol.HeartbeatResponse, error) {
	principal.mu.Lock()
	defer principal.mu.Unlock()
	if err := principal.checkActive(); err != nil {
		return nil, err
	}
	if heartbeat.Rendering != nil && principal.role == runner && principal.work.OnRendered != nil {
		principal.work.OnRendered(*heartbeat.Rendering)
	}
	e.renewLease(principal)
	// A Pod that has started gets the stop request in its own heartbeat, and reports itself.
	stop := principal.isStopping && (principal.role == runner || principal.claim.Load().Runner == "")
	return &protocol.HeartbeatResponse{Token: e.issueToken(principal), Stop: stop}, nil
}

func (e *Executor) handleLog(_ context.Context, principal caller, compressed *protocol.CompressedChunk) (emptyResponse, error) {
	// A supervisor's text is masked already, and its blocks are valid, since it is not another machine's worker.
	if sink, acceptsBlocks := e.cfg.Logs.(logs.BlockSink); acceptsBlocks && e.isSupervised {
		if isNext, err := principal.appendBlock(sink, compressed); isNext {
			return emptyResponse{}, err
		}
	}
	chunk, err := compressed.Decompress()
	if err != nil {
		return emptyResponse{}, statusError{http.StatusBadRequest, "cannot decompress the log chunk: " + err.Error()}
	}
	return emptyResponse{}, principal.appendLog(e.cfg.Logs, chunk, false)
}

func (e *Executor) handleCacheLookup(ctx context.Context, principal caller, key *string) (*worker.CacheEntry, error) {
	if principal.work.Cache == nil {
		return nil, nil
	}
	return principal.work.Cache.Lookup(ctx, *key)
}

func (e *Executor) handleReport(ctx context.Context, principal caller, report *protocol.Report) (response protocol.ReportResponse, err error) {
	result := report.Result
	if principal.role == launcher {
		if result.Outcome != engine.Errored && result.Outcome != engine.Lost && result.Outcome != engine.Stopped {
			return response, statusError{http.StatusForbidden, "a launcher can only report a failure"}
		}
	} else if err := principal.appendLog(e.cfg.Logs, report.Log, true); err != nil {
		return response, err
	}
	result = principal.validateResult(result)
	principal.work.MaskRunSecrets(&result)
	slot := slotReuseAPI{e}.authorizeSlotReuse(ctx, principal, report.Next)
	principal.mu.Lock()
	isFirstReport := !principal.hasEnded
	if isFirstReport {
		principal.slotReuse.Store(slot)
	}
	if isFirstReport && principal.role == launcher {
		// If this write fails, the try's message still has the cause.
		_ = logs.AppendText(e.cfg.Logs, principal.work.Key, []byte("dagc: "+result.Message+"\n"))
	}
	principal.finish(result, nil)
	principal.mu.Unlock()
	if err := waitForSignal(ctx, e.termCtx, principal.recorded); err != nil {
		return response, err
	}
	if !isFirstReport {
		return response, errAttemptEnded
	}
	if slot != nil {
		response.Next, err = slotReuseAPI{e}.grantReusedSlot(ctx, slot)
	}
	return response, err
}
