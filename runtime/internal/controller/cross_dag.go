package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// crossDagClient is the action.CrossDagClient of one attempt.
type crossDagClient struct {
	*shared
	trigger *runTrigger
	job     *scheduler.Job
	attempt engine.Attempt
	// generation is the engine.RepeatPosition.Generation of attempt.
	generation int
}

// GetChildRunID returns the id of the run that the instance key of parent triggers, and that run's
// TriggeredBy. Both are the same for each try with one engine.RepeatPosition.Generation.
func GetChildRunID(parent *store.Run, key engine.Key, generation int) (runID, triggeredBy string) {
	triggeredBy = parent.DagID + "/" + parent.RunID + "/" + key.String()
	if generation > 0 {
		triggeredBy += fmt.Sprint("#", generation+1)
	}
	sum := sha256.Sum256([]byte(triggeredBy + string(key.Hook)))
	return fmt.Sprintf("triggered__%s__%x", parent.LogicalDate.UTC().Format("2006-01-02T15:04:05Z"), sum[:6]), triggeredBy
}

func (c crossDagClient) Trigger(ctx context.Context, run action.NewRun) (_ string, err error) {
	id, triggeredBy := GetChildRunID(c.job.Record, c.attempt.Key, c.generation)
	id = cmp.Or(run.RunID, id)
	if run.OnCreated {
		return id, nil
	}
	if err := c.cfg.AuthorizeCrossDag(ctx, c.job.Record.DagID, run.Dag); err != nil {
		return "", err
	}
	req := request.Trigger{DagID: run.Dag, RunID: id, LogicalDate: run.Date}
	if req.Params, err = value.ToJSON(run.Params); err != nil {
		return "", err
	}
	return c.callOnLoop(ctx, func(ctx context.Context) (string, error) {
		existingRun, err := c.findRun(ctx, request.RunRef{DagID: run.Dag, RunID: id})
		if errors.Is(err, errcode.ErrNotFound) {
			_, err = c.trigger.createManualRun(ctx, triggeredBy, req)
		} else if err == nil && run.RunID != "" {
			err = CheckChildRun(existingRun, triggeredBy)
		}
		return id, err
	})
}

// CheckChildRun returns action.ErrAlreadyExists unless existingRun was started by the instance triggeredBy.
func CheckChildRun(existingRun *store.Run, triggeredBy string) error {
	if existingRun.TriggeredBy == triggeredBy {
		return nil
	}
	return fmt.Errorf("the run %s of `%s` %w", existingRun.RunID, existingRun.DagID, action.ErrAlreadyExists)
}

func (c crossDagClient) State(ctx context.Context, target action.Target) (string, error) {
	if err := c.cfg.AuthorizeCrossDag(ctx, c.job.Record.DagID, target.Dag); err != nil {
		return "", err
	}
	return c.callOnLoop(ctx, func(ctx context.Context) (string, error) {
		if isActive(c.loop, c.job) {
			c.watches.add(watch{c.job, c.attempt.Key, target.Dag, target.RunID, target.Date.UnixMicro(), target.Task})
		}
		return GetTargetState(ctx, c.cfg.Store.Queries, target, true)
	})
}

// GetTargetState implements action.CrossDagClient's State. If served is true, it ignores local runs.
func GetTargetState(ctx context.Context, queries store.Queries, target action.Target, served bool) (string, error) {
	filter := store.RunFilter{DagID: target.Dag, RunID: target.RunID, Served: served}
	if target.RunID == "" {
		filter.LogicalDate = target.Date
	}
	run, err := queries.GetLatestRun(ctx, filter)
	switch {
	case errors.Is(err, errcode.ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	case target.Task == "":
		return string(run.Status.State), nil
	}
	state, err := aggregateTaskState(ctx, queries, run, target.Task)
	if err == nil && state == engine.None && run.Status.Done && run.Status.State == engine.RunSuccess {
		err = fmt.Errorf("run %s of `%s` has no task `%s`", run.RunID, run.DagID, target.Task)
	}
	return string(state), err
}

func (c crossDagClient) Ask(ctx context.Context, question action.Question) (*action.Answer, error) {
	if c.attempt.Hook != "" {
		return nil, errors.New("a hook cannot ask for approval")
	}
	return c.callOnLoop(ctx, func(ctx context.Context) (*action.Answer, error) {
		run := c.job.Record
		attempt := c.attempt
		approvals, err := c.cfg.Store.ListApprovals(ctx, store.ApprovalFilter{DagID: run.DagID, RunID: run.RunID, Task: attempt.Task, MapIndex: &attempt.Index, Try: attempt.Try})
		switch {
		case err != nil:
			return nil, err
		case len(approvals.Items) == 0:
			c.cfg.Log.Info("approval asked", "dag", run.DagID, "run", run.RunID, "task", attempt.String())
			approval := NewApproval(run, attempt, question, c.now())
			return nil, c.commitChange(ctx, getRunRef(run), func(tx *store.Tx) error { return tx.PutApproval(approval) })
		default:
			return approvals.Items[0].GetAnswer(), nil
		}
	})
}
