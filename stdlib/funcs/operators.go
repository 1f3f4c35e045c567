package funcs

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"dagc/stdlib/value"
)

var (
	errOperandTypes     = errors.New("the operand types are not supported")
	errDivisionByZero   = errors.New("division by zero")
	errDurationOverflow = errors.New("the result is longer than 292 years")
)

// ApplyOperator applies a binary operator other than `&&`, `||` and `??`.
func ApplyOperator(budget *Budget, op string, a, b value.Value) (result value.Value, err error) {
	switch op {
	case "==", "!=":
		isEqual, err := budget.equal(a, b, 0)
		return isEqual == (op == "=="), err
	case "<", "<=", ">", ">=":
		order, err := budget.compare(a, b)
		return order < 0 && op[0] == '<' || order > 0 && op[0] == '>' || order == 0 && len(op) == 2, err
	case "in":
		result, err = budget.containsElement(a, b)
	case "..":
		result, err = budget.buildRange(a, b)
	case "contains", "startsWith", "endsWith", "matches":
		result, err = budget.matchString(op, a, b)
	default:
		result, err = budget.applyArithmetic(op, a, b)
	}
	if errors.Is(err, errOperandTypes) {
		return nil, fmt.Errorf("`%s` cannot take %s and %s", op, value.KindName(a), value.KindName(b))
	}
	return result, err
}

// Negate applies the unary minus.
func Negate(v value.Value) (value.Value, error) {
	switch v := v.(type) {
	case int:
		return applyIntArithmetic("-", 0, v)
	case float64:
		return -v, nil
	case time.Duration:
		return applyDurationArithmetic("-", 0, int(v))
	default:
		return nil, fmt.Errorf("`-` cannot take %s", value.KindName(v))
	}
}

func asFloat(v value.Value) (float64, bool) {
	if n, ok := v.(int); ok {
		return float64(n), true
	}
	f, ok := v.(float64)
	return f, ok
}

func (budget *Budget) applyArithmetic(op string, a, b value.Value) (value.Value, error) {
	switch x := a.(type) {
	case string:
		if y, ok := b.(string); ok && op == "+" {
			if err := budget.Charge(0, len(x)+len(y)); err != nil {
				return nil, err
			}
			return x + y, nil
		}
	case time.Time:
		return budget.applyTimeArithmetic(op, x, b)
	case time.Duration:
		return budget.applyDurationOperator(op, x, b)
	case int:
		if y, ok := b.(int); ok && (op == "+" || op == "-" || op == "*" || op == "%") {
			return applyIntArithmetic(op, x, y)
		}
	}
	x, isNumber := asFloat(a)
	if d, ok := b.(time.Duration); ok && isNumber && op == "*" {
		return budget.applyDurationOperator(op, d, a)
	}
	if y, ok := asFloat(b); ok && isNumber {
		return budget.applyFloatArithmetic(op, x, y)
	}
	return nil, errOperandTypes
}

func applyIntArithmetic(op string, x, y int) (int, error) {
	var result int
	var isInRange bool
	switch op {
	case "+":
		result = x + y
		isInRange = result > x == (y > 0)
	case "-":
		result = x - y
		isInRange = result < x == (y > 0)
	case "*":
		result = x * y
		isInRange = x == 0 || result/x == y && (x != -1 || y != math.MinInt)
	default:
		if y == 0 {
			return 0, errDivisionByZero
		}
		return x % y, nil
	}
	if !isInRange {
		return 0, errOverflow
	}
	return result, nil
}

func (budget *Budget) applyFloatArithmetic(op string, x, y float64) (value.Value, error) {
	switch op {
	case "+":
		return budget.normalizeResult(x + y)
	case "-":
		return budget.normalizeResult(x - y)
	case "*":
		return budget.normalizeResult(x * y)
	case "/":
		if y == 0 {
			return nil, errDivisionByZero
		}
		return budget.normalizeResult(x / y)
	case "**", "^":
		return budget.normalizeResult(math.Pow(x, y))
	default:
		return nil, errOperandTypes
	}
}

func (budget *Budget) applyTimeArithmetic(op string, t time.Time, b value.Value) (value.Value, error) {
	switch y := b.(type) {
	case time.Duration:
		if op == "+" {
			return budget.normalizeResult(t.Add(y))
		}
		if op == "-" {
			return budget.normalizeResult(t.Add(-(y / 2)).Add(y/2 - y)) // Negating the minimum duration would overflow.
		}
	case time.Time:
		if op == "-" {
			if d := t.Sub(y); y.Add(d).Equal(t) {
				return d, nil
			}
			return nil, errDurationOverflow
		}
	}
	return nil, errOperandTypes
}

func applyDurationArithmetic(op string, d time.Duration, y int) (value.Value, error) {
	nanos, err := applyIntArithmetic(op, int(d), y)
	if errors.Is(err, errOverflow) {
		return nil, errDurationOverflow
	}
	return time.Duration(nanos), err
}

func (budget *Budget) applyDurationOperator(op string, d time.Duration, b value.Value) (value.Value, error) {
	switch y := b.(type) {
	case time.Time:
		if op == "+" {
			return budget.applyTimeArithmetic(op, y, d)
		}
	case time.Duration:
		if op == "+" || op == "-" {
			return applyDurationArithmetic(op, d, int(y))
		}
		if op == "/" {
			return budget.applyFloatArithmetic(op, float64(d), float64(y))
		}
	case int:
		if op == "*" {
			return applyDurationArithmetic(op, d, y)
		}
	}
	factor, isNumber := asFloat(b)
	if !isNumber || op != "*" && op != "/" {
		return nil, errOperandTypes
	}
	scaled, err := budget.applyFloatArithmetic(op, float64(d), factor)
	if err != nil {
		return nil, err
	}
	nanos, err := truncate(math.Round(scaled.(float64)))
	if err != nil {
		return nil, errDurationOverflow
	}
	return time.Duration(nanos), nil
}

func truncate(f float64) (int, error) {
	if f < math.MinInt || f >= math.MaxInt {
		return 0, errOverflow
	}
	return int(f), nil
}

func (budget *Budget) buildRange(a, b value.Value) (value.Value, error) {
	start, isStartInt := a.(int)
	end, isEndInt := b.(int)
	if !isStartInt || !isEndInt {
		return nil, errOperandTypes
	}
	if end < start {
		return list{}, nil
	}
	result, err := budget.newList(int(min(uint(end-start), MaxSteps)) + 1)
	for i := range cap(result) {
		result = append(result, start+i)
	}
	return result, err
}

func (budget *Budget) matchString(op string, a, b value.Value) (bool, error) {
	text, textOK := a.(string)
	part, partOK := b.(string)
	switch {
	case !textOK || !partOK:
		return false, errOperandTypes
	case op == "startsWith":
		return strings.HasPrefix(text, part), budget.chargeScan(b)
	case op == "endsWith":
		return strings.HasSuffix(text, part), budget.chargeScan(b)
	case op == "contains":
		return strings.Contains(text, part), budget.chargeScan(a, b)
	}
	p, err := budget.loadPattern(part, text)
	return err == nil && p.MatchString(text), err
}
