package worker

import (
	"fmt"

	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// evaluateCallback implements action.Try.EvaluateCallback.
func (in *inputs) evaluateCallback(key string, reply value.Value) (value.Value, error) {
	result, err := in.env.Bind(eval.ReplyVariable, reply).Eval(in.workload.Task.Fields[key])
	if err != nil {
		return nil, fmt.Errorf("`%s`: %w", key, err)
	}
	return result, nil
}

// collectCallbackInputs returns what the task's callback keys read. Their fields contain only their source.
func (in *inputs) collectCallbackInputs() (values []value.Value) {
	for _, key := range in.action.Keys {
		if x, isSet := in.workload.Task.Fields[key.Name]; isSet && key.Form == action.Callback {
			values = append(values, in.env.CollectInputs(x))
		}
	}
	return values
}
