package agent

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/url"
	"sync"
	"time"

	"dagc/runtime/cluster/protocol"
)

// NewLocalClient returns a client that reaches its server through dial, and logs nothing.
func NewLocalClient(dial func() (net.Conn, error)) *Client {
	c := NewClient([]*url.URL{{Scheme: "http", Host: "localhost", Path: "/"}}, nil, slog.New(slog.DiscardHandler))
	c.http.DialContext = func(context.Context, string, string) (net.Conn, error) { return dial() }
	c.hasConnected.Store(true)
	return c
}

// Call makes a call of the API that has no response body, and retries it until it succeeds, fails with an error that
// IsRejected accepts, or ctx is done.
func (c *Client) Call(ctx context.Context, path, token string, requestBody any) error {
	_, err := c.callWithRetry(ctx, path, token, requestBody, nil)
	return err
}

// IsRejected reports whether err is a server's final response, which a retry would repeat.
func (c *Client) IsRejected(err error) bool { return c.isFinal(err) }

// TryHandler handles the attempts that Client.ServeInstructions reads.
type TryHandler struct {
	// Accept, if it is not nil, is called for each attempt in order. An attempt that it returns false for is skipped.
	Accept func(attempt string, try *Try) bool
	// Run is called concurrently for each accepted attempt.
	Run func(attempt string, try *Try)
	// OnInputEnd, if it is not nil, is called when no more attempts will start.
	OnInputEnd func()
}

// ServeInstructions passes to handler each attempt that input grants, until input ends or ctx is done. It returns
// once every call has returned. When ctx is done the attempts are stopped, with its cause.
func (c *Client) ServeInstructions(ctx context.Context, input io.Reader, handler TryHandler) {
	var (
		activeTries sync.Map
		activeWork  sync.WaitGroup
	)
	defer activeWork.Wait()
	if handler.OnInputEnd != nil {
		defer handler.OnInputEnd()
	}
	drainCtx, drain := context.WithCancel(ctx)
	defer drain()
	instructions := make(chan protocol.Instruction)
	go func() {
		defer drain()
		for decoder := json.NewDecoder(input); ; {
			var instruction protocol.Instruction
			if decoder.Decode(&instruction) != nil {
				return // A sender that is killed may leave an incomplete line.
			}
			instructions <- instruction
		}
	}()
	for {
		var instruction protocol.Instruction
		select {
		case instruction = <-instructions:
		case <-drainCtx.Done():
			return
		}
		attempt := instruction.Attempt
		if instruction.Grant == nil {
			if try, isActive := activeTries.Load(attempt); isActive {
				try.(*Try).cancelRun(ErrStopRequested)
			}
			continue
		}
		try := &Try{ClaimResponse: *instruction.Grant, client: c, drainCtx: drainCtx}
		try.beginLease(time.Now())
		if handler.Accept != nil && !handler.Accept(attempt, try) {
			try.Close()
			continue
		}
		activeTries.Store(attempt, try)
		activeWork.Go(func() {
			defer activeTries.Delete(attempt)
			defer try.Close()
			defer context.AfterFunc(ctx, func() { try.cancelRun(context.Cause(ctx)) })()
			handler.Run(attempt, try)
		})
	}
}
