// Package approval provides the action that waits for an operator to answer a question.
//
// It occupies no slot while it waits, and runs again when an answer arrives or `wait_timeout` expires.
package approval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/inscheduler"
	"dagc/stdlib/value"
)

// The default choices.
const approve, reject = "approve", "reject"

// Action returns the `approval` action.
func Action() *action.Action {
	return inscheduler.NewAction(action.Action{
		Keys: []action.Key{
			{Name: "approval", Type: ir.StringType, Required: true, Doc: "Asks an operator this question, and waits for the answer, without occupying a slot."},
			{Name: "choices", Type: ir.ListOf(ir.StringType), Doc: "The possible answers. Without them they are `approve`, and `reject`, which skips the task."},
			{Name: "wait_timeout", Type: ir.DurationType, Doc: "How long to wait before taking the default, or else failing. Without it, there is no timeout."},
			{Name: "default", Type: ir.StringType, Doc: "The answer once `wait_timeout` has passed."},
		},
		Output: ir.StringType, OutputDoc: "The answer.",
		Check: checkApproval, Run: runApproval, Simulate: simulateAnswer,
	})
}

func checkApproval(callSite action.CallSite) (problems []action.Problem) {
	report := func(operand *action.Operand, message string) {
		problems = append(problems, action.Problem{Code: "bad-approval", Message: message, Operand: operand})
	}
	choices, choicesOperand := []value.Value{approve, reject}, callSite.Keys["choices"]
	if choicesOperand != nil {
		choices, _ = choicesOperand.Value.([]value.Value)
		if choicesOperand.IsConstant && len(choices) == 0 {
			report(choicesOperand, "a question needs at least one choice")
		}
	}
	switch defaultOperand := callSite.Keys["default"]; {
	case defaultOperand == nil:
	case callSite.Keys["wait_timeout"] == nil:
		report(defaultOperand, "the default is taken once `wait_timeout` has passed, so set that too")
	case defaultOperand.IsConstant && (choicesOperand == nil || choicesOperand.IsConstant) && !slices.Contains(choices, defaultOperand.Value):
		report(defaultOperand, "the default must be one of the choices: "+value.Describe(choices))
	}
	return problems
}

func readChoices(try *action.Try) ([]string, error) {
	choices := []string{approve, reject}
	if try.Has("choices") {
		choices = try.Words("choices")
	}
	if len(choices) == 0 || try.ContainsSecret(strings.Join(choices, "\n")) || try.Has("default") && !slices.Contains(choices, try.String("default")) {
		return nil, action.Fatal{Err: fmt.Errorf("the choices %q must not be empty, contain a secret or lack the default", choices)}
	}
	return choices, nil
}

func runApproval(ctx context.Context, try *action.Try) (value.Value, error) {
	choices, err := readChoices(try)
	if err != nil {
		return nil, err
	}
	question := try.Mask(try.String("approval"))
	answer, err := try.CrossDag.Ask(ctx, action.Question{Text: question, Choices: choices})
	var deadline time.Time
	if try.Has("wait_timeout") {
		deadline = try.FirstPokeTime.Add(try.Duration("wait_timeout")).Truncate(time.Microsecond)
	}
	switch isExpired := !deadline.IsZero() && !try.Now.Before(deadline); {
	case err != nil && (deadline.IsZero() || !errors.Is(err, action.ErrNoApprover)):
		return nil, err
	case answer != nil:
	case !isExpired:
		return nil, action.Deferred{Reason: "an answer to: " + question, Until: deadline}
	case try.Has("default"):
		answer = &action.Answer{Choice: try.String("default"), By: "the default"}
	default:
		return nil, action.Fatal{Err: fmt.Errorf("no answer within the `wait_timeout` of %s", ir.Duration(try.Duration("wait_timeout")))}
	}
	fmt.Fprintf(try.Log, "%s answered %s\n", answer.By, answer.Choice)
	if err := checkRejection(try, *answer); err != nil {
		return nil, err
	}
	return answer.Choice, nil
}

// checkRejection returns an action.Skip if answer is the default `reject` choice, or else nil.
func checkRejection(try *action.Try, answer action.Answer) error {
	if !try.Has("choices") && answer.Choice == reject {
		return action.Skip{Reason: "rejected by " + answer.By}
	}
	return nil
}

func simulateAnswer(try *action.Try, mockOutput value.Value) error {
	choices, err := readChoices(try)
	choice, isAnswered := mockOutput.(string)
	switch {
	case err != nil || !isAnswered:
		return err
	case !slices.Contains(choices, choice):
		return fmt.Errorf("its mock %q is not one of the choices %q", choice, choices)
	}
	return checkRejection(try, action.Answer{Choice: choice, By: "the test"})
}
