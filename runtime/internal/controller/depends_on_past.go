package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
)

// pastBlocks caches, for each active run and each of its tasks with depends_on_past that has been checked, the reason
// why the task is blocked, or "" if it is not.
type pastBlocks map[*scheduler.Job]map[string]string

// isBlocked reports whether any task of job is blocked.
func (b pastBlocks) isBlocked(job *scheduler.Job) bool {
	for _, reason := range b[job] {
		if reason != "" {
			return true
		}
	}
	return false
}

// pastChecker blocks and releases the tasks with depends_on_past.
type pastChecker struct {
	*shared
	// storeErr is an error that isBlocked could not return. It fails the next step.
	storeErr error
}

// isBlocked reports whether a task with depends_on_past must wait.
func (c *pastChecker) isBlocked(ctx context.Context, job *scheduler.Job, task string) bool {
	reason, isCached := c.pastBlocks[job][task]
	// While the dag is in dagsBlockedOnPast, the cache may be out of date.
	if !isCached || reason == "" && c.dagsBlockedOnPast.isQueued[job.Record.DagID] {
		var err error
		if reason, err = c.findBlockReason(ctx, job.Record, task); err != nil {
			c.storeErr = cmp.Or(c.storeErr, err)
			c.loop.Wake()
			return true
		}
		if c.pastBlocks[job] == nil {
			c.pastBlocks[job] = map[string]string{}
		}
		c.pastBlocks[job][task] = reason
	}
	if reason != "" {
		c.enqueueDags(&c.dagsToStart, job.Record.DagID) // An earlier run may need its max_active_runs slot.
	}
	return reason != ""
}

// releaseDependsOnPast re-enqueues the tasks whose depends_on_past condition is now met.
func (c *pastChecker) releaseDependsOnPast(ctx context.Context) error {
	compareIDs := func(a, b *scheduler.Job) int { return cmp.Compare(a.Record.ID, b.Record.ID) }
	for len(c.dagsBlockedOnPast.ids) > 0 {
		for _, dagID := range c.dagsBlockedOnPast.popBatch() {
			for _, job := range slices.SortedFunc(c.loop.ListRuns(dagID), compareIDs) {
				if err := c.releaseTasks(ctx, job); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (c *pastChecker) releaseTasks(ctx context.Context, job *scheduler.Job) (err error) {
	reasons := c.pastBlocks[job]
	for _, task := range slices.Sorted(maps.Keys(reasons)) {
		if reasons[task] != "" {
			if reasons[task], err = c.findBlockReason(ctx, job.Record, task); err != nil {
				return err
			}
		}
		if reasons[task] == "" {
			delete(reasons, task)
			c.loop.ReleaseTask(job, task)
		}
	}
	return nil
}

// findBlockReason describes the state of task in the run before run, or returns "" if that state does not block it.
func (c *pastChecker) findBlockReason(ctx context.Context, run *store.Run, task string) (string, error) {
	previous, err := c.cfg.Store.GetRunBefore(ctx, run.DagID, run.LogicalDate)
	if previous == nil {
		return "", err
	}
	state, err := aggregateTaskState(ctx, c.cfg.Store.Queries, previous, task)
	// A run that ended without reaching it had no such task, or never started.
	if err != nil || state == engine.Success || state == engine.Skipped || state == engine.None && previous.Status.Done {
		return "", err
	}
	return fmt.Sprintf("depends on the past, and its state in the previous run, %s, is %s", previous.RunID, state), nil
}

// aggregateTaskState combines the stored states of the instances of task: a non-terminal state if there is one, else a
// failure, else success unless all were skipped.
func aggregateTaskState(ctx context.Context, queries store.Queries, run *store.Run, task string) (engine.State, error) {
	states, err := queries.ListTaskStates(ctx, run.ID, task)
	for _, state := range []engine.State{
		engine.Running, engine.UpForRetry, engine.UpForReschedule, engine.Deferred, engine.Scheduled, engine.None,
		engine.Failed, engine.UpstreamFailed, engine.Success, engine.Skipped,
	} {
		if slices.Contains(states, string(state)) {
			return state, nil
		}
	}
	return engine.None, err
}
