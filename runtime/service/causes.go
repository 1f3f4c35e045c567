package service

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// The audit log is for admins. The methods in this file disclose only who changed a run that the actor may read.

func newRunAuditFilter(run *Run) store.AuditFilter {
	return store.AuditFilter{DagID: run.DagID, RunID: run.RunID, At: store.TimeRange{From: run.Created}}
}

// ExplainIntervention returns a phrase such as "cancelled by ana" if run was cancelled, marked or timed out since it
// was last cleared, and otherwise "".
func (q CauseQueries) ExplainIntervention(ctx context.Context, run *Run) (string, error) {
	entry, err := q.svc.store.FindLastAuditEntry(ctx, newRunAuditFilter(run),
		string(auth.CancelRun), string(auth.MarkRun), string(auth.MarkTasks), string(auth.ClearTasks))
	if entry == nil {
		entry = &store.AuditEntry{}
	}
	markedState, _, _ := strings.Cut(entry.Detail, ",")
	switch operation, stop := auth.Operation(entry.Operation), run.Record.Status.Stop; {
	case err != nil:
		return "", err
	case stop == engine.ByCancel && operation == auth.CancelRun:
		return "cancelled by " + entry.User, nil
	case stop == engine.ByCancel:
		return q.explainIndirectCancel(ctx, run)
	case stop == engine.ByRunTimeout:
		return "stopped because it took longer than the dag's timeout", nil
	case operation == auth.MarkRun:
		return "marked as " + markedState + " by " + entry.User, nil
	case stop == engine.ByMarkFailed:
		return "marked as failed", nil
	case operation == auth.MarkTasks:
		return "`" + entry.Task + "` was marked as " + markedState + " by " + entry.User, nil
	default:
		return "", nil
	}
}

// explainIndirectCancel describes the cancellation of run by a request that did not name it.
func (q CauseQueries) explainIndirectCancel(ctx context.Context, run *Run) (string, error) {
	if run.Backfill == 0 {
		return "cancelled", nil
	}
	condition := store.Condition{Field: "name", Operator: store.Equal, Values: []any{strconv.FormatInt(run.Backfill, 10)}}
	entry, err := q.svc.store.FindLastAuditEntry(ctx, store.AuditFilter{Conditions: store.Conditions{condition}}, string(auth.CancelBackfill))
	if entry == nil {
		return "cancelled", err
	}
	return "cancelled with its backfill by " + entry.User, nil
}

// ExplainMark returns a phrase such as "marked as failed by ana" for task, which a user has marked.
func (q CauseQueries) ExplainMark(ctx context.Context, run *Run, task *Task) (string, error) {
	filter := newRunAuditFilter(run)
	filter.Conditions = store.Conditions{store.NewAuditTaskCondition(task.ID)}
	entry, err := q.svc.store.FindLastAuditEntry(ctx, filter, string(auth.MarkRun), string(auth.MarkTasks))
	if entry == nil {
		return "marked as " + string(task.State), err
	}
	return "marked as " + string(task.State) + " by " + entry.User, nil
}

// ExplainQueuedRun returns a phrase on why run has not started, or "" if it is not queued.
func (q CauseQueries) ExplainQueuedRun(ctx context.Context, run *Run) (string, error) {
	if run.State != engine.RunQueued || run.File != "" {
		return "", nil
	}
	reason, err := request.Do(ctx, q.svc, "", request.GetBlockReason{RunRef: run.Ref()})
	return strings.TrimPrefix(reason, "waits for its run to start, which "), err
}

// ExplainStates returns a sentence on the state of each of keys. It loads run at most once.
func (q CauseQueries) ExplainStates(ctx context.Context, run *Run, keys []engine.Key) ([]string, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	if run.File == "" && run.State == engine.RunRunning {
		if texts, err := request.Do(ctx, q.svc, "", request.GetReasons{RunRef: run.Ref(), Keys: keys}); err == nil && len(texts) > 0 {
			return texts, nil
		}
	}
	engineRun, err := q.svc.Instances().inspectRun(ctx, run)
	if err != nil {
		return nil, err
	}
	queuedReason, _ := q.ExplainQueuedRun(ctx, run) // Without a scheduler's reply, the engine's reasons are used.
	texts := make([]string, len(keys))
	for i, key := range keys {
		switch reason, exists := engineRun.ExplainState(key); {
		case run.Record.Status.Done && run.Record.Status.Round == 0:
			texts[i] = key.String() + " did not run because the run was cancelled before it started."
		case queuedReason != "" && !reason.State.IsTerminal():
			texts[i] = key.String() + " waits for its run, which " + queuedReason + "."
		case exists:
			texts[i] = reason.String()
		}
	}
	return texts, nil
}

// ListPoolTasks counts the waiting tasks of each pool, and lists the tasks that hold or wait for pool unless that is
// empty. It omits the pools and the dags that the actor of ctx may not read.
func (q CauseQueries) ListPoolTasks(ctx context.Context, pool string) (request.PoolTasks, error) {
	tasks, err := request.Do(auth.WithAuthorized(ctx, auth.ReadServer), q.svc, "", request.GetPoolTasks{Pool: pool})
	actor := auth.ActorFromContext(ctx)
	if err != nil || actor.IsAllowed(auth.ReadServer) {
		return tasks, err
	}
	maps.DeleteFunc(tasks.WaitingCounts, func(name string, _ int) bool { return !actor.IsAllowedOnName(auth.Read, auth.PoolResource, name) })
	isVisible := map[string]bool{}
	isHidden := func(task request.PoolTask) bool {
		if _, isKnown := isVisible[task.DagID]; !isKnown {
			_, err := q.svc.store.GetDag(ctx, task.DagID)
			isVisible[task.DagID] = err == nil
		}
		return !isVisible[task.DagID]
	}
	tasks.Holding = slices.DeleteFunc(tasks.Holding, isHidden)
	tasks.Waiting = slices.DeleteFunc(tasks.Waiting, isHidden)
	return tasks, nil
}
