package funcs

import (
	"fmt"
	"unicode/utf8"

	"dagc/stdlib/value"
)

// Index returns the entry of a map, element of a list or character of a string at key. A negative index
// counts from the end. If container is nil, found is false.
func Index(budget *Budget, container, key value.Value) (_ value.Value, found bool, _ error) {
	name, isName := key.(string)
	i, isInt := key.(int)
	switch x := container.(type) {
	case nil:
		return nil, false, nil
	case record:
		if isName {
			entry, found := x[name]
			return entry, found, budget.chargeScan(key)
		}
	case list:
		if isInt && i < len(x) && i >= -len(x) {
			return x[(i+len(x))%len(x)], true, nil
		}
		if isInt {
			return nil, false, nil
		}
	case string:
		if isInt {
			var to value.Value
			if i != -1 {
				to = i + 1
			}
			char, err := Slice(budget, container, key, to)
			if count := utf8.RuneCountInString(x); i >= count || i < -count {
				return nil, false, err
			}
			return char, true, err
		}
	}
	if isName {
		return nil, false, fmt.Errorf("%s has no field `%s`", value.KindName(container), name)
	}
	return nil, false, fmt.Errorf("%s cannot be indexed by %s", value.KindName(container), value.KindName(key))
}

// Slice returns sequence[from:to] of a list, or of a string's characters. A nil bound is the start or the
// end, and an out-of-range bound is clamped.
func Slice(budget *Budget, sequence, from, to value.Value) (value.Value, error) {
	switch x := sequence.(type) {
	case list:
		start, end, err := resolveBounds(len(x), from, to)
		return x[start:end:end], err
	case string:
		if err := budget.Charge(len(x)/4, 0); err != nil {
			return nil, err
		}
		start, end, err := resolveBounds(utf8.RuneCountInString(x), from, to)
		remainder := x[findByteOffset(x, start):]
		return remainder[:findByteOffset(remainder, end-start)], err
	default:
		return nil, fmt.Errorf("%s cannot be sliced", value.KindName(sequence))
	}
}

func resolveBounds(length int, from, to value.Value) (start, end int, _ error) {
	indexes := [2]int{0, length}
	for i, bound := range [2]value.Value{from, to} {
		switch n := bound.(type) {
		case nil:
		case int:
			if n < 0 {
				n += length
			}
			indexes[i] = min(max(n, 0), length)
		default:
			return 0, 0, fmt.Errorf("the bounds of a slice are ints, not %s", value.KindName(bound))
		}
	}
	return min(indexes[0], indexes[1]), indexes[1], nil
}

func findByteOffset(s string, chars int) int {
	for offset := range s {
		if chars == 0 {
			return offset
		}
		chars--
	}
	return len(s)
}
