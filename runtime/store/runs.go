package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
)

// ErrRunExists means that the dag already has a run with that id.
var ErrRunExists = errors.New("the dag already has a run with this id")

// The types of run.
const (
	ScheduledRun = "scheduled"
	ManualRun    = "manual"
	BackfillRun  = "backfill"
	AssetRun     = "asset_triggered"
)

// Run is the record of one run of a dag.
type Run struct {
	// ID numbers the runs of a store in the order of their creation. None is used twice.
	ID           int64
	DagID, RunID string
	// Origin names the file that a local run was started from. It is empty for any other run.
	Origin string
	// Type is what tasks read as run_type.
	Type string
	// Version is the hash of the dag that the run is pinned to.
	Version string
	// Dir is the working directory of its tasks.
	Dir string
	// Timezone is its version's, in which its dates are shown.
	Timezone string

	LogicalDate, IntervalStart, IntervalEnd, RunAfter time.Time
	Created                                           time.Time

	// Partition is the name of the partition that the run was created for, or empty.
	Partition string

	// OnlyTasks contains the tasks that the run is limited to, or is empty.
	OnlyTasks []string
	// Params is an object with the value of every param. Given names those
	// that did not take their default.
	Params      json.RawMessage
	GivenParams []string
	// SealedParams is the encrypted object of the secret params, which Params has masked, or nil.
	SealedParams []byte
	// Defines contains the --define values of a local run. It is nil if they are unknown.
	Defines map[string]string
	// Owner identifies the process that executes the run, or last did.
	Owner string
	// TriggeredBy names the person or the task that asked for the run, if one did.
	TriggeredBy string
	Note        string
	// Backfill is the id of the backfill that last queued it, or zero.
	Backfill int64
	// Status has Round zero until the run's first step is recorded.
	Status engine.Status
}

const runColumns = `id, dag_id, run_id, origin, run_type, version, dir, timezone, logical_date, interval_start,
	interval_end, run_after, created_at, only_tasks, given_params, owner, status, params, sealed_params, triggered_by, note, backfill, defines,
	partition_name`

func (r *Run) fields() []any {
	return []any{
		&r.ID, &r.DagID, &r.RunID, &r.Origin, &r.Type, &r.Version, &r.Dir, &r.Timezone,
		unixMicros{&r.LogicalDate}, unixMicros{&r.IntervalStart}, unixMicros{&r.IntervalEnd}, unixMicros{&r.RunAfter}, unixMicros{&r.Created},
		asJSON(&r.OnlyTasks), asJSON(&r.GivenParams), &r.Owner, asJSON(&r.Status), jsonText{&r.Params}, &r.SealedParams,
		&r.TriggeredBy, &r.Note, &r.Backfill, asJSON(&r.Defines), &r.Partition,
	}
}

const insertRunsSQL = `INSERT INTO runs (dag_id, run_id, origin, run_type, version, dir, timezone,
	logical_date, interval_start, interval_end, run_after, created_at, only_tasks, given_params, owner,
	state, done, status, params, sealed_params, triggered_by, note, backfill, defines, partition_name)`

// appendValues appends the values of insertRunsSQL to args.
func (r *Run) appendValues(args []any) []any {
	return append(args, r.DagID, r.RunID, r.Origin, r.Type, r.Version, r.Dir, r.Timezone,
		// The zero time is a logical date like any other.
		r.LogicalDate.UnixMicro(), unixMicros{&r.IntervalStart}, unixMicros{&r.IntervalEnd},
		unixMicros{&r.RunAfter}, unixMicros{&r.Created}, asJSON(&r.OnlyTasks), asJSON(&r.GivenParams), r.Owner,
		string(r.Status.DisplayState()), r.Status.Done, asJSON(&r.Status), jsonText{&r.Params}, r.SealedParams,
		r.TriggeredBy, r.Note, r.Backfill, asJSON(&r.Defines), r.Partition)
}

// CreateRun adds a run whose version is stored, and sets its ID. If it returns ErrRunExists, tx remains usable.
func (tx *Tx) CreateRun(ctx context.Context, r *Run) error {
	args := r.appendValues(nil)
	id, err := tx.queryOne(ctx, singleColumn[int64],
		insertRunsSQL+` VALUES `+formatPlaceholders(len(args))+` ON CONFLICT (dag_id, run_id) DO NOTHING RETURNING id`, args...)
	if errors.Is(err, errcode.ErrNotFound) {
		return fmt.Errorf("run %s: %w", r.RunID, ErrRunExists)
	} else if err != nil {
		return err
	}
	r.ID = *id
	return nil
}

// CreateRuns is CreateRun for each of runs, in fewer statements. If one of them exists, it returns the database's
// error, and tx must be rolled back.
func (tx *Tx) CreateRuns(ctx context.Context, runs []*Run) error {
	err := tx.insertAll(insertRunsSQL, "", runs, func(args []any, run **Run) []any { return (*run).appendValues(args) })
	if err != nil || len(runs) == 0 {
		return err
	}
	// MySQL has no RETURNING. Since tx holds the write lock, the greatest ids are those of runs.
	ids, err := tx.queryAll(WithScope(ctx, nil), singleColumn[int64], `SELECT id FROM runs ORDER BY id DESC LIMIT ?`, len(runs))
	for i, id := range ids {
		runs[len(runs)-1-i].ID = id
	}
	return err
}

// SetOwner records the process that executes run.
func (tx *Tx) SetOwner(run int64, owner string) error {
	return tx.execExpectingRow("run", `UPDATE runs SET owner = ? WHERE id = ?`, owner, run)
}

// UpdateRunVersion records a run's new Version, Dir, Timezone, Params, Given and Defines.
func (tx *Tx) UpdateRunVersion(r *Run) error {
	return tx.execExpectingRow("run", `UPDATE runs SET version = ?, dir = ?, timezone = ?, given_params = ?, params = ?,
		sealed_params = ?, defines = ? WHERE id = ?`,
		r.Version, r.Dir, r.Timezone, asJSON(&r.GivenParams), jsonText{&r.Params}, r.SealedParams, asJSON(&r.Defines), r.ID)
}

// SetStatus records the status of run.
func (tx *Tx) SetStatus(run int64, s engine.Status) error {
	_, err := tx.exec(`UPDATE runs SET state = ?, done = ?, late = ?, started_at = ?, ended_at = ?, status = ? WHERE id = ?`,
		string(s.DisplayState()), s.Done, s.Late, unixMicros{&s.Started}, unixMicros{&s.Ended}, asJSON(&s), run)
	return err
}

// SetNote replaces a run's note.
func (tx *Tx) SetNote(run int64, note string) error {
	return tx.execExpectingRow("run", `UPDATE runs SET note = ? WHERE id = ?`, note, run)
}

// DeleteRun removes a run with all that was recorded of it.
func (tx *Tx) DeleteRun(run int64) error {
	return tx.execExpectingRow("run", `DELETE FROM runs WHERE id = ?`, run)
}

// RunFilter selects runs. A zero field matches all.
type RunFilter struct {
	ID           int64
	DagID, RunID string
	// Origin matches the local runs of one file.
	Origin      string
	LogicalDate time.Time
	Partition   string
	State       engine.RunState
	// Unfinished matches the runs that their owner has not released.
	Unfinished bool
	// Undecided matches the runs that are running or interrupted.
	Undecided bool
	// Resumable matches the runs of a whole dag that are unfinished or did not succeed.
	Resumable bool
	// HasStarted matches the runs that reached this task and did not exclude it.
	HasStarted string
	// Local matches the local runs whose Origin starts with OriginPrefix.
	Local        bool
	OriginPrefix string
	// Served excludes local runs.
	Served bool
	// States and Types match any of their elements. State and States are compared with Status.DisplayState.
	States []engine.RunState
	Types  []string
	// Backfill matches the runs of a backfill's dates, including those that it has not started.
	Backfill int64
	// Pattern matches a part of the run id, case-insensitively and with the wildcards % and _. UserPattern is one for TriggeredBy.
	Pattern, UserPattern string
	DagIDs               []string
	// Late matches the runs that passed their dag's deadline.
	Late                            bool
	Dates, RunAfter, Started, Ended TimeRange
	// Conditions are on the fields of buildRunFields.
	Conditions Conditions
	// Order is by id, dag_id, run_id, state, logical_date, run_after, started_at or ended_at.
	Order Order
	Page
}

func (f *RunFilter) buildWhere() (c whereBuilder) {
	c.addIf(f.HasStarted != "", `EXISTS (SELECT 1 FROM instances WHERE run = runs.id AND task = ? AND hook = '' AND (try > 0 OR only_tasks IS NULL))`, f.HasStarted)
	c.addIf(f.ID != 0, "id = ?", f.ID)
	c.addIf(f.DagID != "", "dag_id = ?", f.DagID)
	c.addIf(f.RunID != "", "run_id = ?", f.RunID)
	c.addIf(f.Partition != "", "partition_name = ?", f.Partition)
	c.addIf(f.Origin != "", "origin = ?", f.Origin)
	c.addIf(!f.LogicalDate.IsZero(), "logical_date = ?", unixMicros{&f.LogicalDate})
	state := "state"
	if f.DagID != "" || f.Backfill != 0 {
		state = "state || ''" // Or SQLite would go through the runs of every dag that have the state.
	}
	c.addIf(f.State != "", state+" = ?", f.State)
	c.addIf(f.Unfinished, "NOT done")
	c.addIf(f.Undecided, state+" IN (?, ?)", engine.RunRunning, engine.RunInterrupted)
	c.addIf(f.Resumable, "only_tasks IS NULL AND (NOT done OR state <> ?)", engine.RunSuccess)
	c.addIf(f.Local, "origin <> '' AND substr(origin, 1, ?) = ?", utf8.RuneCountInString(f.OriginPrefix), f.OriginPrefix)
	c.addIf(f.Served, "origin = ''")
	c.addIf(f.Backfill != 0, `id IN (SELECT id FROM runs WHERE backfill <> 0 AND backfill = ?
		UNION ALL SELECT run FROM backfill_dates WHERE backfill = ?)`, f.Backfill, f.Backfill)
	c.addIf(f.Late, "late")
	c.addIn(state, f.States)
	c.addIn("run_type", f.Types)
	c.addLike(f.Pattern, "run_id")
	c.addLike(f.UserPattern, "triggered_by")
	c.addIn("dag_id", f.DagIDs)
	c.addTimeRange("logical_date", f.Dates)
	c.addTimeRange("run_after", f.RunAfter)
	c.addTimeRange("started_at", f.Started)
	c.addTimeRange("ended_at", f.Ended)
	if len(f.Conditions) > 0 {
		c.addConditions(f.Conditions, buildRunFields("runs"))
	}
	return c
}

// ListRuns returns the runs that match, by default the newest first.
func (q Queries) ListRuns(ctx context.Context, f RunFilter) ([]Run, error) {
	order, err := f.Order.buildOrderClause("id DESC", "id", "dag_id", "run_id", "state", "logical_date", "run_after", "started_at", "ended_at")
	if err != nil {
		return nil, err
	}
	c := f.buildWhere()
	page := ` FROM runs` + c.buildClause() + order + f.buildLimitClause()
	if f.Order != "" && f.Limit > 0 {
		page = ` FROM runs WHERE id IN (SELECT id` + page + `)` + order // Ids are much less to sort than whole rows.
	}
	return q.queryAll(ctx, (*Run).fields, `SELECT `+runColumns+page, c.args...)
}

// CountRuns returns the number of runs that match, on all pages.
func (q Queries) CountRuns(ctx context.Context, f RunFilter) (int, error) {
	return q.countRows(ctx, "runs", f.buildWhere())
}

// GetLatestRun returns the newest run that matches, or ErrNotFound.
func (q Queries) GetLatestRun(ctx context.Context, f RunFilter) (*Run, error) {
	f.Limit = 1
	runs, err := q.ListRuns(ctx, f)
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		return nil, errcode.ErrNotFound
	}
	return &runs[0], nil
}

// ListDagsWithRuns returns the sorted ids of the dags that have a run.
func (q Queries) ListDagsWithRuns(ctx context.Context) ([]string, error) {
	return q.queryAll(ctx, singleColumn[string], `SELECT DISTINCT dag_id FROM runs ORDER BY dag_id`)
}
