package localrun

import (
	"cmp"
	"context"
	"errors"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
)

// Run executes a local run to completion, and returns its record. A failed run is not an error. If ctx is cancelled,
// the tasks are stopped and the run is left unfinished, to be resumed.
func (r *Runner) Run(ctx context.Context, req Request) (_ *store.Run, err error) {
	interruptCtx := ctx
	ctx = context.WithoutCancel(ctx)
	ownerLock, err := r.Home.NewOwner()
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, ownerLock.Release()) }()
	executor := scheduler.Local{Worker: NewWorker(r.Home, r.Logs, req.Actions)}
	owner := &runOwner{ownerLock.Name, executor.Worker}
	job, err := r.prepareJob(ctx, &req, owner)
	if err != nil {
		return nil, err
	}
	if err := r.stopOrphanedTasks(ctx, job.Record, owner); err != nil {
		return nil, err
	}
	if job.Record.ID == 0 {
		if err := r.createRun(ctx, &req, job.Record); err != nil {
			return nil, err
		}
		if err := job.createEngine(&req, r.Clock.Now()); err != nil {
			return nil, err
		}
	}
	if req.Observer != nil {
		req.Observer.Began(job.Record, job.Engine.Instances())
		job.Logged = req.Observer.Logged
	}
	loop := scheduler.New(scheduler.Config{
		Clock: r.Clock, Store: r.Store, Vault: r.Vault, Executor: executor, Logs: r.Logs, MaxLogBytes: r.Home.MaxLogBytes,
		Parallelism: cmp.Or(req.Parallelism, scheduler.DefaultParallelism), Telemetry: r.Telemetry,
	})
	crossDag := r.newCrossDagHost(ctx, interruptCtx, loop, &job.Job, &req)
	err = runLoop(ctx, interruptCtx, loop, job.Job, &req)
	crossDag.close()
	return job.Record, err
}

// createRun records run, and assigns it a unique RunID.
func (r *Runner) createRun(ctx context.Context, req *Request, run *store.Run) error {
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.PutVersion(ctx, req.Dag, req.Sources, run.Created); err != nil {
			return err
		}
		for timestamp := run.Created; ; timestamp = timestamp.Add(time.Microsecond) {
			run.RunID = cmp.Or(req.runID, formatRunID(timestamp))
			run.TriggeredBy = req.triggeredBy
			if err := tx.CreateRun(ctx, run); req.runID != "" || !errors.Is(err, store.ErrRunExists) {
				return err
			}
		}
	})
}

func formatRunID(timestamp time.Time) string {
	return "local__" + timestamp.UTC().Format("2006-01-02T15:04:05.000000Z")
}

// runLoop runs loop until job is done, and keeps job.Record.Status up to date.
func runLoop(ctx, interruptCtx context.Context, loop *scheduler.Scheduler, job scheduler.Job, req *Request) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	onRecorded := job.Recorded
	job.Recorded = func(update scheduler.Update) {
		onRecorded(update)
		if req.Observer != nil {
			req.Observer.Recorded(update)
		}
		if update.Status != nil {
			job.Record.Status = *update.Status
			if update.Status.Done {
				stop()
			}
		}
	}
	loop.Add(job)
	defer context.AfterFunc(interruptCtx, func() {
		// This fails only if the run has just ended.
		_ = loop.Edit(ctx, job.Record.ID, func(run *engine.Run, now time.Time) error {
			run.Interrupt(now)
			return nil
		})
	})()
	go func() {
		select {
		case <-req.Abort:
			stop()
		case <-ctx.Done():
		}
	}()
	if err := loop.Run(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
