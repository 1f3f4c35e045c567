package lsp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
)

// inboundMessage is a message, or the error from reading or decoding it.
type inboundMessage struct {
	message jsonrpc2.Message
	// cancelledID is the request that the message cancels, or nil.
	cancelledID *jsonrpc2.ID
	err         error
	// isEOF is true if no more messages can be read.
	isEOF bool
}

// readMessages sends each message to inbox until in ends or done is closed.
func readMessages(in io.Reader, inbox chan<- inboundMessage, done <-chan struct{}) {
	reader := bufio.NewReader(in)
	for m := (inboundMessage{}); !m.isEOF; {
		body, err := readFrame(reader)
		m = inboundMessage{isEOF: err != nil}
		switch {
		case err == nil:
			m.message, m.err = jsonrpc2.DecodeMessage(body)
			m.cancelledID = parseCancelledID(m.message)
		case !errors.Is(err, io.EOF):
			m.err = err
		}
		select {
		case inbox <- m:
		case <-done:
			return
		}
	}
}

// readFrame returns the body of the next message. It accepts the header anywhere in a line, and so
// resynchronizes after a malformed frame, which jsonrpc2's stream does not.
func readFrame(in *bufio.Reader) ([]byte, error) {
	const header = "content-length:"
	for length := int64(0); ; {
		line, err := in.ReadString('\n')
		if err != nil {
			return nil, err
		}
		line = strings.ToLower(strings.TrimSpace(line))
		if _, number, ok := strings.CutLast(line, header); ok {
			length, _ = strconv.ParseInt(strings.TrimSpace(number), 10, 64) // An invalid length is ignored.
		} else if line == "" && length > 0 {
			var body bytes.Buffer
			_, err := io.CopyN(&body, in, length)
			return body.Bytes(), err
		}
	}
}

func parseCancelledID(message jsonrpc2.Message) *jsonrpc2.ID {
	var p protocol.CancelParams
	if n, ok := message.(*jsonrpc2.Notification); !ok || n.Method() != protocol.MethodCancelRequest || protocol.Unmarshal(n.Params(), &p) != nil {
		return nil
	}
	switch id := p.ID.(type) {
	case protocol.Integer:
		return new(jsonrpc2.NewNumberID(int64(id)))
	case protocol.String:
		return new(jsonrpc2.NewStringID(string(id)))
	}
	return nil
}

// messageWriter writes messages, until the first error.
type messageWriter struct {
	output io.Writer
	err    error
}

func (s *messageWriter) reply(id jsonrpc2.ID, result any, err error) {
	var data []byte
	if err == nil {
		data, err = protocol.Marshal(result)
	}
	s.write(jsonrpc2.AppendResponse(nil, id, data, err))
}

func (s *messageWriter) notify(method string, params any) {
	s.write(jsonrpc2.AppendNotification(nil, method, marshalParams(params)))
}

// sendRequest sends a request whose response is ignored.
func (s *messageWriter) sendRequest(method string, params any) {
	s.write(jsonrpc2.AppendCall(nil, jsonrpc2.NewStringID(method), method, marshalParams(params)))
}

func (s *messageWriter) write(body []byte) {
	if s.err == nil {
		_, s.err = fmt.Fprintf(s.output, "Content-Length: %d\r\n\r\n%s", len(body), body)
	}
}

func marshalParams(params any) []byte {
	data, _ := protocol.Marshal(params) // The protocol's own types always encode.
	return data
}
