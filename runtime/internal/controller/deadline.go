package controller

import (
	"context"
	"errors"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// deadlineChecker detects the queued runs that are late.
type deadlineChecker struct {
	*shared
	activator *runActivator
}

// getDeadlineStart returns the time from which the deadline of a queued run counts, or zero if it counts from the
// run's start.
func getDeadlineStart(run *store.Run) time.Time {
	if run.Status.Round > 0 || run.Type == store.BackfillRun {
		return run.Status.Due
	}
	// Counting from RunAfter alone would make every run that is created for a past date late.
	return slices.MaxFunc([]time.Time{run.RunAfter, run.Created}, time.Time.Compare)
}

// setDeadlineStart sets the due time in the engine of a run that has never started. A run that was cancelled while
// queued counts from when it is cleared.
func setDeadlineStart(restored *engine.Run, run *store.Run) {
	if run.Status.Round == 0 && !run.Status.Done && restored.Plan().Dag().Deadline > 0 {
		restored.SetDueTime(getDeadlineStart(run))
	}
}

// checkDeadlines activates the queued runs that have missed their deadline, so that their hooks execute. It follows
// startQueuedRuns, so a run that starts immediately is never loaded here.
func (c *deadlineChecker) checkDeadlines(ctx context.Context) error {
	count := min(len(c.deadlineChecks), stepBatchSize)
	runs := c.deadlineChecks[:count]
	c.deadlineChecks = c.deadlineChecks[count:]
	for _, run := range runs {
		if job := c.loop.GetRun(run); job != nil {
			if !isQueued(job) || !job.Engine.HaveHooksEnded() || !c.loop.IsIdle(job) {
				continue
			}
			c.dropRun(job)
		}
		if err := c.checkDeadline(ctx, run); err != nil && !errors.Is(err, errcode.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (c *deadlineChecker) checkDeadline(ctx context.Context, key store.RunKey) error {
	run, err := c.cfg.Store.GetLatestRun(ctx, store.RunFilter{ID: key.ID})
	if err != nil || run.Status.State != engine.RunQueued || getDeadlineStart(run).IsZero() {
		return err
	}
	version, err := c.loadVersion(ctx, run.Version)
	if err != nil || version.Deadline == 0 {
		return err
	}
	if deadline := getDeadlineStart(run).Add(version.Deadline.Std()); deadline.After(c.now()) && !run.Status.Late {
		c.loop.AddTimer(deadline, func(context.Context) { c.queueDeadlineCheck(key) })
		return nil
	}
	if run.Status.Late {
		hooks, err := c.cfg.Store.ListInstanceRange(ctx, run.ID, "", engine.Unmapped, engine.Unmapped)
		if !slices.ContainsFunc(hooks, func(hook store.InstanceRow) bool { return !hook.State.IsTerminal() }) {
			return err
		}
	}
	return c.activator.activateRun(ctx, run, true)
}
