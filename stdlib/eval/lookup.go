package eval

import (
	"fmt"
	"strings"

	"github.com/expr-lang/expr/ast"

	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// isInOptionalChain reports whether the lookup path node contains `?.`.
func isInOptionalChain(node ast.Node) bool {
	for {
		switch n := node.(type) {
		case *ast.ChainNode:
			return true
		case *ast.MemberNode:
			node = n.Node
		case *ast.SliceNode:
			node = n.Node
		default:
			return false
		}
	}
}

func (r *rewriter) rewriteMember(n *ast.MemberNode, nilSafe bool) ast.Node {
	return r.newClosureCall(func(s *evalState, args []value.Value) (value.Value, error) {
		v, found, err := funcs.Index(&s.Budget, args[0], args[1])
		if err == nil && !found && !nilSafe {
			return nil, newLookupError(formatNode(n.Node), args[0], args[1])
		}
		return v, wrapWithSource(n, err)
	}, r.visit(n.Node, nilSafe), r.rewrite(n.Property))
}

func newLookupError(path string, container, key value.Value) error {
	name := "such element"
	if text, isString := key.(string); isString {
		name = value.Quote(text)
	}
	switch container := container.(type) {
	case nil:
		return fmt.Errorf("`%s` is nil, so it has no %s; use `?.` or give a default with `??`", path, name)
	case map[string]value.Value:
		if noun, ok := map[string]string{"vars": "variable", "secrets": "secret", "conns": "connection"}[path]; ok {
			return fmt.Errorf("the %s %s is not set", noun, name)
		}
		return fmt.Errorf("`%s` has no key %s%s", path, name, value.ListKeys(container))
	case []value.Value:
		return fmt.Errorf("`%s` has no element %d (its length is %d)", path, key, len(container))
	default:
		return fmt.Errorf("`%s` has no character %d", path, key)
	}
}

func (r *rewriter) rewriteSlice(n *ast.SliceNode, nilSafe bool) ast.Node {
	rewriteBound := func(node ast.Node) ast.Node {
		if node == nil {
			return newConstantNode(nil)
		}
		return r.rewrite(node)
	}
	return r.newClosureCall(func(s *evalState, args []value.Value) (value.Value, error) {
		if args[0] == nil && nilSafe {
			return nil, nil
		}
		v, err := funcs.Slice(&s.Budget, args[0], args[1], args[2])
		if _, isText := v.(string); isText {
			s.notifyDerived(args, v)
		}
		return v, wrapWithSource(n, err)
	}, r.visit(n.Node, nilSafe), rewriteBound(n.From), rewriteBound(n.To))
}

func newNilInterpolationError(code string) error {
	return fmt.Errorf("`%s` is nil; give it a default with `??`", formatSourceCode(code))
}

func formatNode(node ast.Node) string { return formatSourceCode(node.String()) }

// formatSourceCode shortens code for an error message, and removes the `args.` prefix that the compiler adds
// to a task parameter.
func formatSourceCode(code string) string {
	text := strings.TrimPrefix(code, "args.")
	if line, _, _ := strings.Cut(text, "\n"); len(line) > 200 || line != text {
		return fmt.Sprintf("%.60s...", line)
	}
	return text
}
