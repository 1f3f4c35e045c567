package controller

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

// positionCheckInterval is how often a schedule that is in the future is checked again.
const positionCheckInterval = time.Minute

// checkClock replans the dags whose next run was computed under a later clock: at the first step, and whenever the
// clock has been set back.
func (c *runCreator) checkClock(ctx context.Context) error {
	now := c.now()
	previous := c.lastStepTime
	c.lastStepTime = now
	if !previous.IsZero() && previous.Sub(now) <= store.ClockTolerance {
		return nil
	}
	c.retention.scheduleClean(now)
	dags, err := c.cfg.Store.ListDags(ctx, store.DagFilter{Paused: new(false)})
	for _, dag := range dags.Items {
		storedDue := dag.Due
		_, _ = computeNextRun(&dag, now) // The planner reports an invalid schedule.
		if dag.IsScheduleInFuture(now) || !dag.Due.Equal(storedDue) {
			c.dagsToPlan.add(dag.ID)
		}
	}
	return err
}

// correctPosition moves a schedule that is in the future back to the present if
// no tick can then run twice, and otherwise records the problem.
func (p *dagPlanner) correctPosition(ctx context.Context) error {
	if !p.dag.IsScheduleInFuture(p.planTime) {
		return nil
	}
	position, isSafe, err := p.findSafePosition(ctx)
	if err == nil && isSafe {
		isSafe, err = p.hasTickToResume(ctx, position)
	}
	if err != nil {
		return err
	}
	if !isSafe {
		p.futureSchedules[p.dag.ID] = p.dag.DescribeFutureSchedule(p.planTime)
		return nil
	}
	p.cfg.Log.Warn("resumed a schedule that was in the future; dates that have a run are skipped unless `dagc dags reset-schedule` deletes it",
		"dag", p.dag.ID, "was_at", p.dag.LastTick.RunAfter)
	p.dag.LastTick = position
	return nil
}

// findSafePosition returns a past tick after which no run of the dag has been
// deleted, so that the store shows every date that has run. It is nil for the start of the schedule.
func (p *dagPlanner) findSafePosition(ctx context.Context) (position *timetable.Run, isSafe bool, err error) {
	// Retention deletes by end time: while this run exists, so do those that ended after it.
	past := store.TimeRange{To: p.planTime}
	anchor, err := p.cfg.Store.ListRuns(ctx, store.RunFilter{
		DagID: p.dag.ID, Served: true, Types: []string{store.ScheduledRun}, RunAfter: past, Ended: past, Order: "-logical_date", Limit: 1,
	})
	if err != nil {
		return nil, false, err
	}
	var sinceAnchor store.TimeRange
	if len(anchor) > 0 {
		run := &anchor[0]
		position = &timetable.Run{LogicalDate: run.LogicalDate, IntervalStart: run.IntervalStart, IntervalEnd: run.IntervalEnd, RunAfter: run.RunAfter}
		sinceAnchor.From = run.Created
	} else if hasAll, err := p.cfg.Store.HasAllRuns(ctx); !hasAll {
		return nil, false, err
	}
	for _, operation := range []auth.Operation{auth.DeleteRun, auth.DeleteDag} {
		filter := store.AuditFilter{DagID: p.dag.ID, Operation: string(operation), At: sinceAnchor, Limit: 1}
		if deletions, err := p.cfg.Store.ListAuditEntries(ctx, filter); err != nil || deletions.Total > 0 {
			return nil, false, err
		}
	}
	return position, true, nil
}

// hasTickToResume reports whether the first tick after the present has no run.
// A catch-up has none such: it has created a run for each tick up to its position.
func (p *dagPlanner) hasTickToResume(ctx context.Context, position *timetable.Run) (bool, error) {
	if p.dag.Schedule.Catchup {
		return false, nil
	}
	resumed := *p.dag
	resumed.LastTick = position
	isDue, err := computeNextRun(&resumed, p.planTime)
	if isDue {
		resumed.LastTick = resumed.Next
		_, err = computeNextRun(&resumed, p.planTime)
	}
	if err != nil {
		return false, planError{err}
	} else if resumed.Next == nil {
		return false, nil
	}
	existing, err := p.cfg.Store.GetRunAt(ctx, p.dag.ID, resumed.Next.LogicalDate)
	return existing == nil, err
}

func (c *runCreator) listScheduleProblems() (problems []request.Problem) {
	for _, dagID := range slices.Sorted(maps.Keys(c.futureSchedules)) {
		problems = append(problems, request.Problem{Kind: request.ScheduleInFuture, Message: c.futureSchedules[dagID]})
	}
	return problems
}

func (m *retentionManager) resetSchedule(ctx context.Context, req request.ResetSchedule) (int, error) {
	dag, err := m.findDag(ctx, req.DagID)
	if err != nil {
		return 0, err
	}
	now := m.now()
	runs, err := m.cfg.Store.ListRuns(ctx, store.RunFilter{
		DagID: dag.ID, Served: true, Types: []string{store.ScheduledRun}, RunAfter: store.TimeRange{From: now.Add(time.Microsecond)},
	})
	for i := 0; i < len(runs) && err == nil; i++ {
		err = m.checkRemovable(&runs[i])
	}
	if err != nil {
		return 0, err
	}
	if dag.LastTick != nil && dag.LastTick.RunAfter.After(now) {
		err = rewindSchedule(dag, now)
	} else if len(runs) == 0 {
		err = errcode.New(errcode.ErrConflict, "the schedule of `%s` is not in the future, and has no run that is not due yet", dag.ID)
	}
	if err != nil || req.DryRun {
		return len(runs), err
	}
	m.updateAuditTarget(func(t *auth.Target) { t.Detail = english.Plural(len(runs), "run", "") + " deleted" })
	defer m.notifyChanged(request.RunRef{DagID: dag.ID})
	return len(runs), m.removeRuns(ctx, runs, func(tx *store.Tx) error {
		err := tx.PutDag(dag)
		for i := 0; i < len(runs) && err == nil; i++ {
			err = tx.DeleteRun(runs[i].ID)
		}
		return err
	})
}

// rewindSchedule sets a dag's position to the latest tick that is due at now, so that no past date runs again.
func rewindSchedule(dag *store.Dag, now time.Time) error {
	table, err := timetable.New(dag.Schedule)
	if err != nil {
		return err
	}
	dag.LastTick = nil
	if latest, ok := table.Latest(now); ok {
		dag.LastTick = &latest
	}
	_, err = computeNextRun(dag, now)
	return err
}
