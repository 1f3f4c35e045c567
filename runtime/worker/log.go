package worker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	"dagc/runtime/internal/mask"
	"dagc/runtime/logs"
)

const (
	tailLines = 20
	tailBytes = 8 << 10
	// maxLiveLineBytes is the length at which a line is split for Workload.LiveLog.
	maxLiveLineBytes = 16 << 10
	// maxBufferedBytes limits the text that is buffered until an output's secrets are known.
	maxBufferedBytes = 16 << 20
)

// tryLog writes an attempt's masked text to its log file, tail buffer and onLine callback.
type tryLog struct {
	sink   logs.Sink
	key    logs.Key
	onLine func([]byte)
	// abort stops the attempt when the log cannot be written.
	abort context.CancelCauseFunc

	// mu is held by the streams while they write.
	mu         sync.Mutex
	file       io.WriteCloser
	limit      logLimit
	err        error
	tail, line []byte
	// addedSecrets contains the secrets that the try has obtained at run time, which every stream masks.
	addedSecrets []string

	// buffer is set for a task with a secret output, which it may print before the worker knows the value.
	// resultBuffer receives the stream that the result is parsed from.
	buffer, resultBuffer *boundedBuffer
	// outputSecrets lists the forms in which the buffered text may contain that output.
	outputSecrets []string
}

// addOutputSecret makes flushBuffers mask secret. The streams have already masked any substring that masker
// knows, so the partly masked form is added too.
func (l *tryLog) addOutputSecret(masker mask.Masker, secret string) {
	l.outputSecrets = append(l.outputSecrets, secret, masker.String(secret))
}

// maskedStream is one source of text. Each is masked separately, since another stream's text may be
// interleaved between two parts of a secret.
type maskedStream struct {
	log    *tryLog
	masker mask.Masker
	masked *mask.Writer
	// addedCount is how many of log.addedSecrets masker has.
	addedCount int
}

func (l *tryLog) newStream(masker mask.Masker, destination io.Writer) *maskedStream {
	return &maskedStream{log: l, masker: masker, masked: masker.NewWriter(destination)}
}

// addSecrets makes every stream, open or not, mask secrets.
func (l *tryLog) addSecrets(secrets []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.addedSecrets = append(l.addedSecrets, secrets...)
}

func (s *maskedStream) Write(p []byte) (int, error) {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	if added := s.log.addedSecrets[s.addedCount:]; len(added) > 0 {
		s.addedCount += len(added)
		s.masker = s.masker.With(added...)
		s.masked.SetMasker(s.masker)
	}
	return s.masked.Write(p)
}

func (s *maskedStream) flush() {
	s.log.mu.Lock()
	defer s.log.mu.Unlock()
	_ = s.masked.Flush() // tryLog.err records the error.
}

// Write accepts masked text. It never fails: close returns any write error.
func (l *tryLog) Write(p []byte) (int, error) {
	if l.buffer != nil {
		return l.buffer.Write(p)
	}
	if len(p) == 0 {
		return 0, nil
	}
	if l.file == nil && l.err == nil {
		l.file, l.err = l.sink.Append(l.key)
	}
	if l.err == nil {
		l.err = l.limit.write(l.file, p)
	}
	if l.err != nil {
		l.abort(l.err)
	}
	l.tail = appendTail(l.tail, p, tailBytes)
	if l.onLine != nil {
		l.emitLiveLines(p)
	}
	return len(p), nil
}

func (l *tryLog) emitLiveLines(p []byte) {
	for chunk := range bytes.Lines(p) {
		text, hasNewline := bytes.CutSuffix(chunk, []byte("\n"))
		l.line = append(l.line, text...)
		if hasNewline || len(l.line) >= maxLiveLineBytes {
			l.onLine(bytes.TrimSuffix(l.line, []byte("\r")))
			l.line = l.line[:0]
		}
	}
}

func (l *tryLog) endLine() {
	if len(l.tail) > 0 && l.tail[len(l.tail)-1] != '\n' {
		_, _ = l.Write([]byte("\n"))
	}
}

// writeNotice logs text, which must be masked, with the prefix "dagc: ". No stream may be writing.
func (l *tryLog) writeNotice(text string) {
	l.endLine()
	_, _ = l.Write([]byte("dagc: " + text + "\n"))
}

func (l *tryLog) lastLines() string {
	return logs.LastLines(l.tail[max(0, len(l.tail)-tailBytes):], tailLines)
}

// close appends notice, unless it is empty, and closes the log. onLine does not receive notice, since the
// caller also gets it in the result.
func (l *tryLog) close(notice string) error {
	l.endLine()
	l.onLine = nil
	if notice != "" {
		l.writeNotice(notice)
	}
	if l.file == nil {
		return l.err
	}
	if logs.IsDiskFull(l.err) {
		// The result reports the error, even if there is no space for this.
		_, _ = fmt.Fprintf(l.file, "\ndagc: the last lines follow\n%s\n", l.lastLines())
	} else if l.err == nil {
		l.err = l.limit.writeEnd(l.file)
	}
	return cmp.Or(l.err, l.file.Close())
}

// startBuffering buffers all text until flushBuffers.
func (l *tryLog) startBuffering() {
	l.buffer = &boundedBuffer{}
	l.resultBuffer = &boundedBuffer{}
}

// resultWriter returns the destination of the stream that the result is parsed from.
func (l *tryLog) resultWriter() io.Writer {
	if l.resultBuffer != nil {
		return l.resultBuffer
	}
	return l
}

// flushBuffers logs the buffered text. masker includes the output's secrets only if succeeded is true.
func (l *tryLog) flushBuffers(masker mask.Masker, succeeded bool) {
	if l.buffer == nil {
		return
	}
	output, result := l.buffer, l.resultBuffer
	l.buffer = nil
	l.resultBuffer = nil
	masker = masker.With(l.outputSecrets...)
	l.writeBuffer(output, masker)
	if succeeded {
		l.writeBuffer(result, masker)
	} else if len(result.text) > 0 {
		l.writeNotice("stdout is not logged, since it may contain the task's secret output")
	}
}

func (l *tryLog) writeBuffer(buffer *boundedBuffer, masker mask.Masker) {
	l.endLine()
	// Truncated text is not flushed, since it may end with a prefix of a secret.
	masked := masker.NewWriter(l)
	_, _ = masked.Write(buffer.text)
	if buffer.isTruncated {
		l.writeNotice(fmt.Sprintf("the rest is not logged: a task with a secret output logs at most %d MiB", maxBufferedBytes>>20))
	} else {
		_ = masked.Flush()
	}
}

// boundedBuffer retains the first maxBufferedBytes written to it.
type boundedBuffer struct {
	text        []byte
	isTruncated bool
}

func (h *boundedBuffer) Write(p []byte) (int, error) {
	remainingBytes := min(len(p), maxBufferedBytes-len(h.text))
	h.text = append(h.text, p[:remainingBytes]...)
	h.isTruncated = h.isTruncated || remainingBytes < len(p)
	return len(p), nil
}
