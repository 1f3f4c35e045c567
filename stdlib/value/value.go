// Package value defines the values that .dag programs compute, and converts them to and from JSON, text and
// declared types.
package value

// Value is nil, a bool, int, float64, string, time.Time, time.Duration, []Value or map[string]Value (a map
// or a record). In an interpolation it may also be Raw, Ident or Template. Values are shared, so they are
// never mutated.
type Value = any

// Raw is text that is interpolated as code: the result of raw().
type Raw string

// Ident is a possibly qualified SQL name: the result of ident().
type Ident []string

// Template is literal text and its evaluated interpolations, stored separately: a script, a query, a URL, or
// the result of sql(). Text has one more element than Interpolations, and Interpolations[i] is between
// Text[i] and Text[i+1].
type Template struct {
	Text           []string
	Interpolations []Value
}
