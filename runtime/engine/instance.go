package engine

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"dagc/spec/ir"
)

// Unmapped is the index of an instance that is not an element of a mapping.
const Unmapped = -1

// Key identifies an instance within a run.
type Key struct {
	// Task is empty for a dag's hook, and for the run's own timers.
	Task  string
	Index int
	// Hook is set for a hook of the instance that Task and Index name.
	Hook Hook
}

// String formats the key as `load`, `load[3]` or `load[3]:on_failure:notify`.
func (k Key) String() string {
	text := k.Task
	if k.Index != Unmapped {
		text += "[" + strconv.Itoa(k.Index) + "]"
	}
	if k.Hook != "" {
		text = strings.TrimPrefix(text+":"+string(k.Hook.Kind())+":"+k.Hook.ID(), ":")
	}
	return text
}

// Hook identifies one invocation of a hook, as KIND:TRY:ID.
type Hook string

// HookKind is the key under which a hook is declared.
type HookKind string

// The kinds of hook.
const (
	OnFailure  HookKind = "on_failure"
	OnRetry    HookKind = "on_retry"
	OnSuccess  HookKind = "on_success"
	OnKill     HookKind = "on_kill"
	OnDeadline HookKind = "on_deadline"
	OnLate     HookKind = "on_late"
)

func newHook(kind HookKind, try int, id string) Hook {
	return Hook(fmt.Sprintf("%s:%d:%s", kind, try, id))
}

func (h Hook) splitParts() (kind, try, id string) {
	kind, remainder, _ := strings.Cut(string(h), ":")
	try, id, _ = strings.Cut(remainder, ":")
	return kind, try, id
}

// Kind returns the kind of event that fired the hook.
func (h Hook) Kind() HookKind {
	kind, _, _ := h.splitParts()
	return HookKind(kind)
}

// Try returns the try that fired a task's hook, or the round that fired a dag's.
func (h Hook) Try() int {
	_, try, _ := h.splitParts()
	n, _ := strconv.Atoi(try)
	return n
}

// ID returns the id of the hook's task.
func (h Hook) ID() string {
	_, _, id := h.splitParts()
	return id
}

// State is the state of an instance. All but Expanded are Airflow's.
type State string

// The states.
const (
	None            State = "none"              // its trigger rule has not decided yet
	Scheduled       State = "scheduled"         // ready, and waiting for Run.Start
	Running         State = "running"           // started, and not reported yet
	UpForRetry      State = "up_for_retry"      // a try failed, and another follows at Due
	UpForReschedule State = "up_for_reschedule" // a sensor that pokes again at Due
	Deferred        State = "deferred"          // waiting for an external event
	Success         State = "success"
	Failed          State = "failed"
	Skipped         State = "skipped"
	UpstreamFailed  State = "upstream_failed"
	// Removed is an element beyond its mapping's current length, or a task that the run's version no longer has.
	// Its record is kept so that try numbers continue.
	Removed State = "removed"
	// Expanded is the state of the Unmapped instance of a mapped task once its elements replace it. Before that,
	// or if there are no elements, it is the task's only instance.
	Expanded State = "expanded"
)

// IsTerminal reports whether an instance in this state makes no further transition.
func (s State) IsTerminal() bool {
	return s == Success || s == Failed || s == Skipped || s == UpstreamFailed || !s.IsVisible()
}

// IsVisible reports whether users should see an instance in this state.
func (s State) IsVisible() bool { return s != Removed && s != Expanded }

// Instance is the record of a task, an element or a hook. An instance without
// a record is in the state None.
type Instance struct {
	Key
	State State
	// Try is the number of the latest started try, or zero. It never decreases.
	Try int
	// Started is when that try started: a sensor's first poke. It is zero once cleared.
	Started time.Time
	// Detail contains the remaining fields. Store it as one JSON value; it is often zero.
	Detail
}

// Detail contains the fields that only some instances need.
type Detail struct {
	// Cause is the reason for the instance's state. For a running instance it is the reason for stopping it.
	Cause Cause `json:"cause,omitempty"`
	// Message is the error of the last try, or why it skipped itself.
	Message string `json:"message,omitempty"`
	// SpentTries counts the failed tries since the instance was last cleared.
	SpentTries int `json:"spent,omitempty"`
	// FailedTries is SpentTries plus the tries that were interrupted. A try reads the checkpoints of only these tries.
	FailedTries int `json:"failed_tries,omitempty"`
	// FailureDetails and IsRetryRejected are those of the last try's Report.
	FailureDetails  ir.FailureDetails `json:"failure_details,omitzero"`
	IsRetryRejected bool              `json:"retry_rejected,omitempty"`
	// Poke counts how often the try was restarted after a wait. It is one higher while the instance waits.
	Poke int `json:"poke,omitempty"`
	// Due is when the instance becomes ready again.
	Due time.Time `json:"due,omitzero"`
	// Deadline is when a sensor or a deferred task stops waiting.
	Deadline time.Time `json:"deadline,omitzero"`
	// Phase and Suspension are those of the try's last Report that waited.
	Phase      Phase  `json:"phase,omitempty"`
	Suspension []byte `json:"suspension,omitempty"`
	// Count is the number of elements of an Expanded instance.
	Count int `json:"count,omitempty"`
	// Follow contains the direct children that a branch chose.
	Follow []string `json:"follow,omitempty"`
	// Skip contains the sorted ids of the tasks that a success named in Report.Skip.
	Skip []string `json:"skip,omitempty"`
	// Iteration is the iteration of the enclosing loop in which the latest try started, or zero.
	Iteration int `json:"iteration,omitempty"`
	// RetryGroup is the id of the group that will retry because this instance has failed.
	RetryGroup string `json:"retry_group,omitempty"`
	// PreviousTry is RepeatPosition.PreviousTry, in the record of a repeated group. That record has the group's id as
	// its Task and the state Removed, and also uses Iteration, SpentTries, Due and Count.
	PreviousTry int `json:"previous_try,omitempty"`
	// Failure is what a hook reads as `failure`. It is nil for on_success.
	Failure *Failure `json:"failure,omitempty"`
}

// Failure describes the try that fired a hook. Task is empty if no task caused the failure, as when a run
// misses its deadline.
type Failure struct {
	Task  string `json:"task,omitempty"`
	Index int    `json:"index"`
	Try   int    `json:"try,omitempty"`
	Error string `json:"error"`
	// IsResumable is set if the try was lost, and another try follows it.
	IsResumable bool              `json:"is_resumable,omitempty"`
	Details     ir.FailureDetails `json:"details,omitzero"`
}

// Cause is the reason for the state of an instance or a run.
type Cause string

// The causes.
const (
	ByRule         Cause = "trigger_rule"    // its trigger rule can no longer be met
	BySetup        Cause = "setup"           // a setup that it needs did not succeed
	ByBranch       Cause = "branch"          // a branch did not follow it
	ByShortCircuit Cause = "short_circuit"   // an upstream short circuit returned false
	ByWhen         Cause = "when"            // its `when` was false
	ByItself       Cause = "itself"          // its own try failed or asked to be skipped
	ByEmptyMap     Cause = "empty_map"       // it maps over an empty list
	ByMapInput     Cause = "map_input"       // a task that provides its list did not succeed
	ByMapError     Cause = "map_error"       // its list could not be computed
	ByTimeout      Cause = "timeout"         // the try took longer than `timeout`
	ByWaitTimeout  Cause = "wait_timeout"    // it waited longer than `wait_timeout`
	ByLoss         Cause = "lost"            // the try's worker or scheduler terminated
	ByCancel       Cause = "cancelled"       // the run was cancelled
	ByRunTimeout   Cause = "run_timeout"     // the run took longer than the dag's `timeout`
	ByInterrupt    Cause = "interrupted"     // the run was interrupted
	ByKillHook     Cause = "kill_hook"       // only in a Reason: its on_kill hook has not ended
	ByStopping     Cause = "stopping"        // only in a Reason: a teardown waits for tasks that are being stopped
	ByInput        Cause = "input"           // only in a Reason: a task that it reads has not ended
	ByClear        Cause = "cleared"         // it was cleared while it ran
	ByMarkSuccess  Cause = "marked_success"  // a user marked it
	ByMarkFailed   Cause = "marked_failed"   // a user marked it
	ByOnly         Cause = "not_selected"    // the run is limited to other tasks
	Chose          Cause = "chose"           // a branch that succeeded, and follows Detail.Follow
	Halted         Cause = "short_circuited" // a short circuit that succeeded, and was false
)

// The causes that only repeated groups have.
const (
	Repeated        Cause = "repeated"       // only in a TryEnd: a gate that started another iteration
	ByMaxIterations Cause = "max_iterations" // a gate whose condition is false in the last iteration
	ByIteration     Cause = "iteration"      // a gate that waits for the tasks of its loop, or one of them failed
	ByGroupRetry    Cause = "group_retry"    // only in a Reason: the retry delay of its group has not ended
	ByRepeatedGroup Cause = "repeated_group" // only in a Reason: an upstream group may still repeat
)

// RunState is the state of a run.
type RunState string

// The states of a run. Run.Resume continues an interrupted run.
const (
	RunQueued      RunState = "queued" // it waits for a server to start it, and only its hooks run
	RunRunning     RunState = "running"
	RunSuccess     RunState = "success"
	RunFailed      RunState = "failed"
	RunInterrupted RunState = "interrupted"
	// RunCancelled is returned only by Status.DisplayState. Status.State is RunFailed for a cancelled run.
	RunCancelled RunState = "cancelled"
)

// Status is the record of the run itself.
type Status struct {
	// State is final as soon as the last task ends, before the dag's hooks run.
	State RunState `json:"state"`
	// Done is true once the hooks have ended too. A run that is not done must be restored after a restart,
	// regardless of its State.
	Done bool `json:"done,omitempty"`
	// Stop is ByCancel, ByRunTimeout, ByMarkFailed or ByInterrupt if the run was stopped.
	Stop Cause `json:"stop,omitempty"`
	// Round starts at 1, and is incremented when an ended run is reopened.
	Round int `json:"round"`
	// Started is when this round began. The dag's timeout counts from it, and its
	// deadline too, unless the round was Due earlier and had to wait.
	Started time.Time `json:"started"`
	Due     time.Time `json:"due,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	// Earlier is the duration of the previous rounds, or zero if all their tasks have been cleared.
	Earlier time.Duration `json:"earlier,omitempty"`
	// Late is true if the dag's deadline passed in this round.
	Late bool `json:"late,omitempty"`
	// Cleared is true once an instance has been cleared, in any round. Every task then waits for the tasks
	// that it reads, regardless of trigger rules.
	Cleared bool `json:"cleared,omitempty"`
}

// DisplayState returns the state under which the run is listed and counted:
// RunCancelled if a cancel failed the run, and otherwise State.
func (s Status) DisplayState() RunState {
	if s.State == RunFailed && s.Stop == ByCancel {
		return RunCancelled
	}
	return s.State
}
