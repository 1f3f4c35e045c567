package typecheck

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize/english"

	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// taskMembers are the names after which a name is more likely a task than a value.
var taskMembers = []string{"output", "state", "tries", "rendered"}

// accessChecker checks field access, indexing and slicing.
type accessChecker struct {
	checker *Checker
}

func newAccessChecker(checker *Checker) accessChecker { return accessChecker{checker: checker} }

// checkAccess checks a lookup path. nilSafe is set on the left of `??`, where a missing key evaluates to
// nil.
func (ac accessChecker) checkAccess(e lang.Expr, nilSafe bool) *Operand {
	switch e := e.(type) {
	case *lang.Member:
		nilSafe = nilSafe || isOptionalChain(e)
		if name, ok := e.X.(*lang.Ident); ok {
			return ac.checkMember(e, ac.checker.checkIdent(name, slices.Contains(taskMembers, e.Name.Name)), nilSafe)
		}
		return ac.checkMember(e, ac.checkAccess(e.X, nilSafe), nilSafe)
	case *lang.Index:
		nilSafe = nilSafe || isOptionalChain(e)
		return ac.checkIndex(e, ac.checkAccess(e.X, nilSafe), nilSafe)
	}
	return ac.checker.Expr(e)
}

func isOptionalChain(e lang.Expr) bool {
	switch e := e.(type) {
	case *lang.Member:
		return e.Optional || isOptionalChain(e.X)
	case *lang.Index:
		return e.Optional || isOptionalChain(e.X)
	}
	return false
}

func (ac accessChecker) checkMember(e *lang.Member, x *Operand, nilSafe bool) *Operand {
	return ac.checkField(x, e.Name, e.Span(), e.Optional, nilSafe)
}

// checkField checks `x.name`, or `x["name"]`.
func (ac accessChecker) checkField(x *Operand, name *lang.Ident, fullSpan diag.Span, optional, nilSafe bool) *Operand {
	if x.Entity != nil {
		if member := x.Entity.Member(ac.checker, name, fullSpan); member != nil {
			return ac.checker.narrowType(member)
		}
	}
	owner := x
	x = ac.checker.AsValue(x)
	if entries, ok := x.Value.(map[string]value.Value); x.IsConstant && nilSafe && (x.Value == nil || ok && entries[name.Name] == nil) {
		return ac.checker.Constant(nil, fullSpan)
	}
	t := ElemType(x.Type.NotNil())
	index := slices.IndexFunc(x.Type.Fields, func(f ir.Field) bool { return f.Name == name.Name })
	switch {
	case x.IsInvalid():
		return NewInvalidOperand(fullSpan)
	case index >= 0:
		t = x.Type.Fields[index].Type
		ac.checker.Index.Add(name.Span(), ac.fieldSymbol(&x.Type.Fields[index]))
	case x.Type.Kind == ir.KindRecord && !x.IsConstant || !isMapping(x.Type) && !isUnconstrained(x.Type):
		return ac.reportUnknownField(owner, x, name)
	}
	if x.IsConstant {
		return ac.checkConstantField(owner, x, name, t, fullSpan)
	}
	accessor := "." + name.Name
	if !isPlainName(name.Name) {
		accessor = "[" + strconv.Quote(name.Name) + "]"
	}
	result := ac.deriveLookup(x, t, fullSpan, optional, nilSafe, func(codeFormatter) string { return accessor })
	result.TypeSpan = x.TypeSpan
	result.Spelling = x.Spelling.GetChild(name.Name)
	result.Secret = result.Secret && (t.Contains(ir.KindSecret) || !x.Type.Contains(ir.KindSecret))
	return result
}

// isPlainName reports whether expr's own lexer, which knows no combining marks, reads name after a dot.
func isPlainName(name string) bool {
	return ir.IsIdentifier(name) && !strings.ContainsFunc(name, unicode.IsMark) && name != "not"
}

// FormatMemberPath returns the code that reads a member of a built-in name.
func FormatMemberPath(root, name string) string {
	if isPlainName(name) {
		return root + "." + name
	}
	return root + "[" + strconv.Quote(name) + "]"
}

// checkConstantField returns a field of a constant.
func (ac accessChecker) checkConstantField(owner, x *Operand, name *lang.Ident, t *ir.Type, fullSpan diag.Span) *Operand {
	entries, _ := x.Value.(map[string]value.Value)
	v, present := entries[name.Name]
	if !present {
		return ac.reportUnknownField(owner, x, name)
	}
	result := ac.checker.Child(x, name.Name, v, fullSpan)
	if index := slices.IndexFunc(x.Names, func(n *lang.Ident) bool { return n.Name == name.Name }); index >= 0 && result.Type.Kind == x.Elems[index].Type.Kind {
		return x.Elems[index].WithSpan(fullSpan) // A literal keeps its interpolations.
	}
	if t.Kind == ir.KindEnum {
		result.Type = t
	}
	return result
}

// deriveLookup returns the element of x, of type t, whose access code accessor generates.
func (ac accessChecker) deriveLookup(x *Operand, t *ir.Type, fullSpan diag.Span, optional, nilSafe bool, accessor func(codeFormatter) string, keys ...*Operand) *Operand {
	if x.Type.Optional && !nilSafe {
		ac.checker.Errorf(x.Span, "maybe-nil", "this may be nil, which fails the task").AsWarning().Helpf("use `?.`, and give a default with `??`")
	}
	if nilSafe && x.Type.Optional {
		t = t.OrNil()
	}
	if optional {
		x = x.WithNilGuard()
	}
	result := ac.checker.derive(fullSpan, t, func(code codeFormatter) string {
		if optional {
			return code(x, false) + "?." + strings.TrimPrefix(accessor(code), ".")
		}
		return code(x, false) + accessor(code)
	}, append(keys, x)...)
	result.FreeText = result.FreeText && x.FreeText // A key only selects existing text.
	return ac.checker.narrowType(result)
}

func (ac accessChecker) fieldSymbol(f *ir.Field) symbols.Symbol {
	return symbols.Symbol{Name: f.Name, Kind: symbols.Field, Type: f.Type, Def: ac.checker.FieldSpans[f]}
}

func (ac accessChecker) fieldSymbols(t *ir.Type) []symbols.Symbol {
	list := make([]symbols.Symbol, len(t.Fields))
	for i := range t.Fields {
		list[i] = ac.fieldSymbol(&t.Fields[i])
	}
	return list
}

func (ac accessChecker) reportUnknownField(owner, x *Operand, name *lang.Ident) *Operand {
	subject := "`" + x.Span.Text() + "`"
	if x.IsOutput {
		subject = "the output of `" + x.Reads[0].Name + "`"
	} else if x.Span.Start == x.Span.End || len(subject) > 60 {
		subject = "this value"
	}
	if !isMapping(x.Type) {
		subject += " is " + Describe(x.Type) + ", and"
	}
	d := ac.checker.Errorf(name.Span(), "unknown-field", "%s has no field `%s`", subject, name.Name).AddRelated(x.TypeSpan, "declared here")
	t := x.Type
	if x.IsConstant {
		t = ac.checker.TypeOf(x.Value)
	}
	fields := ac.fieldSymbols(t)
	var names []string
	for _, f := range t.Fields {
		names = append(names, f.Name)
	}
	if owner.Entity != nil {
		fields = append(fields, symbols.Symbol{Name: "output", Kind: symbols.Field, Type: t}, symbols.Symbol{Name: "state", Kind: symbols.Field})
	}
	for _, method := range funcs.Methods(t.Kind) {
		fields = append(fields, FunctionSymbol(method))
	}
	switch {
	case ac.checker.Suggest(d, name.Name, func() []symbols.Symbol { return fields }):
	case len(names) > 0 && len(names) <= 12:
		d.Helpf("it has `%s`", strings.Join(names, "`, `"))
	case t.Kind == ir.KindList && isMapping(t.Elem):
		d.Helpf("take one element with `[0]`, or the field of each with `map(…, .%s)`", name.Name)
	}
	return NewInvalidOperand(name.Span())
}

func (ac accessChecker) checkIndex(e *lang.Index, x *Operand, nilSafe bool) *Operand {
	key := ac.checker.Value(e.Key)
	if name, ok := key.Value.(string); ok {
		return ac.checkField(x, lang.NewIdent(name, key.Span), e.Span(), e.Optional, nilSafe)
	}
	position, isIntKey := key.Value.(int)
	if entityList, ok := x.Entity.(EntityList); ok && isIntKey && position >= -len(entityList) && position < len(entityList) {
		return entityList[(position+len(entityList))%len(entityList)].WithSpan(e.Span())
	}
	x = ac.checker.AsValue(x)
	t := ElemType(x.Type)
	switch {
	case x.Type.Kind == ir.KindList:
		key = ac.checker.Assign(key, ir.IntType, "the index of a list")
	case isMapping(x.Type):
		key = ac.checker.Assign(key, ir.StringType, "the key of a map")
		for _, choice := range key.Type.Values {
			if x.Type.Kind == ir.KindRecord && x.Type.Field(choice) == nil && !nilSafe {
				return ac.reportUnknownField(x, x, lang.NewIdent(choice, key.Span))
			}
		}
	case isText(x.Type):
		key = ac.checker.Assign(key, ir.IntType, "the index of a string")
		t = ir.StringType
	case x.IsConstant && x.Value == nil && nilSafe:
		return ac.checker.Constant(nil, e.Span())
	case !isUnconstrained(x.Type):
		return ac.checker.Fail(x.Span, "type-mismatch", "this is %s, which has no elements", Describe(x.Type))
	}
	if list, ok := x.Value.([]value.Value); ok && isIntKey {
		switch isInRange := position >= -len(list) && position < len(list); {
		case !isInRange && nilSafe:
			return ac.checker.Constant(nil, e.Span())
		case !isInRange:
			return ac.checker.Fail(key.Span, "bad-value", "there is no element %d: the list has %s", position, english.Plural(len(list), "element", ""))
		}
		return ac.checker.Element(x, (position+len(list))%len(list)).WithSpan(e.Span())
	}
	accessor := func(code codeFormatter) string { return "[" + code(key, true) + "]" }
	result := ac.deriveLookup(x, t, e.Span(), e.Optional, nilSafe, accessor, key)
	result.Spelling = x.Spelling.MergeChildren()
	return result
}

// Element returns one element of a list that is a constant or a literal.
func (c *Checker) Element(list *Operand, i int) *Operand {
	if !list.IsConstant {
		return list.Elems[i]
	}
	result := c.Child(list, strconv.Itoa(i), list.Value.([]value.Value)[i], list.Span)
	if list.Elems != nil && list.Elems[i].Type.Kind == result.Type.Kind {
		return list.Elems[i]
	}
	return result
}

func (ac accessChecker) checkSlice(e *lang.Slice) *Operand {
	x := ac.checker.Value(e.X)
	inputs := []*Operand{x}
	bound := func(e lang.Expr) *Operand {
		if e == nil {
			return nil
		}
		inputs = append(inputs, ac.checker.Assign(ac.checker.Value(e), ir.IntType, "the bound of a slice"))
		return inputs[len(inputs)-1]
	}
	from := bound(e.From)
	to := bound(e.To)
	t := x.Type
	if isText(t) {
		t = JoinTypes(t, ir.StringType)
	} else if t.Kind != ir.KindList && !isUnconstrained(t) {
		return ac.checker.Fail(x.Span, "type-mismatch", "this is %s, and only a list or a string can be sliced", Describe(t))
	}
	result := ac.checker.derive(e.Span(), t, func(code codeFormatter) string {
		text := func(x *Operand) string {
			if x == nil {
				return ""
			}
			return code(x, false)
		}
		return text(x) + "[" + text(from) + ":" + text(to) + "]"
	}, inputs...)
	result.Spelling = deriveSpelling("take", result, inputs[:1])
	result.FreeText = cmp.Or(result.FreeText, x.Quoted && !result.IsConstant) // Cutting can undo the quotes.
	return result
}
