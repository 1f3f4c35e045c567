package expand

import (
	"fmt"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// scope contains the names that one block declares: a file, a dag, one loop iteration, or one template
// instance.
type scope struct {
	outer *scope
	// body is where tasks declared here go. It is nil at file level.
	body *body
	// exposesTasks is set if the tasks of body are in scope by their short names.
	exposesTasks bool
	frame        *expansionFrame
	// loop is set for the keys of a loop's call, which are evaluated inside the loop.
	loop *body
	// incomplete is set if an error may have hidden some of its names.
	incomplete bool

	values    map[string]*binding
	templates map[string]*template
	types     map[string]*namedType
	// literalPools is set for the top level of an imported file.
	literalPools literalPools
}

// newChild returns a scope inside s.
func (s *scope) newChild() *scope { return &scope{outer: s, body: s.body, frame: s.frame} }

// expansionFrame is a template call or a loop iteration, shown as a related location of an error inside it.
type expansionFrame struct {
	outer *expansionFrame
	span  diag.Span
	// element is the loop variable's value. It is nil for a call.
	element *typecheck.Operand
}

func (t *expansionFrame) label() string {
	switch {
	case t.element == nil:
		return "in this call"
	case t.element.IsConstant:
		if text, err := value.ToJSON(t.element.Value); err == nil {
			return fmt.Sprintf("when this is %.60s", text)
		}
	}
	return fmt.Sprintf("when this is %.60s", t.element.Span.Text())
}

// binding is a name for a value, or for an entity such as an asset.
type binding struct {
	name *lang.Ident
	kind symbols.Kind
	doc  string
	// evaluate computes the value for a dag, which is nil at file level.
	evaluate func(*dag) *typecheck.Operand
	value    *typecheck.Operand
	// ownerDag is set if value is valid only for that dag.
	ownerDag     *dag
	isEvaluating bool
	// isFileLevel marks a file-level name, which every dag sees.
	isFileLevel bool
}

type template struct {
	decl      *lang.TaskDecl
	name      *lang.Ident
	declScope *scope
}

type namedType struct {
	decl         *lang.TypeDecl
	declScope    *scope
	resolved     *ir.Type
	isEvaluating bool
}

func (u *unit) reportDuplicate(s *scope, name *lang.Ident, first diag.Span) {
	u.errorf(s.frame, name.Span(), "duplicate-name", "`%s` is declared twice", name.Name).AddRelated(first, "first declared here")
}

func (u *unit) bind(s *scope, b *binding) *binding {
	if first := s.values[b.name.Name]; first != nil {
		u.reportDuplicate(s, b.name, first.name.Span())
		return b
	}
	if s.values == nil {
		s.values = map[string]*binding{}
	}
	if !b.isFileLevel { // A binding that files share has it set already, and is not written to.
		b.isFileLevel = s.body == nil
	}
	s.values[b.name.Name] = b
	return b
}

// evaluateBinding returns the value of b for a use at span in dag d, evaluating it if necessary.
func (u *unit) evaluateBinding(b *binding, d *dag, span diag.Span) *typecheck.Operand {
	if b.value != nil && (b.ownerDag == nil || b.ownerDag == d) {
		if b.ownerDag != nil {
			u.dagReads++
		}
		return b.value
	}
	if b.isEvaluating {
		u.errorf(nil, span, "circular-definition", "`%s` is defined in terms of itself", b.name.Name).AddRelated(b.name.Span(), "declared here")
		return typecheck.NewInvalidOperand(span)
	}
	before := u.dagReads
	b.isEvaluating = true
	u.runNested(func() { b.value = b.evaluate(d) })
	b.isEvaluating = false
	b.ownerDag = nil
	if b.isFileLevel && u.dagReads != before {
		b.ownerDag = d
	}
	u.Index.Add(b.name.Span(), b.symbol())
	return b.value
}

func (b *binding) symbol() symbols.Symbol {
	symbol := symbols.Symbol{Name: b.name.Name, Kind: b.kind, Def: b.name.Span(), Doc: b.doc}
	if b.value != nil && b.value.Entity == nil && !b.value.IsInvalid() {
		symbol.Type = b.value.Type
	}
	return symbol
}

func (t *template) symbol() symbols.Symbol {
	header := t.name.Span().After()
	if last := len(t.decl.Params) - 1; last >= 0 {
		header = t.decl.Params[0].Name.Span().Through(paramEnd(t.decl.Params[last]))
	}
	signature := t.name.Name + "(" + header.Text() + ")"
	if t.decl.Result != nil {
		signature += " -> " + t.decl.Result.Span().Text()
	}
	return symbols.Symbol{Name: t.name.Name, Kind: symbols.Template, Def: t.name.Span(), Signature: signature, Doc: t.decl.Doc}
}

func paramEnd(p *lang.Param) diag.Span {
	switch {
	case p.Value != nil:
		return p.Value.Span()
	case p.Type != nil:
		return p.Type.Span()
	}
	return p.Name.Span()
}

func (s *scope) lookupValue(name string) *binding {
	for ; s != nil; s = s.outer {
		if b := s.values[name]; b != nil {
			return b
		}
	}
	return nil
}

func (s *scope) lookupTemplate(name string) *template {
	for ; s != nil; s = s.outer {
		if t := s.templates[name]; t != nil {
			return t
		}
	}
	return nil
}

// lookupNode returns the task or group that an id names here: in the innermost group, or further out.
func (s *scope) lookupNode(id string) *node {
	for ; s != nil; s = s.outer {
		if !s.exposesTasks {
			continue
		}
		if n := s.body.dag.nodes[s.body.prefix+id]; n != nil {
			return n
		}
	}
	return nil
}

// mayHaveLostName reports whether an earlier error may be the reason that name is undefined.
func (s *scope) mayHaveLostName(name string) bool {
	for ; s != nil; s = s.outer {
		if s.incomplete || s.exposesTasks && s.body.incomplete {
			return true
		}
		if b := s.values[name]; b != nil && b.kind == "" {
			return true
		}
	}
	return false
}

// listNodeSymbols returns the tasks and groups that can be named here.
func (s *scope) listNodeSymbols() []symbols.Symbol {
	var list []symbols.Symbol
	for ; s != nil; s = s.outer {
		if s.exposesTasks {
			list = append(list, s.body.symbols()...)
		}
	}
	return list
}
