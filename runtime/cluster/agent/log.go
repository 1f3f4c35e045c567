package agent

import (
	"context"
	"io"
	"sync"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/logs"
)

const (
	// logFlushDelay is how long text is buffered before it is sent.
	logFlushDelay = 250 * time.Millisecond
	// maxUnsentBytes is the buffer size at which the task's writes block.
	maxUnsentBytes = 16 * protocol.MaxChunkBytes
)

// logRegistry is a logs.Sink that maps each logs.Key to the logs.Sink of its attempt.
type logRegistry struct{ sync.Map }

func (o *logRegistry) Append(key logs.Key) (io.WriteCloser, error) {
	sink, _ := o.Load(key)
	return sink.(logs.Sink).Append(key)
}

// logUploader streams an attempt's log to the server.
type logUploader struct {
	try *Try
	// sendMu is held while a chunk is in flight.
	sendMu sync.Mutex

	mu sync.Mutex
	// unsent starts where the server's copy ends.
	unsent           protocol.Chunk
	isFlushScheduled bool
	isFinished       bool
}

func (l *logUploader) Write(p []byte) (int, error) {
	l.mu.Lock()
	isFull := len(l.unsent.Text) >= maxUnsentBytes
	l.mu.Unlock()
	if isFull && l.send(l.try.leaseCtx, maxUnsentBytes/2) != nil {
		return len(p), nil //nolint:nilerr // The lease is lost, and the task is being stopped.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsent.Text = append(l.unsent.Text, p...)
	if !l.isFlushScheduled {
		l.isFlushScheduled = true
		time.AfterFunc(logFlushDelay, l.flush)
	}
	return len(p), nil
}

// Append implements logs.Sink for any key.
func (l *logUploader) Append(logs.Key) (io.WriteCloser, error) { return l, nil }

// Close does nothing, since finish sends the remaining text.
func (l *logUploader) Close() error { return nil }

func (l *logUploader) flush() {
	l.mu.Lock()
	isFinished := l.isFinished
	l.mu.Unlock()
	if isFinished || l.send(l.try.leaseCtx, 0) != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isFlushScheduled = len(l.unsent.Text) > 0
	if l.isFlushScheduled {
		time.AfterFunc(logFlushDelay, l.flush)
	}
}

// send uploads chunks until at most maxRemainingBytes of the currently buffered text are unsent.
func (l *logUploader) send(ctx context.Context, maxRemainingBytes int) error {
	l.sendMu.Lock()
	defer l.sendMu.Unlock()
	l.mu.Lock()
	remaining := l.unsent
	l.mu.Unlock()
	for len(remaining.Text) > maxRemainingBytes {
		size := min(len(remaining.Text), protocol.MaxChunkBytes)
		chunk := protocol.Chunk{Offset: remaining.Offset, Text: remaining.Text[:size]}
		if _, err := l.try.callWithinTokenLifetime(ctx, protocol.LogPath, chunk.Compress(), nil); err != nil {
			return err
		}
		remaining = protocol.Chunk{Offset: remaining.Offset + int64(size), Text: remaining.Text[size:]}
		l.mu.Lock()
		l.unsent = protocol.Chunk{Offset: remaining.Offset, Text: l.unsent.Text[size:]}
		l.mu.Unlock()
	}
	return nil
}

// finish stops the periodic flush, and uploads all but a last chunk of at most maxRemainingBytes, which it returns.
func (l *logUploader) finish(ctx context.Context, maxRemainingBytes int) (protocol.Chunk, error) {
	l.mu.Lock()
	l.isFinished = true
	l.mu.Unlock()
	err := l.send(ctx, maxRemainingBytes)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.unsent, err
}
