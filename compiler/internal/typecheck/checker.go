// Package typecheck checks expressions and lowers them to the IR's canonical code.
//
// The input is an expression and a Scope that resolves its names. The output is an Operand: its type, its
// value if it is a compile-time constant or else its code, and the run-time values that it reads. An invalid
// expression has the Invalid type, which is assignable to every type, so one error yields one diagnostic.
package typecheck

import (
	"slices"
	"strings"
	"time"

	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// Scope resolves the names of an expression.
type Scope interface {
	// Lookup resolves name, or returns nil. If asTask is set, a task takes precedence over a value of the same
	// name.
	Lookup(name *lang.Ident, asTask bool) *Operand
	// Call returns the result of a call that is not of a function, or nil.
	Call(c *Checker, call *lang.Call) *Operand
	// ReportUnknown reports a name that Lookup or Call did not know.
	ReportUnknown(name *lang.Ident, role NameRole, locals []symbols.Symbol)
	// Combine applies `&` or `|`.
	Combine(c *Checker, e *lang.Binary, x, y *Operand) *Operand
	// Location returns the dag's timezone.
	Location() *time.Location
	// Errorf reports an error, with the calls and loops that led here.
	Errorf(span diag.Span, code, format string, args ...any) *diag.Diagnostic
}

// NameRole is the kind of symbol that a name is expected to denote.
type NameRole int

// The roles of a name.
const (
	AsValue NameRole = iota
	AsTask
	AsCallee
)

// Checker checks the expressions of one scope.
type Checker struct {
	*Session
	Scope
	// locals contains the `#` and `let` names of the enclosing parts of an expression.
	locals []local
	// notNil contains the code of operands that the enclosing conditions have tested.
	notNil []string
}

type local struct {
	name    string
	operand *Operand
}

// Value checks an expression that must give a value.
func (c *Checker) Value(e lang.Expr) *Operand { return c.AsValue(c.Expr(e)) }

// AsValue turns an entity, such as a task, into the value that it returns.
func (c *Checker) AsValue(x *Operand) *Operand {
	if x.Entity != nil {
		return c.narrowType(x.Entity.Value(c, x.Span))
	}
	return x
}

// Task checks an expression that should name tasks.
func (c *Checker) Task(e lang.Expr) *Operand {
	switch e := e.(type) {
	case *lang.Ident:
		return c.checkIdent(e, true)
	case *lang.Member:
		return newAccessChecker(c).checkMember(e, c.Task(e.X), false)
	case *lang.List:
		return c.checkList(e, c.Task)
	}
	return c.Expr(e)
}

// Expr checks an expression, which may give a value or an entity.
func (c *Checker) Expr(e lang.Expr) *Operand {
	c.ChargeWork(1, e.Span())
	switch e := e.(type) {
	case *lang.Ident:
		return c.checkIdent(e, false)
	case *lang.Basic:
		return c.Constant(e.Value, e.Span())
	case *lang.String:
		return c.checkString(e)
	case *lang.List:
		return c.checkList(e, c.Expr)
	case *lang.Record:
		return c.checkRecord(e)
	case *lang.Unary:
		return newOperatorChecker(c).checkUnary(e)
	case *lang.Binary:
		return newOperatorChecker(c).checkBinary(e)
	case *lang.Conditional:
		return newOperatorChecker(c).checkConditional(e)
	case *lang.Member, *lang.Index:
		return newAccessChecker(c).checkAccess(e, false)
	case *lang.Slice:
		return newAccessChecker(c).checkSlice(e)
	case *lang.Call:
		return newCallChecker(c).checkCall(e)
	case *lang.Let:
		return c.checkLet(e)
	}
	return NewInvalidOperand(e.Span())
}

// Fail reports an error and returns an invalid operand for the expression.
func (c *Checker) Fail(span diag.Span, code, format string, args ...any) *Operand {
	c.Errorf(span, code, format, args...)
	return NewInvalidOperand(span)
}

func (c *Checker) checkIdent(e *lang.Ident, asTask bool) *Operand {
	for _, l := range slices.Backward(c.locals) {
		if l.name == e.Name {
			return c.narrowType(l.operand.WithSpan(e.Span()))
		}
	}
	if strings.HasPrefix(e.Name, "#") {
		return c.Fail(e.Span(), "unknown-name", "`%s` means something only in the predicate of a function such as `map`, `filter` or `reduce`", e.Name)
	}
	if x := c.Lookup(e, asTask); x != nil {
		if x.Span != e.Span() {
			x = x.WithSpan(e.Span())
		}
		return c.narrowType(x)
	}
	var locals []symbols.Symbol
	for _, l := range c.locals {
		locals = append(locals, symbols.Symbol{Name: l.name, Kind: symbols.Let, Type: l.operand.Type})
	}
	role := AsValue
	if asTask {
		role = AsTask
	}
	c.ReportUnknown(e, role, locals)
	return NewInvalidOperand(e.Span())
}

// checkWithLocals checks body with locals that take their value from source, and returns
// it as seen from outside them.
func (c *Checker) checkWithLocals(locals []local, source *Operand, body lang.Expr) *Operand {
	depth := len(c.locals) + 1
	for _, l := range locals {
		l.operand.binderDepth = depth
		l.operand.FreeText = source.FreeText && canContainText(l.operand.Type)
	}
	c.locals = append(c.locals, locals...)
	result := c.Value(body).WithSpan(body.Span())
	c.locals = c.locals[:depth-1]
	if result.binderDepth == depth {
		result.binderDepth = 0
	}
	return result
}

func (c *Checker) checkLet(e *lang.Let) *Operand {
	c.locals = append(c.locals, local{e.Name.Name, c.Value(e.Value)})
	defer func() { c.locals = c.locals[:len(c.locals)-1] }()
	return c.Value(e.Body).WithSpan(e.Span())
}

// Assume applies the nil checks implied by condition being true to all later expressions that c checks.
func (c *Checker) Assume(condition *Operand) { c.notNil = append(c.notNil, condition.ifTrue...) }

// checkAssumingNotNil checks e where these operands are known not to be nil.
func (c *Checker) checkAssumingNotNil(notNil []string, e lang.Expr) *Operand {
	before := len(c.notNil)
	c.notNil = append(c.notNil, notNil...)
	defer func() { c.notNil = c.notNil[:before] }()
	return c.Value(e)
}

func (c *Checker) narrowType(x *Operand) *Operand {
	for _, code := range c.notNil {
		if x.code == code {
			x = x.WithNilGuard()
			x.Type = x.Type.NotNil()
		}
	}
	return x
}

// RequireConstant checks that x is a compile-time constant of type t, and returns it converted. Otherwise it
// reports an error about subject and returns nil.
func (c *Checker) RequireConstant(x *Operand, t *ir.Type, subject string) *Operand {
	x = c.Assign(x, t, subject)
	if x.IsConstant {
		return x
	}
	c.ReportNotConstant(x, subject)
	return nil
}

// ReportNotConstant reports that subject requires a constant and x is not one. The returned diagnostic is
// discarded if x is invalid or abstract.
func (c *Checker) ReportNotConstant(x *Operand, subject string) *diag.Diagnostic {
	if x.IsInvalid() || x.Abstract {
		return &diag.Diagnostic{Span: x.Span}
	}
	d := c.Errorf(x.Span, "not-constant", "%s must be known at compile time, and this is known only during a run", subject).
		Helpf("use a literal, a `let` of constants, a `define` or `read()`")
	if len(x.Reads) > 0 && !x.Span.Contains(x.Reads[0].Span) {
		d.AddRelated(x.Reads[0].Span, "read here")
	}
	return d
}
