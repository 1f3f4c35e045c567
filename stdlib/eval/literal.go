package eval

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// ConstExpr returns an expression that evaluates to v: a Value if JSON represents v exactly, and otherwise
// Code.
func ConstExpr(v value.Value) ir.Expr {
	if isJSONRepresentable(v) {
		if data, err := value.ToJSON(v); err == nil {
			return ir.Expr{Value: data}
		}
	}
	return ir.Expr{Code: Literal(v)}
}

func isJSONRepresentable(v value.Value) bool {
	switch v := v.(type) {
	case nil, bool, int, float64, string:
		return true
	case []value.Value:
		return !slices.ContainsFunc(v, func(elem value.Value) bool { return !isJSONRepresentable(elem) })
	case map[string]value.Value:
		for _, entry := range v {
			if !isJSONRepresentable(entry) {
				return false
			}
		}
		return true
	default:
		return false
	}
}

// Literal formats v as code that is valid as the operand of any operator.
func Literal(v value.Value) string {
	var w literalWriter
	w.writeValue(v)
	return w.String()
}

type literalWriter struct{ strings.Builder }

func (w *literalWriter) writeValue(v value.Value) {
	switch v := v.(type) {
	case nil:
		w.WriteString("nil")
	case string:
		w.WriteString(strconv.Quote(v))
	case time.Time:
		w.writeSequence("date(", ")", formatTime(v))
	case time.Duration:
		w.writeSequence("duration(", ")", ir.Duration(v).String())
	case value.Raw:
		w.writeSequence("raw(", ")", string(v))
	case value.Ident:
		parts := make([]value.Value, len(v))
		for i, part := range v {
			parts[i] = part
		}
		w.writeSequence("ident(", ")", parts...)
	case value.Template:
		parts := []value.Value{v.Text[0]}
		for i, interpolation := range v.Interpolations {
			parts = append(parts, interpolation, v.Text[i+1])
		}
		w.writeSequence("sql(", ")", parts...)
	case []value.Value:
		w.writeSequence("[", "]", v...)
	case map[string]value.Value:
		w.writeRecord(v)
	default:
		w.writeScalar(v)
	}
}

func formatTime(t time.Time) string {
	if text, err := value.Text(t); err == nil {
		return text
	}
	return t.String() // Out of range; date() reports the error.
}

func (w *literalWriter) writeScalar(v value.Value) {
	text, err := value.Text(v)
	switch {
	case err != nil:
		w.WriteString(`float("nan")`) // No code produces this value; evaluating this reports the error.
	case v == math.MinInt:
		w.WriteString("(-9223372036854775807 - 1)")
	case text[0] == '-':
		w.WriteString("(" + text + ")")
	default:
		w.WriteString(text)
	}
}

func (w *literalWriter) writeSequence(open, end string, values ...value.Value) {
	w.WriteString(open)
	for i, v := range values {
		if i > 0 {
			w.WriteString(", ")
		}
		w.writeValue(v)
	}
	w.WriteString(end)
}

func (w *literalWriter) writeRecord(m map[string]value.Value) {
	w.WriteString("{")
	for i, key := range value.Keys(m) {
		if i > 0 {
			w.WriteString(", ")
		}
		w.WriteString(strconv.Quote(key) + ": ")
		w.writeValue(m[key])
	}
	w.WriteString("}")
}
