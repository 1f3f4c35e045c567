// Package datafile reads the YAML and JSON files that `read()` names, as constants.
package datafile

import (
	"errors"
	"math"
	"path"
	"strings"

	"go.yaml.in/yaml/v4"

	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// maxValues limits what a YAML file comes to once its aliases are expanded.
const maxValues = 10_000_000

// Decode returns the data in a file: JSON if its name ends in .json, and otherwise YAML.
func Decode(source *diag.Source) (value.Value, *Spelling, *diag.Diagnostic) {
	if strings.EqualFold(path.Ext(source.Path), ".json") {
		v, problem := parseJSON(source)
		return v, nil, problem
	}
	v, problem := parseYAML(source)
	v, spelling := extractSpelling(v)
	return v, spelling, problem
}

func parseJSON(source *diag.Source) (value.Value, *diag.Diagnostic) {
	v, err := value.FromJSON([]byte(source.Text))
	if err == nil {
		return v, nil
	}
	if syntax, ok := errors.AsType[*value.SyntaxError](err); ok {
		return nil, diag.Errorf(source.Span(syntax.Offset, syntax.Offset), "bad-file", "this is not valid JSON: %s", syntax.Reason)
	}
	return nil, diag.Errorf(source.Span(0, 0), "bad-file", "%v", err)
}

// parseYAML returns the data in source, with a *Number for each number that has a spelling.
func parseYAML(source *diag.Source) (value.Value, *diag.Diagnostic) {
	var documents []yaml.Node
	r := &reader{source: source, anchorCounts: map[*yaml.Node]int{}}
	if err := yaml.Load([]byte(source.Text), &documents, yaml.WithAllDocuments()); err != nil {
		return nil, r.syntaxError(err)
	}
	if len(documents) == 0 {
		return nil, nil
	}
	for _, document := range documents[1:] {
		if document.Content[0].ShortTag() != "!!null" {
			return nil, r.errorf(document.Line, "the file has more than one YAML document")
		}
	}
	root := documents[0].Content[0]
	if r.countValues(root) > maxValues {
		return nil, r.errorf(root.Line, "the data has more than %d values once its aliases are expanded", maxValues)
	}
	return r.decodeNode(root, 0)
}

type reader struct {
	source *diag.Source
	// anchorCounts caches countValues for the nodes that have an anchor.
	anchorCounts map[*yaml.Node]int
}

// countValues returns the number of values in n, up to maxValues+1, without expanding its aliases.
func (r *reader) countValues(n *yaml.Node) int {
	if n.Kind == yaml.AliasNode {
		return r.countValues(n.Alias)
	}
	if count, isCached := r.anchorCounts[n]; isCached {
		return count
	}
	if n.Anchor != "" {
		r.anchorCounts[n] = maxValues + 1 // A node that contains itself is infinite.
	}
	count := 1
	for i, child := range n.Content {
		if isKey := n.Kind == yaml.MappingNode && i%2 == 0; !isKey {
			count = min(count+r.countValues(child), maxValues+1)
		}
	}
	if n.Anchor != "" {
		r.anchorCounts[n] = count
	}
	return count
}

func (r *reader) errorf(line int, format string, args ...any) *diag.Diagnostic {
	text, start := r.source.Line(max(line, 1))
	return diag.Errorf(r.source.Span(start, start+len(text)), "bad-file", format, args...)
}

func (r *reader) syntaxError(err error) *diag.Diagnostic {
	if loadError, ok := errors.AsType[*yaml.LoadError](err); ok {
		return r.errorf(loadError.Mark.Line, "this is not valid YAML: %s", loadError.Message)
	}
	return r.errorf(1, "this is not valid YAML: %v", err)
}

func (r *reader) decodeNode(n *yaml.Node, depth int) (value.Value, *diag.Diagnostic) {
	if depth > ir.MaxNesting {
		return nil, r.errorf(n.Line, "the data has more than %d levels", ir.MaxNesting)
	}
	switch n.Kind {
	case yaml.AliasNode:
		return r.decodeNode(n.Alias, depth+1)
	case yaml.SequenceNode:
		list := make([]value.Value, len(n.Content))
		for i, item := range n.Content {
			var problem *diag.Diagnostic
			if list[i], problem = r.decodeNode(item, depth+1); problem != nil {
				return nil, problem
			}
		}
		return list, nil
	case yaml.MappingNode:
		return r.decodeMapping(n, depth)
	default:
		return r.decodeScalar(n)
	}
}

func (r *reader) decodeMapping(n *yaml.Node, depth int) (value.Value, *diag.Diagnostic) {
	entries := make(map[string]value.Value, len(n.Content)/2)
	var merged []value.Value
	for i := 0; i < len(n.Content); i += 2 {
		key := n.Content[i]
		v, problem := r.decodeNode(n.Content[i+1], depth+1)
		list, isList := v.([]value.Value)
		switch _, isDuplicate := entries[key.Value]; {
		case problem != nil:
			return nil, problem
		case key.Kind != yaml.ScalarNode:
			return nil, r.errorf(key.Line, "a key must be plain text; put a value that starts with `{{` in quotes")
		case isDuplicate:
			return nil, r.errorf(key.Line, "the key %q is duplicated", key.Value)
		case key.ShortTag() != "!!merge":
			entries[key.Value] = v
		case isList:
			merged = append(merged, list...)
		default:
			merged = append(merged, v)
		}
	}
	for _, base := range merged {
		inherited, ok := base.(map[string]value.Value)
		if !ok {
			return nil, r.errorf(n.Line, "`<<` merges only maps")
		}
		for key, v := range inherited {
			if _, isOverridden := entries[key]; !isOverridden {
				entries[key] = v
			}
		}
	}
	return entries, nil
}

// decodeScalar follows YAML 1.2, where a date is text. So is a number with a leading
// zero, such as an account, a postcode or a UTC offset, which would otherwise be read as octal.
func (r *reader) decodeScalar(n *yaml.Node) (value.Value, *diag.Diagnostic) {
	digits := strings.TrimLeft(n.Value, "+-_")
	hasLeadingZero := len(digits) > 1 && digits[0] == '0' && strings.Trim(digits, "0123456789_") == ""
	switch tag := n.ShortTag(); {
	case tag == "!!str" || tag == "!!timestamp" || hasLeadingZero:
		return n.Value, nil
	case tag != "!!null" && tag != "!!bool" && tag != "!!int" && tag != "!!float":
		return nil, r.errorf(n.Line, "the YAML tag %s is not supported", tag)
	}
	var v value.Value
	if err := n.Load(&v); err != nil {
		return nil, r.errorf(n.Line, "%v", err)
	}
	_, tooLarge := v.(uint64)
	if f, ok := v.(float64); tooLarge || ok && (math.IsInf(f, 0) || math.IsNaN(f) || strings.Trim(n.Value, "+-0123456789") == "") {
		return nil, r.errorf(n.Line, "%s is not a number that fits in 64 bits; put it in quotes to read it as text", n.Value)
	}
	if n.Style&yaml.TaggedStyle == 0 && losesSpelling(n.Value, v) {
		return &Number{Value: v, Text: n.Value, Path: r.source.Path, Line: n.Line}, nil
	}
	return v, nil
}

// losesSpelling reports whether parsed is a number that an interpolation would not write as text, such as
// the version 1.10, the commit 1234e56 or the phone number +4912345. Scientific notation with a decimal point
// or a signed exponent, such as 1e-3, is never such an identifier.
func losesSpelling(text string, parsed value.Value) bool {
	switch parsed.(type) {
	case int:
	case float64:
		if strings.ContainsAny(text, "eE") && strings.ContainsAny(text[1:], ".+-") {
			return false
		}
	default:
		return false
	}
	interpolated, err := value.Text(parsed)
	return err == nil && interpolated != text
}
