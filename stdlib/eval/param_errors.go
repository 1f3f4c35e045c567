package eval

import (
	"maps"
	"regexp"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// FindParamErrors returns the error of each invalid param by name, where Params returns only the first. The result
// includes parseErrors, the errors of the values that are absent from overrides because they could not be parsed.
// A `where` that reads a param without a valid value is not checked.
func FindParamErrors(dag *ir.Dag, overrides map[string]value.Value, parseErrors map[string]error, loc *time.Location) map[string]error {
	valueErrors := map[string]error{}
	maps.Copy(valueErrors, parseErrors)
	env := &Env{Context: Context{Params: map[string]value.Value{}}}
	hasSecrets := false
	for _, p := range dag.Params {
		hasSecrets = hasSecrets || p.Type.Contains(ir.KindSecret)
		if valueErrors[p.Name] != nil {
			continue
		}
		resolved, err := resolveParam(p, overrides, loc)
		if err != nil {
			valueErrors[p.Name] = err
			continue
		}
		env.Context.Params[p.Name] = resolved
	}
	paramErrors := maps.Clone(valueErrors)
	for _, p := range dag.Params {
		if p.Where == nil || valueErrors[p.Name] != nil || mentionsAnyName(p.Where.Code, valueErrors) {
			continue
		}
		if err := checkWhere(p, env, loc, hasSecrets); err != nil {
			paramErrors[p.Name] = err
		}
	}
	return paramErrors
}

// mentionsAnyName reports whether a key of names occurs in code as a whole word.
func mentionsAnyName(code string, names map[string]error) bool {
	for name := range names {
		if regexp.MustCompile(`\b` + regexp.QuoteMeta(name) + `\b`).MatchString(code) {
			return true
		}
	}
	return false
}
