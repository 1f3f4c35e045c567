package controller

import (
	"context"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// runEditor handles the requests that change existing runs.
type runEditor struct{ *shared }

// runEdit accumulates changes to runs. None is applied before commit, so a rejected request or a dry run has no
// effect.
type runEdit struct {
	*shared
	writes writeBatch
	// activeChanges contains the changes to the active runs.
	activeChanges []activeRunChange
	// afterCommit contains the callbacks that follow a successful commit.
	afterCommit []func()
}

type activeRunChange struct {
	run    *scheduler.Job
	mutate func(*engine.Run)
}

// runDraft is one run of a runEdit. Its engine may be that of an active run, which only commit may change.
type runDraft struct {
	record *store.Run
	engine *engine.Run
	// isRepinned is true if the run has a new version or new params.
	isRepinned bool
}

func (s *shared) loadDraft(ctx context.Context, run *store.Run) (*runDraft, error) {
	if job := s.loop.GetRun(run.Key()); job != nil {
		return &runDraft{record: run, engine: job.Engine}, nil
	}
	version, err := s.loadVersion(ctx, run.Version)
	if err != nil {
		return nil, err
	}
	restored, err := scheduler.Inspect(ctx, s.cfg.Store.Queries, run, version.plan, s.now())
	if err == nil {
		setDeadlineStart(restored, run)
	}
	return &runDraft{record: run, engine: restored}, err
}

// moveToLatest pins draft to the current version of its dag, and keeps the params that the run was given.
func (ed *runEditor) moveToLatest(ctx context.Context, draft *runDraft) error {
	dag, version, err := ed.findDeclaredDag(ctx, draft.record.DagID)
	if err != nil || version.Hash == draft.record.Version && dag.GetTaskDir() == draft.record.Dir {
		return err
	}
	repinned, err := ed.repinToLatest(ctx, *draft.record, dag, version, nil)
	if err != nil {
		return err
	}
	return ed.repinDraft(ctx, draft, repinned)
}

// repinDraft replaces the record of draft with repinned, and moves its engine to repinned.Version.
func (s *shared) repinDraft(ctx context.Context, draft *runDraft, repinned *store.Run) error {
	version, err := s.loadVersion(ctx, repinned.Version)
	if err != nil {
		return err
	}
	*draft.record = *repinned
	if draft.engine, err = draft.engine.CopyWithVersion(version.plan, s.now()); err != nil {
		return errcode.New(errcode.ErrConflict, "%s: %v", draft.record.RunID, err)
	}
	draft.isRepinned = true
	return nil
}

// addChange makes commit apply mutate to the run of draft.
func (e *runEdit) addChange(draft *runDraft, mutate func(*engine.Run)) {
	run := draft.record
	job := e.loop.GetRun(run.Key())
	// A run that only has hooks left may have ended while queued, and then has no max_active_runs slot to keep.
	needsRequeue := hasFinalState(run) || run.Status.State == engine.RunQueued
	mutateAndRequeue := func(r *engine.Run) {
		mutate(r)
		if needsRequeue {
			r.Requeue()
		}
		if r.Status().State == engine.RunQueued && run.RunAfter.After(e.now()) {
			r.SetDueTime(run.RunAfter)
		}
	}
	if job != nil && !draft.isRepinned {
		e.activeChanges = append(e.activeChanges, activeRunChange{job, mutateAndRequeue})
		return
	}
	mutateAndRequeue(draft.engine)
	run.Status = draft.engine.Status()
	if draft.isRepinned {
		e.writes.add(func(tx *store.Tx) error { return tx.UpdateRunVersion(run) })
	}
	e.writes.add(func(tx *store.Tx) error { return scheduler.Save(tx, run, draft.engine) })
	e.afterCommit = append(e.afterCommit, func() {
		if job != nil {
			e.dropRun(job) // No attempt executes, or repinDraft would have failed.
		}
		if !run.Status.Done && run.Status.State != engine.RunQueued {
			e.editedRunIDs = append(e.editedRunIDs, run.ID)
		}
		e.notifyRunStored(run)
	})
}

// commit persists the edit in one transaction: the scheduler's, if an active run is changed.
func (e *runEdit) commit(ctx context.Context) (err error) {
	if len(e.activeChanges) == 0 {
		err = e.shared.commit(ctx, e.writes...)
	} else {
		for _, c := range e.activeChanges {
			c.mutate(c.run.Engine)
			e.loop.ApplyEffects(ctx, c.run)
		}
		e.loop.AddWrite(e.activeChanges[0].run, append(e.writes, e.writeAuditEntries).apply)
		err = e.loop.Commit(ctx)
	}
	if err != nil {
		return err
	}
	for _, do := range e.afterCommit {
		do()
	}
	return nil
}

// addCancel adds the cancellation of a run that has no final state. A run that has never started fires no hooks.
func (e *runEdit) addCancel(ctx context.Context, run *store.Run) error {
	now := e.now()
	if run.Status.Round == 0 {
		run.Status = engine.Status{State: engine.RunFailed, Done: true, Stop: engine.ByCancel, Ended: now}
		e.writes.add(func(tx *store.Tx) error { return tx.SetStatus(run.ID, run.Status) })
		e.afterCommit = append(e.afterCommit, func() { e.notifyRunStored(run) })
		return nil
	}
	draft, err := e.loadDraft(ctx, run)
	if err == nil {
		e.addChange(draft, func(r *engine.Run) { r.Cancel(now) })
	}
	return err
}

func hasFinalState(run *store.Run) bool {
	return run.Status.State == engine.RunSuccess || run.Status.State == engine.RunFailed
}

func (ed *runEditor) cancelRun(ctx context.Context, req request.Cancel) error {
	run, err := ed.findServedRun(ctx, req.RunRef)
	if err != nil {
		return err
	}
	if hasFinalState(run) {
		return errcode.New(errcode.ErrConflict, "run %s of `%s` has already ended: its state is %s", run.RunID, run.DagID, run.Status.DisplayState())
	}
	e := &runEdit{shared: ed.shared}
	if err := e.addCancel(ctx, run); err != nil {
		return err
	}
	return e.commit(ctx)
}

// addNote adds the replacement of the note of run, unless note is nil.
func (e *runEdit) addNote(run *store.Run, note *string) error {
	if note == nil {
		return nil
	}
	e.writes.add(func(tx *store.Tx) error { return tx.SetNote(run.ID, *note) })
	e.afterCommit = append(e.afterCommit, func() { e.publishChange(getRunRef(run)) })
	return request.CheckText("note", *note)
}

func (ed *runEditor) setNote(ctx context.Context, req request.SetNote) error {
	run, err := ed.findRun(ctx, req.RunRef)
	if err != nil {
		return err
	}
	e := &runEdit{shared: ed.shared}
	if err := e.addNote(run, &req.Note); err != nil {
		return err
	}
	return e.commit(ctx)
}
