package pythonenv

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// RequirementsKey is the key `requirements` of the actions that run Python.
var RequirementsKey = action.Key{
	Name: "requirements", Type: ir.ListOf(ir.StringType), Form: action.Words,
	Doc: "Packages, such as `[\"pandas==2.3.*\"]`, or the path of a `requirements.txt` or `pyproject.toml`. " +
		"The task runs in an environment that uv builds once from `interpreter`.",
}

// specifierPattern matches the outline of a PEP 508 requirement: a name, extras, and then a version, URL or marker.
var specifierPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[A-Za-z0-9][\w.-]*\s*(\[[\w\s.,-]*\])?\s*(([<>(@;]|[=!~]=).*)?$`)
})

// HasRequirements reports whether the try's `requirements` has an element.
func HasRequirements(try *action.Try) bool { return len(try.Words(RequirementsKey.Name)) > 0 }

// CheckRequirements reports a `requirements` that is not constant, and its elements that are not requirements.
func CheckRequirements(site action.CallSite) (problems []action.Problem) {
	operand := site.Keys[RequirementsKey.Name]
	if operand == nil {
		return nil
	}
	if !operand.IsConstant {
		return []action.Problem{{
			Code: "python-requirements", Operand: operand,
			Message: "`requirements` must be known at compile time, since installing a package runs its code",
			Help:    "use a `define` instead of a param or a variable",
		}}
	}
	requirements, _ := action.ToArguments(operand.Value) // The compiler reports a value that has no text.
	for _, requirement := range requirements {
		isPath := strings.Contains(requirement, "/") || isRequirementsFile(requirement) || requirement == "."
		if strings.HasPrefix(requirement, "-") || !isPath && !specifierPattern().MatchString(strings.TrimSpace(requirement)) {
			problems = append(problems, action.Problem{
				Code: "python-requirements", Operand: operand,
				Message: fmt.Sprintf("%q in `requirements` is neither a package nor a requirements file", requirement),
				Help:    "write one package in each element, as in \"pandas==2.3.*\"; options belong in a requirements.txt",
			})
		}
	}
	return problems
}

func isRequirementsFile(requirement string) bool {
	return slices.Contains([]string{".txt", ".in", ".toml", ".lock"}, filepath.Ext(requirement))
}
