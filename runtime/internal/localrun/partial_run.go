package localrun

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/stdlib/value"
)

// loadUpstreamResults prepares a run that is limited to req.Only. The outputs of other tasks come from the latest run
// in which those ran. The new run takes that run's logical date and params, so that no output is attributed to another
// date. If isDryRun is true, an input that has not run is omitted instead of being an error.
func (r *Runner) loadUpstreamResults(ctx context.Context, req *Request, job *localJob, isDryRun bool) error {
	inputs, err := job.plan.Inputs(req.Only)
	if err != nil {
		return errcode.New(errcode.ErrInvalid, "%v", err)
	}
	if len(inputs) == 0 {
		return job.setParams(req.Params)
	}
	record := job.Record
	filter := store.RunFilter{DagID: record.DagID, Origin: record.Origin}
	if req.Date != "" {
		filter.LogicalDate = record.LogicalDate
	}
	job.UpstreamResults = map[string]scheduler.UpstreamResult{}
	var (
		missingInputs []string
		latestSource  *store.Run
	)
	for _, task := range inputs {
		filter.HasStarted = task
		sourceRun, err := r.Store.GetLatestRun(ctx, filter)
		if errors.Is(err, errcode.ErrNotFound) {
			if !isDryRun {
				missingInputs = append(missingInputs, fmt.Sprintf("`%s`, which has not run%s under `dagc run`", task, formatDateSuffix(req.Date)))
			}
			continue
		} else if err != nil {
			return err
		}
		if err := checkSourceDefines(sourceRun, req.Defines); err != nil {
			return err
		}
		result, err := r.loadUpstreamResult(ctx, sourceRun, job.plan, task)
		if err != nil {
			missingInputs = append(missingInputs, fmt.Sprintf("`%s`: in run %s, %v", task, sourceRun.RunID, err))
			continue
		}
		job.UpstreamResults[task] = result
		filter.LogicalDate = sourceRun.LogicalDate // The other inputs must have the same logical date.
		if latestSource == nil || sourceRun.ID > latestSource.ID {
			latestSource = sourceRun
		}
	}
	if len(missingInputs) > 0 {
		return errcode.New(errcode.ErrNotFound, "`%s` cannot run alone; these inputs are missing:\n  %s",
			strings.Join(req.Only, "`, `"), strings.Join(missingInputs, "\n  "))
	}
	if latestSource == nil {
		return job.setParams(req.Params)
	}
	record.LogicalDate = latestSource.LogicalDate
	record.IntervalStart = latestSource.IntervalStart
	record.IntervalEnd = latestSource.IntervalEnd
	_, err = r.inheritParams(ctx, job, latestSource, req.Params)
	return err
}

// loadUpstreamResult returns the result of task in sourceRun, decoded as the type that plan declares for it.
func (r *Runner) loadUpstreamResult(ctx context.Context, sourceRun *store.Run, plan *engine.Plan, task string) (result scheduler.UpstreamResult, err error) {
	instances, err := r.Store.ListInstances(ctx, sourceRun.ID, store.InstanceFilter{Task: task})
	if err != nil {
		return result, err
	}
	_, isMapped := plan.Mapping(task)
	result.State = string(engine.Skipped)
	for _, instance := range instances {
		switch {
		case instance.Hook != "" || instance.State == engine.Skipped:
		case instance.State != engine.Success:
			return result, fmt.Errorf("its state is %s", instance.State)
		case isMapped != (instance.Index != engine.Unmapped):
			return result, errors.New("it was mapped differently")
		default:
			result.State = string(engine.Success)
		}
	}
	outputs, err := r.Store.ListOutputs(ctx, sourceRun.ID, task)
	if err != nil {
		return result, err
	}
	dag := plan.Dag()
	elementOutputs := []value.Value{}
	result.Elements = map[int]value.Value{}
	outputType := dag.Task(task).Output
	for _, output := range outputs {
		if outputType != nil && output.Masked == nil {
			return result, errors.New("it stored no output")
		}
		v, secrets, err := scheduler.Decode(ctx, r.Vault, dag, outputType, output.Payload)
		if err != nil {
			return result, fmt.Errorf("its output does not fit: %w", err)
		}
		result.Output = v
		elementOutputs = append(elementOutputs, v)
		result.Secrets = append(result.Secrets, secrets...)
		result.Elements[output.Index] = v
	}
	if isMapped {
		result.Output = elementOutputs
	}
	return result, nil
}

// checkSourceDefines rejects a partial run that omits a define of source, the run that its inputs come from.
// It would otherwise process the data of one environment with the settings of another.
func checkSourceDefines(latestSource *store.Run, defines map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(latestSource.Defines)) {
		if _, ok := defines[name]; !ok {
			return errcode.New(errcode.ErrInvalid, "the inputs come from run %s, which had --define %s=%s; give a value for `%[2]s`",
				latestSource.RunID, name, latestSource.Defines[name])
		}
	}
	return nil
}
