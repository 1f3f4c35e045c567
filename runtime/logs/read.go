package logs

import (
	"bytes"
	"context"
	"io"
	"time"
)

// MaxTailBytes bounds a tail, however long its lines are.
const MaxTailBytes = 64 << 10

// followInterval is the polling interval of Follow. The writer may be another process.
const followInterval = 100 * time.Millisecond

// Tail returns the last lineCount lines of the log, up to MaxTailBytes.
func Tail(store Store, key Key, lineCount int) (string, error) {
	log, err := store.Open(key)
	if err != nil {
		return "", err
	}
	defer log.Close()
	text, err := io.ReadAll(io.NewSectionReader(log, max(0, log.Size()-MaxTailBytes), MaxTailBytes))
	return LastLines(text, lineCount), err
}

// LastLines returns the last lineCount lines of text as valid UTF-8, without the trailing newline.
func LastLines(text []byte, lineCount int) string {
	text = bytes.TrimSuffix(text, []byte("\n"))
	start := len(text)
	for ; lineCount > 0 && start >= 0; lineCount-- {
		start = bytes.LastIndexByte(text[:start], '\n')
	}
	return string(bytes.ToValidUTF8(text[min(start+1, len(text)):], []byte("\uFFFD")))
}

// Copy writes a log from offset on to w, and returns the offset that it reached.
func Copy(w io.Writer, store Store, key Key, offset int64) (int64, error) {
	log, err := store.Open(key)
	if err != nil {
		return offset, err
	}
	defer log.Close()
	n, err := io.Copy(w, io.NewSectionReader(log, offset, max(0, log.Size()-offset)))
	return offset + n, err
}

// Follow copies the log from offset to w as it grows. It returns when hasEnded reports true and the whole
// log is copied, or when ctx is done.
func Follow(ctx context.Context, w io.Writer, store Store, key Key, offset int64, hasEnded func() (bool, error)) error {
	for {
		isFinalRead, err := hasEnded()
		if err != nil {
			return err
		}
		if offset, err = Copy(w, store, key, offset); err != nil || isFinalRead {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(followInterval):
		}
	}
}
