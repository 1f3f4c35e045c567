// Package diag contains source text and its diagnostics.
//
// A diagnostic is a value with exact spans. Rendering it, as text or in a machine-readable format, is a
// separate step.
package diag

import (
	"cmp"
	"fmt"
	"slices"
)

// Severity determines whether a diagnostic fails the compilation.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Diagnostic is an error or a warning.
type Diagnostic struct {
	Severity Severity
	// Code is a stable, readable name for the kind of diagnostic.
	Code    string
	Message string
	Span    Span
	// Related contains other locations that explain the diagnostic.
	Related []Related
	// Help describes how to fix it.
	Help string
	Fix  *Fix
}

// Related is a secondary location of a diagnostic, with a short label.
type Related struct {
	Span  Span
	Label string
}

// Fix is a text replacement that resolves a diagnostic.
type Fix struct {
	Span Span
	Text string
	// Safe is true if the fix can be applied without review.
	Safe bool
}

// Errorf returns an error at span.
func Errorf(span Span, code, format string, args ...any) *Diagnostic {
	return &Diagnostic{Severity: Error, Code: code, Span: span, Message: fmt.Sprintf(format, args...)}
}

// AsWarning makes d a warning.
func (d *Diagnostic) AsWarning() *Diagnostic {
	d.Severity = Warning
	return d
}

// Helpf sets d's help.
func (d *Diagnostic) Helpf(format string, args ...any) *Diagnostic {
	d.Help = fmt.Sprintf(format, args...)
	return d
}

// AddRelated adds a related location, unless span is the zero Span.
func (d *Diagnostic) AddRelated(span Span, label string) *Diagnostic {
	if span.Source != nil {
		d.Related = append(d.Related, Related{span, label})
	}
	return d
}

// SetSafeFix sets d's fix to replacing its span with text, which needs no review.
func (d *Diagnostic) SetSafeFix(text string) *Diagnostic {
	d.Fix = &Fix{Span: d.Span, Text: text, Safe: true}
	return d
}

// ProposeFix sets d's fix to replacing its span with text, which the user should review.
func (d *Diagnostic) ProposeFix(text string) *Diagnostic {
	d.Fix = &Fix{Span: d.Span, Text: text}
	return d
}

// List is a list of diagnostics.
type List []*Diagnostic

// Errorf adds an error and returns it.
func (l *List) Errorf(span Span, code, format string, args ...any) *Diagnostic {
	d := Errorf(span, code, format, args...)
	*l = append(*l, d)
	return d
}

// Count returns the number of diagnostics with the given severity.
func (l List) Count(severity Severity) int {
	count := 0
	for _, d := range l {
		if d.Severity == severity {
			count++
		}
	}
	return count
}

// HasErrors reports whether any diagnostic is an error.
func (l List) HasErrors() bool { return l.Count(Error) > 0 }

// Sorted returns the diagnostics sorted by file and offset, without duplicates.
func (l List) Sorted() List {
	compare := func(a, b *Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Span.Source.Path, b.Span.Source.Path), cmp.Compare(a.Span.Start, b.Span.Start),
			cmp.Compare(a.Code, b.Code), cmp.Compare(a.Message, b.Message))
	}
	sorted := slices.Clone(l)
	slices.SortStableFunc(sorted, compare)
	return slices.CompactFunc(sorted, func(a, b *Diagnostic) bool { return compare(a, b) == 0 })
}
