package lang

import "dagc/lang/diag"

// File is a parsed .dag file. It is immutable, and complete even if it has errors.
type File struct {
	Source *diag.Source
	Stmts  []Stmt
	// Tokens contains every token outside strings except comments, with balanced brackets.
	Tokens   []Token
	Comments []Token
	Ignores  []Ignore
	Errors   diag.List
}

// Ignore is a `// dagc:ignore CODE` comment.
type Ignore struct {
	Codes []string
	// Span covers the statement that it applies to.
	Span diag.Span
}

// Node is any part of the tree.
type Node interface{ Span() diag.Span }

type node struct{ span diag.Span }

// Span returns the text that the node covers.
func (n *node) Span() diag.Span { return n.span }

// Stmt is a statement. The parser accepts any statement in any block; the compiler checks which are allowed.
type Stmt interface {
	Node
	statement() *stmt
}

type stmt struct {
	node
	// Doc is the comment directly above the statement.
	Doc string
}

func (s *stmt) statement() *stmt { return s }

// Block is the statements between braces.
type Block struct {
	node
	Stmts []Stmt
}

// The statements. A Name of type Expr is an *Ident or a *String.
type (
	// DagDecl is `dag name { … }`.
	DagDecl struct {
		stmt
		Name Expr
		Body *Block
	}
	// TaskDecl is `@task.role name(params) -> Result = base(…) { … }`, or, with
	// Group set, the same for `@group`.
	TaskDecl struct {
		stmt
		Group  bool
		Role   *Ident
		Name   Expr
		Params []*Param
		Result Type
		// Base is the call that a specialisation expands to.
		Base Expr
		Body *Block
	}
	// ParamDecl is `param name: Type = default where condition`.
	ParamDecl struct {
		stmt
		Param
		Where Expr
	}
	// DefineDecl is `define name: Type = default`.
	DefineDecl struct {
		stmt
		Param
	}
	// TypeDecl is `type Name = Type`.
	TypeDecl struct {
		stmt
		Name *Ident
		Type Type
	}
	// LetDecl is `let name: Type = value`, where the type is optional.
	LetDecl struct {
		stmt
		Param
	}
	// AssetDecl is `asset name = uri`, optionally followed by a block of keys.
	AssetDecl struct {
		stmt
		Name *Ident
		URI  Expr
		// Body may be nil.
		Body *Block
	}
	// PoolDecl is `pool name { … }`.
	PoolDecl struct {
		stmt
		Name Expr
		Body *Block
	}
	// Import is `import "path" as name`.
	Import struct {
		stmt
		Path *String
		As   *Ident
	}
	// For is `for key, value in collection { … }`, where the key is optional.
	For struct {
		stmt
		Key, Value *Ident
		In         Expr
		Body       *Block
	}
	// If is `if condition { … } else …`, with one Branch for each block.
	If struct {
		stmt
		Branches []Branch
	}
	// Defaults is `defaults { … }`.
	Defaults struct {
		stmt
		Body *Block
	}
	// Assign is `key = value`.
	Assign struct {
		stmt
		Key   *Ident
		Value Expr
	}
	// Flow is steps joined by `>>` and `<<`, or one step alone.
	Flow struct {
		stmt
		Steps []Step
	}
	// Return is `return value`.
	Return struct {
		stmt
		Value Expr
	}
	// TestDecl is `test "name" for dag { … }`.
	TestDecl struct {
		stmt
		Name, Dag Expr
		Body      *Block
	}
	// Mock is `mock task = value`.
	Mock struct {
		stmt
		Task, Value Expr
	}
	// Real is `real task, …`.
	Real struct {
		stmt
		Tasks []Expr
	}
	// Fail is `fail task`, or `fail task 2 times`, optionally followed by `= failure`.
	Fail struct {
		stmt
		Task, Times, Failure Expr
	}
	// Assert is `assert condition`.
	Assert struct {
		stmt
		Condition Expr
	}
	// BadStmt is a statement with a syntax error.
	BadStmt struct {
		stmt
		// Name is the name that it seems to declare, or nil.
		Name *Ident
	}
)

// Param is a name with an optional type and an optional value.
type Param struct {
	Name  *Ident
	Type  Type
	Value Expr
}

// Branch is one block of an If. The last `else` has no condition.
type Branch struct {
	Condition Expr
	Body      *Block
}

// Step is one operand of a flow: an expression, or a list of flows.
type Step struct {
	// Arrow is the `>>` or `<<` before the step. The first step has none.
	Arrow diag.Span
	Span  diag.Span
	// Expr is nil for a list.
	Expr Expr
	List [][]Step
}

// Type is a type expression.
type Type interface {
	Node
	typ()
}

type typeNode struct{ node }

func (*typeNode) typ() {}

// The type expressions.
type (
	// NamedType is `int`, `Totals`, `lib.Totals` or `list<Arg>`.
	NamedType struct {
		typeNode
		Module, Name *Ident
		Arg          Type
	}
	// RecordType is `{name: Type, …}`.
	RecordType struct {
		typeNode
		Fields []*Param
	}
	// EnumType is `"a" | "b"`.
	EnumType struct {
		typeNode
		Values []*String
	}
	// OptionalType is `Type?`.
	OptionalType struct {
		typeNode
		Type Type
	}
)
