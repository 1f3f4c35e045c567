package format

import (
	"strings"
	"unicode"

	"dagc/lang"
)

// line is a line of output. Its code contains newlines only inside a code block.
type line struct {
	blankAbove bool
	indent     int
	// key is the name before an `=` that is aligned with those of adjacent lines.
	key     string
	code    []byte
	comment string
}

// nestingLevel is the inside of a pair of brackets, or the file.
type nestingLevel struct {
	// indent is that of the statements or elements in it.
	indent int
	opener *lang.Token
	// isGrouping is true for parentheses around one expression.
	isGrouping bool
}

// lineBuilder splits tokens and comments into indented lines.
type lineBuilder struct {
	spacer
	file     *lang.File
	comments []lang.Token
	lines    []line
	levels   []nestingLevel
	// closerIndent is the indent of the closer of a bracket that is opened on the current line.
	closerIndent int
	// end is the offset after the last token or comment that was written.
	end int32
}

func buildLines(file *lang.File, p tokenRoles) []line {
	l := lineBuilder{roles: p, file: file, comments: file.Comments, levels: []nestingLevel{{}}}
	for i := range file.Tokens {
		if t := &file.Tokens[i]; !p.has(t, roleSeparator) {
			l.writeToken(t, i)
		}
	}
	l.writeCommentsBefore(int32(len(file.Source.Text)), 0)
	return l.lines
}

func (l *lineBuilder) countNewlinesBefore(offset int32) int {
	return strings.Count(l.file.Source.Text[l.end:offset], "\n")
}

func (l *lineBuilder) currentLine() *line { return &l.lines[len(l.lines)-1] }

// startLine keeps one blank line of those before offset, except at the top of a file or a bracket.
func (l *lineBuilder) startLine(offset int32, indent int) {
	isFirstLine := len(l.lines) == 0 || len(l.currentLine().code) > 0 && l.last.Opens()
	l.lines = append(l.lines, line{blankAbove: !isFirstLine && l.countNewlinesBefore(offset) > 1, indent: indent})
}

func (l *lineBuilder) writeCommentsBefore(offset int32, indent int) {
	for ; len(l.comments) > 0 && l.comments[0].Span.Start < offset; l.comments = l.comments[1:] {
		comment := &l.comments[0]
		if len(l.lines) == 0 || l.countNewlinesBefore(comment.Span.Start) > 0 {
			l.startLine(comment.Span.Start, indent)
		}
		l.currentLine().comment = strings.TrimRightFunc(comment.Text, unicode.IsSpace)
		l.end = comment.Span.End
	}
}

func (l *lineBuilder) writeToken(t *lang.Token, i int) {
	inner := l.levels[len(l.levels)-1]
	indent := inner.indent
	if l.isContinuation(t, i, inner) {
		indent++
	}
	l.writeCommentsBefore(t.Span.Start, indent)
	if t.Closes() {
		l.levels = l.levels[:len(l.levels)-1]
		indent = inner.indent - 1
		l.closerIndent = indent
	} else if l.roles.has(t, roleBody) {
		indent = inner.indent
	}
	startsLine := len(l.lines) == 0 || l.currentLine().comment != "" || l.roles.has(t, roleStartsLine) ||
		!l.roles.has(t, roleSameLine) && l.countNewlinesBefore(t.Span.Start) > 0
	if startsLine {
		l.startLine(t.Span.Start, indent)
		l.currentLine().blankAbove = l.currentLine().blankAbove && !t.Closes()
		l.closerIndent = indent
	}
	if l.roles.has(t, roleBody) && inner.indent < l.closerIndent {
		l.closerIndent = inner.indent
	}
	outputLine := l.currentLine()
	isFirstInBracket := l.last == nil || l.last.Opens()
	needsSpace := l.advance(t)
	switch {
	case startsLine && l.roles.has(t, roleKey):
		outputLine.key = t.Text
	case startsLine:
		outputLine.code = append(outputLine.code, l.roles.formatToken(t)...)
	case l.roles.has(t, roleStatement) && !isFirstInBracket:
		outputLine.code = append(append(outputLine.code, "; "...), l.roles.formatToken(t)...)
	case needsSpace:
		outputLine.code = append(append(outputLine.code, ' '), l.roles.formatToken(t)...)
	default:
		outputLine.code = append(outputLine.code, l.roles.formatToken(t)...)
	}
	if t.Opens() {
		l.levels = append(l.levels, nestingLevel{indent: l.closerIndent + 1, opener: t, isGrouping: t.Is("(") && (needsSpace || startsLine)})
	}
	l.end = t.Span.End
}

// isContinuation reports whether t is in the middle of a statement or an element.
func (l *lineBuilder) isContinuation(t *lang.Token, i int, inner nestingLevel) bool {
	switch {
	case t.Closes() || inner.isGrouping || l.roles.has(t, roleStatement|roleSameLine):
		return false
	case inner.opener == nil || l.roles.has(inner.opener, roleBlock):
		return true
	}
	// The fields of a record type need no commas.
	next := &l.file.Tokens[i+1]
	isField := inner.opener.Is("{") && next.Is(":") && !l.roles.has(next, roleConditional)
	return !isField && !l.last.Opens() && !l.last.Is(",") && !l.last.Is(";")
}
