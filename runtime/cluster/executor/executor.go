// Package executor sends attempts to workers, and is the server's side of the execution API.
//
// An attempt is offered on its queue until a worker claims it. The claim is committed before it is granted,
// so neither a duplicate message nor a failover can assign an attempt to two workers. A claimed attempt ends
// with its report or when its lease expires, and a report is acknowledged only once it is committed. An attempt that
// starts in that commit may go to the reporting worker instead of the queue: see slotReuse.
//
// An Executor has the lifetime of one scheduler. Claimed attempts outlive both, and the next scheduler
// recovers them.
package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"dagc/runtime/cluster/internal/embeddednats"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/cluster/queue"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/logs"
	"dagc/runtime/store"
	"dagc/stdlib/action"
)

const (
	// DefaultLease is long enough for a server to restart.
	DefaultLease = time.Minute
	// offerInterval is the time after which an unclaimed offer is published again.
	offerInterval         = 2 * time.Second
	deadlineCheckInterval = 500 * time.Millisecond
)

// Config configures an Executor.
type Config struct {
	Store   *store.Store
	Logs    logs.Store
	Actions *action.Registry
	// Key is a secret that all servers of the store share.
	Key []byte
	// NATS has no URL for an embedded server, which then keeps its files in Dir.
	NATS queue.Address
	Dir  string
	// Dags is the absolute path of the dag directory.
	Dags string
	// Lease is the time without a heartbeat after which an attempt is lost.
	Lease time.Duration
	Log   *slog.Logger
}

// Executor is a scheduler.Distributed, and safe for concurrent use.
type Executor struct {
	cfg Config
	// local runs the tasks that execute in the scheduler's process.
	local scheduler.Executor
	// isSupervised is set if the executor belongs to a Supervised, and has no queues.
	isSupervised bool
	// termCtx is the context of the executor's writes. Close cancels it.
	termCtx         context.Context
	cancelTerm      func()
	backgroundLoops sync.WaitGroup

	signer       signer
	joinTokens   *joinTokenCache
	registry     workerRegistry
	capacity     capacityReporter
	claims       *store.Batch
	broker       *embeddednats.Broker
	stream       *queue.Stream
	joinResponse protocol.JoinResponse
	// queueError is the failure of the last repairQueues, or nil.
	queueError atomic.Pointer[error]

	mu       sync.Mutex
	attempts map[string]*attempt
	slots    slotPool
	// inheritedClaims contains an earlier scheduler's claims, until this one recovers their attempts.
	inheritedClaims map[string]store.Claim
	// recoveryDeadline is when their tokens have all expired. A claim that remains by then was ended by a server
	// without workers, or with another key.
	recoveryDeadline time.Time
}

func newExecutor(ctx context.Context, cfg Config) (*Executor, error) {
	claims, err := cfg.Store.ListClaims(ctx)
	if err != nil {
		return nil, err
	}
	e := &Executor{
		cfg: cfg, signer: signer(cfg.Key), joinTokens: &joinTokenCache{store: cfg.Store}, registry: workerRegistry{workers: map[protocol.Member]workerRecord{}}, claims: cfg.Store.NewBatch(),
		attempts: map[string]*attempt{}, inheritedClaims: map[string]store.Claim{}, recoveryDeadline: time.Now().Add(cfg.Lease + protocol.TokenMargin),
	}
	e.slots = slotPool{assigned: map[string]*slotReuse{}, lastReoffer: map[string]time.Time{}}
	for _, claim := range claims {
		e.inheritedClaims[claim.Attempt] = claim
	}
	e.termCtx, e.cancelTerm = context.WithCancel(ctx)
	return e, nil
}

// Open returns an executor for a scheduler that is about to start, and that stops when ctx is done.
func Open(ctx context.Context, cfg Config) (*Executor, error) {
	e, err := newExecutor(ctx, cfg)
	if err != nil {
		return nil, err
	}
	// The stream name depends on the key, which isolates clusters that share NATS.
	e.joinResponse = protocol.JoinResponse{Stream: "dagc-" + e.signer.digest("stream")[:8], Embedded: cfg.NATS.URL == ""}
	if err := e.connect(); err != nil {
		e.Close()
		return nil, err
	}
	e.backgroundLoops.Go(func() { runPeriodically(e.termCtx, deadlineCheckInterval, e.processDeadlines) })
	e.backgroundLoops.Go(func() { runPeriodically(e.termCtx, offerInterval, e.repairQueues) })
	return e, nil
}

func (e *Executor) connect() (err error) {
	address := e.cfg.NATS
	if e.joinResponse.Embedded {
		e.broker, err = embeddednats.Start(e.cfg.Dir, e.joinResponse.Stream, func(queue, token string) bool {
			tokenQueue, err := e.joinTokens.lookupQueue(e.termCtx, token)
			return err == nil && tokenQueue == queue
		})
		if err != nil {
			return err
		}
		address = e.broker.Address()
	}
	e.stream, err = queue.Connect(address, e.joinResponse.Stream, "", e.cfg.Log)
	return err
}

// Close releases the executor after its scheduler has stopped. Workers keep running.
func (e *Executor) Close() {
	e.cancelTerm()
	e.backgroundLoops.Wait()
	if e.stream != nil {
		e.stream.Close()
	}
	if e.broker != nil {
		e.broker.Close()
	}
}

// WithLocal returns the executor, which delegates in-scheduler tasks to local. It never fails.
func (e *Executor) WithLocal(local scheduler.Executor) (scheduler.Executor, error) {
	e.local = local
	return scheduler.Distributed(e), nil
}

// publishOffer offers a on its queue. The caller must hold a.mu.
func (e *Executor) publishOffer(a *attempt) {
	a.deadline = time.Now().Add(offerInterval)
	if a.work.IsTriggerWait() {
		e.stream.Offer(queue.FormatTriggerQueue(a.queue), a.id)
	} else {
		e.stream.Offer(a.queue, a.id)
	}
}

var errRecovering = errors.New("the server is still recovering its runs")

// findAttempt returns an attempt that is in progress.
func (e *Executor) findAttempt(id string) (*attempt, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if a := e.attempts[id]; a != nil {
		return a, nil
	}
	if _, isInherited := e.inheritedClaims[id]; isInherited && time.Now().Before(e.recoveryDeadline) {
		return nil, errRecovering
	}
	return nil, errAttemptEnded
}

func (e *Executor) listAttempts() []*attempt {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.attempts))
}

// waitForSignal waits until signal is closed. It returns a retryable error if ctx or termCtx is done first.
func waitForSignal(ctx, termCtx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-termCtx.Done():
		return errors.New("the server has stopped scheduling")
	}
}

func runPeriodically(ctx context.Context, interval time.Duration, callback func()) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
			callback()
		case <-ctx.Done():
			return
		}
	}
}

// processDeadlines repeats unclaimed offers, and expires unresponsive workers and their attempts.
func (e *Executor) processDeadlines() {
	now := time.Now()
	for _, expired := range e.registry.removeExpired(now) {
		e.cfg.Log.Warn("a worker has timed out", "worker", expired.Name, "queue", expired.Queue)
	}
	e.reportCapacity()
	for _, a := range e.listAttempts() {
		if !a.mu.TryLock() {
			continue // A request for this attempt is in progress.
		}
		switch {
		case a.hasEnded || now.Before(a.deadline):
		case a.claim.Load() == nil:
			e.publishOffer(a)
			e.mu.Lock()
			e.slots.lastReoffer[a.queue] = now
			e.mu.Unlock()
		default:
			a.markLost(e.cfg.Lease)
		}
		a.mu.Unlock()
	}
}

// repairQueues recreates the queues that a restart of NATS has lost.
func (e *Executor) repairQueues() {
	for name := range e.registry.countSlotsByQueue() {
		if err := e.stream.Ensure(e.termCtx, name); err != nil && e.termCtx.Err() == nil {
			e.cfg.Log.Warn("cannot set up a queue", "queue", name, "error", err)
			e.queueError.Store(new(fmt.Errorf("NATS cannot create the queue %s, which needs JetStream: %w", name, err)))
			return
		}
	}
	e.queueError.Store(nil)
}
