package expand

import (
	"slices"

	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// instance is a declaration with its call's arguments bound, and its specialisation chain resolved to the
// base template.
type instance struct {
	// declaredParams lists the parameters of the node's own declaration, and params those of the base template,
	// which the task receives.
	declaredParams, params []*binding
	// axes contains the list of each `each`.
	axes []*binding
	// scope contains params, for a group's body.
	scope    *scope
	settings settings
	role     *lang.Ident
	// declared is the type after `->`, or nil.
	declared   *ir.Type
	declaredAt diag.Span
	// isInvalid is set if the specialisation chain could not be resolved.
	isInvalid bool
}

// bindInstance returns the node's instance. Its arguments are evaluated only when needed.
func (n *node) bindInstance() *instance {
	if n.instance != nil {
		return n.instance
	}
	d := n.dag()
	inst := &instance{}
	n.instance = inst
	decl := n.decl
	declScope := n.declScope
	call := n.call
	caller := n.caller
	for chain := []*lang.TaskDecl{decl}; ; chain = append(chain, decl) {
		s := declScope
		if call != nil || len(decl.Params) > 0 || declScope.body == nil {
			s = &scope{outer: declScope, body: n.parent, frame: declScope.frame}
			if call != nil {
				s.frame = &expansionFrame{outer: caller.frame, span: call.Callee.Span()}
			}
		}
		inst.scope = s
		inst.params = newArgumentBinder(n).bindParams(decl, s, call, caller)
		if len(chain) == 1 {
			inst.declaredParams = inst.params
			if call != nil && call.Keys != nil {
				// The call's keys see the parameters, and then the caller's names.
				keys := &scope{outer: caller, body: n.parent, frame: caller.frame, values: s.values}
				d.addBlock(&inst.settings, call.Keys, keys, keys)
			}
		}
		if inst.role == nil {
			inst.role = decl.Role
		}
		if inst.declared == nil && decl.Result != nil {
			inst.declared = d.typeResolver.resolveStoredType(s, decl.Result, "an output")
			inst.declaredAt = decl.Result.Span()
		}
		if decl.Base == nil {
			if !decl.Group {
				d.addLayer(&inst.settings, decl.Body, newParamScope(s, inst.params), s)
			}
			return inst
		}
		d.addLayer(&inst.settings, decl.Body, s, s)
		t, base := n.resolveBase(decl, s, chain)
		if t == nil {
			inst.isInvalid = true
			inst.params = nil
			return inst
		}
		decl = t.decl
		declScope = t.declScope
		call = base
		caller = s
	}
}

// resolveBase returns the template and the call that the specialisation decl refers to, or nil.
func (n *node) resolveBase(decl *lang.TaskDecl, s *scope, chain []*lang.TaskDecl) (*template, *lang.Call) {
	d := n.dag()
	call, ok := decl.Base.(*lang.Call)
	if !ok {
		if _, isInvalid := decl.Base.(*lang.BadExpr); !isInvalid {
			d.errorf(s.frame, decl.Base.Span(), "bad-call", "after `=` comes a call of the template to specialise").Helpf("write `= template(arguments)`")
		}
		return nil, nil
	}
	t, name := d.resolveCallee(s, call.Callee)
	if t == nil {
		if x := d.newChecker(s, d).Expr(call); !x.IsInvalid() {
			d.errorf(s.frame, call.Callee.Span(), "bad-call", "`%s` is not a template, so it cannot be specialised", call.Callee.Span().Text())
		}
		return nil, nil
	}
	d.markCalled(t, name)
	switch {
	case slices.Contains(chain, t.decl) || len(chain) > ir.MaxNesting:
		d.errorf(s.frame, name.Span(), "circular-definition", "`%s` specialises itself", name.Name)
	case t.decl.Group || decl.Group:
		d.errorf(s.frame, name.Span(), "bad-call", "only a task can specialise, and only another task").Helpf("call the group inside a new group")
	case call.As != nil || slices.ContainsFunc(call.Args, lang.Arg.IsEach):
		d.errorf(s.frame, call.Span(), "bad-call", "`as` and `each` belong to the call that makes the task, not to a specialisation")
	default:
		return t, call
	}
	return nil, nil
}

// newParamScope returns s with each parameter read as `args.name`, as a task's own keys read them.
func newParamScope(s *scope, params []*binding) *scope {
	if len(params) == 0 {
		return s
	}
	named := s.newChild()
	named.values = make(map[string]*binding, len(params))
	for _, p := range params {
		named.values[p.name.Name] = &binding{name: p.name, kind: p.kind, evaluate: func(d *dag) *typecheck.Operand {
			return d.evaluateBinding(p, d, p.name.Span()).WithCode(typecheck.FormatMemberPath("args", p.name.Name))
		}}
	}
	return named
}

// newChecker returns a checker for one of the node's own keys or arguments.
func (n *node) newChecker(s *scope) *typecheck.Checker {
	c := n.dag().newChecker(s, n.dag())
	getExprScope(c).task = n
	return c
}
