package airflow

import (
	"fmt"
	"slices"
	"strings"
)

// formatResolvedArguments returns the operator's arguments as Airflow computed them, one on each line.
func formatResolvedArguments(t *task) string {
	var lines []string
	for _, arg := range t.Args {
		if slices.Contains(t.SecretArgs, arg.Name) {
			lines = append(lines, arg.Name+" = ***")
		} else if !arg.Value.isKind("function") {
			lines = append(lines, fmt.Sprintf("%s = %s", arg.Name, describeValue(t, arg.Value).code))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "With the arguments:\n\n" + strings.Join(lines, "\n")
}

// describeValue returns v as text for a comment. Its Jinja is left as it is written.
func describeValue(t *task, v *pythonValue) expr {
	var names []string
	var items []expr
	switch v.Kind {
	case "constant", "duration":
		return t.translateValue(v)
	case "list":
		for _, item := range v.Items {
			items = append(items, describeValue(t, item))
		}
		return newList(items...)
	case "map":
		for _, entry := range v.Fields {
			names = append(names, entry.Name)
			items = append(items, describeValue(t, entry.Value))
		}
		return newMap(names, items)
	case "text":
		return newConstant(markerPattern().ReplaceAllStringFunc(v.Text, func(marker string) string {
			read := t.dag.file.Reads[marker]
			return "<" + read.Kind + " " + read.Name + ">"
		}))
	}
	return expr{code: "<" + strings.TrimPrefix(v.Kind+" "+v.Text, "opaque ") + ">"}
}
