package service

import (
	"context"
	"errors"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// translateStoreError converts a store error that the caller caused into an *errcode.Error. format and args are the
// message for errcode.ErrNotFound.
func translateStoreError(err error, format string, args ...any) error {
	switch {
	case errors.Is(err, errcode.ErrNotFound):
		return errcode.New(errcode.ErrNotFound, format, args...)
	case errors.Is(err, store.ErrOrder):
		return errcode.Invalid("order_by", "%v", err)
	default:
		return err
	}
}

// convertListing applies convert to each item of records, and stops at the first error.
func convertListing[R, T any](records store.Listing[R], convert func(*R) (T, error)) (_ store.Listing[T], err error) {
	items := make([]T, len(records.Items))
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = convert(&records.Items[i])
	}
	return store.Listing[T]{Items: items, Total: records.Total}, err
}

// Dag is a dag that a server has loaded. timetable.Describe formats its schedule.
type Dag struct {
	store.Dag
	// Recent contains its served runs with the latest logical dates, newest first, if they were requested.
	Recent []*Run `json:"recent_runs,omitempty"`
	// ScheduleProblem is set by GetDag if the schedule is in the future, and gives the cause and the fix.
	ScheduleProblem string `json:"schedule_problem,omitempty"`
}

// ListDags returns the dags that match f, each with up to recentRunCount runs in Recent.
func (q DagQueries) ListDags(ctx context.Context, f store.DagFilter, recentRunCount int) (store.Listing[Dag], error) {
	records, err := q.svc.store.ListDags(ctx, f)
	if err != nil {
		return store.Listing[Dag]{}, translateStoreError(err, "")
	}
	return convertListing(records, func(record *store.Dag) (dag Dag, err error) {
		dag.Dag = *record
		if recentRunCount > 0 {
			dag.Recent, err = q.svc.ListRuns(ctx, store.RunFilter{DagID: dag.ID, Served: true, Order: "-logical_date", Limit: recentRunCount})
		}
		return dag, err
	})
}

// GetDag returns a dag that a server has loaded, even a stale one. GetVersion returns its definition.
func (q DagQueries) GetDag(ctx context.Context, id string) (*Dag, error) {
	record, err := q.svc.store.GetDag(ctx, id)
	if err != nil {
		return nil, translateStoreError(err, "there is no dag `%s`", id)
	}
	return &Dag{Dag: *record, ScheduleProblem: record.DescribeFutureSchedule(q.svc.clock.Now())}, nil
}

// ListTags returns the tags in use, with the number of dags that have each.
func (q DagQueries) ListTags(ctx context.Context) ([]store.NamedCount, error) {
	return q.svc.store.ListTags(ctx)
}

// ListVersions returns a dag's versions, the newest first.
func (q DagQueries) ListVersions(ctx context.Context, dagID string) ([]store.VersionInfo, error) {
	return q.svc.store.ListVersions(ctx, dagID)
}

// GetVersion returns the IR identified by hash, the version of a Dag, a Run or a VersionInfo.
func (q DagQueries) GetVersion(ctx context.Context, hash string) (*ir.Dag, error) {
	dag, err := q.svc.store.GetVersion(ctx, hash)
	return dag, translateStoreError(err, "there is no version %s", hash)
}

// GetSources returns the text of each file that a version was compiled from, by the path in its spans.
func (q DagQueries) GetSources(ctx context.Context, hash string) (map[string]string, error) {
	sources, err := q.svc.store.GetSources(ctx, hash)
	return sources, translateStoreError(err, "there is no version %s", hash)
}

// ListImportErrors returns the files of the dag directory that failed to load.
func (q DagQueries) ListImportErrors(ctx context.Context, f store.ImportErrorFilter) (store.Listing[store.ImportError], error) {
	return q.svc.store.ListImportErrors(ctx, f)
}
