package settings

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v4"

	"dagc/lang/diag"
)

// readFile returns the entries of the file at path by flag name, or none if path is empty. Each must name one of flags.
func readFile(path string, flags *pflag.FlagSet) (map[string]entry, error) {
	if path == "" {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read --%s: %w", fileFlag, err)
	}
	var documents []yaml.Node
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		return nil, fmt.Errorf("%s is not valid YAML: %w", path, err)
	}
	entries := map[string]entry{}
	for _, document := range documents {
		for _, root := range document.Content {
			if root.Kind != yaml.MappingNode && root.ShortTag() != "!!null" {
				return nil, fmt.Errorf("%s:%d: expected lines of the form `flag: value`", path, root.Line)
			}
			for pair := range slices.Chunk(root.Content, 2) {
				name := pair[0].Value
				source := fmt.Sprintf("%s:%d", path, pair[0].Line)
				if previous, exists := entries[name]; exists {
					return nil, fmt.Errorf("%s: `%s` is already set at %s", source, name, previous.source)
				}
				flag := flags.Lookup(name)
				if flag == nil {
					return nil, fmt.Errorf("%s: unknown setting `%s`; %s", source, name, suggestName(name, flags))
				}
				values, err := decodeValues(pair[1], isList(flag))
				if err != nil {
					return nil, fmt.Errorf("%s: `%s` %w", source, name, err)
				}
				entries[name] = entry{source: source, values: values}
			}
		}
	}
	return entries, nil
}

func suggestName(name string, flags *pflag.FlagSet) string {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if closest := diag.FindClosest(name, names); closest != "" {
		return fmt.Sprintf("did you mean `%s`?", closest)
	}
	return "expected the name of a flag, without its `--`"
}

// decodeValues returns the scalars of node as written. A mapping gives one NAME=VALUE for each of its keys.
func decodeValues(node *yaml.Node, allowsList bool) (values []string, _ error) {
	switch {
	case node.Kind == yaml.AliasNode:
		return decodeValues(node.Alias, allowsList)
	case node.Style&yaml.TaggedStyle != 0 && node.ShortTag() != "!!str":
		return nil, errors.New("starts with `!`; put the value in quotes")
	case node.ShortTag() == "!!null":
		return nil, errors.New("has no value")
	case node.Kind == yaml.ScalarNode:
		return []string{node.Value}, nil
	case !allowsList:
		return nil, errors.New("takes a single value, not a list or a mapping")
	}
	for i, child := range node.Content {
		scalar, err := decodeValues(child, false)
		if err != nil {
			return nil, fmt.Errorf("has an item on line %d that %w", child.Line, err)
		}
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			values[len(values)-1] += "=" + scalar[0]
		} else {
			values = append(values, scalar[0])
		}
	}
	return values, nil
}
