package funcs

import (
	"errors"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

func interpolationFuncs() []*Func {
	s := ir.StringType
	return []*Func{
		newFunc("text", "The values formatted as in an interpolation, concatenated. A string with interpolations is short for it.",
			func(budget *Budget, args list) (value.Value, error) { return budget.join(args, "") }, newSignature(s, newVariadicParam("values", ir.AnyType))),
		newFunc("quote", "Quotes a value so that one further shell, such as that of `ssh` or `sh -c`, reads it as one literal word. "+
			"A list gives a word for each element, separated by spaces.", quoteForShell, newSignature(s, newParam("value", T))),
		newFunc("raw", "Splices text into a script or query as code, unquoted. Never give it text that someone else chooses.",
			func(budget *Budget, args list) (value.Value, error) {
				text, err := budget.Text(args[0])
				return value.Raw(text), err
			}, newSignature(Code, newParam("text", T))),
		newFunc("ident", "A quoted SQL name, such as that of a table or column. Several parts are joined with dots.", buildIdent,
			newSignature(Code, newStringParam("name"), newVariadicParam("more", s)), newSignature(Code, newParam("parts", ir.ListOf(s)))),
		newFunc("sql", "A query fragment whose own interpolations stay values: `sql(\"and day = {{ ds }}\")`.", buildSQLFragment,
			newSignature(Code, newStringParam("query"), newVariadicParam("rest", ir.AnyType))),
	}
}

func quoteForShell(budget *Budget, args list) (value.Value, error) {
	values, isList := args[0].(list)
	if !isList {
		values = args
	}
	words := make([]string, len(values))
	for i, v := range values {
		text, err := budget.Text(v)
		if err != nil {
			return nil, err
		}
		if strings.ContainsRune(text, 0) {
			return nil, errors.New("a shell cannot take text with a NUL byte")
		}
		words[i] = "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return strings.Join(words, " "), nil
}

func buildIdent(_ *Budget, args list) (value.Value, error) {
	if parts, isList := args[0].(list); isList {
		args = parts
	}
	name := make(value.Ident, len(args))
	for i, part := range args {
		var isString bool
		if name[i], isString = part.(string); !isString {
			return nil, errors.New("a part of the name is not a string")
		}
	}
	if len(name) == 0 || slices.Contains(name, "") {
		return nil, errors.New("a name is empty")
	}
	return name, nil
}

// buildSQLFragment builds a template from args, which alternates text and interpolated values.
func buildSQLFragment(budget *Budget, args list) (value.Value, error) {
	var t value.Template
	for i, arg := range args {
		if i%2 == 1 {
			t.Interpolations = append(t.Interpolations, arg)
		} else if text, ok := arg.(string); ok {
			t.Text = append(t.Text, text)
		} else {
			return nil, errors.New("it takes one string, with the values in its interpolations")
		}
	}
	if len(t.Text) == len(t.Interpolations) {
		t.Text = append(t.Text, "")
	}
	return t, budget.ChargeEach(len(args), 0, ElemBytes)
}
