package rowfile

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"time"

	"dagc/stdlib/value"
)

// Kind classifies a column's type by how its values are normalized.
type Kind int

// The kinds. A Text value is never changed. An Other value is only trimmed.
const (
	Other Kind = iota
	Text
	Integer
	Number
	Boolean
	Time
	JSON
	PostgresArray
)

// Column is a column of the destination table.
type Column struct {
	Name string
	Kind Kind
	// Type is the database's name for the column's type.
	Type string
	// IsRequired makes NULL an error.
	IsRequired bool
	// DropsOffset marks a timestamp column that stores a wall-clock time, and no instant.
	DropsOffset bool
}

var (
	// groupedNumberPattern matches a number whose separator may be a decimal mark or a thousands separator.
	groupedNumberPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`) })
	// yearLastPattern matches a date whose order of day and month depends on the locale.
	yearLastPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d{1,2}[/.-] ?\d{1,2}[/.-]`) })
)

// normalizeValue returns text as the database must receive it for column. It rejects what a database would misread.
func (r *Reader) normalizeValue(text []byte, column *Column) ([]byte, error) {
	if column.Kind != Text {
		if text = bytes.TrimSpace(text); len(text) == 0 {
			text = nil
		}
	}
	if text == nil {
		if column.IsRequired {
			return nil, errors.New("the value is missing")
		}
		return nil, nil
	}
	switch column.Kind {
	case Integer, Number:
		return r.normalizeNumber(text, column.Kind)
	case Boolean:
		return normalizeBoolean(text)
	case Time:
		if whole, _, _ := bytes.Cut(text, []byte(".")); len(whole) == 5 && containsOnlyDigits(whole) {
			return nil, fmt.Errorf("%s is a spreadsheet's serial date; write it as YYYY-MM-DD", value.Quote(string(text)))
		}
		if isISO := len(text) > 4 && text[4] == '-' && text[2] >= '0'; !isISO && yearLastPattern().Match(text) {
			return nil, fmt.Errorf("the date %s depends on the locale; write it as YYYY-MM-DD", value.Quote(string(text)))
		}
		if r.options.ValidateTimes && !isSQLiteTime(text) {
			return nil, fmt.Errorf("%s is not a valid date; write it as YYYY-MM-DD", value.Quote(string(text)))
		}
		if column.DropsOffset && hasZoneSuffix(text) {
			return convertToWallClock(string(text), r.options.Location)
		}
	}
	return text, checkEncoding(text)
}

// normalizeBoolean returns 1 or 0 for a word. An integer is unchanged, since MySQL and SQLite store any in a boolean.
func normalizeBoolean(text []byte) ([]byte, error) {
	if isInteger(text) {
		return text, nil
	}
	switch string(bytes.ToLower(text)) {
	case "true", "t", "yes", "y", "on":
		return []byte("1"), nil
	case "false", "f", "no", "n", "off":
		return []byte("0"), nil
	}
	return nil, fmt.Errorf("%s is not a boolean; write true or false", value.Quote(string(text)))
}

// isSQLiteTime reports whether text starts with a valid ISO date, or is a Unix time or a Julian day.
func isSQLiteTime(text []byte) bool {
	if whole, fraction, _ := bytes.Cut(text, []byte(".")); isInteger(whole) && containsOnlyDigits(fraction) {
		return true
	}
	_, err := time.Parse(time.DateOnly, string(text[:min(len(text), len(time.DateOnly))]))
	return err == nil
}

func (r *Reader) normalizeNumber(text []byte, kind Kind) ([]byte, error) {
	if isInteger(text) {
		return text, nil
	}
	mark := r.options.DecimalMark
	if mark == "" && r.allowsDecimalComma && groupedNumberPattern().Match(text) {
		return nil, fmt.Errorf("the number %q is ambiguous; set `decimal_mark` to \".\" or \",\"", text)
	}
	number := text
	switch {
	case mark == ",":
		if bytes.Contains(text, []byte(".")) {
			return nil, fmt.Errorf("the number %s has a point, but `decimal_mark` is \",\"", value.Quote(string(text)))
		}
		fallthrough
	case mark == "" && r.allowsDecimalComma:
		number = bytes.Replace(text, []byte(","), []byte("."), 1)
	}
	whole, fraction, _ := bytes.Cut(number, []byte("."))
	isDecimal := isInteger(whole) && containsOnlyDigits(fraction)
	if kind == Integer {
		if !isDecimal || len(bytes.Trim(fraction, "0")) > 0 {
			return nil, fmt.Errorf("%s is not an integer", value.Quote(string(text)))
		}
		return whole, nil
	}
	if !isDecimal {
		// ParseFloat also accepts Go's hexadecimal form and digit separators, which SQLite would store as text.
		_, err := strconv.ParseFloat(string(number), 64)
		if errors.Is(err, strconv.ErrSyntax) || bytes.ContainsAny(number, "xX_") {
			return nil, fmt.Errorf("%s is not a number; it can have no unit or thousands separator, and `decimal_mark` "+
				"selects a decimal comma", value.Quote(string(text)))
		}
	}
	return number, nil
}

func isInteger(text []byte) bool {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	}
	return len(text) > 0 && containsOnlyDigits(text)
}

func containsOnlyDigits(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return true
}

// appendArrayLiteral appends the JSON value encoded as a PostgreSQL array, or as an element of one.
func appendArrayLiteral(literal, encoded []byte) (_ []byte, err error) {
	switch encoded[0] {
	case 'n':
		return append(literal, "NULL"...), nil
	case '"':
		if encoded, err = jsontext.AppendUnquote(nil, encoded); err != nil {
			return nil, err
		}
	case '[':
		var elements []jsontext.Value
		if err := json.Unmarshal(encoded, &elements); err != nil {
			return nil, err
		}
		literal = append(literal, '{')
		for i, element := range elements {
			if i > 0 {
				literal = append(literal, ',')
			}
			if literal, err = appendArrayLiteral(literal, element); err != nil {
				return nil, err
			}
		}
		return append(literal, '}'), nil
	}
	literal = append(literal, '"')
	for _, c := range encoded {
		if c == '"' || c == '\\' {
			literal = append(literal, '\\')
		}
		literal = append(literal, c)
	}
	return append(literal, '"'), nil
}
