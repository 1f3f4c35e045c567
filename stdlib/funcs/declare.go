package funcs

import (
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// This file contains the helpers that build function declarations.

type (
	list   = []value.Value
	record = map[string]value.Value
)

func newSignature(result *ir.Type, params ...Param) Signature {
	return Signature{Params: params, Result: result}
}

func newParam(name string, t *ir.Type) Param { return Param{Name: name, Type: t} }
func newOptionalParam(name string, t *ir.Type) Param {
	return Param{Name: name, Type: t, Optional: true}
}
func newVariadicParam(name string, t *ir.Type) Param {
	return Param{Name: name, Type: t, Variadic: true}
}
func newPredicateParam(name string, t *ir.Type) Param {
	return Param{Name: name, Type: t, Predicate: true}
}
func newStringParam(name string) Param { return newParam(name, ir.StringType) }
func newIntParam(name string) Param    { return newParam(name, ir.IntType) }
func newListParam(t *ir.Type) Param    { return newParam("list", ir.ListOf(t)) }

func withCheck(p Param, check func(string) error) Param {
	p.Check = check
	return p
}

func newFunc(name, doc string, run func(*Budget, list) (value.Value, error), signatures ...Signature) *Func {
	return &Func{Name: name, Doc: doc, Signatures: signatures, run: run}
}

// markExpensive adds a fixed step cost to each of funcs, for functions that are slow even on small
// arguments.
func markExpensive(funcs []*Func) []*Func {
	for _, f := range funcs {
		f.extraSteps = 64
	}
	return funcs
}

func markConstantCost(f *Func) *Func {
	f.isConstantCost = true
	return f
}

// adaptUnary adapts a function of one argument that cannot fail.
func adaptUnary[A, R any](f func(A) R) func(*Budget, list) (value.Value, error) {
	return func(_ *Budget, args list) (value.Value, error) { return f(args[0].(A)), nil }
}

// adaptBinary adapts a function of two arguments that cannot fail.
func adaptBinary[A, B, R any](f func(A, B) R) func(*Budget, list) (value.Value, error) {
	return func(_ *Budget, args list) (value.Value, error) { return f(args[0].(A), args[1].(B)), nil }
}

// getArgOrDefault returns args[i], or defaultValue if that optional argument is absent.
func getArgOrDefault[A any](args list, i int, defaultValue A) A {
	if i < len(args) {
		return args[i].(A)
	}
	return defaultValue
}
