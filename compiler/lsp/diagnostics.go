package lsp

import (
	"fmt"
	"path/filepath"
	"slices"

	"go.lsp.dev/protocol"

	"dagc/compiler"
	"dagc/compiler/internal/symbols"
	"dagc/lang/diag"
)

// publishDiagnostics sends the diagnostics of each file that was edited, or whose diagnostics have changed.
func (s *server) publishDiagnostics() {
	if !s.diagnosticsChanged || s.phase != phaseServing {
		return
	}
	byPath := map[string]diag.List{}
	for _, d := range s.collectDiagnostics() {
		// A stale closed file may still have diagnostics in an old version of an open file.
		if doc := s.openDocuments[d.Span.Source.Path]; !isEmbedded(d.Span) && (doc == nil || doc.source.Text == d.Span.Source.Text) {
			byPath[d.Span.Source.Path] = append(byPath[d.Span.Source.Path], d)
		}
	}
	for path, doc := range s.openDocuments {
		if u := s.units[path]; u != nil {
			byPath[path] = append(byPath[path], summarizeImportErrors(u)...)
			if !doc.reported {
				s.sendDiagnostics(path, byPath[path])
			}
		}
	}
	for path := range s.published {
		if len(byPath[path]) == 0 {
			s.sendDiagnostics(path, nil)
		}
	}
	for path, diagnostics := range byPath {
		if !slices.EqualFunc(diagnostics, s.published[path], func(a, b *diag.Diagnostic) bool { return a.Span == b.Span && a.Message == b.Message }) {
			s.sendDiagnostics(path, diagnostics)
		}
	}
}

// summarizeImportErrors returns an error in u's own file for each other file whose errors prevent u from
// compiling: at the call that caused them, or else at the import.
func summarizeImportErrors(u *compiler.Unit) (list diag.List) {
	source, reportedSpans := u.Syntax.Source, map[diag.Span]bool{}
	for _, d := range u.Diagnostics {
		if d.Span.Source == source || d.Severity != diag.Error {
			continue
		}
		span := source.Span(0, 0)
		if i := slices.IndexFunc(d.Related, func(r diag.Related) bool { return r.Span.Source == source }); i >= 0 {
			span = d.Related[i].Span
		} else if i := slices.IndexFunc(u.Index.Uses, func(use symbols.Use) bool {
			return use.Symbol.Kind == symbols.File && use.Symbol.Def.Source == d.Span.Source && use.Span.Source == source
		}); i >= 0 {
			span = u.Index.Uses[i].Span
		}
		if !reportedSpans[span] {
			reportedSpans[span] = true
			list.Errorf(span, d.Code, "in %s: %s", formatLocation(d.Span), d.Message).AddRelated(d.Span, "the error is here").Help = d.Help
		}
	}
	return list
}

// formatLocation formats span as file:line, for a message.
func formatLocation(span diag.Span) string {
	return fmt.Sprintf("%s:%d", filepath.Base(span.Source.Path), span.StartPosition().Line)
}

func (s *server) sendDiagnostics(path string, diagnostics diag.List) {
	params := &protocol.PublishDiagnosticsParams{URI: s.pathToURI(path), Diagnostics: make([]protocol.Diagnostic, len(diagnostics))}
	for i, d := range diagnostics {
		params.Diagnostics[i] = s.convertDiagnostic(d)
	}
	if doc := s.openDocuments[path]; doc != nil {
		params.Version = protocol.NewOptional(doc.version)
		doc.reported = true
	}
	s.published[path] = diagnostics
	if len(diagnostics) == 0 {
		delete(s.published, path)
	}
	s.writer.notify(protocol.MethodTextDocumentPublishDiagnostics, params)
}

func (w *workspace) convertDiagnostic(d *diag.Diagnostic) protocol.Diagnostic {
	message := d.Message
	if d.Help != "" {
		message += "\nhelp: " + d.Help
	}
	converted := protocol.Diagnostic{
		Range: spanToRange(d.Span), Severity: protocol.DiagnosticSeverityError, Code: protocol.String(d.Code),
		Source: protocol.NewOptional("dagc"), Message: protocol.String(message),
	}
	if d.Severity == diag.Warning {
		converted.Severity = protocol.DiagnosticSeverityWarning
	}
	if d.Code == "unused" {
		converted.Tags = protocol.NewDiagnosticTags(protocol.DiagnosticTagUnnecessary)
	}
	for _, r := range d.Related {
		if !isEmbedded(r.Span) {
			converted.RelatedInformation = append(converted.RelatedInformation, protocol.DiagnosticRelatedInformation{Location: w.toLocation(r.Span), Message: r.Label})
		}
	}
	return converted
}
