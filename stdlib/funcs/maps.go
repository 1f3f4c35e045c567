package funcs

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

func mapFuncs() []*Func {
	mapType := ir.MapOf(T)
	anyMapType := ir.MapOf(ir.AnyType)
	pairs := ir.ListOf(ir.ListOf(ir.AnyType))
	entries := newParam("map", mapType)
	return []*Func{
		newFunc("keys", "The keys of a map, sorted.",
			adaptEntryMapper(func(key string, _ value.Value) value.Value { return key }), newSignature(ir.ListOf(ir.StringType), entries)),
		newFunc("values", "The values of a map, in the order of their sorted keys.",
			adaptEntryMapper(func(_ string, v value.Value) value.Value { return v }), newSignature(ir.ListOf(T), entries)),
		newFunc("toPairs", "A `[key, value]` list for each entry of a map, sorted by key.",
			adaptEntryMapper(func(key string, v value.Value) value.Value { return list{key, v} }), newSignature(pairs, entries)),
		newFunc("fromPairs", "The map that a list of `[key, value]` lists describes. A later pair replaces an earlier one.",
			fromPairs, newSignature(anyMapType, newParam("pairs", pairs))),
		newFunc("merge", "One map with the entries of all. For a duplicate key, the later map takes precedence.", mergeMaps,
			newSignature(mapType, entries, newVariadicParam("more", mapType)), newSignature(anyMapType, newParam("map", anyMapType), newVariadicParam("more", anyMapType))),
		newFunc("groupBy", "A map from each key, as text, to the elements that have it.", groupBy,
			newSignature(ir.MapOf(ir.ListOf(T)), newListParam(T), newPredicateParam("key", U))),
	}
}

func adaptEntryMapper(mapEntry func(string, value.Value) value.Value) func(*Budget, list) (value.Value, error) {
	return func(budget *Budget, args list) (value.Value, error) {
		m := args[0].(record)
		if err := budget.ChargeEach(len(m), bits.Len(uint(len(m))), 2*ElemBytes); err != nil {
			return nil, err
		}
		result := make(list, len(m))
		for i, key := range value.Keys(m) {
			if err := budget.chargeScan(key); err != nil {
				return nil, err
			}
			result[i] = mapEntry(key, m[key])
		}
		return result, nil
	}
}

func fromPairs(budget *Budget, args list) (value.Value, error) {
	result := record{}
	for i, elem := range args[0].(list) {
		pair, _ := elem.(list)
		if len(pair) != 2 {
			return nil, fmt.Errorf("element %d is not a [key, value] pair", i)
		}
		key, err := budget.Text(pair[0])
		err = cmp.Or(err, budget.Charge(4, EntryBytes))
		if err != nil {
			return nil, err
		}
		result[key] = pair[1]
	}
	return result, budget.Charge(0, MapBytes)
}

func mergeMaps(budget *Budget, args list) (value.Value, error) {
	result := record{}
	for _, arg := range args {
		m := arg.(record)
		keyBytes := 0
		for key := range m {
			keyBytes += len(key)
		}
		if err := budget.Charge(keyBytes/bytesPerStep, MapBytes+len(m)*EntryBytes); err != nil {
			return nil, err
		}
		maps.Copy(result, m)
	}
	return result, nil
}

func groupBy(budget *Budget, args list) (value.Value, error) {
	result := record{}
	for i, elem := range args[0].(list) {
		key, err := budget.Text(args[1].(list)[i])
		err = cmp.Or(err, budget.Charge(4, EntryBytes))
		if err != nil {
			return nil, err
		}
		group, _ := result[key].(list)
		result[key] = append(group, elem)
	}
	return result, budget.Charge(0, MapBytes)
}
