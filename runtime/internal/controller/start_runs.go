package controller

import (
	"context"
	"errors"
	"math/bits"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
)

// capacityRunCount is the number of runs in progress beyond which more start only if a task could.
const capacityRunCount = 1024

// capacityDagCount is the least number of dags that those runs belong to, so that one large backlog blocks no other dag.
const capacityDagCount = 64

// runStarter starts queued runs as their max_active_runs limits allow.
type runStarter struct {
	*shared
	activator *runActivator
	backfills *backfillManager
	rebuilds  *rebuildManager
}

// isAtCapacity reports whether queued runs must stay in the store until a task slot is free. It bounds memory when
// thousands of runs are due at once.
func (s *runStarter) isAtCapacity() bool {
	runCount, dagCount := s.loop.CountRuns()
	return runCount >= capacityRunCount && dagCount >= capacityDagCount && s.loop.IsFull()
}

// startQueuedRuns begins the queued runs that their limits allow.
func (s *runStarter) startQueuedRuns(ctx context.Context) error {
	if s.isAtCapacity() {
		return nil
	}
	for _, id := range s.dagsToStart.popBatch() {
		if err := s.rebuilds.advanceSteps(ctx, id); err != nil {
			return err
		}
		dag, err := s.dags.getDag(ctx, id)
		if err == nil {
			err = s.startDagRuns(ctx, dag)
		}
		if err != nil && !errors.Is(err, errcode.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (s *runStarter) startDagRuns(ctx context.Context, dag *store.Dag) error {
	backfill, err := s.dags.findOpenBackfill(ctx, dag.ID)
	if err != nil {
		return err
	}
	runs, err := s.listCandidates(ctx, dag, backfill)
	if err != nil {
		return err
	}
	for i := range runs {
		run := &runs[i]
		blockingRuns := s.listBlockingRuns(run, dag, backfill)
		if len(blockingRuns) > 0 {
			if isRequeued, err := s.requeueBlockedRun(ctx, run, blockingRuns); err != nil {
				return err
			} else if !isRequeued || len(s.listBlockingRuns(run, dag, backfill)) > 0 {
				continue
			}
		}
		if err := s.startRun(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// startRun starts a queued run, or a backfill's pending run.
func (s *runStarter) startRun(ctx context.Context, run *store.Run) error {
	if run.Status.Done {
		if err := s.backfills.requeuePendingRun(ctx, run); err != nil {
			return err
		}
	}
	s.cfg.Log.Info("run started", "dag", run.DagID, "run", run.RunID)
	job := s.loop.GetRun(run.Key())
	if job == nil {
		return s.activator.activateRun(ctx, run, false)
	}
	job.Engine.Admit(s.now())
	s.loop.ApplyEffects(ctx, job)
	return nil
}

// listCandidates returns the queued runs that start next, in order. A backfill
// comes after the dag's other runs, unless those would only wait for it.
func (s *runStarter) listCandidates(ctx context.Context, dag *store.Dag, backfill *store.Backfill) (runs []store.Run, err error) {
	var isBackfillRun []store.Run
	var excludedBackfillID int64
	if backfill != nil {
		excludedBackfillID = backfill.ID
		var hasUnstarted bool
		if isBackfillRun, hasUnstarted, err = s.backfills.listBackfillCandidates(ctx, backfill); err != nil {
			return nil, err
		}
		if !hasUnstarted && len(s.listStartedRuns(dag.ID, backfill.ID)) == 0 {
			if err := s.backfills.completeBackfill(ctx, backfill); err != nil {
				return nil, err
			}
		}
	}
	if dag.Paused {
		return nil, nil
	}
	runs, err = s.listQueuedRuns(ctx, dag, excludedBackfillID)
	if err != nil || len(isBackfillRun) == 0 || backfill.Paused {
		return runs, err
	}
	runs = append(runs, isBackfillRun...)
	hash := isBackfillRun[0].Version
	if isBackfillRun[0].Status.Done {
		hash = dag.Version // A pending run still has the version of its previous execution.
	}
	version, err := s.loadVersion(ctx, hash)
	if err == nil && version.dependsOnPast() {
		slices.SortFunc(runs, func(a, backfill store.Run) int { return a.LogicalDate.Compare(backfill.LogicalDate) })
	}
	return runs, err
}

// listQueuedRuns returns the earliest due runs of dag, as many as could start.
func (s *runStarter) listQueuedRuns(ctx context.Context, dag *store.Dag, excludedBackfillID int64) ([]store.Run, error) {
	if run := s.soleQueuedRuns[dag.ID]; run != nil {
		return []store.Run{*run}, nil
	}
	limit := dag.MaxActiveRuns
	// requeueBlockedRun may free the slot of a blocked run.
	if startedRuns := s.listStartedRuns(dag.ID, 0); !slices.ContainsFunc(startedRuns, s.pastBlocks.isBlocked) {
		limit -= len(startedRuns)
	}
	if limit <= 0 {
		return nil, nil
	}
	limit = 1 << bits.Len(uint(limit-1)) // Each distinct limit is a prepared statement.
	return s.cfg.Store.ListQueuedRuns(ctx, dag.ID, excludedBackfillID, s.now(), limit)
}

// listBlockingRuns returns the runs that use all slots of a limit that applies to run, or nil if run may start.
func (s *runStarter) listBlockingRuns(run *store.Run, dag *store.Dag, backfill *store.Backfill) []*scheduler.Job {
	if backfill != nil && run.Backfill == backfill.ID {
		if runs := s.listStartedRuns(dag.ID, backfill.ID); len(runs) >= backfill.MaxActiveRuns {
			return runs
		}
	}
	if runs := s.listStartedRuns(dag.ID, 0); len(runs) >= dag.MaxActiveRuns {
		return runs
	}
	return nil
}

// requeueBlockedRun requeues the latest of blockingRuns that is blocked only by depends_on_past, and reports whether
// there was one. It could otherwise deadlock by keeping the max_active_runs slot that earlier needs.
func (s *runStarter) requeueBlockedRun(ctx context.Context, earlier *store.Run, blockingRuns []*scheduler.Job) (bool, error) {
	var last *scheduler.Job
	for _, job := range blockingRuns {
		date := job.Record.LogicalDate
		status := job.Engine.Status()
		if s.pastBlocks.isBlocked(job) && s.loop.IsIdle(job) && status.State == engine.RunRunning && status.Stop == "" &&
			date.After(earlier.LogicalDate) && (last == nil || date.After(last.Record.LogicalDate)) {
			last = job
		}
	}
	if last == nil {
		return false, nil
	}
	last.Engine.Requeue()
	status := last.Engine.Status()
	if err := s.cfg.Store.Write(ctx, func(tx *store.Tx) error { return tx.SetStatus(last.Record.ID, status) }); err != nil {
		return false, err
	}
	s.dropRun(last)
	s.queueDeadlineCheck(last.Record.Key())
	s.publishChange(getRunRef(last.Record))
	return true, nil
}
