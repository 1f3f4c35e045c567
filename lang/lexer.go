package lang

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"dagc/lang/diag"
)

// maxErrors is the number of errors in one file after which parsing stops.
const maxErrors = 200

// lexer converts text to tokens. It never fails: invalid input becomes an Invalid token with an error, and a
// common typo such as a curly quote is scanned as the intended token.
type lexer struct {
	source *diag.Source
	// text is the source up to the offset at which scanning must stop.
	text     string
	pos      int
	tokens   []Token
	comments []Token
	errors   diag.List
	// atLineStart is true if the next token starts a line.
	atLineStart bool
	parenDepth  int
	// angleDepth counts the open `<` of types, inside which `>>` is two tokens.
	angleDepth int
	// interpolationDepth counts the interpolations that enclose this lexer.
	interpolationDepth int
	// skipInterpolationsBefore prevents rescanning a line that has an invalid interpolation.
	skipInterpolationsBefore int
}

var twoCharacterPuncts = []string{">>", "<<", "->", "==", "!=", "<=", ">=", "&&", "||", "??", "?.", "..", "**"}

func (l *lexer) span(start int) diag.Span { return l.source.Span(start, l.pos) }

func (l *lexer) remaining() string { return l.text[l.pos:] }

func (l *lexer) emit(kind Kind, start int) *Token {
	l.tokens = append(l.tokens, Token{Kind: kind, Span: l.span(start), Text: l.text[start:l.pos], StartsLine: l.atLineStart})
	l.atLineStart = false
	return &l.tokens[len(l.tokens)-1]
}

func (l *lexer) skipWhile(accept func(rune) bool) {
	for l.pos < len(l.text) {
		r, size := utf8.DecodeRuneInString(l.remaining())
		if !accept(r) {
			return
		}
		l.pos += size
	}
}

func (l *lexer) skipLine() { l.pos += lineLength(l.remaining()) }

func lineLength(text string) int {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return end
	}
	return len(text)
}

func isWordStart(r rune) bool { return r == '_' || unicode.IsLetter(r) }

// IsWordPart reports whether r is valid in a name, after its first character.
func IsWordPart(r rune) bool { return isWordStart(r) || unicode.IsDigit(r) || unicode.IsMark(r) }

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

// scanNext scans one token, comment or whitespace character.
func (l *lexer) scanNext() {
	start := l.pos
	r, size := utf8.DecodeRuneInString(l.remaining())
	switch {
	case r == ' ' || r == '\t':
		l.pos++
	case r == '\n':
		l.pos++
		l.atLineStart = true
	case isWordStart(r):
		l.skipWhile(IsWordPart)
		l.emit(Word, start)
	case isDigit(r), r == '.' && len(l.remaining()) > 1 && isDigit(rune(l.remaining()[1])):
		l.scanNumber()
	case r == '"' || r == '\'':
		l.scanQuoted(r)
	case r == '`':
		l.scanBackticks()
	case strings.HasPrefix(l.remaining(), "//"):
		l.scanComment()
	case strings.HasPrefix(l.remaining(), "/*"):
		l.scanBlockComment()
	case r == '#':
		l.scanHash()
	case strings.ContainsRune("()[]{}<>=!&|?:;,.+-*/%^@", r):
		l.scanPunct()
	default:
		l.scanUnexpectedRune(r, size)
	}
}

func (l *lexer) scanPunct() {
	start := l.pos
	l.pos++
	if l.isTypeMark(start) {
		l.emit(TypeMark, start)
		return
	}
	for _, punct := range twoCharacterPuncts {
		if strings.HasPrefix(l.text[start:], punct) {
			l.pos = start + 2
		}
	}
	switch l.emit(Punct, start).Text {
	case "(":
		l.parenDepth++
	case ")":
		l.parenDepth = max(0, l.parenDepth-1)
	case "=", "@":
		l.angleDepth = 0
	}
}

// isTypeMark reports whether the character at offset belongs to a type, and updates angleDepth.
func (l *lexer) isTypeMark(offset int) bool {
	if len(l.tokens) == 0 {
		return false
	}
	last := &l.tokens[len(l.tokens)-1]
	next := strings.TrimLeft(l.remaining(), " \t")
	switch l.text[offset] {
	case '<':
		if (last.Is("list") || last.Is("map")) && strings.IndexFunc(next[:min(len(next), utf8.UTFMax)], startsType) == 0 {
			l.angleDepth++
			return true
		}
	case '>':
		if l.angleDepth > 0 {
			l.angleDepth--
			return true
		}
	case '?':
		// In a conditional, an operand follows, or a space comes before the line's end.
		return int(last.Span.End) == offset && !last.Is("?") &&
			(next == "" || strings.ContainsRune("\n,;)}>=/", rune(next[0])) || strings.HasPrefix(next, "where "))
	}
	return false
}

func startsType(r rune) bool { return isWordStart(r) || strings.ContainsRune("{(\"'\n", r) }

// scanNumber scans a number, or a duration if letters follow its digits.
func (l *lexer) scanNumber() {
	start := l.pos
	kind := Number
	hasBasePrefix := len(l.remaining()) > 1 && l.remaining()[0] == '0' && strings.ContainsRune("xXoObB", rune(l.remaining()[1]))
	for l.pos < len(l.text) {
		remaining := l.remaining()
		r, size := utf8.DecodeRuneInString(remaining)
		hasSignedExponent := len(remaining) > 2 && (remaining[1] == '+' || remaining[1] == '-') && isDigit(rune(remaining[2]))
		isDigitNext := len(remaining) > 1 && isDigit(rune(remaining[1]))
		switch {
		case isDigit(r) || r == '_' || r == '.' && isDigitNext || hasBasePrefix && IsWordPart(r):
		case (r == 'e' || r == 'E') && kind == Number && (hasSignedExponent || isDigitNext):
			size = 2
		case IsWordPart(r):
			kind = DurationLiteral
		default:
			l.emit(kind, start)
			return
		}
		l.pos += size
	}
	l.emit(kind, start)
}

func (l *lexer) scanComment() {
	start := l.pos
	l.skipLine()
	l.comments = append(l.comments, Token{Kind: Comment, Span: l.span(start), Text: l.text[start:l.pos], StartsLine: l.atLineStart})
}

func (l *lexer) scanBlockComment() {
	start := l.pos
	l.errors.Errorf(l.source.Span(start, start+2), "comment-style", "`/* */` is not a comment here").Helpf("start each line of a comment with `//`")
	if end := strings.Index(l.remaining(), "*/"); end >= 0 {
		l.pos += end + 2
	} else {
		l.pos = len(l.text)
	}
}

// scanHash scans a predicate's element, or a Python-style comment.
func (l *lexer) scanHash() {
	start := l.pos
	l.pos++
	trimmed := strings.TrimLeft(l.remaining(), " \t")
	word := trimmed[:len(trimmed)-len(strings.TrimLeftFunc(trimmed, IsWordPart))]
	isNamed := (word == "index" || word == "acc") && len(trimmed) == len(l.remaining())
	if l.interpolationDepth > 0 || l.parenDepth > 0 && !endsOperand(l.tokens, len(l.tokens)-1) && (word == "" || isNamed || isInfixWord(word)) {
		if isNamed {
			l.pos += len(word)
		}
		l.emit(Pointer, start)
		return
	}
	l.skipWhile(func(r rune) bool { return r == '#' })
	l.errors.Errorf(l.span(start), "comment-style", "`#` does not start a comment").Helpf("comments start with `//`").SetSafeFix("//")
	l.skipLine()
}

// scanUnexpectedRune reports a character that is invalid outside a string.
func (l *lexer) scanUnexpectedRune(r rune, size int) {
	start := l.pos
	l.pos += size
	switch {
	case strings.ContainsRune("“”„‘’", r):
		l.scanCurlyQuoted(start, r)
	case isNonASCIISpace(r):
		l.skipWhile(func(next rune) bool { return next == r })
		l.errors = append(l.errors, newNonASCIISpaceError(l.span(start), r))
	default:
		d := l.errors.Errorf(l.span(start), "unexpected-character", "the character %#U is not allowed outside a string", r)
		if r == '\\' {
			d.Helpf("a line continues automatically after an operator or inside brackets, and quotes inside `{{ }}` need no backslash")
		}
		l.skipWhile(func(next rune) bool { return next == r })
		l.emit(Invalid, start)
	}
}

func isNonASCIISpace(r rune) bool {
	return r > unicode.MaxASCII && (unicode.IsSpace(r) || unicode.Is(unicode.Cf, r))
}

func newNonASCIISpaceError(span diag.Span, r rune) *diag.Diagnostic {
	name, replacement := "an invisible character", ""
	if unicode.IsSpace(r) {
		name = "an unusual space"
		replacement = strings.Repeat(" ", utf8.RuneCountInString(span.Text()))
		if r == '\u00a0' || r == '\u202f' {
			name = "a non-breaking space"
		}
	}
	return diag.Errorf(span, "invisible-character", "this is %s (%U), which often comes from pasted text", name, r).
		Helpf("use plain spaces").SetSafeFix(replacement)
}

// scanCurlyQuoted scans a string in curly quotes, which word processors substitute.
func (l *lexer) scanCurlyQuoted(start int, openQuote rune) {
	asciiQuote, closers := `"`, "“”"
	if openQuote == '‘' || openQuote == '’' {
		asciiQuote, closers = "'", "‘’"
	}
	line := l.remaining()[:lineLength(l.remaining())]
	d := l.errors.Errorf(l.span(start), "curly-quote", "a string cannot start with the curly quote %c", openQuote).
		Helpf("use straight quotes: %s…%[1]s", asciiQuote)
	end := strings.IndexAny(line, closers)
	if end < 0 {
		end = strings.Index(line, asciiQuote)
	}
	if end >= 0 {
		_, size := utf8.DecodeRuneInString(line[end:])
		l.pos += end + size
		d.Span = l.span(start)
		// A straight quote inside may be part of the text, or its end.
		d.SetSafeFix(asciiQuote + line[:end] + asciiQuote).Fix.Safe = !strings.Contains(line[:end], asciiQuote)
	}
	l.emit(Invalid, start)
}
