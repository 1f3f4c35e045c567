package expand

import (
	"maps"
	"slices"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// param is an input of a dag's runs.
type param struct {
	scopedStmt[*lang.ParamDecl]
	binding
	// defaultValue is its default, or nil.
	defaultValue *typecheck.Operand
}

func (d *dag) declareParam(s *scope, decl *lang.ParamDecl) {
	name := decl.Name.Name
	if first := d.params[name]; first != nil {
		d.reportDuplicate(s, decl.Name, first.name.Span())
		return
	}
	p := &param{scopedStmt: scopedStmt[*lang.ParamDecl]{decl, s}}
	p.binding = binding{name: decl.Name, kind: symbols.Param, doc: decl.Doc, evaluate: func(*dag) *typecheck.Operand {
		var t *ir.Type
		t, p.defaultValue = d.resolveTypeAndDefault(d.newChecker(s, d), s, &decl.Param, "the param `"+name+"`")
		x := typecheck.NewRunTimeOperand(typecheck.FormatMemberPath("params", name), t, decl.Name.Span())
		if p.defaultValue != nil {
			x.Spelling = p.defaultValue.Spelling
		}
		if decl.Type != nil {
			x.TypeSpan = decl.Type.Span()
		}
		return x
	}}
	d.params[name] = p
}

// paramsRef is `params`. Its dag is nil or synthetic when a template is checked without a call.
type paramsRef struct{ dag *dag }

func (r paramsRef) isUnbound() bool { return r.dag == nil || r.dag.isSynthetic }

// Value implements typecheck.Entity.
func (r paramsRef) Value(_ *typecheck.Checker, span diag.Span) *typecheck.Operand {
	if r.isUnbound() {
		return typecheck.NewRunTimeOperand("params", ir.AnyType, span)
	}
	t := ir.RecordOf()
	for _, name := range slices.Sorted(maps.Keys(r.dag.params)) {
		p := r.dag.params[name]
		r.dag.used[p.name] = true
		t.Fields = append(t.Fields, ir.Field{Name: name, Type: r.dag.evaluateBinding(&p.binding, r.dag, span).Type})
	}
	return typecheck.NewRunTimeOperand("params", t, span)
}

// Member implements typecheck.Entity.
func (r paramsRef) Member(c *typecheck.Checker, name *lang.Ident, fullSpan diag.Span) *typecheck.Operand {
	if r.isUnbound() {
		x := typecheck.NewRunTimeOperand(typecheck.FormatMemberPath("params", name.Name), ir.AnyType, fullSpan)
		x.FreeText = false // Its type is not known yet.
		return x
	}
	p := r.dag.lookupParam(c, name)
	if p == nil {
		return typecheck.NewInvalidOperand(fullSpan)
	}
	if !getExprScope(c).inTest {
		r.dag.used[p.name] = true
	}
	return getExprScope(c).useBinding(&p.binding, name).WithSpan(fullSpan)
}

func (d *dag) lookupParam(c *typecheck.Checker, name *lang.Ident) *param {
	p := d.params[name.Name]
	candidates := func() (list []symbols.Symbol) {
		for _, p := range d.params {
			list = append(list, p.symbol())
		}
		return list
	}
	if p == nil && d.body.incomplete {
		c.Index.AddUnresolved(name.Span(), candidates)
	} else if p == nil && d.assetKey != "" {
		c.Errorf(name.Span(), "unknown-param", "an asset has no params, so its `%s` cannot read `params.%s`", d.assetKey, name.Name).
			Helpf("pass the value as an argument of the call, or read `vars.%s`", name.Name)
	} else if p == nil {
		problem := c.Errorf(name.Span(), "unknown-param", "the dag `%s` has no param `%s`", d.ID, name.Name).
			Helpf("declare it in the dag, as in `param %s: string`", name.Name)
		c.Suggest(problem, name.Name, candidates)
	}
	return p
}

// compileParams checks the params, and that their defaults meet their conditions.
func (d *dag) compileParams() {
	names := slices.Sorted(maps.Keys(d.params))
	defaults := map[string]value.Value{}
	for _, name := range names {
		p := d.params[name]
		compiled := ir.Param{Name: name, Type: d.evaluateBinding(&p.binding, d, p.name.Span()).Type}
		compiled.Meta.Meta = ir.Meta{Span: d.toIRSpan(p.name.Span()), Doc: p.doc}
		if p.defaultValue != nil && p.defaultValue.IsConstant {
			defaults[name] = p.defaultValue.Value
			compiled.Default, _ = value.ToJSON(p.defaultValue.Value) // A constant of a declared type always has a JSON form.
			if compiled.Type.Contains(ir.KindSecret) && !compiled.HasEmptyDefault() {
				d.errorf(p.scope.frame, p.defaultValue.Span, "secret-in-clear", "the default of the secret param `%s` would be stored in plain text", name).
					Helpf("declare it as `secret?`, and read `params.%s ?? secrets.%[1]s`", name)
			}
		} else if p.defaultValue == nil && d.isScheduled() {
			d.errorf(p.scope.frame, p.name.Span(), "missing-default", "the param `%s` needs a default, since a scheduled run supplies no params", name).
				AddRelated(d.Keys["schedule"], "scheduled here")
		}
		d.Params = append(d.Params, compiled)
	}
	for i, name := range names {
		if p := d.params[name]; p.stmt.Where != nil {
			d.compileWhere(p, &d.Params[i], defaults)
		}
	}
}

func (d *dag) compileWhere(p *param, compiled *ir.Param, defaults map[string]value.Value) {
	s := p.scope.newChild()
	s.values = map[string]*binding{compiled.Name: &p.binding}
	c := d.newChecker(s, d)
	x := c.Assign(c.Value(p.stmt.Where), ir.BoolType, "`where`")
	if x.IsInvalid() {
		return
	}
	if len(x.Reads) > 0 {
		c.Errorf(x.Reads[0].Span, "misplaced", "`where` is tested before the run starts, so it can read only params and constants")
		return
	}
	compiled.Where = new(x.Lower())
	compiled.Meta.Where = p.stmt.Where.Span().Text()
	if compiled.Default == nil {
		return
	}
	env := eval.Env{Context: eval.Context{Timezone: d.timezone().String(), Params: defaults}}
	if isSatisfied, err := env.Eval(*compiled.Where); err == nil && isSatisfied == false && p.defaultValue.Value != nil {
		c.Errorf(p.defaultValue.Span, "bad-value", "the default of `%s` does not meet its own condition", compiled.Name).AddRelated(x.Span, "this is false")
	}
}
