package lang

import (
	"errors"
	"sort"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	exprparser "github.com/expr-lang/expr/parser"

	"dagc/lang/diag"
	"dagc/spec/ir"
)

// maxOperatorDepth limits operator nesting, which a long sum reaches without brackets.
const maxOperatorDepth = 5000

// unlimitedConfig disables expr's limit on the size of a literal, which the file size already limits.
var unlimitedConfig = &conf.Config{}

// parseExpression parses tokens[from:to].
func (p *parser) parseExpression(from, to int) Expr {
	if from+1 == to {
		if e := p.parseAtom(from); e != nil {
			return e
		}
	}
	badExpr := &BadExpr{newExprNode(p.span(from, to))}
	if p.hasInvalidToken(from, to) {
		return badExpr
	}
	s := &exprRewriter{parser: p}
	s.writeRange(from, to)
	tree, err := exprparser.ParseWithConfig(string(s.text), unlimitedConfig)
	if err != nil {
		*p.errors = append(*p.errors, s.translateError(err, from, to))
		return badExpr
	}
	b := &exprBuilder{exprRewriter: s, nodeBudget: 8 * (to - from)}
	e, _ := b.build(tree.Node)
	if b.nodeBudget < 0 {
		p.errors.Errorf(badExpr.span, "too-deep", "this expression chains more than %d operators, or nests chained comparisons", maxOperatorDepth)
		return badExpr
	}
	return e
}

// parseAtom returns the expression of the single token at i, or nil if it needs expr's parser.
func (p *parser) parseAtom(i int) Expr {
	t := &p.tokens[i]
	base := newExprNode(t.Span)
	switch t.Kind {
	case StringLiteral:
		return p.parseString(t)
	case Number:
		if n, err := strconv.Atoi(t.Text); err == nil {
			return &Basic{base, n}
		}
	case DurationLiteral:
		d, err := ir.ParseDuration(t.Text)
		if err != nil {
			p.errors.Errorf(t.Span, "bad-duration", "%v", err)
			return &BadExpr{base}
		}
		return &Basic{base, d.Std()}
	case Word, Pointer:
		switch t.Text {
		case "true", "false":
			return &Basic{base, t.Text == "true"}
		case "nil":
			return &Basic{base, nil}
		}
		return &Ident{base, t.Text}
	default:
	}
	return nil
}

// translateError converts an error of expr's parser to a diagnostic about tokens[from:to].
func (s *exprRewriter) translateError(err error, from, to int) *diag.Diagnostic {
	exprErr, _ := errors.AsType[*file.Error](err)
	index := s.findTokenIndex(exprErr.From)
	switch message := exprErr.Message; {
	case strings.Contains(message, "EOF") || strings.Contains(message, "end of expression"):
		return newUnexpectedTokenError(s.tokens[from:to], to)
	case strings.Contains(message, "nesting"):
		return newNestingError(s.tokens[index].Span)
	case strings.Contains(message, "coalesce"):
		return diag.Errorf(s.tokens[index].Span, "syntax", "`??` and `%s` need parentheses to say which comes first", s.tokens[index].Text).
			Helpf("write `(a ?? b) %s c`", s.tokens[index].Text)
	case strings.Contains(message, "literal") || strings.Contains(message, "number syntax"):
		for index > from && s.tokens[index].Kind != Number {
			index--
		}
		return diag.Errorf(s.tokens[index].Span, "bad-number", "%s is not a number that fits in 64 bits", describeToken(s.tokens[index]))
	case message == "expected name":
		for index > from && !s.tokens[index].Is(".") && !s.tokens[index].Is("?.") {
			index--
		}
		return diag.Errorf(s.tokens[index].Span, "syntax", "a name is missing after `%s`", s.tokens[index].Text)
	}
	d := newUnexpectedTokenError(s.tokens[from:to], index-from)
	t := &s.tokens[index]
	switch {
	case t.Is("->"):
		d.Helpf("tasks are wired with `>>`").ProposeFix(">>")
	case t.Is(">>") || t.Is("<<"):
		d.Helpf("wiring is a statement of its own, and gives no value")
	case t.Is("="):
		d.Helpf("write `==` to compare, or `:` after the name of a field")
	case t.Is("as"):
		d.Helpf("`as` names a call, as in `load(x) as load_users`")
	case index > from && s.tokens[index-1].Is("each"):
		d.Helpf("`each` must precede an argument of a call")
	case index > from && s.tokens[index-1].Kind == Number && t.Kind == Word:
		d.Helpf("a duration has no space: 30s, 5m, 2h, 7d")
	case index > from && s.tokens[index-1].Kind == StringLiteral && s.tokens[index-1].Span.End == t.Span.Start:
		d.Helpf(`the string ends just before this; write \" for a quote inside it`)
	case index > from && t.Kind != Punct:
		d.Helpf("an operator or a comma is missing before it")
	}
	return d
}

// exprBuilder converts expr's syntax tree of a rewritten expression to an Expr.
type exprBuilder struct {
	*exprRewriter
	depth int
	// nodeBudget is the number of nodes that may still be built. Chained comparisons share operands, so a tree
	// can be far larger than its text.
	nodeBudget int
}

// build returns the expression, and its span with any parentheses around it.
func (b *exprBuilder) build(n ast.Node) (Expr, diag.Span) {
	if n == nil {
		return nil, diag.Span{}
	}
	b.depth++
	defer func() { b.depth-- }()
	b.nodeBudget--
	if b.depth > maxOperatorDepth {
		b.nodeBudget = -1
	}
	e := Expr(&BadExpr{newExprNode(b.tokens[b.tokenIndexes[0]].Span)})
	if b.nodeBudget >= 0 {
		e = b.buildNode(n, b.findTokenIndex(n.Location().From))
	}
	span := e.Span()
	if len(b.groupingBrackets) > 0 {
		openIndex := sort.Search(len(b.tokens), func(i int) bool { return b.tokens[i].Span.Start >= span.Start }) - 1
		for ; b.groupingBrackets[openIndex] && b.tokens[b.tokens[openIndex].Match-1].Span.End == span.End; openIndex-- {
			span = b.span(openIndex, int(b.tokens[openIndex].Match)+1)
		}
	}
	return e, span
}

func (b *exprBuilder) buildOperand(n ast.Node) Expr {
	e, _ := b.build(n)
	return e
}

var operatorAliases = map[string]string{"and": "&&", "or": "||", "^": "**", "not": "!"}

func normalizeOperator(operator string) string {
	if symbol, ok := operatorAliases[operator]; ok {
		return symbol
	}
	return operator
}

// buildNode builds n, whose token is at index.
func (b *exprBuilder) buildNode(n ast.Node, index int) Expr {
	tokenSpan := b.tokens[index].Span
	spanToCloser := func(from diag.Span) exprNode { return newExprNode(from.Through(b.tokens[b.tokens[index].Match].Span)) }
	switch n := n.(type) {
	case *ast.IdentifierNode:
		if b.tokens[index].Is(".") {
			return &Ident{newExprNode(tokenSpan.Before()), "#"}
		}
		return b.parseAtom(index)
	case *ast.IntegerNode:
		return &Basic{newExprNode(tokenSpan), n.Value}
	case *ast.FloatNode:
		return &Basic{newExprNode(tokenSpan), n.Value}
	case *ast.ChainNode:
		return b.buildOperand(n.Node)
	case *ast.UnaryNode:
		x, span := b.build(n.Node)
		span.Start = min(span.Start, tokenSpan.Start) // `a not in b` has its operator inside.
		return &Unary{newExprNode(span), normalizeOperator(n.Operator), x}
	case *ast.BinaryNode:
		x, left := b.build(n.Left)
		y, right := b.build(n.Right)
		operator := normalizeOperator(n.Operator)
		if b.tokens[index].Is("&") || b.tokens[index].Is("|") {
			operator = b.tokens[index].Text
		}
		return &Binary{newExprNode(left.Through(right)), operator, x, y}
	case *ast.ConditionalNode:
		return b.buildConditional(n)
	case *ast.MemberNode:
		x, left := b.build(n.Node)
		if _, isNamed := n.Property.(*ast.StringNode); !isNamed {
			return &Index{spanToCloser(left), x, b.buildOperand(n.Property), n.Optional}
		}
		if b.tokens[index].Kind != Word {
			return b.reportBadExpr(tokenSpan, "a name is missing after `.`")
		}
		return &Member{newExprNode(left.Through(tokenSpan)), x, b.buildIdent(index), n.Optional}
	case *ast.SliceNode:
		x, left := b.build(n.Node)
		return &Slice{spanToCloser(left), x, b.buildOperand(n.From), b.buildOperand(n.To)}
	case *ast.ArrayNode:
		list := &List{exprNode: spanToCloser(tokenSpan), Elems: make([]Expr, len(n.Nodes))}
		for i, elem := range n.Nodes {
			list.Elems[i] = b.buildOperand(elem)
		}
		return list
	case *ast.MapNode:
		record := &Record{exprNode: spanToCloser(tokenSpan)}
		for _, pair := range n.Pairs {
			record.Fields = append(record.Fields, b.buildField(pair.(*ast.PairNode)))
		}
		return record
	case *ast.CallNode:
		return b.buildCall(n, index)
	case *ast.VariableDeclaratorNode:
		body, span := b.build(n.Expr)
		return &Let{newExprNode(b.tokens[index-1].Span.Through(span)), b.buildIdent(index), b.buildOperand(n.Value), body}
	}
	return b.reportBadExpr(tokenSpan, "only a `let` may precede a `;` in an expression")
}

func (b *exprBuilder) reportBadExpr(span diag.Span, message string) Expr {
	b.errors.Errorf(span, "syntax", "%s", message)
	return &BadExpr{newExprNode(span)}
}

func (b *exprBuilder) buildConditional(n *ast.ConditionalNode) Expr {
	condition, first := b.build(n.Cond)
	elseExpr, last := b.build(n.Exp2)
	if n.Cond == n.Exp1 {
		return b.reportBadExpr(first.Through(last), "`?:` is not an operator here: write `a ?? b` for a default")
	}
	if !n.Ternary {
		first.Start = int32(strings.LastIndex(first.Source.Text[:first.Start], "if"))
	}
	return &Conditional{newExprNode(first.Through(last)), condition, b.buildOperand(n.Exp1), elseExpr}
}

func (b *exprBuilder) buildField(pair *ast.PairNode) Field {
	var field Field
	if _, isLiteralKey := pair.Key.(*ast.StringNode); !isLiteralKey {
		field.Key = b.buildOperand(pair.Key)
	} else if index := b.findTokenIndex(pair.Key.Location().From); b.tokens[index].Kind == StringLiteral {
		field.Key = b.parseString(&b.tokens[index])
	} else {
		field.Name = b.buildIdent(index)
	}
	field.Value = b.buildOperand(pair.Value)
	return field
}

func (b *exprBuilder) buildCall(n *ast.CallNode, index int) Expr {
	call, args := b.suffixes[index+1], b.args[index+1]
	if call == nil || b.tokens[index].Kind != Word {
		return b.reportBadExpr(b.tokens[index].Span, "only a name can be called")
	}
	if len(call.Args) > 0 || call.Callee != nil {
		return call // A chained comparison contains its middle operand twice.
	}
	var first diag.Span
	call.Callee, first = b.build(n.Callee)
	pipedCount := len(n.Arguments) - len(args)
	for i, node := range n.Arguments {
		var arg Arg
		if i >= pipedCount {
			arg = args[i-pipedCount]
		}
		var span diag.Span
		arg.Value, span = b.build(node)
		if i < pipedCount {
			first = span
		}
		call.Args = append(call.Args, arg)
	}
	call.span = first.Through(call.span)
	return call
}
