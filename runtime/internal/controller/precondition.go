package controller

import (
	"context"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
)

func newStaleError(format string, args ...any) error {
	return errcode.New(errcode.ErrConflict, format+" since the page was loaded, so the request was not applied", args...)
}

// checkRun checks the fields of expected that describe the run and the first of tasks.
func (ed *runEditor) checkRun(ctx context.Context, ref request.RunRef, tasks []engine.Target, expected request.Precondition) error {
	if expected == (request.Precondition{}) {
		return nil
	}
	run, err := ed.findServedRun(ctx, ref)
	switch {
	case err != nil:
		return err
	case expected.RunNumber != 0 && expected.RunNumber != run.ID:
		return newStaleError("run %s was deleted and created again", run.RunID)
	case expected.Round != 0 && expected.Round != max(run.Status.Round, 1):
		return newStaleError("run %s was cleared or marked", run.RunID)
	case expected.RunState != "" && expected.RunState != run.Status.State:
		return newStaleError("run %s has changed from %s to %s", run.RunID, expected.RunState, run.Status.State)
	case len(tasks) == 0 || expected.TaskState == "" && expected.TaskTry == 0:
		return nil
	}
	draft, err := ed.loadDraft(ctx, run)
	if err != nil {
		return err
	}
	key := engine.Key{Task: tasks[0].ID, Index: tasks[0].Index}
	actual, _ := draft.engine.Instance(key) // An unknown task has no state, which matches no expectation.
	switch {
	case expected.TaskState != "" && expected.TaskState != actual.State:
		return newStaleError("`%s` has changed from %s to %s", key, expected.TaskState, actual.State)
	case expected.TaskTry != 0 && expected.TaskTry != actual.Try:
		return newStaleError("`%s` has started another try", key)
	default:
		return nil
	}
}

func (ed *runEditor) checkClear(ctx context.Context, req request.Clear) error {
	if req.Expected == (request.Precondition{}) {
		return nil
	}
	if err := ed.checkRun(ctx, request.RunRef{DagID: req.DagID, RunID: req.RunID}, req.Tasks, req.Expected); err != nil {
		return err
	}
	if req.Latest {
		if err := ed.checkDagVersion(ctx, req.DagID, req.Expected.Version); err != nil {
			return err
		}
	}
	req.DryRun = true
	affected, err := ed.clearTasks(ctx, req)
	if err != nil {
		return err
	}
	if len(affected) == 0 {
		return errcode.New(errcode.ErrConflict, "no task of run %s is left to clear; reload the page", req.RunID)
	}
	return checkPreview(affected, req.Expected)
}

func (ed *runEditor) checkMark(ctx context.Context, req request.Mark) error {
	if err := ed.checkRun(ctx, req.RunRef, req.Tasks, req.Expected); err != nil || req.Expected.Preview == "" {
		return err
	}
	req.DryRun = true
	affected, err := ed.markTasks(ctx, req)
	if err != nil {
		return err
	}
	return checkPreview(affected, req.Expected)
}

func checkPreview(affected []request.Instance, expected request.Precondition) error {
	if expected.Preview != "" && expected.Preview != request.HashInstances(affected) {
		return newStaleError("the affected tasks have changed")
	}
	return nil
}

func (m *backfillManager) checkBackfill(ctx context.Context, req request.Backfill) error {
	if err := m.checkDagVersion(ctx, req.DagID, req.Expected.Version); err != nil || req.Expected.Preview == "" {
		return err
	}
	req.DryRun = true
	plan, err := m.createBackfill(ctx, req)
	if err == nil && plan.Hash() != req.Expected.Preview {
		return newStaleError("the dates that the backfill would run have changed")
	}
	return err
}

func (s *shared) checkDagVersion(ctx context.Context, dagID, version string) error {
	if version == "" {
		return nil
	}
	dag, err := s.findDag(ctx, dagID)
	if err == nil && dag.Version != version {
		return newStaleError("dag `%s` has changed", dagID)
	}
	return err
}

func (m *poolManager) checkPoolRevision(ctx context.Context, name, revision string) error {
	if revision == "" {
		return nil
	}
	pools, err := m.cfg.Store.ListPools(ctx)
	if pool, exists := findPool(pools, name); exists && pool.Revision() != revision {
		return newStaleError("the pool `%s` has changed", name)
	}
	return err
}

func (ed *runEditor) checkCancel(ctx context.Context, req request.Cancel) error {
	return ed.checkRun(ctx, req.RunRef, nil, req.Expected)
}

func (ed *runEditor) checkApprove(ctx context.Context, req request.Approve) error {
	return ed.checkRun(ctx, req.RunRef, []engine.Target{{ID: req.TaskID, Index: req.MapIndex}}, req.Expected)
}

func (m *poolManager) checkSetPool(ctx context.Context, req request.SetPool) error {
	return m.checkPoolRevision(ctx, req.Name, req.Revision)
}

func (m *poolManager) checkDeletePool(ctx context.Context, req request.DeletePool) error {
	return m.checkPoolRevision(ctx, req.Name, req.Revision)
}
