package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// Params returns the params of a run: overrides converted to their declared types, and the defaults of the
// others. An undeclared name, a missing value, a wrong type and a false `where` are errors that name the
// param.
func Params(dag *ir.Dag, overrides map[string]value.Value) (map[string]value.Value, error) {
	loc, err := timetable.Location(dag.Schedule.Timezone)
	if err != nil {
		return nil, err
	}
	for _, name := range value.Keys(overrides) {
		if !slices.ContainsFunc(dag.Params, func(p ir.Param) bool { return p.Name == name }) {
			return nil, newUnknownParamError(dag, name)
		}
	}
	params := make(map[string]value.Value, len(dag.Params))
	for _, p := range dag.Params {
		if params[p.Name], err = resolveParam(p, overrides, loc); err != nil {
			return nil, fmt.Errorf("param `%s`: %w", p.Name, err)
		}
	}
	hasSecrets := slices.ContainsFunc(dag.Params, func(p ir.Param) bool { return p.Type.Contains(ir.KindSecret) })
	env := &Env{Context: Context{Params: params}}
	for _, p := range dag.Params {
		if err := checkWhere(p, env, loc, hasSecrets); err != nil {
			return nil, fmt.Errorf("param `%s`: %w", p.Name, err)
		}
	}
	return params, nil
}

func newUnknownParamError(dag *ir.Dag, name string) error {
	names := make([]string, len(dag.Params))
	for i, p := range dag.Params {
		names[i] = p.Name
	}
	return fmt.Errorf("dag `%s` has no param `%s` (it has %s)", dag.ID, name, cmp.Or(strings.Join(names, ", "), "none"))
}

func resolveParam(p ir.Param, overrides map[string]value.Value, loc *time.Location) (_ value.Value, err error) {
	v, isOverridden := overrides[p.Name]
	if !isOverridden {
		if len(p.Default) == 0 {
			return nil, fmt.Errorf("it has no default, so the run must give it a value of type %s", p.Type)
		}
		if v, err = value.FromJSON(p.Default); err != nil {
			return nil, err
		}
	}
	return value.Convert(v, p.Type, loc)
}

func checkWhere(p ir.Param, env *Env, loc *time.Location, hasSecrets bool) error {
	if p.Where == nil {
		return nil
	}
	condition := cmp.Or(p.Meta.Where, p.Where.Code, string(p.Where.Value))
	isSatisfied, err := env.evalInLocation(*p.Where, loc)
	switch {
	case isSatisfied == true:
		return nil
	case p.Type.Contains(ir.KindSecret) || err != nil && hasSecrets: // An error may quote any param.
		return fmt.Errorf("the value does not meet `%s`", condition)
	case err != nil:
		return fmt.Errorf("cannot check `%s`: %w", condition, err)
	default:
		return fmt.Errorf("%s does not meet `%s`", value.Describe(env.Context.Params[p.Name]), condition)
	}
}
