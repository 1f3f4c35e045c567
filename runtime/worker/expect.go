package worker

import (
	"errors"
	"fmt"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// maxOperandBytes bounds each value in the message of a false condition.
const maxOperandBytes = 1 << 10

// checkExpectations returns an error that describes each condition of the task's `expect` that output violates.
func (a *attempt) checkExpectations(output value.Value) error {
	var messages []string
	for _, condition := range a.workload.Task.Expect {
		if err := a.checkCondition(a.env.Bind(eval.OutputVariable, output), condition); err != nil {
			messages = append(messages, err.Error())
		}
	}
	if messages == nil {
		return nil
	}
	return errors.New("`expect`: " + strings.Join(messages, "; "))
}

func (a *attempt) checkCondition(env *eval.Env, condition ir.Expr) error {
	result, err := env.Eval(condition)
	if err != nil {
		return err
	}
	isTrue, isBool := result.(bool)
	if !isBool {
		return fmt.Errorf("a condition must be a bool, but one is %s", value.KindName(result))
	}
	if isTrue {
		return nil
	}
	source, operands := env.ExplainFalse(condition)
	clauses := []string{fmt.Sprintf("`%s` is false", source)}
	for _, operand := range operands {
		// Literal parenthesizes a negative number.
		literal := eval.Literal(a.abbreviateValue(operand.Value))
		if strings.HasPrefix(literal, "(-") {
			literal = strings.Trim(literal, "()")
		}
		if operand.Source != source {
			clauses = append(clauses, fmt.Sprintf("`%s` is %s", operand.Source, truncateText(literal, maxOperandBytes)))
		}
	}
	return errors.New(strings.Join(clauses, ", "))
}
