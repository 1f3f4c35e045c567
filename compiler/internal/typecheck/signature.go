package typecheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/funcs"
)

// typeBindings maps the type variables T and U to their types in one call.
type typeBindings map[ir.Kind]*ir.Type

// infer binds the type variables in declared to the corresponding parts of actual.
func (v typeBindings) infer(declared, actual *ir.Type) {
	switch {
	case declared.Kind == funcs.KindT || declared.Kind == funcs.KindU:
		if previous := v[declared.Kind]; previous != nil {
			actual = JoinTypes(previous, actual)
		}
		v[declared.Kind] = actual
	case declared.Elem != nil:
		v.infer(declared.Elem, ElemType(actual))
	}
}

func (v typeBindings) apply(t *ir.Type) *ir.Type {
	return substitute(t, func(part *ir.Type) *ir.Type {
		if part.Kind != funcs.KindT && part.Kind != funcs.KindU {
			return nil
		}
		if bound := v[part.Kind]; bound != nil {
			return bound
		}
		return ir.AnyType
	})
}

// getParameter returns the parameter that takes argument i.
func getParameter(s funcs.Signature, i int) funcs.Param { return s.Params[min(i, len(s.Params)-1)] }

func acceptsArgCount(s funcs.Signature, count int) bool {
	required := slices.IndexFunc(s.Params, func(p funcs.Param) bool { return p.Optional || p.Variadic })
	if required < 0 {
		return count == len(s.Params)
	}
	return count >= required && (count <= len(s.Params) || s.Params[len(s.Params)-1].Variadic)
}

func inferBindings(s funcs.Signature, args []*Operand) typeBindings {
	v := typeBindings{}
	for i, arg := range args {
		v.infer(getParameter(s, i).Type, arg.Type)
	}
	return v
}

// resolveOverload picks the signature that fits the arguments and returns its result,
// or reports why none does and returns nil. It may convert the arguments.
//
// A result that may be nil, such as that of `first`, counts as a plain value:
// authors know when a list has elements, and a nil still fails where it is used.
func (cc callChecker) resolveOverload(f *funcs.Func, e *lang.Call, args []*Operand) *ir.Type {
	var result *ir.Type
	var candidates []funcs.Signature
	hasAnyType := slices.ContainsFunc(args, func(x *Operand) bool { return x.Type.Contains(ir.KindAny) })
	for _, s := range f.Signatures {
		if !acceptsArgCount(s, len(args)) {
			continue
		}
		candidates = append(candidates, s)
		v := inferBindings(s, args)
		isAssignable := true
		for i, arg := range args {
			t := v.apply(getParameter(s, i).Type)
			isAssignable = isAssignable && (IsAssignable(arg.Type, t) || arg.IsConstant && IsAssignable(cc.checker.TypeOf(arg.Value), t))
		}
		if t := v.apply(s.Result.NotNil()); isAssignable && result == nil {
			result = t
		} else if isAssignable && hasAnyType && t.String() != result.String() {
			result = ir.AnyType
		}
	}
	switch {
	case result != nil:
		return result
	case len(candidates) == 0:
		cc.checker.Errorf(e.Span(), "bad-call", "`%s` does not take %s", f.Name, english.Plural(len(args), "argument", "")).Helpf("call it as %s", f.Usage())
		return nil
	case len(candidates) > 1:
		actual := make([]string, len(args))
		for i, arg := range args {
			actual[i] = Describe(arg.Type)
		}
		cc.checker.Errorf(e.Span(), "type-mismatch", "`%s` cannot take %s", f.Name, strings.Join(actual, " and ")).Helpf("call it as %s", f.Usage())
		return nil
	}
	// With one signature left, literals may still convert, and an error can be exact.
	s := candidates[0]
	v := inferBindings(s, args)
	for i, arg := range args {
		p := getParameter(s, i)
		args[i] = cc.checker.Assign(arg, v.apply(p.Type), fmt.Sprintf("the argument `%s` of `%s`", p.Name, f.Name))
		if args[i].IsInvalid() {
			return nil
		}
	}
	return v.apply(s.Result.NotNil())
}
