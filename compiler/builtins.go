package compiler

import (
	"slices"

	"dagc/compiler/internal/expand"
	"dagc/compiler/internal/symbols"
	"dagc/stdlib/funcs"
)

// Namespaces returns the built-in names that the compiler resolves, such as `params` and `var`.
func Namespaces() []symbols.Symbol { return slices.Concat(expand.Namespaces, expand.LoopNames) }

// CompileTimeFunctions returns the functions that the compiler evaluates, such as `read`.
func CompileTimeFunctions() []*funcs.Func { return expand.Functions }
