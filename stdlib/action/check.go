package action

import (
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// CallSite is the compile-time information about a task's use of an action.
type CallSite struct {
	Role ir.Role
	// Output is the declared type of the result, or nil.
	Output *ir.Type
	// Params names the task's parameters.
	Params []string
	// Keys holds the keys that the task sets, directly or through defaults.
	Keys map[string]*Operand
}

// Operand is the compile-time information about a value.
type Operand struct {
	Type *ir.Type
	// IsConstant is set if the value is a compile-time constant, stored in Value.
	IsConstant bool
	Value      value.Value
	// FreeText is set if the value may contain untrusted run-time text: a string param, output, variable or
	// secret, or a value derived from one. It is false for numbers, enums, dates, constants and the result of
	// quote().
	FreeText bool
	// Quoted is set if the value is the result of quote(), which one nested shell parses as a literal word.
	Quoted bool
	// Secret is set if the value is derived from a secret.
	Secret bool
	// Text and Interpolations are set for a string literal, as in value.Template, and for every Script and
	// URLTemplate key.
	Text           []string
	Interpolations []*Operand
	// Elems is set for a list literal.
	Elems []*Operand
	// Entries is set for a record literal.
	Entries map[string]*Operand
}

// Problem is an error or warning that an action reports for a CallSite.
type Problem struct {
	// Code is a stable name such as "shell-syntax".
	Code    string
	Message string
	Help    string
	Warning bool
	// Operand is the invalid key value, interpolation or element. If it is nil, the problem is reported on the
	// task.
	Operand *Operand
	// Offset, if set, narrows the location to one byte of Operand's literal text.
	Offset *TextOffset
}

// TextOffset is the position of a byte in Operand.Text[Segment].
type TextOffset struct{ Segment, Byte int }
