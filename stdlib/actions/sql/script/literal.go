package script

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"dagc/stdlib/value"
)

// maxPostgresIdentifierBytes is the length beyond which PostgreSQL silently truncates an identifier.
const maxPostgresIdentifierBytes = 63

func isNumberOrBool(v value.Value) bool {
	switch v.(type) {
	case int, float64, bool:
		return true
	}
	return false
}

func escapeString(text, quote string, backslash bool) string {
	if backslash {
		text = strings.ReplaceAll(text, `\`, `\\`)
	}
	return strings.ReplaceAll(text, quote, quote+quote)
}

// formatLiteral returns v as a SQL literal. A list or a record becomes a JSON string.
func (w *writer) formatLiteral(v value.Value, backslash bool) (string, error) {
	if v == nil {
		return "NULL", nil
	}
	if w.binds {
		return w.bindValue(v)
	}
	text, err := w.formatText(v, func(text string) string { return escapeString(text, "'", backslash) })
	if _, isDuration := v.(time.Duration); isNumberOrBool(v) || isDuration && !w.mode.Dialect.isAnyOf(Postgres, DuckDB) {
		return text, err
	}
	return "'" + text + "'", err
}

// formatText returns v as the content of a string literal, escaped with escape.
func (w *writer) formatText(v value.Value, escape func(string) string) (text string, err error) {
	switch v := v.(type) {
	case nil:
		return "", w.newError("this interpolation is nil, and a string cannot contain NULL",
			"move it out of the quotes, or give it a default with `??`")
	case value.Ident:
		if text, err = w.formatIdentifier(v); err != nil {
			return "", err
		}
	case time.Time:
		if w.mode.Location != nil {
			v = v.In(w.mode.Location)
		}
		w.times = append(w.times, v)
		text = v.Format("2006-01-02 15:04:05.999999")
		// MariaDB accepts no offset, and SQLite's own times are in UTC without one.
		if w.mode.Dialect != MySQL && (w.mode.Dialect != SQLite || v.Location().String() != "UTC") {
			text += v.Format("-07:00")
		}
	case time.Duration:
		text = strconv.FormatFloat(v.Seconds(), 'f', -1, 64)
		if w.mode.Dialect.isAnyOf(Postgres, DuckDB) {
			text += " seconds"
		}
	default:
		if text, err = value.Text(v); err != nil {
			return "", w.newError("this interpolation cannot be written as SQL", err.Error())
		}
	}
	return w.escapeText(text, escape)
}

func (w *writer) escapeText(text string, escape func(string) string) (string, error) {
	if strings.Contains(text, placeholder) || !utf8.ValidString(text) {
		return "", w.newError("this interpolation contains a NUL character or invalid UTF-8",
			"encode it first, as with toBase64()")
	}
	escaped := escape(text)
	w.substitutions = append(w.substitutions, Substitution{text, escaped})
	return escaped, nil
}

func (w *writer) formatIdentifier(parts value.Ident) (string, error) {
	opening, closing := w.mode.Dialect.getIdentifierQuotes()
	quoted := make([]string, len(parts))
	for i, part := range parts {
		if part == "" || w.mode.Dialect == Postgres && len(part) > maxPostgresIdentifierBytes {
			return "", w.newError("this identifier is empty or too long", "a PostgreSQL identifier has 1 to 63 bytes")
		}
		if !w.mode.Dialect.canQuoteIdentifier(part) {
			return "", w.newError("this identifier cannot be quoted on this database", "remove its backticks, backslashes and %")
		}
		text, err := w.escapeText(part, func(text string) string { return escapeString(text, closing, false) })
		if err != nil {
			return "", err
		}
		quoted[i] = opening + text + closing
	}
	return strings.Join(quoted, "."), nil
}

// writeList writes list according to the adjacent tokens: as the members of IN or ARRAY, the rows of VALUES,
// the array of ANY, or otherwise as JSON.
func (w *writer) writeList(p *cursor, list []value.Value) error {
	previous, escapes := p.peek(-1), p.peek(0).escapes
	enclosed := previous.matches("(") && p.peek(1).matches(")")
	switch {
	case previous.matches("in"):
		w.out.WriteString("(")
		return w.writeInList(list, p.peek(-2).matches("not"), escapes)
	case enclosed && p.peek(-2).matches("in"):
		negated := p.peek(-3).matches("not")
		p.index++
		p.parenDepth--
		err := w.writeInList(list, negated, escapes)
		w.writeTrivia(p.peek(0).leadingTrivia)
		return err
	case p.isInListMember(), previous.matches("values"):
		if len(list) == 0 {
			return w.newError("this list is empty", "only a list that is alone in `in (…)` may be; skip the task with `when`")
		}
		return w.writeElements(list, escapes, previous.matches("values"))
	case previous.matches("[") && p.peek(-2).matches("array"):
		return w.writeElements(list, escapes, false)
	case enclosed && w.mode.Dialect == Postgres && p.peek(-2).matches("any", "all", "some"):
		return w.writeArray(list, escapes)
	}
	text, err := w.formatLiteral(list, escapes)
	w.out.WriteString(text)
	return err
}

// isInListMember reports whether the current token is one of several members of `in (…)`.
func (p cursor) isInListMember() bool {
	if !p.peek(-1).matches("(", ",") || !p.peek(1).matches(")", ",") {
		return false
	}
	for i, depth := p.index-1, 0; i >= 0; i-- {
		switch t := p.get(i); {
		case t.matches(")"):
			depth++
		case t.matches("(") && depth == 0:
			return p.get(i-1).matches("in") && !p.get(i+1).matches("select")
		case t.matches("("):
			depth--
		}
	}
	return false
}

// writeInList writes the text after `in (`. Only SQLite accepts an empty list, so the other dialects get
// `(NULL)` and an IS test that converts the NULL result to the correct boolean.
func (w *writer) writeInList(list []value.Value, negated, escapes bool) error {
	closing := ")"
	switch {
	case len(list) > 0 || w.mode.Dialect == SQLite:
	case w.mode.Dialect.isAnyOf(Snowflake, Trino, SQLServer): // These have no IS TRUE.
		closing = "SELECT NULL FROM (SELECT 1 AS n) AS t WHERE 1 = 0)"
	case negated:
		closing = "NULL) IS NOT FALSE"
	default:
		closing = "NULL) IS TRUE"
	}
	err := w.writeElements(list, escapes, false)
	w.out.WriteString(closing)
	return err
}

// writeElements writes list separated by commas. An element that is a list is written as a parenthesized
// row; if rows is true, every element is.
func (w *writer) writeElements(list []value.Value, escapes, rows bool) error {
	for i, elem := range list {
		if i > 0 {
			w.out.WriteString(", ")
		}
		cells, isRow := elem.([]value.Value)
		if !isRow {
			cells = list[i : i+1]
		}
		texts := make([]string, len(cells))
		for j, cell := range cells {
			var err error
			if texts[j], err = w.formatLiteral(cell, escapes); err != nil {
				return err
			}
		}
		if text := strings.Join(texts, ", "); isRow || rows {
			w.out.WriteString("(" + text + ")")
		} else {
			w.out.WriteString(text)
		}
	}
	return nil
}

// writeArray writes a PostgreSQL array as a string literal, whose type the server infers.
func (w *writer) writeArray(list []value.Value, escapes bool) error {
	arrayEscaper := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	members := make([]string, len(list))
	for i, elem := range list {
		if elem == nil {
			members[i] = "NULL"
			continue
		}
		text, err := w.formatText(elem, arrayEscaper.Replace)
		if err != nil {
			return err
		}
		members[i] = `"` + text + `"`
	}
	w.out.WriteString("'{" + escapeString(strings.Join(members, ","), "'", escapes) + "}'")
	return nil
}
