// Package eval evaluates an ir.Expr, at compile time and at run time.
//
// Code is parsed, compiled and run by expr. After parsing, each operator, lookup and call is rewritten into
// a checked one from package funcs. Evaluation is therefore pure, accesses only plain values, never panics,
// and fails when it exceeds funcs.MaxSteps or funcs.MaxBytes. A missing key, a division by zero and an
// overflow are errors. Every error is one line, addressed to the pipeline's author.
package eval

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/dbt"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// Env contains everything that the expressions of one try can read. Evaluation does not modify it, so it is
// safe for concurrent use.
type Env struct {
	Context Context
	// Args contains the task's parameters, and Each its element of each mapping axis.
	Args map[string]value.Value
	Each []value.Value
	// Tasks holds the results that `task("id")` reads.
	Tasks   map[string]Result
	Vars    map[string]string
	Secrets map[string]string
	// Conns holds a record of ConnType for each connection.
	Conns          map[string]value.Value
	PreviousOutput value.Value
	// PreviousResult is nil in the first iteration of a loop.
	PreviousResult value.Value
	// OnDerived, if set, is called for each call or slice that may have derived new text. It must not retain
	// args.
	OnDerived func(args []value.Value, result value.Value) `json:"-"`
	// Manifests, if set, caches the manifests that `dbt_tasks` parses.
	Manifests *dbt.ManifestCache `json:"-"`
	// boundVariables is set by Bind.
	boundVariables map[string]value.Value
}

// Result is what an expression can read of another task.
type Result struct {
	// Output is nil if the task produced no output.
	Output value.Value
	State  string
	// Tries and Rendered are read only by tests.
	Tries    int
	Rendered value.Value
}

// Eval returns the value of x. A template evaluates to its text.
func (e *Env) Eval(x ir.Expr) (value.Value, error) {
	loc, err := e.Context.Location()
	if err != nil {
		return nil, err
	}
	return e.evalInLocation(x, loc)
}

func (e *Env) evalInLocation(x ir.Expr, loc *time.Location) (value.Value, error) {
	if len(x.Value) > 0 || x.Code != "" {
		p, err := loadProgram(x)
		if err != nil {
			return nil, err
		}
		return p.run(e, loc)
	}
	t, err := e.evalParts(x.Parts, loc)
	if err != nil {
		return nil, err
	}
	interpolations := t.Interpolations
	for _, part := range x.Parts {
		if part.Interpolation == nil {
			continue
		}
		if interpolations[0] == nil {
			return nil, newNilInterpolationError(cmp.Or(part.Interpolation.Code, "nil"))
		}
		interpolations = interpolations[1:]
	}
	return new(funcs.Budget).Text(t)
}

// Template evaluates the interpolations of x and returns them separately from its text. A constant string
// has no interpolations, and any other expression is a single interpolation. An interpolated value may be
// nil; the action decides whether that is valid.
func (e *Env) Template(x ir.Expr) (value.Template, error) {
	loc, err := e.Context.Location()
	if err != nil {
		return value.Template{}, err
	}
	if len(x.Value) == 0 && x.Code == "" {
		return e.evalParts(x.Parts, loc)
	}
	v, err := e.evalInLocation(x, loc)
	if text, isString := v.(string); isString && len(x.Value) > 0 {
		return value.Template{Text: []string{text}}, nil
	}
	return value.Template{Text: []string{"", ""}, Interpolations: []value.Value{v}}, err
}

func (e *Env) evalParts(parts []ir.Part, loc *time.Location) (value.Template, error) {
	var t value.Template
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text)
		if part.Interpolation == nil {
			continue
		}
		v, err := e.evalInLocation(*part.Interpolation, loc)
		if err != nil {
			return value.Template{}, err
		}
		t.Text = append(t.Text, text.String())
		t.Interpolations = append(t.Interpolations, v)
		text.Reset()
	}
	t.Text = append(t.Text, text.String())
	return t, nil
}

// findNameReader returns the function that reads the free variable name, or nil if name is undefined.
func findNameReader(name string) func(*Env, *time.Location) (value.Value, error) {
	field := func(get func(*Env) value.Value) func(*Env, *time.Location) (value.Value, error) {
		return func(e *Env, _ *time.Location) (value.Value, error) { return get(e), nil }
	}
	switch name {
	case "params":
		return field(func(e *Env) value.Value { return e.Context.Params })
	case "args":
		return field(func(e *Env) value.Value { return e.Args })
	case "each":
		return field(func(e *Env) value.Value { return e.Each })
	case "vars":
		return field(func(e *Env) value.Value { return toValueMap(e.Vars) })
	case "secrets":
		return field(func(e *Env) value.Value { return toValueMap(e.Secrets) })
	case "conns":
		return field(func(e *Env) value.Value { return e.Conns })
	case "previous_output":
		return field(func(e *Env) value.Value { return e.PreviousOutput })
	case IterationVariable: // A dry run previews the first iteration.
		return field(func(e *Env) value.Value { return max(1, e.Context.Iteration) })
	case PreviousResultVariable:
		return field(func(e *Env) value.Value { return e.PreviousResult })
	case OutputVariable, ReplyVariable:
		return func(e *Env, _ *time.Location) (value.Value, error) {
			v, isBound := e.boundVariables[name]
			if !isBound {
				return nil, fmt.Errorf("there is no name `%s`", name)
			}
			return v, nil
		}
	}
	for _, n := range Names() {
		if n.Name == name {
			return func(e *Env, loc *time.Location) (value.Value, error) { return n.read(&e.Context, loc) }
		}
	}
	return nil
}

func toValueMap(texts map[string]string) map[string]value.Value {
	m := make(map[string]value.Value, len(texts))
	for name, text := range texts {
		m[name] = text
	}
	return m
}

func readTask(s *evalState, args []value.Value) (value.Value, error) {
	id, _ := args[0].(string)
	r, ok := s.env.Tasks[id]
	if !ok {
		return nil, fmt.Errorf("the result of the task %q is not available here", id)
	}
	return map[string]value.Value{"output": r.Output, "state": r.State, "tries": r.Tries, "rendered": r.Rendered}, nil
}
