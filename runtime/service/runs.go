package service

import (
	"context"
	"encoding/json"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

// Latest is a run id that selects a dag's newest run.
const Latest = "latest"

// Run is a run as users see it.
type Run struct {
	DagID         string          `json:"dag_id"`
	RunID         string          `json:"run_id"`
	State         engine.RunState `json:"state"`
	Type          string          `json:"run_type"`
	LogicalDate   time.Time       `json:"logical_date"`
	IntervalStart time.Time       `json:"interval_start"`
	IntervalEnd   time.Time       `json:"interval_end"`
	Started       time.Time       `json:"started_at,omitzero"`
	Ended         time.Time       `json:"ended_at,omitzero"`
	// Partition is set for the run of a partition.
	Partition string `json:"partition,omitempty"`
	// File is set for a local run.
	File    string          `json:"file,omitempty"`
	Version string          `json:"version"`
	Params  json.RawMessage `json:"params"`
	Only    []string        `json:"only,omitempty"`
	// Defines holds the --define values of a local run. It is nil if they are unknown.
	Defines map[string]string `json:"defines,omitempty"`
	// RunAfter is the time at which the run was due, and Created the time at which it was queued.
	RunAfter time.Time `json:"run_after,omitzero"`
	Created  time.Time `json:"created_at,omitzero"`
	// TriggeredBy is the user or the task that triggered the run, if any.
	TriggeredBy string `json:"triggered_by,omitempty"`
	Note        string `json:"note,omitempty"`
	Backfill    int64  `json:"backfill_id,omitempty"`
	// Late is true if the run missed its dag's deadline.
	Late bool `json:"late,omitempty"`
	// Record is the run's row in the store.
	Record store.Run `json:"-"`
}

// Ref returns the reference that identifies the run in a request.
func (r *Run) Ref() request.RunRef { return request.RunRef{DagID: r.DagID, RunID: r.RunID} }

// EffectiveStart returns the time from which the run's duration is measured. For a partly cleared run it precedes
// Started by the duration of the earlier rounds. It is zero if Started is zero.
func (r *Run) EffectiveStart() time.Time {
	if r.Started.IsZero() {
		return r.Started
	}
	return r.Started.Add(-r.Record.Status.Earlier)
}

// DescribeRun returns the run with the record r.
func DescribeRun(r *store.Run) *Run {
	zone, err := timetable.Location(r.Timezone)
	if err != nil {
		zone = time.UTC // The zone affects only how the dates are displayed.
	}
	return &Run{
		DagID: r.DagID, RunID: r.RunID, State: r.Status.DisplayState(), Type: r.Type,
		Partition:   r.Partition,
		LogicalDate: r.LogicalDate.In(zone), IntervalStart: r.IntervalStart.In(zone), IntervalEnd: r.IntervalEnd.In(zone),
		Started: r.Status.Started, Ended: r.Status.Ended,
		File: r.Origin, Version: r.Version, Params: r.Params, Only: r.OnlyTasks, Defines: r.Defines, Record: *r,
		RunAfter: r.RunAfter, Created: r.Created, TriggeredBy: r.TriggeredBy, Note: r.Note, Backfill: r.Backfill, Late: r.Status.Late,
	}
}

// ListRuns returns the runs that match, the newest first. A local run whose
// process has died is interrupted.
func (s *Service) ListRuns(ctx context.Context, f store.RunFilter) ([]*Run, error) {
	requestedState := f.State
	page := f.Page
	// The store cannot distinguish these two states: that takes a check of the owner's lock.
	needsOwnerCheck := requestedState == engine.RunRunning || requestedState == engine.RunInterrupted
	if needsOwnerCheck {
		f.State = ""
		f.Undecided = true
		f.Page = store.Page{}
	}
	records, err := s.store.ListRuns(ctx, f)
	if err != nil {
		return nil, translateStoreError(err, "")
	}
	runs := make([]*Run, 0, len(records))
	for i := range records {
		run := DescribeRun(&records[i])
		if run.State == engine.RunRunning && s.isOrphaned(run) {
			// The owner may have finished the run after it was read.
			record, err := s.store.GetLatestRun(ctx, store.RunFilter{ID: run.Record.ID})
			if err != nil {
				return nil, err
			}
			run = DescribeRun(record)
			if run.State == engine.RunRunning && record.Owner == records[i].Owner {
				run.State = engine.RunInterrupted
			}
		}
		if !needsOwnerCheck || run.State == requestedState {
			runs = append(runs, run)
		}
	}
	if needsOwnerCheck {
		runs = store.Paginate(runs, page)
	}
	return runs, nil
}

// CountRuns returns the number of runs that match, on all pages. A local run
// whose process has died counts as running.
func (s *Service) CountRuns(ctx context.Context, f store.RunFilter) (int, error) {
	return s.store.CountRuns(ctx, f)
}

func (s *Service) isOrphaned(run *Run) bool {
	return run.File != "" && !s.home.IsOwnerAlive(run.Record.Owner)
}

// ListDagsWithRuns returns the sorted ids of the dags that have at least one run.
func (s *Service) ListDagsWithRuns(ctx context.Context) ([]string, error) {
	return s.store.ListDagsWithRuns(ctx)
}

// FindRun returns a run of a dag by its id, or the newest for Latest.
func (s *Service) FindRun(ctx context.Context, dagID, runID string) (*Run, error) {
	filter := store.RunFilter{DagID: dagID, RunID: runID, Limit: 1}
	if runID == Latest {
		filter.RunID = ""
	}
	runs, err := s.ListRuns(ctx, filter)
	switch {
	case err != nil:
		return nil, err
	case len(runs) > 0 && dagID != "" && runID != "":
		return runs[0], nil
	case runID == Latest:
		return nil, errcode.New(errcode.ErrNotFound, "dag `%s` has no runs%s", dagID, formatLocation(ctx, s.home.Dir))
	default:
		return nil, errcode.New(errcode.ErrNotFound, "dag `%s` has no run `%s`%s", dagID, runID, formatLocation(ctx, s.home.Dir))
	}
}

// formatLocation returns the suffix of a message that names stateDir, or "" for a remote user.
func formatLocation(ctx context.Context, stateDir string) string {
	if auth.ActorFromContext(ctx).Address != "" {
		return ""
	}
	return " in " + stateDir
}
