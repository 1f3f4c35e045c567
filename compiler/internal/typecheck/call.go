package typecheck

import (
	"slices"
	"strings"

	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/funcs"
)

// FunctionSymbol describes a function for editors.
func FunctionSymbol(f *funcs.Func) symbols.Symbol {
	return symbols.Symbol{Name: f.Name, Kind: symbols.Function, Signature: f.Usage(), Doc: f.Doc}
}

// callChecker checks calls of built-in functions and resolves their overloads.
type callChecker struct {
	checker *Checker
}

func newCallChecker(checker *Checker) callChecker { return callChecker{checker: checker} }

func (cc callChecker) checkCall(e *lang.Call) *Operand {
	if result := cc.checker.Call(cc.checker, e); result != nil {
		return result.WithSpan(e.Span())
	}
	var f *funcs.Func
	var receiver *Operand
	name, isFunction := e.Callee.(*lang.Ident)
	if isFunction {
		f = funcs.Lookup(name.Name)
		if f == nil {
			cc.checker.ReportUnknown(name, AsCallee, nil)
		}
	} else if member, ok := e.Callee.(*lang.Member); ok {
		name = member.Name
		receiver, f = cc.resolveMethod(member)
	}
	if f == nil || !cc.checker.CheckPlainCall(e) {
		for _, arg := range e.Args {
			cc.checker.Skip(arg.Value)
		}
		return NewInvalidOperand(e.Span())
	}
	if cc.checker.Index != nil {
		cc.checker.Index.Add(name.Span(), FunctionSymbol(f))
	}
	args := cc.checkArguments(f, e)
	if f.Name == "map" && len(args) > 0 {
		if result := cc.unrollMap(e, args[0]); result != nil {
			return result
		}
	}
	cc.checkPredicates(f, e, args)
	if slices.ContainsFunc(args, (*Operand).IsInvalid) {
		return NewInvalidOperand(e.Span())
	}
	if isFunction && f.Name == "sql" {
		return cc.checkSQLFragment(e, args)
	}
	for i, arg := range args {
		cc.checker.CheckInterpolations(arg, false)
		if slices.Contains([]string{"string", "text", "join", "quote", "ident", "raw", "url_encode"}, f.Name) {
			args[i] = cc.checker.SpellAsText(arg)
			cc.checker.checkSpelling(args[i])
		}
	}
	t := cc.resolveOverload(f, e, args)
	if t == nil || !cc.checkConstants(f, args) {
		return NewInvalidOperand(e.Span())
	}
	inputs := args
	if receiver != nil {
		inputs = append(slices.Clone(args), receiver)
	}
	if f.Name == "fail" {
		// The call never returns. Its run-time input keeps it from being folded in a branch that may not be taken.
		t = Never
		inputs = append(slices.Clone(args), NewRunTimeOperand("", Never, e.Span()))
	}
	result := cc.checker.derive(e.Span(), t, func(code codeFormatter) string {
		texts := make([]string, len(args))
		for i, arg := range args {
			texts[i] = code(arg, true)
			if isPredicate(f, i) {
				texts[i] = "{" + texts[i] + "}"
			}
		}
		if receiver != nil {
			return code(receiver, false) + "." + f.Name + "(" + strings.Join(texts, ", ") + ")"
		}
		return f.Name + "(" + strings.Join(texts, ", ") + ")"
	}, inputs...)
	if !result.IsInvalid() {
		cc.updateTaint(f.Name, args, result)
		result.Spelling = deriveSpelling(f.Name, result, args)
	}
	return result
}

// checkConstants reports whether each constant argument is one that f can take.
func (cc callChecker) checkConstants(f *funcs.Func, args []*Operand) bool {
	for i, param := range f.Signatures[0].Params {
		if param.Check == nil || i >= len(args) {
			continue
		}
		if text, isConstant := args[i].Value.(string); isConstant {
			if err := param.Check(text); err != nil {
				cc.checker.Errorf(args[i].Span, "bad-value", "%s: %v", f.Name, err)
				return false
			}
		}
	}
	return true
}

// CheckPlainCall reports whether a call has none of the parts that only a template's call may have.
func (c *Checker) CheckPlainCall(e *lang.Call) bool {
	var extra diag.Span
	var part string
	for _, arg := range e.Args {
		if arg.Name != nil {
			extra = arg.Name.Span()
			part = "a named argument"
		} else if arg.IsEach() {
			extra = arg.Each
			part = "`each`"
		}
	}
	if e.As != nil {
		extra = e.As.Span()
		part = "`as`"
	} else if e.Keys != nil {
		extra = e.Keys.Span()
		part = "a block of keys"
	}
	if part != "" {
		c.Errorf(extra, "bad-call", "`%s` is not a template, so its call cannot have %s", e.Callee.Span().Text(), part)
	}
	return part == ""
}

func (cc callChecker) resolveMethod(e *lang.Member) (*Operand, *funcs.Func) {
	x := cc.checker.Value(e.X)
	methods := funcs.Methods(x.Type.Kind)
	if x.Type.Kind == ir.KindAny {
		methods = slices.Concat(funcs.Methods(ir.KindTime), funcs.Methods(ir.KindDuration))
	}
	var candidates []symbols.Symbol
	for _, method := range methods {
		if method.Name == e.Name.Name {
			return x, method
		}
		candidates = append(candidates, FunctionSymbol(method))
	}
	if !x.IsInvalid() {
		d := cc.checker.Errorf(e.Name.Span(), "unknown-field", "%s has no method `%s`", Describe(x.Type), e.Name.Name)
		if funcs.Lookup(e.Name.Name) != nil {
			d.Helpf("call it as a function: `%s(%s, …)`", e.Name.Name, e.X.Span().Text())
		} else {
			cc.checker.Suggest(d, e.Name.Name, func() []symbols.Symbol { return candidates })
		}
	}
	return nil, nil
}

func isPredicate(f *funcs.Func, i int) bool {
	return slices.ContainsFunc(f.Signatures, func(s funcs.Signature) bool { return i < len(s.Params) && s.Params[i].Predicate })
}

// checkArguments checks the arguments of a call, except predicates, whose elements are nil.
func (cc callChecker) checkArguments(f *funcs.Func, e *lang.Call) []*Operand {
	args := make([]*Operand, len(e.Args))
	for i, arg := range e.Args {
		if !isPredicate(f, i) {
			args[i] = cc.checker.Value(arg.Value)
		}
	}
	return args
}

func (cc callChecker) checkPredicates(f *funcs.Func, e *lang.Call, args []*Operand) {
	for i, arg := range e.Args {
		if args[i] != nil {
			continue
		}
		pointer := func(name string, t *ir.Type) local {
			return local{name, &Operand{Type: t, code: name, Secret: args[0].Secret}}
		}
		locals := []local{pointer("#", ElemType(args[0].Type)), pointer("#index", ir.IntType)}
		locals[0].operand.Spelling = args[0].Spelling.MergeChildren()
		if f.Name == "reduce" {
			locals = append(locals, pointer("#acc", ir.AnyType))
		}
		args[i] = cc.checker.checkWithLocals(locals, args[0], arg.Value)
	}
}

// updateTaint sets the taint flags of result according to the function name that produced it.
func (cc callChecker) updateTaint(name string, args []*Operand, result *Operand) {
	switch name {
	case "quote":
		result.FreeText = false
		result.Quoted = true
	case "sha256", "toBase64", "url_encode", "type", "ds_add":
		result.FreeText = false
	case "fromBase64", "url_decode":
		result.FreeText = !result.IsConstant
	case "map":
		result.FreeText = args[1].FreeText
	case "ident":
		result.SQL = true
		result.FreeText = false
	case "raw":
		if result.FreeText && !result.Abstract {
			cc.checker.Errorf(result.Span, "raw-free-text", "`raw` turns text that is chosen at run time into code").AsWarning().
				Helpf("remove `raw`, or give the value a narrower type such as an enum")
		}
		result.FreeText = false
	case "text", "join", "string":
	default:
		// Any other change to quoted text can undo the quotes.
		if !result.IsConstant && canContainText(result.Type) && slices.ContainsFunc(args, func(x *Operand) bool { return x.Quoted && !x.IsConstant }) {
			result.FreeText = true
		}
	}
}

// checkSQLFragment checks `sql("…")`, whose interpolations stay values.
func (cc callChecker) checkSQLFragment(e *lang.Call, args []*Operand) *Operand {
	if len(args) != 1 {
		return cc.checker.Fail(e.Span(), "bad-call", "`sql` takes one string, with its values in interpolations")
	}
	x := cc.checker.CheckScript(args[0], "the text of `sql()`")
	if x.IsInvalid() {
		return x
	}
	x = RestoreSQLNumbers(x)
	cc.checker.CheckInterpolations(x, true)
	result := cc.checker.derive(e.Span(), funcs.Code, func(code codeFormatter) string {
		return "sql(" + interleave(x.Text, x.Interpolations, code, true) + ")"
	}, x.Interpolations...)
	result.SQL = true
	result.FreeText = false
	return result
}

// CheckScript checks that x is text from the program's source, and returns it with Text set.
func (c *Checker) CheckScript(x *Operand, subject string) *Operand {
	switch x = c.Assign(x, ir.StringType, subject); {
	case x.IsInvalid() || x.Text != nil:
		return x
	case x.IsConstant:
		x = x.WithSpan(x.Span)
		x.Text = []string{x.Value.(string)}
		return x
	case !x.Abstract:
		c.Errorf(x.Span, "run-time-code", "%s is code, so it cannot be text that is built at run time", subject).
			Helpf("write it as a literal or an `include`, and put the values in interpolations: \"rm {{ path }}\"")
	}
	return NewInvalidOperand(x.Span)
}

// Skip marks an expression that is never evaluated as unchecked. Its names still count as used.
func (c *Checker) Skip(e lang.Expr) { c.Skipped[e.Span()] = true }
