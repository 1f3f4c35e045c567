package controller

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

const (
	defaultBackfillRuns = 10
	// maxBackfillDates is more than eleven years of hours.
	maxBackfillDates = 100_000
	// backfillBatchSize bounds the new runs that are in memory at once.
	backfillBatchSize = 1024
)

// backfillManager creates, pauses, cancels and completes backfills, and selects their next runs.
type backfillManager struct{ *shared }

func (m *backfillManager) createBackfill(ctx context.Context, req request.Backfill) (plan request.BackfillPlan, err error) {
	actor := getActorName(ctx)
	dag, version, err := m.findDeclaredDag(ctx, req.DagID)
	if err != nil {
		return plan, err
	}
	backfill := &store.Backfill{
		DagID: dag.ID, MaxActiveRuns: cmp.Or(req.MaxActiveRuns, defaultBackfillRuns), Backwards: req.Backwards,
		Reprocess: string(cmp.Or(req.Reprocess, request.ReprocessNone)), Created: m.now(), CreatedBy: actor,
	}
	ticks, err := listBackfillTicks(&req, version, backfill)
	if err != nil {
		return plan, err
	}
	givenParams, err := decodeParams(req.Params)
	if err != nil {
		return plan, err
	}
	template := store.Run{TriggeredBy: actor}
	if err := m.pinRun(ctx, &template, dag, version, givenParams); err != nil {
		return plan, err
	}
	if open, err := m.dags.findOpenBackfill(ctx, dag.ID); err != nil {
		return plan, err
	} else if open != nil && !req.DryRun {
		return plan, errcode.New(errcode.ErrConflict, "backfill %d of `%s` has not ended; wait for it, or cancel it", open.ID, dag.ID)
	}
	backfill.Params = template.Params
	e := &runEdit{shared: m.shared}
	e.writes.add(func(tx *store.Tx) error {
		err := tx.CreateBackfill(ctx, backfill)
		m.updateAuditTarget(func(t *auth.Target) { t.Name = strconv.FormatInt(backfill.ID, 10) })
		return err
	})
	if plan.Dates, err = e.queueBackfillRuns(ctx, backfill, ticks, template, givenParams); err != nil {
		return plan, err
	}
	plan.Kept = len(ticks) - len(plan.Dates)
	if req.DryRun {
		return plan, nil
	}
	if len(plan.Dates) == 0 {
		backfill.Completed = backfill.Created
	}
	if err := e.commit(ctx); err != nil {
		return plan, err
	}
	plan.ID = backfill.ID
	m.notifyChanged(request.RunRef{DagID: dag.ID})
	return plan, nil
}

// listBackfillTicks validates req, sets the range of backfill, and returns the ticks in execution order.
func listBackfillTicks(req *request.Backfill, version *dagVersion, backfill *store.Backfill) (ticks []timetable.Run, err error) {
	choices := []request.Reprocess{"", request.ReprocessNone, request.ReprocessFailed, request.ReprocessCompleted}
	switch {
	case !version.table.IsTimeBased():
		return nil, errcode.Invalid("dag_id", "dag `%s` has no schedule in time, so it has no dates to fill; trigger it with a date instead", version.ID)
	case req.MaxActiveRuns < 0:
		return nil, errcode.Invalid("max_active_runs", "a backfill needs at least 1 run at a time")
	case !slices.Contains(choices, req.Reprocess):
		return nil, errcode.Invalid("reprocess_behavior", "%q is not one of none, failed and completed", req.Reprocess)
	case req.Backwards && version.dependsOnPast():
		return nil, errcode.Invalid("run_backwards", "dag `%s` has a task that depends on the past, so it cannot run backwards", version.ID)
	}
	if _, _, err := version.table.ParseRange(req.From, req.From); err != nil {
		return nil, errcode.Invalid("from_date", "%v", err)
	}
	if backfill.From, backfill.To, err = version.table.ParseRange(req.From, req.To); err != nil {
		return nil, errcode.Invalid("to_date", "%v", err)
	}
	if err := cmp.Or(checkYear("from_date", backfill.From), checkYear("to_date", backfill.To)); err != nil {
		return nil, err
	}
	for tick := range version.table.Between(backfill.From, backfill.To) {
		if tick.RunAfter.After(backfill.Created) {
			break
		}
		ticks = append(ticks, tick)
		if len(ticks) > maxBackfillDates {
			return nil, errcode.Invalid("to_date", "the range has more than %d dates; fill it in parts", maxBackfillDates)
		}
	}
	if len(ticks) == 0 {
		return nil, errcode.Invalid("from_date", "the schedule of `%s` has no run from %s to %s that is already due; check its start_date and end_date", version.ID, req.From, req.To)
	}
	if req.Backwards {
		slices.Reverse(ticks)
	}
	return ticks, nil
}

// queueBackfillRuns queues a run for each tick that needs one, and returns their dates.
// An existing run does not change until the backfill starts it.
func (e *runEdit) queueBackfillRuns(ctx context.Context, backfill *store.Backfill, ticks []timetable.Run, template store.Run, givenParams map[string]value.Value) ([]time.Time, error) {
	dag, version, err := e.findDeclaredDag(ctx, backfill.DagID)
	if err != nil {
		return nil, err
	}
	runs, err := e.cfg.Store.ListRuns(ctx, store.RunFilter{DagID: backfill.DagID, Served: true, Dates: store.TimeRange{From: backfill.From, To: backfill.To}})
	if err != nil {
		return nil, err
	}
	existing := make(map[int64]*store.Run, len(runs))
	for i := range runs {
		existing[runs[i].LogicalDate.UnixMicro()] = &runs[i]
	}
	dates := []time.Time{}
	var newTicks []timetable.Run
	for _, tick := range ticks {
		switch run := existing[tick.LogicalDate.UnixMicro()]; {
		case run == nil:
			newTicks = append(newTicks, tick)
		case shouldReprocess(request.Reprocess(backfill.Reprocess), run.Status):
			repinned, err := e.repinToLatest(ctx, *run, dag, version, givenParams)
			if err != nil {
				return nil, err
			}
			e.writes.add(func(tx *store.Tx) error { return tx.AddPendingRun(backfill.ID, repinned) })
		default:
			continue
		}
		dates = append(dates, tick.LogicalDate)
	}
	for batch := range slices.Chunk(newTicks, backfillBatchSize) {
		e.writes.add(func(tx *store.Tx) error {
			template.Backfill = backfill.ID
			runs := make([]*store.Run, len(batch))
			for i, tick := range batch {
				runs[i] = newQueuedRun(template, store.BackfillRun, tick, backfill.Created)
			}
			return tx.CreateRuns(ctx, runs)
		})
	}
	return dates, nil
}

// shouldReprocess reports whether a backfill runs a date again whose run has status. A run that was cancelled while
// queued counts as missing.
func shouldReprocess(choice request.Reprocess, status engine.Status) bool {
	return status.Done && (status.Round == 0 || choice == request.ReprocessCompleted || choice == request.ReprocessFailed && status.State == engine.RunFailed)
}

func (m *backfillManager) findUnfinishedBackfill(ctx context.Context, id int64) (*store.Backfill, error) {
	found, err := m.cfg.Store.ListBackfills(ctx, store.BackfillFilter{ID: id})
	switch {
	case err != nil:
		return nil, err
	case id == 0 || found.Total == 0:
		return nil, errcode.New(errcode.ErrNotFound, "there is no backfill %d", id)
	case !found.Items[0].Completed.IsZero():
		return nil, errcode.New(errcode.ErrConflict, "backfill %d has already ended", id)
	default:
		return &found.Items[0], nil
	}
}

func (m *backfillManager) pauseBackfill(ctx context.Context, req request.PauseBackfill) error {
	backfill, err := m.findUnfinishedBackfill(ctx, req.ID)
	if err != nil {
		return err
	}
	backfill.Paused = req.Paused
	return m.commitChange(ctx, request.RunRef{DagID: backfill.DagID}, func(tx *store.Tx) error { return tx.UpdateBackfill(backfill) })
}

func (m *backfillManager) cancelBackfill(ctx context.Context, req request.CancelBackfill) error {
	backfill, err := m.findUnfinishedBackfill(ctx, req.ID)
	if err != nil {
		return err
	}
	runs, err := m.cfg.Store.ListRuns(ctx, store.RunFilter{Backfill: backfill.ID, States: []engine.RunState{engine.RunQueued, engine.RunRunning}})
	e := &runEdit{shared: m.shared}
	for i := 0; i < len(runs) && err == nil; i++ {
		// The filter also matches a pending run that a user has cleared, which is not the backfill's to cancel.
		if runs[i].Backfill == backfill.ID {
			err = e.addCancel(ctx, &runs[i])
		}
	}
	if err != nil {
		return err
	}
	backfill.Cancelled = true
	backfill.Completed = m.now()
	e.writes.add(func(tx *store.Tx) error { return tx.CancelPendingRuns(backfill.ID) })
	e.writes.add(func(tx *store.Tx) error { return tx.UpdateBackfill(backfill) })
	defer m.notifyChanged(request.RunRef{DagID: backfill.DagID})
	return e.commit(ctx)
}

func (m *backfillManager) completeBackfill(ctx context.Context, backfill *store.Backfill) error {
	backfill.Completed = m.now()
	m.cfg.Log.Info("backfill ended", "dag", backfill.DagID, "backfill", backfill.ID)
	delete(m.dags.openBackfills, backfill.DagID)
	defer m.publishChange(request.RunRef{DagID: backfill.DagID})
	return m.cfg.Store.Write(ctx, func(tx *store.Tx) error { return tx.UpdateBackfill(backfill) })
}
