package python

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"

	"dagc/stdlib/action"
)

// serveState saves each line that state.py writes to conn as the checkpoint, and replies with a JSON string: the error,
// or an empty one.
func serveState(ctx context.Context, checkpoint action.Checkpoint, conn net.Conn) {
	reader := bufio.NewReader(conn)
	for {
		line, err := reader.ReadBytes('\n')
		if err != nil {
			return
		}
		if err := writeStateReply(conn, checkpoint.Save(ctx, bytes.TrimSpace(line))); err != nil {
			return
		}
	}
}

func writeStateReply(writer io.Writer, saveErr error) error {
	message := ""
	if saveErr != nil {
		message = saveErr.Error()
	}
	return json.NewEncoder(writer).Encode(message)
}
