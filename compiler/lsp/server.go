// Package lsp is the language server of .dag files.
//
// It handles Language Server Protocol messages one at a time, in order. Every response comes from the
// compiler: its diagnostics, its syntax tree, and its symbol index. An edit recompiles the open files that
// it affects; the rest of the workspace is recompiled when the server is idle. Neither a malformed message
// nor a panic in a handler terminates the server.
package lsp

import (
	"context"
	"errors"
	"io"
	"runtime/debug"
	"slices"
	"time"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

const (
	// idleDelay is the time after the last edit at which closed files are recompiled.
	idleDelay = 200 * time.Millisecond
	// idleBatchSize is the number of closed files that are compiled between two checks for input.
	idleBatchSize = 8
	// inboxSize is the number of messages that are read ahead.
	inboxSize = 256
)

// Options contains the dependencies of a server.
type Options struct {
	Version string
	Actions *action.Registry
	// Defines contains the values of `define`s, as given to --define.
	Defines map[string]string
	Now     func() time.Time
	// Draw writes a dag as SVG, for the graph preview.
	Draw func(io.Writer, *ir.Dag) error
	// CheckEmbeddedCode returns the errors in the code of other languages in an open file. It may start a process,
	// so it is called in the background when typing pauses. It may be nil.
	CheckEmbeddedCode func(context.Context, *compiler.Unit) diag.List
}

type phase int

const (
	phaseStarting phase = iota
	phaseServing
	phaseShutDown
)

type server struct {
	*workspace
	writer   *messageWriter
	handlers map[string]handler
	phase    phase
	// supportsSnippets and supportsFileWatching are capabilities of the client.
	supportsSnippets, supportsFileWatching bool
	// published contains the diagnostics last sent for each file.
	published map[string]diag.List
	lastEdit  time.Time
}

// Serve handles a client's messages until it sends `exit` or its input ends.
func Serve(in io.Reader, out io.Writer, options Options) error {
	return newServer(out, options).run(in)
}

func newServer(out io.Writer, options Options) *server {
	s := &server{workspace: newWorkspace(options), writer: &messageWriter{output: out}, published: map[string]diag.List{}}
	s.handlers = s.buildHandlers()
	return s
}

func (s *server) run(in io.Reader) error {
	inbox, done := make(chan inboundMessage, inboxSize), make(chan struct{})
	defer close(done)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go readMessages(in, inbox, done)
	for s.writer.err == nil {
		batch := s.receiveBatch(ctx, inbox)
		for i, m := range batch {
			switch message := m.message.(type) {
			case *jsonrpc2.Call:
				if isCancelled(batch[i+1:], message.ID()) {
					s.writer.reply(message.ID(), nil, protocol.ErrRequestCancelled)
					break
				}
				result, err := s.handle(message.Method(), message.Params())
				s.writer.reply(message.ID(), result, err)
			case *jsonrpc2.Notification:
				if message.Method() == protocol.MethodExit {
					return s.exit()
				}
				_, err := s.handle(message.Method(), message.Params())
				s.logError(err)
			case nil:
				if m.isEOF {
					return m.err
				}
				s.writer.reply(jsonrpc2.ID{}, nil, m.err)
			}
		}
		s.logError(recoverPanic(s.publishDiagnostics))
	}
	return s.writer.err
}

// receiveBatch returns every queued message, so that a burst of edits is compiled once. If the queue is
// empty, it waits for a message or compiles a batch of closed files.
func (s *server) receiveBatch(ctx context.Context, inbox <-chan inboundMessage) (batch []inboundMessage) {
	if len(inbox) == 0 {
		var idle <-chan time.Time
		if len(s.stale) > 0 || s.findUncheckedUnit() != nil {
			idle = time.After(time.Until(s.lastEdit.Add(idleDelay)))
		}
		select {
		case m := <-inbox:
			batch = append(batch, m)
		case scan := <-s.pendingScan:
			s.logError(s.applyScan(scan))
		case check := <-s.pendingEmbeddedCheck:
			s.applyEmbeddedCheck(check)
		case <-idle:
			s.logError(recoverPanic(func() { s.refreshBatch(idleBatchSize) }))
			s.startEmbeddedCheck(ctx)
		}
	}
	for range len(inbox) {
		batch = append(batch, <-inbox)
	}
	return batch
}

func isCancelled(laterMessages []inboundMessage, id jsonrpc2.ID) bool {
	return slices.ContainsFunc(laterMessages, func(m inboundMessage) bool { return m.cancelledID != nil && *m.cancelledID == id })
}

func (s *server) handle(method string, params []byte) (result any, err error) {
	switch handle := s.handlers[method]; {
	case s.phase == phaseStarting && method != protocol.MethodInitialize:
		return nil, jsonrpc2.Errorf(jsonrpc2.Code(protocol.ErrorCodesServerNotInitialized), "%s was received before initialize", method)
	case s.phase == phaseShutDown || s.phase == phaseServing && method == protocol.MethodInitialize:
		return nil, jsonrpc2.Errorf(jsonrpc2.InvalidRequest, "%s is not allowed after shutdown, nor is a second initialize", method)
	case handle == nil:
		return nil, jsonrpc2.ErrMethodNotFound
	default:
		panicErr := recoverPanic(func() { result, err = handle(params) })
		if panicErr != nil {
			return nil, panicErr
		}
		return result, err
	}
}

// recoverPanic calls fn, and converts a panic to an error.
func recoverPanic(fn func()) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = jsonrpc2.Errorf(jsonrpc2.InternalError, "this is a bug in dagc; please report it: %v\n%s", recovered, debug.Stack())
		}
	}()
	fn()
	return nil
}

// logError sends the client an error that is not the response to a request.
func (s *server) logError(err error) {
	if err != nil && !errors.Is(err, jsonrpc2.ErrMethodNotFound) {
		s.writer.notify(protocol.MethodWindowLogMessage, &protocol.LogMessageParams{Type: protocol.MessageTypeError, Message: err.Error()})
	}
}

func (s *server) exit() error {
	if s.phase != phaseShutDown {
		return errors.New("the editor sent exit without shutdown")
	}
	return nil
}
