// Package inscheduler builds the actions that run in the scheduler's process and query its state.
package inscheduler

import (
	"context"
	"fmt"

	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// NewAction returns a, marked as running in the scheduler. Its Run fails if Try.CrossDag is nil.
func NewAction(a action.Action) *action.Action {
	name, run := a.Keys[0].Name, a.Run
	a.InScheduler = true
	a.Run = func(ctx context.Context, try *action.Try) (value.Value, error) {
		if try.CrossDag == nil {
			err := fmt.Errorf("action %q requires a scheduler, and none is available in this context", name)
			return nil, action.Fatal{Err: err}
		}
		return run(ctx, try)
	}
	return &a
}
