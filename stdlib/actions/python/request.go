package python

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// request is the input of main.py.
type request struct {
	Dir      string `json:"dir"`
	Body     string `json:"body"`
	File     string `json:"file"`
	Line     int    `json:"line"`
	Callable string `json:"callable"`

	Args map[string]encodedValue `json:"args"`
	// Context is nil if the code cannot read it.
	Context map[string]encodedValue `json:"context"`
	// Output is nil if the return value is unused.
	Output *ir.Type `json:"output"`
}

// encodedValue is a value as JSON, with the times and durations in it, which JSON cannot represent.
type encodedValue struct {
	JSON  json.RawMessage `json:"json"`
	Times []timeValue     `json:"times"`
}

// timeValue is a time or a duration, with the path of keys and indexes to it.
type timeValue struct {
	Path []value.Value `json:"path"`
	// Micros is the duration, or the Unix time, in microseconds.
	Micros int64 `json:"micros"`
	// Offset is a time's seconds east of UTC, and nil for a duration.
	Offset *int `json:"offset"`
}

func encodeRequest(try *action.Try) (_ []byte, err error) {
	span := try.Task.Meta.Code
	r := request{
		Dir: try.Dir, Body: try.String("python"), Callable: try.String("python_callable"),
		File: cmp.Or(span.File, "<"+try.Task.ID+">"), Line: min(max(span.Line, 1), ir.MaxSourceBytes), Output: try.Output,
	}
	if r.Args, err = encodeValues(try.Args); err != nil {
		return nil, err
	}
	if readsContext(try) {
		values, err := try.Context.Values()
		if err != nil {
			return nil, err
		}
		if r.Context, err = encodeValues(values); err != nil {
			return nil, err
		}
	}
	return json.Marshal(r)
}

func encodeValues(values map[string]value.Value) (map[string]encodedValue, error) {
	encoded := make(map[string]encodedValue, len(values))
	for name, v := range values {
		data, err := value.ToJSON(v)
		if err != nil {
			return nil, fmt.Errorf("`%s`: %w", name, err)
		}
		encoded[name] = encodedValue{data, appendTimeValues([]timeValue{}, v, []value.Value{"json"})}
	}
	return encoded, nil
}

func appendTimeValues(timeValues []timeValue, v value.Value, path []value.Value) []timeValue {
	switch v := v.(type) {
	case time.Time:
		_, offset := v.Zone()
		return append(timeValues, timeValue{slices.Clone(path), v.UnixMicro(), &offset})
	case time.Duration:
		return append(timeValues, timeValue{slices.Clone(path), v.Microseconds(), nil})
	case []value.Value:
		path = slices.Grow(path, 1)
		for i, elem := range v {
			timeValues = appendTimeValues(timeValues, elem, append(path, i))
		}
	case map[string]value.Value:
		path = slices.Grow(path, 1)
		for key, elem := range v {
			timeValues = appendTimeValues(timeValues, elem, append(path, key))
		}
	}
	return timeValues
}

// The limits of a request that main.py reads as a Python literal. Python's compiler needs
// far more memory than its json module does, and that of 3.8 fails at about 90 levels.
const (
	maxLiteralBytes = 16 << 10
	maxLiteralDepth = 32
)

// selectSyntax returns how main.py must parse encodedRequest: "literal", which needs no import, or "json".
// Go's JSON output is a valid Python literal once null, true and false are defined.
func selectSyntax(encodedRequest []byte) string {
	if len(encodedRequest) > maxLiteralBytes {
		return "json"
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(encodedRequest))
	for decoder.StackDepth() <= maxLiteralDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return "literal" // The end of the request.
		}
	}
	return "json"
}
