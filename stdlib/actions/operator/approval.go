package operator

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"dagc/stdlib/action"
)

// The interval between two queries for an answer doubles from the minimum to the maximum, which is Airflow's.
const minAnswerInterval, maxAnswerInterval = 50 * time.Millisecond, 5 * time.Second

// maskQuestion masks the secrets in the text of question, which may be nil. It rejects a secret in any other field.
func maskQuestion(try *action.Try, question *action.Question) error {
	if question == nil {
		return nil
	}
	question.Text = try.Mask(question.Text)
	data, err := json.Marshal([]any{question.Choices, question.Params})
	if err == nil && try.ContainsSecret(string(data)) {
		return action.Fatal{Err: errors.New("the operator's `options` and `params` must not contain a secret")}
	}
	return err
}

// decodeQuestion returns the question that try waits for an answer to, or nil.
func decodeQuestion(try *action.Try) *action.Question {
	var state continuation
	_ = json.Unmarshal(try.Continuation, &state) // buildRequest reports the error.
	return state.Question
}

// queryAnswer asks question unless the try already has, and returns its JSON action.Answer, or nil if it is pending.
// hasTimeout is set if the wait ends even if nobody can answer.
func queryAnswer(ctx context.Context, try *action.Try, question action.Question, hasTimeout bool) (json.RawMessage, error) {
	answer, err := try.Runtime.Ask(ctx, question)
	switch {
	case hasTimeout && errors.Is(err, action.ErrNoApprover):
		return nil, nil
	case answer == nil:
		return nil, err
	}
	return json.Marshal(answer)
}

// awaitAnswer blocks until question is answered. It needs no Python process.
func awaitAnswer(ctx context.Context, try *action.Try, question action.Question) (json.RawMessage, error) {
	_, hasTimeout := ctx.Deadline()
	for interval := minAnswerInterval; ; interval = min(2*interval, maxAnswerInterval) {
		if answer, err := queryAnswer(ctx, try, question, hasTimeout); answer != nil || err != nil {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(interval):
		}
	}
}

// recheckAnswer replaces a timeout in input with the answer, if one has arrived since the last query.
func recheckAnswer(ctx context.Context, try *action.Try, input *request) error {
	question := input.Continuation.Question
	if question == nil || input.TriggerResult == nil || !input.TriggerResult.IsTimedOut {
		return nil
	}
	answer, err := queryAnswer(ctx, try, *question, true)
	if answer != nil {
		input.TriggerResult = &action.TriggerResult{Event: answer}
	}
	return err
}
