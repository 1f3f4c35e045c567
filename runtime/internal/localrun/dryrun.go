package localrun

import (
	"context"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/stdlib/eval"
)

// Preview describes what a task would do in a run.
type Preview struct {
	ID     string `json:"id"`
	Action string `json:"action,omitempty"`
	// Mapped is true if the task would run once for each element of a list.
	Mapped bool `json:"mapped,omitempty"`
	// Skipped is true if its `when` is already known to be false.
	Skipped bool `json:"skipped,omitempty"`
	// Rendering has {{ … }} for a value that is known only at run time.
	worker.Rendering
	// Error is the reason that its keys cannot be evaluated, in which case the task would fail.
	Error string `json:"error,omitempty"`
}

// DryRun returns the run that Run would create or resume, and its remaining tasks in topological order. It executes
// and records nothing.
func (r *Runner) DryRun(ctx context.Context, req Request) (*store.Run, []Preview, error) {
	job, err := r.prepareJob(ctx, &req, nil)
	if err == nil && job.Engine == nil {
		err = job.createEngine(&req, r.Clock.Now())
	}
	if err != nil {
		return nil, nil, err
	}
	tasks := map[string]eval.Result{}
	renderer := NewWorker(r.Home, r.Logs, req.Actions)
	var secrets []string
	for id, upstream := range job.UpstreamResults {
		tasks[id] = upstream.Result
		secrets = append(secrets, upstream.Secrets...)
	}
	previews := []Preview{}
	for _, index := range job.plan.Graph().Order() {
		task := req.Dag.Tasks[index]
		instance, _ := job.Engine.Instance(engine.Key{Task: task.ID, Index: engine.Unmapped})
		if instance.Cause == engine.ByOnly || req.Resume && job.Engine.TaskState(task.ID).IsTerminal() {
			continue
		}
		key := engine.Key{Task: task.ID, Index: engine.Unmapped}
		workload := worker.Workload{Key: scheduler.LogKey(job.Record, key, instance.Try+1), Task: task}
		if err := job.RunContext.Supply(ctx, r.Vault, task.Needs, job.Record.Created, &workload); err != nil {
			return nil, nil, err
		}
		workload.Env.Context.TaskID = task.ID
		workload.Env.Context.TryNumber = workload.Key.Try
		preview := Preview{ID: task.ID, Action: task.Action}
		_, preview.Mapped = job.plan.Mapping(task.ID)
		// An element may read only its own part of a mapped output.
		if !preview.Mapped {
			workload.Env.Tasks = tasks
			workload.Secrets = append(workload.Secrets, secrets...)
		}
		result, err := renderer.DryRun(&workload)
		preview.Rendering = result.Rendering
		preview.Skipped = result.Skipped
		if err != nil {
			preview.Error = err.Error()
		}
		previews = append(previews, preview)
	}
	return job.Record, previews, nil
}
