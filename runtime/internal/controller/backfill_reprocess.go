package controller

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/value"
)

// repinToLatest returns a copy of run that is pinned to the current version of its dag and to params.
// If params is nil, the copy keeps the params that run was given.
func (s *shared) repinToLatest(ctx context.Context, run store.Run, dag *store.Dag, latest *dagVersion, params map[string]value.Value) (*store.Run, error) {
	if params == nil {
		var err error
		if _, params, err = scheduler.LoadParams(ctx, s.cfg.Vault, &run, latest.Dag); err != nil {
			return nil, err
		}
	}
	return &run, s.pinRun(ctx, &run, dag, latest, params)
}

// listBackfillCandidates returns the runs that backfill starts next, in order: its queued runs, and its
// pending runs, which are Done. hasUnstarted is true if any date of backfill is still to be started.
func (m *backfillManager) listBackfillCandidates(ctx context.Context, backfill *store.Backfill) (runs []store.Run, hasUnstarted bool, err error) {
	runs, err = m.cfg.Store.ListQueuedBackfillRuns(ctx, backfill)
	if err != nil {
		return nil, false, err
	}
	pending, err := m.cfg.Store.ListPendingRuns(ctx, backfill)
	if err != nil {
		return nil, false, err
	}
	hasUnstarted = len(runs)+len(pending) > 0
	for _, run := range pending {
		if !run.Status.Done {
			break // A user has cleared it. It keeps its position in the backfill until it ends.
		}
		if !shouldReprocess(request.Reprocess(backfill.Reprocess), run.Status) {
			if err := m.skipPendingRun(ctx, backfill, &run); err != nil {
				return nil, false, err
			}
			continue
		}
		run.Backfill = backfill.ID // It is subject to the backfill's max_active_runs.
		runs = append(runs, run)
	}
	slices.SortFunc(runs, func(a, backfill store.Run) int { return a.LogicalDate.Compare(backfill.LogicalDate) })
	if backfill.Backwards {
		slices.Reverse(runs)
	}
	return runs, hasUnstarted, nil
}

// skipPendingRun removes from the queue of backfill a failed run that has succeeded since backfill was created.
func (m *backfillManager) skipPendingRun(ctx context.Context, backfill *store.Backfill, run *store.Run) error {
	return m.commitChange(ctx, request.RunRef{DagID: run.DagID}, func(tx *store.Tx) error {
		return tx.SkipPendingRun(backfill.ID, run.ID, run.Status.DisplayState())
	})
}

// requeuePendingRun clears a pending run of the backfill run.Backfill, applies the version
// and params that the backfill has stored for it, and leaves run in the state queued.
func (m *backfillManager) requeuePendingRun(ctx context.Context, run *store.Run) error {
	draft, err := m.loadDraft(ctx, run)
	if err != nil {
		return err
	}
	repinned, err := m.cfg.Store.GetRepinnedRun(ctx, run.Backfill, run)
	if err != nil {
		return err
	}
	if err := m.repinDraft(ctx, draft, repinned); err != nil {
		return err
	}
	e := &runEdit{shared: m.shared}
	e.writes.add(func(tx *store.Tx) error { return tx.TransferRun(run.Backfill, run.ID) })
	e.addChange(draft, func(r *engine.Run) { _, _ = r.Clear(engine.Selection{}, m.now()) }) // An empty selection cannot fail.
	// Its deadline counts from its start, like that of the backfill's new runs.
	run.Status.Due = time.Time{}
	return e.commit(ctx)
}
