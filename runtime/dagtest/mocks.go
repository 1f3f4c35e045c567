package dagtest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

var errNotMocked = errors.New("the test lacks a mock")

// findMissingInputs returns the unmocked tasks whose output the attempt reads.
func (t *testExecutor) findMissingInputs(work *scheduler.Work) []string {
	task, key, plan := work.Task, work.Attempt.Key, t.job.Engine.Plan()
	if len(t.unmockedOutputs) == 0 {
		return nil
	}
	expressions := append(slices.Collect(maps.Values(task.Fields)), task.Expect...)
	for _, arg := range task.Args {
		expressions = append(expressions, arg.Value)
	}
	for _, x := range []*ir.Expr{task.When, task.Label, task.OutletPartition, task.Retry.When} {
		if x != nil {
			expressions = append(expressions, *x)
		}
	}
	if task.Loop != nil && task.Loop.Until != nil {
		expressions = append(expressions, *task.Loop.Until)
	}
	mapping, mapped := plan.Mapping(key.Task)
	missingIDs := slices.DeleteFunc(t.findUnmockedTasks(task.Needs, expressions...), func(id string) bool {
		inputMapping, _ := plan.Mapping(id)
		return mapped && inputMapping.ID == mapping.ID && !t.unmockedOutputs[id][key.Index]
	})
	if mapped {
		missingIDs = append(missingIDs, t.findUnmockedTasks(mapping.Map.Needs, mapping.Map.Each...)...)
	}
	return missingIDs
}

// findUnmockedTasks returns the tasks that lack an output that the expressions read.
func (t *testExecutor) findUnmockedTasks(needs ir.Needs, expressions ...ir.Expr) (ids []string) {
	for _, id := range needs.Tasks {
		if t.unmockedOutputs[id] != nil && slices.ContainsFunc(expressions, func(x ir.Expr) bool { return containsCode(x, formatReference(id, "output")) }) {
			ids = append(ids, id)
		}
	}
	return ids
}

// formatReference returns how compiled code reads a member of a task.
func formatReference(id, member string) string { return "task(" + strconv.Quote(id) + ")." + member }

func containsCode(x ir.Expr, code string) bool {
	return strings.Contains(x.Code, code) ||
		slices.ContainsFunc(x.Parts, func(part ir.Part) bool { return part.Interpolation != nil && containsCode(*part.Interpolation, code) })
}

// finishWithoutInputs returns the result of an attempt whose inputs are missing. It can still be skipped or
// fail.
func (t *testExecutor) finishWithoutInputs(work *scheduler.Work, missingIDs []string, fail *ir.Fail) worker.Result {
	for _, id := range missingIDs {
		delete(work.Env.Tasks, id)
	}
	preview, _ := t.stubWorker.DryRun(&work.Workload) // A rendering error is secondary to the missing mock.
	switch {
	case preview.Skipped:
		return worker.Result{Outcome: engine.WhenFalse}
	case fail != nil && work.Task.When == nil:
		return newInjectedResult(fail, preview.Rendering)
	}
	for _, id := range missingIDs {
		t.reportMissingMock(id, fmt.Sprintf("`%s` needs the output of", work.Task.ID))
	}
	return worker.Result{Outcome: engine.Fatal, Message: errNotMocked.Error()}
}

// checkMappings reports the mappings that could not be expanded because a mock is missing.
func (t *testExecutor) checkMappings() {
	for instance := range t.job.Engine.Instances() {
		if instance.Cause != engine.ByMapError && instance.Cause != engine.ByEmptyMap {
			continue
		}
		if mapping, mapped := t.job.Engine.Plan().Mapping(instance.Task); mapped {
			for _, id := range t.findUnmockedTasks(mapping.Map.Needs, mapping.Map.Each...) {
				t.reportMissingMock(id, fmt.Sprintf("`%s` is mapped over the output of", mapping.ID))
			}
		}
	}
}

func (t *testExecutor) reportMissingMock(id, reason string) {
	dag, name := t.test.Dag, id
	if slices.ContainsFunc(strings.Split(id, "."), func(part string) bool { return !ir.IsIdentifier(part) }) {
		name = "task(" + strconv.Quote(id) + ")"
	}
	task := dag.Task(id)
	example := formatExampleValue(task.Output)
	if task.Role == ir.RoleBranch && (task.Output == nil || task.Output.Kind != ir.KindEnum) {
		example = "nil"
		if i := slices.IndexFunc(dag.Tasks, func(child *ir.Task) bool { return slices.Contains(child.Upstream, id) }); i >= 0 {
			example = strconv.Quote(dag.Tasks[i].ID)
		}
		if task.Output != nil && task.Output.Kind == ir.KindList {
			example = "[" + example + "]"
		}
	}
	t.addTaskFailure(id, Failure{
		Message: fmt.Sprintf("%s `%s`, which is not mocked", reason, id),
		Help:    fmt.Sprintf("add `mock %s = %s`, or run it with `real %[1]s`", name, example),
	})
}

// formatExampleValue returns the source of an example value of type t.
func formatExampleValue(t *ir.Type) string {
	if t == nil {
		return "nil"
	}
	switch t.Kind {
	case ir.KindEnum:
		return strconv.Quote(t.Values[0])
	case ir.KindList:
		return "[" + formatExampleValue(t.Elem) + "]"
	case ir.KindMap:
		return `{"key": ` + formatExampleValue(t.Elem) + "}"
	case ir.KindRecord:
		fields := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = ir.QuoteName(field.Name) + ": " + formatExampleValue(field.Type)
		}
		return "{" + strings.Join(fields, ", ") + "}"
	case ir.KindInt:
		return "1"
	case ir.KindFloat:
		return "1.0"
	case ir.KindBool:
		return "true"
	case ir.KindTime:
		return strconv.Quote(defaultDate)
	case ir.KindDuration:
		return "1m"
	default:
		return `"text"`
	}
}
