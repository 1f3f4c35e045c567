package controller

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/runtime/worker"
)

const (
	// cleanBatchSize bounds the runs deleted in one step, so that scheduling is not delayed.
	cleanBatchSize = 50
	cleanInterval  = time.Hour
)

// retentionManager deletes runs and their logs: periodically when they expire, and on request.
type retentionManager struct {
	*shared
	// nextCleanTime is when expired runs are next removed, or zero without a retention.
	nextCleanTime time.Time
	// cleanCursor is the run id after which the next batch starts.
	cleanCursor int64
}

// scheduleClean sets nextCleanTime, if a retention is configured.
func (m *retentionManager) scheduleClean(cleanTime time.Time) {
	if m.cfg.Retention > 0 {
		m.nextCleanTime = cleanTime
	}
}

func (m *retentionManager) cleanRuns(ctx context.Context, req request.Clean) (result request.CleanResult, err error) {
	if req.Before.IsZero() {
		return result, errcode.Invalid("before", "`before` is required: a timestamp; runs that ended earlier are deleted")
	}
	if req.DryRun {
		result.Runs, err = m.cfg.Store.CountExpiredRuns(ctx, req.DagID, req.Before)
		return result, err
	}
	runs, err := m.cfg.Store.ListExpiredRuns(ctx, req.DagID, req.Before, req.After, cleanBatchSize)
	if err != nil {
		return result, err
	}
	result = request.CleanResult{Runs: len(runs), More: len(runs) == cleanBatchSize}
	if result.More {
		result.Last = runs[len(runs)-1].ID
	}
	m.updateAuditTarget(func(t *auth.Target) { t.Detail += ", " + english.Plural(len(runs), "run", "") })
	return result, m.removeRuns(ctx, runs, func(tx *store.Tx) error {
		for _, run := range runs {
			if err := tx.DeleteRun(run.ID); err != nil {
				return err
			}
		}
		if result.More || req.DagID != "" {
			return nil
		}
		return tx.Prune(ctx, req.Before)
	})
}

// removeRuns deletes the logs and files of runs, and then commits write, which deletes their records. After a crash in between,
// the records still exist and can be removed again.
func (m *retentionManager) removeRuns(ctx context.Context, runs []store.Run, write func(*store.Tx) error) error {
	for i := range runs {
		if err := m.cfg.Logs.RemoveRun(scheduler.LogRun(&runs[i])); err != nil {
			return err
		}
		m.removeRunDir(&runs[i])
	}
	if err := m.commit(context.WithoutCancel(ctx), write); err != nil {
		return err
	}
	for i := range runs {
		m.notifyRunStored(&runs[i])
	}
	return nil
}

// removeRunDir removes the `run_dir` of run. A file that a task has made unremovable must not block retention.
func (m *retentionManager) removeRunDir(run *store.Run) {
	if m.cfg.DataDir == "" {
		return
	}
	if err := os.RemoveAll(worker.GetRunDir(m.cfg.DataDir, run.DagID, run.RunID)); err != nil {
		m.cfg.Log.Warn("cannot remove the directory of a run", "error", err)
	}
}

// removeExpiredRuns removes a batch of the runs that are older than the retention.
func (m *retentionManager) removeExpiredRuns(ctx context.Context) error {
	now := m.now()
	if m.nextCleanTime.IsZero() || m.nextCleanTime.After(now) {
		return nil
	}
	var result request.CleanResult
	isPostponed, err := m.advanceRetentionClock(ctx, now)
	if err == nil && !isPostponed {
		result, err = m.cleanRuns(ctx, request.Clean{Before: now.Add(-m.cfg.Retention), After: m.cleanCursor})
	}
	m.cleanCursor = result.Last
	if err != nil {
		m.cfg.Log.Error("cannot remove old runs", "error", err)
	} else if result.Runs > 0 {
		m.cfg.Log.Info("removed old runs", "runs", result.Runs)
	}
	if !result.More || err != nil {
		m.nextCleanTime = now.Add(cleanInterval)
	}
	return nil
}

// checkRemovable rejects a run that a process executes or will resume.
func (m *retentionManager) checkRemovable(run *store.Run) error {
	isOrphaned := run.Origin != "" && m.cfg.IsOwnerAlive != nil && !m.cfg.IsOwnerAlive(run.Owner)
	isWaiting := run.Status.State == engine.RunQueued && m.loop.GetRun(run.Key()) == nil
	if run.Status.Done || isWaiting || isOrphaned {
		return nil
	}
	return errcode.New(errcode.ErrConflict, "run %s of `%s` is in progress; cancel it first", run.RunID, run.DagID)
}

func (m *retentionManager) deleteRun(ctx context.Context, req request.DeleteRun) error {
	run, err := m.findRun(ctx, req.RunRef)
	if err == nil {
		err = m.checkRemovable(run)
	}
	if err != nil {
		return err
	}
	return m.removeRuns(ctx, []store.Run{*run}, func(tx *store.Tx) error { return tx.DeleteRun(run.ID) })
}

func (m *retentionManager) deleteDag(ctx context.Context, req request.DeleteDag) error {
	_, lookupErr := m.findDag(ctx, req.DagID)
	if lookupErr != nil && (req.DagID == "" || !errors.Is(lookupErr, errcode.ErrNotFound)) {
		return lookupErr
	}
	runs, err := m.cfg.Store.ListRuns(ctx, store.RunFilter{DagID: req.DagID})
	if err == nil && len(runs) == 0 {
		err = lookupErr // A dag that has only been run locally has no record.
	}
	for i := 0; i < len(runs) && err == nil; i++ {
		err = m.checkRemovable(&runs[i])
	}
	if err != nil {
		return err
	}
	defer m.publishChange(request.RunRef{DagID: req.DagID})
	return m.removeRuns(ctx, runs, func(tx *store.Tx) error { return tx.DeleteHistory(ctx, req.DagID) })
}
