package executor

import (
	"bytes"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/internal/mask"
)

// logBuffer deduplicates the log chunks of one attempt and masks the run's secrets in them. That masking is done on
// the server, because a worker receives only the secrets of its own task.
type logBuffer struct {
	writer *mask.Writer
	// receivedBytes is the offset, in the worker's log, of the first byte that has not been received.
	receivedBytes int64
	// masked is the text that has yet to be appended to the stored log.
	masked bytes.Buffer
}

// newLogBuffer returns a buffer for an attempt of which an earlier leader has stored storedBytes.
func newLogBuffer(masker mask.Masker, storedBytes int64) *logBuffer {
	buffer := &logBuffer{receivedBytes: storedBytes}
	buffer.writer = masker.NewWriter(&buffer.masked)
	return buffer
}

// add takes the part of chunk that is not a retransmission. isLast also releases a trailing partial match.
func (b *logBuffer) add(chunk protocol.Chunk, isLast bool) {
	_, _ = b.writer.Write(chunk.GetTextFrom(b.receivedBytes)) // Writing to a bytes.Buffer cannot fail.
	b.receivedBytes = max(b.receivedBytes, chunk.Offset+int64(len(chunk.Text)))
	if isLast {
		_ = b.writer.Flush()
	}
}
