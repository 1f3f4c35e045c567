package cli

import (
	"context"

	"dagc/stdlib/action"
)

type actionsKey struct{}

// withActions returns a context that carries the action registry to every subcommand.
func withActions(ctx context.Context, actions *action.Registry) context.Context {
	return context.WithValue(ctx, actionsKey{}, actions)
}

// actionsFromContext returns the registry that was passed to Main. ctx must derive from a command's context.
func actionsFromContext(ctx context.Context) *action.Registry {
	return ctx.Value(actionsKey{}).(*action.Registry)
}
