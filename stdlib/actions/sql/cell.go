package sql

import (
	"errors"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// A session returns each cell as a value.Value or as one of these types, whose conversion depends on the declared type.
type (
	decimal  string
	jsonText string
	// zonedText is text that, as a time of day without an offset, is in location instead of the dag's timezone.
	zonedText struct {
		text     string
		location *time.Location
	}
)

// convertCell converts cell to t where SQL has its own representation of t. Other cells are left to value.Convert.
func convertCell(cell value.Value, t *ir.Type) (value.Value, error) {
	expectsText := t.Kind == ir.KindString || t.Kind == ir.KindSecret || t.Kind == ir.KindEnum
	if t.Kind == ir.KindDuration {
		if d, ok := parseDuration(cell); ok {
			return d, nil
		}
	}
	switch c := cell.(type) {
	case zonedText:
		if t.Kind == ir.KindTime {
			return parseTime(c), nil
		}
		return convertCell(c.text, t)
	case string:
		if !utf8.ValidString(c) {
			return nil, errors.New("it contains binary data that is not UTF-8; select it as hex or base64")
		}
		if t.Kind == ir.KindList || t.Kind == ir.KindMap || t.Kind == ir.KindRecord {
			return value.FromJSON([]byte(c))
		}
	case jsonText:
		v, err := value.FromJSON([]byte(c))
		if _, isString := v.(string); expectsText && !isString {
			return string(c), nil
		}
		return v, err
	case decimal:
		if expectsText {
			return string(c), nil
		}
		return convertCell(c.toNumber(t), t)
	case []value.Value:
		return convertArray(c, t)
	case int, float64, bool:
		if expectsText {
			return value.Text(c)
		}
		if t.Kind == ir.KindBool && (c == 0 || c == 1) {
			return c == 1, nil
		}
	}
	return cell, nil
}

func convertArray(cells []value.Value, t *ir.Type) (_ value.Value, err error) {
	elemType := ir.AnyType
	if t.Kind == ir.KindList {
		elemType = t.Elem
	}
	for i := range cells {
		if cells[i], err = convertCell(cells[i], elemType); err != nil {
			return nil, err
		}
	}
	return cells, nil
}

// parseTime returns cell as a time. A date, which starts in the dag's timezone, and invalid text are returned as
// strings for value.Convert to parse or reject.
func parseTime(cell zonedText) value.Value {
	_, isDate := value.ParseDate(cell.text, cell.location)
	parsed, err := value.ParseTime(cell.text, cell.location)
	if isDate || err != nil {
		return cell.text
	}
	return parsed
}

// toNumber returns d as an int or a float, or as a string if a float would round it and t is not float.
func (d decimal) toNumber(t *ir.Type) value.Value {
	exact, ok := new(big.Rat).SetString(string(d))
	if !ok {
		return string(d)
	}
	if exact.IsInt() && exact.Num().IsInt64() && (t.Kind == ir.KindInt || !strings.Contains(string(d), ".")) {
		return int(exact.Num().Int64())
	}
	rounded, _ := exact.Float64()
	roundTripped, ok := new(big.Rat).SetString(strconv.FormatFloat(rounded, 'g', -1, 64))
	if t.Kind == ir.KindFloat || ok && roundTripped.Cmp(exact) == 0 {
		return rounded
	}
	return string(d)
}

// isTruthy reports whether cell makes a sensor ready.
func isTruthy(cell value.Value) bool {
	switch c := cell.(type) {
	case zonedText:
		return isTruthy(c.text)
	case decimal:
		return strings.Trim(string(c), "-0.") != ""
	case []value.Value:
		return len(c) > 0
	}
	falsy := []value.Value{nil, false, 0, 0.0, "", "0", jsonText("false"), jsonText("null"), jsonText("0")}
	return !slices.Contains(falsy, cell)
}
