package localrun

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/runtime/worker"
)

// runOwner is this process, as the owner of the run that it is about to execute.
type runOwner struct {
	name   string
	worker *worker.Worker
}

// stopLostAttempts stops the remaining processes of lost, the attempts that a dead owner had started.
func (d *runOwner) stopLostAttempts(ctx context.Context, record *store.Run, lost []engine.Attempt) error {
	var group errgroup.Group
	for _, attempt := range lost {
		group.Go(func() error { return d.worker.StopLost(ctx, scheduler.LogKey(record, attempt.Key, attempt.Try)) })
	}
	return group.Wait()
}

// claimRun makes owner the owner of the latest run that matches filter. It returns errcode.ErrConflict if that run has
// a live owner, so only one of two concurrent claims succeeds. If owner is nil it only reads the run.
func (r *Runner) claimRun(ctx context.Context, filter store.RunFilter, owner *runOwner) (run *store.Run, err error) {
	if owner == nil {
		return r.Store.GetLatestRun(ctx, filter)
	}
	err = r.Store.Write(ctx, func(tx *store.Tx) error {
		if run, err = tx.GetLatestRun(ctx, filter); err != nil {
			return err
		}
		if r.Home.IsOwnerAlive(run.Owner) {
			pid, _, _ := strings.Cut(run.Owner, "-")
			return errcode.New(errcode.ErrConflict, "run %s of `%s` is still running in process %s", run.RunID, run.DagID, pid)
		}
		run.Owner = owner.name
		return tx.SetOwner(run.ID, owner.name)
	})
	return run, err
}

// stopOrphanedTasks stops the tasks left by crashed runs of the same file and dag, so that none runs concurrently with
// the tasks of run. Those runs stay resumable.
func (r *Runner) stopOrphanedTasks(ctx context.Context, run *store.Run, owner *runOwner) error {
	// This transaction only reads. Using the write connection saves a short run from opening a second one.
	var unfinishedRuns []store.Run
	err := r.Store.Write(ctx, func(tx *store.Tx) (err error) {
		unfinishedRuns, err = tx.ListRuns(ctx, store.RunFilter{DagID: run.DagID, Origin: run.Origin, Unfinished: true})
		return err
	})
	if err != nil {
		return err
	}
	for _, otherRun := range unfinishedRuns {
		// The tasks of a run without an owner have already been stopped.
		if otherRun.Owner == "" || r.Home.IsOwnerAlive(otherRun.Owner) {
			continue
		}
		if _, err := r.claimRun(ctx, store.RunFilter{ID: otherRun.ID}, owner); errors.Is(err, errcode.ErrConflict) {
			continue
		} else if err != nil {
			return err
		}
		runningInstances, err := r.Store.ListInstances(ctx, otherRun.ID, store.InstanceFilter{State: engine.Running})
		if err != nil {
			return err
		}
		lost := make([]engine.Attempt, len(runningInstances))
		for i := range runningInstances {
			lost[i] = runningInstances[i].Attempt()
		}
		if err := owner.stopLostAttempts(ctx, &otherRun, lost); err != nil {
			return err
		}
		if err := r.Store.Write(ctx, func(tx *store.Tx) error { return tx.SetOwner(otherRun.ID, "") }); err != nil {
			return err
		}
	}
	return nil
}
