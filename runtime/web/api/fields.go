package api

import (
	"bytes"
	"encoding/json"
	"reflect"
	"time"

	"github.com/danielgtaylor/huma/v2"
)

// optional is a field of a body in which null differs from absent.
type optional[T any] struct {
	present bool
	value   T
}

func (o *optional[T]) UnmarshalJSON(data []byte) error {
	o.present = true
	return json.Unmarshal(data, &o.value)
}

func (optional[T]) Schema(r huma.Registry) *huma.Schema {
	return r.Schema(reflect.TypeFor[*T](), true, "")
}

// optionalBool is a boolean query parameter that may be absent.
type optionalBool string

func (optionalBool) Schema(huma.Registry) *huma.Schema {
	// Python clients send the capitalized forms.
	return &huma.Schema{Type: huma.TypeString, Enum: []any{"true", "false", "True", "False"}}
}

func (c optionalBool) value() *bool {
	if c == "" {
		return nil
	}
	return new(c == "true" || c == "True")
}

// rawObject is an unparsed JSON object, so that its numbers keep their precision.
type rawObject json.RawMessage

func (rawObject) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
}

func (o rawObject) MarshalJSON() ([]byte, error) {
	if len(o) == 0 {
		return []byte("{}"), nil
	}
	return o, nil
}

func (o *rawObject) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*o = bytes.Clone(data)
	}
	return nil
}

// alwaysNull is a field that Airflow's responses require, and for which dagc has no value.
type alwaysNull = *string

// nilIfZero returns nil for the zero value.
func nilIfZero[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}

// toNullableUTC returns t in UTC, or nil for the zero time.
func toNullableUTC(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC())
}

func computeDurationSeconds(started, ended time.Time) *float64 {
	if started.IsZero() || ended.IsZero() {
		return nil
	}
	return new(ended.Sub(started).Seconds())
}
