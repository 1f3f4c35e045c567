package daglookup

import (
	"context"
	"fmt"
	"strings"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// FindTask returns the run that FindRun returns for runName, and its task called taskName.
func FindTask(ctx context.Context, client *rpc.Client, dagID, runName, taskName string) (*service.Run, *service.Task, error) {
	run, err := FindRun(ctx, client, dagID, runName)
	if err != nil {
		if watchers, _ := ExplainWatchers(ctx, client, dagID, false); watchers != "" && runName == service.Latest {
			err = fmt.Errorf("%w\n%s", err, strings.TrimSpace(watchers)) // They are why the dag has no run.
		}
		return nil, nil, err
	}
	task, err := client.Call(ctx, rpc.FindTask, rpc.TaskRef{Run: run.Record.ID, Name: taskName})
	return run, task, err
}

// ExplainTask returns a line on why task is in its state, and one on each failing watcher of its dag.
func ExplainTask(ctx context.Context, client *rpc.Client, run *service.Run, task *service.Task) (string, error) {
	reason, err := client.Call(ctx, rpc.ExplainState, rpc.NewTaskRef(run, task))
	if err != nil {
		return "", err
	}
	watchers, err := ExplainWatchers(ctx, client, run.DagID, true)
	return reason + "\n" + watchers, err
}

// ExplainWatchers returns a line on each watcher of the dag dagID: all of them, or only those that are failing.
func ExplainWatchers(ctx context.Context, client *rpc.Client, dagID string, onlyFailing bool) (string, error) {
	watchers, err := client.Call(ctx, rpc.ListWatchers, store.WatcherFilter{DagID: dagID, IsFailing: onlyFailing})
	var text strings.Builder
	for _, w := range watchers {
		text.WriteString(w.Explain() + "\n")
	}
	return text.String(), err
}
