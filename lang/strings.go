package lang

import (
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"dagc/lang/diag"
	"dagc/spec/ir"
)

// blockLanguages are the tags that may follow an opening fence, as in Markdown. They are ignored.
var blockLanguages = []string{"", "bash", "sh", "shell", "python", "py", "sql", "json", "yaml", "html", "markdown", "text"}

// literalBuilder collects the content of a string.
type literalBuilder struct {
	Literal
	segment strings.Builder
}

// appendText appends text, whose source offset is offset.
func (b *literalBuilder) appendText(text string, offset int) {
	if offset != b.Start { // The first range needs no mapping.
		b.mappings = append(b.mappings, offsetMapping{len(b.Text), b.segment.Len(), offset})
	}
	b.segment.WriteString(text)
}

func (b *literalBuilder) endSegment() {
	b.Text = append(b.Text, b.segment.String())
	b.segment.Reset()
}

func (b *literalBuilder) finish(verbatim func() string) *Literal {
	b.endSegment()
	b.Verbatim = b.Text[0]
	if len(b.Interpolations) > 0 {
		b.Verbatim = verbatim()
	}
	return &b.Literal
}

// scanQuoted scans "…" or '…'.
func (l *lexer) scanQuoted(quote rune) {
	start := l.pos
	l.pos++
	b := &literalBuilder{Start: l.pos}
	delimiters := "\"\\\n{"
	if quote == '\'' {
		delimiters = "'\\\n"
	}
	for {
		length := strings.IndexAny(l.remaining(), delimiters)
		if length < 0 || l.remaining()[length] == '\n' || l.interpolationDepth > 0 && len(b.InterpolationErrors) > 0 {
			l.reportUnclosedString(start)
			return
		}
		b.appendText(l.remaining()[:length], l.pos)
		l.pos += length
		switch l.text[l.pos] {
		case '\\':
			l.scanEscape(b)
		case '{':
			l.scanBrace(b, false)
		default:
			body := l.text[start+1 : l.pos]
			l.pos++
			l.emit(StringLiteral, start).Literal = b.finish(func() string { return unescape(body) })
			return
		}
	}
}

func (l *lexer) reportUnclosedString(start int) {
	l.skipLine()
	d := l.errors.Errorf(l.span(start), "unclosed-string", "this string is not closed on its line")
	if strings.ContainsAny(d.Span.Text(), "”’") {
		d.Helpf("a curly quote does not end a string; use a straight one")
	} else {
		d.Helpf("end it with %s, or put text of several lines between ``` fences", l.text[start:start+1])
	}
	l.emit(Invalid, start)
}

func (l *lexer) scanEscape(b *literalBuilder) {
	start := l.pos
	text, size := decodeEscape(l.remaining())
	l.pos += size
	b.appendText(text, start)
	if size == 1 {
		next, _ := utf8.DecodeRuneInString(l.remaining())
		l.errors.Errorf(l.span(start), "unknown-escape", "`\\%c` is not an escape", next).
			Helpf("write `\\\\` for a backslash, or use a ``` block, which has no escapes").SetSafeFix(`\\`)
	}
}

// decodeEscape decodes the escape at the start of text. An unknown escape decodes to a single backslash.
func decodeEscape(text string) (decoded string, size int) {
	if len(text) > 1 && (text[1] == '"' || text[1] == '\'') {
		return text[1:2], 2
	}
	// Octal escapes are unsupported, so that `\101` in a regular expression is never decoded.
	r, _, remaining, err := strconv.UnquoteChar(text, '"')
	if err != nil || isDigit(rune(text[1])) {
		return `\`, 1
	}
	return string(r), len(text) - len(remaining)
}

func unescape(body string) string {
	var out strings.Builder
	for {
		offset := strings.IndexByte(body, '\\')
		if offset < 0 {
			return out.String() + body
		}
		text, size := decodeEscape(body[offset:])
		out.WriteString(body[:offset] + text)
		body = body[offset+size:]
	}
}

// scanBrace scans the interpolation that starts at l.pos, or else one literal brace.
func (l *lexer) scanBrace(b *literalBuilder, multiline bool) {
	start := l.pos
	// In `{{{ x }}}` the interpolation is the inner pair, as in the body of a JSON object.
	if strings.HasPrefix(l.remaining(), "{{") && !strings.HasPrefix(l.remaining(), "{{{") && len(b.InterpolationErrors) == 0 {
		interpolation, diagnostic := l.scanInterpolation(multiline)
		if diagnostic == nil {
			b.endSegment()
			b.Interpolations = append(b.Interpolations, interpolation)
			return
		}
		b.InterpolationErrors = append(b.InterpolationErrors, diagnostic)
	}
	b.appendText("{", start)
	l.pos++
}

// scanInterpolation scans from `{{` through its `}}`. On an error it consumes nothing.
func (l *lexer) scanInterpolation(multiline bool) (Interpolation, *diag.Diagnostic) {
	start := l.pos
	inner := lexer{source: l.source, text: l.text, pos: start + 2, interpolationDepth: l.interpolationDepth + 1}
	for braceDepth := 0; start >= l.skipInterpolationsBefore && inner.pos < len(inner.text) && len(inner.errors) == 0; {
		remaining := inner.remaining()
		if braceDepth == 0 && strings.HasPrefix(remaining, "}}") {
			l.pos = inner.pos + 2
			return Interpolation{Span: l.span(start), Tokens: inner.tokens}, nil
		}
		if remaining[0] == '\n' && !multiline || braceDepth < 0 {
			break
		}
		if inner.interpolationDepth+braceDepth > ir.MaxNesting {
			inner.errors = append(inner.errors, newNestingError(l.source.Span(start, start+2)))
			break
		}
		inner.scanNext()
		switch remaining[0] {
		case '{':
			braceDepth++
		case '}':
			braceDepth--
		}
	}
	if start >= l.skipInterpolationsBefore {
		l.skipInterpolationsBefore = start + lineLength(l.remaining())
	}
	if len(inner.errors) > 0 && inner.errors[0].Code != "unclosed-string" && strings.Contains(l.text[start:max(start, l.skipInterpolationsBefore)], "}}") {
		return Interpolation{}, inner.errors[0]
	}
	return Interpolation{}, diag.Errorf(l.source.Span(start, start+2), "unclosed-hole", "this `{{` has no `}}`").
		Helpf("close the interpolation, or write {{ '{{' }} for the braces themselves")
}

// scanBackticks scans a fenced block, or expr's single-line raw string.
func (l *lexer) scanBackticks() {
	start := l.pos
	l.skipWhile(func(r rune) bool { return r == '`' })
	if l.pos-start >= 3 {
		l.scanBlock(start)
		return
	}
	l.pos = start + 1
	size := strings.IndexAny(l.remaining(), "`\n")
	if size < 0 || l.remaining()[size] == '\n' {
		l.reportUnclosedString(start)
		return
	}
	b := &literalBuilder{Start: l.pos}
	b.appendText(l.remaining()[:size], l.pos)
	l.pos += size + 1
	if strings.Contains(b.segment.String(), "{{") {
		b.InterpolationErrors.Errorf(l.span(start), "syntax", "a string in single backticks has no interpolations").
			Helpf(`use "…" or a block between three backticks`)
	}
	l.emit(StringLiteral, start).Literal = b.finish(nil)
}

// scanBlock scans a fenced block whose opening fence ends at l.pos.
func (l *lexer) scanBlock(start int) {
	fence, opening := l.text[start:l.pos], l.span(start)
	l.skipLine()
	fenceSuffix := l.text[opening.End:l.pos]
	if tag, _, _ := strings.Cut(fenceSuffix, "//"); !slices.Contains(blockLanguages, strings.TrimSpace(tag)) {
		l.errors.Errorf(l.span(int(opening.End)), "syntax", "a block's text starts on the line after its fence").
			Helpf(`put the text and the closing fence on lines of their own, or use "…" for one line`)
		if end := strings.Index(fenceSuffix, fence); end >= 0 {
			l.pos = int(opening.End) + end + len(fence)
			l.emit(Invalid, start)
			return
		}
	}
	contentStart := l.pos + 1
	indent := ""
	hasIndent := false
	for l.pos < len(l.text) {
		l.pos++
		lineStart := l.pos
		l.skipWhile(func(r rune) bool { return r == ' ' || r == '\t' })
		if remaining, isFence := strings.CutPrefix(l.remaining(), fence); isFence && !strings.HasPrefix(remaining, "`") {
			l.pos += len(fence)
			literal := l.scanTemplate(contentStart, max(contentStart, lineStart-1), indent)
			l.emit(StringLiteral, start).Literal = literal
			return
		}
		if r, size := utf8.DecodeRuneInString(l.remaining()); r == '\u00a0' {
			offset := l.pos
			l.skipWhile(func(next rune) bool { return next == r })
			l.errors = append(l.errors, newNonASCIISpaceError(l.span(offset), r))
		} else if r != '\n' && size > 0 {
			if lineIndent := l.text[lineStart:l.pos]; hasIndent {
				indent = commonPrefix(indent, lineIndent)
			} else {
				indent = lineIndent
				hasIndent = true
			}
		}
		l.skipLine()
	}
	l.errors.Errorf(opening, "unclosed-string", "this block is never closed").Helpf("end it with %s at the start of a line", fence)
	l.emit(Invalid, start)
}

func commonPrefix(a, b string) string {
	size := 0
	for size < len(a) && size < len(b) && a[size] == b[size] {
		size++
	}
	return a[:size]
}

// scanTemplate scans text[start:end], which has interpolations but no escapes, and removes indent from each
// line.
func (l *lexer) scanTemplate(start, end int, indent string) *Literal {
	inner := lexer{source: l.source, text: l.text[:end], pos: start, interpolationDepth: l.interpolationDepth}
	inner.pos += len(commonPrefix(indent, inner.remaining()))
	b := &literalBuilder{Start: inner.pos}
	for inner.pos < end {
		length := strings.IndexAny(inner.remaining(), "{\n")
		switch {
		case length < 0:
			b.appendText(inner.remaining(), inner.pos)
			inner.pos = end
		case inner.remaining()[length] == '\n':
			b.appendText(inner.remaining()[:length+1], inner.pos)
			inner.pos += length + 1
			inner.pos += len(commonPrefix(indent, inner.remaining()))
		default:
			b.appendText(inner.remaining()[:length], inner.pos)
			inner.pos += length
			inner.scanBrace(b, true)
		}
	}
	return b.finish(func() string {
		var out strings.Builder
		for line := range strings.Lines(l.text[start:end]) {
			out.WriteString(line[len(commonPrefix(indent, line)):])
		}
		return out.String()
	})
}
