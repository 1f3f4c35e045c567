package store

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"dagc/runtime/logs"
)

const (
	// chunkDelay is the time for which text is buffered.
	chunkDelay = 250 * time.Millisecond
	// logBatchBytes is how much text is read or written together.
	logBatchBytes = logs.MaxBlockBytes

	fromLogSQL = ` FROM log_chunks WHERE run = ? AND task = ? AND map_index = ? AND try = ?`
)

// buildLogArgs returns the query arguments for key. Its strings are passed as bytes, since they may contain
// NUL.
func buildLogArgs(key logs.Key, extraArgs ...any) []any {
	return append([]any{[]byte(key.Run), append([]byte{}, key.Task...), key.MapIndex, key.Try}, extraArgs...)
}

// Logs returns a log store backed by the database, which every server can read.
func (s *Store) Logs() logs.Store { return s.LogsWithContext(context.Background()) }

// LogsWithContext is like Logs, but each write uses ctx and its lease fence.
func (s *Store) LogsWithContext(ctx context.Context) logs.Store {
	return databaseLogs{ctx, s, s.NewBatch()}
}

type databaseLogs struct {
	ctx   context.Context
	store *Store
	batch *Batch
}

func (d databaseLogs) Append(key logs.Key) (io.WriteCloser, error) {
	return &logWriter{to: d, key: key}, nil
}

// AppendBlock implements logs.BlockSink.
func (d databaseLogs) AppendBlock(key logs.Key, block logs.Block) error {
	size, err := block.GetTextSize()
	if err != nil {
		return err
	}
	chunk := logChunk{textBytes: size, body: block, isCompressed: true}
	return d.batch.Write(d.ctx, func(tx *Tx) error { return tx.insertLogChunks(key, chunk) })
}

func (d databaseLogs) Open(key logs.Key) (logs.Log, error) {
	size, err := d.store.queryOne(context.Background(), singleColumn[int64], `SELECT COALESCE(MAX(upto), 0)`+fromLogSQL, buildLogArgs(key)...)
	if err != nil {
		return logs.Log{}, err
	}
	return logs.Log{SectionReader: io.NewSectionReader(&logReader{queries: d.store.Queries, key: key}, 0, *size), Closer: io.NopCloser(nil)}, nil
}

func (d databaseLogs) Remove(key logs.Key) error {
	return d.batch.Write(d.ctx, func(tx *Tx) error {
		_, err := tx.exec(`DELETE`+fromLogSQL, buildLogArgs(key)...)
		return err
	})
}

func (d databaseLogs) RemoveRun(run string) error {
	return d.batch.Write(d.ctx, func(tx *Tx) error {
		_, err := tx.exec(`DELETE FROM log_chunks WHERE run = ?`, []byte(run))
		return err
	})
}

// logWriter buffers text, so that many lines share one commit.
type logWriter struct {
	to  databaseLogs
	key logs.Key

	mu         sync.Mutex
	pending    []byte
	flushTimer *time.Timer
	err        error
}

func (w *logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case len(w.pending) == 0 && len(p) >= logBatchBytes/2:
		return len(p), w.commitText(p)
	case len(w.pending) == 0:
		w.flushTimer = time.AfterFunc(chunkDelay, func() { _ = w.Close() }) // The writer keeps the error.
	}
	w.pending = append(w.pending, p...)
	if len(w.pending) >= logBatchBytes {
		return len(p), w.flush()
	}
	return len(p), w.err
}

// Close commits the buffered text. The writer remains usable.
func (w *logWriter) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.flush()
}

// flush commits w.pending. The caller must hold w.mu.
func (w *logWriter) flush() error {
	if w.flushTimer != nil {
		w.flushTimer.Stop()
	}
	text := w.pending
	w.pending = nil
	return w.commitText(text)
}

// commitText compresses text before it takes the store's write lock. The caller must hold w.mu.
func (w *logWriter) commitText(text []byte) error {
	if w.err == nil && len(text) > 0 {
		chunks := encodeLogChunks(text)
		w.err = w.to.batch.Write(w.to.ctx, func(tx *Tx) error { return tx.insertLogChunks(w.key, chunks...) })
	}
	return w.err
}

// logReader caches the most recently fetched range of a log.
type logReader struct {
	queries Queries
	key     logs.Key

	mu    sync.Mutex
	start int64
	text  []byte
}

func (r *logReader) ReadAt(p []byte, offset int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for n < len(p) {
		position := offset + int64(n)
		if position < r.start || position >= r.start+int64(len(r.text)) {
			if err := r.fetchChunks(position); err != nil {
				return n, err
			}
		}
		n += copy(p[n:], r.text[position-r.start:])
	}
	return n, nil
}

func (r *logReader) fetchChunks(offset int64) error {
	type chunk struct {
		logChunk
		upto int64
	}
	chunks, err := r.queries.queryAll(context.Background(), func(c *chunk) []any { return []any{&c.upto, &c.body, &c.isCompressed} },
		`SELECT upto, body, is_compressed`+fromLogSQL+` AND upto > ? AND upto <= ? ORDER BY upto`, buildLogArgs(r.key, offset, offset+logBatchBytes)...)
	if err != nil {
		return err
	} else if len(chunks) == 0 {
		return io.EOF
	}
	text := r.text[:0]
	r.text = nil
	for _, c := range chunks {
		if text, err = c.appendText(text); err != nil {
			return fmt.Errorf("cannot decompress the log chunk that ends at offset %d: %w", c.upto, err)
		}
	}
	r.text = text
	r.start = chunks[len(chunks)-1].upto - int64(len(text))
	if offset < r.start {
		return fmt.Errorf("the log has no chunk for offset %d", offset)
	}
	return nil
}
