package action

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
)

// FormParam is an input of a QuestionForm.
type FormParam struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Default     json.RawMessage `json:"value"`
	// Schema is a JSON Schema. An answer is checked against the keywords in paramSchema, and the task checks the rest.
	Schema json.RawMessage `json:"schema,omitempty"`
}

type paramSchema struct {
	// Type is a name or a list of names.
	Type             any
	Enum             []any
	Minimum, Maximum *float64
}

func (p FormParam) decodeSchema() (schema paramSchema, typeNames []string) {
	_ = json.Unmarshal(p.Schema, &schema) // A keyword of an unexpected type is left to the task.
	names, isList := schema.Type.([]any)
	if !isList && schema.Type != nil {
		names = []any{schema.Type}
	}
	for _, name := range names {
		typeNames = append(typeNames, fmt.Sprint(name))
	}
	return schema, typeNames
}

// FormatDefault returns the default as a user would type it.
func (p FormParam) FormatDefault() string {
	var text string
	if json.Unmarshal(p.Default, &text) == nil {
		return text
	}
	return string(p.Default)
}

// parseText returns text as a JSON string if the param is a string or text is not JSON, and otherwise as it is.
func (p FormParam) parseText(text string) json.RawMessage {
	if text == p.FormatDefault() && p.Default != nil {
		return p.Default
	}
	_, typeNames := p.decodeSchema()
	isString := slices.Contains(typeNames, "string") || typeNames == nil && strings.HasPrefix(string(p.Default), `"`)
	if !isString && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	data, _ := json.Marshal(text) // A string is always encodable.
	return data
}

func (p FormParam) checkValue(data json.RawMessage) error {
	var decoded any
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	schema, typeNames := p.decodeSchema()
	number, isNumber := decoded.(float64)
	switch {
	case typeNames != nil && !slices.ContainsFunc(typeNames, func(name string) bool { return hasJSONType(decoded, name) }):
		return fmt.Errorf("%s is not of the type %s", data, strings.Join(typeNames, " or "))
	case schema.Enum != nil && !slices.ContainsFunc(schema.Enum, func(item any) bool { return reflect.DeepEqual(item, decoded) }):
		return fmt.Errorf("%s is not one of %v", data, schema.Enum)
	case isNumber && schema.Minimum != nil && number < *schema.Minimum:
		return fmt.Errorf("%s is less than the minimum of %v", data, *schema.Minimum)
	case isNumber && schema.Maximum != nil && number > *schema.Maximum:
		return fmt.Errorf("%s is greater than the maximum of %v", data, *schema.Maximum)
	}
	return nil
}

func hasJSONType(decoded any, typeName string) bool {
	switch decoded := decoded.(type) {
	case string:
		return typeName == "string"
	case bool:
		return typeName == "boolean"
	case float64:
		return typeName == "number" || typeName == "integer" && decoded == math.Trunc(decoded)
	case []any:
		return typeName == "array"
	case map[string]any:
		return typeName == "object"
	}
	return typeName == "null"
}
