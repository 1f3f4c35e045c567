package dispatch

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// LeaderPath is the URL path at which a leader receives the requests of commands and of other servers.
const LeaderPath = "/execution/v1/changes"

const (
	// leaderWaitTimeout is how long a request waits for a leader. It is longer than a failover.
	leaderWaitTimeout   = 3 * store.LeaseDuration
	leaderRetryInterval = 50 * time.Millisecond
	leaseCheckInterval  = time.Second
	leaseReleaseTimeout = time.Second
)

// errUndelivered means that the leader has certainly not applied a request, so it is safe to retry.
var errUndelivered = errors.New("the leader cannot be reached")

// KeyDeriver derives keys that all servers of a store share.
type KeyDeriver interface {
	Derive(ctx context.Context, purpose string) ([]byte, error)
}

// DeriveAuthorization returns the Authorization header that the leader of epoch accepts at LeaderPath. Only a holder
// of the vault's key can compute it.
func DeriveAuthorization(ctx context.Context, keys KeyDeriver, epoch int64) (string, error) {
	key, err := keys.Derive(ctx, fmt.Sprint("changes in epoch ", epoch))
	return "Bearer " + hex.EncodeToString(key), err
}

// dispatchToLeader sends req to the leader. If there is none, it applies req offline, holding the lease unless req is
// read-only.
func (r *Router) dispatchToLeader(ctx context.Context, actor string, req request.Request) (any, error) {
	for start := time.Now(); ; {
		var reply any
		lease, err := r.Store.GetLease(ctx)
		switch {
		case err == nil && lease.URL != "":
			reply, err = request.Transport(func(ctx context.Context, envelope request.Envelope) (request.Response, error) {
				return r.sendToLeader(ctx, lease, envelope)
			}).Dispatch(ctx, actor, req)
		case err != nil && !errors.Is(err, errcode.ErrNotFound):
			return nil, err
		case request.IsReadOnly(req):
			return r.Offline(ctx, actor, req)
		default:
			reply, err = r.applyUnderLease(ctx, actor, req)
		}
		if !errors.Is(err, errUndelivered) || time.Since(start) > leaderWaitTimeout {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(leaderRetryInterval):
		}
	}
}

func (r *Router) applyUnderLease(ctx context.Context, actor string, req request.Request) (any, error) {
	lease := new(store.Lease)
	if err := r.Store.AcquireLease(ctx, lease); errors.Is(err, errcode.ErrNotFound) {
		return nil, errUndelivered
	} else if err != nil {
		return nil, err
	}
	defer ReleaseLease(ctx, r.Store, lease)
	return r.Offline(lease.Fence(ctx), actor, req)
}

func (r *Router) sendToLeader(ctx context.Context, lease *store.Lease, envelope request.Envelope) (response request.Response, err error) {
	authorization, err := DeriveAuthorization(ctx, r.Keys, lease.Epoch)
	if err != nil {
		return response, err
	}
	body, err := json.Marshal(envelope)
	if err != nil {
		return response, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go r.cancelOnLeaseEnd(ctx, lease, cancel)
	var connected atomic.Bool
	traceCtx := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	httpRequest, err := http.NewRequestWithContext(traceCtx, http.MethodPost, lease.URL+LeaderPath, bytes.NewReader(body))
	if err != nil {
		return response, err
	}
	httpRequest.Header.Set("Authorization", authorization)
	httpRequest.Close = true
	httpResponse, err := NewPinnedTransport(lease.Certificate).RoundTrip(httpRequest)
	if !connected.Load() {
		return response, fmt.Errorf("%w at %s: %w", errUndelivered, lease.URL, err)
	}
	if err == nil {
		defer httpResponse.Body.Close()
		if httpResponse.StatusCode != http.StatusOK {
			return response, fmt.Errorf("%w: %s responded with %s", errUndelivered, lease.URL, httpResponse.Status)
		}
		err = json.NewDecoder(httpResponse.Body).Decode(&response)
	}
	if err != nil {
		err = fmt.Errorf("the leader did not respond; the request may or may not have been applied: %w", err)
	}
	return response, err
}

// cancelOnLeaseEnd calls cancel once lease has ended, since its holder may then never respond.
func (r *Router) cancelOnLeaseEnd(ctx context.Context, lease *store.Lease, cancel func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(leaseCheckInterval):
		}
		if current, err := r.Store.GetLease(ctx); errors.Is(err, errcode.ErrNotFound) || err == nil && current.Epoch != lease.Epoch {
			cancel()
		}
	}
}

// ReleaseLease expires lease now, even if ctx is cancelled.
func ReleaseLease(ctx context.Context, s *store.Store, lease *store.Lease) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaseReleaseTimeout)
	defer cancel()
	_ = s.ExtendLease(ctx, lease, 0) // On failure, the lease expires by itself.
}

// NewPinnedTransport returns a transport that accepts only certificate, which the leader has written to the store. The
// certificate therefore need not name the leader's address.
func NewPinnedTransport(certificate []byte) *http.Transport {
	return &http.Transport{
		DialContext: (&net.Dialer{Timeout: store.LeaseDuration}).DialContext, MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second,
		TLSClientConfig: &tls.Config{
			MinVersion: tls.VersionTLS13, InsecureSkipVerify: true,
			VerifyConnection: func(state tls.ConnectionState) error {
				if !bytes.Equal(state.PeerCertificates[0].Raw, certificate) {
					return errors.New("its certificate is not the leader's; --advertise must lead to one server, not to a proxy")
				}
				return nil
			},
		},
	}
}
