package ir

import (
	"bytes"
	"encoding"
	"encoding/json/jsontext"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// checkStructure compares the valid JSON in data with the Go types that it decodes to. It rejects, with the
// line and path, a value of the wrong kind, a null, and a field that is unknown or missing.
func checkStructure(data []byte) error {
	r := &structureChecker{
		data:    data,
		decoder: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true)),
		fields:  map[reflect.Type][]jsonField{},
	}
	return r.checkValue(reflect.TypeFor[Program]())
}

type structureChecker struct {
	data    []byte
	decoder *jsontext.Decoder
	path    []pathSegment
	fields  map[reflect.Type][]jsonField
}

// pathSegment is a key of an object, or else an index of an array.
type pathSegment struct {
	key   string
	index int
}

type jsonField struct {
	reflect.StructField
	key      string
	required bool
}

// listJSONFields returns the fields of the struct type t that are encoded in JSON.
func listJSONFields(t reflect.Type) []jsonField {
	var fields []jsonField
	for _, f := range reflect.VisibleFields(t) {
		if name, _, optional := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields = append(fields, jsonField{f, name, !optional && name != "hash"})
		}
	}
	return fields
}

func lineNumberAt(data []byte, offset int64) int {
	return 1 + bytes.Count(data[:offset], []byte("\n"))
}

func (r *structureChecker) errorf(format string, args ...any) error {
	var path strings.Builder
	path.WriteString("$")
	for _, s := range r.path {
		if s.index >= 0 {
			fmt.Fprintf(&path, "[%d]", s.index)
		} else {
			path.WriteString("." + QuoteName(s.key))
		}
	}
	return fmt.Errorf("line %d: %s: %s", lineNumberAt(r.data, r.decoder.InputOffset()), strings.TrimPrefix(path.String(), "$."), fmt.Sprintf(format, args...))
}

func (r *structureChecker) checkValue(t reflect.Type) error {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t == reflect.TypeFor[jsontext.Value]() {
		return r.decoder.SkipValue()
	}
	token, err := r.decoder.ReadToken()
	if err != nil {
		return err
	}
	switch actual := token.Kind(); {
	case actual == jsontext.KindNull:
		return r.errorf("null is not allowed here")
	case t == reflect.TypeFor[Duration]() || t == reflect.TypeFor[time.Time]():
		if actual != jsontext.KindString {
			return r.errorf("expected a string")
		}
		if err := reflect.New(t).Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(token.String())); err != nil {
			return r.errorf("%v", err)
		}
		return nil
	case t.Kind() == reflect.Slice && actual == jsontext.KindBeginArray:
		return r.checkArray(t.Elem())
	case t.Kind() == reflect.Map && actual == jsontext.KindBeginObject:
		return r.checkObject(func(string) reflect.Type { return t.Elem() })
	case t.Kind() == reflect.Struct && actual == jsontext.KindBeginObject:
		return r.checkStruct(t)
	}
	if expected, ok := checkScalar(t.Kind(), token); !ok {
		return r.errorf("expected %s", expected)
	}
	return nil
}

// checkScalar describes the JSON that kind requires, and reports whether token is a complete value of that
// kind.
func checkScalar(kind reflect.Kind, token jsontext.Token) (expected string, ok bool) {
	switch actual := token.Kind(); kind {
	case reflect.String:
		return "a string", actual == jsontext.KindString
	case reflect.Bool:
		return "true or false", actual == jsontext.KindTrue || actual == jsontext.KindFalse
	case reflect.Int:
		_, err := strconv.Atoi(token.String())
		return "a whole number that fits in 64 bits", actual == jsontext.KindNumber && err == nil
	case reflect.Slice:
		return "a list", false
	default:
		return "an object", false
	}
}

// checkChild checks the value at the path segment s against t.
func (r *structureChecker) checkChild(s pathSegment, t reflect.Type) error {
	r.path = append(r.path, s)
	err := r.checkValue(t)
	r.path = r.path[:len(r.path)-1]
	return err
}

func (r *structureChecker) checkArray(elem reflect.Type) error {
	for i := 0; r.decoder.PeekKind() != jsontext.KindEndArray; i++ {
		if err := r.checkChild(pathSegment{index: i}, elem); err != nil {
			return err
		}
	}
	_, err := r.decoder.ReadToken()
	return err
}

// checkObject checks an object, with lookupType giving the type of each key.
func (r *structureChecker) checkObject(lookupType func(key string) reflect.Type) error {
	for {
		token, err := r.decoder.ReadToken()
		if err != nil || token.Kind() == jsontext.KindEndObject {
			return err
		}
		key := token.String()
		t := lookupType(key)
		if t == nil {
			return r.errorf("unknown field %q", key)
		}
		if err := r.checkChild(pathSegment{key: key, index: -1}, t); err != nil {
			return err
		}
	}
}

func (r *structureChecker) checkStruct(t reflect.Type) error {
	fields, ok := r.fields[t]
	if !ok {
		fields = listJSONFields(t)
		r.fields[t] = fields
	}
	var presentFields uint64
	err := r.checkObject(func(key string) reflect.Type {
		i := slices.IndexFunc(fields, func(f jsonField) bool { return f.key == key })
		if i < 0 {
			return nil
		}
		presentFields |= 1 << i
		return fields[i].Type
	})
	for i, f := range fields {
		if err == nil && f.required && presentFields&(1<<i) == 0 {
			return r.errorf("the field %q is missing", f.key)
		}
	}
	return err
}
