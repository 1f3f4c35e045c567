package executor

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"dagc/runtime/internal/mask"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

var (
	// codeInJSON matches an expression's code in the JSON of a task.
	codeInJSON = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"code":("(?:[^"\\]|\\.)*")`) })
	// inputUse matches `params` or `each`, with the name or the index that follows if there is one.
	inputUse = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(?:params(?:\.[\pL\pN_]+)?|each(?:\[\d+\])?)`) })
)

// collectExpressions returns all the expressions that a worker evaluates for a task.
func collectExpressions(task ir.Task) string {
	task.Hooks = nil
	task.Map = nil
	text, _ := json.Marshal(&task) // It cannot fail: the store has already marshalled the task.
	var expressions []string
	for _, match := range codeInJSON().FindAllSubmatch(text, -1) {
		var code string
		_ = json.Unmarshal(match[1], &code) // It is a JSON string.
		expressions = append(expressions, code)
	}
	return strings.Join(expressions, "\n")
}

// removeUnreadSecrets returns w without the params, asset events, elements and outputs that contain a secret
// and that its task cannot read. Its Secrets lists only the secrets that remain. The vault's values are
// already limited to Task.Needs.
func removeUnreadSecrets(w worker.Workload, taskAction *action.Action) *worker.Workload {
	if len(w.Secrets) == 0 {
		return &w
	}
	env, code, masker := &w.Env, collectExpressions(*w.Task), mask.New(w.Secrets...)
	uses := inputUse().FindAllString(code, -1)
	shouldOmit := func(variable, selector string, v value.Value) bool {
		return !slices.Contains(uses, variable) && !slices.Contains(uses, variable+selector) && len(masker.FindSecrets(v)) > 0
	}
	if !taskAction.MayReadContext(w.Task) {
		env.Context.Params = maps.Clone(env.Context.Params)
		maps.DeleteFunc(env.Context.Params, func(name string, v value.Value) bool { return shouldOmit("params", "."+name, v) })
		if !w.Task.Needs.Events {
			env.Context.Events = nil
		}
	}
	env.Each = slices.Clone(env.Each)
	env.Tasks = maps.Clone(env.Tasks)
	for i, element := range env.Each {
		if shouldOmit("each", "["+strconv.Itoa(i)+"]", element) {
			env.Each[i] = nil
		}
	}
	sentValues := []value.Value{env.Context.Params, env.Each, env.PreviousOutput, env.PreviousResult}
	for id, upstream := range env.Tasks {
		name := "task(" + eval.Literal(id) + ")"
		if stateUseCount := strings.Count(code, name+".state"); stateUseCount > 0 && stateUseCount == strings.Count(code, name) {
			upstream.Output = nil
			env.Tasks[id] = upstream
		}
		sentValues = append(sentValues, upstream.Output)
	}
	for _, event := range env.Context.Events {
		output, _ := value.FromJSON(event.Output) // An event without an output has no secret.
		sentValues = append(sentValues, output)
	}
	w.Secrets = masker.FindSecrets(sentValues)
	return &w
}
