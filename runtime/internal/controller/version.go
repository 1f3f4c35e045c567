package controller

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// dagVersion is a version of a dag with its execution plan and timetable.
type dagVersion struct {
	*ir.Dag
	plan  *engine.Plan
	table *timetable.Timetable
}

// maxCachedVersions bounds the version cache. An active run keeps its own reference.
const maxCachedVersions = 4 * stepBatchSize

func (s *shared) loadVersion(ctx context.Context, hash string) (*dagVersion, error) {
	if version := s.versions[hash]; version != nil {
		return version, nil
	}
	dag, err := s.cfg.Store.GetVersion(ctx, hash)
	if err != nil {
		return nil, err
	}
	s.reserveVersions(1)
	return s.cacheVersion(dag)
}

// prefetchVersions caches the versions of hashes with one query. It leaves any error for loadVersion to report.
func (s *shared) prefetchVersions(ctx context.Context, hashes []string) {
	s.reserveVersions(len(hashes))
	hashes = slices.DeleteFunc(hashes, func(hash string) bool { return s.versions[hash] != nil })
	dags, _ := s.cfg.Store.GetVersions(ctx, hashes)
	for _, dag := range dags {
		_, _ = s.cacheVersion(dag)
	}
}

// reserveVersions makes the cache able to take count more versions.
func (s *shared) reserveVersions(count int) {
	if len(s.versions)+count > maxCachedVersions {
		clear(s.versions)
	}
}

func (s *shared) cacheVersion(dag *ir.Dag) (_ *dagVersion, err error) {
	version := &dagVersion{Dag: dag}
	if version.plan, err = engine.NewPlan(dag); err != nil {
		return nil, err
	}
	if version.table, err = timetable.New(dag.Schedule); err != nil {
		return nil, err
	}
	s.versions[dag.Hash] = version
	return version, nil
}

func (version *dagVersion) dependsOnPast() bool {
	return slices.ContainsFunc(version.Tasks, func(t *ir.Task) bool { return t.DependsOnPast })
}

// pinRun sets the version, directory and params of run from dag, version and givenParams.
func (s *shared) pinRun(ctx context.Context, run *store.Run, dag *store.Dag, version *dagVersion, givenParams map[string]value.Value) error {
	params, err := eval.Params(version.Dag, givenParams)
	if err != nil {
		return errcode.Invalid("params", "%v", err)
	}
	run.DagID = dag.ID
	run.Version = version.Hash
	run.Dir = dag.GetTaskDir()
	run.Timezone = version.Schedule.Timezone
	run.GivenParams = value.Keys(givenParams)
	return scheduler.StoreParams(ctx, s.cfg.Vault, run, version.Dag, params)
}

// newQueuedRun returns a queued copy of template for dates. Its id has Airflow's format.
func newQueuedRun(template store.Run, kind string, dates timetable.Run, now time.Time) *store.Run {
	template.Type = kind
	template.RunID = kind + "__" + dates.LogicalDate.UTC().Format("2006-01-02T15:04:05.999999-07:00")
	asStored := func(t time.Time) time.Time { return t.UTC().Truncate(time.Microsecond) }
	template.LogicalDate = asStored(dates.LogicalDate)
	template.IntervalStart = asStored(dates.IntervalStart)
	template.IntervalEnd = asStored(dates.IntervalEnd)
	template.RunAfter = asStored(dates.RunAfter)
	template.Created = now
	template.Status = engine.Status{State: engine.RunQueued}
	return &template
}

// findDatesForNow returns the dates of a run triggered at now. Its logical date differs from those of all runs and
// ticks.
func (s *shared) findDatesForNow(ctx context.Context, version *dagVersion, now time.Time) (timetable.Run, error) {
	return new(dateFinder).findDatesForNow(ctx, s.cfg.Store, version, now)
}

// dateFinder saves queries when several runs of one dag are triggered. It is valid until the next commit.
type dateFinder struct {
	// The dag has no run with a logical date in [unusedStart, unusedEnd). A zero unusedEnd is unbounded.
	unusedStart, unusedEnd time.Time
}

func (f *dateFinder) isUnused(date time.Time) bool {
	return !f.unusedStart.IsZero() && !date.Before(f.unusedStart) && (f.unusedEnd.IsZero() || date.Before(f.unusedEnd))
}

func (f *dateFinder) findDatesForNow(ctx context.Context, db *store.Store, version *dagVersion, now time.Time) (timetable.Run, error) {
	dates := version.table.ManualRun(now)
	for date := now; ; date = date.Add(time.Microsecond) {
		if !f.isUnused(date) {
			nextRunDate, err := db.GetNextRunDate(ctx, version.ID, date)
			if err != nil {
				return dates, err
			}
			*f = dateFinder{date, nextRunDate}
		}
		if f.isUnused(date) && len(slices.Collect(version.table.Between(date, date))) == 0 {
			dates.LogicalDate = date
			return dates, nil
		}
	}
}

func decodeParams(data json.RawMessage) (map[string]value.Value, error) {
	if len(data) == 0 {
		return nil, nil
	}
	decoded, err := value.FromJSON(data)
	params, isObject := decoded.(map[string]value.Value)
	if err != nil || !isObject && decoded != nil {
		return nil, errcode.Invalid("params", "the params must be a JSON object")
	}
	return params, nil
}
