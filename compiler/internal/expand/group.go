package expand

import (
	"slices"

	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// expandGroup declares a group's members, and discovers the calls among them.
func (n *node) expandGroup() {
	d := n.dag()
	outer := n.parent
	b := &body{dag: d, group: n, mapped: outer.mapped, depth: outer.depth + 1, prefix: n.id + "."}
	n.body = b
	d.groups = append(d.groups, n)
	if n.isMapped() {
		b.mapped = n
	}
	if b.depth > ir.MaxNesting {
		typecheck.AbortCompilation(n.name, "too-deep", "groups are nested more than %d levels deep; does `%s` call itself?", ir.MaxNesting, n.decl.Name.Span().Text())
	}
	inst := n.bindInstance()
	if n.decl.Role != nil {
		d.errorf(n.frame(), n.decl.Role.Span(), "unknown-decorator", "a group has no decorators")
	}
	if inst.isInvalid || n.decl.Body == nil {
		b.incomplete = true
		return
	}
	d.declare(&scope{outer: inst.scope, body: b, exposesTasks: true, frame: inst.scope.frame}, n.decl.Body.Stmts)
	// The keys of the call are also defaults, and take precedence over the group's own.
	b.defaults = slices.Concat(b.takeGroupKeys(inst.settings), b.defaults)
	b.discoverCalls()
	b.addGate()
}

func (n *node) resolveGroupOutput() *output {
	if n.body == nil || n.body.incomplete && n.body.result.stmt == nil {
		return &output{typ: typecheck.Invalid}
	}
	inst := n.instance
	result := n.body.result
	if result.stmt == nil {
		if inst.declared != nil {
			n.dag().errorf(inst.scope.frame, inst.declaredAt, "no-output", "the group `%s` declares an output, and has no `return`", n.shortID())
			return &output{typ: typecheck.Invalid}
		}
		return &output{}
	}
	c := n.dag().newChecker(result.scope, nil)
	if gate := n.body.gate; gate != nil {
		x := gate.outputOperand(c, result.stmt.Span())
		return &output{typ: x.Type, value: x}
	}
	x := c.Value(result.stmt.Value)
	if inst.declared != nil {
		x = c.AssignDeclared(x, inst.declared, inst.declaredAt, "the output of `"+n.shortID()+"`")
	}
	return &output{typ: x.Type, value: x}
}

// groupValue returns what a group returns, as an expression in c sees it.
func (n *node) groupValue(c *typecheck.Checker, span diag.Span) *typecheck.Operand {
	out := n.resolveOutput()
	switch {
	case out.typ == nil:
		c.Errorf(span, "no-output", "the group `%s` has no output", n.id).AddRelated(n.decl.Name.Span(), "declared here").Helpf("give it a `return`")
		return typecheck.NewInvalidOperand(span)
	case n.isResolving:
		return c.Fail(span, "circular-definition", "the output of `%s` is defined in terms of itself", n.id)
	case out.value == nil || out.value.IsInvalid():
		return typecheck.NewInvalidOperand(span)
	case !n.isReadAsList(getExprScope(c)):
		x := out.value.WithSpan(span)
		x.Reads = slices.Clone(x.Reads)
		for i := range x.Reads {
			x.Reads[i].Span, x.Reads[i].Reference = span, false
		}
		return x
	}
	if out.value.IsOutput {
		if source := n.dag().nodes[out.value.Reads[0].Name]; source.parent.mapped == n.body.mapped {
			return source.outputOperand(c, span)
		}
	}
	return n.ensureCollector().outputOperand(c, span)
}

// ensureCollector returns the task that computes a mapped group's `return` for each
// element. It exists only if something outside the group reads that.
func (n *node) ensureCollector() *node {
	const name = "return"
	if existing := n.dag().nodes[n.body.prefix+name]; existing != nil && existing.decl.Body == nil && existing.decl.Base == nil {
		return existing
	}
	result := n.body.result
	span := result.stmt.Span()
	selector := &setting{Assign: &lang.Assign{Key: lang.NewIdent(valueAction, span), Value: result.stmt.Value}, scope: result.scope, inlined: result.scope}
	collector := &node{
		decl: &lang.TaskDecl{Name: selector.Key}, declScope: result.scope,
		instance: &instance{scope: result.scope, settings: settings{selector}},
		output:   &output{typ: typecheck.ToDeclarable(n.output.typ), value: n.output.value},
	}
	n.body.add(lang.NewIdent(name, span.Before()), collector)
	return collector
}

// compileGroup checks a group's arguments and result, and builds its IR.
func (n *node) compileGroup() *ir.Group {
	d := n.dag()
	for _, p := range n.instance.declaredParams {
		d.evaluateBinding(p, d, n.name)
	}
	n.body.checkDefaults()
	g := &ir.Group{ID: n.id, Map: newTaskCompiler(n).compileMapping(), Meta: ir.Meta{Span: d.toIRSpan(n.name), Doc: n.decl.Doc}}
	if outer := n.parent.group; outer != nil {
		g.Parent = outer.id
	}
	n.body.compileGroupKeys(g)
	n.resolveOutput()
	return g
}
