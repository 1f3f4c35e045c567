// Package agent is the worker's side of the execution API.
//
// A Member joins a queue and receives attempt ids. A Try holds and renews the lease on one attempt, and a
// Runner runs it on this machine. Each call is retried across the servers until one responds, so work
// continues through a restart or failover. A try whose lease cannot be renewed is stopped before the server
// reassigns it.
package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"dagc/runtime/cluster/protocol"
)

const (
	// responseTimeout limits the wait for a response's headers, and transferTimeout for its body.
	responseTimeout = 4 * time.Second
	transferTimeout = 2 * time.Minute
	retryDelay      = 200 * time.Millisecond
	// serverBackoff is how long an unresponsive server has the lowest priority. It exceeds the time of a
	// failover.
	serverBackoff = 10 * time.Second
)

// statusError is a response whose status is not 200.
type statusError struct {
	status  int
	message string
	isFinal bool
}

func (r statusError) Error() string { return "server error: " + r.message }

// IsAttemptEnded reports whether err means that the attempt has ended or belongs to another worker.
func IsAttemptEnded(err error) bool {
	statusErr, _ := errors.AsType[statusError](err)
	return statusErr.isFinal && statusErr.status == http.StatusConflict
}

// Client calls the servers of one cluster. It is safe for concurrent use.
type Client struct {
	servers      []*url.URL
	tls          *tls.Config
	http         *http.Transport
	log          *slog.Logger
	warnThrottle logThrottle
	// hasConnected is set once a call has succeeded.
	hasConnected atomic.Bool

	mu sync.Mutex
	// retryAfter maps each server to the end of the backoff from its last failure.
	retryAfter map[*url.URL]time.Time
}

// NewClient returns a client for servers. A nil roots selects the system's certificate pool.
func NewClient(servers []*url.URL, roots *x509.CertPool, log *slog.Logger) *Client {
	c := &Client{servers: servers, tls: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, log: log, retryAfter: map[*url.URL]time.Time{}}
	c.http = &http.Transport{
		DialContext: (&net.Dialer{Timeout: responseTimeout}).DialContext, TLSClientConfig: c.tls, TLSHandshakeTimeout: responseTimeout,
		MaxIdleConnsPerHost: 256, IdleConnTimeout: 30 * time.Second, DisableCompression: true,
	}
	return c
}

// selectServer returns the server whose backoff ends first.
func (c *Client) selectServer() *url.URL {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.MinFunc(c.servers, func(a, b *url.URL) int { return c.retryAfter[a].Compare(c.retryAfter[b]) })
}

func (c *Client) recordFailure(server *url.URL, failure error) {
	retryTime := time.Now()
	if !errors.As(failure, new(statusError)) {
		retryTime = retryTime.Add(serverBackoff)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if retryTime.After(c.retryAfter[server]) {
		c.retryAfter[server] = retryTime
	}
}

// isFinal reports whether err is not retryable. After the first successful call the flags are known to be
// valid, and only a response with protocol.FinalHeader is final: a proxy that is being deployed may return
// any status.
func (c *Client) isFinal(err error) bool {
	if statusErr, ok := errors.AsType[statusError](err); ok {
		return statusErr.isFinal || !c.hasConnected.Load() && statusErr.status < http.StatusInternalServerError && statusErr.status != http.StatusTooManyRequests
	}
	return !c.hasConnected.Load() && (errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)))
}

// addJoinHint adds to err, the error of the first call, the flag that is likely to be wrong.
func addJoinHint(err error) error {
	if errors.As(err, new(x509.UnknownAuthorityError)) {
		return fmt.Errorf("%w; if the server's certificate is from a private authority, name that with --ca", err)
	}
	if statusErr, _ := errors.AsType[statusError](err); statusErr.isFinal {
		return err
	}
	return fmt.Errorf("cannot join; check --server: %w", err)
}

// callWithRetry retries a call until it succeeds, fails with a final error, or ctx is done. sentAt is when
// the last request was sent. requestBody is encoded for each transmission, so it may be a bodyBuilder.
func (c *Client) callWithRetry(ctx context.Context, path, token string, requestBody, responseBody any) (sentAt time.Time, _ error) {
	// The timeout grows each time it expires, so that a slow response is not retried indefinitely.
	for timeout := responseTimeout; ; {
		request, err := newAPIRequest(path, token, requestBody)
		if err != nil {
			return sentAt, err
		}
		server := c.selectServer()
		sentAt = time.Now()
		err = c.post(ctx, server, request, responseBody, timeout+time.Duration(len(request.body)>>20)*time.Second)
		if err == nil {
			c.hasConnected.Store(true)
		}
		if err == nil || c.isFinal(err) {
			return sentAt, err
		}
		if time.Since(sentAt) >= timeout {
			timeout += time.Second
		}
		if ctx.Err() == nil {
			c.recordFailure(server, err)
			c.warnThrottle.warn(c.log, "no server responds; retrying", err)
		}
		if !sleepContext(ctx, retryDelay) {
			return sentAt, fmt.Errorf("%w (%w)", context.Cause(ctx), err)
		}
	}
}

// apiRequest is an encoded call.
type apiRequest struct {
	path, query, token, contentType string
	body                            []byte
}

// bodyBuilder returns the body of a request that may change between transmissions.
type bodyBuilder func() any

func newAPIRequest(path, token string, requestBody any) (request apiRequest, err error) {
	if buildBody, isBuilder := requestBody.(bodyBuilder); isBuilder {
		requestBody = buildBody()
	}
	request = apiRequest{path: path, token: token, contentType: "application/json"}
	chunk, isChunk := requestBody.(protocol.CompressedChunk)
	if !isChunk {
		request.body, err = json.Marshal(requestBody)
		return request, err
	}
	request.query = chunk.FormatQuery()
	request.contentType = "application/octet-stream"
	request.body = chunk.Block
	return request, nil
}

func (c *Client) post(ctx context.Context, server *url.URL, call apiRequest, responseBody any, timeout time.Duration) error {
	target := server.JoinPath(call.path)
	target.RawQuery = call.query
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("request to %s timed out", target.Host)) })
	defer timer.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(call.body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + call.token}, "Content-Type": {call.contentType}}
	response, err := c.http.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	timer.Reset(transferTimeout)
	if response.StatusCode != http.StatusOK {
		return newStatusError(response)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil || responseBody == nil {
		return err
	}
	return json.Unmarshal(body, responseBody)
}

func newStatusError(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	return statusError{response.StatusCode, cmp.Or(strings.TrimSpace(string(text)), response.Status), response.Header.Get(protocol.FinalHeader) != ""}
}

// sleepContext sleeps for d, and returns false if ctx is done first.
func sleepContext(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// logThrottle rate-limits the warnings that are logged during an outage.
type logThrottle struct {
	mu   sync.Mutex
	last time.Time
}

func (c *logThrottle) warn(log *slog.Logger, message string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last) > 10*time.Second {
		c.last = time.Now()
		log.Warn(message, "error", err)
	}
}
