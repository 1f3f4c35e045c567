package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/stdlib/eval"
)

// runActivator restores runs from the store, passes them to the scheduler, and handles their updates.
type runActivator struct {
	*shared
	failures *failureHook
}

// activateRun adds run to the scheduler. With onlyHooks, a queued run stays queued and executes only its hooks.
func (a *runActivator) activateRun(ctx context.Context, run *store.Run, onlyHooks bool) error {
	version, err := a.loadVersion(ctx, run.Version)
	if err != nil {
		return err
	}
	job := &scheduler.Job{Record: run}
	if job.Engine, err = scheduler.Restore(ctx, a.cfg.Store.Queries, run, version.plan, a.now()); err != nil {
		return err
	}
	var events store.Listing[store.Event]
	if run.Type == store.AssetRun || run.Partition != "" {
		if events, err = a.cfg.Store.ListEvents(ctx, store.EventFilter{ConsumedBy: run.ID, OldestFirst: true}); err != nil {
			return err
		}
	}
	if job.RunContext, err = a.buildRunContext(ctx, run, version, events.Items); err != nil {
		return a.failRun(ctx, run, err)
	}
	setDeadlineStart(job.Engine, run)
	if onlyHooks {
		job.Engine.Requeue()
	}
	if run.Status.Round > 0 {
		a.watches.fireWaiting(job)
	}
	a.loop.AddRun(ctx, job)
	return nil
}

func (a *runActivator) buildRunContext(ctx context.Context, run *store.Run, version *dagVersion, events []store.Event) (runContext scheduler.RunContext, err error) {
	_, givenParams, err := scheduler.LoadParams(ctx, a.cfg.Vault, run, version.Dag)
	if err != nil {
		return runContext, err
	}
	params, err := eval.Params(version.Dag, givenParams)
	runContext = scheduler.NewRunContext(version.Dag, version.table, run, params)
	if run.Partition != "" {
		slices.SortFunc(events, func(a, b store.Event) int {
			return cmp.Or(cmp.Compare(a.URI, b.URI), a.LogicalDate.Compare(b.LogicalDate), cmp.Compare(a.Partition, b.Partition))
		})
	}
	for _, e := range events {
		output, secrets, unsealErr := scheduler.Unseal(ctx, a.cfg.Vault, e.Output)
		asset, resolveErr := a.resolveEventAsset(ctx, &e)
		runContext.AddEvent(eval.Event{
			Asset: asset, Time: e.At, Partition: e.Partition, LogicalDate: e.LogicalDate,
			DagID: e.DagID, RunID: e.RunID, TaskID: e.Task, Output: output,
		}, secrets)
		err = errors.Join(err, unsealErr, resolveErr)
	}
	return runContext, err
}

// failRun fails a run whose inputs cannot be read, for example because their encryption key is missing.
func (a *runActivator) failRun(ctx context.Context, run *store.Run, cause error) error {
	a.cfg.Log.Error("cannot read the inputs of a run", "dag", run.DagID, "run", run.RunID, "error", cause)
	run.Status.State = engine.RunFailed
	run.Status.Done = true
	run.Status.Ended = a.now()
	note := "Its inputs cannot be read: " + cause.Error()
	// The dag's own hooks cannot run without the inputs.
	hookWrites := a.failures.prepareRun(ctx, run, &engine.Failure{Index: engine.Unmapped, Error: note})
	defer a.failures.notifyRunsStored()
	defer a.notifyRunStored(run)
	return a.cfg.Store.Write(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.SetStatus(run.ID, run.Status), tx.SetNote(run.ID, note), hookWrites.apply(tx))
	})
}

// activateEditedRuns activates the running runs that a request has changed in the store.
func (a *runActivator) activateEditedRuns(ctx context.Context) error {
	edited := a.editedRunIDs
	a.editedRunIDs = nil
	for _, id := range edited {
		run, err := a.cfg.Store.GetLatestRun(ctx, store.RunFilter{ID: id})
		if err == nil && !run.Status.Done && run.Status.State != engine.RunQueued && a.loop.GetRun(run.Key()) == nil {
			err = a.activateRun(ctx, run, false)
		}
		if err != nil && !errors.Is(err, errcode.ErrNotFound) {
			return err
		}
	}
	return nil
}

// handleUpdate queues the work that follows from a commit of the scheduler that has changed job.
func (a *runActivator) handleUpdate(job *scheduler.Job, update scheduler.Update) {
	run := job.Record
	if update.Status != nil {
		run.Status = *update.Status
	}
	a.notifyWatchers(run, func(task string) bool {
		return task == "" && update.Status != nil ||
			slices.ContainsFunc(update.Changed, func(instance engine.Instance) bool { return instance.Task == task })
	})
	if a.pastBlocks.isBlocked(job) || isQueued(job) {
		a.enqueueDags(&a.dagsToStart, run.DagID) // It may now be idle and free its slot, or be able to start.
	}
	if isQueued(job) {
		a.queueDeadlineCheck(run.Key()) // Its hooks may have ended.
	}
	if !run.Status.Done {
		a.publishChange(getRunRef(run))
		return
	}
	a.deleteRunState(job)
	a.notifyChanged(getRunRef(run))
}
