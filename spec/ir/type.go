package ir

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Type is the type of a value.
type Type struct {
	Kind Kind `json:"kind"`
	// Optional also admits nil.
	Optional bool `json:"optional,omitzero"`
	// Elem is the type of the elements of a list or the values of a map.
	Elem *Type `json:"elem,omitzero"`
	// Fields contains a record's fields, in their declared order. A value may have more.
	Fields []Field `json:"fields,omitempty"`
	// Values contains the strings of an enum.
	Values []string `json:"values,omitempty"`
}

// Field is a field of a record.
type Field struct {
	Name string `json:"name"`
	Type *Type  `json:"type"`
}

// Kind is the outermost constructor of a type.
type Kind string

// The kinds. Any admits nil too, and a secret is a string that is never shown.
const (
	KindAny      Kind = "any"
	KindString   Kind = "string"
	KindSecret   Kind = "secret"
	KindInt      Kind = "int"
	KindFloat    Kind = "float"
	KindBool     Kind = "bool"
	KindTime     Kind = "time"
	KindDuration Kind = "duration"
	KindList     Kind = "list"
	KindMap      Kind = "map"
	KindRecord   Kind = "record"
	KindEnum     Kind = "enum"
)

// The primitive types.
var (
	AnyType      = &Type{Kind: KindAny}
	StringType   = &Type{Kind: KindString}
	SecretType   = &Type{Kind: KindSecret}
	IntType      = &Type{Kind: KindInt}
	FloatType    = &Type{Kind: KindFloat}
	BoolType     = &Type{Kind: KindBool}
	TimeType     = &Type{Kind: KindTime}
	DurationType = &Type{Kind: KindDuration}
)

// ListOf returns list<elem>.
func ListOf(elem *Type) *Type { return &Type{Kind: KindList, Elem: elem} }

// MapOf returns map<elem>.
func MapOf(elem *Type) *Type { return &Type{Kind: KindMap, Elem: elem} }

// RecordOf returns the record with these fields.
func RecordOf(fields ...Field) *Type { return &Type{Kind: KindRecord, Fields: fields} }

// EnumOf returns the enum of these strings.
func EnumOf[S ~string](values ...S) *Type {
	t := &Type{Kind: KindEnum, Values: make([]string, len(values))}
	for i, v := range values {
		t.Values[i] = string(v)
	}
	return t
}

// OrNil returns the type that also admits nil.
func (t *Type) OrNil() *Type { return t.withOptional(t.Kind != KindAny) }

// NotNil returns the type without its question mark.
func (t *Type) NotNil() *Type { return t.withOptional(false) }

func (t *Type) withOptional(optional bool) *Type {
	if t.Optional == optional {
		return t
	}
	clone := *t
	clone.Optional = optional
	return &clone
}

// Field returns the type of a record's field, or nil.
func (t *Type) Field(name string) *Type {
	for _, f := range t.Fields {
		if f.Name == name {
			return f.Type
		}
	}
	return nil
}

// Contains reports whether t or any part of it has one of the kinds.
func (t *Type) Contains(kinds ...Kind) bool {
	return slices.Contains(kinds, t.Kind) ||
		t.Elem != nil && t.Elem.Contains(kinds...) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Contains(kinds...) })
}

// String formats the type in the language's syntax.
func (t *Type) String() string {
	var parts []string
	text := string(t.Kind)
	switch t.Kind {
	case KindList, KindMap:
		text += "<" + t.Elem.String() + ">"
	case KindRecord:
		for _, f := range t.Fields {
			parts = append(parts, QuoteName(f.Name)+": "+f.Type.String())
		}
		text = "{" + strings.Join(parts, ", ") + "}"
	case KindEnum:
		for _, v := range t.Values {
			parts = append(parts, strconv.Quote(v))
		}
		text = strings.Join(parts, " | ")
		if t.Optional && len(parts) > 1 {
			text = "(" + text + ")"
		}
	default:
	}
	if t.Optional {
		text += "?"
	}
	return text
}

// IsIdentifier reports whether a program can write name without quotes.
func IsIdentifier(name string) bool {
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.In(r, unicode.Digit, unicode.Mn, unicode.Mc)) {
			return false
		}
	}
	return name != ""
}

// QuoteName returns name, in quotes unless it is an identifier.
func QuoteName(name string) string {
	if IsIdentifier(name) {
		return name
	}
	return strconv.Quote(name)
}
