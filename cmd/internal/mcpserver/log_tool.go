package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/service"
)

// The limits of the text that read_log returns.
const (
	defaultLogBytes = 16 << 10
	maxLogBytes     = 256 << 10
)

type logInput struct {
	taskInput
	Try      uint32 `json:"try,omitempty" jsonschema:"the number of the try; the default is the latest"`
	MaxBytes uint32 `json:"max_bytes,omitempty" jsonschema:"the number of bytes to read from the end, at most 262144; the default is 16384"`
}

func readLog(ctx context.Context, client *rpc.Client, in logInput) (string, error) {
	if in.MaxBytes > maxLogBytes {
		return "", fmt.Errorf("max_bytes is %d, and must be at most %d", in.MaxBytes, maxLogBytes)
	}
	run, task, err := in.findTask(ctx, client)
	if err != nil {
		return "", err
	}
	tail := tailWriter{maxBytes: cmp.Or(int(in.MaxBytes), defaultLogBytes)}
	if err := client.WriteLog(ctx, &tail, rpc.NewTaskRef(run, task), service.LogRequest{Try: int(in.Try)}); err != nil {
		return "", err
	}
	text := strings.ToValidUTF8(string(tail.data), "\ufffd")
	if tail.droppedBytes > 0 {
		text = fmt.Sprintf("[the first %d bytes are omitted]\n%s", tail.droppedBytes, text)
	}
	return cmp.Or(text, "[the log is empty]"), nil
}

// tailWriter keeps the last maxBytes that are written to it.
type tailWriter struct {
	maxBytes     int
	data         []byte
	droppedBytes int
}

func (w *tailWriter) Write(chunk []byte) (int, error) {
	w.data = append(w.data, chunk...)
	excessBytes := max(0, len(w.data)-w.maxBytes)
	w.droppedBytes += excessBytes
	w.data = w.data[excessBytes:]
	return len(chunk), nil
}
