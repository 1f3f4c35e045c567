package dagtest

import (
	"context"
	"errors"

	"dagc/stdlib/action"
)

// noopScheduler is the cross-dag client of `real` tasks: no other dag has a run, and no approval is
// answered. A test can therefore exercise a wait's timeout.
type noopScheduler struct{}

func (noopScheduler) Trigger(context.Context, action.NewRun) (string, error) {
	return "", action.Fatal{Err: errors.New("a test starts no other dag, so use `mock` or `fail` in place of `real`")}
}

func (noopScheduler) State(context.Context, action.Target) (string, error) { return "", nil }

func (noopScheduler) Ask(context.Context, action.Question) (*action.Answer, error) {
	return nil, nil //nolint:nilnil // That is how the interface says that there is no answer yet.
}
