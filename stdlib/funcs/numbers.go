package funcs

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

var errEmptyList = errors.New("the list is empty")

func numberFuncs() []*Func {
	i, f := ir.IntType, ir.FloatType
	floatSignature := newSignature(f, newParam("x", f))
	extremumSignatures := []Signature{
		newSignature(T, newListParam(T)), newSignature(i, newIntParam("x"), newVariadicParam("more", i)), newSignature(f, newParam("x", f), newVariadicParam("more", f)),
		newSignature(T, newParam("x", T), newVariadicParam("more", T)),
	}
	newBitwiseFunc := func(name, doc string, op func(a, b int) int) *Func {
		return newFunc(name, doc, adaptBinary(op), newSignature(i, newIntParam("a"), newIntParam("b")))
	}
	newShiftFunc := func(name, doc string, op func(x, bitCount int) int) *Func {
		return newFunc(name, doc, func(_ *Budget, args list) (value.Value, error) {
			if args[1].(int) < 0 {
				return nil, errors.New("the shift count is negative")
			}
			return op(args[0].(int), args[1].(int)), nil
		}, newSignature(i, newIntParam("x"), newIntParam("places")))
	}
	return []*Func{
		newFunc("abs", "The number or duration without its sign.", computeAbs,
			newSignature(i, newIntParam("x")), floatSignature, newSignature(ir.DurationType, newParam("x", ir.DurationType))),
		newFunc("ceil", "Rounds up to a whole float.", adaptUnary(math.Ceil), floatSignature),
		newFunc("floor", "Rounds down to a whole float.", adaptUnary(math.Floor), floatSignature),
		newFunc("round", "Rounds to a whole float, or to that many decimal places. Halves go away from zero.", roundNumber,
			newSignature(f, newParam("x", f), newOptionalParam("places", i))),
		newFunc("log2", "The logarithm to base 2.", adaptUnary(math.Log2), floatSignature),
		newFunc("int", "The int parsed from a string, or a number without its fraction.", toInt,
			newSignature(i, newIntParam("x")), newSignature(i, newParam("x", f)), newSignature(i, newStringParam("text"))),
		newFunc("float", "The float parsed from a string, or a number as a float.", toFloat, floatSignature, newSignature(f, newStringParam("text"))),
		newFunc("max", "The greatest of some numbers, strings, times or durations. An empty list is an error.",
			newExtremumFunc(1), extremumSignatures...),
		newFunc("min", "The least of some numbers, strings, times or durations. An empty list is an error.",
			newExtremumFunc(-1), extremumSignatures...),
		newFunc("sum", "The total of a list of numbers, or of what an expression gives for each element.", computeSum,
			newSignature(i, newListParam(i)), newSignature(f, newListParam(f)), newSignature(i, newListParam(T), newPredicateParam("each", i)), newSignature(f, newListParam(T), newPredicateParam("each", f))),
		newFunc("mean", "The average. An empty list is an error.", computeMean, newSignature(f, newListParam(f))),
		newFunc("median", "The middle number, or the average of the two in the middle. An empty list is an error.",
			computeMedian, newSignature(f, newListParam(f))),
		newBitwiseFunc("bitand", "The bits set in both ints.", func(a, b int) int { return a & b }),
		newBitwiseFunc("bitor", "The bits set in either int.", func(a, b int) int { return a | b }),
		newBitwiseFunc("bitxor", "The bits set in just one of the ints.", func(a, b int) int { return a ^ b }),
		newBitwiseFunc("bitnand", "The bits set in a and not in b.", func(a, b int) int { return a &^ b }),
		newFunc("bitnot", "The int with every bit flipped.", adaptUnary(func(x int) int { return ^x }), newSignature(i, newIntParam("x"))),
		newShiftFunc("bitshl", "Shifts bits left, dropping those that leave.", func(x, n int) int { return x << n }),
		newShiftFunc("bitshr", "Shifts bits right, keeping the sign.", func(x, n int) int { return x >> n }),
		newShiftFunc("bitushr", "Shifts bits right, filling with zeros.", func(x, n int) int { return int(uint(x) >> n) }),
	}
}

func computeAbs(budget *Budget, args list) (value.Value, error) {
	if sign, isNumber := compareScalars(args[0], 0); isNumber && sign >= 0 {
		return args[0], nil
	}
	negated, err := Negate(args[0])
	if err != nil {
		return nil, err
	}
	return newExtremumFunc(1)(budget, list{args[0], negated})
}

func roundNumber(_ *Budget, args list) (value.Value, error) {
	x := args[0].(float64)
	decimals := getArgOrDefault(args, 1, 0)
	scale := math.Pow10(max(decimals, -decimals))
	switch {
	case decimals < 0:
		return math.Round(x/scale) * scale, nil
	case math.Abs(x*scale) < 1<<53:
		return math.Round(x*scale) / scale, nil
	default:
		return x, nil
	}
}

func toInt(_ *Budget, args list) (value.Value, error) {
	switch v := args[0].(type) {
	case float64:
		return truncate(v)
	case string:
		n, err := strconv.Atoi(strings.TrimSpace(v))
		if err != nil {
			return nil, fmt.Errorf("%s is not a 64-bit integer", value.Describe(v))
		}
		return n, nil
	default:
		return v, nil
	}
}

func toFloat(_ *Budget, args list) (value.Value, error) {
	text, isString := args[0].(string)
	if !isString {
		return args[0], nil
	}
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return nil, fmt.Errorf("%s is not a number", value.Describe(text))
	}
	return f, nil
}

func newExtremumFunc(sign int) func(*Budget, list) (value.Value, error) {
	return func(budget *Budget, args list) (value.Value, error) {
		if elements, isList := args[0].(list); isList && len(args) == 1 {
			args = elements
		}
		if len(args) == 0 {
			return nil, errEmptyList
		}
		extremum := args[0]
		for _, v := range args {
			order, err := budget.compare(v, extremum)
			if err != nil {
				return nil, err
			}
			if order == sign {
				extremum = v
			}
		}
		return extremum, nil
	}
}

func computeSum(budget *Budget, args list) (value.Value, error) {
	return budget.addNumbers(0, args[len(args)-1].(list))
}

func (budget *Budget) addNumbers(total value.Value, numbers list) (_ value.Value, err error) {
	for _, v := range numbers {
		if _, isNumber := asFloat(v); !isNumber {
			return nil, fmt.Errorf("expected numbers, but got %s", value.Describe(v))
		}
		if total, err = budget.applyArithmetic("+", total, v); err != nil {
			return nil, err
		}
	}
	return total, nil
}

func computeMean(budget *Budget, args list) (value.Value, error) {
	numbers := args[0].(list)
	if len(numbers) == 0 {
		return nil, errEmptyList
	}
	total, err := budget.addNumbers(0.0, numbers)
	if err != nil {
		return nil, err
	}
	return total.(float64) / float64(len(numbers)), nil
}

func computeMedian(budget *Budget, args list) (value.Value, error) {
	sortedList, err := sortBy(budget, list{args[0], args[0]})
	if err != nil {
		return nil, err
	}
	numbers := sortedList.(list)
	skipCount := max(len(numbers)-1, 0) / 2
	return computeMean(budget, list{numbers[skipCount : len(numbers)-skipCount]})
}
