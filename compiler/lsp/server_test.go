package lsp

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
)

func getErrorCode(err error) jsonrpc2.Code {
	if e, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return e.Code
	}
	return 0
}

func TestServer_EnforcesLifecycle(t *testing.T) {
	c := connect(t, nil)
	if err := c.call("textDocument/hover", object{}, nil); getErrorCode(err) != jsonrpc2.Code(protocol.ErrorCodesServerNotInitialized) {
		t.Errorf("before initialize: %v", err)
	}
	c.initialize(object{})
	c.mustCall("shutdown", nil, nil)
	if err := c.call("workspace/symbol", object{}, nil); getErrorCode(err) != jsonrpc2.InvalidRequest {
		t.Errorf("after shutdown: %v", err)
	}
	c.notify("exit", nil)
	c.requireNoError(<-c.exitErr)

	c = startServer(t)
	c.notify("exit", nil)
	if <-c.exitErr == nil {
		t.Error("exit without shutdown is no error")
	}
}

func TestServer_SurvivesMalformedInputAndPanics(t *testing.T) {
	c := connect(t, func(s *server) { s.handlers["panic"] = newParameterlessHandler(func() { panic("on purpose") }) })
	c.initialize(object{})
	for text, expected := range map[string]jsonrpc2.Code{
		"Content-Length: 5\r\n\r\n{nope":                                                                          jsonrpc2.ParseError,
		"Content-Length: 2\r\n\r\n[]":                                                                             jsonrpc2.InvalidRequest,
		encodeFrame(object{"id": 1, "method": "nope"}):                                                            jsonrpc2.MethodNotFound,
		encodeFrame(object{"id": 1, "method": "panic"}):                                                           jsonrpc2.InternalError,
		encodeFrame(object{"id": 1, "method": "textDocument/hover", "params": object{"position": 3}}):             jsonrpc2.InvalidParams,
		encodeFrame(object{"id": 1, "method": "textDocument/hover", "params": c.positionParams("closed.dag", 0)}): jsonrpc2.InvalidParams,
		"Content-Length: many\r\n\r\n{}" + encodeFrame(object{"id": 1, "method": "nope"}):                         jsonrpc2.MethodNotFound,
	} {
		c.write(text)
		if getErrorCode(c.readResponse().Err()) != expected {
			t.Errorf("%q does not get the error %d", text, expected)
		}
	}
	c.notify("panic", nil)
	params := c.editDocument("a.dag", "dag a { nope }")
	c.waitForDiagnostics("a.dag", "unknown-name nope")
	if len(c.logs) != 1 || !strings.Contains(c.logs[0], "on purpose") {
		t.Errorf("the log is %q", c.logs)
	}
	c.logs = nil
	params["position"] = object{"line": 1 << 30, "character": 1 << 30}
	c.mustCall("textDocument/completion", params, nil)
}

func TestServer_SkipsCancelledRequest(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	c := connect(t, func(s *server) {
		s.handlers["hold"] = newParameterlessHandler(func() {
			close(entered)
			<-release
		})
	})
	c.initialize(object{})
	c.notify("hold", nil)
	<-entered
	c.write(encodeFrame(object{"id": "x", "method": "workspace/symbol", "params": object{}}))
	c.notify("$/cancelRequest", object{"id": "x"})
	c.notify("$/ignored", nil) // Once the pipe has taken this, the others are queued.
	close(release)
	if err := c.readResponse().Err(); getErrorCode(err) != protocol.CodeRequestCancelled {
		t.Errorf("actual %v", err)
	}
}

func TestPositions_CountUTF16Units(t *testing.T) {
	for _, encodeFile := range []func(string) string{
		strings.Clone,
		func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
	} {
		c := startServer(t)
		text := encodeFile("dag é { @task a { bash = \"🎉 {{ dss }}\" }\n  @task b { bash = \"👩‍👩‍👧 ü {{ tss }}\" }\n}\n")
		c.editDocument("a.dag", text)
		c.waitForDiagnostics("a.dag", "unknown-name dss", "unknown-name tss")
		changes := []protocol.TextEdit{{Range: c.diagnostics["a.dag"][1].Range, NewText: "ts }}😀{{ nope"}, {Range: c.diagnostics["a.dag"][0].Range, NewText: "ds"}}
		c.notify("textDocument/didChange", object{"textDocument": object{"uri": c.fileURI("a.dag"), "version": 2}, "contentChanges": []object{
			{"range": changes[0].Range, "text": changes[0].NewText}, {"range": changes[1].Range, "text": changes[1].NewText},
		}})
		c.texts["a.dag"] = applyEdits(text, changes[1], changes[0])
		c.waitForDiagnostics("a.dag", "unknown-name nope")
	}
}

const (
	librarySource = "// Loads one table.\n@task load(table: string, limit: int = 10) -> int { bash = \"./load {{ table }} {{ limit }}\" }\n"
	callerSource  = "import \"lib.dag\"\ndag a {\n  lib.load(\"users\")\n}\n"
)

func TestDiagnostics_PropagateUnsavedLibraryEdit(t *testing.T) {
	c := startServer(t, "lib.dag", librarySource, "a.dag", callerSource, "b.dag", strings.Replace(callerSource, "dag a", "dag b", 1))
	c.editDocument("a.dag", callerSource)
	c.editDocument("lib.dag", strings.Replace(librarySource, "load(", "lift(", 1))
	c.waitForDiagnostics("a.dag", "unknown-name load")
	c.waitForDiagnostics("b.dag", "unknown-name load")
	c.notify("textDocument/didClose", object{"textDocument": object{"uri": c.fileURI("lib.dag")}})
	c.waitForDiagnostics("a.dag")
	c.waitForDiagnostics("b.dag")
}

func TestDiagnostics_ReportLibraryErrorAtCallSite(t *testing.T) {
	c := startServer(t, "lib.dag", strings.Replace(librarySource, "{{ table", "{{ tabel", 1))
	c.editDocument("a.dag", callerSource)
	c.waitForDiagnostics("lib.dag", "unknown-name tabel")
	c.waitForDiagnostics("a.dag", "unknown-name lib.load")
}

func TestDiagnostics_CheckAcrossFiles(t *testing.T) {
	c := startServer(t, "a.dag", "dag same {}", "b.dag", "dag other {}")
	c.editDocument("b.dag", "dag same {}")
	c.waitForDiagnostics("b.dag", "duplicate-dag same")
	c.requireNoError(os.Remove(filepath.Join(c.root, "a.dag")))
	c.notify("textDocument/didSave", object{"textDocument": object{"uri": c.fileURI("b.dag")}})
	c.waitForDiagnostics("b.dag")
}

func TestDiagnostics_FollowChangesOnDisk(t *testing.T) {
	c := connect(t, nil)
	c.saveFile("a.dag", `dag a { @task t { bash = include("t.sh") } }`)
	c.initialize(object{"workspace": object{"didChangeWatchedFiles": object{"dynamicRegistration": true}}})
	c.waitForDiagnostics("a.dag", `bad-file "t.sh"`)
	for !slices.Contains(c.serverRequests, "client/registerCapability") {
		c.readMessage()
	}
	c.saveFile("t.sh", "echo {{ dss }}")
	c.notify("workspace/didChangeWatchedFiles", object{"changes": []object{{"uri": c.fileURI("t.sh"), "type": 1}}})
	c.waitForDiagnostics("t.sh", "unknown-name dss")
	c.waitForDiagnostics("a.dag")
	c.notify("workspace/didChangeWorkspaceFolders", object{"event": object{"removed": []object{{"uri": c.fileURI(""), "name": "dags"}}}})
	c.waitForDiagnostics("t.sh")
}

func TestDiagnostics_CoverUnsavedDocument(t *testing.T) {
	c := startServer(t)
	document := object{"uri": "untitled:Untitled-1", "languageId": "dag", "version": 1, "text": "dag a { nope }"}
	name := c.fileName("untitled:Untitled-1")
	c.texts[name] = "dag a { nope }"
	c.notify("textDocument/didOpen", object{"textDocument": document})
	c.waitForDiagnostics(name, "unknown-name nope")
	c.notify("textDocument/didClose", object{"textDocument": document})
	c.waitForDiagnostics(name)
}

func TestDidChange_RecompilesOnlyDependentFiles(t *testing.T) {
	var s *server
	c := connect(t, func(created *server) { s = created })
	c.saveFile("other.dag", "dag other {}")
	c.initialize(object{})
	c.editDocument("a.dag", "dag a {}")
	c.mustCall("workspace/symbol", object{}, nil)
	other := filepath.Join(c.root, "other.dag")
	before := s.units[other]
	c.editDocument("a.dag", "dag a { nope }")
	c.mustCall("workspace/symbol", object{}, nil)
	if before == nil || s.units[other] != before {
		t.Error("other.dag was compiled again")
	}
}

func TestDiagnostics_ReportAssetWithoutProducer(t *testing.T) {
	c := startServer(t, "a.dag", `dag a { schedule = asset("s3://x") }`)
	c.waitForDiagnostics("a.dag", `unproduced-asset asset("s3://x")`)
	c.editDocument("b.dag", `dag b { @task t { outlets = [asset("s3://x")] } }`)
	c.waitForDiagnostics("a.dag")
}
