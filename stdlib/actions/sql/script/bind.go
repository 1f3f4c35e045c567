package script

import (
	"slices"
	"strings"
	"time"

	"dagc/stdlib/value"
)

// ParameterMarker is the position of a bound parameter in Statement.SQL.
const ParameterMarker = placeholder

// bindsParameters reports whether the values of the statement ts are bound instead of written as literals. DuckDB
// accepts parameters only in queries and writes, and its literals are those of PostgreSQL.
func bindsParameters(ts tokens, dialect Dialect) bool {
	if dialect == DuckDB {
		return ts[0].matches("select", "from", "with", "values", "insert", "update", "delete", "merge", "(")
	}
	return dialect.usesDriver()
}

// returnsRowCount reports whether ts is a write or DDL, for which a driver's rows are only a count or a status.
func returnsRowCount(ts tokens) bool {
	if ts[0].matches("with") {
		ts = ts[max(0, slices.IndexFunc(ts, func(t token) bool { return t.matches("insert", "update", "delete", "merge") })):]
	}
	return ts[0].matches("insert", "update", "delete", "merge", "truncate", "copy", "create", "drop", "alter", "set", "use") &&
		!slices.ContainsFunc(ts, func(t token) bool { return t.matches("returning") })
}

// bindValue adds v, which is not nil, as a parameter, and returns its marker. A list or a record is bound as JSON.
func (w *writer) bindValue(v value.Value) (string, error) {
	text, err := w.formatText(v, func(text string) string { return text })
	switch typed := v.(type) {
	case int, float64, bool, time.Time:
	case time.Duration:
		if w.mode.Dialect != DuckDB {
			v = typed.Seconds()
		}
	default:
		v = text
	}
	w.parameters = append(w.parameters, v)
	return ParameterMarker, err
}

// isBoundStringPrefix reports whether the current token is the type or the prefix of a string that is bound, as in
// DATE '…' and N'…'. A parameter can have neither.
func (w *writer) isBoundStringPrefix(p cursor) bool {
	next := p.peek(1)
	return w.binds && next.kind == tokenString && strings.Contains(next.text, placeholder) &&
		(p.peek(0).matches("n", "e") && next.leadingTrivia == "" || w.isLiteralType(p.peek(0)))
}

func (w *writer) isLiteralType(t token) bool {
	return t.matches("date", "time", "timestamp", "timestamptz", "datetime") || w.mode.Dialect == DuckDB && t.matches("interval")
}

// bindString writes the current string, which contains interpolations, as one parameter. text is the string with
// its quotes, and escape escapes a value for it.
func (w *writer) bindString(p cursor, text string, escape func(string) string) error {
	inner := writer{mode: w.mode, interpolations: w.interpolations, current: w.current}
	err := inner.writeStringContent(p, text, escape)
	w.interpolations = inner.interpolations
	w.substitutions = append(w.substitutions, inner.substitutions...)
	if err != nil {
		return err
	}
	content, ok := unquoteString(inner.out.String(), p.peek(0).escapes)
	if !ok || p.peek(-1).matches("r") && p.peek(0).leadingTrivia == "" {
		return w.newError("an interpolation cannot be in a raw or triple-quoted string, or in one with an escape sequence",
			"join the value to that string with concat()")
	}
	w.parameters = append(w.parameters, content)
	if prefix := p.peek(-1); w.isLiteralType(prefix) {
		w.out.WriteString("CAST(" + ParameterMarker + " AS " + prefix.text + ")")
	} else {
		w.out.WriteString(ParameterMarker)
	}
	return nil
}

// unquoteString returns the content of literal. It fails if a backslash escapes other than a quote or a backslash.
func unquoteString(literal string, backslashEscapes bool) (content string, ok bool) {
	var text strings.Builder
	quote := literal[0]
	for i := 1; i < len(literal)-1; i++ {
		if c := literal[i]; c == quote || c == '\\' && backslashEscapes {
			i++
			if literal[i] != c && (c != '\\' || literal[i] != '\'' && literal[i] != '"') || i == len(literal)-1 {
				return "", false
			}
		}
		text.WriteByte(literal[i])
	}
	return text.String(), true
}
