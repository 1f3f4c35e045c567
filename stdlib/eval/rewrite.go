package eval

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"

	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// rewriter transforms a parsed tree so that expr's VM evaluates only control flow, variables and literals.
// Every other node becomes a call of a Go closure. An unknown node type is rejected, never passed through.
type rewriter struct {
	functions conf.FunctionsTable
	maxNodes  int
	// variables lists the `let` names in scope, and freeNames the free variables found so far.
	variables, freeNames []string
	// loopName is the innermost function whose predicate is being rewritten.
	loopName string
	// nodeCount and byteCount are the total cost of evaluating each node once.
	nodeCount, byteCount int
	depth                int
	allocates            bool
	err                  error
}

func (r *rewriter) recordError(format string, args ...any) ast.Node {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
	return newConstantNode(nil)
}

func newConstantNode(v value.Value) ast.Node { return &ast.ConstantNode{Value: v} }

// newClosureCall returns a node that calls f with the values of args.
func (r *rewriter) newClosureCall(f func(*evalState, []value.Value) (value.Value, error), args ...ast.Node) ast.Node {
	name := "$" + strconv.Itoa(len(r.functions))
	r.functions[name] = &builtin.Function{Name: name, Func: func(args ...any) (any, error) {
		return f(args[0].(*evalState), args[1:])
	}}
	return &ast.CallNode{
		Callee:    &ast.IdentifierNode{Value: name},
		Arguments: append([]ast.Node{&ast.IdentifierNode{Value: "$env"}}, args...),
	}
}

func (r *rewriter) rewrite(node ast.Node) ast.Node { return r.visit(node, false) }

func (r *rewriter) rewriteAll(nodes []ast.Node) []ast.Node {
	rewritten := make([]ast.Node, len(nodes))
	for i, node := range nodes {
		rewritten[i] = r.rewrite(node)
	}
	return rewritten
}

// visit rewrites node. If nilSafe is set, a lookup path evaluates to nil at the first missing element.
func (r *rewriter) visit(node ast.Node, nilSafe bool) ast.Node {
	r.nodeCount++
	r.depth++
	defer func() { r.depth-- }()
	if r.err != nil || r.nodeCount > r.maxNodes || r.depth > parser.MaxNesting {
		return r.recordError("the expression is nested too deeply")
	}
	switch n := node.(type) {
	case *ast.NilNode:
		return newConstantNode(nil)
	case *ast.BoolNode:
		return newConstantNode(n.Value)
	case *ast.IntegerNode:
		return newConstantNode(n.Value)
	case *ast.FloatNode:
		return newConstantNode(n.Value)
	case *ast.StringNode:
		return newConstantNode(n.Value)
	case *ast.ArrayNode:
		return r.rewriteList(n)
	case *ast.MapNode:
		return r.rewriteRecord(n)
	case *ast.IdentifierNode:
		return r.rewriteIdentifier(n.Value)
	case *ast.PointerNode:
		if r.loopName == "" || n.Name != "" && n.Name != "index" && (n.Name != "acc" || r.loopName != "reduce") {
			return r.recordError("`#%s` means nothing here", n.Name)
		}
		return n
	case *ast.UnaryNode:
		return r.rewriteUnary(n)
	case *ast.BinaryNode:
		return r.rewriteBinary(n, nilSafe)
	case *ast.ConditionalNode:
		return &ast.ConditionalNode{Cond: r.rewriteCondition(n.Cond), Exp1: r.rewrite(n.Exp1), Exp2: r.rewrite(n.Exp2)}
	case *ast.VariableDeclaratorNode:
		return r.rewriteLet(n)
	case *ast.SequenceNode:
		return &ast.SequenceNode{Nodes: r.rewriteAll(n.Nodes)}
	case *ast.ChainNode:
		return r.visit(n.Node, true)
	case *ast.MemberNode:
		return r.rewriteMember(n, nilSafe || isInOptionalChain(n.Node))
	case *ast.SliceNode:
		return r.rewriteSlice(n, nilSafe || isInOptionalChain(n.Node))
	case *ast.BuiltinNode:
		return r.rewriteCall(n.Name, n.Arguments)
	case *ast.CallNode:
		if callee, ok := n.Callee.(*ast.IdentifierNode); ok {
			return r.rewriteCall(callee.Value, n.Arguments)
		}
		return r.rewriteMethodCall(n, nilSafe)
	default:
		return r.recordError("`%s` is not part of the language", formatNode(node))
	}
}

// variablePrefix prevents `let` names from colliding with `$env` and generated names.
const variablePrefix = "let "

func (r *rewriter) rewriteLet(n *ast.VariableDeclaratorNode) ast.Node {
	initializer := r.rewrite(n.Value)
	r.variables = append(r.variables, n.Name)
	body := r.rewrite(n.Expr)
	r.variables = r.variables[:len(r.variables)-1]
	return &ast.VariableDeclaratorNode{Name: variablePrefix + n.Name, Value: initializer, Expr: body}
}

func (r *rewriter) rewriteIdentifier(name string) ast.Node {
	if slices.Contains(r.variables, name) {
		return &ast.IdentifierNode{Value: variablePrefix + name}
	}
	read := findNameReader(name)
	if read == nil {
		return r.recordError("there is no name `%s`", name)
	}
	slot := slices.Index(r.freeNames, name)
	if slot < 0 {
		slot = len(r.freeNames)
		r.freeNames = append(r.freeNames, name)
	}
	return r.newClosureCall(func(s *evalState, _ []value.Value) (_ value.Value, err error) {
		if s.nameValues[slot] == nil {
			s.nameValues[slot], err = read(s.env, s.Location)
		}
		return s.nameValues[slot], err
	})
}

// extractConstants returns the values of nodes, if all are constants.
func extractConstants(nodes []ast.Node) ([]value.Value, bool) {
	values := make([]value.Value, len(nodes))
	for i, node := range nodes {
		c, ok := node.(*ast.ConstantNode)
		if !ok {
			return nil, false
		}
		values[i] = c.Value
	}
	return values, true
}

// refundLiteralCost removes the cost of a literal that was folded into one constant. Its nodes still count
// towards the size limit of the tree.
func (r *rewriter) refundLiteralCost(nodeCount int) {
	r.nodeCount -= nodeCount
	r.maxNodes -= nodeCount
}

func (r *rewriter) rewriteList(n *ast.ArrayNode) ast.Node {
	elems := r.rewriteAll(n.Nodes)
	if values, ok := extractConstants(elems); ok {
		r.refundLiteralCost(len(elems))
		return newConstantNode(values)
	}
	r.allocates = true
	r.byteCount += (1 + len(elems)) * funcs.ElemBytes
	return &ast.ArrayNode{Nodes: elems}
}

func (r *rewriter) rewriteRecord(n *ast.MapNode) ast.Node {
	var parts []ast.Node
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		parts = append(parts, r.rewrite(pair.Key), r.rewrite(pair.Value))
	}
	if values, ok := extractConstants(parts); ok {
		if m, err := buildRecord(&evalState{}, values); err == nil {
			r.refundLiteralCost(len(parts))
			return newConstantNode(m)
		}
	}
	r.allocates = true
	r.byteCount += funcs.MapBytes + len(n.Pairs)*funcs.EntryBytes
	return r.newClosureCall(buildRecord, parts...)
}

// buildRecord builds a map from parts, which alternates keys and values.
func buildRecord(s *evalState, parts []value.Value) (value.Value, error) {
	m := make(map[string]value.Value, len(parts)/2)
	for pair := range slices.Chunk(parts, 2) {
		key, err := s.Text(pair[0])
		if err != nil {
			return nil, fmt.Errorf("a key of a map: %w", err)
		}
		m[key] = pair[1]
	}
	return m, nil
}

// rewriteCondition rewrites a node that must evaluate to a bool.
func (r *rewriter) rewriteCondition(node ast.Node) ast.Node {
	return r.newClosureCall(func(_ *evalState, args []value.Value) (value.Value, error) {
		if _, ok := args[0].(bool); !ok {
			return nil, fmt.Errorf("`%s` must be true or false, but is %s", formatNode(node), value.Describe(args[0]))
		}
		return args[0], nil
	}, r.rewrite(node))
}

func (r *rewriter) rewriteUnary(n *ast.UnaryNode) ast.Node {
	if n.Operator == "!" || n.Operator == "not" {
		return &ast.UnaryNode{Operator: n.Operator, Node: r.rewriteCondition(n.Node)}
	}
	apply := func(_ *evalState, args []value.Value) (value.Value, error) {
		negated, err := funcs.Negate(args[0])
		if n.Operator == "+" {
			return args[0], wrapWithSource(n, err)
		}
		return negated, wrapWithSource(n, err)
	}
	operand := r.rewrite(n.Node)
	if c, ok := operand.(*ast.ConstantNode); ok {
		if v, err := apply(nil, []value.Value{c.Value}); err == nil {
			r.refundLiteralCost(1)
			return newConstantNode(v)
		}
	}
	return r.newClosureCall(apply, operand)
}

func (r *rewriter) rewriteBinary(n *ast.BinaryNode, nilSafe bool) ast.Node {
	switch n.Operator {
	case "&&", "and", "||", "or":
		return &ast.BinaryNode{Operator: n.Operator, Left: r.rewriteCondition(n.Left), Right: r.rewriteCondition(n.Right)}
	case "??":
		return &ast.BinaryNode{Operator: n.Operator, Left: r.visit(n.Left, true), Right: r.visit(n.Right, nilSafe)}
	}
	return r.newClosureCall(func(s *evalState, args []value.Value) (value.Value, error) {
		v, err := funcs.ApplyOperator(&s.Budget, n.Operator, args[0], args[1])
		return v, wrapWithSource(n, err)
	}, r.rewrite(n.Left), r.rewrite(n.Right))
}

// wrapWithSource adds the source of node to err. It returns nil if err is nil.
func wrapWithSource(node ast.Node, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w, in `%s`", err, formatNode(node))
}
