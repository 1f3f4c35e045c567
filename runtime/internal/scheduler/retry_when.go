package scheduler

import (
	"context"
	"fmt"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// applyRetryWhen sets report.IsRetryRejected if the task's `retry_when` is false for result. If the condition has no
// value, the task is retried and the report's message says why.
func applyRetryWhen(ctx context.Context, s *Scheduler, r *run, result *worker.Result, report *engine.Report) {
	if report.Outcome != engine.Errored && report.Outcome != engine.TimedOut {
		return
	}
	task := r.plan().Task(report.Key)
	instance, exists := r.Engine.Instance(report.Key)
	if !exists || task == nil || task.Retry.When == nil || instance.SpentTries >= task.Retry.Count {
		return
	}
	workload := worker.Workload{Task: task, Key: LogKey(r.Record, report.Key, report.Try)}
	if s.loadInputs(ctx, r, &instance, &workload) != nil {
		return // The try has failed for the same reason, and its message says so.
	}
	env, masker := workload.Scope()
	env.Context.Failure = &eval.Failure{
		TaskID: task.ID, Error: result.Message, LogTail: result.LogTail, Details: result.FailureDetails,
		LogURL: buildLogURL(env.Context.RunURL, report.Key, report.Try),
	}
	condition, err := env.Eval(*task.Retry.When)
	if err == nil {
		condition, err = value.Convert(condition, ir.BoolType, nil)
	}
	if err != nil {
		report.Message += masker.Merge(workload.RunMasker).String(fmt.Sprintf(" (`retry_when` is ignored: %v)", err))
		return
	}
	report.IsRetryRejected = condition == false
}
