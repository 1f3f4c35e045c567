package localrun

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// prepareResume makes job the latest resumable run of its file and dag, migrated to the version req.Dag. The migration
// is committed in one transaction with the tasks that it clears.
func (r *Runner) prepareResume(ctx context.Context, req *Request, job *localJob, owner *runOwner) error {
	newRecord := job.Record
	filter := store.RunFilter{DagID: newRecord.DagID, RunID: req.runID, Origin: newRecord.Origin, Resumable: true}
	if req.Date != "" {
		filter.LogicalDate = newRecord.LogicalDate
	}
	previousRun, err := r.claimRun(ctx, filter, owner)
	if errors.Is(err, errcode.ErrNotFound) {
		return errcode.New(errcode.ErrNotFound, "nothing to resume: dag `%s` of %s has no unfinished or failed run%s",
			newRecord.DagID, req.File, formatDateSuffix(req.Date))
	} else if err != nil {
		return err
	}
	record := *previousRun
	record.Version = newRecord.Version
	record.Dir = newRecord.Dir
	record.Timezone = newRecord.Timezone
	record.Defines = newRecord.Defines
	job.Record = &record
	previousParams, err := r.inheritParams(ctx, job, previousRun, req.Params)
	if err != nil {
		return err
	}
	if job.Engine, err = r.restoreEngine(ctx, previousRun, job.plan); err != nil {
		return err
	}
	if owner != nil {
		if err := owner.stopLostAttempts(ctx, previousRun, job.Engine.RunningAttempts()); err != nil {
			return err
		}
	}
	staleTaskIDs := findStaleTasks(job.Engine.Plan().Dag(), req.Dag, findChangedParams(previousParams, job.params), req.Actions)
	if err := job.Engine.Resume(job.plan, staleTaskIDs, r.Clock.Now()); err != nil {
		return err
	}
	// The run counts as restored even if its first step was never recorded.
	record.Status = job.Engine.Status()
	job.RunContext = scheduler.NewRunContext(req.Dag, job.table, &record, job.params)
	job.InitialWrite = func(tx *store.Tx) error {
		if err := tx.PutVersion(ctx, req.Dag, req.Sources, newRecord.Created); err != nil {
			return err
		}
		return tx.UpdateRunVersion(&record)
	}
	return nil
}

func formatDateSuffix(date string) string {
	if date == "" {
		return ""
	}
	return " for " + date
}

// restoreEngine rebuilds the engine of run from the store. If plan is that of the run's version, the version is not
// read.
func (r *Runner) restoreEngine(ctx context.Context, run *store.Run, plan *engine.Plan) (*engine.Run, error) {
	if plan.Dag().Hash != run.Version {
		dag, err := r.Store.GetVersion(ctx, run.Version)
		if err != nil {
			return nil, err
		}
		if plan, err = engine.NewPlan(dag); err != nil {
			return nil, err
		}
	}
	return scheduler.Restore(ctx, r.Store.Queries, run, plan, r.Clock.Now())
}

// findChangedParams returns the names whose values differ, or that are in only one of previous and current.
func findChangedParams(previous, current map[string]value.Value) (names []string) {
	for _, name := range slices.Concat(value.Keys(previous), value.Keys(current)) {
		previousJSON, _ := value.ToJSON(previous[name])
		currentJSON, _ := value.ToJSON(current[name])
		if !bytes.Equal(previousJSON, currentJSON) {
			names = append(names, name)
		}
	}
	return names
}

// findStaleTasks returns the tasks whose inputs have changed, even if their definitions have not.
func findStaleTasks(previous, dag *ir.Dag, params []string, actions *action.Registry) (ids []string) {
	hasTimezoneChanged := previous.Schedule.Timezone != dag.Schedule.Timezone
	for _, task := range dag.Tasks {
		if hasTimezoneChanged || len(params) > 0 && mayReadParam(dag, task, params, actions) {
			ids = append(ids, task.ID)
		}
	}
	return ids
}

var paramReferencePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bparams\b(?:\.([\pL\pN_]+))?`)
})

// mayReadParam reports whether task may read one of the params in names. It is conservative: true when uncertain.
func mayReadParam(dag *ir.Dag, task *ir.Task, names []string, actions *action.Registry) bool {
	var exprReadsParam func(x ir.Expr) bool
	exprReadsParam = func(x ir.Expr) bool {
		return slices.ContainsFunc(x.Parts, func(p ir.Part) bool { return p.Interpolation != nil && exprReadsParam(*p.Interpolation) }) ||
			slices.ContainsFunc(paramReferencePattern().FindAllStringSubmatch(x.Code, -1), func(match []string) bool {
				return match[1] == "" || slices.Contains(names, match[1])
			})
	}
	exprs := slices.Clone(task.Expect)
	for _, x := range task.Fields {
		exprs = append(exprs, x)
	}
	for _, arg := range task.Args {
		exprs = append(exprs, arg.Value)
	}
	for _, x := range []*ir.Expr{task.When, task.Sources} {
		if x != nil {
			exprs = append(exprs, *x)
		}
	}
	if group := dag.MappedGroup(task.Group); group != nil {
		exprs = append(exprs, group.Map.Each...)
	} else if task.Map != nil {
		exprs = append(exprs, task.Map.Each...)
	}
	return slices.ContainsFunc(exprs, exprReadsParam) || actions.Lookup(task.Action).MayReadContext(task)
}
