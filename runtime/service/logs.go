package service

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/logs"
	"dagc/runtime/store"
)

// LogRequest selects a log of a task.
type LogRequest struct {
	// Try is zero for the latest.
	Try int
	// Iteration, unless it is zero, selects the latest try in that iteration of a loop instead.
	Iteration int
	// Follow waits for a task that is yet to start, and keeps writing until the try ends.
	Follow bool
}

// WriteLog writes the log of a try to w.
func (q LogQueries) WriteLog(ctx context.Context, w io.Writer, run *Run, task *Task, req LogRequest) (err error) {
	if req.Iteration != 0 {
		if req.Try, err = q.findIterationTry(ctx, run, task, req.Iteration); err != nil {
			return err
		}
	}
	if req.Follow && req.Try == 0 {
		if task, err = q.waitForStart(ctx, run, task); err != nil {
			return err
		}
	}
	try := cmp.Or(req.Try, task.Tries)
	switch {
	case task.Tries == 0:
		return errcode.New(errcode.ErrNotFound, "`%s` has no log, since it has not started: its state is %s", task.Key(), task.State)
	case try < 1 || try > task.Tries:
		return errcode.New(errcode.ErrNotFound, "`%s` has no try %d; its latest is %d", task.Key(), try, task.Tries)
	}
	key := scheduler.LogKey(&run.Record, task.Key(), try)
	if !req.Follow {
		_, err := logs.Copy(w, q.svc.logs, key, 0)
		return err
	}
	return logs.Follow(ctx, w, q.svc.logs, key, 0, func() (bool, error) {
		currentRun, err := q.svc.FindRun(ctx, run.DagID, run.RunID)
		if err != nil || currentRun.Record.Status.Done || q.svc.isOrphaned(currentRun) {
			return true, err
		}
		tries, err := q.svc.store.ListTriesWithoutOutputs(ctx, run.Record.ID, task.Key())
		return slices.ContainsFunc(tries, func(t store.Try) bool { return t.Try >= try }), err
	})
}

// waitForStart polls until task has started or can no longer start, and returns it. Another process may own run.
func (q LogQueries) waitForStart(ctx context.Context, run *Run, task *Task) (_ *Task, err error) {
	const pollInterval = 100 * time.Millisecond
	for err == nil && (task.State == engine.None || task.State == engine.Scheduled) && !run.Record.Status.Done && !q.svc.isOrphaned(run) {
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pollInterval):
		}
		if run, err = q.svc.FindRun(ctx, run.DagID, run.RunID); err == nil {
			task, err = q.svc.Instances().FindTask(ctx, run, task.Key().String())
		}
	}
	return task, err
}

// ReadLogTail returns the last lines of a try's log.
func (q LogQueries) ReadLogTail(run *Run, key engine.Key, try, lines int) (string, error) {
	return logs.Tail(q.svc.logs, scheduler.LogKey(&run.Record, key, try), lines)
}

// OpenLog opens the current content of the log of a try. The caller closes it.
func (q LogQueries) OpenLog(run *Run, key engine.Key, try int) (logs.Log, error) {
	return q.svc.logs.Open(scheduler.LogKey(&run.Record, key, try))
}
