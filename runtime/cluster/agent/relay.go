package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/logs"
	"dagc/runtime/worker"
)

// relay is the execution API of a userProcess. It takes the log and the result of each try, and forwards the other
// calls with the try's real token, which the other user never sees.
type relay struct {
	// tries maps each token to its relayedTry.
	tries sync.Map
}

type relayedTry struct {
	try     *Try
	sink    logs.Sink
	key     logs.Key
	results chan worker.Result

	// mu guards the log.
	mu            sync.Mutex
	receivedBytes int64
	logErr        error
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	response, err := r.handleRequest(w, request)
	if err == nil {
		_ = json.NewEncoder(w).Encode(response) // A caller that gets no response retries.
		return
	}
	statusErr, _ := errors.AsType[statusError](err)
	if !statusErr.isFinal {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set(protocol.FinalHeader, "true")
	http.Error(w, statusErr.message, statusErr.status)
}

func (r *relay) handleRequest(w http.ResponseWriter, request *http.Request) (any, error) {
	token := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
	relayed, isActive := r.tries.Load(token)
	if !isActive {
		return nil, statusError{http.StatusConflict, "the try is over", true}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, protocol.MaxBodyBytes))
	if err != nil {
		return nil, statusError{http.StatusBadRequest, err.Error(), true}
	}
	return relayed.(*relayedTry).handleCall(request.Context(), request.URL, token, body)
}

func (t *relayedTry) handleCall(ctx context.Context, target *url.URL, token string, body json.RawMessage) (response any, err error) {
	switch target.Path {
	case protocol.HeartbeatPath:
		var heartbeat protocol.Heartbeat
		if err = json.Unmarshal(body, &heartbeat); heartbeat.Rendering != nil {
			t.try.rendering.Store(heartbeat.Rendering)
		}
		return protocol.HeartbeatResponse{Token: token}, err
	case protocol.LogPath:
		return nil, t.acceptChunk(target, body)
	case protocol.ReportPath:
		var report protocol.Report
		if err = json.Unmarshal(body, &report); err == nil {
			t.acceptReport(&report)
		}
		return nil, err
	default:
		var forwarded json.RawMessage
		_, err = t.try.call(ctx, target.Path, body, &forwarded)
		return forwarded, err
	}
}

func (t *relayedTry) acceptChunk(target *url.URL, body []byte) error {
	var compressed protocol.CompressedChunk
	if err := compressed.Decode(target, body); err != nil {
		return err
	}
	chunk, err := compressed.Decompress()
	if err == nil && t.appendLog(chunk) != nil {
		t.try.cancelRun(ErrStopRequested) // The report gets the cause.
	}
	return err
}

func (t *relayedTry) acceptReport(report *protocol.Report) {
	if err := t.appendLog(report.Log); err != nil {
		report.Result = worker.NewLogFailure(report.Result.Rendering, err)
	}
	select {
	case t.results <- report.Result:
	default: // It is a retransmission.
	}
}

// appendLog appends the part of chunk that is not a retransmission, and returns the first error of the log.
func (t *relayedTry) appendLog(chunk protocol.Chunk) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := chunk.GetTextFrom(t.receivedBytes)
	t.receivedBytes += int64(len(text))
	if t.logErr == nil && len(text) > 0 {
		t.logErr = logs.AppendText(t.sink, t.key, text)
	}
	return t.logErr
}
