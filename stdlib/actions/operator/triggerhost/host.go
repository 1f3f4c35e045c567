package triggerhost

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"dagc/stdlib/action"
)

const (
	// writeTimeout bounds a write to a process that has stopped reading.
	writeTimeout = 30 * time.Second
	// maxOutputBytes is how much of a process's own output is kept, to explain a failed start.
	maxOutputBytes = 8 << 10
)

// message is one line of JSON on the channel.
//
// dagc sends "settings" once, with a Body. The process answers "ready". For each trigger ID, dagc then sends "start"
// with the spec as Body, at most one "cancel", and a "response" to each "request". The process sends "log" with Text,
// "request", and finally "end", with the event as Body or with an Error.
type message struct {
	Type    string          `json:"type"`
	ID      int             `json:"id,omitempty"`
	Body    json.RawMessage `json:"body,omitempty"`
	Text    string          `json:"text,omitempty"`
	Error   string          `json:"error,omitempty"`
	IsFinal bool            `json:"is_final,omitempty"`
}

// subscription receives the messages of one trigger until done is closed.
type subscription struct {
	messages chan message
	done     chan struct{}
}

// host is one process.
type host struct {
	// ready is closed once conn is set and the process has imported Airflow, and exited once exitErr is set.
	ready, exited chan struct{}
	exitErr       error
	terminate     func()

	writeMu sync.Mutex
	conn    net.Conn

	// mu guards subscriptions, whose keys count from 1 to lastID, and idleTimer.
	mu            sync.Mutex
	subscriptions map[int]subscription
	lastID        int
	idleTimer     *time.Timer
}

// startHost starts the process of config, and does not wait for it.
func startHost(config Config) *host {
	ctx, terminate := context.WithCancel(context.Background())
	h := &host{ready: make(chan struct{}), exited: make(chan struct{}), terminate: terminate, subscriptions: map[int]subscription{}}
	command := config.Command
	command.ServeChannel = func(conn net.Conn) {
		h.conn = conn
		h.send(message{Type: "settings", Body: config.Settings})
		h.dispatchMessages()
	}
	go func() {
		defer terminate()
		var output tailBuffer
		exit, err := config.RunShared(ctx, command, &output)
		h.exitErr = h.explainExit(exit, err, strings.TrimSpace(string(output)))
		close(h.exited)
	}()
	return h
}

// explainExit returns why the process ended. The output of a process that has run triggers is omitted, since it may
// contain the secrets of any of their tasks.
func (h *host) explainExit(exit action.Exit, err error, output string) error {
	if err == nil {
		err = errors.New(exit.String())
	}
	if isClosed(h.ready) || exit.Signal != 0 || errors.Is(err, context.Canceled) {
		return crashError{err}
	}
	return fmt.Errorf("cannot start the trigger process: %s", cmp.Or(output, err.Error()))
}

// crashError means that a process ended while a trigger was waiting in it.
type crashError struct{ cause error }

func (e crashError) Error() string { return "the trigger process ended: " + e.cause.Error() }

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// dispatchMessages passes each message to its trigger's subscription, until the channel is closed.
func (h *host) dispatchMessages() {
	decoder := json.NewDecoder(h.conn)
	for {
		var m message
		if err := decoder.Decode(&m); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			h.terminate()
			return
		}
		if m.Type == "ready" && !isClosed(h.ready) {
			close(h.ready)
		}
		h.mu.Lock()
		s, ok := h.subscriptions[m.ID]
		h.mu.Unlock()
		if ok {
			select {
			case s.messages <- m:
			case <-s.done:
			}
		}
	}
}

// send writes m, or terminates a process that does not read it.
func (h *host) send(m message) {
	h.writeMu.Lock()
	defer h.writeMu.Unlock()
	if errors.Join(h.conn.SetWriteDeadline(time.Now().Add(writeTimeout)), json.NewEncoder(h.conn).Encode(m)) != nil {
		h.terminate()
	}
}

// subscribe allocates the id of a trigger.
func (h *host) subscribe() (int, subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lastID++
	h.subscriptions[h.lastID] = subscription{make(chan message), make(chan struct{})}
	return h.lastID, h.subscriptions[h.lastID]
}

// unsubscribe releases id, and calls onIdle after idleTimeout if that was the last trigger.
func (h *host) unsubscribe(id int, onIdle func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	close(h.subscriptions[id].done)
	delete(h.subscriptions, id)
	if len(h.subscriptions) > 0 {
		return
	}
	if h.idleTimer != nil {
		h.idleTimer.Stop()
	}
	h.idleTimer = time.AfterFunc(idleTimeout, onIdle)
}

// countTriggers returns the number of triggers that the process has now, and has ever had.
func (h *host) countTriggers() (current, total int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.subscriptions), h.lastID
}

// tailBuffer retains the last maxOutputBytes written to it.
type tailBuffer []byte

func (b *tailBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(0, len(*b)-maxOutputBytes):]
	return len(p), nil
}
