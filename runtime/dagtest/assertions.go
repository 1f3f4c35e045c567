package dagtest

import (
	"context"
	"fmt"
	"strings"

	"dagc/runtime/engine"
	"dagc/runtime/internal/mask"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// maxFailedTasks limits Result.Failed, which could otherwise list every element of a mapping.
const maxFailedTasks = 5

// evaluateAssertions checks that the run matched the test's setup, and then checks the assertions.
func (t *testExecutor) evaluateAssertions(ctx context.Context) (Result, error) {
	t.checkMappings()
	status := t.job.Engine.Status()
	if !status.Done {
		t.failures = append(t.failures, t.newNonTerminationFailure())
	}
	if len(t.failures) == 0 {
		t.checkElements()
	}
	if len(t.failures) > 0 {
		return Result{Failures: t.failures}, nil
	}
	t.checkFails()
	for _, assert := range t.test.Asserts {
		if err := t.checkAssertion(ctx, assert); err != nil {
			return Result{}, err
		}
	}
	if len(t.test.Asserts) == 0 && status.State != engine.RunSuccess {
		t.failures = append(t.failures, Failure{
			Span: t.test.Span, Message: "the run failed, and a test without an `assert` expects it to succeed",
			Help: "if it is meant to fail, add `assert run_state == \"failed\"`",
		})
	}
	if len(t.failures) == 0 {
		return Result{}, nil
	}
	return Result{Failures: t.failures, Failed: t.listFailedTasks()}, nil
}

// checkElements reports each `fail` or `mock` of a map index that the run did not have, which would
// otherwise let the test pass vacuously.
func (t *testExecutor) checkElements() {
	check := func(verb, task string, element int) {
		if _, exists := t.job.Engine.Instance(engine.Key{Task: task, Index: element}); element != ir.EveryElement && !exists {
			t.addTaskFailure(task, Failure{Message: fmt.Sprintf("`%s` names `%s[%d]`, and the run had no such element", verb, task, element), Help: "elements count from 0"})
		}
	}
	for _, fail := range t.test.Fails {
		check("fail", fail.Task, fail.Element)
	}
	for _, mock := range t.test.Mocks {
		check("mock", mock.Task, mock.Element)
	}
}

// checkFails reports each `fail` of a task that did not run, if another task failed without injection. That
// failure could be mistaken for the one under test.
func (t *testExecutor) checkFails() {
	if len(t.listFailedTasks()) == 0 {
		return
	}
	for _, fail := range t.test.Fails {
		if t.buildTaskResult(fail.Task, new([]string)).Tries == 0 {
			t.addTaskFailure(fail.Task, Failure{Message: fmt.Sprintf("`%s` is told to fail but never ran, and another task failed by itself", fail.Task)})
		}
	}
}

func (t *testExecutor) newNonTerminationFailure() Failure {
	failure := Failure{Span: t.test.Span, Message: "the run never ends"}
	for instance := range t.job.Engine.Instances() {
		if !instance.State.IsTerminal() && instance.State != engine.None {
			failure.Message += fmt.Sprintf(": `%s` is still %s", instance.Key, instance.State)
			break
		}
	}
	return failure
}

func (t *testExecutor) listFailedTasks() (failed []FailedTask) {
	for instance := range t.job.Engine.Instances() {
		if instance.State == engine.Failed && instance.Message != injectedFailureMessage && len(failed) < maxFailedTasks {
			failed = append(failed, FailedTask{instance.String(), instance.Message, t.latestResults[instance.Key].LogTail})
		}
	}
	return failed
}

// checkAssertion adds a failure for the first part of an assertion that does not hold.
func (t *testExecutor) checkAssertion(ctx context.Context, assert ir.Assert) error {
	workload := worker.Workload{Task: &ir.Task{}}
	if err := t.job.RunContext.Supply(ctx, t.fixtures, assert.Needs, t.now, &workload); err != nil {
		return err
	}
	workload.Env.Context.RunState = string(t.job.Engine.Status().State)
	workload.Env.Tasks = map[string]eval.Result{}
	for _, id := range assert.Needs.Tasks {
		workload.Env.Tasks[id] = t.buildTaskResult(id, &workload.Secrets)
	}
	env, masker := workload.Scope()
	for _, check := range assert.Checks {
		if missingIDs := t.findUnmockedTasks(assert.Needs, check.Condition); len(missingIDs) > 0 {
			for _, id := range missingIDs {
				t.reportMissingMock(id, "an assertion needs the output of")
			}
			return nil
		}
		conditionValue, err := env.Eval(check.Condition)
		if conditionValue == true {
			continue
		}
		text := strings.Join(strings.Fields(check.Text), " ")
		failure := Failure{Span: assert.Span, Message: fmt.Sprintf("`%s` is false", text)}
		if err != nil {
			failure.Message = fmt.Sprintf("`%s` has no value: %s", text, masker.String(err.Error()))
		}
		for _, operand := range check.Sides {
			if v, err := env.Eval(operand.Value); err == nil {
				failure.Values = append(failure.Values, Operand{operand.Text, eval.Literal(masker.MaskValue(v))})
			}
		}
		if len(check.Sides) == 0 && err == nil {
			failure.Reads = evaluateReferences(check.Condition, assert.Needs, &env, masker)
		}
		t.failures = append(t.failures, failure)
		break
	}
	return nil
}

// evaluateReferences returns the results that a condition reads, with their values.
func evaluateReferences(condition ir.Expr, needs ir.Needs, env *eval.Env, masker *mask.Masker) (operands []Operand) {
	references := []string{"run_state"}
	for _, id := range needs.Tasks {
		for _, member := range []string{"state", "output", "tries", "rendered"} {
			references = append(references, formatReference(id, member))
		}
	}
	for _, code := range references {
		if !containsCode(condition, code) {
			continue
		}
		x := ir.Expr{Code: code}
		if v, err := env.Eval(x); err == nil {
			operands = append(operands, Operand{strings.Trim(eval.FormatUnevaluated(x), "{ }"), eval.Literal(masker.MaskValue(v))})
		}
	}
	return operands
}

// buildTaskResult returns the result of task id as an assertion reads it, and appends the secrets in its
// output to secrets.
func (t *testExecutor) buildTaskResult(id string, secrets *[]string) eval.Result {
	run := t.job.Engine
	result := eval.Result{State: string(run.TaskState(id))}
	outputs, renderings := []value.Value{}, []value.Value{}
	add := func(instance engine.Instance) {
		latestResult := t.latestResults[instance.Key]
		result.Tries += instance.Try
		renderings = append(renderings, renderingToValue(latestResult.Rendering))
		if instance.State == engine.Success {
			outputs = append(outputs, latestResult.Output)
			*secrets = append(*secrets, latestResult.Secrets...)
		}
	}
	if _, mapped := run.Plan().Mapping(id); mapped {
		for instance := range run.Elements(id) {
			if instance.Index != engine.Unmapped {
				add(instance)
			}
		}
		result.Output = outputs
		result.Rendered = renderings
		return result
	}
	instance, _ := run.Instance(engine.Key{Task: id, Index: engine.Unmapped})
	add(instance)
	result.Rendered = renderings[0]
	if len(outputs) > 0 {
		result.Output = outputs[0]
	}
	return result
}

// renderingToValue returns the text of each of a task's keys, and under `args` that of each parameter.
func renderingToValue(r worker.Rendering) value.Value {
	toMap := func(list []worker.Rendered) map[string]value.Value {
		entries := map[string]value.Value{}
		for _, entry := range list {
			entries[entry.Name] = entry.Text
		}
		return entries
	}
	keys := toMap(r.Fields)
	if len(r.Args) > 0 {
		keys["args"] = toMap(r.Args)
	}
	if r.Label != "" {
		keys["label"] = r.Label
	}
	return keys
}
