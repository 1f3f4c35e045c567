package action

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"dagc/stdlib/value"
)

// Run returns one of the errors in this file, optionally wrapped, to end a try with an outcome other than
// success or an ordinary failure.

// Skip ends the task as skipped.
type Skip struct{ Reason string }

func (s Skip) Error() string { return "skipped: " + s.Reason }

// Fatal fails the task immediately, without using its remaining retries.
type Fatal struct{ Err error }

func (f Fatal) Error() string { return f.Err.Error() }
func (f Fatal) Unwrap() error { return f.Err }

// RetryAfter fails the try, and delays the retry by at least Delay.
type RetryAfter struct {
	Err   error
	Delay time.Duration
}

func (r RetryAfter) Error() string { return r.Err.Error() }
func (r RetryAfter) Unwrap() error { return r.Err }

// NotReady means that a sensor must be poked again. It fails a task that is not a sensor, unless the action
// has AwaitTrigger and Until is set.
type NotReady struct {
	// Reason describes the awaited condition, or the observed state.
	Reason string
	// Until is the time of the next poke. If it is zero, poke_interval applies.
	Until time.Time
	// Continuation is the next poke's Try.Continuation. It may be nil, and needs an action that has AwaitTrigger.
	Continuation json.RawMessage
}

func (n NotReady) Error() string { return "not ready: " + n.Reason }

// Deferred suspends the try and releases its slot until a state that it queried through CrossDagClient
// changes, or until Trigger fires. Run is then called again.
type Deferred struct {
	// Reason describes the awaited condition.
	Reason string
	// Until is when to call Run even if nothing has changed. It may be zero, and is ignored with a Trigger.
	Until time.Time
	// Trigger, if it is not nil, is passed to Action.AwaitTrigger. Run then gets Try.TriggerResult, and Continuation
	// as Try.Continuation.
	Trigger      *Trigger
	Continuation json.RawMessage
}

func (d Deferred) Error() string { return "waiting: " + d.Reason }

// CrossDagClient gives a try access to other dags and to approvals. Each call is made on behalf of one task
// instance, and may be repeated after a retry or a crash.
type CrossDagClient interface {
	// Trigger starts a run of a dag and returns its id, or the id of the run
	// that this instance has already started.
	Trigger(ctx context.Context, run NewRun) (runID string, err error)
	// State returns the state of a run or of one of its tasks, or "" if there is none yet.
	State(ctx context.Context, target Target) (string, error)
	// Ask requests an approval from the operators. It returns the answer, or nil while the request is pending.
	Ask(ctx context.Context, question Question) (*Answer, error)
}

// NewRun is a run to trigger.
type NewRun struct {
	Dag string
	// RunID, if it is empty, is derived from the task instance.
	RunID string
	// Date is a time in RFC 3339, or empty for now.
	Date   string
	Params map[string]value.Value
	// OnCreated is set if this try has already created the run. A run that was deleted since is not recreated.
	OnCreated bool
}

// ErrNoApprover is returned by Ask if the request can never be answered.
var ErrNoApprover = errors.New("cannot prompt for approval: standard input is closed")

// Target identifies a dag run, by RunID or else by logical Date, or a task of that run.
type Target struct {
	Dag, RunID string
	Date       time.Time
	Task       string
}
