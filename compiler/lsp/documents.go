package lsp

import (
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"dagc/compiler"
	"dagc/lang/diag"
)

// document is a file that is open in the editor.
type document struct {
	uri     uri.URI
	version int32
	source  *diag.Source
	// crlf is true if the editor uses CRLF line endings. The source has only LF.
	crlf bool
	// reported is true if the diagnostics of this version have been sent.
	reported bool
}

// uriToPath returns the path at which the compiler reads a document. An unsaved document gets a synthetic
// path.
func uriToPath(u uri.URI) string {
	if u.IsFile() {
		return filepath.Clean(u.FsPath())
	}
	return string(filepath.Separator) + url.QueryEscape(string(u))
}

func (w *workspace) pathToURI(path string) uri.URI {
	if doc := w.openDocuments[path]; doc != nil {
		return doc.uri
	}
	return uri.File(path)
}

func (w *workspace) toLocation(span diag.Span) protocol.Location {
	return protocol.Location{URI: w.pathToURI(span.Source.Path), Range: spanToRange(span)}
}

// isEmbedded reports whether span is in a module of std/, which is embedded in the binary.
func isEmbedded(span diag.Span) bool { return !filepath.IsAbs(span.Source.Path) }

func (d *document) setText(path, text string) {
	// The editor counts a byte-order mark that it sends, so a space keeps its column.
	if content, hasBOM := strings.CutPrefix(text, "\ufeff"); hasBOM {
		text = " " + content
	}
	d.source = diag.NewSource(path, []byte(text))
	d.crlf = d.crlf || strings.Contains(text, "\r\n")
}

// newEdit returns the edit that replaces span with text, using the document's line endings.
func (d *document) newEdit(span diag.Span, text string) protocol.TextEdit {
	if d.crlf {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return protocol.TextEdit{Range: spanToRange(span), NewText: text}
}

func (w *workspace) getDocument(u uri.URI) (*document, error) {
	if doc := w.openDocuments[uriToPath(u)]; doc != nil {
		return doc, nil
	}
	return nil, jsonrpc2.Errorf(jsonrpc2.InvalidParams, "the document %q is not open", u)
}

func (s *server) didOpen(p *protocol.DidOpenTextDocumentParams) error {
	item, path := p.TextDocument, uriToPath(p.TextDocument.URI)
	if item.URI == "" {
		return jsonrpc2.Errorf(jsonrpc2.InvalidParams, "the document to open has no uri")
	}
	doc := &document{uri: item.URI, version: item.Version}
	doc.setText(path, item.Text)
	s.openDocuments[path] = doc
	if item.LanguageID == "dag" || filepath.Ext(path) == ".dag" {
		s.trackFile(path)
	}
	s.invalidate(path)
	s.pollDisk()
	return nil
}

func (s *server) didChange(p *protocol.DidChangeTextDocumentParams) error {
	doc, err := s.getDocument(p.TextDocument.URI)
	if err != nil {
		return err
	}
	path := doc.source.Path
	for _, change := range p.ContentChanges {
		switch change := change.(type) {
		case *protocol.TextDocumentContentChangeWholeDocument:
			doc.crlf = false
			doc.setText(path, change.Text)
		case *protocol.TextDocumentContentChangePartial:
			start, end := positionToOffset(doc.source, change.Range.Start), positionToOffset(doc.source, change.Range.End)
			doc.setText(path, doc.source.Text[:start]+change.Text+doc.source.Text[max(start, end):])
		}
	}
	doc.version = p.TextDocument.Version
	doc.reported = false
	s.lastEdit = time.Now()
	s.invalidate(path)
	return nil
}

func (s *server) didClose(p *protocol.DidCloseTextDocumentParams) error {
	doc, err := s.getDocument(p.TextDocument.URI)
	if err != nil {
		return err
	}
	path := doc.source.Path
	if !s.dagFiles[path] {
		s.untrackFile(path)
		s.sendDiagnostics(path, nil) // While its URI is still known.
	}
	delete(s.openDocuments, path)
	s.invalidate(path)
	return nil
}

// cursor is an offset in an open document, with the document's compiled unit.
type cursor struct {
	*document
	unit   *compiler.Unit
	offset int
}

func (w *workspace) resolveCursor(p protocol.TextDocumentPositionParams) (cursor, error) {
	doc, err := w.getDocument(p.TextDocument.URI)
	if err != nil {
		return cursor{}, err
	}
	path := doc.source.Path
	if _, tracked := w.units[path]; !tracked {
		return cursor{}, jsonrpc2.Errorf(jsonrpc2.InvalidParams, "%s is not a .dag file", path)
	}
	w.refreshOpen()
	return cursor{doc, w.units[path], positionToOffset(doc.source, p.Position)}, nil
}
