package controller

import (
	"context"
	"errors"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

func (s *shared) findDag(ctx context.Context, id string) (*store.Dag, error) {
	dag, err := s.dags.getDag(ctx, id)
	if errors.Is(err, errcode.ErrNotFound) {
		return nil, errcode.New(errcode.ErrNotFound, "there is no dag `%s`", id)
	}
	return dag, err
}

// findDeclaredDag returns a dag that is not stale, with its current version.
func (s *shared) findDeclaredDag(ctx context.Context, id string) (*store.Dag, *dagVersion, error) {
	dag, err := s.findDag(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	if dag.Stale {
		return nil, nil, errcode.New(errcode.ErrNotFound, "the dag `%s` is no longer declared; it was in %s", id, dag.File)
	}
	version, err := s.loadVersion(ctx, dag.Version)
	return dag, version, err
}

func (s *shared) findRun(ctx context.Context, ref request.RunRef) (*store.Run, error) {
	run, err := s.cfg.Store.GetLatestRun(ctx, store.RunFilter{DagID: ref.DagID, RunID: ref.RunID})
	if errors.Is(err, errcode.ErrNotFound) || ref.DagID == "" || ref.RunID == "" {
		return nil, errcode.New(errcode.ErrNotFound, "dag `%s` has no run `%s`", ref.DagID, ref.RunID)
	}
	return run, err
}

// findServedRun is findRun, but rejects a local run, which only its owning process may change.
func (s *shared) findServedRun(ctx context.Context, ref request.RunRef) (*store.Run, error) {
	run, err := s.findRun(ctx, ref)
	if err == nil && run.Origin != "" {
		return nil, errcode.New(errcode.ErrConflict, "run %s belongs to `dagc run %s`: stop it with Ctrl-C, and continue it with --resume", run.RunID, run.Origin)
	}
	return run, err
}

func getRunRef(run *store.Run) request.RunRef {
	return request.RunRef{DagID: run.DagID, RunID: run.RunID}
}

// findActiveRun returns the active run that ref identifies, or nil.
func (s *shared) findActiveRun(ref request.RunRef) *scheduler.Job {
	for job := range s.loop.ListRuns(ref.DagID) {
		if job.Record.RunID == ref.RunID {
			return job
		}
	}
	return nil
}

// listStartedRuns returns the active runs of dag that are not queued: those of backfill, or all if backfill is zero.
func (s *shared) listStartedRuns(dag string, backfill int64) (runs []*scheduler.Job) {
	for job := range s.loop.ListRuns(dag) {
		if !isQueued(job) && (backfill == 0 || job.Record.Backfill == backfill) {
			runs = append(runs, job)
		}
	}
	return runs
}

// isActive reports whether the scheduler still executes job. A run that was dropped and restored has another job.
func isActive(loop scheduler.Loop, job *scheduler.Job) bool {
	return loop.GetRun(job.Record.Key()) == job
}

// isQueued reports whether job is active only to execute its hooks while it is queued.
func isQueued(job *scheduler.Job) bool { return job.Engine.Status().State == engine.RunQueued }
