package funcs

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"
	"unicode/utf8"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

func loopFuncs() []*Func {
	newPredicateFunc := func(name, doc string, result *ir.Type) *Func {
		return newFunc(name, doc, nil, newSignature(result, newListParam(T), newPredicateParam("condition", ir.BoolType)))
	}
	return []*Func{
		newPredicateFunc("all", "Whether the condition is true for every element. True for an empty list.", ir.BoolType),
		newPredicateFunc("any", "Whether the condition is true for at least one element.", ir.BoolType),
		newPredicateFunc("none", "Whether the condition is true for no element.", ir.BoolType),
		newPredicateFunc("one", "Whether the condition is true for exactly one element.", ir.BoolType),
		newPredicateFunc("filter", "The elements for which the condition is true, in order.", ir.ListOf(T)),
		newPredicateFunc("find", "The first element for which the condition is true, or nil.", T.OrNil()),
		newPredicateFunc("findLast", "The last element for which the condition is true, or nil.", T.OrNil()),
		newPredicateFunc("findIndex", "The index of the first element for which the condition is true, or nil.", ir.IntType.OrNil()),
		newPredicateFunc("findLastIndex", "The index of the last element for which the condition is true, or nil.", ir.IntType.OrNil()),
		newFunc("map", "A list of what the expression gives for each element `#`, whose index is `#index`.", nil,
			newSignature(ir.ListOf(U), newListParam(T), newPredicateParam("each", U))),
		newFunc("reduce", "Folds a list into one value: the step gets the result so far as `#acc` and the element as `#`. "+
			"Without an initial value it starts from the first element, and an empty list is an error.", nil,
			newSignature(U, newListParam(T), newPredicateParam("step", U), newParam("initial", U)), newSignature(T, newListParam(T), newPredicateParam("step", T))),
	}
}

func listFuncs() []*Func {
	listType := ir.ListOf(T)
	direction := newOptionalParam("order", ir.EnumOf("asc", "desc"))
	return []*Func{
		markConstantCost(newFunc("len", "The number of elements of a list, entries of a map or characters of a string.", getLength,
			newSignature(ir.IntType, newListParam(T)), newSignature(ir.IntType, newParam("map", ir.MapOf(T))), newSignature(ir.IntType, newStringParam("text")))),
		markConstantCost(newFunc("first", "The first element, or nil for an empty list.",
			func(budget *Budget, args list) (value.Value, error) { return getElement(budget, list{args[0], 0}) }, newSignature(T.OrNil(), newListParam(T)))),
		markConstantCost(newFunc("last", "The last element, or nil for an empty list.",
			func(budget *Budget, args list) (value.Value, error) { return getElement(budget, list{args[0], -1}) }, newSignature(T.OrNil(), newListParam(T)))),
		markConstantCost(newFunc("get", "An element of a list or an entry of a map, or nil if there is none.", getElement,
			newSignature(T.OrNil(), newListParam(T), newIntParam("index")), newSignature(T.OrNil(), newParam("map", ir.MapOf(T)), newStringParam("key")))),
		markConstantCost(newFunc("take", "The first n elements, or all of a shorter list.", takeElements, newSignature(listType, newListParam(T), newIntParam("n")))),
		newFunc("count", "How many elements meet the condition, or how many of a list of bools are true.", countMatches,
			newSignature(ir.IntType, newListParam(T), newPredicateParam("condition", ir.BoolType)), newSignature(ir.IntType, newListParam(ir.BoolType))),
		newFunc("reverse", "The elements from last to first.", reverseList, newSignature(listType, newListParam(T))),
		newFunc("concat", "The elements of all the lists, one list after another.", concatLists,
			newSignature(listType, newListParam(T), newVariadicParam("more", listType))),
		newFunc("flatten", "The elements of nested lists, at any depth, as one list.", flattenList,
			newSignature(listType, newListParam(ir.ListOf(listType))), newSignature(listType, newListParam(listType)), newSignature(listType, newListParam(T))),
		newFunc("uniq", "The list without duplicates, keeping the first occurrence of each value.", removeDuplicates, newSignature(listType, newListParam(T))),
		newFunc("sort", "Numbers, strings, times or durations in ascending order, or descending with \"desc\".",
			func(budget *Budget, args list) (value.Value, error) {
				return sortBy(budget, list{args[0], args[0], getArgOrDefault(args, 1, "asc")})
			}, newSignature(listType, newListParam(T), direction)),
		newFunc("sortBy", "The elements in the order of their keys. Those with equal keys keep their order.", sortBy,
			newSignature(listType, newListParam(T), newPredicateParam("key", U), direction)),
		newFunc("zip", "A list of the first elements of the lists, then one of the second elements, and so on. "+
			"Lists of unequal length are an error.", zipLists,
			newSignature(ir.ListOf(listType), newListParam(T), newVariadicParam("more", listType)),
			newSignature(ir.ListOf(ir.ListOf(ir.AnyType)), newListParam(ir.AnyType), newVariadicParam("more", ir.ListOf(ir.AnyType)))),
		newFunc("chunk", "The list split into lists of `size` elements, of which the last may be shorter. "+
			"With `each`, it gives one task per batch.", chunkList, newSignature(ir.ListOf(listType), newListParam(T), newIntParam("size"))),
	}
}

func getLength(budget *Budget, args list) (value.Value, error) {
	switch v := args[0].(type) {
	case list:
		return len(v), nil
	case record:
		return len(v), nil
	default:
		return utf8.RuneCountInString(v.(string)), budget.chargeScan(v)
	}
}

func getElement(budget *Budget, args list) (value.Value, error) {
	v, _, err := Index(budget, args[0], args[1])
	return v, err
}

func takeElements(budget *Budget, args list) (value.Value, error) {
	if n := args[1].(int); n < 0 {
		return nil, fmt.Errorf("cannot take %d elements", n)
	}
	return Slice(budget, args[0], nil, args[1])
}

func countMatches(_ *Budget, args list) (value.Value, error) {
	n := 0
	for _, v := range args[len(args)-1].(list) {
		isMatch, ok := v.(bool)
		if !ok {
			return nil, fmt.Errorf("expected true or false, but got %s", value.Describe(v))
		}
		if isMatch {
			n++
		}
	}
	return n, nil
}

func reverseList(budget *Budget, args list) (value.Value, error) {
	result, err := concatLists(budget, args)
	if err == nil {
		slices.Reverse(result.(list))
	}
	return result, err
}

func concatLists(budget *Budget, args list) (value.Value, error) {
	total := 0
	for _, arg := range args {
		total += len(arg.(list))
	}
	result, err := budget.newList(total)
	if err != nil {
		return nil, err
	}
	for _, arg := range args {
		result = append(result, arg.(list)...)
	}
	return result, nil
}

func flattenList(budget *Budget, args list) (value.Value, error) {
	return budget.appendFlat(list{}, args, 0)
}

func (budget *Budget) appendFlat(result, nested list, depth int) (list, error) {
	if depth > ir.MaxNesting {
		return nil, errTooDeep
	}
	err := budget.ChargeEach(len(nested), 1, ElemBytes)
	for i := 0; err == nil && i < len(nested); i++ {
		if inner, ok := nested[i].(list); ok {
			result, err = budget.appendFlat(result, inner, depth+1)
		} else {
			result = append(result, nested[i])
		}
	}
	return result, err
}

func removeDuplicates(budget *Budget, args list) (value.Value, error) {
	input := args[0].(list)
	if err := cmp.Or(budget.ChargeSize(input), budget.ChargeEach(len(input), 8, EntryBytes)); err != nil {
		return nil, err
	}
	result := list{}
	visitedKeys := map[value.Value]bool{}
	for _, v := range input {
		key, err := computeHashKey(v)
		if err != nil {
			return nil, err
		}
		if !visitedKeys[key] {
			result = append(result, v)
			visitedKeys[key] = true
		}
	}
	return result, nil
}

// computeHashKey returns a map key that equal values share.
func computeHashKey(v value.Value) (value.Value, error) {
	type encoded string
	switch v := v.(type) {
	case nil, bool, int, string, time.Duration:
		return v, nil
	case time.Time:
		return v.UTC(), nil
	case float64:
		if integral, err := truncate(v); err == nil && v == math.Trunc(v) {
			return integral, nil
		}
		return v, nil
	default:
		data, err := value.ToJSON(v)
		return encoded(data), err
	}
}

func sortBy(budget *Budget, args list) (value.Value, error) {
	input := args[0].(list)
	keys := args[1].(list)
	sign := 1
	if getArgOrDefault(args, 2, "asc") == "desc" {
		sign = -1
	}
	if err := budget.ChargeEach(len(input), bits.Len(uint(len(input))), ElemBytes); err != nil {
		return nil, err
	}
	indexes := make([]int, len(input))
	for i := range indexes {
		indexes[i] = i
	}
	var err error
	slices.SortFunc(indexes, func(i, j int) (order int) {
		if err == nil {
			order, err = budget.compare(keys[i], keys[j])
		}
		return cmp.Or(sign*order, i-j)
	})
	result := make(list, len(input))
	for i, index := range indexes {
		result[i] = input[index]
	}
	return result, err
}

func zipLists(budget *Budget, args list) (value.Value, error) {
	n := len(args[0].(list))
	for _, arg := range args {
		if other := len(arg.(list)); other != n {
			return nil, fmt.Errorf("the lists have different lengths: %d and %d", n, other)
		}
	}
	if err := budget.ChargeEach(n, 1, (len(args)+1)*ElemBytes); err != nil {
		return nil, err
	}
	result := make(list, n)
	for i := range result {
		row := make(list, len(args))
		for j, arg := range args {
			row[j] = arg.(list)[i]
		}
		result[i] = row
	}
	return result, nil
}

func chunkList(budget *Budget, args list) (value.Value, error) {
	input := args[0].(list)
	size := args[1].(int)
	if size < 1 {
		return nil, errors.New("the size must be at least 1")
	}
	result, err := budget.newList(len(input)/size + 1)
	if err != nil {
		return nil, err
	}
	for batch := range slices.Chunk(input, size) {
		result = append(result, batch)
	}
	return result, nil
}
