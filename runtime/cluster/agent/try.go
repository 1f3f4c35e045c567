package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"sync/atomic"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/worker"
)

// maxHeartbeatInterval bounds the time between heartbeats, and so the latency of a cancellation.
const maxHeartbeatInterval = 2 * time.Second

// firstHeartbeatDelay is short, since that heartbeat carries the task's rendered keys.
const firstHeartbeatDelay = 100 * time.Millisecond

// ErrStopRequested is the cancellation cause of a try that the server asked to stop.
var ErrStopRequested = errors.New("stopped")

// ErrLeaseLost is the cancellation cause of a try whose lease was not renewed in time.
var ErrLeaseLost = errors.New("the worker could not renew its lease")

// Try is the lease on an attempt, which it renews until it is closed.
type Try struct {
	protocol.ClaimResponse
	client *Client
	token  atomic.Pointer[string]
	// rendering is sent with the next heartbeat.
	rendering atomic.Pointer[worker.Rendering]
	// firstHeartbeat starts renewLoop, which a short try therefore never runs.
	firstHeartbeat *time.Timer

	// leaseCtx is cancelled when this worker loses the attempt. runCtx is derived from it, and is also cancelled
	// when the server requests a stop.
	leaseCtx, runCtx       context.Context
	cancelLease, cancelRun context.CancelCauseFunc
	// drainCtx, if it is not nil, is done once the worker drains.
	drainCtx context.Context
}

// Start asks to run the attempt that a launcher has handed off.
func (c *Client) Start(ctx context.Context, handoff string) (*Try, error) {
	return c.acquireTry(ctx, protocol.StartPath, handoff, protocol.Start{Nonce: rand.Text()})
}

func (c *Client) acquireTry(ctx context.Context, path, token string, request any) (*Try, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, claimTimeout, ErrLeaseLost)
	defer cancel()
	t := &Try{client: c}
	sentAt, err := c.callWithRetry(ctx, path, token, request, &t.ClaimResponse)
	if err != nil {
		return nil, err
	}
	t.beginLease(sentAt)
	return t, nil
}

// beginLease starts to renew a lease that was granted at or after sentAt.
func (t *Try) beginLease(sentAt time.Time) {
	t.token.Store(&t.Token)
	t.leaseCtx, t.cancelLease = context.WithCancelCause(context.Background())
	t.runCtx, t.cancelRun = context.WithCancelCause(t.leaseCtx)
	if time.Now().After(t.computeDeadline(sentAt)) {
		t.cancelLease(ErrLeaseLost) // The worker was paused, and must start nothing.
	}
	t.firstHeartbeat = time.AfterFunc(min(firstHeartbeatDelay, t.getHeartbeatInterval()), func() { t.renewLoop(sentAt) })
}

// Context returns a context that ends, with the cause, when the attempt must stop.
func (t *Try) Context() context.Context { return t.runCtx }

// Close stops renewing the lease.
func (t *Try) Close() {
	t.firstHeartbeat.Stop()
	t.cancelLease(nil)
}

// computeDeadline reserves the last third of the lease for the attempt's processes to exit.
func (t *Try) computeDeadline(renewedAt time.Time) time.Time { return renewedAt.Add(t.Lease * 2 / 3) }

func (t *Try) getHeartbeatInterval() time.Duration { return min(maxHeartbeatInterval, t.Lease/10) }

func (t *Try) renewLoop(renewedAt time.Time) {
	for t.leaseCtx.Err() == nil {
		var (
			renewal protocol.HeartbeatResponse
			err     error
		)
		ctx, cancel := context.WithDeadlineCause(t.leaseCtx, t.computeDeadline(renewedAt), ErrLeaseLost)
		renewedAt, err = t.call(ctx, protocol.HeartbeatPath, protocol.Heartbeat{Rendering: t.rendering.Swap(nil)}, &renewal)
		cancel()
		if err != nil {
			t.cancelLease(err)
			return
		}
		t.token.Store(&renewal.Token)
		if renewal.Stop {
			t.cancelRun(ErrStopRequested)
		}
		sleepContext(t.leaseCtx, t.getHeartbeatInterval())
	}
}

func (t *Try) call(ctx context.Context, path string, requestBody, responseBody any) (sentAt time.Time, err error) {
	return t.client.callWithRetry(ctx, path, *t.token.Load(), requestBody, responseBody)
}

// Report returns once the server has recorded or rejected report. It retries until the try's token expires.
func (t *Try) Report(ctx context.Context, report protocol.Report) error {
	_, err := t.callWithinTokenLifetime(ctx, protocol.ReportPath, report, nil)
	return err
}

func (t *Try) callWithinTokenLifetime(ctx context.Context, path string, requestBody, responseBody any) (sentAt time.Time, _ error) {
	ctx, cancel := context.WithTimeout(ctx, t.Lease+protocol.TokenMargin)
	defer cancel()
	return t.call(ctx, path, requestBody, responseBody)
}

// tryCache is a worker.Cache that queries the server.
type tryCache struct{ *Try }

func (t tryCache) Lookup(ctx context.Context, key string) (entry *worker.CacheEntry, err error) {
	_, err = t.call(ctx, protocol.CachePath, key, &entry)
	return entry, err
}
