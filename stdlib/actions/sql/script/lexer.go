package script

import (
	"slices"
	"strings"
)

type tokenKind int

const (
	tokenNone             tokenKind = iota // an index out of range
	tokenWord                              // a keyword, an unquoted identifier or a number
	tokenSymbol                            // one byte of punctuation
	tokenString                            // a quoted string
	tokenQuotedIdentifier                  // a quoted identifier
	tokenDollarString                      // PostgreSQL's $tag$…$tag$
	tokenInterpolation                     // an interpolation outside any string
)

type token struct {
	kind tokenKind
	// leadingTrivia is the whitespace and comments that precede text.
	leadingTrivia, text string
	// word is the text of a word or a symbol, in lower case.
	word string
	// escapes reports whether a backslash is an escape character in this string.
	escapes bool
	// unterminated reports whether the closing quote is missing.
	unterminated bool
	// conditional reports whether the token is in a MySQL /*! … */ comment, which is executed or ignored
	// depending on the server version.
	conditional bool
}

func (t token) matches(words ...string) bool { return slices.Contains(words, t.word) }

type tokens []token

func (ts tokens) get(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

// lexer consumes tokens from the start of text.
type lexer struct {
	mode        Mode
	text        string
	delimiter   string
	last        token
	conditional bool
}

// scanStatement returns the tokens up to the delimiter that ends a statement.
func (l *lexer) scanStatement() tokens {
	var ts tokens
	var depthTracker nestingTracker
	for {
		leadingTrivia := l.scanTrivia()
		if len(ts) == 0 && l.changeDelimiter() {
			return nil
		}
		if l.text == "" {
			return ts
		}
		isDelimiter := strings.HasPrefix(l.text, l.delimiter) && !l.mode.Dialect.sendsWholeScript()
		if isDelimiter && (l.delimiter != ";" || depthTracker.isTopLevel(ts, l.mode.Dialect)) {
			l.text = l.text[len(l.delimiter):]
			return ts
		}
		ts = append(ts, l.scanToken(leadingTrivia))
	}
}

// scanAll returns the tokens of the whole text, and the trivia after the last token.
func (l *lexer) scanAll() (ts tokens, trailingTrivia string) {
	for trailingTrivia = l.scanTrivia(); l.text != ""; trailingTrivia = l.scanTrivia() {
		ts = append(ts, l.scanToken(trailingTrivia))
	}
	return ts, trailingTrivia
}

// changeDelimiter consumes and applies a DELIMITER line, as the mysql client does, and reports whether there
// was one.
func (l *lexer) changeDelimiter() bool {
	const command = "delimiter "
	if l.mode.Dialect != MySQL || len(l.text) < len(command) || !strings.EqualFold(l.text[:len(command)], command) {
		return false
	}
	line, rest, _ := strings.Cut(l.text[len(command):], "\n")
	if line = strings.TrimSpace(line); line == "" || strings.Contains(line, placeholder) {
		return false
	}
	l.delimiter = line
	l.text = rest
	return true
}

func (l *lexer) consume(n int) (consumed string) {
	consumed = l.text[:n]
	l.text = l.text[n:]
	return consumed
}

// scanTrivia consumes and returns whitespace and comments.
func (l *lexer) scanTrivia() string {
	original := l.text
	for {
		l.text = strings.TrimLeft(l.text, " \t\n\r\f\v")
		n := l.measureComment()
		if n == 0 {
			return original[:len(original)-len(l.text)]
		}
		l.consume(n)
	}
}

func (l *lexer) measureComment() int {
	text, dialect := l.text, l.mode.Dialect
	mysql, postgres := dialect == MySQL, dialect.hasPostgresLexer()
	switch {
	case strings.HasPrefix(text, "#") && dialect.isAnyOf(MySQL, BigQuery, ClickHouse),
		strings.HasPrefix(text, "//") && dialect.isAnyOf(Snowflake, ClickHouse),
		strings.HasPrefix(text, "--") && (!mysql || len(text) == 2 || text[2] != placeholder[0] && text[2] <= ' ' || text[2] == 0x7f):
		for i := range len(text) {
			if text[i] == '\n' || postgres && text[i] == '\r' {
				return i
			}
		}
		return len(text)
	case !strings.HasPrefix(text, "/*"), l.opensConditional():
		return 0
	}
	for i, depth := 2, 1; i+1 < len(text); i++ {
		if pair := text[i : i+2]; pair == "*/" {
			i++
			depth--
			if depth == 0 {
				return i + 1
			}
		} else if pair == "/*" && (postgres || dialect.isAnyOf(Databricks, ClickHouse, SQLServer)) {
			i++
			depth++
		}
	}
	return 0 // The server reports an unterminated comment.
}

func (l *lexer) opensConditional() bool {
	return l.mode.Dialect == MySQL && (strings.HasPrefix(l.text, "/*!") || strings.HasPrefix(l.text, "/*M!"))
}

func (l *lexer) scanToken(leadingTrivia string) token {
	t := token{leadingTrivia: leadingTrivia}
	switch c, dialect := l.text[0], l.mode.Dialect; {
	case c == placeholder[0]:
		t.kind = tokenInterpolation
		t.text = l.consume(1)
		t.escapes = l.allowsBackslashEscapes(leadingTrivia)
	case dialect == BigQuery && (strings.HasPrefix(l.text, `"""`) || strings.HasPrefix(l.text, "'''")):
		t.kind = tokenString
		t.text, t.unterminated = l.scanThrough(3, l.text[:3])
	case c == '\'', c == '"' && l.mode.DoubleQuotedStrings:
		t.kind = tokenString
		t.escapes = l.allowsBackslashEscapes(leadingTrivia)
		t.text, t.unterminated = l.scanQuoted(c, t.escapes)
	case c == '"', c == '`' && !dialect.hasPostgresLexer():
		t.kind = tokenQuotedIdentifier
		t.text, t.unterminated = l.scanQuoted(c, dialect == ClickHouse)
	case c == '[' && dialect == SQLServer:
		t.kind = tokenQuotedIdentifier
		t.text, t.unterminated = l.scanQuoted(']', false)
	case c == '[' && dialect == SQLite:
		t.kind = tokenQuotedIdentifier
		t.text, t.unterminated = l.scanThrough(1, "]")
	case dialect.isAnyOf(Postgres, DuckDB, Snowflake, ClickHouse) && parseDollarTag(l.text) != "":
		tag := parseDollarTag(l.text)
		t.kind = tokenDollarString
		t.text, t.unterminated = l.scanThrough(len(tag), tag)
	case l.opensConditional():
		t.kind = tokenSymbol
		t.text = l.consume(2)
		l.conditional = true
	case l.conditional && strings.HasPrefix(l.text, "*/"):
		t.kind = tokenSymbol
		t.text = l.consume(2)
		l.conditional = false
	case strings.HasPrefix(l.text, "/*"):
		t.kind = tokenSymbol
		t.text = l.consume(len(l.text))
		t.unterminated = true
	case isWordByte(c):
		n := 1
		for n < len(l.text) && isWordByte(l.text[n]) && (l.delimiter == "" || !strings.HasPrefix(l.text[n:], l.delimiter)) {
			n++
		}
		t.kind = tokenWord
		t.text = l.consume(n)
		t.word = strings.ToLower(t.text)
	default:
		t.kind = tokenSymbol
		t.text = l.consume(1)
		t.word = t.text
	}
	t.conditional = l.conditional
	l.last = t
	return t
}

// allowsBackslashEscapes reports whether a backslash is an escape character in a string that starts at the
// current position. In PostgreSQL it is in E'…', and in the continuation of such a string on a new line.
func (l *lexer) allowsBackslashEscapes(leadingTrivia string) bool {
	return l.mode.BackslashEscapes || l.mode.Dialect.hasPostgresLexer() && (l.last.escapes || l.last.matches("e") && leadingTrivia == "")
}

func (l *lexer) scanQuoted(quote byte, escapes bool) (text string, unterminated bool) {
	for i := 1; i < len(l.text); i++ {
		switch c := l.text[i]; {
		case c == '\\' && escapes, c == quote && i+1 < len(l.text) && l.text[i+1] == quote:
			i++
		case c == quote:
			return l.consume(i + 1), false
		}
	}
	return l.consume(len(l.text)), true
}

// scanThrough consumes the text up to and including the first terminator at or after offset.
func (l *lexer) scanThrough(offset int, terminator string) (text string, unterminated bool) {
	if i := strings.Index(l.text[offset:], terminator); i >= 0 {
		return l.consume(offset + i + len(terminator)), false
	}
	return l.consume(len(l.text)), true
}

// parseDollarTag returns the $tag$ at the start of text, or "" if there is none.
func parseDollarTag(text string) string {
	for i := 1; text[0] == '$' && i < len(text) && isWordByte(text[i]); i++ {
		if text[i] == '$' {
			return text[:i+1]
		}
		if i == 1 && '0' <= text[i] && text[i] <= '9' {
			break
		}
	}
	return ""
}

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '$' || c >= 0x80
}

// nestingTracker determines whether a semicolon is inside parentheses or the BEGIN … END of a routine.
type nestingTracker struct {
	nextIndex, parenDepth, blockDepth int
	// createdKind is the object kind of a CREATE statement, or "" until it has been read.
	createdKind string
}

// isTopLevel processes ts from nextIndex, and reports whether all parentheses and blocks are closed.
func (n *nestingTracker) isTopLevel(ts tokens, dialect Dialect) bool {
	for ; n.nextIndex < len(ts); n.nextIndex++ {
		previous, next := ts.get(n.nextIndex-1), ts.get(n.nextIndex+1)
		switch t := ts[n.nextIndex]; t.word {
		case "(":
			n.parenDepth++
		case ")":
			n.parenDepth--
		case "trigger", "procedure", "function", "event", "table", "view", "index":
			if n.createdKind == "" && ts[0].matches("create") {
				n.createdKind = t.word
			}
		case "begin":
			routine := !slices.Contains([]string{"", "table", "view", "index"}, n.createdKind)
			switch {
			case n.parenDepth > 0 || previous.matches("."):
			case dialect == Postgres && routine && next.matches("atomic"),
				dialect == SQLite && routine && n.blockDepth == 0,
				dialect == MySQL && (routine || n.blockDepth > 0 || next.matches("not")):
				n.blockDepth++
			}
		case "end":
			// END closes a block only where a statement could start, which excludes the END of a CASE expression.
			if previous.matches(";", "begin", "atomic") && !next.matches("if", "loop", "while", "repeat", "case", "for") {
				n.blockDepth--
			}
		}
	}
	return n.parenDepth <= 0 && n.blockDepth <= 0
}
