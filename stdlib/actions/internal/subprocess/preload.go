package subprocess

import (
	"fmt"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// PreloadKey is the key `preload` of the actions that run Python.
var PreloadKey = action.Key{
	Name: "preload", Type: ir.ListOf(ir.StringType), Form: action.Constant,
	Doc: "Installed modules, such as `[\"pandas\"]`, that one process imports once. Each try is forked from that process.",
}

// ListPreloadModules returns the module names in the try's `preload`.
func ListPreloadModules(try *action.Try) []string {
	return listStrings(try.Fields[PreloadKey.Name])
}

// CheckPreload reports the elements of `preload` that are not module names.
func CheckPreload(use action.CallSite) (problems []action.Problem) {
	operand := use.Keys[PreloadKey.Name]
	if operand == nil {
		return nil
	}
	for _, name := range listStrings(operand.Value) {
		if slices.ContainsFunc(strings.Split(name, "."), func(part string) bool { return !ir.IsIdentifier(part) }) {
			problems = append(problems, action.Problem{
				Code: "python-preload", Operand: operand,
				Message: fmt.Sprintf("%q in `preload` is not the name of a module", name),
				Help:    "write the name as in an `import` statement, such as \"sklearn.linear_model\"",
			})
		}
	}
	return problems
}

func listStrings(list value.Value) (texts []string) {
	elements, _ := list.([]value.Value)
	for _, element := range elements {
		if text, isString := element.(string); isString {
			texts = append(texts, text)
		}
	}
	return texts
}
