package funcs

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// compare orders two numbers, strings, times or durations.
func (budget *Budget) compare(a, b value.Value) (int, error) {
	if order, ok := compareScalars(a, b); ok {
		return order, budget.chargeScan(a)
	}
	return 0, fmt.Errorf("cannot compare %s with %s", value.KindName(a), value.KindName(b))
}

func compareScalars(a, b value.Value) (int, bool) {
	switch x := a.(type) {
	case int:
		if y, ok := b.(float64); ok {
			return -compareMixed(y, x), true
		}
		y, ok := b.(int)
		return cmp.Compare(x, y), ok
	case float64:
		if y, ok := b.(int); ok {
			return compareMixed(x, y), true
		}
		y, ok := b.(float64)
		return cmp.Compare(x, y), ok
	case string:
		y, ok := b.(string)
		return strings.Compare(x, y), ok
	case time.Time:
		y, ok := b.(time.Time)
		return x.Compare(y), ok
	case time.Duration:
		y, ok := b.(time.Duration)
		return cmp.Compare(x, y), ok
	default:
		return 0, false
	}
}

// compareMixed compares f with n exactly, even if n is not representable as a float.
func compareMixed(f float64, n int) int {
	if f != float64(n) {
		return cmp.Compare(f, float64(n))
	}
	if integral, err := truncate(f); err == nil {
		return cmp.Compare(integral, n)
	}
	return 1
}

func (budget *Budget) equal(a, b value.Value, depth int) (bool, error) {
	if depth > ir.MaxNesting {
		return false, errTooDeep
	}
	switch x := a.(type) {
	case nil, bool:
		return a == b, nil
	case string:
		y, ok := b.(string)
		if !ok || len(x) != len(y) {
			return false, nil
		}
		return x == y, budget.Charge(len(x)/(4*bytesPerStep), 0)
	case list:
		y, isEqual := b.(list)
		if !isEqual || len(x) != len(y) {
			return false, nil
		}
		err := budget.chargeScan(a)
		for i := 0; isEqual && err == nil && i < len(x); i++ {
			isEqual, err = budget.equal(x[i], y[i], depth+1)
		}
		return isEqual, err
	case record:
		y, isEqual := b.(record)
		if !isEqual || len(x) != len(y) {
			return false, nil
		}
		for key, entry := range x {
			other, present := y[key]
			if err := budget.Charge(4+len(key)/bytesPerStep, 0); !present || err != nil {
				return false, err
			}
			if isEqual, err := budget.equal(entry, other, depth+1); !isEqual || err != nil {
				return false, err
			}
		}
		return true, nil
	default:
		order, ok := compareScalars(a, b)
		return ok && order == 0, nil
	}
}

func (budget *Budget) containsElement(a, b value.Value) (bool, error) {
	switch container := b.(type) {
	case nil:
		return false, nil
	case list:
		for i, elem := range container {
			if isEqual, err := budget.equal(a, elem, 0); isEqual || err != nil {
				return isEqual, cmp.Or(err, budget.Charge(i, 0))
			}
		}
		return false, budget.chargeScan(b)
	case record:
		if key, ok := a.(string); ok {
			_, present := container[key]
			return present, budget.chargeScan(a)
		}
	}
	return false, errOperandTypes
}
