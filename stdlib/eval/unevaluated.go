package eval

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"dagc/spec/ir"
)

// referencePattern matches a reference to a run-time value in compiled code: a task's result, a parameter
// or a mapped element. It also matches string literals, so that their contents are skipped.
var referencePattern = sync.OnceValue(func() *regexp.Regexp {
	const quoted = `"(?:[^"\\]|\\.)*"`
	return regexp.MustCompile(`\btask\((` + quoted + `)\)|\bargs\.([\pL\pN_]+)|\bargs\[(` + quoted + `)\]|\b(each)\[|` + quoted)
})

// HasUnresolvedReference reports whether x reads a task's result, a parameter or an element that e lacks.
func (e *Env) HasUnresolvedReference(x ir.Expr) bool {
	for _, match := range referencePattern().FindAllStringSubmatch(x.Code, -1) {
		_, hasTask := e.Tasks[unquoteSubmatch(match[1])]
		_, hasArg := e.Args[match[2]+unquoteSubmatch(match[3])]
		if match[1] != "" && !hasTask || match[2]+match[3] != "" && !hasArg || match[4] != "" && e.Each == nil {
			return true
		}
	}
	return slices.ContainsFunc(x.Parts, func(part ir.Part) bool {
		return part.Interpolation != nil && e.HasUnresolvedReference(*part.Interpolation)
	})
}

// FormatUnevaluated returns an approximation of the source of x, with all but its literal text in {{ }}.
func FormatUnevaluated(x ir.Expr) string {
	if len(x.Parts) == 0 {
		return "{{ " + referencePattern().ReplaceAllStringFunc(x.Code+string(x.Value), formatReference) + " }}"
	}
	var text strings.Builder
	for _, part := range x.Parts {
		text.WriteString(part.Text)
		if part.Interpolation != nil {
			text.WriteString(FormatUnevaluated(*part.Interpolation))
		}
	}
	return text.String()
}

// formatReference converts a match of referencePattern from its compiled form to its source form.
func formatReference(reference string) string {
	id := unquoteSubmatch(referencePattern().FindStringSubmatch(reference)[1])
	if ir.IsIdentifier(strings.ReplaceAll(id, ".", "_")) {
		return id
	}
	return strings.TrimPrefix(reference, "args.")
}

// unquoteSubmatch returns the value of the string literal quoted, or "" if the submatch is empty.
func unquoteSubmatch(quoted string) string {
	text, _ := strconv.Unquote(quoted)
	return text
}

// ReadsArg reports whether x refers to the task parameter name.
func ReadsArg(x ir.Expr, name string) bool {
	for _, match := range referencePattern().FindAllStringSubmatch(x.Code, -1) {
		if match[2]+unquoteSubmatch(match[3]) == name {
			return true
		}
	}
	return slices.ContainsFunc(x.Parts, func(part ir.Part) bool { return part.Interpolation != nil && ReadsArg(*part.Interpolation, name) })
}
