package lsp

import (
	"fmt"
	"slices"
	"strings"

	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"

	"dagc/lang/diag"
)

// handleCodeAction returns the fixes of the diagnostics on the lines of p.Range.
func (s *server) handleCodeAction(p *protocol.CodeActionParams) ([]protocol.CodeAction, error) {
	cur, err := s.resolveCursor(protocol.TextDocumentPositionParams{TextDocument: p.TextDocument})
	if err != nil {
		return nil, err
	}
	s.publishDiagnostics()
	actions := []protocol.CodeAction{}
	addAction := func(kind protocol.CodeActionKind, action protocol.CodeAction, edits ...protocol.TextEdit) {
		if len(p.Context.Only) == 0 || slices.ContainsFunc(p.Context.Only, func(only protocol.CodeActionKind) bool { return strings.HasPrefix(string(kind), string(only)) }) {
			action.Kind = &kind
			action.Edit = &protocol.WorkspaceEdit{Changes: map[uri.URI][]protocol.TextEdit{cur.uri: edits}}
			actions = append(actions, action)
		}
	}
	var safeEdits []protocol.TextEdit
	var safeEditsEnd int32
	for _, d := range s.published[cur.source.Path] {
		fix := d.Fix
		if fix != nil && fix.Span.Source != d.Span.Source {
			fix = nil
		}
		if fix != nil && fix.Safe && fix.Span.Start >= safeEditsEnd {
			safeEdits = append(safeEdits, cur.newEdit(fix.Span, fix.Text))
			safeEditsEnd = fix.Span.End
		}
		if r := spanToRange(d.Span); r.End.Line < p.Range.Start.Line || r.Start.Line > p.Range.End.Line {
			continue
		}
		resolvedDiagnostics := []protocol.Diagnostic{s.convertDiagnostic(d)}
		if fix != nil {
			addAction(protocol.CodeActionKindQuickFix, protocol.CodeAction{Title: formatFixTitle(fix), Diagnostics: resolvedDiagnostics, IsPreferred: new(true)}, cur.newEdit(fix.Span, fix.Text))
		}
		if edit, ok := buildIgnoreEdit(cur, d); ok {
			addAction(protocol.CodeActionKindQuickFix, protocol.CodeAction{Title: "Ignore `" + d.Code + "` here", Diagnostics: resolvedDiagnostics}, edit)
		}
	}
	if len(safeEdits) > 1 || len(safeEdits) == 1 && len(p.Context.Only) > 0 {
		addAction(protocol.CodeActionKindSourceFixAll, protocol.CodeAction{Title: "Apply all safe fixes"}, safeEdits...)
	}
	return actions, nil
}

func formatFixTitle(fix *diag.Fix) string {
	text := strings.Join(strings.Fields(fix.Text), " ")
	switch {
	case fix.Span.Start == fix.Span.End:
		return fmt.Sprintf("Insert `%.60s`", text)
	case fix.Text == "":
		return fmt.Sprintf("Remove %.60q", fix.Span.Text())
	case text == "":
		return "Change to plain spaces"
	}
	return fmt.Sprintf("Change to `%.60s`", text)
}

// buildIgnoreEdit returns the edit that suppresses the warning d: a comment above the innermost enclosing
// statement that starts a line.
func buildIgnoreEdit(cur cursor, d *diag.Diagnostic) (protocol.TextEdit, bool) {
	if d.Severity != diag.Warning {
		return protocol.TextEdit{}, false
	}
	for _, stmt := range slices.Backward(findEnclosingPath(cur.unit.Syntax, int(d.Span.Start)).stmts) {
		span := stmt.Span()
		_, lineStart := span.Source.Line(span.StartPosition().Line)
		if indent := span.Source.Text[lineStart:span.Start]; strings.TrimSpace(indent) == "" {
			return cur.newEdit(span.Before(), "// dagc:ignore "+d.Code+"\n"+indent), true
		}
	}
	return protocol.TextEdit{}, false
}
