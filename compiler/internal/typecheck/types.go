package typecheck

import (
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// The types that only the checker has.
var (
	// Invalid is the type of an expression whose error has been reported.
	Invalid = &ir.Type{Kind: "invalid"}
	// Nil is the type of the literal nil.
	Nil = &ir.Type{Kind: "nil"}
	// Never is the type of the elements of an empty list, and of a call of fail().
	Never = &ir.Type{Kind: "nothing"}
)

func scalarType(v value.Value) *ir.Type {
	switch v.(type) {
	case nil:
		return Nil
	case bool:
		return ir.BoolType
	case int:
		return ir.IntType
	case float64:
		return ir.FloatType
	case string:
		return ir.StringType
	case time.Time:
		return ir.TimeType
	case time.Duration:
		return ir.DurationType
	}
	return funcs.Code
}

func isText(t *ir.Type) bool {
	return t.Kind == ir.KindString || t.Kind == ir.KindSecret || t.Kind == ir.KindEnum
}

func isNumber(t *ir.Type) bool { return t.Kind == ir.KindInt || t.Kind == ir.KindFloat }

func isMapping(t *ir.Type) bool { return t.Kind == ir.KindMap || t.Kind == ir.KindRecord }

// isUnconstrained reports whether t is any, Invalid or Never.
func isUnconstrained(t *ir.Type) bool {
	return t.Kind == ir.KindAny || t.Kind == Invalid.Kind || t.Kind == Never.Kind
}

// canContainText reports whether a value of t can contain arbitrary text. A map can in its keys, and a
// record in fields that its type does not declare.
func canContainText(t *ir.Type) bool {
	return t.Contains(ir.KindString, ir.KindSecret, ir.KindAny, ir.KindMap, ir.KindRecord, funcs.KindCode)
}

// ElemType returns the type of the elements of a list or the values of a map or record.
func ElemType(t *ir.Type) *ir.Type {
	switch {
	case t.Elem != nil:
		return t.Elem
	case t.Kind == ir.KindRecord:
		elem := Never
		for _, f := range t.Fields {
			elem = JoinTypes(elem, f.Type)
		}
		return elem
	case t.Kind == Invalid.Kind:
		return Invalid
	}
	return ir.AnyType
}

// JoinTypes returns the narrowest type that contains the values of both.
func JoinTypes(a, b *ir.Type) *ir.Type {
	switch {
	case a == b || b.Kind == Never.Kind:
		return a
	case a.Kind == Never.Kind:
		return b
	case a.Kind == Invalid.Kind || b.Kind == Invalid.Kind:
		return Invalid
	case a == Nil:
		return b.OrNil()
	case b == Nil:
		return a.OrNil()
	case a.Optional || b.Optional:
		return JoinTypes(a.NotNil(), b.NotNil()).OrNil()
	case isNumber(a) && isNumber(b) && a.Kind != b.Kind:
		return ir.FloatType
	case isText(a) && isText(b):
		return joinText(a, b)
	case isMapping(a) && isMapping(b):
		return joinMappings(a, b)
	case a.Kind != b.Kind:
		return ir.AnyType
	case a.Kind == ir.KindList:
		if elem := JoinTypes(a.Elem, b.Elem); elem != a.Elem {
			return ir.ListOf(elem)
		}
	}
	return a
}

func joinText(a, b *ir.Type) *ir.Type {
	switch {
	case a.Kind == ir.KindSecret || b.Kind == ir.KindSecret:
		return ir.SecretType
	case a.Kind != ir.KindEnum || b.Kind != ir.KindEnum:
		return ir.StringType
	}
	values := slices.Clone(a.Values)
	for _, v := range b.Values {
		if !slices.Contains(values, v) {
			values = append(values, v)
		}
	}
	return ir.EnumOf(values...)
}

func joinMappings(a, b *ir.Type) *ir.Type {
	if a.Kind != ir.KindRecord || b.Kind != ir.KindRecord || len(a.Fields) != len(b.Fields) {
		return ir.MapOf(JoinTypes(ElemType(a), ElemType(b)))
	}
	joined := a
	for i, f := range a.Fields {
		other := b.Fields[i].Type
		if b.Fields[i].Name != f.Name {
			other = b.Field(f.Name)
		}
		if other == nil {
			return ir.MapOf(JoinTypes(ElemType(a), ElemType(b)))
		}
		if t := JoinTypes(f.Type, other); t != f.Type {
			if joined == a {
				joined = ir.RecordOf(slices.Clone(a.Fields)...)
			}
			joined.Fields[i].Type = t
		}
	}
	return joined
}

// IsAssignable reports whether a value of type from is assignable to type to. A value of type any is
// assignable to every type, and is checked at run time.
func IsAssignable(from, to *ir.Type) bool {
	switch {
	case from == to || isUnconstrained(from) || to.Kind == Invalid.Kind:
		return true
	case to.Kind == ir.KindAny:
		return !from.Contains(funcs.KindCode)
	case from == Nil:
		return to.Optional
	case from.Optional && !to.Optional:
		return false
	}
	switch to.Kind {
	case ir.KindFloat:
		return isNumber(from)
	case ir.KindString, ir.KindSecret:
		return isText(from)
	case ir.KindEnum:
		return from.Kind == ir.KindEnum && !slices.ContainsFunc(from.Values, func(v string) bool { return !slices.Contains(to.Values, v) })
	case ir.KindList:
		return from.Kind == ir.KindList && IsAssignable(from.Elem, to.Elem)
	case ir.KindMap:
		return from.Kind == ir.KindMap && IsAssignable(from.Elem, to.Elem) ||
			from.Kind == ir.KindRecord && !slices.ContainsFunc(from.Fields, func(f ir.Field) bool { return !IsAssignable(f.Type, to.Elem) })
	case ir.KindRecord:
		return isMapping(from) && findUnassignableField(from, to) == nil
	}
	return from.Kind == to.Kind
}

// findUnassignableField returns the first field of the record to that from lacks or has with an unassignable
// type.
func findUnassignableField(from, to *ir.Type) *ir.Field {
	for i, f := range to.Fields {
		fieldType := from.Elem
		if from.Kind == ir.KindRecord {
			fieldType = from.Field(f.Name)
		}
		if fieldType == nil && !f.Type.Optional || fieldType != nil && !IsAssignable(fieldType, f.Type) {
			return &to.Fields[i]
		}
	}
	return nil
}

// MaxTypeParts limits a type once the named types in it are expanded, as the IR has them.
const MaxTypeParts = 10_000

// IsTooLarge reports whether t has too many parts or levels. Types share their
// parts, so one that was cheap to build may still be very large.
func IsTooLarge(t *ir.Type) bool {
	parts := 0
	var exceeds func(t *ir.Type, depth int) bool
	exceeds = func(t *ir.Type, depth int) bool {
		parts++
		return depth > ir.MaxNesting || parts > MaxTypeParts || t.Elem != nil && exceeds(t.Elem, depth+1) ||
			slices.ContainsFunc(t.Fields, func(f ir.Field) bool { return exceeds(f.Type, depth+1) })
	}
	return exceeds(t, 0)
}

// truncateType returns the inferred type t, with its element types replaced by any if it is too large.
func truncateType(t *ir.Type) *ir.Type {
	switch {
	case t.Elem == nil && t.Fields == nil || !IsTooLarge(t):
		return t
	case t.Kind == ir.KindList:
		return ir.ListOf(ir.AnyType)
	}
	return ir.MapOf(ir.AnyType)
}

// ToDeclarable returns t as a program could declare it: with any for whatever is not known.
func ToDeclarable(t *ir.Type) *ir.Type {
	return substitute(truncateType(t), func(part *ir.Type) *ir.Type {
		if isUnconstrained(part) || part == Nil {
			return ir.AnyType
		}
		return nil
	})
}

// substitute replaces each part of t for which replacement returns a type.
func substitute(t *ir.Type, replacement func(*ir.Type) *ir.Type) *ir.Type {
	if other := replacement(t); other != nil {
		return other
	}
	if t.Elem == nil && t.Fields == nil {
		return t
	}
	changed := *t
	if t.Elem != nil {
		changed.Elem = substitute(t.Elem, replacement)
	}
	changed.Fields = slices.Clone(t.Fields)
	for i, f := range t.Fields {
		changed.Fields[i].Type = substitute(f.Type, replacement)
	}
	return &changed
}

// Describe names a type in a message, with its article.
func Describe(t *ir.Type) string {
	text := t.String()
	switch {
	case t == Nil:
		return "nil"
	case t.Kind == funcs.KindCode:
		return "code from `raw`, `ident` or `sql`"
	case t.Kind == ir.KindList && t.Elem == Never:
		return "an empty list"
	case t.Kind == ir.KindEnum:
		return "one of " + text
	case t.Kind == ir.KindRecord && len(text) > 80:
		return "a record"
	case t.Kind == ir.KindRecord:
		return "a record " + text
	case len(text) > 80:
		return "a " + string(t.Kind)
	case strings.HasPrefix(text, "int") || strings.HasPrefix(text, "any"):
		return "an " + text
	}
	return "a " + text
}
