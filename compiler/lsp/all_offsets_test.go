package lsp

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"

	"dagc/compiler"
)

var exhaustive = flag.Bool("exhaustive", false, "make every request, and a truncated copy, at every offset of the examples")

// sampleCount is how many offsets of an example get the requests that compile, without -exhaustive.
const sampleCount = 150

// TestRequests_SucceedAtEveryOffset sends requests at each character of each example, and at the end of
// truncated copies. A panic would cause an internal error or a log message, and the client fails on both.
func TestRequests_SucceedAtEveryOffset(t *testing.T) {
	examples, err := compiler.Find("../../examples", nil)
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	for _, example := range examples {
		t.Run(filepath.Base(example.Path), func(t *testing.T) {
			t.Parallel()
			data, err := os.ReadFile(example.Abs)
			c := connect(t, nil)
			c.requireNoError(err)
			c.mustCall("initialize", object{"capabilities": object{"workspace": object{"didChangeWatchedFiles": object{"dynamicRegistration": true}}}}, nil)
			c.root = filepath.Dir(example.Abs) // It is read in place, with what it imports.
			name, text := filepath.Base(example.Abs), string(data)
			sendRequests := func(params object, methods ...string) {
				params["newName"] = "renamed"
				params["range"] = object{"start": object{}, "end": params["position"]}
				for _, method := range methods {
					if err := c.call("textDocument/"+method, params, nil); err != nil && getErrorCode(err) != jsonrpc2.Code(protocol.LSPErrorCodesRequestFailed) {
						t.Fatalf("%s at %v of\n%s\n%v", method, params["position"], c.texts[name], err)
					}
				}
			}
			lookupMethods := []string{"hover", "definition", "documentHighlight"}
			compilingMethods := []string{"completion", "signatureHelp", "references", "rename"}
			var sampledOffsets []int
			c.editDocument(name, text)
			for offset := range text {
				sendRequests(c.positionParams(name, offset), lookupMethods...)
				if *exhaustive || offset%(len(text)/sampleCount+1) == 0 {
					sendRequests(c.positionParams(name, offset), compilingMethods...)
					sampledOffsets = append(sampledOffsets, offset)
				}
			}
			for _, offset := range sampledOffsets {
				documentMethods := []string{"codeAction", "documentSymbol", "foldingRange", "semanticTokens/full", "formatting"}
				sendRequests(c.editDocument(name, text[:offset]), slices.Concat(lookupMethods, compilingMethods, documentMethods)...)
			}
		})
	}
}
