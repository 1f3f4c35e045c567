package lsp

import (
	"cmp"
	"slices"
	"strings"

	"go.lsp.dev/protocol"

	"dagc/compiler/internal/symbols"
	"dagc/lang/format"
)

// listFoldingRanges returns the multi-line brackets, code blocks and comment blocks. A closing bracket or
// fence stays visible.
func listFoldingRanges(cur cursor) []protocol.FoldingRange {
	file, list := cur.unit.Syntax, []protocol.FoldingRange{}
	addRange := func(first, last int, kind protocol.FoldingRangeKind) {
		if last > first {
			list = append(list, protocol.FoldingRange{StartLine: uint32(first - 1), EndLine: uint32(last - 1), Kind: kind})
		}
	}
	for _, t := range file.Tokens {
		if t.Opens() {
			addRange(t.Span.StartPosition().Line, file.Tokens[t.Match].Span.StartPosition().Line-1, "")
		} else if t.Literal != nil {
			addRange(t.Span.StartPosition().Line, t.Span.EndPosition().Line-1, "")
		}
	}
	first, last := 0, -1
	for _, comment := range file.Comments {
		if line := comment.Span.StartPosition().Line; comment.StartsLine {
			if line != last+1 {
				addRange(first, last, protocol.FoldingRangeKindComment)
				first = line
			}
			last = line
		}
	}
	addRange(first, last, protocol.FoldingRangeKindComment)
	return list
}

var (
	tokenTypes     = []string{"namespace", "type", "function", "parameter", "variable", "property"}
	tokenModifiers = []string{"declaration", "defaultLibrary"}
)

// The bits of tokenModifiers.
const (
	modifierDeclaration = 1 << iota
	modifierDefaultLibrary
)

// buildSemanticTokens classifies each name by the kind of its symbol. Strings, keywords and comments are
// left to the editor's grammar, which handles the embedded languages.
func buildSemanticTokens(cur cursor) *protocol.SemanticTokens {
	source := cur.unit.Syntax.Source
	uses := slices.DeleteFunc(slices.Clone(cur.unit.Index.Uses), func(use symbols.Use) bool {
		isKeyword := use.Symbol.Kind == symbols.Builtin && use.Symbol.Name == "each"
		return isKeyword || use.Span.Source != source || use.Span.Text() != use.Symbol.Name || getSymbolStyle(use.Symbol.Kind).tokenType == ""
	})
	slices.SortStableFunc(uses, func(a, b symbols.Use) int { return cmp.Compare(a.Span.Start, b.Span.Start) })
	data := make([]uint32, 0, 5*len(uses))
	var start, end int32
	for _, use := range uses {
		if use.Span.Start < end {
			continue
		}
		gap := source.Text[start:use.Span.Start]
		var modifiers uint32
		if use.Symbol.Def == use.Span {
			modifiers = modifierDeclaration
		} else if use.Symbol.Kind == symbols.Builtin || use.Symbol.Kind == symbols.Function {
			modifiers = modifierDefaultLibrary
		}
		data = append(data, uint32(strings.Count(gap, "\n")), utf16Length(gap[strings.LastIndexByte(gap, '\n')+1:]), utf16Length(use.Span.Text()),
			uint32(slices.Index(tokenTypes, getSymbolStyle(use.Symbol.Kind).tokenType)), modifiers)
		start = use.Span.Start
		end = use.Span.End
	}
	return &protocol.SemanticTokens{Data: data}
}

// formatDocument returns an edit from the first line that `dagc fmt` would change to the last. It returns no
// edit for a file with syntax errors.
func formatDocument(cur cursor) []protocol.TextEdit {
	text, diagnostics := format.Source(cur.source)
	if diagnostics.HasErrors() || text == cur.source.Text {
		return []protocol.TextEdit{}
	}
	oldLines, newLines := slices.Collect(strings.Lines(cur.source.Text)), slices.Collect(strings.Lines(text))
	start, end := 0, len(cur.source.Text)
	for len(oldLines) > 0 && len(newLines) > 0 && oldLines[0] == newLines[0] {
		start += len(oldLines[0])
		oldLines = oldLines[1:]
		newLines = newLines[1:]
	}
	for len(oldLines) > 0 && len(newLines) > 0 && oldLines[len(oldLines)-1] == newLines[len(newLines)-1] {
		end -= len(oldLines[len(oldLines)-1])
		oldLines = oldLines[:len(oldLines)-1]
		newLines = newLines[:len(newLines)-1]
	}
	return []protocol.TextEdit{cur.newEdit(cur.source.Span(start, end), strings.Join(newLines, ""))}
}
