package service

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/runtime/worker"
)

// Instance is a task with the run that it belongs to.
type Instance struct {
	Task
	DagID       string    `json:"dag_id"`
	RunID       string    `json:"run_id"`
	Version     string    `json:"version"`
	LogicalDate time.Time `json:"logical_date"`
	RunAfter    time.Time `json:"run_after"`
	// RunRecordID is the id of the run's record, which increases in the order of creation.
	RunRecordID int64 `json:"-"`
}

// SearchInstances returns task instances across runs, newest run first. Unlike Service.Tasks it omits hooks, and the
// tasks that a run has not reached. Total is capped at store.MaxCounted beyond the page's offset.
func (q InstanceQueries) SearchInstances(ctx context.Context, f store.InstanceSearch) (store.Listing[Instance], error) {
	records, err := q.svc.store.SearchInstances(ctx, f)
	if err != nil {
		return store.Listing[Instance]{}, err
	}
	return convertListing(records, func(i *store.SearchResult) (Instance, error) {
		return Instance{describeTask(&i.InstanceRow), i.DagID, i.RunID, i.Version, i.LogicalDate, i.RunAfter, i.RunRecordID}, nil
	})
}

// FindInstances returns the current state of refs, the instances in the reply to a request on the dag dagID. For a
// mapped task it reads only the range from the first to the last index in refs.
func (q InstanceQueries) FindInstances(ctx context.Context, dagID string, refs []request.Instance) ([]Instance, error) {
	instances := make([]Instance, 0, len(refs))
	for runRefs := range chunkBy(refs, func(ref request.Instance) string { return ref.RunID }) {
		run, err := q.svc.FindRun(ctx, dagID, runRefs[0].RunID)
		if err != nil {
			return nil, err
		}
		records, err := q.loadRecords(ctx, run, runRefs)
		if err != nil {
			return nil, err
		}
		for _, ref := range runRefs {
			task := Task{ID: ref.TaskID, MapIndex: ref.MapIndex, State: engine.None}
			// An element of a mapping that will be expanded again has no visible record.
			if record := records[task.Key()]; record != nil && record.State.IsVisible() {
				task = describeTask(record)
			}
			instances = append(instances, run.Instance(task))
		}
	}
	return instances, nil
}

// loadRecords returns at least the records that run has of refs, which are ordered by task and index.
func (q InstanceQueries) loadRecords(ctx context.Context, run *Run, refs []request.Instance) (map[engine.Key]*store.InstanceRow, error) {
	records := make(map[engine.Key]*store.InstanceRow, len(refs))
	var unmappedTasks []string
	for taskRefs := range chunkBy(refs, func(ref request.Instance) string { return ref.TaskID }) {
		first, last := taskRefs[0], taskRefs[len(taskRefs)-1]
		if last.MapIndex == engine.Unmapped {
			unmappedTasks = append(unmappedTasks, first.TaskID)
			continue
		}
		elements, err := q.svc.store.ListInstanceRange(ctx, run.Record.ID, first.TaskID, first.MapIndex, last.MapIndex)
		if err != nil {
			return nil, err
		}
		for i := range elements {
			records[elements[i].Key] = &elements[i]
		}
	}
	heads, err := q.svc.store.ListTaskHeads(ctx, []int64{run.Record.ID}, unmappedTasks)
	for i := range heads {
		records[heads[i].Key] = &heads[i].InstanceRow
	}
	return records, err
}

// chunkBy yields each longest stretch of consecutive items that have the same key.
func chunkBy[T any](items []T, getKey func(T) string) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		start := 0
		for end := 1; end <= len(items); end++ {
			if end < len(items) && getKey(items[end]) == getKey(items[start]) {
				continue
			}
			if !yield(items[start:end]) {
				return
			}
			start = end
		}
	}
}

// Try is one try of a task.
type Try struct {
	Number  int          `json:"try"`
	State   engine.State `json:"state"`
	Cause   engine.Cause `json:"cause,omitempty"`
	Message string       `json:"message,omitempty"`
	Started time.Time    `json:"started_at,omitzero"`
	Ended   time.Time    `json:"ended_at,omitzero"`
	Cached  bool         `json:"cached,omitempty"`
	// Iteration is zero outside a loop.
	Iteration int `json:"iteration,omitempty"`
	// Rendered contains the inputs and keys as they were rendered for this try.
	Rendered worker.Rendering `json:"rendered"`
}

// ListTries returns the tries of task in ascending order, including the one in progress. GetTryOutput reads the output
// of one.
func (q InstanceQueries) ListTries(ctx context.Context, run *Run, task *Task) ([]Try, error) {
	records, err := q.svc.store.ListTriesWithoutOutputs(ctx, run.Record.ID, task.Key())
	if err != nil {
		return nil, err
	}
	tries := make([]Try, len(records))
	for i, t := range records {
		tries[i] = Try{Number: t.Try, State: t.State, Cause: t.Cause, Message: t.Message, Started: t.Started, Ended: t.At, Cached: t.Cached}
		tries[i].Iteration = t.Iteration
		if t.Rendered != nil {
			if err := json.Unmarshal(t.Rendered, &tries[i].Rendered); err != nil {
				return nil, err
			}
		}
	}
	if task.Tries > 0 && (len(tries) == 0 || tries[len(tries)-1].Number < task.Tries) {
		try := Try{Number: task.Tries, State: task.State, Message: task.Message, Started: task.Started, Iteration: task.Iteration}
		try.Rendered, err = request.Do(ctx, q.svc, "", request.GetRendering{RunRef: run.Ref(), Key: task.Key()})
		tries = append(tries, try)
	}
	return tries, err
}

// ExplainState returns a sentence on what the instance key is waiting for, or why it is in its state. A second
// sentence reports a schedule of the run's dag that is in the future.
func (q InstanceQueries) ExplainState(ctx context.Context, run *Run, key engine.Key) (string, error) {
	text, err := q.explainTask(ctx, run, key)
	if err != nil || run.File != "" {
		return text, err
	}
	dag, err := q.svc.Dags().GetDag(ctx, run.DagID)
	if err == nil && dag.ScheduleProblem != "" {
		text += " Also, " + dag.ScheduleProblem + "."
	}
	if err == nil && !run.Record.Status.Done && len(dag.SkippedTicks.Dates) > 0 && dag.SkippedTicks.Dates[0].After(run.Record.LogicalDate) {
		text += " The dag skips its ticks while this run is in progress; skipped ticks: " + dag.SkippedTicks.String() + "."
	}
	return text, err
}

func (q InstanceQueries) explainTask(ctx context.Context, run *Run, key engine.Key) (string, error) {
	explanation, err := q.getExplanation(ctx, run, key)
	switch status := run.Record.Status; {
	case err != nil:
		return "", err
	case status.Done && status.Round == 0:
		return fmt.Sprintf("%s did not run because the run was cancelled before it started.", key), nil
	case run.File != "" || explanation.State.IsTerminal() || explanation.State != engine.Scheduled && explanation.State != engine.Running && run.State != engine.RunQueued:
		return explanation.Text, nil
	}
	blockReason, err := request.Do(ctx, q.svc, "", request.GetBlockReason{RunRef: run.Ref(), Key: key})
	if blockReason == "" {
		return explanation.Text, err
	}
	return fmt.Sprintf("%s %s.", key, blockReason), nil
}

// getExplanation queries the scheduler, which has an active run in memory, and otherwise loads run from the store.
func (q InstanceQueries) getExplanation(ctx context.Context, run *Run, key engine.Key) (request.Explanation, error) {
	if run.File == "" && run.State == engine.RunRunning {
		if explanation, err := request.Do(ctx, q.svc, "", request.GetReason{RunRef: run.Ref(), Key: key}); err == nil && explanation.Text != "" {
			return explanation, nil
		}
	}
	engineRun, err := q.inspectRun(ctx, run)
	if err != nil {
		return request.Explanation{}, err
	}
	explanation, ok := engineRun.ExplainState(key)
	if !ok {
		return request.Explanation{}, errcode.New(errcode.ErrNotFound, "run %s of `%s` has no task `%s`", run.RunID, run.DagID, key)
	}
	return request.Explanation{State: explanation.State, Text: explanation.String()}, nil
}

// inspectRun loads the engine of run from the store.
func (q InstanceQueries) inspectRun(ctx context.Context, run *Run) (*engine.Run, error) {
	dag, err := q.svc.store.GetVersion(ctx, run.Version)
	if err != nil {
		return nil, err
	}
	plan, err := engine.NewPlan(dag)
	if err != nil {
		return nil, err
	}
	return scheduler.Inspect(ctx, q.svc.store.Queries, &run.Record, plan, q.svc.clock.Now())
}

// ListApprovals returns the prompts of `approval` tasks that match f, oldest first.
func (q InstanceQueries) ListApprovals(ctx context.Context, f store.ApprovalFilter) (store.Listing[store.Approval], error) {
	return q.svc.store.ListApprovals(ctx, f)
}
