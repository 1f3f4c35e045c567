package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/cluster/queue"
)

// claimTimeout is how long a claim waits for a server. If the claim was granted and the response lost, its
// lease has expired by then.
const claimTimeout = 2 * time.Minute

// Member is a worker of one queue.
type Member struct {
	Client *Client
	Status protocol.WorkerStatus
	// Token is the join token.
	Token string
	// NATS is needed unless the server embeds it.
	NATS queue.Address

	activeWork sync.WaitGroup
	busySlots  atomic.Int64
	// drainCtx is done once Serve has stopped pulling. It is nil before Serve.
	drainCtx context.Context
}

// Claim requests attempt. IsAttemptEnded identifies the error for an attempt that is no longer available.
func (m *Member) Claim(ctx context.Context, attempt, nonce string, launch bool) (*Try, error) {
	return m.Client.acquireTry(ctx, protocol.ClaimPath, m.Token, protocol.Claim{Member: m.Status.Member, Attempt: attempt, Nonce: nonce, Launch: launch})
}

// reportAndClaimNext is Try.Report, and also returns the attempt that the server assigns to the slot of try, or nil.
func (m *Member) reportAndClaimNext(ctx context.Context, try *Try, report protocol.Report) (*Try, error) {
	if m.drainCtx.Err() != nil {
		return nil, try.Report(ctx, report)
	}
	nonce := rand.Text()
	report.Next = &protocol.NextClaim{Member: m.Status.Member, JoinToken: m.Token, Nonce: nonce}
	buildReport := bodyBuilder(func() any {
		if m.drainCtx.Err() != nil { // After an outage, the server may receive the report before the Draining status.
			report.Next = nil
		}
		return report
	})
	var response protocol.ReportResponse
	sentAt, err := try.callWithinTokenLifetime(ctx, protocol.ReportPath, buildReport, &response)
	if IsAttemptEnded(err) { // The lost response to an earlier transmission may have contained an attempt.
		return m.Claim(ctx, "", nonce, false)
	} else if err != nil || response.Next == nil {
		return nil, err
	}
	next := &Try{ClaimResponse: *response.Next, client: m.Client}
	next.beginLease(sentAt)
	return next, nil
}

// Serve joins the queue, and calls handleAttempt concurrently for each offer, up to the slot count. The wait
// for a trigger takes no slot. resumedAttempts are handled first. When ctx is done or the token is revoked, it stops pulling, and returns
// once every call has returned.
func (m *Member) Serve(ctx context.Context, resumedAttempts []string, handleAttempt func(attempt string)) error {
	var joinResponse protocol.JoinResponse
	if _, err := m.Client.callWithRetry(ctx, protocol.JoinPath, m.Token, m.Status, &joinResponse); ctx.Err() != nil {
		return nil
	} else if err != nil {
		return addJoinHint(err)
	}
	stream, err := m.connect(joinResponse)
	if err != nil {
		m.deregister()
		return err
	}
	defer stream.Close()
	m.Client.log.Info("joined", "worker", m.Status.Name, "queue", m.Status.Queue, "slots", m.Status.Slots)

	pullCtx, drain := context.WithCancelCause(ctx)
	defer drain(nil)
	statusCtx, stopStatus := context.WithCancel(context.WithoutCancel(ctx))
	var statusLoop sync.WaitGroup
	statusLoop.Go(func() { drain(m.sendStatusLoop(statusCtx, pullCtx, joinResponse)) })
	m.drainCtx = pullCtx
	m.activeWork.Go(func() { m.pullTriggerWaits(pullCtx, stream, handleAttempt) })
	m.pullLoop(pullCtx, stream.NewPuller(m.Status.Queue), resumedAttempts, handleAttempt)
	m.Client.log.Info("draining", "running", m.busySlots.Load())
	m.activeWork.Wait()
	stopStatus()
	statusLoop.Wait()
	m.deregister()
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(pullCtx)
}

func (m *Member) connect(joinResponse protocol.JoinResponse) (*queue.Stream, error) {
	address := m.NATS
	if joinResponse.Embedded {
		address = queue.Address{User: m.Status.Queue, Password: m.Token, Dial: func() (net.Conn, error) { return m.Client.dialTunnel(m.Token) }}
	} else if address.URL == "" {
		return nil, errors.New("the server uses an external NATS: give its URL with --nats or DAGC_NATS")
	}
	return queue.Connect(address, joinResponse.Stream, m.Status.Queue, m.Client.log)
}

// sendStatusLoop sends the worker's status until ctx is done or a call fails. It reports Draining once
// pullCtx is done.
func (m *Member) sendStatusLoop(ctx, pullCtx context.Context, joinResponse protocol.JoinResponse) error {
	status, draining := m.Status, pullCtx.Done()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-draining:
			status.Draining = true
			draining = nil
		case <-time.After(protocol.StatusInterval):
		}
		var currentResponse protocol.JoinResponse
		if _, err := m.Client.callWithRetry(ctx, protocol.JoinPath, m.Token, status, &currentResponse); err != nil {
			return err
		}
		if currentResponse != joinResponse {
			return errors.New("the server's NATS configuration or DAGC_KEY changed; restart the worker")
		}
	}
}

func (m *Member) deregister() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	status := m.Status
	status.Gone = true
	_, _ = m.Client.callWithRetry(ctx, protocol.JoinPath, m.Token, status, nil) // If this fails, the server expires the worker.
}

func (m *Member) pullLoop(ctx context.Context, puller *queue.Puller, resumedAttempts []string, handleAttempt func(attempt string)) {
	slotFreed := make(chan struct{}, 1)
	startAttempt := func(attempt string) {
		m.busySlots.Add(1)
		m.activeWork.Go(func() {
			handleAttempt(attempt)
			m.busySlots.Add(-1)
			select {
			case slotFreed <- struct{}{}:
			default:
			}
		})
	}
	for _, attempt := range resumedAttempts {
		startAttempt(attempt)
	}
	var warnThrottle logThrottle
	for ctx.Err() == nil {
		if freeSlots := m.Status.Slots - int(m.busySlots.Load()); freeSlots <= 0 {
			select {
			case <-slotFreed:
			case <-ctx.Done():
			}
		} else if err := puller.Pull(ctx, freeSlots, startAttempt); err != nil && sleepContext(ctx, retryDelay) {
			warnThrottle.warn(m.Client.log, "cannot pull from the queue; trying again", err)
		}
	}
}

// pullTriggerWaits calls handleAttempt concurrently for each offered wait for a trigger, until ctx is done.
func (m *Member) pullTriggerWaits(ctx context.Context, stream *queue.Stream, handleAttempt func(attempt string)) {
	const batchSize = 256
	puller := stream.NewPuller(queue.FormatTriggerQueue(m.Status.Queue))
	startAttempt := func(attempt string) { m.activeWork.Go(func() { handleAttempt(attempt) }) }
	for ctx.Err() == nil {
		if puller.Pull(ctx, batchSize, startAttempt) != nil {
			sleepContext(ctx, retryDelay) // pullLoop logs the errors of the same connection.
		}
	}
}
