package localrun

import (
	"context"
	"maps"
	"path/filepath"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/stdlib/eval"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// localJob is a local run that is being prepared.
type localJob struct {
	scheduler.Job
	plan   *engine.Plan
	table  *timetable.Timetable
	params map[string]value.Value
}

// prepareJob validates req and builds its job. A new run is not yet recorded, and has no engine until createEngine. If
// owner is nil, nothing is modified.
func (r *Runner) prepareJob(ctx context.Context, req *Request, owner *runOwner) (_ *localJob, err error) {
	switch {
	case req.Resume && len(req.Only) > 0:
		return nil, errcode.New(errcode.ErrInvalid, "a resumed run cannot be limited to some tasks")
	case req.Parallelism < 0:
		return nil, errcode.New(errcode.ErrInvalid, "the parallelism must be at least 1, but is %d", req.Parallelism)
	}
	if err := CheckActions(req.Dag, req.Actions); err != nil {
		return nil, err
	}
	job := new(localJob)
	if job.plan, err = engine.NewPlan(req.Dag); err != nil {
		return nil, err
	}
	if job.table, err = timetable.New(req.Dag.Schedule); err != nil {
		return nil, err
	}
	now := r.Clock.Now()
	dates, part, err := req.resolveDates(job.table, now)
	if err != nil {
		return nil, err
	}
	job.Record = &store.Run{
		DagID: req.Dag.ID, RunID: formatRunID(now), Type: store.ManualRun, Version: req.Dag.Hash, Created: now, OnlyTasks: req.Only,
		LogicalDate: dates.LogicalDate, IntervalStart: dates.IntervalStart, IntervalEnd: dates.IntervalEnd, RunAfter: dates.RunAfter,
		Timezone: req.Dag.Schedule.Timezone, Defines: req.Defines, Partition: part.Name, Status: engine.Status{State: engine.RunRunning},
	}
	if job.Record.Origin, job.Record.Dir, err = r.resolveOrigin(req.File); err != nil {
		return nil, err
	}
	if owner != nil {
		job.Record.Owner = owner.name
	}
	switch {
	case req.Resume:
		err = r.prepareResume(ctx, req, job, owner)
	case len(req.Only) > 0:
		err = r.loadUpstreamResults(ctx, req, job, owner == nil)
	default:
		err = job.setParams(req.Params)
	}
	if err == nil && owner != nil { // A dry run must not create the encryption key.
		err = scheduler.StoreParams(ctx, r.Vault, job.Record, req.Dag, job.params)
	}
	return job, err
}

// resolveDates returns the dates and the partition that req selects at now. A resumed run needs neither.
func (req *Request) resolveDates(table *timetable.Timetable, now time.Time) (dates timetable.Run, part partition.Partition, err error) {
	dates = table.ManualRun(now)
	if req.Date != "" {
		dates, err = table.ForDate(req.Date)
	}
	if err == nil && (!req.Resume || req.Date != "" || req.Partition != "") {
		part, err = partition.Select(req.Dag, req.Partition, dates.LogicalDate)
	}
	if err != nil {
		return dates, part, errcode.New(errcode.ErrInvalid, "%v", err)
	}
	return part.GetDates(dates), part, nil
}

// createEngine creates the engine and the run context of a new run.
func (j *localJob) createEngine(req *Request, now time.Time) (err error) {
	j.RunContext = scheduler.NewRunContext(req.Dag, j.table, j.Record, j.params)
	if len(req.Only) > 0 {
		j.Engine, err = engine.NewPartialRun(j.plan, j.Record.RunID, req.Only, now)
		return err
	}
	j.Engine = engine.New(j.plan, j.Record.RunID, now)
	return nil
}

// resolveOrigin returns the name under which the runs of file are stored, and its directory. origin is relative if
// file is under the parent of the state directory, so that a project can move without losing its history.
func (r *Runner) resolveOrigin(file string) (origin, dir string, err error) {
	if file, err = filepath.Abs(file); err != nil {
		return "", "", err
	}
	if dir, err = filepath.EvalSymlinks(filepath.Dir(file)); err != nil {
		return "", "", err
	}
	origin = filepath.Join(dir, filepath.Base(file))
	if projectDir, err := filepath.EvalSymlinks(filepath.Dir(r.Home.Dir)); err == nil {
		if relativePath, err := filepath.Rel(projectDir, origin); err == nil && filepath.IsLocal(relativePath) {
			origin = relativePath
		}
	}
	return origin, dir, nil
}

// setParams adds the defaults to explicitParams, and stores the result in the job.
func (j *localJob) setParams(explicitParams map[string]value.Value) (err error) {
	dag := j.plan.Dag()
	if j.params, err = eval.Params(dag, explicitParams); err != nil {
		return errcode.New(errcode.ErrInvalid, "%v", err)
	}
	j.Record.GivenParams = value.Keys(explicitParams)
	return nil
}

// inheritParams is setParams for a run that continues sourceRun, whose explicit params apply unless explicitParams
// overrides them. It returns the params of sourceRun.
func (r *Runner) inheritParams(
	ctx context.Context, j *localJob, sourceRun *store.Run, explicitParams map[string]value.Value,
) (map[string]value.Value, error) {
	previousParams, mergedParams, err := scheduler.LoadParams(ctx, r.Vault, sourceRun, j.plan.Dag())
	if err != nil {
		return nil, err
	}
	maps.Copy(mergedParams, explicitParams)
	return previousParams, j.setParams(mergedParams)
}
