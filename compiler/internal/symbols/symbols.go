// Package symbols records what each name in a file denotes, for editors.
// The compiler fills an Index as it resolves names, so an editor never
// resolves one itself.
package symbols

import (
	"slices"

	"dagc/lang/diag"
	"dagc/spec/ir"
)

// Kind is what sort of thing a name denotes.
type Kind string

// The kinds, as a message would call them.
const (
	Dag       Kind = "dag"
	Task      Kind = "task"
	Group     Kind = "group"
	Template  Kind = "template"
	Param     Kind = "param"
	Parameter Kind = "parameter"
	Let       Kind = "let"
	Define    Kind = "define"
	Asset     Kind = "asset"
	Pool      Kind = "pool"
	Module    Kind = "module"
	File      Kind = "file"
	Type      Kind = "type"
	Field     Kind = "field"
	Key       Kind = "key"
	Function  Kind = "function"
	Builtin   Kind = "built-in name"
	Choice    Kind = "choice"
)

// Symbol is something with a name.
type Symbol struct {
	Name string
	Kind Kind
	// Def is the span of the name in its declaration, or the zero span for a built-in.
	Def diag.Span
	// Type is the type of its value, where that is known.
	Type *ir.Type
	// Signature is how a template or function is called.
	Signature string
	Doc       string
}

// Use is a reference to a symbol, or its declaration.
type Use struct {
	Span   diag.Span
	Symbol Symbol
}

// UnresolvedName is an undefined name, with the symbols that are valid at its span.
type UnresolvedName struct {
	Span       diag.Span
	Candidates []Symbol
}

// Index contains the uses and unresolved names of one compilation. A span inside a template or a loop is
// recorded once for each declaration that it resolves to.
type Index struct {
	Uses       []Use
	Unresolved []UnresolvedName
	// Unchecked contains the parts of the source whose names may be in neither
	// list, such as an `if` with a branch that was not taken.
	Unchecked    map[diag.Span]bool
	recordedUses map[useKey]bool
}

type useKey struct {
	span, def diag.Span
	kind      Kind
}

// Add records a use. It does nothing on a nil index.
func (x *Index) Add(span diag.Span, symbol Symbol) {
	if x == nil || x.recordedUses[useKey{span, symbol.Def, symbol.Kind}] {
		return
	}
	if x.recordedUses == nil {
		x.recordedUses = map[useKey]bool{}
	}
	x.recordedUses[useKey{span, symbol.Def, symbol.Kind}] = true
	x.Uses = append(x.Uses, Use{span, symbol})
}

// maxUnresolved limits the lists of candidates, each of which may hold every task.
const maxUnresolved = 200

// AddUnresolved records the candidates for the undefined name at span. It does nothing on a nil index.
func (x *Index) AddUnresolved(span diag.Span, candidates func() []Symbol) {
	if x != nil && len(x.Unresolved) < maxUnresolved && !slices.ContainsFunc(x.Unresolved, func(m UnresolvedName) bool { return m.Span == span }) {
		x.Unresolved = append(x.Unresolved, UnresolvedName{span, candidates()})
	}
}

// NewSymbols returns a symbol of one kind for each name.
func NewSymbols[S ~string](kind Kind, names ...S) []Symbol {
	list := make([]Symbol, len(names))
	for i, name := range names {
		list[i] = Symbol{Name: string(name), Kind: kind}
	}
	return list
}
