// Package script splits a SQL template into statements in which every interpolation is data.
//
// Values are written as literals, because servers accept no bound parameters in DDL, in DO blocks or inside
// a string. The template is tokenized with the server's rules, so the context of each interpolation is
// known: code, a string, a quoted identifier or a comment. A value changes one literal and no other token;
// an interpolation in a context where that cannot be guaranteed is an error. For a dialect that has a Python
// driver, that literal is a bound parameter instead.
package script

import (
	"errors"
	"slices"
	"strings"
	"time"

	"dagc/stdlib/value"
)

// Mode contains the session settings that affect how SQL is tokenized and how literals are written.
type Mode struct {
	Dialect Dialect
	// BackslashEscapes reports whether a backslash is an escape character in an ordinary string.
	BackslashEscapes bool
	// DoubleQuotedStrings reports whether "…" is a string instead of an identifier.
	DoubleQuotedStrings bool
	// Location is the time zone in which the session reads a time literal. If it is nil, a time keeps its own zone.
	Location *time.Location
}

// Statement is one statement of a script.
type Statement struct {
	// SQL is the text that is sent to the server.
	SQL string
	// Parameters contains a value for each ParameterMarker in SQL.
	Parameters []value.Value
	// ReturnsRowCount reports whether any rows that a driver returns for the statement are only a count or a status.
	ReturnsRowCount bool
	// Verb is the first keyword, in lower case.
	Verb string
	// ReadOnly reports whether the statement is a query without a write.
	ReadOnly bool
	Control  Control
	Setting  Setting
	// Substitutions contains the interpolated values in SQL.
	Substitutions []Substitution
	// IdentifierIndexes contains the indexes of the string interpolations that stand where a table name is
	// expected.
	IdentifierIndexes []int
	// Times contains the interpolated times, in the zone in which they are written.
	Times []time.Time
	// ReadsClock reports whether the statement contains NOW() or a synonym.
	ReadsClock bool

	// outline is the unmasked text from which Summarize starts.
	outline   string
	remainder source
}

// Substitution is the text of an interpolated value, before and after escaping.
type Substitution struct{ Text, Escaped string }

// Control is a statement's effect on the transaction. The zero value is no effect.
type Control int

// The transaction controls.
const (
	Begin Control = iota + 1
	End
)

// InterpolationError reports an interpolation that cannot be written safely.
type InterpolationError struct {
	// Index is the zero-based index of the interpolation in the template.
	Index         int
	Message, Help string
}

func (e *InterpolationError) Error() string { return e.Message + "; " + e.Help }

// Split returns the statements of a template.
func Split(t value.Template, mode Mode) ([]Statement, error) {
	var flat flattener
	flat.appendTemplate(t, -1)
	src := source{text: flat.text.String(), interpolations: flat.interpolations, delimiter: ";"}
	if strings.Count(src.text, placeholder) != len(src.interpolations) {
		return nil, errors.New("the query contains a NUL character")
	}
	return src.split(mode)
}

// SplitRemainder splits the statements after s again, after s has changed the session's mode.
func (s Statement) SplitRemainder(mode Mode) ([]Statement, error) { return s.remainder.split(mode) }

// placeholder represents an interpolation in source.text.
const placeholder = "\x00"

// source is the unread part of a script.
type source struct {
	text           string
	interpolations []interpolation
	delimiter      string
}

type interpolation struct {
	value value.Value
	// index is the index of the enclosing interpolation in the outermost template.
	index int
}

func (src source) split(mode Mode) ([]Statement, error) {
	var statements []Statement
	for src.text != "" {
		lex := lexer{mode: mode, text: src.text, delimiter: src.delimiter}
		tokens := lex.scanStatement()
		consumedCount := strings.Count(src.text[:len(src.text)-len(lex.text)], placeholder)
		interpolations := src.interpolations[:consumedCount]
		w := writer{mode: mode, interpolations: interpolations}
		src = source{lex.text, src.interpolations[consumedCount:], lex.delimiter}
		if len(tokens) == 0 {
			continue
		}
		w.binds = bindsParameters(tokens, mode.Dialect)
		if tokens[0].matches("copy") && slices.ContainsFunc(tokens, func(t token) bool { return t.matches("stdin") }) {
			// The server would block indefinitely, waiting for the rows.
			return nil, errors.New("COPY FROM STDIN has no input here; use `values {{ rows }}`, or psql in a bash task")
		}
		if err := w.writeTokens(tokens, false); err != nil {
			return nil, err
		}
		statement := Statement{
			SQL: strings.TrimSpace(w.out.String()), Verb: tokens[0].word,
			ReadOnly: isReadOnly(tokens), Control: classifyControl(tokens), Setting: classifySetting(tokens, mode.Dialect),
			Substitutions: w.substitutions, IdentifierIndexes: w.identifierIndexes,
			Times: w.times, ReadsClock: readsClock(tokens),
			outline: buildOutline(tokens, interpolations), remainder: src,
			Parameters: w.parameters, ReturnsRowCount: returnsRowCount(tokens),
		}
		if mode.Dialect.sendsWholeScript() {
			// The first keyword does not describe the rest of the script.
			statement.Verb = ""
			statement.Control = 0
			statement.ReturnsRowCount = false
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

// flattener inlines fragments and raw text, and writes a placeholder for every other interpolation.
type flattener struct {
	text           strings.Builder
	interpolations []interpolation
}

func (f *flattener) appendTemplate(t value.Template, index int) {
	for i, segment := range t.Text {
		f.text.WriteString(segment)
		switch {
		case i == len(t.Interpolations):
		case index < 0:
			f.appendValue(t.Interpolations[i], i)
		default:
			f.appendValue(t.Interpolations[i], index)
		}
	}
}

func (f *flattener) appendValue(v value.Value, index int) {
	switch v := v.(type) {
	case value.Raw:
		f.text.WriteString(string(v))
		return
	case value.Template:
		f.appendTemplate(v, index)
		return
	case []value.Value:
		if len(v) > 0 && value.KindName(v[0]) == "code" {
			for i, elem := range v {
				if i > 0 {
					f.text.WriteString(", ")
				}
				f.appendValue(elem, index)
			}
			return
		}
	}
	f.text.WriteString(placeholder)
	f.interpolations = append(f.interpolations, interpolation{v, index})
}
