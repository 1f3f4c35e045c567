package datafile

import (
	"maps"
	"slices"
	"strconv"

	"dagc/stdlib/value"
)

// Spelling records the numbers in a value whose source text differs from their formatted text, such as 1.10.
// It is an immutable tree with the shape of the value, and nil if the value has no such number.
type Spelling struct {
	// Number is set for a scalar, or if IsLost is set.
	Number *Number
	// Children is keyed by field name or decimal list index.
	Children map[string]*Spelling
	// IsLost means that the value, or any part of it, may be Number.
	IsLost bool
}

// Number is a YAML number with its source text and position.
type Number struct {
	Value value.Value
	Text  string
	Path  string
	Line  int
}

// GetChild returns the spelling of the field or element key.
func (s *Spelling) GetChild(key string) *Spelling {
	if s == nil || s.IsLost {
		return s
	}
	return s.Children[key]
}

// AddChild returns s, which is allocated if necessary, with child at key. It is only for a tree under construction.
func (s *Spelling) AddChild(key string, child *Spelling) *Spelling {
	if child == nil {
		return s
	}
	if s == nil {
		s = &Spelling{Children: map[string]*Spelling{}}
	}
	s.Children[key] = child
	return s
}

// FindNumber returns the first number in s, which must not be nil.
func (s *Spelling) FindNumber() *Number {
	if s.Number != nil {
		return s.Number
	}
	return s.Children[slices.Min(slices.Collect(maps.Keys(s.Children)))].FindNumber()
}

// MergeChildren returns the spelling of a field or element that is selected at run time.
func (s *Spelling) MergeChildren() *Spelling {
	if s == nil || s.IsLost {
		return s
	}
	var children []*Spelling
	for _, key := range slices.Sorted(maps.Keys(s.Children)) {
		children = append(children, s.Children[key])
	}
	return Merge(children...)
}

// Merge returns the spelling of a run-time value that may be any of alternatives.
func Merge(alternatives ...*Spelling) (merged *Spelling) {
	childrenByKey := map[string][]*Spelling{}
	for _, s := range alternatives {
		if s == nil {
			continue
		}
		if s.Number != nil {
			return &Spelling{Number: s.Number, IsLost: true}
		}
		for key, child := range s.Children {
			childrenByKey[key] = append(childrenByKey[key], child)
		}
	}
	for key, children := range childrenByKey {
		merged = merged.AddChild(key, Merge(children...))
	}
	return merged
}

// extractSpelling returns v with each *Number replaced by its value, and the spelling of the result.
func extractSpelling(v value.Value) (_ value.Value, spelling *Spelling) {
	if number, ok := v.(*Number); ok {
		return number.Value, &Spelling{Number: number}
	}
	v = MapChildren(v, func(key string, child value.Value) value.Value {
		child, childSpelling := extractSpelling(child)
		spelling = spelling.AddChild(key, childSpelling)
		return child
	})
	return v, spelling
}

// MapChildren returns a copy of the list or map v with transform applied to each child. A scalar is unchanged.
func MapChildren(v value.Value, transform func(key string, child value.Value) value.Value) value.Value {
	switch v := v.(type) {
	case []value.Value:
		list := make([]value.Value, len(v))
		for i, child := range v {
			list[i] = transform(strconv.Itoa(i), child)
		}
		return list
	case map[string]value.Value:
		entries := make(map[string]value.Value, len(v))
		for _, key := range value.Keys(v) {
			entries[key] = transform(key, v[key])
		}
		return entries
	}
	return v
}
