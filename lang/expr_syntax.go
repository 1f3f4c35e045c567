package lang

import "dagc/lang/diag"

// Expr is an expression. Parentheses have no node.
type Expr interface {
	Node
	expr() *exprNode
}

type exprNode struct{ node }

func (e *exprNode) expr() *exprNode { return e }

func newExprNode(span diag.Span) exprNode { return exprNode{node{span}} }

// The expressions.
type (
	// Ident is a name. In a predicate it may be `#`, `#index` or `#acc`.
	Ident struct {
		exprNode
		Name string
	}
	// Basic is nil, a bool, an int, a float64 or a time.Duration.
	Basic struct {
		exprNode
		Value any
	}
	// String is a string of any form.
	String struct {
		exprNode
		*Literal
		// Exprs contains the expression of each interpolation.
		Exprs []Expr
		// Errors contains the errors in the interpolations, which apply only if the string is interpolated.
		Errors diag.List
	}
	// List is `[a, b]`.
	List struct {
		exprNode
		Elems []Expr
	}
	// Record is `{a: 1, "b": 2, (c): 3}`.
	Record struct {
		exprNode
		Fields []Field
	}
	// Unary is `-x`, `+x` or `!x`, which may have been written `not x`.
	Unary struct {
		exprNode
		Op string
		X  Expr
	}
	// Binary is `x op y`. `and`, `or` and `^` become `&&`, `||` and `**`; `&`
	// and `|` combine assets.
	Binary struct {
		exprNode
		Op   string
		X, Y Expr
	}
	// Conditional is `c ? a : b`, or `if c { a } else { b }`.
	Conditional struct {
		exprNode
		Condition, Then, Else Expr
	}
	// Member is `x.name` or `x?.name`.
	Member struct {
		exprNode
		X        Expr
		Name     *Ident
		Optional bool
	}
	// Index is `x[key]` or `x?.[key]`.
	Index struct {
		exprNode
		X, Key   Expr
		Optional bool
	}
	// Slice is `x[from:to]`, where either bound may be nil.
	Slice struct {
		exprNode
		X, From, To Expr
	}
	// Call is `f(args) as name { keys }`. A pipe's left side is its first argument.
	Call struct {
		exprNode
		// Callee is an *Ident or a *Member.
		Callee Expr
		Args   []Arg
		// As is an *Ident, a *String or nil.
		As   Expr
		Keys *Block
	}
	// Let is `let name = value; body`, inside an expression.
	Let struct {
		exprNode
		Name        *Ident
		Value, Body Expr
	}
	// BadExpr is an expression with a syntax error.
	BadExpr struct{ exprNode }
)

// Field is a field of a record. Its key is Name if that is a bare word.
type Field struct {
	Name       *Ident
	Key, Value Expr
}

// Arg is an argument of a call.
type Arg struct {
	// Name is set for `name = value`.
	Name *Ident
	// Each is the span of a leading `each`, or the zero Span.
	Each  diag.Span
	Value Expr
}

// IsEach reports whether the argument is mapped over.
func (a Arg) IsEach() bool { return a.Each.Source != nil }

// Walk calls visit for e and, where visit returns true, for the expressions
// inside it. It does not enter a call's block of keys.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	var children []Expr
	switch e := e.(type) {
	case *String:
		children = e.Exprs
	case *List:
		children = e.Elems
	case *Record:
		for _, f := range e.Fields {
			children = append(children, f.Key, f.Value)
		}
	case *Unary:
		children = []Expr{e.X}
	case *Binary:
		children = []Expr{e.X, e.Y}
	case *Conditional:
		children = []Expr{e.Condition, e.Then, e.Else}
	case *Member:
		children = []Expr{e.X}
	case *Index:
		children = []Expr{e.X, e.Key}
	case *Slice:
		children = []Expr{e.X, e.From, e.To}
	case *Call:
		children = []Expr{e.Callee, e.As}
		for _, arg := range e.Args {
			children = append(children, arg.Value)
		}
	case *Let:
		children = []Expr{e.Value, e.Body}
	}
	for _, child := range children {
		Walk(child, visit)
	}
}

// NewIdent returns an identifier at span whose source text differs from name, such as by quotes.
func NewIdent(name string, span diag.Span) *Ident { return &Ident{newExprNode(span), name} }

// NewCall returns the call without arguments that a bare name abbreviates.
func NewCall(callee Expr) *Call { return &Call{exprNode: newExprNode(callee.Span()), Callee: callee} }
