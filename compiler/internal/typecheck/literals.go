package typecheck

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

var foldedNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(, in )?`[^`]*\\b_\\d+[^`]*` ?") })

// formatFoldError returns the message of a constant-folding error, without the generated names in its code.
func formatFoldError(err error) string { return foldedNamePattern().ReplaceAllString(err.Error(), "") }

// checkString checks a string.
func (c *Checker) checkString(e *lang.String) *Operand {
	for _, d := range e.Errors {
		reported := c.Errorf(d.Span, d.Code, "%s", d.Message)
		reported.Help = d.Help
		reported.Fix = d.Fix
	}
	interpolations := make([]*Operand, len(e.Exprs))
	for i, interpolation := range e.Exprs {
		x := c.Value(interpolation)
		interpolations[i] = x
		if x.Spelling != nil {
			interpolations[i] = c.SpellAsText(x).WithSpan(x.Span)
			interpolations[i].unspelled = x
		}
	}
	if len(e.Errors) > 0 {
		return NewInvalidOperand(e.Span())
	}
	result := c.buildString(e.Span(), e.Text, interpolations)
	result.Literal = e
	return result
}

// buildString returns the string operand for text and interpolations, which it stores separately.
func (c *Checker) buildString(span diag.Span, text []string, interpolations []*Operand) *Operand {
	result := c.foldText(span, text, interpolations)
	if result == nil {
		// An interpolation that is invalid as text may be valid in a query, so it is checked where the string is
		// used.
		inputs := append(slices.Clone(interpolations), &Operand{Type: ir.StringType, runTime: slices.ContainsFunc(interpolations, isNotText)})
		result = c.derive(span, ir.StringType, func(code codeFormatter) string { return "text(" + interleave(text, interpolations, code, false) + ")" }, inputs...)
		result.SQL = slices.ContainsFunc(interpolations, func(h *Operand) bool { return h.SQL })
		result.FreeText = result.FreeText || undoesQuote(text, interpolations)
	}
	result.Text = text
	result.Interpolations = interpolations
	return result
}

func isNotText(interpolation *Operand) bool {
	return interpolation.SQL || interpolation.IsConstant && interpolation.Value == nil
}

// foldText returns the constant that text and interpolations make, or nil if there is none.
func (c *Checker) foldText(span diag.Span, text []string, interpolations []*Operand) *Operand {
	if len(interpolations) == 0 {
		return c.Constant(text[0], span)
	}
	var builder strings.Builder
	for i, interpolation := range interpolations {
		if !interpolation.IsConstant || interpolation.Value == nil || builder.Len()+interpolation.size > maxSize {
			return nil
		}
		formatted, err := value.Text(interpolation.Value)
		if err != nil {
			return nil
		}
		builder.WriteString(text[i])
		builder.WriteString(formatted)
	}
	builder.WriteString(text[len(interpolations)])
	c.ChargeWork(builder.Len()/16, span)
	return c.Constant(builder.String(), span)
}

// interleave writes text and interpolations as arguments, leaving out empty text unless they must alternate.
func interleave(text []string, interpolations []*Operand, code codeFormatter, alternate bool) string {
	var args []string
	for i, segment := range text {
		if segment != "" || alternate {
			args = append(args, strconv.Quote(segment))
		}
		if i < len(interpolations) {
			args = append(args, code(interpolations[i], true))
		}
	}
	return strings.Join(args, ", ")
}

// CheckInterpolations reports the interpolations, at any depth of x, that cannot be converted to text. If
// inQuery is set, x itself is SQL, where nil is NULL and fragments are valid.
func (c *Checker) CheckInterpolations(x *Operand, inQuery bool) {
	c.ChargeWork(1, x.Span)
	for i, interpolation := range x.Interpolations {
		if interpolation.Spelling != nil && (!inQuery || isInSQLString(x.Text[:i+1])) {
			c.checkSpelling(interpolation)
		}
		switch {
		case inQuery:
		case interpolation.SQL && len(interpolation.Interpolations) == 0:
			c.Errorf(interpolation.Span, "type-mismatch", "`sql()` and `ident()` can only be interpolated into a query")
		case interpolation.Type == Nil || interpolation.IsConstant && interpolation.Value == nil:
			c.Errorf(interpolation.Span, "nil-in-hole", "this is nil, and an interpolation cannot be nil").Helpf("give a default, as in `%s ?? \"\"`", interpolation.Span.Text())
		case interpolation.Type.Optional && !interpolation.IsConstant:
			c.Errorf(interpolation.Span, "maybe-nil", "this may be nil, which fails the task").AsWarning().
				Helpf("give a default with `??`, or test it with `when = %s != nil`", interpolation.Span.Text())
		}
		c.CheckInterpolations(interpolation, false)
	}
	for _, parts := range [][]*Operand{x.Elems, x.Alternatives} {
		for _, part := range parts {
			c.CheckInterpolations(part, false)
		}
	}
}

// EntityList is a list literal that contains an entity, such as a list of tasks.
type EntityList []*Operand

// Value implements Entity.
func (b EntityList) Value(c *Checker, span diag.Span) *Operand {
	values := make([]*Operand, len(b))
	for i, elem := range b {
		values[i] = c.AsValue(elem)
	}
	return c.buildList(span, values)
}

// Member implements Entity.
func (EntityList) Member(*Checker, *lang.Ident, diag.Span) *Operand { return nil }

func (c *Checker) checkList(e *lang.List, check func(lang.Expr) *Operand) *Operand {
	elems := make([]*Operand, len(e.Elems))
	for i, elem := range e.Elems {
		elems[i] = check(elem)
	}
	if slices.ContainsFunc(elems, func(x *Operand) bool { return x.Entity != nil }) {
		entityList := NewEntityOperand(EntityList(elems), e.Span())
		for _, elem := range elems {
			entityList.size = entityList.size + elem.size + 1
			entityList.depth = max(entityList.depth, elem.depth+1)
		}
		if entityList.size > 2*ir.MaxTasks || entityList.depth > ir.MaxNesting {
			return c.Fail(e.Span(), "too-much-work", "this list expands to more than %d tasks or %d levels", ir.MaxTasks, ir.MaxNesting)
		}
		return entityList
	}
	return c.buildList(e.Span(), elems)
}

// sumConstantSizes returns the total size of the operands, if every one is a constant
// and together they are within the limit.
func sumConstantSizes(operands []*Operand) (size int, ok bool) {
	for _, x := range operands {
		size += x.size
		if !x.IsConstant || size > maxSize {
			return 0, false
		}
	}
	return size + 1, true
}

func (c *Checker) buildList(span diag.Span, elems []*Operand) *Operand {
	t := Never
	for _, elem := range elems {
		t = JoinTypes(t, elem.Type)
	}
	var result *Operand
	if size, ok := sumConstantSizes(elems); ok {
		values := make([]value.Value, len(elems))
		for i, elem := range elems {
			values[i] = elem.Value
		}
		result = &Operand{Span: span, Type: ir.ListOf(t), IsConstant: true, Value: values, size: size}
	} else {
		result = c.derive(span, ir.ListOf(t), func(code codeFormatter) string { return "[" + joinCode(elems, code) + "]" }, elems...)
	}
	result.Elems = elems
	result.Spelling = collectSpelling(result)
	return c.checkNesting(result)
}

// checkNesting rejects a value that `let`s have nested deeper than any type may be.
func (c *Checker) checkNesting(x *Operand) *Operand {
	for _, elem := range x.Elems {
		x.depth = max(x.depth, elem.depth+1)
	}
	if x.depth > ir.MaxNesting {
		return c.Fail(x.Span, "too-deep", "this value is nested more than %d levels deep", ir.MaxNesting)
	}
	x.Type = truncateType(x.Type)
	if x.Type.Contains(funcs.KindCode) && x.Type.Kind == ir.KindRecord {
		return c.Fail(x.Span, "type-mismatch", "code from `raw`, `ident` or `sql` can only be used in an interpolation")
	}
	return x
}

func joinCode(operands []*Operand, code codeFormatter) string {
	texts := make([]string, len(operands))
	for i, x := range operands {
		texts[i] = code(x, true)
	}
	return strings.Join(texts, ", ")
}

func (c *Checker) checkRecord(e *lang.Record) *Operand {
	var keys, values []*Operand
	for _, f := range e.Fields {
		var key *Operand
		if f.Name != nil {
			key = c.Constant(f.Name.Name, f.Name.Span())
		} else {
			key = c.Assign(c.Value(f.Key), ir.StringType, "a key")
		}
		keys = append(keys, key)
		values = append(values, c.Value(f.Value))
	}
	return c.buildRecord(e.Span(), keys, values)
}

func (c *Checker) buildRecord(span diag.Span, keys, values []*Operand) *Operand {
	var names []*lang.Ident
	fields := []ir.Field{}
	first := map[string]diag.Span{}
	for i, key := range keys {
		if name, ok := key.Value.(string); ok {
			if firstSpan, isDuplicate := first[name]; isDuplicate {
				c.Errorf(key.Span, "duplicate-name", "the field `%s` is given twice", name).AddRelated(firstSpan, "first given here")
			}
			first[name] = key.Span
			fields = append(fields, ir.Field{Name: name, Type: values[i].Type})
			names = append(names, lang.NewIdent(name, key.Span))
		}
	}
	t := ir.RecordOf(fields...)
	if len(fields) < len(values) {
		t = ir.MapOf(ElemType(c.buildList(span, values).Type))
		names = nil
	}
	for i, name := range names {
		c.FieldSpans[&t.Fields[i]] = name.Span()
	}
	inputs := slices.Concat(keys, values)
	var result *Operand
	if size, ok := sumConstantSizes(inputs); ok {
		entries := make(map[string]value.Value, len(values))
		for i, name := range names {
			entries[name.Name] = values[i].Value
		}
		result = &Operand{Span: span, Type: t, IsConstant: true, Value: entries, size: size}
	} else {
		result = c.derive(span, t, func(code codeFormatter) string {
			pairs := make([]string, len(keys))
			for i, key := range keys {
				pairs[i] = code(key, true)
				if !strings.HasPrefix(pairs[i], `"`) || !key.IsConstant {
					pairs[i] = "(" + pairs[i] + ")"
				}
				pairs[i] += ": " + code(values[i], true)
			}
			return "{" + strings.Join(pairs, ", ") + "}"
		}, inputs...)
	}
	if names != nil {
		result.Elems = values
		result.Names = names
		result.Spelling = collectSpelling(result)
	}
	return c.checkNesting(result)
}
