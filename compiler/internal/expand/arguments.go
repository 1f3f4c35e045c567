package expand

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// argument is the value that a call passes to one parameter.
type argument struct {
	value lang.Expr
	// element is the code for the parameter's part of the current element, if it is mapped.
	element string
	// axis is set if value is a whole axis, and not one list of a `zip`.
	axis *binding
}

// argumentBinder matches the arguments of a node's call to its parameters and evaluates them.
type argumentBinder struct {
	node *node
}

func newArgumentBinder(node *node) argumentBinder { return argumentBinder{node: node} }

// bindParams declares decl's parameters in s, with the values that call passes.
func (ab argumentBinder) bindParams(decl *lang.TaskDecl, s *scope, call *lang.Call, caller *scope) []*binding {
	d := ab.node.dag()
	arguments, complete := ab.matchArgs(decl, call, caller)
	params := make([]*binding, len(decl.Params))
	for i, p := range decl.Params {
		arg := arguments[i]
		if arg.value == nil && p.Value == nil && complete && call != nil && !isOptional(d.typeResolver.resolveType(s, p.Type)) {
			d.errorf(caller.frame, call.Span(), "missing-argument", "the call of `%s` needs the parameter `%s`", call.Callee.Span().Text(), p.Name.Name).
				AddRelated(p.Name.Span(), "declared here")
		}
		params[i] = d.bind(s, &binding{name: p.Name, kind: symbols.Parameter, evaluate: func(*dag) *typecheck.Operand {
			return ab.evaluateArgument(p, arg, s, call, caller)
		}})
	}
	return params
}

func isOptional(t *ir.Type) bool { return t != nil && t.Optional }

func (ab argumentBinder) evaluateArgument(p *lang.Param, arg argument, s *scope, call *lang.Call, caller *scope) *typecheck.Operand {
	d := ab.node.dag()
	t := d.typeResolver.resolveType(s, p.Type)
	declared := diag.Span{}
	subject := "the parameter `" + p.Name.Name + "`"
	if p.Type != nil {
		declared = p.Type.Span()
	}
	if call != nil {
		subject += " of `" + call.Callee.Span().Text() + "`"
	}
	c := ab.node.newChecker(s)
	var x *typecheck.Operand
	switch {
	case arg.element != "":
		return ab.evaluateElement(ab.node.newChecker(caller), arg, t, declared, subject)
	case arg.value != nil:
		c = ab.node.newChecker(caller)
		x = c.Value(arg.value)
	case p.Value != nil:
		x = c.Value(p.Value)
	case call != nil && isOptional(t):
		x = c.Constant(nil, p.Name.Span())
	case call != nil:
		return typecheck.NewInvalidOperand(p.Name.Span())
	}
	if x != nil && t != nil {
		x = c.AssignDeclared(x, t, declared, subject)
	}
	if call == nil {
		if t == nil {
			t = ir.AnyType
		}
		x = typecheck.NewRunTimeOperand(typecheck.FormatMemberPath("args", p.Name.Name), t, p.Name.Span())
		x.Abstract = true
	}
	c.CheckInterpolations(x, true)
	x = x.WithSpan(x.Span)
	if t != nil {
		x.TypeSpan = declared
		x.IsOutput = false
	}
	return x
}

// evaluateElement returns the value of a mapped parameter.
func (ab argumentBinder) evaluateElement(c *typecheck.Checker, arg argument, t *ir.Type, declared diag.Span, subject string) *typecheck.Operand {
	var list *typecheck.Operand
	if arg.axis != nil {
		list = ab.node.dag().evaluateBinding(arg.axis, ab.node.dag(), arg.value.Span())
	} else {
		list = c.Value(arg.value)
	}
	elem := typecheck.ElemType(list.Type)
	if list.IsInvalid() || list.Type.Kind != ir.KindList && list.Type.Kind != ir.KindAny {
		return typecheck.NewInvalidOperand(list.Span) // The error is reported on the axis.
	}
	x := typecheck.NewRunTimeOperand(arg.element, typecheck.ToDeclarable(elem), list.Span)
	x.FreeText = x.FreeText && list.FreeText && !list.Abstract
	x.Secret = x.Secret || list.Secret
	x.Spelling = list.Spelling.MergeChildren()
	if t == nil {
		return x
	}
	if list.IsConstant {
		list = c.AssignDeclared(list, ir.ListOf(t), declared, "`each` for "+subject)
		if list.IsInvalid() {
			return list
		}
		if x.Spelling == nil || arg.axis != nil {
			x.Type = t
		}
		if arg.axis != nil {
			x.Spelling = list.Spelling.MergeChildren()
			arg.axis.value = list // Converted, since a group's tasks read the element as it is.
		}
	}
	return c.AssignDeclared(x, t, declared, subject)
}

// matchArgs matches the arguments of call to decl's parameters. complete reports whether every argument
// matched.
func (ab argumentBinder) matchArgs(decl *lang.TaskDecl, call *lang.Call, caller *scope) (arguments []argument, complete bool) {
	arguments = make([]argument, len(decl.Params))
	if call == nil {
		return arguments, true
	}
	d := ab.node.dag()
	next := 0
	spareCount := len(decl.Params) - len(call.Args)
	complete = true
	for i, arg := range call.Args {
		parts := []argument{{value: arg.Value}}
		if arg.IsEach() {
			parts = ab.addAxis(arg, caller, findSpreadLists(decl, arg, next, spareCount))
			spareCount -= len(parts) - 1
		}
		index := next
		if arg.Name != nil {
			index = ab.findParamIndex(decl, arg.Name, caller)
		} else if next += len(parts); i > 0 && call.Args[i-1].Name != nil {
			d.errorf(caller.frame, arg.Value.Span(), "bad-call", "an argument without a name cannot follow a named one")
			index = -1
		} else if next > len(decl.Params) {
			d.errorf(caller.frame, arg.Value.Span(), "bad-call", "`%s` takes %s, and this is one too many", call.Callee.Span().Text(),
				english.Plural(len(decl.Params), "argument", "")).AddRelated(decl.Name.Span(), "declared here")
			index = -1
		}
		if index >= 0 && arguments[index].value != nil {
			d.errorf(caller.frame, arg.Value.Span(), "bad-call", "the parameter `%s` is given twice", decl.Params[index].Name.Name).
				AddRelated(arguments[index].value.Span(), "first given here")
			index = -1
		}
		if index < 0 {
			complete, d.Skipped[arg.Value.Span()] = false, true
			continue
		}
		copy(arguments[index:], parts)
	}
	return arguments, complete
}

func (ab argumentBinder) findParamIndex(decl *lang.TaskDecl, name *lang.Ident, caller *scope) int {
	d := ab.node.dag()
	var list []symbols.Symbol
	for i, p := range decl.Params {
		list = append(list, symbols.Symbol{Name: p.Name.Name, Kind: symbols.Parameter, Def: p.Name.Span()})
		if p.Name.Name == name.Name {
			d.Index.Add(name.Span(), list[i])
			return i
		}
	}
	problem := d.errorf(caller.frame, name.Span(), "unknown-parameter", "`%s` has no parameter `%s`", decl.Name.Span().Text(), name.Name).
		AddRelated(decl.Name.Span(), "declared here")
	if !d.Suggest(problem, name.Name, func() []symbols.Symbol { return list }) && d.isKey(name.Name) {
		problem.Helpf("a key goes in braces after the call: `(…) { %s = … }`", name.Name)
	}
	return -1
}

// findSpreadLists returns the lists of `each zip(a, b)` if each maps to its own parameter, which is the case
// unless the template takes the tuple as one list.
func findSpreadLists(decl *lang.TaskDecl, arg lang.Arg, index, spareCount int) []lang.Arg {
	zip, ok := arg.Value.(*lang.Call)
	if !ok || arg.Name != nil || formatDottedName(zip.Callee) != "zip" || len(zip.Args) < 2 || spareCount < len(zip.Args)-1 || index+1 >= len(decl.Params) {
		return nil
	}
	if t, ok := decl.Params[index].Type.(*lang.NamedType); ok && t.Name.Name == "list" && decl.Params[index+1].Value != nil {
		return nil
	}
	return zip.Args
}

// addAxis adds the axis of one `each`, and returns the arguments that it produces.
func (ab argumentBinder) addAxis(arg lang.Arg, caller *scope, zipped []lang.Arg) []argument {
	element := fmt.Sprintf("each[%d]", len(ab.node.instance.axes))
	axis := &binding{name: lang.NewIdent("each", arg.Each), kind: symbols.Builtin, evaluate: func(*dag) *typecheck.Operand {
		c := ab.node.newChecker(caller)
		x := c.Value(arg.Value)
		if !typecheck.IsAssignable(x.Type, ir.ListOf(ir.AnyType)) {
			problem := c.Errorf(x.Span, "type-mismatch", "`each` takes a list, but this is %s", typecheck.Describe(x.Type))
			if x.Type.Kind == ir.KindMap || x.Type.Kind == ir.KindRecord {
				problem.Helpf("map over `keys(…)`, `values(…)` or `toPairs(…)`")
			}
			return typecheck.NewInvalidOperand(x.Span)
		}
		return x
	}}
	ab.node.instance.axes = append(ab.node.instance.axes, axis)
	if zipped == nil {
		return []argument{{arg.Value, element, axis}}
	}
	parts := make([]argument, len(zipped))
	for i, list := range zipped {
		parts[i] = argument{value: list.Value, element: fmt.Sprintf("%s[%d]", element, i)}
	}
	return parts
}
