package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"
)

// editsPerRun is the number of keystrokes to time for each of -runs.
const editsPerRun = 40

// listEditWorkloads returns the workloads that time `dagc lsp`, from sending an edit to receiving its diagnostics.
func listEditWorkloads() []workload {
	return []workload{
		{"edit-100", "edit a file of 100 tasks", newEditBenchmark(100, 0, 10*time.Millisecond)},
		{"edit-1000", "edit a file of 1,000 tasks", newEditBenchmark(1000, 0, 100*time.Millisecond)},
		{"edit-workspace", "edit a file of 100 tasks, beside 1,000 files of 20", newEditBenchmark(100, 1000, 10*time.Millisecond)},
	}
}

func newEditBenchmark(tasks, otherFileCount int, limit time.Duration) func(*bench) error {
	return func(b *bench) (err error) {
		text := graph{taskCount: tasks, chained: true}.generateDag("edited")
		files := map[string]string{"edited.dag": text}
		for i := range otherFileCount {
			files[fmt.Sprintf("d%d.dag", i)] = graph{taskCount: 20, chained: true}.generateDag(fmt.Sprintf("d%d", i))
		}
		if err := b.setUpSubject(&subject{files: files}); err != nil {
			return err
		}
		e, err := b.startLanguageServer()
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, e.stream.Close(), e.server.Wait()) }()
		file := uri.File(filepath.Join(b.dir, "edited.dag"))
		if err := e.openDocument(b.dir, file, text); err != nil {
			return err
		}
		latencies := make([]time.Duration, editsPerRun*b.minRuns)
		for i := range latencies {
			if latencies[i], err = e.timeKeystroke(file, uint32(strings.Count(text, "\n")-2), int32(i+1)); err != nil {
				return err
			}
		}
		slices.Sort(latencies)
		p95 := latencies[len(latencies)*95/100]
		fmt.Fprintf(b.out, "  %d edits: median %s, 95th percentile %s\n", len(latencies), formatMilliseconds(latencies[len(latencies)/2]), formatMilliseconds(p95))
		b.checkMaxRatio(1, formatMilliseconds(limit)+" at the 95th percentile", p95, limit)
		return nil
	}
}

// lspClient is a client of a running language server.
type lspClient struct {
	server *exec.Cmd
	stream jsonrpc2.Stream
}

func (b *bench) startLanguageServer() (*lspClient, error) {
	server := exec.Command(b.dagcPath, "lsp")
	server.Dir = b.dir
	server.Stderr = os.Stderr
	stdin, stdinErr := server.StdinPipe()
	stdout, stdoutErr := server.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
		return nil, err
	}
	return &lspClient{server, jsonrpc2.NewHeaderStream(struct {
		io.Reader
		io.WriteCloser
	}{stdout, stdin})}, server.Start()
}

// openDocument opens file and returns once all of dir is compiled, which a workspace symbol request waits for.
func (e *lspClient) openDocument(dir string, file uri.URI, text string) error {
	initialize := &protocol.InitializeParams{}
	initialize.WorkspaceFolders = protocol.NewNullable([]protocol.WorkspaceFolder{{URI: uri.File(dir)}})
	return errors.Join(
		e.call(protocol.MethodInitialize, initialize),
		e.notify(protocol.MethodTextDocumentDidOpen, &protocol.DidOpenTextDocumentParams{TextDocument: protocol.TextDocumentItem{URI: file, Text: text}}),
		e.call(protocol.MethodWorkspaceSymbol, &protocol.WorkspaceSymbolParams{Query: "edited"}),
	)
}

// timeKeystroke misspells the first name on line if version is odd, and otherwise corrects it. It returns the time
// until the diagnostics arrive.
func (e *lspClient) timeKeystroke(file uri.URI, line uint32, version int32) (time.Duration, error) {
	position := protocol.Position{Line: line, Character: 2}
	expectedCount := int(version % 2)
	change := &protocol.TextDocumentContentChangePartial{Range: protocol.Range{Start: position, End: position}, Text: strings.Repeat("x", expectedCount)}
	change.Range.End.Character += uint32(1 - expectedCount)
	edit := &protocol.DidChangeTextDocumentParams{ContentChanges: []protocol.TextDocumentContentChangeEvent{change}}
	edit.TextDocument.URI = file
	edit.TextDocument.Version = version
	start := time.Now()
	if err := e.notify(protocol.MethodTextDocumentDidChange, edit); err != nil {
		return 0, err
	}
	for {
		message, _, err := e.stream.Read(context.Background())
		if err != nil {
			return 0, err
		}
		var p protocol.PublishDiagnosticsParams
		if n, ok := message.(*jsonrpc2.Notification); !ok || protocol.Unmarshal(n.Params(), &p) != nil || p.Version != protocol.NewOptional(version) {
			continue
		}
		if len(p.Diagnostics) != expectedCount {
			return 0, fmt.Errorf("edit %d has %d diagnostics; expected %d", version, len(p.Diagnostics), expectedCount)
		}
		return time.Since(start), nil
	}
}

func (e *lspClient) notify(method string, params any) error {
	data, err := protocol.Marshal(params)
	if err == nil {
		_, err = e.stream.Write(context.Background(), jsonrpc2.NewNotification(method, data))
	}
	return err
}

func (e *lspClient) call(method string, params any) error {
	data, err := protocol.Marshal(params)
	if err == nil {
		_, err = e.stream.Write(context.Background(), jsonrpc2.NewCall(jsonrpc2.NewStringID(method), method, data))
	}
	for err == nil {
		var message jsonrpc2.Message
		message, _, err = e.stream.Read(context.Background())
		if response, ok := message.(*jsonrpc2.Response); ok {
			return response.Err()
		}
	}
	return err
}
