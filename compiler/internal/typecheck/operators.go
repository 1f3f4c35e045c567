package typecheck

import (
	"regexp"
	"slices"

	"dagc/compiler/internal/datafile"
	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/funcs"
)

// operation is one pair of operand types that an operator takes.
type operation struct{ x, y, result *ir.Type }

var (
	ints       = operation{ir.IntType, ir.IntType, ir.IntType}
	floats     = operation{ir.FloatType, ir.FloatType, ir.FloatType}
	durations  = operation{ir.DurationType, ir.DurationType, ir.DurationType}
	shiftTime  = operation{ir.TimeType, ir.DurationType, ir.TimeType}
	scale      = operation{ir.DurationType, ir.FloatType, ir.DurationType}
	textTest   = []operation{{ir.StringType, ir.StringType, ir.BoolType}}
	comparison = []operation{
		{ir.FloatType, ir.FloatType, ir.BoolType}, textTest[0],
		{ir.TimeType, ir.TimeType, ir.BoolType}, {ir.DurationType, ir.DurationType, ir.BoolType},
	}
	operations = map[string][]operation{
		"+":  {ints, floats, {ir.StringType, ir.StringType, ir.StringType}, durations, shiftTime, {ir.DurationType, ir.TimeType, ir.TimeType}},
		"-":  {ints, floats, durations, shiftTime, {ir.TimeType, ir.TimeType, ir.DurationType}},
		"*":  {ints, floats, scale, {ir.FloatType, ir.DurationType, ir.DurationType}},
		"/":  {floats, scale, {ir.DurationType, ir.DurationType, ir.FloatType}},
		"%":  {ints},
		"**": {floats},
		"..": {{ir.IntType, ir.IntType, ir.ListOf(ir.IntType)}},
		"<":  comparison, "<=": comparison, ">": comparison, ">=": comparison,
		"contains": textTest, "startsWith": textTest, "endsWith": textTest, "matches": textTest,
	}
)

// operatorChecker checks unary, binary and conditional expressions.
type operatorChecker struct {
	checker *Checker
}

func newOperatorChecker(checker *Checker) operatorChecker { return operatorChecker{checker: checker} }

func (oc operatorChecker) checkUnary(e *lang.Unary) *Operand {
	x := oc.checker.Value(e.X)
	if e.Op == "!" {
		x = oc.checker.Assign(x, ir.BoolType, "`!`")
	} else if !isUnconstrained(x.Type) && !IsAssignable(x.Type, ir.FloatType) && !IsAssignable(x.Type, ir.DurationType) {
		return oc.checker.Fail(e.Span(), "type-mismatch", "`%s` takes a number or a duration, but this is %s", e.Op, Describe(x.Type))
	}
	if e.Op == "+" {
		return x.WithSpan(e.Span())
	}
	result := oc.checker.derive(e.Span(), x.Type, func(code codeFormatter) string { return e.Op + code(x, false) }, x)
	result.compound = true
	result.ifTrue = x.ifFalse
	result.ifFalse = x.ifTrue
	return result
}

func (oc operatorChecker) checkBinary(e *lang.Binary) *Operand {
	switch e.Op {
	case "&", "|":
		return oc.checker.Combine(oc.checker, e, oc.checker.Expr(e.X), oc.checker.Expr(e.Y))
	case "&&", "||":
		return oc.checkLogical(e)
	case "??":
		return oc.checkCoalesce(e)
	}
	x, y := oc.checker.Value(e.X), oc.checker.Value(e.Y)
	if x.IsInvalid() || y.IsInvalid() {
		return NewInvalidOperand(e.Span())
	}
	switch e.Op {
	case "==", "!=":
		return oc.checkEquality(e, x, y)
	case "in":
		return oc.checkMembership(e, x, y)
	case "+":
		if x.Text != nil && y.Text != nil && len(x.Interpolations)+len(y.Interpolations) > 0 {
			// Joining two literals must not turn their interpolations into plain text.
			joinedSegment := []string{x.Text[len(x.Interpolations)] + y.Text[0]}
			return oc.checker.buildString(e.Span(), slices.Concat(x.Text[:len(x.Interpolations)], joinedSegment, y.Text[1:]), slices.Concat(x.Interpolations, y.Interpolations))
		}
	case "matches":
		if pattern, ok := y.Value.(string); ok {
			if _, err := regexp.Compile(pattern); err != nil {
				return oc.checker.Fail(y.Span, "bad-value", "%v", err)
			}
		}
	case "<", "<=", ">", ">=":
		x, y = oc.coerceToTime(x, y), oc.coerceToTime(y, x)
	}
	var result *ir.Type
	for _, op := range operations[e.Op] {
		if !IsAssignable(x.Type, op.x) || !IsAssignable(y.Type, op.y) {
			continue
		}
		if result == nil {
			result = op.result
		} else if (isUnconstrained(x.Type) || isUnconstrained(y.Type)) && result != op.result {
			result = ir.AnyType
		}
	}
	if result == nil {
		return oc.reportInvalidOperands(e, x, y)
	}
	return oc.deriveBinary(e, result, x, y)
}

func (oc operatorChecker) deriveBinary(e *lang.Binary, t *ir.Type, x, y *Operand) *Operand {
	result := oc.checker.derive(e.Span(), t, func(code codeFormatter) string { return code(x, false) + " " + e.Op + " " + code(y, false) }, x, y)
	result.compound = true
	if before, isConstant := x.Value.(string); isConstant && e.Op == "+" {
		result.FreeText = result.FreeText || undoesQuote([]string{before}, []*Operand{y})
	}
	return result
}

// coerceToTime reads a string literal as a time if the other operand is one.
func (oc operatorChecker) coerceToTime(x, other *Operand) *Operand {
	if other.Type.Kind == ir.KindTime && isText(x.Type) && (x.IsConstant || x.Text != nil) {
		return oc.checker.Assign(x, ir.TimeType, "a comparison with a time")
	}
	return x
}

func (oc operatorChecker) reportInvalidOperands(e *lang.Binary, x, y *Operand) *Operand {
	d := oc.checker.Errorf(e.Span(), "type-mismatch", "`%s` cannot take %s and %s", e.Op, Describe(x.Type), Describe(y.Type))
	switch {
	case x.Type.Optional || y.Type.Optional:
		d.Helpf("a value that may be nil needs a default, as in `(x ?? 0)`")
	case e.Op == "+" && x.Type.Kind == ir.KindList:
		d.Helpf("join lists with `concat(a, b)`")
	case (e.Op == "+" || e.Op == "-") && x.Span.Text() == "ds" && !isText(y.Type):
		d.Helpf("move a date with `ds_add(ds, days)`")
	case e.Op == "+" && (isText(x.Type) || isText(y.Type)):
		d.Helpf("build text with interpolations, as in \"total: {{ n }}\"")
	case x.Type.Kind == ir.KindTime && isNumber(y.Type):
		d.Helpf("add a duration such as 1h, or calendar days with `add_days(time, n)`")
	case e.Op == "in" && isText(y.Type):
		d.Helpf("search in a string with `text contains part`")
	case e.Op == "contains" && x.Type.Kind == ir.KindList:
		d.Helpf("search in a list with `item in list`")
	}
	return NewInvalidOperand(e.Span())
}

// canEqual reports whether x can ever equal a value of type t, and says why not if a choice is misspelt.
func (oc operatorChecker) canEqual(x *Operand, t *ir.Type, other *Operand) bool {
	if text, ok := x.Value.(string); ok && t.Kind == ir.KindEnum && !slices.Contains(t.Values, text) {
		newMismatchReporter(oc.checker).reportUnknownChoice(x, t, "`"+other.Span.Text()+"` is never")
	}
	return isUnconstrained(x.Type) || isUnconstrained(t) || JoinTypes(x.Type, t).Kind != ir.KindAny && !x.Type.Contains(funcs.KindCode)
}

func (oc operatorChecker) checkEquality(e *lang.Binary, x, y *Operand) *Operand {
	x, y = oc.coerceToTime(x, y), oc.coerceToTime(y, x)
	if !oc.canEqual(x, y.Type, y) || !oc.canEqual(y, x.Type, x) {
		if !x.IsConstant || !y.IsConstant {
			return oc.reportInvalidOperands(e, x, y)
		}
	}
	var testedCodes []string
	if y.Type == Nil && !x.IsConstant {
		x, testedCodes = x.WithNilGuard(), []string{x.code}
	} else if x.Type == Nil && !y.IsConstant {
		y, testedCodes = y.WithNilGuard(), []string{y.code}
	}
	result := oc.deriveBinary(e, ir.BoolType, x, y)
	if e.Op == "!=" {
		result.ifTrue = testedCodes
	} else {
		result.ifFalse = testedCodes
	}
	return result
}

func (oc operatorChecker) checkMembership(e *lang.Binary, x, y *Operand) *Operand {
	isAssignable := isUnconstrained(y.Type) || isMapping(y.Type) && IsAssignable(x.Type, ir.StringType)
	if y.Type.Kind == ir.KindList {
		isAssignable = oc.canEqual(x, y.Type.Elem, y)
		for _, elem := range y.Elems {
			oc.canEqual(elem, x.Type, x)
		}
	}
	if !isAssignable {
		return oc.reportInvalidOperands(e, x, y)
	}
	return oc.deriveBinary(e, ir.BoolType, x, y)
}

func (oc operatorChecker) checkLogical(e *lang.Binary) *Operand {
	subject := "`" + e.Op + "`"
	isAnd := e.Op == "&&"
	x := oc.checker.Assign(oc.checker.Value(e.X), ir.BoolType, subject)
	if x.IsConstant && x.Value != isAnd {
		// The other side may be valid only when it is reached, as in `i > 0 && xs[i-1].ok`.
		oc.checker.Skip(e.Y)
		return x.WithSpan(e.Span())
	}
	notNilCodes := x.ifFalse
	if isAnd {
		notNilCodes = x.ifTrue
	}
	y := oc.checker.Assign(oc.checker.checkAssumingNotNil(notNilCodes, e.Y), ir.BoolType, subject)
	result := oc.deriveBinary(e, ir.BoolType, x, y)
	if isAnd {
		result.ifTrue = slices.Concat(x.ifTrue, y.ifTrue)
	} else {
		result.ifFalse = slices.Concat(x.ifFalse, y.ifFalse)
	}
	return result
}

func (oc operatorChecker) checkCoalesce(e *lang.Binary) *Operand {
	x := oc.checker.AsValue(newAccessChecker(oc.checker).checkAccess(e.X, true))
	switch {
	case x.IsConstant && x.Value == nil:
		return oc.checker.Value(e.Y).WithSpan(e.Span())
	case x.IsConstant:
		oc.checker.Skip(e.Y)
		x = x.WithSpan(e.Span())
		x.Type = x.Type.NotNil()
		return x
	}
	x = x.WithNilGuard()
	y := oc.checker.Value(e.Y)
	x.Type = x.Type.NotNil()
	y = oc.coerceToTime(y, x)
	result := oc.deriveBinary(e, JoinTypes(x.Type, y.Type), x, y)
	if !result.IsInvalid() && !result.IsConstant {
		result.Alternatives = []*Operand{x, y}
		result.Spelling = datafile.Merge(x.Spelling, y.Spelling)
	}
	return result
}

func (oc operatorChecker) checkConditional(e *lang.Conditional) *Operand {
	condition := oc.checker.Assign(oc.checker.Value(e.Condition), ir.BoolType, "a condition")
	if condition.IsConstant {
		taken := e.Then
		other := e.Else
		if condition.Value == false {
			taken, other = other, taken
		}
		oc.checker.Skip(other)
		return oc.checker.Expr(taken).WithSpan(e.Span())
	}
	thenValue := oc.checker.checkAssumingNotNil(condition.ifTrue, e.Then)
	elseValue := oc.checker.checkAssumingNotNil(condition.ifFalse, e.Else)
	t := JoinTypes(thenValue.Type, elseValue.Type)
	if thenValue.Type.Kind == funcs.KindCode || elseValue.Type.Kind == funcs.KindCode {
		t = funcs.Code
	}
	result := oc.checker.derive(e.Span(), t, func(code codeFormatter) string {
		return code(condition, false) + " ? " + code(thenValue, false) + " : " + code(elseValue, false)
	}, condition, thenValue, elseValue)
	if !result.IsInvalid() && !result.IsConstant {
		result.compound = true
		result.Alternatives = []*Operand{thenValue, elseValue}
		result.Spelling = datafile.Merge(thenValue.Spelling, elseValue.Spelling)
		result.Quoted = thenValue.Quoted && elseValue.Quoted
	}
	return result
}
