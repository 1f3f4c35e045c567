package lsp

import (
	"unicode/utf16"

	"go.lsp.dev/protocol"

	"dagc/lang/diag"
)

// utf16Length returns the length of text in UTF-16 code units, which is how the protocol counts.
func utf16Length(text string) (units uint32) {
	for _, r := range text {
		units += uint32(utf16.RuneLen(r))
	}
	return units
}

func offsetToPosition(source *diag.Source, offset int32) protocol.Position {
	position := source.Position(int(offset))
	column := position.Column - 1
	if _, start := source.Line(position.Line); int(offset)-start != column { // It is not all ASCII.
		column = int(utf16Length(source.Text[start:offset]))
	}
	return protocol.Position{Line: uint32(position.Line - 1), Character: uint32(column)}
}

func spanToRange(span diag.Span) protocol.Range {
	return protocol.Range{Start: offsetToPosition(span.Source, span.Start), End: offsetToPosition(span.Source, span.End)}
}

// positionToOffset returns the byte offset of position, clamped to the end of its line or of the file.
func positionToOffset(source *diag.Source, position protocol.Position) int {
	line, start := source.Line(int(position.Line) + 1)
	var units uint32
	for i, r := range line {
		units += uint32(utf16.RuneLen(r))
		if units > position.Character {
			return start + i
		}
	}
	return start + len(line)
}

// spanKey identifies a span across compilations, each of which has its own sources.
type spanKey struct {
	path       string
	start, end int32
}

func newSpanKey(span diag.Span) spanKey { return spanKey{span.Source.Path, span.Start, span.End} }

// containsCursor reports whether a cursor at offset is in the span or at either end of it.
func containsCursor(span diag.Span, offset int) bool {
	return int(span.Start) <= offset && offset <= int(span.End)
}
