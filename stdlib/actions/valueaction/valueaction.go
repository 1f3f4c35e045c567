// Package valueaction implements the `value` action, whose result is the value of an expression.
package valueaction

import (
	"context"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// Value returns the `value` action.
func Value() *action.Action {
	return &action.Action{
		Keys: []action.Key{{
			Name: "value", Type: ir.AnyType,
			Doc: "Computes an expression, without starting a process.",
		}},
		OutputDoc:    "The value. Its type is inferred.",
		ReadyByValue: true,
		InScheduler:  true,
		Run: func(_ context.Context, try *action.Try) (value.Value, error) {
			return try.Fields["value"], nil
		},
	}
}
