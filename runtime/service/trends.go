package service

import (
	"context"
	"time"

	"dagc/runtime/store"
)

// ListActivations returns the times at which a version of a dag became live, the newest first.
func (q DagQueries) ListActivations(ctx context.Context, f store.ActivationFilter) ([]store.Activation, error) {
	return q.svc.store.ListActivations(ctx, f)
}

// CountRunsByDate counts the served runs of a dag by state, for each quarter of an hour of logical dates.
func (q DagQueries) CountRunsByDate(ctx context.Context, dagID string, dates store.TimeRange) ([]store.IntervalRunCount, error) {
	return q.svc.store.CountRunsByDate(ctx, dagID, dates)
}

// ListScheduledDags returns the dags whose next run is due before end and whose id contains search, the earliest first.
func (q DagQueries) ListScheduledDags(ctx context.Context, end time.Time, search string, page store.Page) (store.Listing[store.Dag], error) {
	return q.svc.store.ListScheduledDags(ctx, end, search, page)
}

// GetElementsTimeRange returns the first start and the last end of the successful elements of task, or zero times.
// If task has more than maxElements elements, it reads only that many: the first ones and the last ones.
func (q InstanceQueries) GetElementsTimeRange(ctx context.Context, run *Run, task *Summary, maxElements int) (store.TimeRange, error) {
	indexRanges := [][2]int{{0, task.Elements - 1}}
	if task.Elements > maxElements {
		indexRanges = [][2]int{{0, maxElements/2 - 1}, {task.Elements - maxElements/2, task.Elements - 1}}
	}
	var union store.TimeRange
	for _, indexes := range indexRanges {
		times, err := q.svc.store.GetElementsTimeRange(ctx, run.Record.ID, task.ID, indexes[0], indexes[1])
		if err != nil {
			return union, err
		}
		if !times.From.IsZero() && (union.From.IsZero() || times.From.Before(union.From)) {
			union.From = times.From
		}
		if times.To.After(union.To) {
			union.To = times.To
		}
	}
	return union, nil
}
