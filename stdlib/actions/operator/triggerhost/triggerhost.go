// Package triggerhost runs the triggers of many tries in shared processes.
//
// Triggers with the same Config share a process, which starts on demand and ends when it is idle. Each trigger has its
// own log and its own handler of requests. If the process crashes, its triggers start again in a new one. After
// repeated crashes they are partitioned among more and more processes, until the trigger that causes them is alone and
// fails.
package triggerhost

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"dagc/stdlib/action"
)

const (
	// idleTimeout is how long a process outlives its last trigger.
	idleTimeout = 30 * time.Second
	// cleanupTimeout is how long a cancelled trigger may take, before its process is replaced.
	cleanupTimeout = 30 * time.Second
	// stableDuration is how long a trigger must wait without a crash for earlier crashes to be disregarded.
	stableDuration = time.Minute
	// maxSharedCrashes is the number of consecutive crashes after which triggers are partitioned.
	maxSharedCrashes = 3
)

// Config describes a process.
type Config struct {
	// Command has no ServeChannel. Its Args, Dir and Env, with Settings, identify the process.
	Command   action.Command
	Settings  json.RawMessage
	RunShared action.RunSharedFunc
}

// Trigger is one try's trigger. Its log and functions are not used after Await returns.
type Trigger struct {
	Spec json.RawMessage
	Log  io.Writer
	// HandleRequest returns the response to a request that the trigger makes.
	HandleRequest func(ctx context.Context, request json.RawMessage) json.RawMessage
	// IsCancellationFinal is called once the context of Await is done, and reports whether the wait will not be repeated.
	IsCancellationFinal func() bool
}

// Pool is a set of processes. The zero value is ready for concurrent use.
type Pool struct {
	mu    sync.Mutex
	hosts map[string]*host
}

// Await runs trigger in the process of config, and returns its event. When ctx is done, it cancels the trigger and
// waits for its cleanup.
func (p *Pool) Await(ctx context.Context, config Config, trigger Trigger) (json.RawMessage, error) {
	partitionBits := rand.Uint64()
	for crashCount := 0; ; {
		partition := partitionBits % (1 << min(max(0, crashCount-maxSharedCrashes), 32))
		key := fmt.Sprintf("%q %q %q %s %d", config.Command.Args, config.Command.Dir, config.Command.Env, config.Settings, partition)
		startTime := time.Now()
		h, id, s := p.subscribe(key, config)
		event, err := h.runTrigger(ctx, id, s, trigger)
		h.unsubscribe(id, func() { p.removeIfIdle(key, h) })
		if !errors.As(err, new(crashError)) {
			return event, err
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		crashCount++
		if time.Since(startTime) > stableDuration {
			crashCount = 1
		}
		if _, total := h.countTriggers(); total == 1 && crashCount > maxSharedCrashes {
			return nil, fmt.Errorf("%w, %d times in a row", err, crashCount)
		}
		_, _ = fmt.Fprintf(trigger.Log, "dagc: %v; the trigger starts again\n", err) // The worker reports a failed write.
	}
}

// subscribe adds a trigger to the process for key, which it starts if necessary.
func (p *Pool) subscribe(key string, config Config) (*host, int, subscription) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hosts == nil {
		p.hosts = map[string]*host{}
	}
	h := p.hosts[key]
	if h == nil || isClosed(h.exited) {
		h = startHost(config)
		p.hosts[key] = h
	}
	id, s := h.subscribe()
	return h, id, s
}

// removeIfIdle terminates h, the process for key, unless it has a trigger.
func (p *Pool) removeIfIdle(key string, h *host) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if current, _ := h.countTriggers(); current > 0 {
		return
	}
	if p.hosts[key] == h {
		delete(p.hosts, key)
	}
	h.terminate()
}

// runTrigger starts trigger under id, and serves it until it ends or the process exits.
func (h *host) runTrigger(ctx context.Context, id int, s subscription, trigger Trigger) (json.RawMessage, error) {
	// The trigger's cleanup may make requests after ctx is done.
	requestCtx, cancelRequests := context.WithCancel(context.WithoutCancel(ctx))
	var handlers sync.WaitGroup
	defer handlers.Wait()
	defer cancelRequests()

	var (
		ready, cancelled = h.ready, ctx.Done()
		cleanupDeadline  <-chan time.Time
		// cancellation is sent once it is set and the trigger has started.
		cancellation *message
	)
	for {
		if ready == nil && cancellation != nil {
			h.send(*cancellation)
			cancellation = nil
		}
		select {
		case <-ready:
			ready = nil
			h.send(message{Type: "start", ID: id, Body: trigger.Spec})
			if cancellation != nil {
				cleanupDeadline = time.After(cleanupTimeout)
			}
		case <-cancelled:
			cancelled = nil
			cancellation = &message{Type: "cancel", ID: id, IsFinal: trigger.IsCancellationFinal()}
			if ready != nil && !cancellation.IsFinal {
				return nil, context.Cause(ctx)
			}
			cleanupDeadline = time.After(cleanupTimeout)
		case <-cleanupDeadline:
			if ready == nil { // A process that is still starting is slow, and not blocked by this trigger.
				h.terminate()
			}
			return nil, context.Cause(ctx)
		case <-h.exited:
			return nil, h.exitErr
		case m := <-s.messages:
			switch m.Type {
			case "log":
				_, _ = io.WriteString(trigger.Log, m.Text) // The worker reports a failed write.
			case "request":
				handlers.Go(func() { h.send(message{Type: "response", ID: id, Body: trigger.HandleRequest(requestCtx, m.Body)}) })
			case "end":
				return decodeEnd(ctx, m)
			}
		}
	}
}

// decodeEnd returns the result of a trigger from its "end" message. One that was cancelled has a null event.
func decodeEnd(ctx context.Context, m message) (json.RawMessage, error) {
	switch {
	case m.Error != "":
		return nil, errors.New(m.Error)
	case string(m.Body) == "null":
		return nil, cmp.Or(context.Cause(ctx), errors.New("the trigger yielded None instead of an event"))
	default:
		return m.Body, nil
	}
}
