package request

import (
	"context"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
)

// BulkAction is a change that can be applied to each run of a selection.
type BulkAction string

// The bulk actions.
const (
	// BulkRetry clears the failed tasks among the selected ones and their descendants, and BulkClear all of them.
	BulkRetry       BulkAction = "retry"
	BulkClear       BulkAction = "clear"
	BulkMarkSuccess BulkAction = "mark-success"
	BulkMarkFailed  BulkAction = "mark-failed"
	// BulkCancel cancels the whole run, even if only some of its tasks are selected.
	BulkCancel BulkAction = "cancel"
)

// MaxBulkRuns is the maximum number of runs in one selection.
const MaxBulkRuns = 1000

// IsClear reports whether a makes tasks run again.
func (a BulkAction) IsClear() bool { return a == BulkRetry || a == BulkClear }

// BulkItem is the part of a bulk change that concerns one run. Each item is a separate request, with its own
// authorization, precondition and audit entry.
type BulkItem struct {
	Action BulkAction
	RunRef
	// Status is the run's status when it was selected.
	Status engine.Status
	// Tasks is empty for the whole run.
	Tasks []engine.Target
	// Latest is Clear.Latest.
	Latest bool
}

// Preview returns the task instances that Apply would clear or mark, and whether Apply would change the run.
func (b BulkItem) Preview(ctx context.Context, d Dispatcher) (affected []Instance, hasEffect bool, err error) {
	if b.Action == BulkCancel {
		return nil, b.Status.State != engine.RunSuccess && b.Status.State != engine.RunFailed, nil
	}
	affected, err = b.changeTasks(ctx, d, true, Precondition{})
	failsRun := b.Action == BulkMarkFailed && len(b.Tasks) == 0 && b.Status.State != engine.RunFailed
	return affected, err == nil && (len(affected) > 0 || failsRun), err
}

// Apply changes the run, unless it no longer meets expected.
func (b BulkItem) Apply(ctx context.Context, d Dispatcher, expected Precondition) (err error) {
	if b.Action == BulkCancel {
		_, err = Do(ctx, d, "", Cancel{RunRef: b.RunRef, Expected: expected})
	} else {
		_, err = b.changeTasks(ctx, d, false, expected)
	}
	return err
}

func (b BulkItem) changeTasks(ctx context.Context, d Dispatcher, dryRun bool, expected Precondition) ([]Instance, error) {
	mark := Mark{RunRef: b.RunRef, Tasks: b.Tasks, State: engine.Success, DryRun: dryRun, Expected: expected}
	switch b.Action {
	case BulkRetry, BulkClear:
		return Do(ctx, d, "", Clear{
			DagID: b.DagID, RunID: b.RunID, Tasks: b.Tasks, Downstream: len(b.Tasks) > 0,
			OnlyFailed: b.Action == BulkRetry, Latest: b.Latest, DryRun: dryRun, Expected: expected,
		})
	case BulkMarkFailed:
		mark.State = engine.Failed
		return Do(ctx, d, "", mark)
	case BulkMarkSuccess:
		return Do(ctx, d, "", mark)
	default:
		return nil, errcode.Invalid("action", "there is no action %q", b.Action)
	}
}
