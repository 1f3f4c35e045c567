package expand

import (
	"cmp"
	"strings"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// compileAction checks the keys of the task's action, and lets the action check them too.
func (tc taskCompiler) compileAction(needs *dependencySet) {
	a, selector := tc.node.findAction()
	if a == nil {
		return
	}
	d := tc.node.dag()
	t := tc.node.task
	t.Action = a.Name()
	t.Fields = make(map[string]ir.Expr, 1)
	tc.node.sourceInfo.Action = selector.Value.Span()
	operands := map[string]*typecheck.Operand{}
	isValid := t.Output != typecheck.Invalid
	for i := range a.Keys {
		key := &a.Keys[i]
		s := tc.node.lookupSetting(key.Name)
		if s == nil {
			isValid = isValid && !key.Required
			// A template may leave its connection to the call or to `defaults`.
			if key.Required && (key.Form != action.Connection || !tc.node.abstract) {
				d.errorf(selector.scope.frame, selector.Key.Span(), "missing-key", "`%s` needs the key `%s`", a.Name(), key.Name).Helpf("%s", key.Doc)
			}
			continue
		}
		if s.isDefault && key.AcceptsDefault != nil {
			if !isValid || !key.AcceptsDefault(operands[a.Name()].ToActionOperand(map[*action.Operand]*typecheck.Operand{})) {
				continue
			}
		}
		x := tc.node.output.value
		if x == nil || i > 0 {
			x = checkField(tc.node.newKeyChecker(s), key, s.Value)
		} else {
			tc.node.newChecker(s.scope).CheckInterpolations(x, false)
		}
		needs.add(x)
		operands[key.Name] = x
		isValid = isValid && !x.IsInvalid()
		if key.Form == action.Script || key.Form == action.URLTemplate {
			t.Fields[key.Name] = d.LowerTemplate(x)
		} else {
			t.Fields[key.Name] = d.Lower(x)
		}
		if name, ok := x.Value.(string); ok && key.Form == action.Connection && !action.IsURI(name) {
			needs.Conns = append(needs.Conns, name)
		}
		if i == 0 && key.Language != "" && x.Literal != nil {
			t.Meta.Code = d.toIRSpan(x.Literal.Span().Source.Span(x.Literal.Start, x.Literal.Start))
		}
	}
	if isValid && a.Check != nil {
		tc.runActionCheck(a, operands)
	}
}

// checkField checks the value of one key of an action.
func checkField(c *typecheck.Checker, key *action.Key, e lang.Expr) *typecheck.Operand {
	subject := "`" + key.Name + "`"
	var x *typecheck.Operand
	switch key.Form {
	case action.Verbatim:
		return checkVerbatim(c, e, subject)
	case action.Script:
		x = c.CheckScript(c.Value(e), subject)
		if key.Language == "sql" {
			x = typecheck.RestoreSQLNumbers(x)
		}
	case action.URLTemplate:
		x = c.Assign(c.Value(e), ir.StringType, subject)
		if x.IsConstant {
			x = c.CheckScript(x, subject)
		} else if x.Text == nil && !x.IsInvalid() {
			fullSpan := x.WithSpan(x.Span)
			fullSpan.Text = []string{"", ""}
			fullSpan.Interpolations = []*typecheck.Operand{x}
			x = fullSpan
		}
	case action.Constant, action.Connection:
		x = c.RequireConstant(c.Value(e), key.Type, subject)
		if x == nil {
			return typecheck.NewInvalidOperand(e.Span())
		}
	case action.Callback:
		getExprScope(c).keyVariable = &symbols.Symbol{
			Name: eval.ReplyVariable, Kind: symbols.Builtin, Type: key.ReplyType, Doc: "The response that " + subject + " is evaluated for.",
		}
		x = c.Assign(c.Value(e), key.Type, subject)
	case action.Words:
		x = c.SpellAsText(c.Value(e))
		switch {
		case x.Type.Kind == ir.KindList && !x.Type.Contains(funcs.KindCode) || typecheck.IsAssignable(x.Type, ir.StringType):
			checkTextParts(c, x, x.Elems)
		case x.Type.Kind == ir.KindList:
			return c.Fail(x.Span, "type-mismatch", "each element of %s is passed as it is, so `raw`, `ident` and `sql` mean nothing here", subject)
		default:
			x = c.Assign(x, ir.ListOf(ir.StringType), subject)
		}
	case action.Pairs:
		x = c.SpellAsText(c.Value(e))
		if !typecheck.IsAssignable(x.Type, ir.MapOf(ir.AnyType)) {
			x = c.Assign(x, ir.MapOf(ir.StringType), subject)
		}
		checkPairs(c, key, x)
	default:
		x = c.Assign(c.Value(e), key.Type, subject)
	}
	c.CheckInterpolations(x, key.Form == action.Script && key.Language == "sql")
	checkJinjaTags(c, x, cmp.Or(key.Language, "text"))
	return x
}

// checkJinjaTags reports the Jinja tags in x that the parser accepted because they are in a comment of another language.
func checkJinjaTags(c *typecheck.Checker, x *typecheck.Operand, language string) {
	if x.Literal != nil {
		if problem := x.Literal.CheckJinjaTags(language); problem != nil {
			c.Errorf(problem.Span, problem.Code, "%s", problem.Message).Helpf("%s", problem.Help)
		}
	}
	for _, elem := range x.Elems {
		checkJinjaTags(c, elem, language)
	}
}

// checkTextParts checks the parts of x that become text as interpolations do.
func checkTextParts(c *typecheck.Checker, x *typecheck.Operand, parts []*typecheck.Operand) {
	c.CheckInterpolations(&typecheck.Operand{Span: x.Span, Interpolations: parts}, false)
}

// checkPairs checks the entries of a Pairs value whose names are known.
func checkPairs(c *typecheck.Checker, key *action.Key, x *typecheck.Operand) {
	for _, option := range x.Alternatives {
		checkPairs(c, key, option)
	}
	names := x.Names
	parts := x.Elems
	if entries, ok := x.Value.(map[string]value.Value); ok && names == nil {
		for _, name := range value.Keys(entries) {
			names = append(names, lang.NewIdent(name, x.Span))
			parts = append(parts, c.Constant(entries[name], x.Span))
		}
	}
	checkTextParts(c, x, parts)
	if key.CheckPair == nil {
		return
	}
	for i, name := range names {
		text := strings.Join(parts[i].Text, "")
		if constant, ok := parts[i].Value.(string); ok {
			text = constant
		}
		if err := key.CheckPair(name.Name, text); err != nil {
			c.Errorf(name.Span(), "bad-value", "%v", err)
		}
	}
}

// checkVerbatim checks code in which `{{` means nothing.
func checkVerbatim(c *typecheck.Checker, e lang.Expr, subject string) *typecheck.Operand {
	literal, _ := e.(*lang.String)
	if call, ok := e.(*lang.Call); ok && formatDottedName(call.Callee) == "include" && len(call.Args) == 1 && c.CheckPlainCall(call) {
		path := c.RequireConstant(c.Value(call.Args[0].Value), ir.StringType, "the argument of `include`")
		if path == nil {
			return typecheck.NewInvalidOperand(e.Span())
		}
		literal = getExprScope(c).includeFile(path)
		if literal == nil {
			return typecheck.NewInvalidOperand(e.Span())
		}
	}
	if literal != nil {
		x := c.Constant(literal.Verbatim, e.Span())
		x.Literal = literal
		return x
	}
	x := c.Assign(c.Value(e), ir.StringType, subject)
	if !x.IsConstant {
		c.ReportNotConstant(x, subject).Helpf("pass values to the code as parameters of the task")
		return typecheck.NewInvalidOperand(x.Span)
	}
	return x
}

// runActionCheck runs an action's own check.
func (tc taskCompiler) runActionCheck(a *action.Action, operands map[string]*typecheck.Operand) {
	actionCall := action.CallSite{Role: tc.node.task.Role, Output: tc.node.instance.declared, Keys: make(map[string]*action.Operand, len(operands))}
	for _, p := range tc.node.instance.params {
		actionCall.Params = append(actionCall.Params, p.name.Name)
	}
	sourceOperands := map[*action.Operand]*typecheck.Operand{}
	for name, x := range operands {
		actionCall.Keys[name] = x.ToActionOperand(sourceOperands)
	}
	tc.node.sourceInfo.HasNoEffect = a.HasNoEffect != nil && a.HasNoEffect(actionCall)
	for _, p := range a.Check(actionCall) {
		span := tc.node.name
		if x := sourceOperands[p.Operand]; x != nil {
			span = findProblemSpan(x, p.Offset)
		}
		problem := tc.node.dag().errorf(tc.node.instance.scope.frame, span, p.Code, "%s", p.Message)
		problem.Help = p.Help
		if p.Warning {
			problem.AsWarning()
		}
	}
}

// findProblemSpan returns the span of the word at offset in x's literal text, or else the span of x.
func findProblemSpan(x *typecheck.Operand, offset *action.TextOffset) diag.Span {
	if offset == nil || x.Literal == nil {
		return x.Span
	}
	fullSpan := x.Literal.Span()
	start := min(x.Literal.Offset(offset.Segment, offset.Byte), int(fullSpan.End))
	end := start
	for end < int(fullSpan.End)-1 && fullSpan.Source.Text[end] > ' ' {
		end++
	}
	return fullSpan.Source.Span(start, end)
}
