package script

import (
	"slices"
	"strings"
	"time"

	"dagc/stdlib/value"
)

// writer writes the tokens of one statement, and formats each interpolation for its context.
type writer struct {
	mode Mode
	// interpolations contains the unwritten interpolations; current is the most recently consumed one.
	interpolations []interpolation
	current        interpolation

	// binds reports whether values are appended to parameters instead of being written as literals.
	binds      bool
	parameters []value.Value

	out               strings.Builder
	substitutions     []Substitution
	identifierIndexes []int
	times             []time.Time
}

// cursor is a position in the tokens of a statement or a routine body.
type cursor struct {
	tokens
	index int
	// dynamic reports whether the token is in an expression that the server executes as dynamic SQL.
	dynamic bool
	// parenDepth counts the open parentheses, from the start of the dynamic SQL expression if there is one.
	parenDepth int
}

func (p cursor) peek(offset int) token { return p.get(p.index + offset) }

func (w *writer) nextValue() value.Value {
	w.current = w.interpolations[0]
	w.interpolations = w.interpolations[1:]
	return w.current.value
}

func (w *writer) newError(message, help string) error {
	return &InterpolationError{Index: w.current.index, Message: message, Help: help}
}

// writeTrivia writes whitespace and comments. An interpolation in a comment is omitted.
func (w *writer) writeTrivia(text string) {
	w.interpolations = w.interpolations[strings.Count(text, placeholder):]
	w.out.WriteString(strings.ReplaceAll(text, placeholder, "?"))
}

// writeTokens writes a statement or, if inBody is true, the body of a DO block or a function.
func (w *writer) writeTokens(ts tokens, inBody bool) error {
	for p := (cursor{tokens: ts}); p.index < len(ts); p.index++ {
		t := ts[p.index]
		w.writeTrivia(t.leadingTrivia)
		p.updateContext(inBody)
		if w.isBoundStringPrefix(p) {
			continue
		}
		if !strings.Contains(t.text, placeholder) {
			w.out.WriteString(t.text)
			continue
		}
		w.current = w.interpolations[0]
		var err error
		switch {
		case t.unterminated:
			err = w.newError("this interpolation is in a string or a comment that is never closed", "close it")
		case t.conditional:
			err = w.newError("an interpolation cannot be in a /*! … */ comment", "move the code out of the comment")
		case t.kind == tokenQuotedIdentifier:
			err = w.newError("an interpolation cannot be in a quoted name",
				`write a name as {{ ident("sales_{{ x }}") }}, and a string in single quotes`)
		case t.kind == tokenInterpolation:
			err = w.writeBareValue(&p)
		case t.kind == tokenDollarString && w.mode.Dialect.usesDriver() && w.mode.Dialect != DuckDB:
			err = w.newError("an interpolation cannot be in a $$ string on this database", "use single quotes")
		case t.kind == tokenDollarString:
			err = w.writeDollarString(p)
		default:
			err = w.writeString(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// updateContext updates parenDepth and dynamic for the current token.
func (p *cursor) updateContext(inBody bool) {
	switch t := p.peek(0); {
	case t.matches("("):
		p.parenDepth++
	case t.matches(")"):
		p.parenDepth--
	case t.matches("execute") && inBody && !p.peek(1).matches("on", "function", "procedure"),
		t.matches("immediate") && p.peek(-1).matches("execute"),
		t.matches("from") && p.peek(-2).matches("prepare"):
		p.dynamic = true
		p.parenDepth = 0
	case t.matches(";"), t.matches("using", "into", "loop") && p.parenDepth == 0:
		p.dynamic = false
	}
}

// isBody reports whether the current string is the body of a DO block or a routine.
func (p cursor) isBody() bool {
	previous := p.peek(-1)
	if previous.matches("e") {
		previous = p.peek(-2)
	}
	return p.get(0).matches("do") && p.parenDepth == 0 && (previous.matches("do") || p.get(1).matches("language")) ||
		previous.matches("as") && slices.ContainsFunc(p.tokens[:p.index], func(t token) bool { return t.matches("function", "procedure") })
}

// writeDollarString writes $tag$…$tag$, and changes the tag if a value contains it.
func (w *writer) writeDollarString(p cursor) error {
	text := p.peek(0).text
	tag := parseDollarTag(text)
	inner := writer{mode: w.mode, interpolations: w.interpolations, current: w.current}
	var err error
	text = text[len(tag) : len(text)-len(tag)]
	if p.isBody() {
		err = inner.writeBody(p, text)
	} else {
		err = inner.writeStringContent(p, text, func(text string) string { return text })
	}
	w.interpolations = inner.interpolations
	w.substitutions = append(w.substitutions, inner.substitutions...)
	text = inner.out.String()
	for strings.Index(text+tag, tag) < len(text) {
		tag = "$" + strings.Repeat("q", 2*len(tag)) + "$"
	}
	w.out.WriteString(tag + text + tag)
	return err
}

func (w *writer) writeBody(p cursor, text string) error {
	for i, t := range p.tokens {
		if !t.matches("language") || p.get(i-1).matches("(", ",") { // A parameter may be called language.
			continue
		}
		if language := strings.ToLower(strings.Trim(p.get(i+1).text, `'"`)); language != "sql" && language != "plpgsql" {
			return w.newError("an interpolation cannot be in code that is not SQL or PL/pgSQL",
				"pass the value as an argument of the function")
		}
	}
	lex := lexer{mode: w.mode, text: text}
	ts, trailingTrivia := lex.scanAll()
	if err := w.writeTokens(ts, true); err != nil {
		return err
	}
	w.writeTrivia(trailingTrivia)
	return nil
}

// writeString writes a quoted string that contains interpolations.
func (w *writer) writeString(p cursor) error {
	t, prefix := p.peek(0), p.peek(-1)
	if t.leadingTrivia == "" && (prefix.matches("x", "b") || prefix.matches("&") && p.peek(-2).matches("u")) {
		return w.newError("an interpolation cannot be in a hex, bit or Unicode-escaped string",
			"convert a plain string, as with decode() or unhex()")
	}
	p.dynamic = p.dynamic || w.mode.Dialect == Postgres && p.isBody()
	escape := func(text string) string { return escapeString(text, t.text[:1], t.escapes) }
	if t.escapes {
		for segment := range strings.SplitSeq(t.text[:strings.LastIndex(t.text, placeholder)], placeholder) {
			if (len(segment)-len(strings.TrimRight(segment, `\`)))%2 == 1 {
				return w.newError("a backslash cannot directly precede an interpolation", `write \\ for a backslash`)
			}
		}
	}
	if isPattern := p.peek(-1).matches("like", "ilike") && t.text[1:len(t.text)-1] != placeholder && !p.peek(1).matches("|", ":"); isPattern {
		return w.writeLikePattern(p, escape)
	}
	return w.writeStringContent(p, t.text, escape)
}

// writeLikePattern writes a LIKE pattern in which a value's % and _ match only themselves.
func (w *writer) writeLikePattern(p cursor, escape func(string) string) error {
	text, char, clause := p.peek(0).text, `\`, ""
	switch escapeToken := p.peek(2); {
	case p.peek(1).matches("escape"):
		if escapeToken.kind != tokenString || escapeToken.unterminated || len(escapeToken.text) < 3 || strings.Contains(escapeToken.text, placeholder) {
			return w.newError("the ESCAPE of a pattern with interpolations must be one literal character", `write escape '!'`)
		}
		char = escapeToken.text[1 : len(escapeToken.text)-1]
		if char == `\\` || char == `''` {
			char = char[1:]
		}
	case w.mode.Dialect == Snowflake:
		clause = ` escape '\\'` // It has backslash escapes, but no default escape character.
	case w.mode.Dialect != Postgres && !w.mode.BackslashEscapes:
		// These modes have no default escape character.
		text = strings.ReplaceAll(text, `\`, `\\`)
		clause = ` escape '\'`
	}
	replacements := []string{char, char + char, "%", char + "%", "_", char + "_"}
	if w.mode.Dialect == SQLServer {
		replacements = append(replacements, "[", char+"[")
	}
	wildcards := strings.NewReplacer(replacements...)
	err := w.writeStringContent(p, text, func(text string) string { return escape(wildcards.Replace(text)) })
	w.out.WriteString(clause)
	return err
}

// writeStringContent writes text, which is all or part of a string literal, with its values escaped by
// escape.
func (w *writer) writeStringContent(p cursor, text string, escape func(string) string) error {
	if w.binds {
		return w.bindString(p, text, escape)
	}
	for {
		segment, rest, found := strings.Cut(text, placeholder)
		w.out.WriteString(segment)
		if !found {
			return nil
		}
		v := w.nextValue()
		if p.dynamic && !isNumberOrBool(v) {
			return w.newDynamicSQLError()
		}
		substitution, err := w.formatText(v, escape)
		if err != nil {
			return err
		}
		w.out.WriteString(substitution)
		text = rest
	}
}

func (w *writer) newDynamicSQLError() error {
	return w.newError("the server runs this string as SQL, so text in it would become code",
		"pass the value with USING or as an argument of format(), and put a function's body between $$")
}

// writeBareValue writes an interpolation that is outside any string. It may also consume the tokens that
// follow it.
func (w *writer) writeBareValue(p *cursor) error {
	v := w.nextValue()
	previous, next := p.peek(-1), p.peek(1)
	if p.peek(0).leadingTrivia == "" && previous.kind != tokenNone && previous.kind != tokenSymbol || next.leadingTrivia == "" && next.kind != tokenNone && next.kind != tokenSymbol {
		return w.newError("this interpolation is adjacent to a name or another value, but must be a whole value",
			`write a name as {{ ident("sales_{{ x }}") }}, and a string as 'sales_{{ x }}'`)
	}
	if (p.dynamic && p.parenDepth == 0 || w.mode.Dialect == Postgres && p.isBody()) && !isNumberOrBool(v) {
		return w.newDynamicSQLError()
	}
	if ident, ok := v.(value.Ident); ok {
		text, err := w.formatIdentifier(ident)
		w.out.WriteString(text)
		return err
	}
	if list, ok := v.([]value.Value); ok {
		return w.writeList(p, list)
	}
	if _, isText := v.(string); isText && p.expectsTableName() {
		w.identifierIndexes = append(w.identifierIndexes, w.current.index)
	}
	text, err := w.formatLiteral(v, p.peek(0).escapes)
	switch {
	case strings.HasPrefix(text, "-") && (previous.matches("-") || next.matches(":")):
		text = "(" + text + ")" // Two minus signs start a comment, and :: binds tighter than one.
	case p.peek(0).leadingTrivia == "" && (previous.matches("&") || strings.HasPrefix(text, "-")):
		text = " " + text // U&'…' is another kind of string, and !=- another operator.
	}
	w.out.WriteString(text)
	return err
}

func (p cursor) expectsTableName() bool {
	previous := p.peek(-1)
	return previous.matches("into", "join", "table", "update", "exists") || p.peek(1).matches(".") ||
		previous.matches("from") && p.parenDepth == 0 && !p.peek(-2).matches("distinct") && p.get(0).matches("select", "with", "insert", "delete", "create")
}
