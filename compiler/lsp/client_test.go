package lsp

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"dagc/spec/ir"
	"dagc/stdlib"
)

// cursorMarker marks the cursor position in a test's text.
const cursorMarker = "‸"

type object = map[string]any

type clientDiagnostic struct {
	Range         protocol.Range
	Code, Message string
}

// client simulates an editor that is connected to a server by pipes.
type client struct {
	t         *testing.T
	root      string
	in        io.WriteCloser
	replies   chan jsonrpc2.Message
	exitErr   chan error
	callCount int64
	// texts contains the editor's text of each file, and versions the version of each open one.
	texts       map[string]string
	versions    map[string]int
	diagnostics map[string][]clientDiagnostic
	// serverRequests contains the methods that the server has called, and logs its log messages.
	serverRequests, logs []string
}

// connect starts a server that has not been initialized.
func connect(t *testing.T, configure func(*server)) *client {
	t.Helper()
	serverIn, in := io.Pipe()
	out, serverOut := io.Pipe()
	c := &client{
		t: t, root: filepath.Join(t.TempDir(), "my dâgs"), in: in, replies: make(chan jsonrpc2.Message, 1000), exitErr: make(chan error, 1),
		texts: map[string]string{}, versions: map[string]int{}, diagnostics: map[string][]clientDiagnostic{},
	}
	c.requireNoError(os.Mkdir(c.root, 0o700))
	s := newServer(serverOut, Options{
		Actions: stdlib.Actions(), Now: func() time.Time { return time.Date(2026, 3, 27, 12, 0, 0, 0, time.UTC) },
		Draw: func(w io.Writer, dag *ir.Dag) error {
			_, err := fmt.Fprintf(w, "<svg>%d</svg>", len(dag.Tasks))
			return err
		},
	})
	if configure != nil {
		configure(s)
	}
	go func() {
		c.exitErr <- s.run(serverIn)
		serverOut.Close()
	}()
	go func() {
		defer close(c.replies)
		for reader := bufio.NewReader(out); ; {
			body, err := readFrame(reader)
			if err != nil {
				return
			}
			message, _ := jsonrpc2.DecodeMessage(body)
			c.replies <- message
		}
	}()
	t.Cleanup(func() {
		in.Close()
		for message := range c.replies {
			c.handleMessage(message)
		}
		if len(c.logs) > 0 {
			t.Errorf("the server logged: %s", c.logs[0])
		}
	})
	return c
}

// startServer serves a directory of files, given as alternating names and texts.
func startServer(t *testing.T, files ...string) *client {
	t.Helper()
	c := connect(t, nil)
	for i := 0; i < len(files); i += 2 {
		c.saveFile(files[i], files[i+1])
	}
	c.initialize(object{})
	return c
}

func (c *client) initialize(capabilities object) {
	c.mustCall("initialize", object{"capabilities": capabilities, "workspaceFolders": []object{{"uri": uri.File(c.root), "name": "dags"}}}, nil)
	c.notify("initialized", object{})
}

func (c *client) requireNoError(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *client) fileURI(name string) uri.URI { return uri.File(filepath.Join(c.root, name)) }

func (c *client) fileName(u uri.URI) string { return strings.TrimPrefix(uriToPath(u), c.root+"/") }

func (c *client) saveFile(name, text string) {
	path := filepath.Join(c.root, name)
	c.requireNoError(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
	c.texts[name] = text
}

func (c *client) write(text string) {
	_, err := io.WriteString(c.in, text)
	c.requireNoError(err)
}

func encodeFrame(message object) string {
	message["jsonrpc"] = "2.0"
	body, _ := json.Marshal(message)
	return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body)
}

func (c *client) notify(method string, params any) {
	c.write(encodeFrame(object{"method": method, "params": params}))
}

// readMessage handles the server's next message, and returns it if it is a response.
func (c *client) readMessage() *jsonrpc2.Response {
	c.t.Helper()
	select {
	case message, open := <-c.replies:
		if !open {
			c.t.Fatalf("the server ended: %v", <-c.exitErr)
		}
		return c.handleMessage(message)
	case <-time.After(time.Minute):
		c.t.Fatalf("timed out waiting for a message from the server; its diagnostics are %v", c.diagnostics)
		return nil
	}
}

func (c *client) handleMessage(message jsonrpc2.Message) *jsonrpc2.Response {
	switch message := message.(type) {
	case *jsonrpc2.Response:
		return message
	case *jsonrpc2.Call:
		c.serverRequests = append(c.serverRequests, message.Method())
	case *jsonrpc2.Notification:
		var p struct {
			URI         uri.URI
			Diagnostics []clientDiagnostic
			Message     string
		}
		c.requireNoError(json.Unmarshal(message.Params(), &p))
		if p.Message != "" {
			c.logs = append(c.logs, p.Message)
			break
		}
		c.diagnostics[c.fileName(p.URI)] = p.Diagnostics
		if index := slices.IndexFunc(p.Diagnostics, func(p clientDiagnostic) bool { return p.Code == "internal-error" }); index >= 0 {
			c.logs = append(c.logs, p.Diagnostics[index].Message)
		}
	}
	return nil
}

func (c *client) readResponse() *jsonrpc2.Response {
	c.t.Helper()
	for {
		if response := c.readMessage(); response != nil {
			return response
		}
	}
}

func (c *client) call(method string, params, result any) error {
	c.t.Helper()
	c.callCount++
	c.write(encodeFrame(object{"id": c.callCount, "method": method, "params": params}))
	response := c.readResponse()
	if response.Err() == nil && result != nil {
		c.requireNoError(json.Unmarshal(response.Result(), result))
	}
	return response.Err()
}

func (c *client) mustCall(method string, params, result any) {
	c.t.Helper()
	c.requireNoError(c.call(method, params, result))
}

// editDocument sets the editor's text of a file, and returns the parameters of a request at its
// cursorMarker.
func (c *client) editDocument(name, markedText string) object {
	before, after, _ := strings.Cut(markedText, cursorMarker)
	c.texts[name] = before + after
	c.versions[name]++
	document := object{"uri": c.fileURI(name), "version": c.versions[name]}
	if c.versions[name] == 1 {
		document["text"] = c.texts[name]
		c.notify("textDocument/didOpen", object{"textDocument": document})
	} else {
		c.notify("textDocument/didChange", object{"textDocument": document, "contentChanges": []object{{"text": c.texts[name]}}})
	}
	return c.positionParams(name, len(before))
}

func (c *client) positionParams(name string, offset int) object {
	lines := strings.Split(c.texts[name][:offset], "\n")
	position := object{"line": len(lines) - 1, "character": len(utf16.Encode([]rune(lines[len(lines)-1])))}
	return object{"textDocument": object{"uri": c.fileURI(name)}, "position": position}
}

// decodeOffset converts position to a byte offset, independently of the server's conversions.
func decodeOffset(text string, position protocol.Position) int {
	lines := strings.SplitAfter(text, "\n")
	return len(strings.Join(lines[:position.Line], "")) + len(string(utf16.Decode(utf16.Encode([]rune(lines[position.Line]))[:position.Character])))
}

func sliceRange(text string, r protocol.Range) string {
	return text[decodeOffset(text, r.Start):decodeOffset(text, r.End)]
}

func applyEdits(text string, edits ...protocol.TextEdit) string {
	for _, edit := range slices.Backward(edits) {
		text = text[:decodeOffset(text, edit.Range.Start)] + edit.NewText + text[decodeOffset(text, edit.Range.End):]
	}
	return text
}

// waitForDiagnostics waits until a file's diagnostics equal expected, each given as its code and the text of
// its range.
func (c *client) waitForDiagnostics(name string, expected ...string) {
	c.t.Helper()
	for !slices.EqualFunc(c.diagnostics[name], expected, func(p clientDiagnostic, expected string) bool {
		code, text, _ := strings.Cut(expected, " ")
		return p.Code == code && int(p.Range.End.Line) <= strings.Count(c.texts[name], "\n") && sliceRange(c.texts[name], p.Range) == text
	}) {
		c.readMessage()
	}
}

// formatLocations writes locations as file:line:text.
func (c *client) formatLocations(locations []protocol.Location) string {
	var list []string
	for _, l := range locations {
		name := c.fileName(l.URI)
		list = append(list, fmt.Sprintf("%s:%d:%s", name, l.Range.Start.Line+1, sliceRange(c.texts[name], l.Range)))
	}
	return strings.Join(list, " ")
}

func assertEqual(t *testing.T, actual, expected string) {
	t.Helper()
	if actual != expected {
		t.Errorf("actual\n%s\nexpected\n%s", actual, expected)
	}
}
