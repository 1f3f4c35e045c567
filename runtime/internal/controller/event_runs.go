package controller

import (
	"context"
	"time"

	"dagc/runtime/store"
)

// planEventRuns adds a run for each pending event, the oldest first, as long as the run could start.
func (p *dagPlanner) planEventRuns(ctx context.Context) error {
	eventIDs, err := p.cfg.Store.ListPendingEventIDs(ctx, p.dag.ID, p.freeSlots)
	if err != nil || len(eventIDs) == 0 {
		return err
	}
	if err := p.initTemplate(ctx); err != nil {
		return err
	}
	earliestDate := p.planTime
	for _, eventID := range eventIDs {
		dates, err := p.findDatesForNow(ctx, p.version, earliestDate)
		if err != nil {
			return err
		}
		// The runs of this batch are not stored yet, so findDatesForNow cannot avoid their dates.
		earliestDate = dates.LogicalDate.Add(time.Microsecond)
		dates.RunAfter = p.planTime
		run := p.addRun(store.AssetRun, dates)
		p.writes.add(func(tx *store.Tx) error { return tx.ConsumeEvent(run, eventID) })
	}
	return nil
}
