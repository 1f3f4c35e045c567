package service

import (
	"context"
	"slices"

	"dagc/runtime/errcode"
)

// findIterationTry returns the number of the latest try of task in the given iteration of its loop.
func (q LogQueries) findIterationTry(ctx context.Context, run *Run, task *Task, iteration int) (int, error) {
	if task.Iteration == iteration && !task.Started.IsZero() {
		return task.Tries, nil
	}
	tries, err := q.svc.store.ListTriesWithoutOutputs(ctx, run.Record.ID, task.Key())
	if err != nil {
		return 0, err
	}
	for _, try := range slices.Backward(tries) {
		if try.Iteration == iteration && iteration > 0 {
			return try.Try, nil
		}
	}
	return 0, errcode.New(errcode.ErrNotFound, "`%s` has no try in iteration %d", task.Key(), iteration)
}
