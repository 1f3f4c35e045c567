package eval

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"dagc/spec/ir"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

func (r *rewriter) rewriteCall(name string, args []ast.Node) ast.Node {
	if name == "task" && len(args) == 1 {
		r.byteCount += funcs.MapBytes
		return r.newClosureCall(readTask, r.rewrite(args[0]))
	}
	f := funcs.Lookup(name)
	if f == nil {
		return r.recordError("there is no function `%s`", name)
	}
	r.allocates = true
	if len(args) > 1 {
		if predicate, ok := args[1].(*ast.PredicateNode); ok {
			return r.rewritePredicateCall(f, args, predicate)
		}
	}
	if f.IsLoop() {
		return r.recordError("call %s as %s", name, f.Usage())
	}
	if name == "text" {
		return r.rewriteText(f, args)
	}
	args = r.rewriteAll(args)
	// A duration literal is parsed as a call; fold it into a constant.
	if values, ok := extractConstants(args); ok && name == "duration" {
		if d, err := f.Call(&funcs.Budget{}, values); err == nil {
			return newConstantNode(d)
		}
	}
	return r.newFuncCall(f, args)
}

// rewriteText rewrites an interpolated string, so that the error for a nil value names its interpolation.
func (r *rewriter) rewriteText(f *funcs.Func, parts []ast.Node) ast.Node {
	return r.newClosureCall(func(s *evalState, args []value.Value) (value.Value, error) {
		if i := slices.Index(args, nil); i >= 0 {
			return nil, newNilInterpolationError(parts[i].String())
		}
		return f.Call(&s.Budget, args)
	}, r.rewriteAll(parts)...)
}

func (r *rewriter) newFuncCall(f *funcs.Func, args []ast.Node) ast.Node {
	return r.newClosureCall(func(s *evalState, args []value.Value) (value.Value, error) {
		v, err := f.Call(&s.Budget, args)
		if !f.IsConstantCost() {
			s.notifyDerived(args, v)
		}
		return v, err
	}, args...)
}

func (s *evalState) notifyDerived(args []value.Value, result value.Value) {
	if s.env.OnDerived != nil {
		s.env.OnDerived(args, result)
	}
}

// rewritePredicateCall rewrites a loop. The cost of all iterations is charged before the first, so that an
// oversized loop fails immediately.
func (r *rewriter) rewritePredicateCall(f *funcs.Func, args []ast.Node, predicate *ast.PredicateNode) ast.Node {
	list := r.rewrite(args[0])
	extraArgs := r.rewriteAll(args[2:])

	outerLoop := r.loopName
	nodes := r.nodeCount
	bytes := r.byteCount
	r.loopName = f.Name
	body := &ast.PredicateNode{}
	if params := f.Signatures[0].Params; f.IsLoop() && params[1].Type.Kind == ir.KindBool {
		body.Node = r.rewriteCondition(predicate.Node)
	} else {
		body.Node = r.rewrite(predicate.Node)
	}
	r.loopName = outerLoop
	nodes = r.nodeCount - nodes + 1
	bytes = r.byteCount - bytes
	if f.Name == "map" || f.Name == "filter" || !f.IsLoop() {
		bytes += funcs.ElemBytes
	}

	needsElement := f.Name == "reduce" && len(extraArgs) == 0
	list = r.newClosureCall(func(s *evalState, args []value.Value) (value.Value, error) {
		elems, ok := args[0].([]value.Value)
		if !ok {
			return nil, fmt.Errorf("%s needs a list, but got %s", f.Name, value.Describe(args[0]))
		}
		if needsElement && len(elems) == 0 {
			return nil, fmt.Errorf("%s: the list is empty, and there is no initial value", f.Name)
		}
		return args[0], s.ChargeEach(len(elems), nodes, bytes)
	}, list)
	if f.IsLoop() {
		return &ast.BuiltinNode{Name: f.Name, Arguments: slices.Concat([]ast.Node{list, body}, extraArgs)}
	}
	// f(list, predicate) becomes: let elems = list; f(elems, map(elems, predicate)).
	elems := &ast.IdentifierNode{Value: "elems"}
	results := &ast.BuiltinNode{Name: "map", Arguments: []ast.Node{elems, body}}
	return &ast.VariableDeclaratorNode{Name: elems.Value, Value: list, Expr: r.newFuncCall(f, slices.Concat([]ast.Node{elems, results}, extraArgs))}
}

func (r *rewriter) rewriteMethodCall(n *ast.CallNode, nilSafe bool) ast.Node {
	callee := n.Callee.(*ast.MemberNode)
	name := callee.Property.(*ast.StringNode).Value
	nilSafe = nilSafe || isInOptionalChain(callee.Node)
	return r.newClosureCall(func(s *evalState, args []value.Value) (value.Value, error) {
		if args[0] == nil && nilSafe {
			return nil, nil
		}
		v, err := funcs.CallMethod(&s.Budget, name, args)
		return v, wrapWithSource(n, err)
	}, append([]ast.Node{r.visit(callee.Node, nilSafe)}, r.rewriteAll(n.Arguments)...)...)
}
