// Package ir is the contract between the compiler and the runtime: a dag with every template instantiated,
// every loop unrolled and every default applied.
//
// The IR is plain data with one JSON encoding. Equal programs encode to equal bytes. Fields named Meta
// (source locations, documentation) are excluded from hashes, so comments and formatting never create a new
// version. Values of these types are shared between goroutines and must not be modified once built.
package ir

import (
	"encoding/json/jsontext"
	"slices"
	"time"
)

// Format is the version of the JSON form that this build writes.
const Format = 2

// Limits that the compiler, the IR loader and the runtime all enforce.
const (
	MaxSourceBytes = 64 << 20  // of one source file
	MaxNesting     = 200       // levels of brackets, blocks, types or groups
	MaxTasks       = 1_000_000 // in one dag
	MaxOutputBytes = 16 << 20  // of one task's output, as JSON
	MaxElements    = 100_000   // of one mapped task or group
)

// Program is what `dagc serialize` writes: dags, sorted by id, and the text
// they were compiled from.
type Program struct {
	Format int    `json:"format"`
	Dags   []*Dag `json:"dags"`
	// Sources maps each Span.File to its text. Paths are slash-separated and relative to the directory that was
	// compiled, or to the compiled file's directory.
	Sources map[string]string `json:"sources,omitempty"`
}

// Dag is one pipeline.
type Dag struct {
	ID string `json:"id"`
	// Hash identifies this version of the dag. Seal sets it.
	Hash        string   `json:"hash"`
	Description string   `json:"description,omitzero"`
	Owner       string   `json:"owner,omitzero"`
	Tags        []string `json:"tags,omitempty"`
	Schedule    Schedule `json:"schedule"`
	// Paused is the dag's state when a server first loads it.
	Paused bool `json:"paused,omitzero"`
	// MaxActiveRuns and MaxActiveTasks are zero when the dag does not set them.
	MaxActiveRuns  int      `json:"max_active_runs,omitzero"`
	MaxActiveTasks int      `json:"max_active_tasks,omitzero"`
	Timeout        Duration `json:"timeout,omitzero"`
	Deadline       Duration `json:"deadline,omitzero"`
	FailOn         FailOn   `json:"fail_on"`
	// Params is sorted by name.
	Params []Param  `json:"params,omitempty"`
	Hooks  DagHooks `json:"hooks,omitzero"`
	// Pools contains the declared pools that its tasks and hooks use, sorted by name.
	Pools []Pool `json:"pools,omitempty"`
	// Assets contains the assets with keys that its schedule and outlets reference, sorted by URI.
	Assets []*Asset `json:"assets,omitempty"`
	// Groups is sorted by id.
	Groups []*Group `json:"groups,omitempty"`
	// Tasks is sorted by id.
	Tasks []*Task `json:"tasks"`
	Meta  DagMeta `json:"meta,omitzero"`
}

// FailOn selects the tasks that determine whether a run failed.
type FailOn string

// The FailOn values.
const (
	FailOnAny    FailOn = "any"    // any task without allow_failure
	FailOnLeaves FailOn = "leaves" // Airflow's rule
)

// Schedule specifies when a dag runs. At most one of Cron, Crons, Every, Once and Continuous is set. Assets may be
// set alone or with one of the first four, in which case either starts a run.
type Schedule struct {
	// Cron is a five-field expression or a preset such as "@daily".
	Cron      string          `json:"cron,omitzero"`
	Every     Duration        `json:"every,omitzero"`
	Once      bool            `json:"once,omitzero"`
	Assets    *AssetCondition `json:"assets,omitzero"`
	Timetable Timetable       `json:"timetable"`
	// Timezone is an IANA name. Dates and calendar functions use it, even in a dag that has no schedule.
	Timezone  string    `json:"timezone"`
	StartDate time.Time `json:"start_date,omitzero"`
	// EndDate is the last logical date, inclusive.
	EndDate time.Time `json:"end_date,omitzero"`
	Catchup bool      `json:"catchup,omitzero"`
	// SkipDates contains sorted YYYY-MM-DD days. No run is scheduled whose logical date falls on one of them in
	// Timezone.
	SkipDates []string `json:"skip_dates,omitempty"`
	// RunPerEvent gives each asset event its own run. Assets then has no All.
	RunPerEvent bool `json:"run_per_event,omitzero"`
	// Crons contains two or more sorted cron expressions. An instant that several of them match is one tick.
	Crons []string `json:"crons,omitempty"`
	// Continuous starts a run whenever the dag has none in progress.
	Continuous bool `json:"continuous,omitzero"`
	// Overlap applies to a tick that finds Dag.MaxActiveRuns runs in progress. Without it, the tick is queued.
	Overlap Overlap `json:"overlap,omitzero"`
	// Partition divides the runs of the dag. With Assets, each partition gets a run once its inputs are complete.
	Partition *Partitioning `json:"partition,omitzero"`
	// Late excludes every other trigger.
	Late *LateAsset `json:"late,omitzero"`
}

// ListCrons returns the cron expressions of s.
func (s Schedule) ListCrons() []string {
	if s.Cron != "" {
		return []string{s.Cron}
	}
	return s.Crons
}

// Overlap selects what a tick does if its run cannot start because of runs in progress.
type Overlap string

// The Overlap values.
const (
	OverlapQueue  Overlap = "queue"  // its run waits
	OverlapSkip   Overlap = "skip"   // it creates no run
	OverlapCancel Overlap = "cancel" // it cancels the oldest scheduled run
)

// Timetable selects which instant is the logical date of a scheduled run.
type Timetable string

// The timetables.
const (
	TriggerTimetable  Timetable = "trigger"       // the tick at which it starts
	IntervalTimetable Timetable = "data_interval" // the start of the interval that just ended
)

// AssetCondition is one asset, or all or any of several conditions. Exactly
// one field is set.
type AssetCondition struct {
	URI string           `json:"uri,omitzero"`
	All []AssetCondition `json:"all,omitempty"`
	Any []AssetCondition `json:"any,omitempty"`
}

// Param is an input of a run.
type Param struct {
	Name string `json:"name"`
	Type *Type  `json:"type"`
	// Default is absent when every run must give a value.
	Default jsontext.Value `json:"default,omitzero"`
	// Where must be true for a run to start. It reads only `params`.
	Where *Expr     `json:"where,omitzero"`
	Meta  ParamMeta `json:"meta,omitzero"`
}

// DagHooks are the tasks that run once for a run, outside its graph.
type DagHooks struct {
	OnFailure  []*Task `json:"on_failure,omitempty"`
	OnSuccess  []*Task `json:"on_success,omitempty"`
	OnDeadline []*Task `json:"on_deadline,omitempty"`
	// OnLate is set only with Schedule.Late.
	OnLate []*Task `json:"on_late,omitempty"`
}

// ListAll returns the hooks of every kind.
func (h DagHooks) ListAll() []*Task {
	return slices.Concat(h.OnFailure, h.OnSuccess, h.OnDeadline, h.OnLate)
}

// Group is a named set of tasks. Its edges are already on its tasks, so only
// a mapping, retries or a Loop change how they run.
type Group struct {
	// ID is the full dotted id, which prefixes the ids of its members.
	ID     string `json:"id"`
	Parent string `json:"parent,omitzero"`
	// Map gives every task in the group, nested groups included, one instance per element. Nothing inside a
	// mapped group has its own Map.
	Map *Mapping `json:"map,omitzero"`
	// Retries is how often all the group's tasks run again, after RetryDelay, if one of them has failed.
	Retries    int      `json:"group_retries,omitzero"`
	RetryDelay Duration `json:"retry_delay,omitzero"`
	Meta       Meta     `json:"meta,omitzero"`
}
