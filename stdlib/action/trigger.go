package action

import (
	"context"
	"encoding/json"
	"io"
	"time"
)

// MaxSuspensionBytes bounds the total size of a trigger, its event and a continuation.
const MaxSuspensionBytes = 16 << 20

// Trigger is an external event that a deferred try waits for. It is stored encrypted, so it may contain secrets.
type Trigger struct {
	// Spec is the argument of Action.AwaitTrigger.
	Spec json.RawMessage `json:"spec"`
	// Deadline is when the wait times out. It may be zero.
	Deadline time.Time `json:"deadline,omitzero"`
}

// TriggerResult is the outcome of the wait for a Trigger. Exactly one field is set.
type TriggerResult struct {
	// Event is the result of Action.AwaitTrigger, and Error the text of its error.
	Event json.RawMessage `json:"event,omitempty"`
	Error string          `json:"error,omitempty"`
	// IsTimedOut is true if Trigger.Deadline passed first.
	IsTimedOut bool `json:"timed_out,omitempty"`
}

// AwaitTriggerFunc blocks until the trigger spec fires, and returns its event. It stops when ctx is cancelled.
//
// It holds no slot, and thousands of calls may be in progress, so it must not start a process of its own. It is
// called again for the same spec, possibly on another machine, if its worker or the scheduler stops. try is as for
// Action.Run.
type AwaitTriggerFunc func(ctx context.Context, try *Try, spec json.RawMessage) (event json.RawMessage, err error)

// RunSharedFunc is Processes.Run for a program that serves many tries, and may outlive the try that starts it. Its
// stdout and stderr go to output, unmasked. The program must exit when its channel is closed, since nothing else
// stops it if dagc crashes.
type RunSharedFunc func(ctx context.Context, cmd Command, output io.Writer) (Exit, error)
