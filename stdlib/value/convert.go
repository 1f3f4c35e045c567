package value

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"dagc/spec/ir"
)

// maxExactFloat is the magnitude from which a float64 cannot represent every integer.
const maxExactFloat = 1 << 53

// Convert validates v against t and converts it. An int becomes a float and an integral float an int; a
// string becomes a time or a duration; times are converted to loc. A record gets nil for each absent
// optional field, and keeps the fields that t does not declare. The error includes the path of the invalid
// element. Unchanged elements are shared with v.
func Convert(v Value, t *ir.Type, loc *time.Location) (Value, error) {
	converted, _, err := converter{t, loc}.convert(v, t)
	if err != nil {
		return nil, err
	}
	return converted, nil
}

type converter struct {
	root *ir.Type
	loc  *time.Location
}

// mismatchError describes an element of the wrong type. Its path is built as the recursion unwinds.
type mismatchError struct{ path, message string }

func (m *mismatchError) Error() string {
	if m.path == "" {
		return m.message
	}
	return "at " + strings.TrimPrefix(m.path, ".") + ": " + m.message
}

func (m *mismatchError) prependPath(segment string) *mismatchError {
	m.path = segment + m.path
	return m
}

func formatKeySegment(key string) string {
	if ir.IsIdentifier(key) {
		return "." + key
	}
	return "[" + Quote(key) + "]"
}

// newMismatchError reports that v is not of type t. It omits v if it may be a secret.
func (c converter) newMismatchError(v Value, t *ir.Type, hint string) *mismatchError {
	actual := Describe(v)
	if c.root.Contains(ir.KindSecret) {
		actual = describeKind(v)
	}
	return &mismatchError{message: fmt.Sprintf("expected %s, but got %s%s", t, actual, hint)}
}

func (c converter) convert(v Value, t *ir.Type) (_ Value, changed bool, _ *mismatchError) {
	if t.Kind == ir.KindAny || v == nil && t.Optional {
		return v, false, nil
	}
	switch x := v.(type) {
	case bool:
		if t.Kind == ir.KindBool {
			return v, false, nil
		}
	case int:
		if t.Kind == ir.KindInt {
			return v, false, nil
		}
		if t.Kind == ir.KindFloat {
			return float64(x), true, nil
		}
	case float64:
		switch {
		case math.IsNaN(x) || math.IsInf(x, 0):
			return nil, false, c.newMismatchError(v, t, " that is not finite")
		case t.Kind == ir.KindFloat:
			return v, false, nil
		case t.Kind == ir.KindInt && math.Abs(x) >= maxExactFloat:
			return nil, false, c.newMismatchError(v, t, ", which is too large to be an exact int")
		case t.Kind == ir.KindInt && x == math.Trunc(x):
			return int(x), true, nil
		}
	case string:
		if t.Kind == ir.KindString || t.Kind == ir.KindSecret || slices.Contains(t.Values, x) {
			return v, false, nil
		}
		return c.convertString(x, t)
	case time.Time:
		if t.Kind == ir.KindTime {
			return x.In(c.loc), x.Location() != c.loc, nil
		}
	case time.Duration:
		if t.Kind == ir.KindDuration {
			return v, false, nil
		}
	case []Value:
		if t.Kind == ir.KindList {
			return c.convertList(x, t.Elem)
		}
	case map[string]Value:
		if t.Kind == ir.KindMap {
			return c.convertMap(x, t.Elem)
		}
		if t.Kind == ir.KindRecord {
			return c.convertRecord(x, t.Fields)
		}
	}
	return nil, false, c.newMismatchError(v, t, "")
}

func (c converter) convertString(s string, t *ir.Type) (Value, bool, *mismatchError) {
	hint := ""
	switch t.Kind {
	case ir.KindTime:
		if parsed, err := ParseTime(s, c.loc); err == nil {
			return parsed, true, nil
		}
		hint = "; a time is a real date such as 2026-03-01, or 2026-03-01T06:30:00"
	case ir.KindDuration:
		if parsed, err := ir.ParseDuration(s); err == nil {
			return parsed.Std(), true, nil
		}
		hint = "; a duration is written like 30s, 1h30m or 7d"
	default:
	}
	return nil, false, c.newMismatchError(s, t, hint)
}

func (c converter) convertList(list []Value, t *ir.Type) (_ Value, copied bool, _ *mismatchError) {
	if t.Kind == ir.KindAny {
		return list, false, nil
	}
	for i, elem := range list {
		converted, changed, err := c.convert(elem, t)
		if err != nil {
			return nil, false, err.prependPath("[" + strconv.Itoa(i) + "]")
		}
		if changed {
			if !copied {
				list = slices.Clone(list)
				copied = true
			}
			list[i] = converted
		}
	}
	return list, copied, nil
}

// copyOnWriteMap is a map that is copied when it is first changed.
type copyOnWriteMap struct {
	entries map[string]Value
	copied  bool
}

func (d *copyOnWriteMap) set(key string, v Value) {
	if !d.copied {
		entries := make(map[string]Value, len(d.entries)+1)
		maps.Copy(entries, d.entries)
		d.entries = entries
		d.copied = true
	}
	d.entries[key] = v
}

func (c converter) convertMap(m map[string]Value, t *ir.Type) (Value, bool, *mismatchError) {
	out := copyOnWriteMap{entries: m}
	// Report the smallest invalid key, so that the message is deterministic.
	var mismatchKey string
	var firstMismatch *mismatchError
	for key, elem := range m {
		if firstMismatch != nil && key > mismatchKey {
			continue
		}
		converted, changed, err := c.convert(elem, t)
		if err != nil {
			mismatchKey = key
			firstMismatch = err
		} else if changed {
			out.set(key, converted)
		}
	}
	if firstMismatch != nil {
		return nil, false, firstMismatch.prependPath(formatKeySegment(mismatchKey))
	}
	return out.entries, out.copied, nil
}

func (c converter) convertRecord(m map[string]Value, fields []ir.Field) (Value, bool, *mismatchError) {
	out := copyOnWriteMap{entries: m}
	for _, field := range fields {
		elem, present := m[field.Name]
		converted, changed, err := c.convert(elem, field.Type)
		switch {
		case err != nil && !present:
			return nil, false, &mismatchError{message: fmt.Sprintf("the field `%s` is missing%s", field.Name, ListKeys(m))}
		case err != nil:
			return nil, false, err.prependPath(formatKeySegment(field.Name))
		case changed || !present:
			out.set(field.Name, converted)
		}
	}
	return out.entries, out.copied, nil
}

// ListKeys returns a suffix for a missing-key error that lists the keys of m.
func ListKeys(m map[string]Value) string {
	const maxKeys = 8
	switch {
	case len(m) == 0:
		return " (there are none)"
	case len(m) > maxKeys:
		return fmt.Sprintf(" (there are %d others)", len(m))
	}
	names := Keys(m)
	for i, name := range names {
		if !ir.IsIdentifier(name) {
			names[i] = Quote(name)
		}
	}
	return " (found " + strings.Join(names, ", ") + ")"
}

// Secrets returns the strings in v at the positions where t declares a secret.
func Secrets(v Value, t *ir.Type) []string {
	if t == nil || !t.Contains(ir.KindSecret) {
		return nil
	}
	var secrets []string
	switch v := v.(type) {
	case string:
		if t.Kind == ir.KindSecret {
			secrets = append(secrets, v)
		}
	case []Value:
		for _, elem := range v {
			secrets = append(secrets, Secrets(elem, t.Elem)...)
		}
	case map[string]Value:
		for _, key := range Keys(v) {
			elem := t.Elem
			if t.Kind == ir.KindRecord {
				elem = t.Field(key)
			}
			secrets = append(secrets, Secrets(v[key], elem)...)
		}
	}
	return secrets
}
