package controller

import (
	"context"
	"fmt"
	"time"

	"dagc/runtime/store"
	"dagc/spec/ir"
)

// applyOverlap applies the dag's `overlap` to the tick p.dag.Next, and reports whether the tick is skipped.
func (p *dagPlanner) applyOverlap(ctx context.Context) (isSkipped bool, err error) {
	date := p.dag.Next.LogicalDate
	p.dag.SkippedTicks.Remove(date) // A tick recurs after a clock correction.
	if p.freeSlots > 0 {
		return false, nil
	}
	switch p.dag.Schedule.Overlap {
	case ir.OverlapSkip:
		p.cfg.Log.Warn("tick skipped, since a run is in progress", "dag", p.dag.ID, "logical_date", date)
		p.dag.SkippedTicks.Add(date)
		return true, nil
	case ir.OverlapCancel:
		return false, p.cancelOldestRuns(ctx, date)
	default:
		return false, nil
	}
}

// cancelOldestRuns cancels scheduled runs before date until the run of date has a slot. It commits before that run is
// created, so after a crash the tick is planned again, and finds them cancelled.
func (p *dagPlanner) cancelOldestRuns(ctx context.Context, date time.Time) error {
	runs, err := p.cfg.Store.ListRuns(ctx, store.RunFilter{
		DagID: p.dag.ID, Served: true, Unfinished: true, Types: []string{store.ScheduledRun}, Order: "logical_date", Limit: 1 - p.freeSlots,
	})
	if err != nil {
		return err
	}
	edit := &runEdit{shared: p.shared}
	note := fmt.Sprintf(`Cancelled by the tick of %s, since overlap is "cancel".`, date.UTC().Format(time.RFC3339))
	for i := range runs {
		run := &runs[i]
		if hasFinalState(run) || run.Status.Stop != "" || !run.LogicalDate.Before(date) {
			continue
		}
		p.cfg.Log.Warn("run cancelled by a later tick", "dag", run.DagID, "run", run.RunID)
		if err := edit.addCancel(ctx, run); err != nil {
			return err
		}
		if run.Note == "" {
			edit.writes.add(func(tx *store.Tx) error { return tx.SetNote(run.ID, note) })
		}
	}
	return edit.commit(ctx)
}
