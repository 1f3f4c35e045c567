package rpc

import (
	"cmp"
	"context"
	jsonv2 "encoding/json/v2"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/service"
	"dagc/runtime/web"
)

var errInputTooLarge error = &errcode.Error{Code: errcode.ErrInvalid, Message: "the input exceeds the server's limit of 4 MiB; send it in parts"}

type handler struct {
	svc *service.Service
	log *slog.Logger
}

// NewHandler returns the handler of the paths under PathPrefix.
func NewHandler(svc *service.Service, log *slog.Logger) http.Handler { return handler{svc, log} }

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", responseType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	frames := &frameWriter{response: w}
	ctx, err := h.authenticateRequest(r)
	if err == nil {
		err = h.serveCall(ctx, r, frames)
	}
	end := frame[any]{IsEnd: true}
	if err != nil {
		end.Error = h.describeError(ctx, r, err)
		if !frames.hasStarted {
			w.WriteHeader(web.Status(err))
		}
	}
	_ = frames.writeFrame(end) // The client detects a truncated response.
}

// authenticateRequest returns the context of r with the actor of its token, who has no role after an error.
func (h handler) authenticateRequest(r *http.Request) (context.Context, error) {
	actor, err := h.svc.Auth().AuthenticateBearer(r.Context(), r.Header.Get("Authorization"), r.RemoteAddr)
	if err != nil {
		return auth.WithActor(r.Context(), auth.Actor{Role: auth.NoRole}), err
	}
	ctx := auth.WithActor(r.Context(), actor)
	return ctx, auth.AuthorizeAny(ctx, auth.Read)
}

func (h handler) serveCall(ctx context.Context, r *http.Request, frames *frameWriter) error {
	name := strings.TrimPrefix(r.URL.Path, PathPrefix)
	handle := wireHandlers[name]
	if handle == nil {
		return errcode.New(errcode.ErrInvalid, "the server has no procedure %q; %s", name, versionHint)
	}
	body, err := io.ReadAll(r.Body)
	if errors.As(err, new(*http.MaxBytesError)) {
		return errInputTooLarge
	} else if err != nil {
		return errcode.New(errcode.ErrInvalid, "the server cannot read the input: %v", err)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var heartbeats sync.WaitGroup
	defer heartbeats.Wait()
	defer cancel(nil)
	heartbeats.Go(func() { cancel(h.sendHeartbeats(ctx, r, frames)) })
	err = handle(ctx, h.svc, body, func(item any) error { return frames.writeFrame(frame[any]{HasItem: true, Item: item}) })
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// sendHeartbeats keeps an idle response open until ctx is done. It returns an error once the token is no longer valid.
func (h handler) sendHeartbeats(ctx context.Context, r *http.Request, frames *frameWriter) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(heartbeatInterval):
		}
		if _, err := h.authenticateRequest(r); err != nil {
			return err
		}
		if err := frames.writeFrame(frame[any]{}); err != nil {
			return err
		}
	}
}

// describeError returns err as the client receives it. Only an admin receives the text of an internal error.
func (h handler) describeError(ctx context.Context, r *http.Request, err error) *errcode.Error {
	if code, hasCode := errors.AsType[errcode.Code](err); hasCode {
		return &errcode.Error{Code: code, Message: err.Error()}
	}
	if r.Context().Err() != nil {
		return &errcode.Error{Message: "the server is shutting down"}
	}
	h.log.ErrorContext(ctx, "a request failed", "route", r.URL.Path, "error", err)
	if auth.ActorFromContext(ctx).Role == auth.Admin {
		return &errcode.Error{Message: err.Error()}
	}
	return &errcode.Error{Message: "the request failed; see the server's log for the cause"}
}

// frameWriter writes the frames of one response. It is safe for concurrent use.
type frameWriter struct {
	mutex      sync.Mutex
	response   http.ResponseWriter
	hasStarted bool
}

func (w *frameWriter) writeFrame(next frame[any]) error {
	line, err := jsonv2.Marshal(next, getWireOptions())
	if err != nil {
		return err
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.hasStarted = true
	if _, err := w.response.Write(append(line, '\n')); err != nil {
		return err
	}
	return http.NewResponseController(w.response).Flush()
}
