package funcs

import (
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// FailError is the error of a call of fail(). Its text is the call's message.
type FailError string

func (e FailError) Error() string { return string(e) }

func newFailFunc() *Func {
	return newFunc("fail", "Fails the task with this message. It fits any type, as in `x ?? fail(\"no x\")` or `ok || fail(\"why\")`.",
		func(_ *Budget, args list) (value.Value, error) { return nil, FailError(args[0].(string)) },
		newSignature(ir.AnyType, newStringParam("message")))
}
