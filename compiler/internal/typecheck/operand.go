package typecheck

import (
	"slices"
	"strconv"

	"dagc/compiler/internal/datafile"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// maxSize limits the size of one expression after every `let` in it is inlined.
const maxSize = ir.MaxSourceBytes

// Operand is a checked expression. Operands are shared, so a change goes to a copy.
type Operand struct {
	Span diag.Span
	Type *ir.Type
	// TypeSpan is where Type was declared, if it was.
	TypeSpan diag.Span
	// Entity is set for something that is more than a value, such as a task.
	Entity Entity

	// IsConstant is set if Value is the operand's value, at compile time.
	IsConstant bool
	Value      value.Value
	// Abstract is set if the operand depends on a parameter of a template that is checked without a call, and so
	// may be constant in a call.
	Abstract bool
	// FreeText, Quoted and Secret are as in action.Operand.
	FreeText, Quoted, Secret bool
	// IsOutput is set if the operand is just the output of the task in Reads[0].
	IsOutput bool
	// SQL is set if it may be the result of sql() or ident().
	SQL   bool
	Reads []Read

	// Text and Interpolations are set for a string that was written as a literal, and
	// Literal is where.
	Text           []string
	Interpolations []*Operand
	Literal        *lang.String
	// Elems is set for a written list or record, and Names for a record.
	Elems []*Operand
	Names []*lang.Ident
	// Alternatives lists the operands that this one may evaluate to, as in `c ? a : b`.
	Alternatives []*Operand
	// Spelling is the source text of the YAML numbers in the operand, or nil.
	Spelling *datafile.Spelling

	// unspelled is the operand that an interpolation had before its numbers were replaced by their spelling.
	unspelled *Operand
	code      string
	// compound is set if code needs parentheses to be an operand.
	compound bool
	runTime  bool
	// binderDepth is the depth of the outermost `#` that it depends on, or zero.
	binderDepth int
	size, depth int
	// ifTrue and ifFalse hold the code of what a condition proves not to be nil.
	ifTrue, ifFalse []string
}

// Entity is the referent of a name that is not a plain value, such as a task or a module.
type Entity interface {
	// Value returns what the entity returns where a value is needed.
	Value(c *Checker, index diag.Span) *Operand
	// Member returns one of the entity's members, or nil to leave the name to its Value.
	Member(c *Checker, name *lang.Ident, fullSpan diag.Span) *Operand
}

// ReadKind is a kind of thing that expressions read of a run.
type ReadKind uint8

// The kinds of read that a task must declare, or that are valid only in some contexts.
const (
	ReadOutput ReadKind = iota + 1
	ReadState
	ReadVar
	ReadSecret
	ReadConn
	// ReadContext is of the name in Read.Name.
	ReadContext
)

// Read is one thing that an expression reads.
type Read struct {
	Kind ReadKind
	// Name is the id of a task, or the name of anything else.
	Name string
	Span diag.Span
	// Reference is set if it was written `task.output` or `task.state`, and not
	// as the task itself.
	Reference bool
	// ReadsAllElements is set if it reads all the elements of a mapped task.
	ReadsAllElements bool
	// Guarded is set if the expression handles a nil value.
	Guarded bool
}

// NewInvalidOperand returns the operand of an expression whose error has been reported.
func NewInvalidOperand(span diag.Span) *Operand {
	return &Operand{Span: span, Type: Invalid, code: "nil"}
}

// NewEntityOperand returns the operand for entity.
func NewEntityOperand(entity Entity, span diag.Span) *Operand {
	return &Operand{Span: span, Type: ir.AnyType, Entity: entity}
}

// NewRunTimeOperand returns the operand for code that evaluates to a t at run time. Any text in it is
// untrusted.
func NewRunTimeOperand(code string, t *ir.Type, span diag.Span, reads ...Read) *Operand {
	return &Operand{
		Span: span, Type: t, code: code, size: len(code), runTime: true, Reads: reads,
		FreeText: canContainText(t), Secret: t.Contains(ir.KindSecret),
	}
}

// Constant returns the operand for a compile-time value.
func (s *Session) Constant(v value.Value, span diag.Span) *Operand {
	text, _ := v.(string)
	return &Operand{Span: span, Type: s.TypeOf(v), IsConstant: true, Value: v, size: 1 + len(text)}
}

// IsInvalid reports whether x has an error.
func (x *Operand) IsInvalid() bool { return x.Type.Kind == Invalid.Kind }

// WithSpan returns a copy of x located at span.
func (x *Operand) WithSpan(span diag.Span) *Operand {
	moved := *x
	moved.Span = span
	return &moved
}

// WithCode returns a copy of x that is read through code, a run-time variable bound to its value.
func (x *Operand) WithCode(code string) *Operand {
	if x.IsConstant || x.IsInvalid() {
		return x
	}
	named := *x
	named.code = code
	named.size = len(code)
	named.compound = false
	named.IsOutput = false
	named.Reads = nil
	named.ifTrue = nil
	named.ifFalse = nil
	return &named
}

// WithNilGuard returns a copy of x whose reads are marked as handling nil.
func (x *Operand) WithNilGuard() *Operand {
	guarded := *x
	guarded.Reads = slices.Clone(x.Reads)
	for i := range guarded.Reads {
		guarded.Reads[i].Guarded = true
	}
	return &guarded
}

// Code returns x in the IR's canonical layout.
func (x *Operand) Code() string {
	if x.IsConstant {
		return eval.Literal(x.Value)
	}
	return x.code
}

// Lower returns x for the IR.
func (x *Operand) Lower() ir.Expr {
	if x.IsConstant {
		return eval.ConstExpr(x.Value)
	}
	return ir.Expr{Code: x.code}
}

// ToActionOperand converts x for an action's Check, and maps each part of the result to its origin in
// sourceOperands.
func (x *Operand) ToActionOperand(sourceOperands map[*action.Operand]*Operand) *action.Operand {
	converted := &action.Operand{
		Type: x.Type, IsConstant: x.IsConstant, Value: x.Value, Text: x.Text,
		FreeText: x.FreeText && !x.Abstract, Quoted: x.Quoted, Secret: x.Secret,
	}
	sourceOperands[converted] = x
	for _, interpolation := range x.Interpolations {
		converted.Interpolations = append(converted.Interpolations, interpolation.ToActionOperand(sourceOperands))
	}
	if x.Type.Kind == ir.KindList {
		for _, elem := range x.Elems {
			converted.Elems = append(converted.Elems, elem.ToActionOperand(sourceOperands))
		}
	} else if len(x.Names) > 0 {
		converted.Entries = make(map[string]*action.Operand, len(x.Names))
		for i, name := range x.Names {
			converted.Entries[name.Name] = x.Elems[i].ToActionOperand(sourceOperands)
		}
	}
	return converted
}

// codeFormatter returns the code of x, parenthesized if necessary unless omitParens is set.
type codeFormatter func(x *Operand, omitParens bool) string

// derive returns the operand of type t whose code write generates from inputs. It is constant-folded if no
// input depends on run-time values.
func (c *Checker) derive(span diag.Span, t *ir.Type, write func(codeFormatter) string, inputs ...*Operand) *Operand {
	result := &Operand{Span: span, Type: t}
	for _, input := range inputs {
		if input.IsInvalid() {
			return NewInvalidOperand(span)
		}
		result.inherit(input)
	}
	result.FreeText = result.FreeText && canContainText(t)
	result.Secret = result.Secret && canContainText(t)
	result.SQL = result.SQL && t.Contains(funcs.KindCode)
	limit := maxSize
	if result.runTime {
		limit = ir.MaxOutputBytes
	}
	if result.size > limit {
		return c.Fail(span, "too-much-work", "this expression expands to more than %d MiB when its variables are inlined", limit>>20)
	}
	if !result.runTime && result.binderDepth == 0 && !t.Contains(funcs.KindCode) {
		return c.fold(result, write, inputs)
	}
	result.code = write(func(x *Operand, omitParens bool) string { return parenthesize(x, c.formatCode(x), omitParens) })
	result.size = len(result.code)
	c.ChargeWork(len(result.code)/16+len(result.Reads), span)
	return result
}

func (x *Operand) inherit(input *Operand) {
	x.runTime = x.runTime || input.runTime
	x.Abstract = x.Abstract || input.Abstract
	x.FreeText = x.FreeText || input.FreeText
	x.Secret = x.Secret || input.Secret
	x.SQL = x.SQL || input.SQL
	x.Reads = append(x.Reads, input.Reads...)
	x.size += input.size
	if input.binderDepth > 0 && (x.binderDepth == 0 || input.binderDepth < x.binderDepth) {
		x.binderDepth = input.binderDepth
	}
}

func parenthesize(x *Operand, code string, omitParens bool) string {
	if x.compound && !x.IsConstant && !omitParens {
		return "(" + code + ")"
	}
	return code
}

// fold evaluates out. Constants are passed to the evaluator as they are, since
// writing out a large one for each use would be quadratic.
func (c *Checker) fold(result *Operand, write func(codeFormatter) string, inputs []*Operand) *Operand {
	env := eval.Env{Args: map[string]value.Value{}, Manifests: c.Manifests}
	code := write(func(x *Operand, omitParens bool) string {
		if !x.IsConstant {
			return parenthesize(x, x.code, omitParens)
		}
		name := "_" + strconv.Itoa(len(env.Args))
		env.Args[name] = x.Value
		return "args." + name
	})
	if result.Type.Kind == ir.KindTime || slices.ContainsFunc(inputs, func(x *Operand) bool { return !x.IsConstant || x.Type.Kind == ir.KindTime }) {
		env.Context.Timezone = c.Location().String()
	}
	v, err := c.evaluateCode(&env, code)
	if err != nil {
		return c.Fail(result.Span, "bad-value", "%s", formatFoldError(err))
	}
	folded := c.Constant(v, result.Span)
	if list, ok := v.([]value.Value); ok {
		folded.size = len(list)
	}
	c.ChargeWork(10+folded.size/16, result.Span)
	return folded
}
