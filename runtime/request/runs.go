package request

import (
	"encoding/json"
	"strings"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/store"
)

// RunRef names a run.
type RunRef struct {
	DagID string `json:"dag_id"`
	RunID string `json:"run_id"`
}

// Trigger creates a manual run. It is queued until a server schedules, the dag is
// not paused, and max_active_runs allows it. A run id or a logical date that
// another run of the dag has is ErrConflict.
type Trigger struct {
	withReply[RunRef]
	DagID string `json:"dag_id"`
	// RunID is made from the logical date if it is empty.
	RunID string `json:"run_id,omitempty"`
	// LogicalDate is a date or a time, as `--date` takes it. Without it the run is for now.
	LogicalDate string `json:"logical_date,omitempty"`
	// Partition names the run's partition, in a dag that has partitions. By default it contains LogicalDate.
	Partition string `json:"partition,omitempty"`
	// IntervalStart and IntervalEnd, if both are set, replace the timetable's.
	IntervalStart time.Time `json:"data_interval_start,omitzero"`
	IntervalEnd   time.Time `json:"data_interval_end,omitzero"`
	// RunAfter delays the start of the run until then, as does a logical date in the future.
	RunAfter time.Time `json:"run_after,omitzero"`
	// Params is an object, checked against the dag's params.
	Params json.RawMessage `json:"params,omitempty"`
	Note   string          `json:"note,omitempty"`
	// Expected makes the request conditional.
	Expected Precondition `json:"expected,omitzero"`
}

var _ = register[Trigger]()

// Declare implements Request.
func (r Trigger) Declare() Declaration {
	return newAudited("Trigger", auth.TriggerRun, auth.Target{DagID: r.DagID})
}

// CreateRun is Trigger for a sender that needs the record of the new run. Concurrent requests share one commit.
type CreateRun struct {
	withReply[CreatedRun]
	Trigger Trigger `json:"trigger"`
}

var _ = register[CreateRun]()

// Declare implements Request.
func (r CreateRun) Declare() Declaration {
	declaration := r.Trigger.Declare()
	declaration.Kind = "CreateRun"
	return declaration
}

// CreatedRun is a run as it was created.
type CreatedRun struct {
	// Record has no SealedParams.
	Record  store.Run         `json:"record"`
	Version store.VersionInfo `json:"version"`
}

// Cancel stops a run and fails it. Teardowns and hooks still run, unless it
// has never started. A run that has ended is ErrConflict.
type Cancel struct {
	withReply[Done]
	RunRef
	// Expected makes the request conditional.
	Expected Precondition `json:"expected,omitzero"`
}

var _ = register[Cancel]()

// Declare implements Request.
func (r Cancel) Declare() Declaration {
	return newAudited("Cancel", auth.CancelRun, auth.Target{DagID: r.DagID, RunID: r.RunID})
}

// Instance names a task of a run, or one element of it.
type Instance struct {
	RunID  string `json:"run_id"`
	TaskID string `json:"task_id"`
	// MapIndex is -1 unless it is an element.
	MapIndex int `json:"map_index"`
	// State is its state before the change.
	State engine.State `json:"state"`
}

// Clear makes tasks run again, and replies with them. A run that has ended
// is queued again.
type Clear struct {
	withReply[[]Instance]
	DagID string `json:"dag_id"`
	// RunID names one run. Without it the request is for every run of the server
	// whose logical date lies from From to To, either of which may be zero.
	RunID string    `json:"run_id,omitempty"`
	From  time.Time `json:"from,omitzero"`
	To    time.Time `json:"to,omitzero"`
	// Tasks is empty for all. An Index of engine.Unmapped means every element.
	Tasks      []engine.Target `json:"tasks,omitempty"`
	Upstream   bool            `json:"upstream,omitempty"`
	Downstream bool            `json:"downstream,omitempty"`
	OnlyFailed bool            `json:"only_failed,omitempty"`
	// Latest moves the run to the dag's current version. It is ErrConflict while a task runs.
	Latest bool `json:"latest,omitempty"`
	// Note, if not nil, replaces that of each run.
	Note *string `json:"note,omitempty"`
	// DryRun returns the reply without changing anything.
	DryRun bool `json:"dry_run,omitempty"`
	// Expected makes the request conditional.
	Expected Precondition `json:"expected,omitzero"`
}

var _ = register[Clear]()

// Declare implements Request.
func (r Clear) Declare() Declaration {
	target := auth.Target{DagID: r.DagID, RunID: r.RunID, Task: formatTasks(r.Tasks), Detail: r.formatOptions()}
	return newAudited("Clear", auth.ClearTasks, target)
}

func (r Clear) formatOptions() string {
	var options []string
	add := func(isSet bool, option string) {
		if isSet {
			options = append(options, option)
		}
	}
	add(!r.From.IsZero(), "from "+r.From.Format(time.RFC3339))
	add(!r.To.IsZero(), "to "+r.To.Format(time.RFC3339))
	add(r.Upstream, "upstream")
	add(r.Downstream, "downstream")
	add(r.OnlyFailed, "only failed")
	add(r.Latest, "on the latest version")
	add(r.Note != nil, newNoteDetail)
	return strings.Join(options, ", ")
}

const newNoteDetail = "with a new note"

func formatTasks(targets []engine.Target) string {
	names := make([]string, len(targets))
	for i, target := range targets {
		names[i] = engine.Key{Task: target.ID, Index: target.Index}.String()
	}
	return strings.Join(names, ", ")
}

// Mark gives tasks the state success or failed, and replies with those that
// had another. One that is running is stopped.
type Mark struct {
	withReply[[]Instance]
	RunRef
	// Tasks is empty for the run: then success marks every task that is not
	// skipped, and failed those that have not ended, or all if none is left.
	// The teardowns of setups that have run are not marked.
	Tasks []engine.Target `json:"tasks,omitempty"`
	State engine.State    `json:"state"`
	// Output, unless it is empty, is the JSON text that becomes the output of the one task that is marked as success.
	Output string `json:"output,omitempty"`
	// Note, if not nil, replaces the run's.
	Note   *string `json:"note,omitempty"`
	DryRun bool    `json:"dry_run,omitempty"`
	// Expected makes the request conditional.
	Expected Precondition `json:"expected,omitzero"`
}

var _ = register[Mark]()

// Declare implements Request.
func (r Mark) Declare() Declaration {
	operation := auth.MarkTasks
	if len(r.Tasks) == 0 {
		operation = auth.MarkRun
	}
	target := auth.Target{DagID: r.DagID, RunID: r.RunID, Task: formatTasks(r.Tasks), Detail: string(r.State)}
	if r.Output != "" {
		target.Detail += ", with an output"
	}
	if r.Note != nil {
		target.Detail += ", " + newNoteDetail
	}
	return newAudited("Mark", operation, target)
}

// SetNote replaces a run's note.
type SetNote struct {
	withReply[Done]
	RunRef
	Note string `json:"note"`
}

var _ = register[SetNote]()

// Declare implements Request.
func (r SetNote) Declare() Declaration {
	return newAudited("SetNote", auth.NoteRun, auth.Target{DagID: r.DagID, RunID: r.RunID})
}

// DeleteRun removes a run with its logs. One in progress is ErrConflict. The
// schedule does not make it again.
type DeleteRun struct {
	withReply[Done]
	RunRef
}

var _ = register[DeleteRun]()

// Declare implements Request.
func (r DeleteRun) Declare() Declaration {
	return newAudited("DeleteRun", auth.DeleteRun, auth.Target{DagID: r.DagID, RunID: r.RunID})
}

// Approve answers the question of a task, in the actor's name.
type Approve struct {
	withReply[Done]
	RunRef
	TaskID string `json:"task_id"`
	// MapIndex is -1 unless the task is mapped.
	MapIndex int `json:"map_index"`
	// Answer is one of the question's choices.
	Answer string `json:"answer"`
	// Choices replaces Answer unless it is empty.
	Choices []string `json:"choices,omitempty"`
	// Params contains JSON values for the question's params, and ParamTexts values as a user types them.
	Params     map[string]json.RawMessage `json:"params,omitempty"`
	ParamTexts map[string]string          `json:"param_texts,omitempty"`
	// Expected makes the request conditional.
	Expected Precondition `json:"expected,omitzero"`
}

var _ = register[Approve]()

// ListChoices returns the selected choices.
func (r Approve) ListChoices() []string {
	if len(r.Choices) > 0 {
		return r.Choices
	}
	return []string{r.Answer}
}

// Declare implements Request.
func (r Approve) Declare() Declaration {
	task := engine.Key{Task: r.TaskID, Index: r.MapIndex}.String()
	return newAudited("Approve", auth.Approve, auth.Target{DagID: r.DagID, RunID: r.RunID, Task: task, Detail: strings.Join(r.ListChoices(), ", ")})
}
