package eval

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// The variables that exist only in the expression of a particular key, and that Env.Bind sets.
const (
	// OutputVariable is the task's own output, in `expect`.
	OutputVariable = "output"
	// ReplyVariable is the argument of an action's callback key.
	ReplyVariable = "reply"
)

// Bind returns a copy of e in which name, which is OutputVariable or ReplyVariable, has the value v.
func (e *Env) Bind(name string, v value.Value) *Env {
	bound := *e
	bound.boundVariables = map[string]value.Value{name: v}
	return &bound
}

// parseCode returns the syntax tree of x, or nil if x is not valid code.
func parseCode(x ir.Expr) ast.Node {
	tree, err := parser.ParseWithConfig(x.Code, &conf.Config{})
	if err != nil {
		return nil
	}
	return tree.Node
}

// listIdentifiers returns the names of the variables and functions below root, which may be nil.
func listIdentifiers(root ast.Node) (names []string) {
	ast.Find(root, func(node ast.Node) bool {
		if identifier, ok := node.(*ast.IdentifierNode); ok {
			names = append(names, identifier.Value)
		}
		return false
	})
	return names
}

// ReadsOutput reports whether x reads OutputVariable.
func ReadsOutput(x ir.Expr) bool {
	return slices.Contains(listIdentifiers(parseCode(x)), OutputVariable)
}

// CollectInputs returns the value of each variable that x reads and, if it reads a task, the results of the tasks.
func (e *Env) CollectInputs(x ir.Expr) map[string]value.Value {
	inputs := map[string]value.Value{}
	for _, name := range listIdentifiers(parseCode(x)) {
		if name == "task" {
			for id, result := range e.Tasks {
				inputs["task "+id] = []value.Value{result.Output, result.State}
			}
		} else if v, err := e.Eval(ir.Expr{Code: name}); err == nil {
			inputs[name] = v
		}
	}
	return inputs
}

// Operand is a part of a condition, with its value.
type Operand struct {
	Source string
	Value  value.Value
}

// ExplainFalse takes a condition that is false. It returns the source of its first false conjunct, and the values of
// that conjunct's non-constant operands.
func (e *Env) ExplainFalse(condition ir.Expr) (source string, operands []Operand) {
	node := parseCode(condition)
	if node == nil {
		return string(condition.Value), nil
	}
	for {
		conjunction, isBinary := node.(*ast.BinaryNode)
		if !isBinary || conjunction.Operator != "&&" {
			break
		}
		node = conjunction.Right
		if left, _ := e.Eval(ir.Expr{Code: conjunction.Left.String()}); left == false {
			node = conjunction.Left
		}
	}
	for _, operand := range listOperands(node) {
		text := formatAsSource(operand)
		isListed := slices.ContainsFunc(operands, func(other Operand) bool { return other.Source == text })
		if v, err := e.Eval(ir.Expr{Code: operand.String()}); err == nil && !isListed {
			operands = append(operands, Operand{text, v})
		}
	}
	return formatAsSource(node), operands
}

// listOperands returns the non-constant expressions that the operators or the call at node are applied to.
func listOperands(node ast.Node) []ast.Node {
	switch n := node.(type) {
	case *ast.BinaryNode:
		if slices.Contains([]string{"&&", "||"}, n.Operator) {
			return slices.Concat(listOperands(n.Left), listOperands(n.Right))
		}
		return removeConstants(n.Left, n.Right)
	case *ast.UnaryNode:
		return listOperands(n.Node)
	case *ast.BuiltinNode:
		return removeConstants(n.Arguments...)
	case *ast.CallNode:
		return removeConstants(n.Arguments...)
	default:
		return removeConstants(node)
	}
}

func removeConstants(nodes ...ast.Node) []ast.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node ast.Node) bool {
		return !slices.ContainsFunc(listIdentifiers(node), func(name string) bool {
			return name == "task" || findNameReader(name) != nil
		})
	})
}

func formatAsSource(node ast.Node) string {
	text := FormatUnevaluated(ir.Expr{Code: node.String()})
	return strings.TrimSuffix(strings.TrimPrefix(text, "{{ "), " }}")
}
