package typecheck

import (
	"fmt"
	"slices"
	"strings"

	"dagc/compiler/internal/symbols"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// Assign checks that x is assignable to t, and returns it converted to t. subject names the destination in
// errors, as in "`retries`" or "the parameter `n` of `load`".
func (c *Checker) Assign(x *Operand, t *ir.Type, subject string) *Operand {
	return c.AssignDeclared(x, t, diag.Span{}, subject)
}

// AssignDeclared is Assign for a type that the program itself declares.
func (c *Checker) AssignDeclared(x *Operand, t *ir.Type, declared diag.Span, subject string) *Operand {
	x = c.AsValue(x)
	if x.IsInvalid() || t.Kind == Invalid.Kind {
		return NewInvalidOperand(x.Span)
	}
	x = c.applySpelling(x, t)
	if isText(t) && !c.checkSpelling(x) {
		return NewInvalidOperand(x.Span)
	}
	if x.Type == t {
		return x
	}
	if d := newMismatchReporter(c).reportMismatch(x, t, subject); d != nil {
		d.AddRelated(declared, "declared here")
		if x.IsOutput {
			d.AddRelated(x.TypeSpan, "the output is declared here")
		}
		return NewInvalidOperand(x.Span)
	}
	return c.convert(x, t)
}

// convert converts x, which must be assignable, to t.
func (c *Checker) convert(x *Operand, t *ir.Type) *Operand {
	if t.Optional {
		x = x.WithNilGuard()
	}
	result := x.WithSpan(x.Span)
	switch {
	case x.IsConstant && t.Kind == ir.KindAny:
		return x
	case x.IsConstant:
		result.Value, _ = c.convertValue(x.Value, t)
		if _, stillText := result.Value.(string); !stillText {
			result.Text = nil
			result.Interpolations = nil
			result.Literal = nil
		}
	case t.Kind == ir.KindTime && isText(x.Type):
		return c.derive(x.Span, t, func(code codeFormatter) string { return "date(" + code(x, true) + ")" }, x)
	}
	result.Type = t
	result.FreeText = x.FreeText && (canContainText(t) || !IsAssignable(x.Type, t) || x.Type.Contains(ir.KindAny))
	result.Secret = x.Secret || t.Contains(ir.KindSecret)
	return result
}

// mismatchReporter reports why an operand is not assignable to a type.
type mismatchReporter struct {
	checker *Checker
}

func newMismatchReporter(checker *Checker) mismatchReporter {
	return mismatchReporter{checker: checker}
}

// reportMismatch reports the innermost part of x that is not assignable to t. It returns nil if x is
// assignable.
func (mr mismatchReporter) reportMismatch(x *Operand, t *ir.Type, subject string) *diag.Diagnostic {
	reportFirstMismatch := func(parts []*Operand, t *ir.Type, subject string) *diag.Diagnostic {
		for _, part := range parts {
			if d := mr.reportMismatch(part, t, subject); d != nil {
				return d
			}
		}
		return nil
	}
	switch {
	case x.Elems != nil && x.Names == nil && t.Kind == ir.KindList, x.Names != nil && t.Kind == ir.KindMap:
		return reportFirstMismatch(x.Elems, t.Elem, "each element of "+subject)
	case x.Names != nil && t.Kind == ir.KindRecord:
		return mr.reportRecordMismatch(x, t, subject)
	case x.Alternatives != nil:
		return reportFirstMismatch(x.Alternatives, t, subject)
	case x.IsConstant:
		return mr.reportConstantMismatch(x, t, subject)
	case t.Contains(funcs.KindCode) && x.Type.Contains(ir.KindAny) && !x.Abstract:
		// No run-time value is code, so the check that `any` defers would always fail.
	case IsAssignable(x.Type, t), t.Kind == ir.KindTime && x.Text != nil:
		return nil
	}
	d := mr.checker.Errorf(x.Span, "type-mismatch", "%s takes %s, but this is %s", subject, Describe(t), Describe(x.Type))
	switch {
	case x.Type.Optional && IsAssignable(x.Type.NotNil(), t):
		d.Helpf("it may be nil: give a default with `??`")
	case isMapping(x.Type) && t.Kind == ir.KindRecord:
		f := findUnassignableField(x.Type, t)
		d.Helpf("it needs the field `%s: %s`", f.Name, f.Type)
	case x.Type.Kind == ir.KindList && IsAssignable(x.Type.Elem, t):
		d.Helpf("to run a task once for each element, write `each` before the argument")
	default:
		addConversionHelp(d, x.Type, t)
	}
	return d
}

func addConversionHelp(d *diag.Diagnostic, from, to *ir.Type) {
	switch {
	case to.Kind == funcs.KindCode:
		d.Helpf("write `sql(\"…\")` for a fragment, or `ident(…)` for a name")
	case isNumber(to) && (isText(from) || isNumber(from)):
		d.Helpf("convert it with `%s(…)`", to.Kind)
	case to.Kind == ir.KindString && (isNumber(from) || from.Kind == ir.KindTime || from.Kind == ir.KindBool):
		d.Helpf("convert it with `string(…)`, or put it in an interpolation")
	case to.Kind == ir.KindTime && isText(from):
		d.Helpf("read it with `date(…)`")
	case to.Kind == ir.KindList && IsAssignable(from, to.Elem):
		d.Helpf("put it in a list").ProposeFix("[" + d.Span.Text() + "]")
	}
}

func (mr mismatchReporter) reportRecordMismatch(x *Operand, t *ir.Type, subject string) *diag.Diagnostic {
	for i, name := range x.Names {
		index := slices.IndexFunc(t.Fields, func(f ir.Field) bool { return f.Name == name.Name })
		if index < 0 {
			mr.checker.Index.AddUnresolved(name.Span(), func() []symbols.Symbol { return newAccessChecker(mr.checker).fieldSymbols(t) })
			continue
		}
		f := &t.Fields[index]
		mr.checker.Index.Add(name.Span(), newAccessChecker(mr.checker).fieldSymbol(f))
		if d := mr.reportMismatch(x.Elems[i], f.Type, fmt.Sprintf("the field `%s` of %s", f.Name, subject)); d != nil {
			return d
		}
	}
	for _, f := range t.Fields {
		if x.Type.Field(f.Name) != nil || f.Type.Optional {
			continue
		}
		d := mr.checker.Errorf(x.Span, "missing-field", "%s needs the field `%s: %s`", subject, f.Name, f.Type)
		for _, name := range x.Names {
			if t.Field(name.Name) == nil && diag.FindClosest(name.Name, []string{f.Name}) != "" {
				d.Helpf("is `%s` meant to be `%s`?", name.Name, f.Name).Fix = &diag.Fix{Span: name.Span(), Text: ir.QuoteName(f.Name)}
			}
		}
		return d
	}
	return nil
}

func (mr mismatchReporter) reportConstantMismatch(x *Operand, t *ir.Type, subject string) *diag.Diagnostic {
	_, err := mr.checker.convertValue(x.Value, t)
	if err == nil {
		return nil
	}
	actualType := mr.checker.TypeOf(x.Value)
	text, isString := x.Value.(string)
	switch {
	case t.Kind == ir.KindEnum && isString:
		return mr.reportUnknownChoice(x, t, subject+" cannot be")
	case t.Kind == ir.KindDuration && isNumber(actualType):
		d := mr.checker.Errorf(x.Span, "bare-duration", "%s takes a duration, and a bare number has no unit", subject).Helpf("write %vs for seconds", x.Value)
		if strings.Trim(x.Span.Text(), "0123456789.") == "" {
			d.SetSafeFix(x.Span.Text() + "s")
		}
		return d
	case isString && (t.Kind == ir.KindTime || t.Kind == ir.KindDuration), actualType.Kind == t.Kind, isMapping(actualType) && isMapping(t):
		return mr.checker.Errorf(x.Span, "type-mismatch", "%s takes %s: %v", subject, Describe(t), err)
	}
	d := mr.checker.Errorf(x.Span, "type-mismatch", "%s takes %s, but this is %s", subject, Describe(t), Describe(actualType))
	switch _, err := value.Parse(text, t, nil); {
	case isString && x.Literal != nil && x.Literal.Span() == x.Span && !t.Contains(ir.KindTime) && t.Elem == nil && err == nil:
		d.Helpf("remove the quotes").ProposeFix(text)
	case t.Kind == ir.KindTime && actualType.Kind == ir.KindInt:
		d.Helpf("write a date in quotes, as in \"2026-03-01\"")
	case actualType.Kind == ir.KindList && IsAssignable(actualType.Elem, t):
		d.Helpf("to run a task once for each element, write `each` before the argument")
	case !isString || !isNumber(t):
		addConversionHelp(d, actualType, t)
	}
	return d
}

// reportUnknownChoice reports a constant string that is not in the enum t. prefix starts the message.
func (mr mismatchReporter) reportUnknownChoice(x *Operand, t *ir.Type, prefix string) *diag.Diagnostic {
	text := x.Value.(string)
	d := mr.checker.Errorf(x.Span, "unknown-choice", "%s %q", prefix, text)
	if !mr.checker.Suggest(d, text, func() []symbols.Symbol { return symbols.NewSymbols(symbols.Choice, t.Values...) }) {
		d.Helpf("it is %s", Describe(t.NotNil()))
	}
	return d
}
