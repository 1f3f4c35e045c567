package executor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"dagc/runtime/cluster/protocol"
)

// The size limits of request bodies.
const (
	maxControlBodyBytes = 16 << 10
	maxLogBodyBytes     = 2 * protocol.MaxChunkBytes
	maxReportBodyBytes  = protocol.MaxBodyBytes
)

// statusError is a final error response. The worker retries after any other error.
type statusError struct {
	status  int
	message string
}

func (r statusError) Error() string { return r.message }

var errAttemptEnded = statusError{http.StatusConflict, "the try is over, or belongs to another worker"}

// caller is the authenticated bearer of a try token.
type caller struct {
	*attempt
	role role
}

// Handler returns the execution API.
func (e *Executor) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST "+protocol.JoinPath, newEndpoint(e.authenticateWorker, maxControlBodyBytes, e.handleJoin))
	mux.Handle("POST "+protocol.ClaimPath, newEndpoint(e.authenticateWorker, maxControlBodyBytes, e.handleClaim))
	mux.Handle("POST "+protocol.StartPath, newEndpoint(e.newTryAuthenticator(handoff), maxControlBodyBytes, e.handleStart))
	mux.Handle("POST "+protocol.HeartbeatPath, newEndpoint(e.newTryAuthenticator(runner, launcher), maxReportBodyBytes, e.handleHeartbeat))
	mux.Handle("POST "+protocol.LogPath, newEndpoint(e.newTryAuthenticator(runner), maxLogBodyBytes, e.handleLog))
	mux.Handle("POST "+protocol.CachePath, newEndpoint(e.newTryAuthenticator(runner), maxControlBodyBytes, e.handleCacheLookup))
	mux.Handle("POST "+protocol.BundlePath, newEndpoint(e.newTryAuthenticator(runner), maxControlBodyBytes, e.handleBundleChunk))
	mux.Handle("POST "+protocol.ReportPath, newEndpoint(e.newTryAuthenticator(runner, launcher), maxReportBodyBytes, e.handleReport))
	runtimeAPI{e}.addRuntimeRoutes(mux)
	mux.Handle("GET "+protocol.QueuePath, tunnel{e})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, statusError{http.StatusNotFound, "this server has version 1 of the execution API; run the same version of dagc on servers and workers"})
	})
	return mux
}

func newEndpoint[Caller, In, Out any](authenticate func(*http.Request) (Caller, error), maxBodyBytes int64, handle func(context.Context, Caller, *In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		principal, err := authenticate(r)
		if err != nil {
			writeError(w, err)
			return
		}
		var in In
		buffer := bodyBuffers.Get().(*bytes.Buffer)
		defer releaseBodyBuffer(buffer)
		_, err = buffer.ReadFrom(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if errors.As(err, new(*http.MaxBytesError)) {
			err = statusError{http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d bytes", maxBodyBytes)}
		} else if err == nil && decodeBody(r, buffer.Bytes(), &in) != nil {
			err = statusError{http.StatusBadRequest, "invalid body for " + r.URL.Path}
		}
		if err != nil {
			writeError(w, err)
			return
		}
		var body []byte
		out, err := handle(r.Context(), principal, &in)
		if err == nil {
			body, err = json.Marshal(out)
		}
		if err != nil {
			writeError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // A worker that gets no response retries.
	}
}

// bodyBuffers contains empty buffers for request bodies.
var bodyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func releaseBodyBuffer(buffer *bytes.Buffer) {
	if buffer.Len() <= protocol.MaxChunkBytes {
		buffer.Reset()
		bodyBuffers.Put(buffer)
	}
}

// decodeBody decodes the body of r into destination. A log chunk aliases body.
func decodeBody(r *http.Request, body []byte, destination any) error {
	if chunk, isChunk := destination.(*protocol.CompressedChunk); isChunk {
		return chunk.Decode(r.URL, body)
	}
	return json.Unmarshal(body, destination)
}

func writeError(w http.ResponseWriter, err error) {
	statusErr, _ := errors.AsType[statusError](err)
	if statusErr.status == 0 {
		statusErr.status = http.StatusServiceUnavailable
	} else {
		w.Header().Set(protocol.FinalHeader, "true")
	}
	http.Error(w, err.Error(), statusErr.status)
}

func getBearerToken(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// authenticateWorker returns the queue that the join token of r authorizes.
func (e *Executor) authenticateWorker(r *http.Request) (queue string, err error) {
	return e.joinTokens.lookupQueue(r.Context(), getBearerToken(r))
}

// newTryAuthenticator returns a function that accepts a try token with one of roles.
func (e *Executor) newTryAuthenticator(roles ...role) func(*http.Request) (caller, error) {
	return func(r *http.Request) (caller, error) {
		tokenRole, id, err := e.signer.verify(getBearerToken(r))
		if err != nil {
			return caller{}, err
		}
		if !slices.Contains(roles, tokenRole) {
			return caller{}, statusError{http.StatusForbidden, "the token is not authorized for " + r.URL.Path}
		}
		a, err := e.findAttempt(id)
		if err == nil && a.claim.Load() == nil {
			err = errAttemptEnded
		}
		return caller{a, tokenRole}, err
	}
}

// tunnel proxies a worker's connection to the embedded NATS while its join token is valid.
type tunnel struct{ *Executor }

func (e tunnel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, err := e.authenticateWorker(r)
	if err == nil && e.broker == nil {
		err = statusError{http.StatusNotFound, "this server has no embedded NATS"}
	}
	if err != nil {
		writeError(w, err)
		return
	}
	brokerConn, err := e.broker.Dial()
	if err != nil {
		writeError(w, err)
		return
	}
	defer brokerConn.Close()
	workerConn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		writeError(w, err)
		return
	}
	defer workerConn.Close()
	_, err = io.WriteString(workerConn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol.QueueUpgrade+"\r\n\r\n")
	if err != nil {
		return
	}
	relayDone := make(chan struct{}, 2)
	relay := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from) // Either end may close.
		relayDone <- struct{}{}
	}
	go relay(brokerConn, buffered)
	go relay(workerConn, brokerConn)
	for ticks := time.Tick(protocol.StatusInterval); ; {
		select {
		case <-relayDone:
			return
		case <-ticks:
			if _, err := e.joinTokens.lookupQueue(e.termCtx, getBearerToken(r)); errors.Is(err, errInvalidJoinToken) {
				return
			}
		}
	}
}
