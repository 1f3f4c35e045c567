package worker

import (
	"fmt"

	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// evaluateLoopCondition sets Result.Halt to the `repeat_until` of the task, if it is the gate of a loop that has one.
func (a *attempt) evaluateLoopCondition() error {
	loop := a.workload.Task.Loop
	if loop == nil || loop.Until == nil {
		return nil
	}
	condition, err := a.env.Bind(eval.OutputVariable, a.result.Output).Eval(*loop.Until)
	if err != nil {
		return fmt.Errorf("`repeat_until`: %w", err)
	}
	isTrue, isBool := condition.(bool)
	if !isBool {
		return fmt.Errorf("`repeat_until` must be a bool, but is %s", value.KindName(condition))
	}
	a.result.Halt = isTrue
	return nil
}
