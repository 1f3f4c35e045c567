// Package funcs declares every function that an expression can call: expr's built-ins and dagc's. The type
// checker, the evaluator, the language server and the reference page all read these declarations.
//
// It also implements each function and operator. All of them are pure, validate their arguments, and charge
// their cost to a Budget.
package funcs

import (
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// Func is a function of the language.
type Func struct {
	Name string
	Doc  string
	// Signatures are tried in order, and the first match determines the result type.
	Signatures []Signature

	// run is called with arguments that match a signature. It is nil for the loops that expr's VM implements.
	run func(budget *Budget, args []value.Value) (value.Value, error)
	// isConstantCost marks a function whose cost does not grow with its arguments.
	isConstantCost bool
	// extraSteps is the fixed cost of a call, in addition to that of its arguments and result.
	extraSteps int
}

// Signature is one overload of a function. Its types may contain the type variables T and U, which are
// inferred from the arguments.
type Signature struct {
	Params []Param
	Result *ir.Type
}

// Param is a parameter of a function.
type Param struct {
	Name string
	Type *ir.Type
	// Predicate marks an expression that is evaluated for each element of the first argument, bound to `#` at
	// index `#index`, and returns a Type.
	Predicate bool
	// Optional parameters come last and may be left out.
	Optional bool
	// Variadic marks a last parameter that takes any number of arguments.
	Variadic bool
	// Check, if set, returns an error for text that is invalid in every call, so that a constant argument is
	// rejected at compile time.
	Check func(text string) error
}

// The kinds that only expressions have.
const (
	KindT ir.Kind = "T"
	KindU ir.Kind = "U"
	// KindCode is the result of raw(), ident() and sql(), which is valid only in an interpolation.
	KindCode ir.Kind = "code"
)

// The type variables of signatures, and the type of spliced code.
var (
	T    = &ir.Type{Kind: KindT}
	U    = &ir.Type{Kind: KindU}
	Code = &ir.Type{Kind: KindCode}
)
