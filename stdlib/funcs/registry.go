package funcs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

var allFuncs = sync.OnceValue(func() []*Func {
	return sortByName(slices.Concat(loopFuncs(), listFuncs(), mapFuncs(), numberFuncs(), stringFuncs(),
		regexpFuncs(), encodingFuncs(), dbtFuncs(), markExpensive(dateFuncs()), interpolationFuncs(), []*Func{newFailFunc()}))
})

func sortByName(funcs []*Func) []*Func {
	slices.SortFunc(funcs, func(a, b *Func) int { return strings.Compare(a.Name, b.Name) })
	return funcs
}

func findByName(funcs []*Func, name string) *Func {
	i, found := slices.BinarySearchFunc(funcs, name, func(f *Func, name string) int { return strings.Compare(f.Name, name) })
	if !found {
		return nil
	}
	return funcs[i]
}

// All returns every function, sorted by name. The list must not be changed.
func All() []*Func { return allFuncs() }

// Lookup returns the function of that name, or nil.
func Lookup(name string) *Func { return findByName(allFuncs(), name) }

// IsLoop reports whether expr's VM implements f, in which case Call must not be used.
func (f *Func) IsLoop() bool { return f.run == nil }

// IsConstantCost reports whether f only measures its arguments or selects their elements.
func (f *Func) IsConstantCost() bool { return f.isConstantCost }

// Call applies f to args. The element of args for a predicate is the list of its results. Call may modify
// args, and does not retain it.
func (f *Func) Call(budget *Budget, args []value.Value) (value.Value, error) {
	if !slices.ContainsFunc(f.Signatures, func(s Signature) bool { return s.matchArguments(args) }) {
		kinds := make([]string, len(args))
		for i, arg := range args {
			kinds[i] = value.KindName(arg)
		}
		return nil, fmt.Errorf("%s cannot take (%s); call it as %s", f.Name, strings.Join(kinds, ", "), f.Usage())
	}
	return f.apply(budget, args)
}

func (f *Func) apply(budget *Budget, args []value.Value) (value.Value, error) {
	if err := budget.Charge(callSteps+f.extraSteps, 0); err != nil {
		return nil, err
	}
	if !f.isConstantCost {
		if err := budget.chargeScan(args...); err != nil {
			return nil, err
		}
	}
	result, err := f.run(budget, args)
	if err == nil {
		result, err = budget.normalizeResult(result)
	}
	if text, isString := result.(string); err == nil && isString && !f.isConstantCost {
		err = budget.Charge(0, len(text))
	}
	if failure, isFailure := errors.AsType[FailError](err); isFailure {
		return nil, failure
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	return result, nil
}

// Usage formats the signatures of f on one line.
func (f *Func) Usage() string {
	usages := make([]string, len(f.Signatures))
	for i, s := range f.Signatures {
		usages[i] = f.Name + s.String()
	}
	return strings.Join(usages, " or ")
}

// String writes the signature as "(list: list<T>, n: int) -> list<T>".
func (s Signature) String() string {
	params := make([]string, len(s.Params))
	for i, p := range s.Params {
		switch params[i] = p.Name + ": " + p.Type.String(); {
		case p.Variadic:
			params[i] += "..."
		case p.Optional:
			params[i] = "[" + params[i] + "]"
		}
	}
	return "(" + strings.Join(params, ", ") + ") -> " + s.Result.String()
}

// matchArguments reports whether the outermost kinds of args match s. If so, it converts each int passed for
// a float parameter.
func (s Signature) matchArguments(args []value.Value) bool {
	if len(args) < len(s.Params) {
		if next := s.Params[len(args)]; !next.Optional && !next.Variadic {
			return false
		}
	}
	last := len(s.Params) - 1
	if len(args) > len(s.Params) && (last < 0 || !s.Params[last].Variadic) {
		return false
	}
	for i, arg := range args {
		p := s.Params[min(i, last)]
		if _, isList := arg.([]value.Value); p.Predicate && !isList || !p.Predicate && !hasKind(arg, p.Type) {
			return false
		}
	}
	for i, arg := range args {
		if n, isInt := arg.(int); isInt && s.Params[min(i, last)].Type.Kind == ir.KindFloat {
			args[i] = float64(n)
		}
	}
	return true
}

func hasKind(v value.Value, t *ir.Type) bool {
	if t.Kind == ir.KindAny || t.Kind == KindT || t.Kind == KindU {
		return true
	}
	switch v := v.(type) {
	case bool:
		return t.Kind == ir.KindBool
	case int:
		return t.Kind == ir.KindInt || t.Kind == ir.KindFloat
	case float64:
		return t.Kind == ir.KindFloat
	case string:
		return t.Kind == ir.KindString || slices.Contains(t.Values, v)
	case time.Time:
		return t.Kind == ir.KindTime
	case time.Duration:
		return t.Kind == ir.KindDuration
	case []value.Value:
		return t.Kind == ir.KindList
	case map[string]value.Value:
		return t.Kind == ir.KindMap
	default:
		return false
	}
}
