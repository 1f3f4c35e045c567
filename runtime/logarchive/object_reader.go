package logarchive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	"dagc/runtime/logs"
	"dagc/stdlib/s3"
)

const (
	// blockBytes is the size of the ranges in which a log is downloaded.
	blockBytes   = 2 << 20
	statTimeout  = 10 * time.Second
	blockTimeout = time.Minute
)

var errNotArchived = errors.New("the log is not in the archive")

// objectReader is an io.ReaderAt that caches the most recently downloaded block of an object.
type objectReader struct {
	client *s3.Client
	object s3.URL
	size   int64

	mu          sync.Mutex
	blockOffset int64
	block       []byte
}

func (s *Store) openObject(connName string, object s3.URL) (logs.Log, error) {
	ctx, cancel := context.WithTimeout(context.Background(), statTimeout)
	defer cancel()
	client, err := s.connect(ctx, connName)
	if err != nil {
		return logs.Log{}, fmt.Errorf("cannot read the log %s: %w", object, err)
	}
	info, err := client.Stat(ctx, object)
	if err != nil {
		client.Close()
		if errors.Is(err, fs.ErrNotExist) {
			return logs.Log{}, errNotArchived
		}
		return logs.Log{}, fmt.Errorf("cannot read the log %s: %w", object, err)
	}
	reader := &objectReader{client: client, object: object, size: info.Size}
	return logs.Log{SectionReader: io.NewSectionReader(reader, 0, info.Size), Closer: reader}, nil
}

func (r *objectReader) ReadAt(p []byte, offset int64) (byteCount int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for byteCount < len(p) {
		position := offset + int64(byteCount)
		if position >= r.size {
			return byteCount, io.EOF
		}
		if blockOffset := position - position%blockBytes; r.block == nil || blockOffset != r.blockOffset {
			if err := r.downloadBlock(blockOffset); err != nil {
				return byteCount, fmt.Errorf("cannot read the log %s: %w", r.object, err)
			}
		}
		byteCount += copy(p[byteCount:], r.block[position-r.blockOffset:])
	}
	return byteCount, nil
}

func (r *objectReader) downloadBlock(offset int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), blockTimeout)
	defer cancel()
	block := make([]byte, min(blockBytes, r.size-offset))
	if err := r.client.ReadRange(ctx, r.object, offset, block); err != nil {
		return err
	}
	r.block = block
	r.blockOffset = offset
	return nil
}

func (r *objectReader) Close() error {
	r.client.Close()
	return nil
}
