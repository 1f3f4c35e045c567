package worker

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

const (
	// DefaultMaxLogBytes is the default of Workload.MaxLogBytes.
	DefaultMaxLogBytes = 64 << 20
	// maxLogEndBytes is how much of the end of a truncated log is kept.
	maxLogEndBytes = 1 << 20
)

// logLimit passes on the start of a try's log, and buffers its end until the try ends.
type logLimit struct {
	maxBytes, writtenBytes int64
	// end contains the last of the excessBytes that came after the limit.
	end         []byte
	excessBytes int64
}

func newLogLimit(workload *Workload) logLimit {
	return logLimit{maxBytes: cmp.Or(workload.MaxLogBytes, DefaultMaxLogBytes), writtenBytes: workload.LogBytes}
}

func (l *logLimit) getEndSize() int { return int(min(maxLogEndBytes, l.maxBytes)) }

// write writes to file the part of p that is within the limit, and a notice when p crosses the limit.
func (l *logLimit) write(file io.Writer, p []byte) error {
	remaining := l.maxBytes - l.writtenBytes
	if int64(len(p)) <= remaining {
		l.writtenBytes += int64(len(p))
		_, err := file.Write(p)
		return err
	}
	if remaining < 0 {
		l.bufferEnd(p)
		return nil
	}
	for remaining > 0 && !utf8.RuneStart(p[remaining]) {
		remaining--
	}
	l.writtenBytes = l.maxBytes + 1
	l.bufferEnd(p[remaining:])
	_, err := fmt.Fprintf(file, "%s\ndagc: the log has reached DAGC_MAX_LOG_SIZE (%s); its last %s follow when the try ends\n",
		p[:remaining], humanize.IBytes(uint64(l.maxBytes)), humanize.IBytes(uint64(l.getEndSize())))
	return err
}

func (l *logLimit) bufferEnd(p []byte) {
	l.excessBytes += int64(len(p))
	l.end = appendTail(l.end, p, l.getEndSize())
}

// discardEnd drops the buffered end, so that repeated pokes do not grow a log that is at its limit.
func (l *logLimit) discardEnd() { l.excessBytes = 0 }

// writeEnd writes the buffered end to file, from its first complete line on.
func (l *logLimit) writeEnd(file io.Writer) error {
	if l.excessBytes == 0 {
		return nil
	}
	end := l.end[max(0, len(l.end)-l.getEndSize()):]
	if _, completeLines, _ := bytes.Cut(end, []byte("\n")); l.excessBytes > int64(len(end)) && len(completeLines) > len(end)/2 {
		end = completeLines
	}
	_, err := fmt.Fprintf(file, "dagc: %d bytes omitted\n%s", l.excessBytes-int64(len(end)), end)
	return err
}

// appendTail appends p to tail, and keeps at least the last size bytes and at most twice as many.
func appendTail(tail, p []byte, size int) []byte {
	tail = append(tail, p[max(0, len(p)-size):]...)
	if len(tail) > 2*size {
		tail = append(tail[:0], tail[len(tail)-size:]...)
	}
	return tail
}
