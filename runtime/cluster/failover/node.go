// Package failover elects a leader among the servers that share a store.
//
// The leader holds the store's lease, and schedules under a context that fences its writes. The followers
// poll the lease, forward to the leader the requests that need a scheduler, and acquire the lease when it
// expires. A leader that cannot renew the lease steps down before another server can acquire it.
package failover

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/internal/dispatch"
	"dagc/runtime/store"
)

const (
	renewInterval     = time.Second
	leasePollInterval = 250 * time.Millisecond
	// stepDownDelay gives the other servers priority after this one's term has ended.
	stepDownDelay = 2 * leasePollInterval
)

var errLeaseExpired = errors.New("the lease could not be renewed in time")

// Node is one server. Its methods other than Run are safe for concurrent use.
type Node struct {
	store *store.Store
	self  store.Lease
	log   *slog.Logger
	// OnFollow, if it is set before Run, is called when the node finds another leader.
	OnFollow func()

	// expiry is when this server's lease expires, or nil.
	expiry atomic.Pointer[time.Time]
	// epoch is that of the latest lease with its URL.
	epoch atomic.Int64
	// leader is the other server that leads, or nil.
	leader atomic.Pointer[leader]
}

// New returns the node of a server that the others reach at url. certificate is
// the one that it serves, in DER, or nil.
func New(s *store.Store, url string, certificate []byte, log *slog.Logger) *Node {
	return &Node{store: s, self: store.Lease{URL: url, Certificate: certificate}, log: log}
}

// IsLeader reports whether this server holds an unexpired lease. It reads the clock, so it is false
// immediately after a pause that outlasted the lease.
func (n *Node) IsLeader() bool {
	expiry := n.expiry.Load()
	return expiry != nil && time.Now().Before(*expiry)
}

// Run calls runAsLeader each time this server acquires the lease, until ctx is done. termCtx is cancelled
// only when the lease is lost or a commit is uncertain, so runAsLeader must also return, after its own shutdown, once
// ctx is done.
func (n *Node) Run(ctx context.Context, runAsLeader func(termCtx context.Context) error) {
	defer n.setLeader(nil)
	for isReachable := true; ctx.Err() == nil; {
		wait := leasePollInterval
		lease, err := n.tryAcquireLease(ctx)
		if err != nil && isReachable && ctx.Err() == nil {
			n.log.Warn("cannot read the lease", "error", err)
		}
		isReachable = err == nil
		if lease != nil {
			n.runTerm(ctx, lease, runAsLeader)
			wait = stepDownDelay
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// tryAcquireLease returns the lease if this server acquired it, and otherwise follows its holder.
func (n *Node) tryAcquireLease(ctx context.Context) (*store.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, store.LeaseDuration)
	defer cancel()
	currentLease, err := n.store.GetLease(ctx)
	if err == nil {
		n.setLeader(currentLease)
	}
	if !errors.Is(err, errcode.ErrNotFound) {
		return nil, err
	}
	n.setLeader(nil)
	lease := n.self
	if err := n.store.AcquireLease(ctx, &lease); errors.Is(err, errcode.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// AcquireLease may have waited for a write, so the expiry is measured from a renewal.
	if err := n.renewLease(ctx, &lease); err != nil {
		return nil, err
	}
	return &lease, nil
}

func (n *Node) renewLease(ctx context.Context, lease *store.Lease) error {
	expiry := time.Now().Add(store.LeaseDuration)
	err := n.store.ExtendLease(ctx, lease, store.LeaseDuration)
	if err == nil {
		n.expiry.Store(&expiry)
	}
	return err
}

func (n *Node) runTerm(ctx context.Context, lease *store.Lease, runAsLeader func(context.Context) error) {
	ctx = context.WithoutCancel(ctx)
	termCtx, cancelTerm := context.WithCancelCause(lease.Fence(ctx))
	// The next term reloads the state from the database, with or without that commit.
	termCtx = store.WithUncertainCommitHandler(termCtx, cancelTerm)
	n.epoch.Store(lease.Epoch)
	renewalDone := make(chan struct{})
	go func() {
		defer close(renewalDone)
		cancelTerm(n.renewLoop(termCtx, lease))
		n.expiry.Store(nil)
	}()
	n.log.Info("this server is the leader", "epoch", lease.Epoch)
	if err := runAsLeader(termCtx); termCtx.Err() != nil {
		n.log.Warn("this server is no longer the leader", "reason", context.Cause(termCtx))
	} else if err != nil {
		n.log.Error("this server steps down as leader", "error", err)
	}
	cancelTerm(nil)
	<-renewalDone
	dispatch.ReleaseLease(ctx, n.store, lease)
}

// renewLoop renews lease until termCtx is done, or returns the reason that it cannot.
func (n *Node) renewLoop(termCtx context.Context, lease *store.Lease) error {
	for wait := renewInterval; ; {
		expiry := *n.expiry.Load()
		select {
		case <-termCtx.Done():
			return nil
		case <-time.After(min(wait, time.Until(expiry))):
		}
		ctx, cancel := context.WithDeadline(termCtx, expiry)
		err := n.renewLease(ctx, lease)
		cancel()
		switch {
		case err == nil:
			wait = renewInterval
		case errors.Is(err, store.ErrLeaseLost):
			return err
		case !n.IsLeader():
			return errLeaseExpired
		default:
			wait = leasePollInterval
		}
	}
}
