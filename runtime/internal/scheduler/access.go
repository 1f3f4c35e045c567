package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// authorizePlacement returns an error if the pool or the queue of task is not available to the team of dagID.
func (c *Config) authorizePlacement(ctx context.Context, dagID string, task *ir.Task) error {
	if !c.Policy.HasTeams() {
		return nil
	}
	access, err := c.Policy.GetDagAccess(ctx, c.Store, dagID)
	if distributed, isDistributed := c.Executor.(Distributed); err == nil && isDistributed {
		if queue := distributed.QueueOf(task); queue != "" {
			err = access.AuthorizeQueue(queue)
		}
	}
	return cmp.Or(err, access.AuthorizeNames(auth.PoolResource, task.Pool))
}

// convertDenial converts errcode.ErrForbidden to action.ErrNotAllowed, which fails a task even if its code has a fallback.
func convertDenial(err error) error {
	if errors.Is(err, errcode.ErrForbidden) {
		return fmt.Errorf("%w: %w", action.ErrNotAllowed, err)
	}
	return err
}

// AuthorizeCrossDag returns an error unless the tasks of dagID may read and trigger the runs of otherDagID.
func (c *Config) AuthorizeCrossDag(ctx context.Context, dagID, otherDagID string) error {
	access, err := c.Policy.GetDagAccess(ctx, c.Store, dagID)
	if err != nil {
		return err
	}
	return access.AuthorizeDag(ctx, otherDagID)
}
