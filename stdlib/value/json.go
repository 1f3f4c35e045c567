package value

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"dagc/spec/ir"
)

var errTooDeep = fmt.Errorf("the value is nested more than %d levels deep", ir.MaxNesting)

// SyntaxError describes the position and cause of invalid JSON.
type SyntaxError struct {
	// Offset is the number of bytes before the error.
	Offset int
	Reason string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON at byte %d: %s", e.Offset+1, e.Reason)
}

// lenientOptions matches Python and JavaScript: the last duplicate key takes precedence, and an unpaired
// escaped surrogate becomes U+FFFD.
var lenientOptions = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// FromJSON decodes one JSON value. A number with a fraction or an exponent is a float, and any other is an
// exact int. An integer that overflows 64 bits is an error, unless a float formats to exactly those digits,
// as when JavaScript encodes 1e20.
func FromJSON(data []byte) (Value, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) {
		return nil, errors.New("invalid JSON: the text is not UTF-8")
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), lenientOptions...)
	v, err := readJSON(decoder)
	switch syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err); {
	case errors.Is(err, io.EOF):
		return nil, errors.New("invalid JSON: the text is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, &SyntaxError{len(data), "the text ends in the middle of a value"}
	case isSyntax:
		return nil, &SyntaxError{int(syntax.ByteOffset), syntax.Err.Error()}
	case err != nil:
		return nil, err
	}
	if remainder := bytes.TrimLeft(data[decoder.InputOffset():], " \t\r\n"); len(remainder) > 0 {
		return nil, &SyntaxError{len(data) - len(remainder), "more text follows the value"}
	}
	return v, nil
}

func readJSON(decoder *jsontext.Decoder) (Value, error) {
	if decoder.StackDepth() > ir.MaxNesting {
		return nil, errTooDeep
	}
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case jsontext.KindNull:
		return nil, nil
	case jsontext.KindString:
		return token.String(), nil
	case jsontext.KindNumber:
		return readNumber(token.String())
	case jsontext.KindBeginArray:
		return readList(decoder)
	case jsontext.KindBeginObject:
		return readMap(decoder)
	default:
		return token.Bool(), nil
	}
}

func readList(decoder *jsontext.Decoder) (Value, error) {
	list := []Value{}
	for decoder.PeekKind() != jsontext.KindEndArray {
		elem, err := readJSON(decoder)
		if err != nil {
			return nil, err
		}
		list = append(list, elem)
	}
	_, err := decoder.ReadToken()
	return list, err
}

func readMap(decoder *jsontext.Decoder) (Value, error) {
	entries := map[string]Value{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == jsontext.KindEndObject {
			return entries, err
		}
		key := token.String()
		if entries[key], err = readJSON(decoder); err != nil {
			return nil, err
		}
	}
}

func readNumber(text string) (Value, error) {
	if !strings.Contains(text, ".") {
		if n, err := strconv.Atoi(text); err == nil {
			return n, nil
		}
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %.40s is too large for a float", text)
	}
	if !strings.ContainsAny(text, ".eE") && strconv.FormatFloat(f, 'f', -1, 64) != text {
		return nil, fmt.Errorf("the whole number %.40s does not fit in 64 bits, and would lose digits; pass it as a string", text)
	}
	return f, nil
}

// ToJSON writes v compactly, with sorted keys, so that equal values give equal
// bytes. A float keeps a fraction or an exponent, a time is RFC 3339, and a
// duration is written as in the language.
func ToJSON(v Value) ([]byte, error) { return appendJSON(nil, v, 0) }

func appendJSON(out []byte, v Value, depth int) (_ []byte, err error) {
	if depth > ir.MaxNesting {
		return nil, errTooDeep
	}
	switch v := v.(type) {
	case nil:
		return append(out, "null"...), nil
	case bool:
		return strconv.AppendBool(out, v), nil
	case int:
		return strconv.AppendInt(out, int64(v), 10), nil
	case float64:
		return appendFloat(out, v)
	case string:
		return appendString(out, v)
	case time.Time, time.Duration:
		text, err := Text(v)
		if err != nil {
			return nil, err
		}
		return appendString(out, text)
	case []Value:
		out = append(out, '[')
		for i, elem := range v {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendJSON(out, elem, depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case map[string]Value:
		out = append(out, '{')
		for i, key := range Keys(v) {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = appendString(out, key); err != nil {
				return nil, err
			}
			if out, err = appendJSON(append(out, ':'), v[key], depth+1); err != nil {
				return nil, err
			}
		}
		return append(out, '}'), nil
	default:
		return nil, fmt.Errorf("%s cannot be written as JSON", Describe(v))
	}
}

// Keys returns the keys of m, sorted.
func Keys(m map[string]Value) []string {
	keys := make([]string, 0, len(m))
	for key := range m {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

func appendFloat(out []byte, f float64) ([]byte, error) {
	size := math.Abs(f)
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return nil, fmt.Errorf("%v is not a finite number", f)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(out, f, 'e', -1, 64), nil
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(out, f, 'f', -1, 64), ".0"...), nil
	default:
		return strconv.AppendFloat(out, f, 'f', -1, 64), nil
	}
}

func appendString(out []byte, s string) ([]byte, error) {
	out, err := jsontext.AppendQuote(out, s)
	if err != nil {
		return nil, errors.New("a string is not valid UTF-8")
	}
	return out, nil
}
