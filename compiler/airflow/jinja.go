package airflow

import (
	"maps"
	"slices"
	"strings"

	"dagc/spec/ir"
)

// maxUnrolledIterations limits the length of an unrolled loop.
const maxUnrolledIterations = 1000

// jinjaTranslator translates the templates of one task.
type jinjaTranslator struct {
	*task
	// names contains the variables of `set` and `for`.
	names map[string]expr
	// inLoop is set if an enclosing loop already binds `#`.
	inLoop bool
}

func (t *task) newJinjaTranslator() jinjaTranslator {
	return jinjaTranslator{task: t, names: map[string]expr{}}
}

func (j jinjaTranslator) withVariables(names map[string]expr) jinjaTranslator {
	j.names = maps.Clone(j.names)
	maps.Copy(j.names, names)
	return j
}

func (j jinjaTranslator) translateStatements(nodes []*jinjaNode) (out template) {
	for _, n := range nodes {
		switch n.Type {
		case "Output":
			for _, part := range n.Children["nodes"] {
				out = out.add(j.translateOutput(part)...)
			}
		case "If":
			out = out.add(j.translateIf(n, n.Children["elif_"], n.Children["else_"])...)
		case "For":
			out = out.add(j.translateFor(n)...)
		case "Assign":
			maps.Copy(j.names, bindTarget(n.child("target"), j.translateExpr(n.child("node"))))
		case "Scope":
			out = out.add(j.withVariables(nil).translateStatements(n.Children["body"])...)
		default:
			panicUnsupported("a template uses Jinja's %s", n.Type)
		}
	}
	return out
}

func (j jinjaTranslator) translateOutput(n *jinjaNode) template {
	if n.Type == "TemplateData" {
		return j.expandMarkers(n.Name)
	}
	x := j.translateExpr(n)
	if x.kind == ir.KindAny && !x.isConstant && !strings.HasPrefix(x.code, "conns") {
		j.addNote("if a value in a template is a bool, a list or a dict, it is written as JSON, not as Python prints it")
	}
	if text, missing := strings.CutSuffix(x.code, " ?? nil"); missing && x.needsParens {
		x.code = text + ` ?? "None"`
	}
	return template{j.formatAsText(x)}
}

func (j jinjaTranslator) translateIf(n *jinjaNode, elifNodes, elseNodes []*jinjaNode) template {
	elseBranch := func(j jinjaTranslator) template {
		if len(elifNodes) > 0 {
			return j.translateIf(elifNodes[0], elifNodes[1:], elseNodes)
		}
		return j.translateStatements(elseNodes)
	}
	test := j.translateExpr(n.child("test")).toBool()
	if test.isConstant && test.value == true {
		return j.translateStatements(n.Children["body"])
	} else if test.isConstant {
		return elseBranch(j)
	}
	trueBranch, falseBranch := j.withVariables(nil), j.withVariables(nil)
	p := segment{test: &test, body: trueBranch.translateStatements(n.Children["body"]), elseBranch: elseBranch(falseBranch)}
	for key := range trueBranch.withVariables(falseBranch.names).names {
		if a, b := trueBranch.names[key], falseBranch.names[key]; a.code == "" || b.code == "" {
			j.names[key] = expr{kind: kindName, code: key + ", which only one side of an `if` sets"}
		} else if a.code != b.code {
			j.names[key] = newConditional(test, a, b)
		}
	}
	return template{p}
}

func (j jinjaTranslator) translateFor(n *jinjaNode) (out template) {
	if n.child("test") != nil || n.child("else_") != nil {
		panicUnsupported("a template has a `for` with `if` or `else`")
	}
	iterable := j.translateExpr(n.child("iter"))
	if iterable.names != nil {
		iterable = newStringList(iterable.names...)
	}
	bindIteration := func(element, index, count expr) jinjaTranslator {
		names := bindTarget(n.child("target"), element)
		names["loop"] = newMap([]string{"index0", "index", "first", "last", "length"}, []expr{
			index, newArithmetic(index, "+", newConstant(1)), newComparison(index, "==", newConstant(0)), newComparison(newArithmetic(index, "+", newConstant(1)), "==", count), count,
		})
		return j.withVariables(names)
	}
	if iterable.items != nil {
		for i, item := range iterable.items {
			out = out.add(bindIteration(item, newConstant(i), newConstant(len(iterable.items))).translateStatements(n.Children["body"])...)
		}
		return out
	} else if j.inLoop {
		panicUnsupported("a template nests loops over values of the run")
	} else if iterable.kind == ir.KindMap {
		iterable = formatExpr(ir.KindList, "keys(%s)", iterable).inheritTaint(iterable)
	}
	inner := bindIteration(expr{kind: ir.KindAny, code: "#", isUntrusted: true}, expr{kind: ir.KindInt, code: "#index"}, formatExpr(ir.KindInt, "len(%s)", iterable))
	inner.inLoop = true
	return template{{iterable: &iterable, body: inner.translateStatements(n.Children["body"])}}
}

func bindTarget(target *jinjaNode, x expr) map[string]expr {
	switch target.Type {
	case "Name":
		return map[string]expr{target.Name: x}
	case "Tuple":
		names := map[string]expr{}
		for i, part := range target.Children["items"] {
			maps.Copy(names, bindTarget(part, newIndex(x, newConstant(i))))
		}
		return names
	}
	panicUnsupported("a template assigns to a Jinja %s", target.Type)
	return nil
}

var (
	arithmeticOperators = map[string]string{"Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "Mod": "%"}
	comparisonOperators = map[string]string{"eq": "==", "ne": "!=", "lt": "<", "lteq": "<=", "gt": ">", "gteq": ">=", "in": "in", "notin": "not in"}
)

func (j jinjaTranslator) translateExpr(n *jinjaNode) expr {
	left := func() expr { return j.translateExpr(n.child("left")) }
	switch n.Type {
	case "Const":
		return j.translateValue(n.Value)
	case "TemplateData":
		return j.expandMarkers(n.Name).toExpr()
	case "Name":
		if x, ok := j.names[n.Name]; ok {
			return x
		}
		return j.translateGlobal(n.Name)
	case "Getattr":
		return j.translateAttribute(j.translateExpr(n.child("node")), n.Name)
	case "Getitem":
		return j.translateSubscript(j.translateExpr(n.child("node")), n.child("arg"))
	case "List", "Tuple":
		return newList(j.translateExprs(n.Children["items"])...)
	case "Dict":
		var names []string
		var items []expr
		for _, pair := range n.Children["items"] {
			names = append(names, requireConstant[string](j.translateExpr(pair.child("key"))))
			items = append(items, j.translateExpr(pair.child("value")))
		}
		return newMap(names, items)
	case "Call":
		return j.translateCall(n)
	case "Filter":
		return j.translateFilter(n)
	case "Test":
		return j.translateTest(n)
	case "Concat":
		return j.translateStatements([]*jinjaNode{{Type: "Output", Children: n.Children}}).toExpr()
	case "CondExpr":
		elseBranch := newConstant("")
		if n.child("expr2") != nil {
			elseBranch = j.translateExpr(n.child("expr2"))
		}
		return newConditional(j.translateExpr(n.child("test")).toBool(), j.translateExpr(n.child("expr1")), elseBranch)
	case "Compare":
		if ops := n.Children["ops"]; len(ops) == 1 {
			x, op, other := j.translateExpr(n.child("expr")), comparisonOperators[ops[0].Name], j.translateExpr(ops[0].child("expr"))
			if other.kind == kindName && strings.HasSuffix(op, "in") {
				return newComparison(makeNullable(j.translateAttribute(other, requireConstant[string](x))), map[string]string{"in": "!=", "not in": "=="}[op], newConstant(nil))
			}
			return newComparison(x, op, other)
		}
	case "And", "Or":
		return newLogical(n.Type == "And", left(), j.translateExpr(n.child("right")))
	case "Not":
		return newComparison(j.translateExpr(n.child("node")).toBool(), "==", newConstant(false))
	case "Neg":
		return newArithmetic(newConstant(0), "-", j.translateExpr(n.child("node")))
	case "Add", "Sub", "Mul", "Div", "Mod":
		return newArithmetic(left(), arithmeticOperators[n.Type], j.translateExpr(n.child("right")))
	}
	panicUnsupported("a template uses Jinja's %s", n.Type)
	return expr{}
}

func (j jinjaTranslator) translateExprs(nodes []*jinjaNode) (items []expr) {
	for _, n := range nodes {
		items = append(items, j.translateExpr(n))
	}
	return items
}

// requireConstant returns the value of a constant of type T.
func requireConstant[T string | int](x expr) T {
	v, ok := x.value.(T)
	if !ok {
		panicUnsupported("a template has `%s` where only a constant can be translated", x.code)
	}
	return v
}

func newLogical(and bool, left, right expr) expr {
	switch {
	case left.kind == ir.KindBool && right.kind == ir.KindBool && !left.isConstant:
		return newInfix(ir.KindBool, left, map[bool]string{true: "&&", false: "||"}[and], right)
	case and:
		return newConditional(left.toBool(), right, left)
	}
	return newConditional(left.toBool(), left, right)
}

func newComparison(left expr, op string, right expr) expr {
	switch isEquality := op == "==" || op == "!="; {
	case isEquality && left.isConstant && right.isConstant:
		return newConstant((left.value == right.value) == (op == "=="))
	case strings.HasSuffix(op, "in") && right.kind == ir.KindString:
		return newInfix(ir.KindBool, right, strings.TrimSuffix(op, "in")+"contains", left)
	}
	return newInfix(ir.KindBool, left, op, right)
}

func newArithmetic(left expr, op string, right expr) expr {
	a, leftInt := left.value.(int)
	b, rightInt := right.value.(int)
	kind := left.kind
	switch {
	case leftInt && rightInt && op != "/" && op != "%":
		return newConstant(map[string]int{"+": a + b, "-": a - b, "*": a * b}[op])
	case left.kind == ir.KindString && op != "+":
		panicUnsupported("a template applies `%s` to a string", op)
	case left.isConstant && right.isConstant && left.kind == ir.KindString && right.kind == ir.KindString:
		return newConstant(requireConstant[string](left) + requireConstant[string](right))
	case left.kind == ir.KindTime && right.kind == ir.KindTime:
		kind = ir.KindDuration
	case left.kind == ir.KindTime && left.zone != "UTC" && right.kind == ir.KindDuration && strings.ContainsAny(right.code, "dw"):
		panicUnsupported("a template adds days to a time in %s, where a day is not always 24 hours", left.zone)
	case op == "/":
		kind = ir.KindFloat
	case left.kind != right.kind && left.kind != ir.KindTime:
		kind = ir.KindAny
	}
	return newInfix(kind, left, op, right)
}

func (j jinjaTranslator) translateSubscript(x expr, arg *jinjaNode) expr {
	if arg.Type != "Slice" {
		key := j.translateExpr(arg)
		if key.isConstant && key.kind == ir.KindString {
			return j.translateAttribute(x, requireConstant[string](key))
		}
		return newIndex(x, key)
	}
	if arg.child("step") != nil {
		panicUnsupported("a template slices with a step")
	}
	bounds := make([]string, 2)
	for i, end := range []string{"start", "stop"} {
		if arg.child(end) != nil {
			bounds[i] = j.translateExpr(arg.child(end)).code
		}
	}
	return formatExpr(x.kind, "%s[%s]", x.asOperand(), strings.Join(bounds, ":")).inheritTaint(x)
}

func newIndex(x, key expr) expr {
	if position, ok := key.value.(int); ok && x.names == nil && position >= 0 && position < len(x.items) {
		return x.items[position]
	}
	return formatExpr(ir.KindAny, "%s[%s]", x.asOperand(), key).inheritTaint(x)
}

// makeNullable returns x as a lookup that evaluates to nil if the key is missing.
func makeNullable(x expr) expr {
	if x.items != nil || x.needsParens || x.isConstant || !slices.Contains([]ir.Kind{ir.KindAny, ir.KindString}, x.kind) {
		return x
	}
	x = x.orElse(newConstant(nil))
	x.kind = ir.KindAny
	return x
}

// withDefault returns x ?? fallback. x may already be the result of makeNullable.
func withDefault(x, fallback expr) expr {
	x = makeNullable(x)
	if x.needsParens && strings.HasSuffix(x.code, " ?? nil") {
		x.code = strings.TrimSuffix(x.code, " ?? nil")
		x.needsParens = false
	} else if !x.isConstant && x.kind != ir.KindAny {
		return x
	}
	return x.orElse(fallback)
}

func (j jinjaTranslator) translateTest(n *jinjaNode) expr {
	x := makeNullable(j.translateExpr(n.child("node")))
	switch n.Name {
	case "none", "undefined":
		return newComparison(x, "==", newConstant(nil))
	case "defined":
		return newComparison(x, "!=", newConstant(nil))
	}
	panicUnsupported("a template uses the test `%s`", n.Name)
	return expr{}
}
