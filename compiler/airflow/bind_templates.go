package airflow

import (
	"fmt"
	"slices"
	"strings"

	"dagc/lang/diag"
	"dagc/lang/format"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// formatBindings returns the formatted module for operators, which were found in modules.
func formatBindings(modules []string, operators []operatorSignature) (string, error) {
	sections := []string{BindingsHeader + " " + strings.Join(modules, " ") + "`. Run it again rather than editing this file.\n"}
	classCounts := map[string]int{}
	for _, operator := range operators {
		classCounts[getPathSuffix(operator.ClassPath, 1)]++
	}
	usedNames := map[string]bool{}
	for _, operator := range operators {
		name := getPathSuffix(operator.ClassPath, 1)
		if classCounts[name] > 1 {
			name = getPathSuffix(operator.ClassPath, 2)
		}
		name = makeUniqueName(toIdentifier(name), func(name string) bool { return usedNames[name] })
		usedNames[name] = true
		sections = append(sections, operator.formatTemplate(name))
	}
	source, problems := format.Source(diag.NewSource("", []byte(joinParagraphs(sections...))))
	if problems.HasErrors() {
		return "", fmt.Errorf("the generated bindings have a syntax error: %s", problems[0].Message)
	}
	return source, nil
}

// getPathSuffix returns the last count components of a dotted path.
func getPathSuffix(path string, count int) string {
	components := strings.Split(path, ".")
	return strings.Join(components[len(components)-count:], ".")
}

func (o operatorSignature) formatTemplate(name string) string {
	var doc strings.Builder
	doc.WriteString(wrapText(o.Doc, "") + "\n")
	var declarations, fields, optionalArguments []string
	usedNames := map[string]bool{}
	for _, p := range o.Parameters {
		identifier := makeUniqueName(toIdentifier(p.Name), func(name string) bool { return usedNames[name] })
		usedNames[identifier] = true
		declarations = append(declarations, identifier+": "+p.formatTypeAndDefault())
		field := formatName(p.Name) + ": " + identifier
		if p.IsRequired || p.Default != nil {
			fields = append(fields, field)
		} else {
			optionalArguments = append(optionalArguments, fmt.Sprintf("%s == nil ? {} : {%s}", identifier, field))
			p.Doc = strings.TrimSpace(p.Doc + " If nil, the operator uses its own default.")
		}
		if p.Doc != "" {
			doc.WriteString(wrapText("- `"+identifier+"`: "+p.Doc, "  "))
		}
	}
	arguments := formatBracketed("{", fields, "}")
	if len(optionalArguments) > 0 {
		arguments = formatBracketed("merge(", slices.Insert(optionalArguments, 0, arguments), ")")
	}
	keys := keyValues{{"operator", quote(o.ClassPath)}, {"args", arguments}}
	return formatComment(doc.String()) + "@task " + name + formatBracketed("(", declarations, ")") + " -> any " + formatBraces(keys) + "\n"
}

// formatTypeAndDefault returns `T = default`, with a type that is widened to admit the default.
func (p operatorParameter) formatTypeAndDefault() string {
	if p.IsRequired {
		return p.Type.String()
	}
	parameterType := *p.Type
	defaultValue, err := value.FromJSON(p.Default)
	if err != nil || defaultValue == nil {
		parameterType.Optional = parameterType.Kind != ir.KindAny
		return parameterType.String() + " = nil"
	}
	if _, err := value.Convert(defaultValue, &parameterType, nil); err != nil {
		parameterType = *ir.AnyType
	}
	return parameterType.String() + " = " + formatPlainData(defaultValue)
}

// formatPlainData returns the literal for a JSON value.
func formatPlainData(data value.Value) string {
	var items []string
	switch data := data.(type) {
	case []value.Value:
		for _, item := range data {
			items = append(items, formatPlainData(item))
		}
		return formatBracketed("[", items, "]")
	case map[string]value.Value:
		for _, key := range value.Keys(data) {
			items = append(items, formatName(key)+": "+formatPlainData(data[key]))
		}
		return formatBracketed("{", items, "}")
	}
	return newConstant(data).code
}

// wrapText breaks text into lines of about 110 columns, and indents all but the first.
func wrapText(text, indent string) string {
	const maxLineLength = 110
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < maxLineLength {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n"+indent) + "\n"
}
