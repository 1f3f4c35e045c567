package supervisor

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/logs"
)

const (
	// uploadDelay is how long text waits before it is uploaded, unless it fills a chunk.
	uploadDelay = 250 * time.Millisecond
	// directUploadTimeout is how long a task's output may wait for a server before its log is spooled.
	directUploadTimeout = 250 * time.Millisecond
)

// logUploader is a logs.Sink for the one log of a delivery, which it uploads as it grows. The text is buffered in
// memory until an upload fails or times out, and from then on spooled, so that the task runs without a server.
type logUploader struct {
	// mu guards the fields, and the log of delivery until that is spooled.
	mu       sync.Mutex
	delivery *delivery
	// spoolFile is open from the first write to the spool.
	spoolFile io.WriteCloser
	isStopped bool
	// written receives after a write. It and cancelLoop are nil before the first.
	written    chan struct{}
	cancelLoop context.CancelFunc
	uploadLoop sync.WaitGroup
}

// Append implements logs.Sink for any key.
func (u *logUploader) Append(logs.Key) (io.WriteCloser, error) { return u, nil }

// Close does nothing, since the delivery sends the remaining text.
func (u *logUploader) Close() error { return nil }

func (u *logUploader) Write(p []byte) (writtenBytes int, _ error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.isStopped {
		return 0, os.ErrClosed
	}
	u.scheduleUpload()
	for part := range slices.Chunk(p, protocol.MaxChunkBytes) {
		if err := u.writePart(part); err != nil {
			return writtenBytes, err
		}
		writtenBytes += len(part)
	}
	return writtenBytes, nil
}

func (u *logUploader) writePart(part []byte) (err error) {
	d := u.delivery
	if len(d.bufferedText)+len(part) > protocol.MaxChunkBytes {
		if err := u.flushBuffer(); err != nil {
			return err
		}
	}
	if !d.isSpooled {
		d.bufferedText = append(d.bufferedText, part...)
		return nil
	}
	if u.spoolFile == nil {
		if u.spoolFile, err = d.spool.Append(getSpoolKey(d.attempt)); err != nil {
			return err
		}
	}
	_, err = u.spoolFile.Write(part)
	return err
}

// flushBuffer uploads the buffered text, or else spools it. The caller must hold u.mu.
func (u *logUploader) flushBuffer() error {
	ctx, cancel := context.WithTimeout(context.Background(), directUploadTimeout)
	defer cancel()
	if _, err := u.delivery.uploadLog(ctx, 0); err == nil {
		return nil
	}
	return u.delivery.spoolBufferedText()
}

// scheduleUpload makes the upload loop run after uploadDelay. The caller must hold u.mu.
func (u *logUploader) scheduleUpload() {
	if u.written == nil {
		u.written = make(chan struct{}, 1)
		var ctx context.Context
		ctx, u.cancelLoop = context.WithCancel(context.Background())
		u.uploadLoop.Go(func() { u.runUploadLoop(ctx) })
	}
	select {
	case u.written <- struct{}{}:
	default:
	}
}

func (u *logUploader) runUploadLoop(ctx context.Context) {
	var delay <-chan time.Time
	for written := u.written; ; {
		select {
		case <-ctx.Done():
			return
		case <-written:
			written = nil
			delay = time.After(uploadDelay)
		case <-delay:
			written = u.written
			u.uploadPendingText(ctx)
		}
	}
}

// uploadPendingText ignores errors, since the text then remains for the next upload.
func (u *logUploader) uploadPendingText(ctx context.Context) {
	u.mu.Lock()
	if !u.delivery.isSpooled {
		_ = u.flushBuffer()
	}
	isSpooled := u.delivery.isSpooled
	u.mu.Unlock()
	if isSpooled {
		_, _ = u.delivery.uploadLog(ctx, 0)
	}
}

// stop returns once the uploader no longer accesses its delivery.
func (u *logUploader) stop() {
	u.mu.Lock()
	u.isStopped = true
	u.mu.Unlock()
	if u.cancelLoop != nil {
		u.cancelLoop()
		u.uploadLoop.Wait()
	}
	if u.spoolFile != nil {
		_ = u.spoolFile.Close() // Each write has reported its own error.
	}
}

func (d directory) getSpool() logs.Dir { return logs.Dir(d.getPath()) }

func getSpoolKey(attempt string) logs.Key {
	return logs.Key{Run: spoolDir, Task: attempt, MapIndex: -1}
}

// spoolBufferedText moves d.bufferedText, if there is any, to its offset in a new spool file. The text that is
// uploaded already is a hole in that file.
func (d *delivery) spoolBufferedText() error {
	if len(d.bufferedText) == 0 {
		return nil
	}
	file, err := d.spool.Append(getSpoolKey(d.attempt))
	if err != nil {
		return err
	}
	path := d.dir.getSpool().Path(getSpoolKey(d.attempt))
	if err = os.Truncate(path, d.UploadedBytes); err == nil {
		_, err = file.Write(d.bufferedText)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	d.bufferedText = nil
	d.isSpooled = true
	return nil
}

// uploadLog sends the log from d.UploadedBytes on, and advances that offset. It returns a last chunk of at most
// maxRemainingBytes without sending it.
func (d *delivery) uploadLog(ctx context.Context, maxRemainingBytes int) (protocol.Chunk, error) {
	if d.isSpooled {
		return d.uploadSpool(ctx, maxRemainingBytes)
	}
	if len(d.bufferedText) > maxRemainingBytes {
		if err := d.uploadChunk(ctx, d.bufferedText); err != nil {
			return protocol.Chunk{}, err
		}
		d.bufferedText = d.bufferedText[:0]
	}
	return protocol.Chunk{Offset: d.UploadedBytes, Text: d.bufferedText}, nil
}

func (d *delivery) uploadSpool(ctx context.Context, maxRemainingBytes int) (protocol.Chunk, error) {
	log, err := d.dir.getSpool().Open(getSpoolKey(d.attempt))
	if err != nil {
		return protocol.Chunk{}, err
	}
	defer log.Close()
	var text []byte
	for d.UploadedBytes < log.Size() {
		size := int(min(log.Size()-d.UploadedBytes, protocol.MaxChunkBytes))
		text = slices.Grow(text[:0], size)[:size]
		if _, err := log.ReadAt(text, d.UploadedBytes); err != nil {
			return protocol.Chunk{}, err
		}
		if size <= maxRemainingBytes {
			return protocol.Chunk{Offset: d.UploadedBytes, Text: text}, nil
		}
		if err := d.uploadChunk(ctx, text); err != nil {
			return protocol.Chunk{}, err
		}
	}
	return protocol.Chunk{}, nil
}

// uploadChunk sends text, which follows d.UploadedBytes, and advances that offset.
func (d *delivery) uploadChunk(ctx context.Context, text []byte) error {
	chunk := protocol.Chunk{Offset: d.UploadedBytes, Text: text}
	if err := d.client.Call(ctx, protocol.LogPath, d.Token, chunk.Compress()); err != nil {
		return err
	}
	d.UploadedBytes += int64(len(text))
	return nil
}
