package sql

import (
	"errors"
	"slices"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/funcs"
	"dagc/stdlib/pythonenv"
	"dagc/stdlib/value"
)

// checkScript splits the script with placeholder values. The dialect is unknown at compile time, so an
// interpolation is an error only if every dialect rejects the script.
func checkScript(use action.CallSite) []action.Problem {
	problems := slices.Concat(use.CheckConn("conn"), use.CheckConn(location.StoreConnKey.Name), checkExport(use),
		pythonenv.CheckRequirements(use))
	query := use.Keys["sql"]
	statements, err := splitAnyDialect(newPlaceholderTemplate(query))
	if interpolation, ok := errors.AsType[*script.InterpolationError](err); ok {
		return append(problems, action.Problem{
			Code: "sql-hole", Operand: query.Interpolations[interpolation.Index],
			Message: interpolation.Message, Help: interpolation.Help,
		})
	} else if err != nil {
		return append(problems, action.Problem{Code: "sql-text", Message: err.Error(), Operand: query})
	}
	if len(statements) == 0 {
		problems = append(problems, action.Problem{Code: "sql-text", Message: "this script has no statement", Operand: query})
	}
	for _, statement := range statements {
		for _, index := range statement.IdentifierIndexes {
			problems = append(problems, action.Problem{
				Code: "sql-name", Warning: true, Operand: query.Interpolations[index],
				Message: "an interpolation is a value, but a name is expected here", Help: "write {{ ident(…) }}",
			})
		}
	}
	return problems
}

func newPlaceholderTemplate(query *action.Operand) value.Template {
	template := value.Template{Text: query.Text}
	for _, interpolation := range query.Interpolations {
		template.Interpolations = append(template.Interpolations, newPlaceholderValue(interpolation))
	}
	return template
}

func newPlaceholderValue(interpolation *action.Operand) value.Value {
	if interpolation.IsConstant {
		return interpolation.Value
	}
	kind := interpolation.Type.Kind
	if kind == ir.KindList && interpolation.Type.Elem.Kind == funcs.KindCode {
		kind = funcs.KindCode
	}
	switch kind {
	case funcs.KindCode:
		return value.Raw("code")
	case ir.KindInt, ir.KindFloat, ir.KindBool, ir.KindAny:
		return 0
	case ir.KindList:
		return []value.Value{0}
	default:
		return "text"
	}
}

// splitAnyDialect splits template in the first dialect that accepts it. If none does, it returns the first
// error.
func splitAnyDialect(template value.Template) (_ []script.Statement, firstErr error) {
	for _, dialect := range []script.Dialect{script.Postgres, script.SQLite, script.MySQL} {
		statements, err := script.Split(template, script.DefaultMode(dialect))
		if err == nil {
			return statements, nil
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	return nil, firstErr
}

// renderScript returns template approximately as a server receives it.
func renderScript(template value.Template) string {
	statements, err := splitAnyDialect(template)
	if err != nil {
		return "-- " + err.Error()
	}
	var text []byte
	for i, statement := range statements {
		if i > 0 {
			text = append(text, ";\n"...)
		}
		text = append(text, statement.SQL...)
	}
	return string(text)
}
