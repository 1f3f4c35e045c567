package dispatch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/home"
	"dagc/runtime/request"
)

const (
	lockRetryInterval   = 5 * time.Millisecond
	acceptRetryInterval = 100 * time.Millisecond
)

// dispatchToServer sends req to the server of the state directory. If there is none, it applies req offline,
// holding the server lock unless req is read-only.
func (r *Router) dispatchToServer(ctx context.Context, actor string, req request.Request) (any, error) {
	for {
		reply, err := request.Transport(r.sendToServer).Dispatch(ctx, actor, req)
		if !errors.Is(err, home.ErrNoServer) {
			return reply, err
		}
		if request.IsReadOnly(req) {
			return r.Offline(ctx, actor, req)
		}
		lock, err := r.Home.AcquireServerLock()
		if err == nil {
			defer lock.Release()
			return r.Offline(ctx, actor, req)
		}
		if err := waitBeforeLockRetry(ctx, err); err != nil {
			return nil, err
		}
	}
}

// WaitForServerLock acquires the server lock of h. It waits for a command that holds the lock, but returns
// errcode.ErrConflict if a server holds it.
func WaitForServerLock(ctx context.Context, h home.Home) (*home.ServerLock, error) {
	for {
		lock, err := h.AcquireServerLock()
		if err == nil {
			return lock, nil
		}
		if conn, err := h.DialServer(); err == nil {
			conflict := errcode.New(errcode.ErrConflict, "another `dagc serve` is using the state directory %s", h.Dir)
			return nil, errors.Join(conflict, conn.Close())
		}
		if err := waitBeforeLockRetry(ctx, err); err != nil {
			return nil, err
		}
	}
}

// waitBeforeLockRetry waits lockRetryInterval if err is home.ErrServerLocked: the holder is a command that is about
// to exit, or a server that is about to listen. It returns any other err.
func waitBeforeLockRetry(ctx context.Context, err error) error {
	if !errors.Is(err, home.ErrServerLocked) {
		return err
	}
	select {
	case <-time.After(lockRetryInterval):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sendToServer sends envelope over the socket of the state directory, and reads the response.
func (r *Router) sendToServer(ctx context.Context, envelope request.Envelope) (response request.Response, err error) {
	conn, err := r.Home.DialServer()
	if err != nil {
		return response, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err = json.NewEncoder(conn).Encode(envelope); err == nil {
		err = json.NewDecoder(conn).Decode(&response)
	}
	if err != nil {
		err = fmt.Errorf("the server did not respond; the request may or may not have been applied: %w", cmp.Or(ctx.Err(), err))
	}
	return response, err
}

// ServeSocket passes the request of each connection to target, until listener is closed.
func ServeSocket(ctx context.Context, listener net.Listener, target request.Dispatcher) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptRetryInterval) // The process is temporarily out of file descriptors.
			continue
		}
		handlers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
			var envelope request.Envelope
			if json.NewDecoder(conn).Decode(&envelope) == nil {
				// Encode fails only if the client has disconnected.
				_ = json.NewEncoder(conn).Encode(request.Receive(ctx, target, envelope))
			}
		})
	}
}
