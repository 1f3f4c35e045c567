package expand

import (
	"strconv"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

var (
	// taskStates contains what `.state` can be. Under a rule such as one_success a
	// task may be read before it has ended.
	taskStates = ir.EnumOf("success", "failed", "skipped", "upstream_failed", "none", "scheduled", "running", "up_for_retry", "up_for_reschedule", "deferred")
	runStates  = ir.EnumOf("success", "failed")
)

// taskRef is a task or group in an expression or a flow.
type taskRef struct {
	node *node
	// alias marks a call or a `let`, which primarily denotes the output, so that a field of the output shadows
	// `output` and `state`.
	alias bool
}

// nodeReference is a source reference to a node. It is added to the symbol index once the node's type is
// known.
type nodeReference struct {
	node *node
	span diag.Span
}

// isReadAsList reports whether an expression in s reads n as the list of all its elements.
func (n *node) isReadAsList(s *exprScope) bool {
	mapped := n.parent.mapped
	return n.isMapped() || mapped != nil && (s.scope.body == nil || s.scope.body.mapped != mapped)
}

func (n *node) code() string { return "task(" + strconv.Quote(n.id) + ")" }

// Value implements typecheck.Entity.
func (r taskRef) Value(c *typecheck.Checker, span diag.Span) *typecheck.Operand {
	if r.node.decl.Group {
		return r.node.groupValue(c, span)
	}
	return r.node.outputOperand(c, span)
}

func (n *node) outputOperand(c *typecheck.Checker, span diag.Span) *typecheck.Operand {
	out := n.resolveOutput()
	if out.typ == nil {
		d := c.Errorf(span, "no-output", "`%s` has no output", n.id).AddRelated(n.decl.Name.Span(), "declared here")
		if a, _ := n.findAction(); a != nil && !a.NoOutput {
			d.Helpf("declare its type, as in `@task %s -> string`, or order the tasks with `>>`", n.decl.Name.Span().Text())
		}
		return typecheck.NewInvalidOperand(span)
	}
	t := out.typ
	fullSpan := n.isReadAsList(getExprScope(c))
	if fullSpan && t != typecheck.Invalid {
		t = ir.ListOf(t)
	}
	x := typecheck.NewRunTimeOperand(n.code()+".output", t, span, typecheck.Read{Kind: typecheck.ReadOutput, Name: n.id, Span: span, ReadsAllElements: fullSpan})
	x.IsOutput = true
	x.TypeSpan = n.bindInstance().declaredAt
	if out.value != nil {
		x.FreeText = x.FreeText && (out.value.FreeText || out.value.Quoted)
		x.Secret = x.Secret || out.value.Secret
	}
	return x
}

// Member implements typecheck.Entity.
func (r taskRef) Member(c *typecheck.Checker, name *lang.Ident, fullSpan diag.Span) *typecheck.Operand {
	n := r.node
	s := getExprScope(c)
	if n.decl.Group {
		if member := n.dag().nodes[n.id+"."+name.Name]; member != nil && (!r.alias || !s.hasField(n, name.Name) || n.resolveOutput().typ.Kind != ir.KindRecord) {
			return member.newReference(name.Span()).WithSpan(fullSpan)
		}
	}
	builtin := name.Name == "output" || !n.decl.Group && (name.Name == "state" || s.inTest && (name.Name == "tries" || name.Name == "rendered"))
	if !builtin || r.alias && s.hasField(n, name.Name) {
		if n.resolveOutput().typ == nil || n.decl.Group && !s.hasField(n, name.Name) {
			return n.reportUnknownMember(c, name)
		}
		return nil
	}
	if name.Name == "output" {
		x := r.Value(c, fullSpan).WithSpan(fullSpan)
		x.Reads = append([]typecheck.Read(nil), x.Reads...)
		for i := range x.Reads {
			x.Reads[i].Reference = true
		}
		c.Index.Add(name.Span(), symbols.Symbol{Name: "output", Kind: symbols.Field, Type: x.Type, Doc: "The output of `" + n.id + "`."})
		return x
	}
	t := map[string]*ir.Type{"state": taskStates, "tries": ir.IntType, "rendered": ir.AnyType}[name.Name]
	c.Index.Add(name.Span(), symbols.Symbol{Name: name.Name, Kind: symbols.Field, Type: t})
	return typecheck.NewRunTimeOperand(n.code()+"."+name.Name, t, fullSpan, typecheck.Read{Kind: typecheck.ReadState, Name: n.id, Span: fullSpan, Reference: true})
}

// hasField reports whether the output of n may have a field of this name.
func (s *exprScope) hasField(n *node, name string) bool {
	t := n.resolveOutput().typ
	return t != nil && !n.isReadAsList(s) && (t.Field(name) != nil || t.Kind == ir.KindMap || t.Kind == ir.KindAny && name != "output" && !s.inTest)
}

func (n *node) reportUnknownMember(c *typecheck.Checker, name *lang.Ident) *typecheck.Operand {
	if n.resolveOutput().typ == typecheck.Invalid || n.body != nil && n.body.incomplete {
		return typecheck.NewInvalidOperand(name.Span())
	}
	d := c.Errorf(name.Span(), "unknown-field", "`%s` has no member `%s`", n.id, name.Name).AddRelated(n.name, "declared here")
	c.Suggest(d, name.Name, func() []symbols.Symbol {
		list := symbols.NewSymbols(symbols.Field, "output")
		if n.body == nil {
			return append(list, symbols.NewSymbols(symbols.Field, "state")...)
		}
		if t := n.resolveOutput().typ; t != nil {
			for _, f := range t.Fields {
				list = append(list, symbols.Symbol{Name: f.Name, Kind: symbols.Field, Type: f.Type})
			}
		}
		return append(list, n.body.symbols()...)
	})
	return typecheck.NewInvalidOperand(name.Span())
}
