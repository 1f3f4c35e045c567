package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// Instance returns one of the run's tasks together with the run.
func (r *Run) Instance(t Task) Instance {
	return Instance{t, r.DagID, r.RunID, r.Version, r.LogicalDate, r.RunAfter, r.Record.ID}
}

// GetTask returns a task of a run, or one element of it.
func (q InstanceQueries) GetTask(ctx context.Context, run *Run, key engine.Key) (*Task, error) {
	f := store.InstanceSearch{DagID: run.DagID, RunID: run.RunID, Task: key.Task, Indexes: []int{key.Index}}
	listing, err := q.SearchInstances(ctx, f)
	if err == nil && len(listing.Items) == 0 {
		listing, err = q.SearchRunInstances(ctx, run, f)
	}
	if len(listing.Items) == 0 {
		return nil, cmp.Or(err, errcode.New(errcode.ErrNotFound, "run %s of `%s` has no task `%s`", run.RunID, run.DagID, key))
	}
	return &listing.Items[0].Task, nil
}

// SearchRunInstances is SearchInstances within run, and includes the tasks that run has not reached.
func (q InstanceQueries) SearchRunInstances(ctx context.Context, run *Run, f store.InstanceSearch) (store.Listing[Instance], error) {
	f.DagID = run.DagID
	f.RunID = run.RunID
	f.ExactTotal = true
	if !mayMatchUnreached(run, &f) {
		return q.SearchInstances(ctx, f)
	}
	dag, err := q.svc.store.GetVersion(ctx, run.Version)
	if err != nil {
		return store.Listing[Instance]{}, err
	}
	matchesConditions, err := q.newUnreachedMatcher(ctx, run, f.Conditions)
	if err != nil {
		return store.Listing[Instance]{}, err
	}
	// A task that gets its record between these two reads is listed once, as recorded.
	hasRecord, err := q.svc.store.ListRecordedTasks(ctx, run.Record.ID)
	if err != nil {
		return store.Listing[Instance]{}, err
	}
	// Only the first Offset+Limit records can be on the page.
	page := f.Page
	f.Offset = 0
	if page.Limit > 0 {
		f.Limit += page.Offset
	}
	listing, err := q.SearchInstances(ctx, f)
	if err != nil {
		return listing, err
	}
	instances := listing.Items
	for _, i := range instances {
		hasRecord[i.ID] = true
	}
	for _, t := range dag.Tasks {
		if !hasRecord[t.ID] && cmp.Or(f.Task, t.ID) == t.ID && matchesFilter(f.Tasks, t.ID) && matchesConditions(t.ID) {
			instances = append(instances, run.Instance(Task{ID: t.ID, MapIndex: engine.Unmapped, State: engine.None}))
		}
	}
	keys := append(f.Order.Keys(), "i.task", "i.map_index")
	slices.SortFunc(instances, func(a, b Instance) int {
		for _, key := range keys {
			if order := compareTasks(key, &a.Task, &b.Task); order != 0 {
				return order
			}
		}
		return 0
	})
	return store.Listing[Instance]{Items: store.Paginate(instances, page), Total: listing.Total + len(instances) - len(listing.Items)}, nil
}

// newUnreachedMatcher returns a function that evaluates conditions for a task of run that has no record.
func (q InstanceQueries) newUnreachedMatcher(ctx context.Context, run *Run, conditions store.Conditions) (func(task string) bool, error) {
	ofTask, ofRun := conditions.Split("task_id", "version_task", "try_number", "label", "duration", "updated_at")
	if len(ofRun) > 0 {
		if count, err := q.svc.store.CountRuns(ctx, store.RunFilter{ID: run.Record.ID, Conditions: ofRun}); count == 0 {
			return func(string) bool { return false }, err
		}
	}
	matches := ofTask.NewMatcher()
	return func(task string) bool {
		return matches(store.FieldValues{
			"task_id": task, "version_task": store.FormatVersionTask(run.Version, task),
			"try_number": int64(0), "updated_at": run.Created.UnixMicro(),
		})
	}, nil
}

func matchesFilter[T comparable](allowedValues []T, value T) bool {
	return len(allowedValues) == 0 || slices.Contains(allowedValues, value)
}

// mayMatchUnreached reports whether run may have tasks without a record that match f.
func mayMatchUnreached(run *Run, f *store.InstanceSearch) bool {
	isInRange := func(t time.Time, timeRange store.TimeRange) bool {
		return !t.Before(timeRange.From) && (timeRange.To.IsZero() || !t.After(timeRange.To))
	}
	return run.hasUnreachedTasks() &&
		matchesFilter(f.States, engine.None) && matchesFilter(f.Indexes, engine.Unmapped) &&
		matchesFilter(f.DagIDs, run.DagID) && matchesFilter(f.RunIDs, run.RunID) &&
		isInRange(run.LogicalDate, f.Dates) && isInRange(run.RunAfter, f.RunAfter) &&
		f.Started == store.TimeRange{} && f.Ended == store.TimeRange{}
}

// compareTasks orders two tasks of one run as the store does by one key.
func compareTasks(key string, a, b *Task) int {
	column, descending := strings.CutPrefix(key, "-")
	sign := 1
	if descending {
		sign = -1
	}
	compareTimes := func(a, b time.Time) int {
		if a.IsZero() != b.IsZero() {
			return b.Compare(a) // A zero time sorts last in both directions.
		}
		return sign * a.Compare(b)
	}
	switch column {
	case "i.task":
		return sign * cmp.Compare(a.ID, b.ID)
	case "i.map_index":
		return sign * cmp.Compare(a.MapIndex, b.MapIndex)
	case "i.state":
		return sign * cmp.Compare(a.State, b.State)
	case "i.try":
		return sign * cmp.Compare(a.Tries, b.Tries)
	case "i.started_at":
		return compareTimes(a.Started, b.Started)
	case "t.ended_at":
		return compareTimes(a.Ended, b.Ended)
	default: // A column of the run, which is equal for both.
		return 0
	}
}
