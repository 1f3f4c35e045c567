package controller

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/stdlib/value"
)

// failureHook creates a run of the dag Config.FailureDagID for each failed run that has no on_failure of its own. That
// run is committed with the failure, so a crash can neither lose nor duplicate it.
type failureHook struct {
	*shared
	// pendingRuns contains the runs that the next commit creates.
	pendingRuns []*store.Run
	// lastLogicalDate keeps the logical dates of the runs of one commit distinct.
	lastLogicalDate time.Time
}

// checkDag logs an error if the hook's dag cannot be triggered.
func (f *failureHook) checkDag(ctx context.Context) {
	if f.cfg.FailureDagID == "" {
		return
	}
	if _, err := f.buildRun(ctx, &store.Run{}, &engine.Failure{}); err != nil {
		f.cfg.Log.Error("the on-failure dag cannot be triggered", "dag", f.cfg.FailureDagID, "error", err)
	}
}

// addRunIfFailed adds a run of the hook's dag to the next commit, if that commit fails job.
func (f *failureHook) addRunIfFailed(ctx context.Context, job *scheduler.Job) {
	if f.cfg.FailureDagID == "" {
		return
	}
	if failure := job.Engine.FindNewUnhandledFailure(job.Record.Status); failure != nil {
		f.loop.AddWrite(job, f.prepareRun(ctx, job.Record, failure).apply)
	}
}

// prepareRun returns the writes that create the hook's run for failure, if any. notifyRunsStored must follow their
// commit.
func (f *failureHook) prepareRun(ctx context.Context, failedRun *store.Run, failure *engine.Failure) writeBatch {
	if f.cfg.FailureDagID == "" || f.cfg.FailureDagID == failedRun.DagID {
		return nil
	}
	run, err := f.buildRun(ctx, failedRun, failure)
	if err != nil {
		f.cfg.Log.Error("the on-failure dag cannot be triggered", "dag", f.cfg.FailureDagID,
			"failed_dag", failedRun.DagID, "failed_run", failedRun.RunID, "error", err)
		return nil
	}
	f.pendingRuns = append(f.pendingRuns, run)
	return writeBatch{func(tx *store.Tx) error { return tx.CreateRun(ctx, run) }}
}

// buildRun returns a queued run whose params describe failure, as far as the dag declares them.
func (f *failureHook) buildRun(ctx context.Context, failedRun *store.Run, failure *engine.Failure) (*store.Run, error) {
	dag, version, err := f.findDeclaredDag(ctx, f.cfg.FailureDagID)
	if err != nil {
		return nil, err
	}
	if version.Schedule.Partition != nil {
		return nil, errors.New("it must not have partitions")
	}
	now := f.now()
	earliestDate := now.Truncate(time.Microsecond)
	if !earliestDate.After(f.lastLogicalDate) {
		earliestDate = f.lastLogicalDate.Add(time.Microsecond)
	}
	dates, err := f.findDatesForNow(ctx, version, earliestDate)
	if err != nil {
		return nil, err
	}
	f.lastLogicalDate = dates.LogicalDate
	dates.RunAfter = now
	run := newQueuedRun(store.Run{TriggeredBy: failedRun.DagID + "/" + failedRun.RunID}, store.ManualRun, dates, now)
	run.RunID = fmt.Sprintf("on_failure__%s__%d", dates.LogicalDate.UTC().Format("2006-01-02T15:04:05.000000Z"), failedRun.ID)

	runURL, logURL := scheduler.BuildFailureURLs(f.cfg.PublicURL, failedRun, failure)
	details := map[string]string{
		"dag_id": failedRun.DagID, "run_id": failedRun.RunID, "task_id": failure.Task, "error": failure.Error,
		"run_url": runURL, "log_url": logURL,
	}
	params := map[string]value.Value{}
	for _, param := range version.Params {
		if text, isDetail := details[param.Name]; isDetail {
			params[param.Name] = text
		}
	}
	return run, f.pinRun(ctx, run, dag, version, params)
}

// notifyRunsStored lets the runs that a commit has created start.
func (f *failureHook) notifyRunsStored() {
	for _, run := range f.pendingRuns {
		f.notifyRunStored(run)
	}
	f.pendingRuns = nil
}
