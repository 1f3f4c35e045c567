package value

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"dagc/spec/ir"
)

// Text formats v as an interpolation in plain text does. Lists and maps are formatted as JSON. Nil is an
// error, never empty text.
func Text(v Value) (string, error) {
	switch v := v.(type) {
	case nil:
		return "", errors.New("the value is nil; give it a default with `??`")
	case string:
		return v, nil
	case Raw:
		return string(v), nil
	case Ident:
		return "", errors.New("ident() makes a SQL name, which is valid only in a query")
	case time.Time:
		return formatTime(v)
	case time.Duration:
		return ir.Duration(v).String(), nil
	case Template:
		var text strings.Builder
		for i, segment := range v.Text {
			text.WriteString(segment)
			if i < len(v.Interpolations) {
				interpolated, err := Text(v.Interpolations[i])
				if err != nil {
					return "", err
				}
				text.WriteString(interpolated)
			}
		}
		return text.String(), nil
	default:
		data, err := ToJSON(v)
		return string(data), err
	}
}

// Parse parses text, from user input or process output, as type t: a string, secret, enum, time or duration
// is unquoted, and anything else is JSON. For an optional type other than a string, blank text or null is
// nil.
func Parse(text string, t *ir.Type, loc *time.Location) (Value, error) {
	if t.Kind == ir.KindString || t.Kind == ir.KindSecret {
		return text, nil
	}
	trimmed := strings.TrimSpace(text)
	isNull := t.Optional && (trimmed == "" || trimmed == "null")
	if t.Kind == ir.KindEnum || t.Kind == ir.KindTime || t.Kind == ir.KindDuration {
		v, err := Convert(text, t, loc)
		switch {
		case err == nil:
			return v, nil
		case isNull:
			return nil, nil
		default:
			return Convert(trimmed, t, loc)
		}
	}
	if isNull {
		return nil, nil
	}
	v, err := FromJSON([]byte(text))
	switch {
	case err == nil:
		return Convert(v, t, loc)
	case t.Contains(ir.KindSecret):
		return nil, fmt.Errorf("expected %s, but the text is not valid JSON", t)
	case t.Kind == ir.KindBool:
		return nil, fmt.Errorf("expected true or false, but got %s", Quote(trimmed))
	case t.Kind == ir.KindInt || t.Kind == ir.KindFloat:
		return nil, fmt.Errorf("expected %s, but got %s", t, Quote(trimmed))
	default:
		return nil, fmt.Errorf("expected %s as JSON, but got %s: %w", t, Quote(trimmed), err)
	}
}

// Describe formats v for an error message: its kind, and its value if that is short.
func Describe(v Value) string {
	switch v := v.(type) {
	case string:
		return "the string " + Quote(v)
	case bool, int, float64, time.Time, time.Duration:
		if text, err := Text(v); err == nil {
			return "the " + KindName(v) + " " + text
		}
	}
	return describeKind(v)
}

func describeKind(v Value) string {
	switch name := KindName(v); name {
	case "nil", "code":
		return name
	case "int":
		return "an int"
	default:
		return "a " + name
	}
}

// KindName returns the name of v's outermost type. A record is a "map".
func KindName(v Value) string {
	switch v.(type) {
	case nil:
		return "nil"
	case bool:
		return "bool"
	case int:
		return "int"
	case float64:
		return "float"
	case string:
		return "string"
	case time.Time:
		return "time"
	case time.Duration:
		return "duration"
	case []Value:
		return "list"
	case map[string]Value:
		return "map"
	case Raw, Ident, Template:
		return "code"
	default:
		return fmt.Sprintf("Go %T", v)
	}
}

// Quote formats text for a one-line message. It is shown verbatim or omitted, since masking would not match
// a truncated or escaped secret.
func Quote(text string) string {
	if len(text) > 120 || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
		return fmt.Sprintf("(%d bytes of text)", len(text))
	}
	return `"` + text + `"`
}
