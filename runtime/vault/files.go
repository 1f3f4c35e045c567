package vault

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"dagc/runtime/errcode"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// ReadVariables parses a variables file as Airflow exports it: JSON, or YAML or .env according to the extension of
// name. A value that is not a string is kept as JSON.
func ReadVariables(name string, data []byte) (map[string]Variable, error) {
	entries, err := readEntries(name, data, true)
	variables := make(map[string]Variable, len(entries))
	for key, entry := range entries {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(entry, &fields) // Most entries are not objects.
		if fields["value"] != nil && (len(fields) == 1 || len(fields) == 2 && fields["description"] != nil) {
			variables[key] = Variable{Value: convertToText(fields["value"]), Description: conn.Extra(fields).Text("description")}
		} else {
			variables[key] = Variable{Value: convertToText(entry)}
		}
	}
	return variables, err
}

// WriteVariables returns a JSON file that ReadVariables and Airflow can import.
func WriteVariables(variables map[string]Variable) ([]byte, error) {
	entries := make(map[string]any, len(variables))
	for key, variable := range variables {
		entries[key] = variable
		if variable.Description == "" {
			entries[key] = variable.Value
		}
	}
	data, err := json.MarshalIndent(entries, "", "  ")
	return append(data, '\n'), err
}

// ReadConnections parses a connections file as Airflow exports it: JSON, or YAML or .env according to the extension of
// name. Each entry is a URI or an object.
func ReadConnections(name string, data []byte) (map[string]conn.Connection, error) {
	entries, err := readEntries(name, data, false)
	if err != nil {
		return nil, err
	}
	connections := make(map[string]conn.Connection, len(entries))
	for id, entry := range entries {
		if connections[id], err = conn.Parse(convertToText(entry)); err != nil {
			return nil, errcode.New(errcode.ErrInvalid, "the connection %q is not valid: %v", id, err)
		}
	}
	return connections, nil
}

// convertToText returns the content of entry if it is a JSON string, and otherwise its compact JSON.
func convertToText(entry json.RawMessage) string {
	var text string
	if entry[0] == '"' && json.Unmarshal(entry, &text) == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, entry) // It has been parsed once already.
	return compact.String()
}

// readEntries never quotes a value of data in an error, since it may be a secret.
func readEntries(name string, data []byte, isVariables bool) (entries map[string]json.RawMessage, err error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if !utf8.Valid(data) {
		return nil, errors.New("the file is not UTF-8")
	}
	switch strings.ToLower(filepath.Ext(name)) {
	case ".env":
		return readEnv(string(data))
	case ".yaml", ".yml":
		if data, err = convertYAMLToJSON(data, isVariables); err != nil {
			return nil, err
		}
	}
	err = json.Unmarshal(data, &entries)
	if syntaxError, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d is not valid JSON", 1+bytes.Count(data[:syntaxError.Offset], []byte("\n")))
	} else if err != nil {
		return nil, errors.New("the file must contain one object, with an entry for each name")
	}
	if err := CheckDuplicateKeys(data); err != nil {
		return nil, err
	}
	return entries, nil
}

// CheckDuplicateKeys returns an error if an object in the JSON document data repeats a key. encoding/json would
// silently keep the last value.
func CheckDuplicateKeys(data []byte) error {
	_, err := jsontext.NewDecoder(bytes.NewReader(data), jsontext.AllowInvalidUTF8(true)).ReadValue()
	if duplicate, ok := errors.AsType[*jsontext.SyntacticError](err); ok && errors.Is(err, jsontext.ErrDuplicateName) {
		line := 1 + bytes.Count(data[:duplicate.ByteOffset], []byte("\n"))
		return fmt.Errorf("line %d sets %s again", line, duplicate.JSONPointer.LastToken())
	}
	return nil
}

func readEnv(text string) (map[string]json.RawMessage, error) {
	entries := map[string]json.RawMessage{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		key, content, found := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		key = strings.TrimSpace(key)
		if !found {
			return nil, fmt.Errorf("line %d is not NAME=VALUE", i+1)
		} else if entries[key] != nil {
			return nil, fmt.Errorf("line %d sets %s again", i+1, key)
		}
		content, isUnambiguous := parseEnvValue(content)
		if !isUnambiguous {
			return nil, fmt.Errorf("line %d has a comment or a stray quote; put the whole value in single quotes, and a comment on a line of its own", i+1)
		}
		entries[key], _ = json.Marshal(content)
	}
	return entries, nil
}

// parseEnvValue removes the quotes around rawValue. isUnambiguous is false if .env parsers disagree on its meaning.
func parseEnvValue(rawValue string) (_ string, isUnambiguous bool) {
	switch text := strings.TrimSpace(rawValue); {
	case text == "" || text[0] == '{' && json.Valid([]byte(text)):
		return text, true
	case text[0] == '\'':
		inner, isClosed := strings.CutSuffix(text[1:], "'")
		return inner, isClosed && !strings.Contains(inner, "'")
	case text[0] == '"':
		inner, err := strconv.Unquote(text)
		return inner, err == nil
	default:
		return text, !strings.Contains(rawValue, " #") && !strings.Contains(rawValue, "\t#")
	}
}

func convertYAMLToJSON(data []byte, isVariables bool) ([]byte, error) {
	var documents []yaml.Node
	if err := yaml.Load(data, &documents, yaml.WithAllDocuments()); err != nil {
		if loadError, ok := errors.AsType[*yaml.LoadError](err); ok && (loadError.Stage == yaml.ScannerStage || loadError.Stage == yaml.ParserStage) {
			return nil, fmt.Errorf("line %d: %s", loadError.Mark.Line, loadError.Message)
		}
		// The library would name an unknown alias, which is often a password.
		return nil, errors.New("the file is not valid YAML; put a value that starts with * or another symbol in quotes")
	}
	entries := map[string]value.Value{}
	for _, document := range documents {
		if line := findDroppedPrefixLine(&document); line > 0 {
			return nil, fmt.Errorf("line %d: put a value that starts with ! or & in quotes", line)
		}
		if key := findDuplicateKey(&document); key != nil {
			return nil, fmt.Errorf("line %d sets %s again", key.Line, key.Value)
		}
		preserveScalarText(&document)
		convertNullEntries(&document)
		if isVariables {
			convertEmptyValues(&document)
		}
		var documentEntries map[string]value.Value
		if document.Load(&documentEntries) != nil || len(documentEntries) > 0 && len(entries) > 0 {
			return nil, errors.New("the file must contain one mapping, with one entry for each name")
		}
		maps.Copy(entries, documentEntries)
	}
	return json.Marshal(entries)
}

// findDuplicateKey returns the first key that repeats an earlier key of its mapping, at any depth, or nil.
func findDuplicateKey(node *yaml.Node) *yaml.Node {
	keys := map[string]bool{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			if keys[child.Value] {
				return child
			}
			keys[child.Value] = true
		}
		if key := findDuplicateKey(child); key != nil {
			return key
		}
	}
	return nil
}

// convertNullEntries turns a null into an empty string, both for an entry of document and for the value field of an
// entry. It would otherwise be stored as the text "null".
func convertNullEntries(document *yaml.Node) {
	for _, mapping := range document.Content {
		for _, entry := range mapping.Content {
			convertNullScalar(entry)
			for i := 0; entry.Kind == yaml.MappingNode && i < len(entry.Content); i += 2 {
				if entry.Content[i].Value == "value" {
					convertNullScalar(entry.Content[i+1])
				}
			}
		}
	}
}

func convertNullScalar(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" {
		node.SetString("")
	}
}

// convertEmptyValues turns `name:` without a value into an empty string, at any depth. An explicit null is unchanged.
func convertEmptyValues(node *yaml.Node) {
	for _, child := range node.Content {
		if node.Kind == yaml.MappingNode && child.Value == "" {
			convertNullScalar(child)
		}
		convertEmptyValues(child)
	}
}

// findDroppedPrefixLine returns the line of a value whose prefix YAML parses as a tag or an anchor and would drop,
// such as a password !abc or &abc. It returns zero if there is none.
func findDroppedPrefixLine(node *yaml.Node) int {
	if tag := node.ShortTag(); node.Style&yaml.TaggedStyle != 0 && tag != "!!str" || node.Anchor != "" && tag == "!!null" {
		return node.Line
	}
	for _, child := range node.Content {
		if line := findDroppedPrefixLine(child); line > 0 {
			return line
		}
	}
	return 0
}

// preserveScalarText tags as a string each scalar that JSON would format differently, so that a date, a password 007
// or a version 1.10 is stored as written.
func preserveScalarText(node *yaml.Node) {
	var v value.Value
	if tag := node.ShortTag(); node.Kind == yaml.ScalarNode && (tag == "!!int" || tag == "!!float" || tag == "!!timestamp") && node.Load(&v) == nil {
		if encoded, _ := json.Marshal(v); string(encoded) != node.Value {
			node.Tag = "!!str"
		}
	}
	for _, child := range node.Content {
		preserveScalarText(child)
	}
}
