package ui

import (
	"cmp"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

func serveCancelRunPage(rc *requestContext, f *runPageData) error {
	summaries, err := summarizeRun(rc, f)
	if err != nil {
		return err
	}
	rc.EventsURL = "" // The form must keep the state that the user has seen.
	unfinished := slices.DeleteFunc(countTasks(summaries), func(c stateCount) bool { return c.State.IsTerminal() })
	return rc.render("cancel_run", struct {
		*runPageData
		Counts []stateCount
	}{f, unfinished})
}

func serveCancelBackfillPage(rc *requestContext) error {
	listing, err := rc.svc.ListBackfills(rc.ctx, store.BackfillFilter{ID: parsePathID(rc, "backfill")})
	if len(listing.Items) == 0 {
		return cmp.Or(err, newNotFoundError("there is no such backfill"))
	}
	backfill := listing.Items[0]
	return rc.render("cancel_backfill", struct {
		store.Backfill
		RunningCount, QueuedCount int
	}{backfill.Backfill, backfill.Runs[engine.RunRunning], backfill.Runs[engine.RunQueued]})
}

// markedOutput describes the output of a task that is about to be marked.
type markedOutput struct {
	Type *ir.Type
	// Readers names the tasks that read the task's output or state.
	Readers string
	// IsSettable is false for a whole mapped task.
	IsSettable bool
}

// DescribeOutput returns nil unless key names a task that declares an output.
func (f *runPageData) DescribeOutput(key engine.Key) *markedOutput {
	task := f.graph.Dag.Task(key.Task)
	if task == nil || task.Output == nil {
		return nil
	}
	plan, err := engine.NewPlan(f.graph.Dag)
	if err != nil {
		return nil // The preview reports an invalid version.
	}
	var readers []string
	for _, other := range f.graph.Dag.Tasks {
		mapping, isMapped := plan.Mapping(other.ID)
		if slices.Contains(other.Needs.Tasks, task.ID) || isMapped && slices.Contains(mapping.Map.Needs.Tasks, task.ID) {
			readers = append(readers, "`"+other.ID+"`")
		}
	}
	_, isMapped := plan.Mapping(task.ID)
	return &markedOutput{task.Output, joinFirstNames(readers), !isMapped || key.Index != engine.Unmapped}
}
