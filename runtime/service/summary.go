package service

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

// Summary aggregates a task of a run. The State of a mapped task is the AggregateState of its elements.
type Summary struct {
	Task
	// Elements is the number of its elements, and Counts has them by state.
	Elements int
	Counts   map[engine.State]int
}

// States returns the user-visible states, in the order of their precedence in AggregateState.
func States() []engine.State {
	return []engine.State{
		engine.Running, engine.UpForRetry, engine.Deferred, engine.UpForReschedule, engine.Scheduled,
		engine.Failed, engine.UpstreamFailed, engine.None, engine.Success, engine.Skipped,
	}
}

// AggregateState returns the state that represents a set of tasks, given their counts by state.
func AggregateState(counts map[engine.State]int) engine.State {
	for _, state := range States() {
		if state == engine.None && counts[state] > 0 && counts[engine.Success] > 0 {
			return engine.Running // Some tasks have ended, and the others have not started.
		} else if counts[state] > 0 {
			return state
		}
	}
	return engine.None
}

// ListSummaries returns a Summary for each of runs and each of tasks, indexed in that order. A task that a run has not
// reached, or does not have, has the state none.
func (q InstanceQueries) ListSummaries(ctx context.Context, runs []*Run, tasks []string) ([][]Summary, error) {
	summaries := make([][]Summary, len(runs))
	runIDs := make([]int64, len(runs))
	taskIndexes := make(map[string]int, len(tasks))
	for i, id := range tasks {
		taskIndexes[id] = i
	}
	for runIndex, run := range runs {
		summaries[runIndex] = make([]Summary, len(tasks))
		runIDs[runIndex] = run.Record.ID
		for i, id := range tasks {
			summaries[runIndex][i].Task = Task{ID: id, MapIndex: engine.Unmapped, State: engine.None}
		}
	}
	heads, err := q.svc.store.ListTaskHeads(ctx, runIDs, tasks)
	for i := 0; i < len(heads) && err == nil; i++ {
		head := &heads[i]
		runIndex := slices.Index(runIDs, head.Run)
		summary := &summaries[runIndex][taskIndexes[head.Task]]
		if head.State != engine.Removed {
			summary.Task = describeTask(&head.InstanceRow)
		}
		if head.State == engine.Expanded {
			summary.Elements = head.Count
			summary.Counts, err = q.countElements(ctx, runs[runIndex], head)
			summary.State = AggregateState(summary.Counts)
		}
	}
	return summaries, err
}

func (q InstanceQueries) countElements(ctx context.Context, run *Run, head *store.TaskHead) (map[engine.State]int, error) {
	// An element without a record is waiting. Once the run has a final state every element has a record, so the
	// successes, usually the majority, are computed by subtraction instead of being read.
	impliedState := engine.None
	if state := run.Record.Status.State; state == engine.RunSuccess || state == engine.RunFailed {
		impliedState = engine.Success
	}
	countedStates := slices.DeleteFunc(States(), func(s engine.State) bool { return s == impliedState })
	stateCounts, err := q.svc.store.CountElements(ctx, run.Record.ID, head.Task, countedStates)
	counts := map[engine.State]int{}
	remainingCount := head.Count
	for _, stateCount := range stateCounts {
		counts[engine.State(stateCount.Name)] = stateCount.Count
		remainingCount -= stateCount.Count
	}
	if remainingCount > 0 {
		counts[impliedState] = remainingCount
	}
	return counts, err
}

// ListElements returns a page of the elements of a task: those in one state other than none, or all.
func (q InstanceQueries) ListElements(ctx context.Context, run *Run, task *Summary, state engine.State, page store.Page) (elements []Task, err error) {
	if state != "" {
		elements, err = q.svc.Tasks(ctx, run, store.InstanceFilter{Task: task.ID, State: state, NoHooks: true, Page: page})
		return elements, err
	}
	for index := page.Offset; index < min(page.Offset+page.Limit, task.Elements); index++ {
		elements = append(elements, Task{ID: task.ID, MapIndex: index, State: engine.None})
	}
	records, err := q.svc.store.ListInstanceRange(ctx, run.Record.ID, task.ID, page.Offset, page.Offset+len(elements)-1)
	for i, record := range records {
		if record.Hook == "" {
			elements[record.Index-page.Offset] = describeTask(&records[i])
		}
	}
	return elements, err
}

// ListHooks returns the hooks that a task or an element has fired, or those of the dag if task is empty.
func (q InstanceQueries) ListHooks(ctx context.Context, run *Run, task string, index int) (hooks []Task, err error) {
	records, err := q.svc.store.ListInstanceRange(ctx, run.Record.ID, task, index, index)
	for i, record := range records {
		if record.Hook != "" {
			hooks = append(hooks, describeTask(&records[i]))
		}
	}
	return hooks, err
}

// GetTriesTimeRange returns when the first try of a task or its elements started, and when the last one ended.
func (q InstanceQueries) GetTriesTimeRange(ctx context.Context, run *Run, task string) (from, to time.Time, err error) {
	return q.svc.store.GetTriesTimeRange(ctx, run.Record.ID, task)
}
