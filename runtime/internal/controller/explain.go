package controller

import (
	"context"
	"fmt"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/runtime/worker"
)

func (m *monitor) getRendering(_ context.Context, req request.GetRendering) (worker.Rendering, error) {
	if job := m.findActiveRun(req.RunRef); job != nil {
		return m.loop.GetRendering(job, req.Key), nil
	}
	return worker.Rendering{}, nil
}

func (m *monitor) getReason(_ context.Context, req request.GetReason) (request.Explanation, error) {
	if job := m.findActiveRun(req.RunRef); job != nil {
		if explanation, ok := job.Engine.ExplainState(req.Key); ok {
			return request.Explanation{State: explanation.State, Text: explanation.String()}, nil
		}
	}
	return request.Explanation{}, nil
}

func (m *monitor) getReasons(ctx context.Context, req request.GetReasons) (texts []string, _ error) {
	job := m.findActiveRun(req.RunRef)
	if job == nil {
		return nil, nil
	}
	texts = make([]string, len(req.Keys))
	for i, key := range req.Keys {
		reason, exists := job.Engine.ExplainState(key)
		if exists {
			texts[i] = reason.String()
		}
		if reason.State != engine.Scheduled {
			continue
		}
		blockReason, err := m.getBlockReason(ctx, request.GetBlockReason{RunRef: req.RunRef, Key: key})
		if err != nil {
			return nil, err
		} else if blockReason != "" {
			texts[i] = fmt.Sprintf("%s %s.", key, blockReason)
		}
	}
	return texts, nil
}

func (m *monitor) getPoolTasks(_ context.Context, req request.GetPoolTasks) (request.PoolTasks, error) {
	return m.loop.ListPoolTasks(req.Pool), nil
}

func (m *monitor) getBlockReason(ctx context.Context, req request.GetBlockReason) (string, error) {
	job := m.findActiveRun(req.RunRef)
	if job == nil || isQueued(job) && req.Key.Hook == "" {
		run, err := m.findServedRun(ctx, req.RunRef)
		if err != nil || run.Status.Done {
			return "", err
		}
		return m.explainQueued(ctx, run)
	}
	if instance, _ := job.Engine.Instance(req.Key); instance.State != engine.Scheduled {
		return m.loop.DescribeWorker(job, req.Key), nil
	}
	if reason := m.pastBlocks[job][req.Key.Task]; reason != "" && req.Key.Hook == "" {
		return reason, nil
	}
	if pool := job.Engine.Plan().Task(req.Key).Pool; pool != "" {
		if exists, err := m.pools.hasPool(ctx, pool); !exists {
			return fmt.Sprintf("waits for the pool %s, which does not exist; make it with `dagc pools set %[1]s SLOTS`", pool), err
		}
	}
	return m.loop.DescribeBlockingLimit(job, req.Key), nil
}

// explainQueued returns the reason why run, which is not done, has not started.
func (m *monitor) explainQueued(ctx context.Context, run *store.Run) (string, error) {
	dag, err := m.findDag(ctx, run.DagID)
	if err != nil {
		return "", err
	}
	backfill, err := m.dags.findOpenBackfill(ctx, dag.ID)
	isBackfillRun := backfill != nil && run.Backfill == backfill.ID
	reason := "other runs have all of the server's parallelism"
	switch {
	case run.Status.State == engine.RunQueued && dag.Paused:
		reason = "the dag is paused"
	case m.phase != phaseScheduling:
		return "waits for `dagc serve`, which is not scheduling", err
	case run.RunAfter.After(m.now()):
		reason = "it is not due until " + run.RunAfter.UTC().Format(time.RFC3339)
	case isBackfillRun && backfill.Paused:
		reason = fmt.Sprintf("backfill %d is paused", backfill.ID)
	case isBackfillRun && len(m.listStartedRuns(dag.ID, backfill.ID)) >= backfill.MaxActiveRuns:
		reason = fmt.Sprintf("backfill %d runs %d at a time", backfill.ID, backfill.MaxActiveRuns)
	case len(m.listStartedRuns(dag.ID, 0)) >= dag.MaxActiveRuns:
		reason = fmt.Sprintf("the dag's max_active_runs is %d", dag.MaxActiveRuns)
	}
	return "waits for its run to start, which is queued because " + reason, err
}
