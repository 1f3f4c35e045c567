package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

// dagPlanner computes the new runs of one dag.
type dagPlanner struct {
	*shared
	// futureSchedules is that of runCreator.
	futureSchedules map[string]string
	dag             *store.Dag
	queue           store.QueueSummary
	planTime        time.Time
	// runs contains every new run. Those in newRuns are created before writes, and the others by writes.
	runs, newRuns []*store.Run
	writes        writeBatch
	// isDagChanged is true if writes stores dag.
	isDagChanged bool
	// freeSlots is how many more runs could start at once.
	freeSlots int
	// template contains the fields that the new runs share. initTemplate sets it and version.
	template store.Run
	version  *dagVersion
}

// planError is an error that prevents the runs of one dag, as opposed to a store failure.
type planError struct{ error }

func (p *dagPlanner) planDag(ctx context.Context) error {
	previous := *p.dag
	if p.dag.Paused || p.dag.Stale {
		return nil
	}
	err := p.planRuns(ctx)
	if errors.As(err, new(planError)) {
		p.cfg.Log.Error("cannot create a run; retrying in a minute", "dag", p.dag.ID, "error", err)
		p.dag.Due = p.planTime.Add(time.Minute)
	} else if err != nil {
		return err
	}
	if p.futureSchedules[p.dag.ID] != "" {
		p.dag.Due = getEarliest(p.dag.Due, p.planTime.Add(positionCheckInterval))
	}
	p.dag.Due = getEarliest(p.dag.Due, p.queue.NextQueuedTime)
	p.isDagChanged = p.dag.LastTick != previous.LastTick || !p.dag.Due.Equal(previous.Due)
	if p.isDagChanged {
		p.writes.add(func(tx *store.Tx) error { return tx.PutDag(p.dag) })
	}
	return nil
}

func (p *dagPlanner) planRuns(ctx context.Context) error {
	if late := p.dag.Schedule.Late; late != nil {
		return p.planLateRun(ctx, late.URI)
	}
	if err := p.correctPosition(ctx); err != nil {
		return err
	}
	if schedule := p.dag.Schedule; schedule.Catchup || schedule.Assets != nil || schedule.Continuous || schedule.Overlap != "" {
		// Backfills count only once they run, as they are the last to start.
		queuedRuns, err := p.cfg.Store.ListQueuedRuns(ctx, p.dag.ID, 1, p.planTime, p.dag.MaxActiveRuns)
		if err != nil {
			return err
		}
		p.freeSlots = p.dag.MaxActiveRuns - len(p.listStartedRuns(p.dag.ID, 0)) - len(queuedRuns)
	}
	// Assets go first, or a long catch-up would starve them.
	if err := p.planAssetRun(ctx); err != nil {
		return err
	}
	return p.planScheduledRuns(ctx)
}

// planScheduledRuns adds a run for each due tick. With catchup it adds at most freeSlots runs.
func (p *dagPlanner) planScheduledRuns(ctx context.Context) error {
	for range stepBatchSize {
		due, err := computeNextRun(p.dag, p.planTime)
		if err != nil {
			return planError{err}
		}
		if p.dag.Schedule.Continuous && p.freeSlots <= 0 {
			p.dag.Next = nil
			p.dag.Due = time.Time{} // The dag is planned again when its run ends.
			return nil
		}
		if due && p.dag.Schedule.Catchup && p.freeSlots <= 0 {
			p.dag.Due = time.Time{} // The dag is planned again when one of its runs ends.
			return nil
		}
		if !due {
			return nil
		}
		hasRun, err := p.hasRunAt(ctx, p.dag.Next.LogicalDate)
		if err != nil {
			return err
		}
		if !hasRun {
			if err := p.initTemplate(ctx); err != nil {
				return err
			}
			if isSkipped, err := p.applyOverlap(ctx); err != nil {
				return err
			} else if !isSkipped {
				p.addRun(store.ScheduledRun, *p.dag.Next)
			}
		}
		p.dag.LastTick = p.dag.Next
	}
	return nil // The dag is still due, so the next step continues.
}

// hasRunAt reports whether a backfill or a trigger has already created the run for date.
func (p *dagPlanner) hasRunAt(ctx context.Context, date time.Time) (bool, error) {
	if date.Truncate(time.Microsecond).After(p.queue.LatestDate) {
		return false, nil
	}
	run, err := p.cfg.Store.GetRunAt(ctx, p.dag.ID, date)
	return run != nil, err
}

// planAssetRun adds one run that consumes all pending events, if they satisfy the dag's asset condition and the run
// could start.
func (p *dagPlanner) planAssetRun(ctx context.Context) error {
	if isPartitionConsumer(p.dag.Schedule) {
		return p.planPartitionRuns(ctx)
	}
	condition := p.dag.Schedule.Assets
	if condition == nil || p.freeSlots <= 0 {
		return nil
	}
	if p.dag.Schedule.RunPerEvent {
		return p.planEventRuns(ctx)
	}
	updated, err := p.cfg.Store.ListUpdatedAssets(ctx, p.dag.ID)
	if err != nil || !timetable.IsSatisfied(*condition, func(uri string) bool { return slices.Contains(updated, uri) }) {
		return err
	}
	if err := p.initTemplate(ctx); err != nil {
		return err
	}
	dates, err := p.findDatesForNow(ctx, p.version, p.planTime)
	run := p.addRun(store.AssetRun, dates)
	p.writes.add(func(tx *store.Tx) error { return tx.ConsumeEvents(run) })
	return err
}

func (p *dagPlanner) initTemplate(ctx context.Context) (err error) {
	if p.version != nil {
		return nil
	}
	if p.version, err = p.loadVersion(ctx, p.dag.Version); err == nil {
		err = p.pinRun(ctx, &p.template, p.dag, p.version, nil)
	}
	if err != nil {
		return planError{err}
	}
	return nil
}

func (p *dagPlanner) addRun(kind string, dates timetable.Run) *store.Run {
	run := newQueuedRun(p.template, kind, dates, p.planTime)
	p.newRuns = append(p.newRuns, run)
	p.runs = append(p.runs, run)
	p.freeSlots--
	return run
}

// computeNextRun sets dag.Next and dag.Due from dag.LastTick, and reports whether that run is due at now.
func computeNextRun(dag *store.Dag, now time.Time) (bool, error) {
	dag.Next = nil
	dag.Due = time.Time{}
	if dag.Paused || dag.Stale {
		return false, nil
	}
	if dag.Schedule.Late != nil {
		dag.Due = now // planLateRun computes the next check.
		return false, nil
	}
	table, err := timetable.New(dag.Schedule)
	if err != nil {
		return false, fmt.Errorf("dag `%s`: %w", dag.ID, err)
	}
	var (
		next timetable.Run
		ok   bool
	)
	if dag.LastTick == nil {
		next, ok = table.First(now)
	} else {
		next, ok = table.Next(*dag.LastTick, now)
	}
	if ok {
		dag.Next = &next
		dag.Due = next.RunAfter
	}
	return ok && !next.RunAfter.After(now), nil
}

// getEarliest returns the earlier of a and b, where the zero time means never.
func getEarliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
