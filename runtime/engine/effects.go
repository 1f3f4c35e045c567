package engine

import (
	"errors"
	"time"

	"dagc/spec/ir"
)

// Effects lists what the caller must persist and execute. The caller owns the slices.
type Effects struct {
	// Changed contains the current record of each changed instance, once. The stored output of an instance whose
	// state is not Success is invalid.
	Changed []Instance
	// Ended contains the tries that ended, in order. A try starts with the Attempt whose Poke is zero.
	Ended []TryEnd
	// Status is the run's record, or nil if it did not change.
	Status *Status

	// Ready contains the instances that became Scheduled, including hooks.
	Ready []Key
	// Expand contains the mappings whose length the run needs.
	Expand []Expansion
	// Stop contains the running attempts to terminate. Each must still be reported once its processes have
	// exited: as Stopped, or with the outcome that it reached first.
	Stop   []Attempt
	Timers []Timer
}

// Attempt identifies one execution of an instance: a try, or one poke of it.
type Attempt struct {
	Key
	// Try counts from 1.
	Try int
	// Poke starts at zero, and is incremented each time the try continues after a wait.
	Poke int
}

// TryEnd is the result of a try.
type TryEnd struct {
	Key
	Try int
	// State is Success, Failed or Skipped.
	State   State
	Cause   Cause
	Message string
	At      time.Time
	// Iteration is the iteration of the enclosing loop in which the try started, or zero.
	Iteration int
}

// Expansion requests the number of elements of a mapped task or group. Every task in Map.Needs has ended,
// possibly without an output. The engine stores only the count; the caller stores or recomputes the
// elements.
type Expansion struct {
	// ID is the id of the task or group.
	ID  string
	Map *ir.Mapping
}

// Timer requests a call of Run.Wake(Key) at or soon after At.
type Timer struct {
	Key Key
	At  time.Time
}

// Outcome is the result of an attempt.
type Outcome int

// The outcomes.
const (
	Succeeded Outcome = iota + 1 // for a sensor: it is ready
	Errored                      // retried as the task's retries allow
	Fatal                        // a failure that is never retried
	SelfSkip                     // exit code 99, or ctx.skip
	WhenFalse                    // the task's `when` was false
	NotReady                     // a sensor that must poke again
	Defer                        // the try waits for Run.WakeDeferred, another Report or its deadline
	TimedOut                     // killed after the task's `timeout`
	Stopped                      // killed because it was in Effects.Stop
	Lost                         // its worker or scheduler terminated, and its processes have exited
)

// Report is the outcome of an attempt.
type Report struct {
	Attempt
	Outcome Outcome
	// Message is the error, or why the task skipped itself, with secrets masked.
	Message string
	// FailureDetails classifies a failure. IsRetryRejected is set if the task's `retry_when` is false for it.
	FailureDetails  ir.FailureDetails
	IsRetryRejected bool
	// NotBefore is, for Errored, the earliest time for a retry (Retry-After). For NotReady it is the time of the
	// next poke, overriding poke_interval.
	NotBefore time.Time
	// Deadline is, for Defer, when to stop waiting. The first value reported in a try applies, and a sensor has
	// its own. At the deadline the instance is started once more, so that it can return a default; if that
	// attempt waits again, the wait has timed out.
	Deadline time.Time
	// Phase, if it is set for Defer, continues the try immediately with an attempt of that phase.
	Phase Phase
	// Suspension is, for NotReady and Defer, opaque data that the instance's record keeps for the next attempt.
	Suspension []byte
	// Choice is the unresolved result of a branch that Succeeded. An id that matches no direct child fails the
	// task.
	Choice []string
	// Halt is true if a short circuit Succeeded with false, or the gate of a loop with a true condition.
	Halt bool
	// Skip contains downstream tasks to skip, for a task of any role that Succeeded. Any other id fails the task.
	Skip []string
}

// ErrStale is returned for a report of an attempt that is not its instance's current one.
var ErrStale = errors.New("the reported attempt is not the current attempt of its instance")

// Target identifies a task, every task of a group, or one element of those.
type Target struct {
	ID string
	// Index is Unmapped for every element.
	Index int
}

// Selection specifies the instances to clear.
type Selection struct {
	// Targets is empty for the whole run.
	Targets []Target
	// Upstream and Downstream add the targets' ancestors and descendants.
	Upstream, Downstream bool
	// OnlyFailed restricts the selection to failed and upstream_failed instances, and those that a cancel or the
	// run's timeout skipped.
	OnlyFailed bool
}
