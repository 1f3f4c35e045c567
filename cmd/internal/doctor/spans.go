package doctor

import (
	"regexp"
	"strings"
	"sync"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// resolveSpan returns the span of the word at position, or fallback if position is not in a file of the project.
func resolveSpan(unit *compiler.Unit, position ir.Span, fallback diag.Span) diag.Span {
	source := unit.FindSource(position.File)
	if source == nil || strings.HasPrefix(position.File, "std/") {
		return fallback
	}
	return findWordSpan(source, position.Line, position.Column)
}

var wordPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([\pL\pN_.]+|.)`) })

// findWordSpan returns the span of the word or character at a line and a column, both counted from 1.
func findWordSpan(source *diag.Source, line, column int) diag.Span {
	text, lineOffset := source.Line(max(line, 1))
	characters := []rune(text)
	start := len(string(characters[:min(max(column-1, 0), len(characters))]))
	return source.Span(lineOffset+start, lineOffset+start+len(wordPattern().FindString(text[start:])))
}

// locateText returns the span of text in the task's declaration, or else that of the task's name.
func (t *task) locateText(text string) diag.Span {
	declaration := resolveSpan(t.unit, t.Meta.Span, t.nameSpan)
	body := declaration.Source.Text[declaration.End:]
	if end := strings.Index(body, "@task"); end >= 0 {
		body = body[:end]
	}
	match := regexp.MustCompile(`(?:^|\W)(` + regexp.QuoteMeta(text) + `)(?:\W|$)`).FindStringSubmatchIndex(body)
	if match == nil {
		return t.nameSpan
	}
	return declaration.Source.Span(int(declaration.End)+match[2], int(declaration.End)+match[3])
}

// locateBodyPosition returns the span of a position in the task's Python body, which may be dedented or escaped.
func (t *task) locateBodyPosition(body string, line, column int) diag.Span {
	start := resolveSpan(t.unit, t.Meta.Code, diag.Span{})
	if start.Source == nil {
		return t.nameSpan
	}
	bodyLine, _ := diag.NewSource("", []byte(body)).Line(max(line, 1))
	sourceLineNumber := t.Meta.Code.Line + max(line, 1) - 1
	sourceLine, _ := start.Source.Line(sourceLineNumber)
	prefix, _, isFound := strings.CutLast(sourceLine, bodyLine)
	if !isFound || bodyLine == "" {
		return start
	}
	return findWordSpan(start.Source, sourceLineNumber, len([]rune(prefix))+column)
}
