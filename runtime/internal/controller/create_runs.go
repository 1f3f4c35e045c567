package controller

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/request"
	"dagc/runtime/store"
)

// runCreator creates the scheduled and asset-triggered runs.
type runCreator struct {
	*shared
	rebuilds  *rebuildManager
	retention *retentionManager
	// nextDueTime is when the next dag is due, or zero.
	nextDueTime time.Time
	// lastStepTime is the time of the previous step that scheduled, or zero.
	lastStepTime time.Time
	// futureSchedules describes, by dag id, each schedule that is in the future and cannot resume by itself.
	futureSchedules map[string]string
}

// createRuns creates the runs for due ticks and asset events, in one transaction for a batch of dags.
func (c *runCreator) createRuns(ctx context.Context) error {
	c.soleQueuedRuns = nil
	now := c.now()
	if !c.nextDueTime.IsZero() && !c.nextDueTime.After(now) {
		due, err := c.cfg.Store.ListDueDags(ctx, now)
		if err != nil {
			return err
		}
		c.dagsToPlan.add(due...)
		if c.nextDueTime, err = c.cfg.Store.GetNextDueTime(ctx, now); err != nil {
			return err
		}
	}
	planners, err := c.newPlanners(ctx, c.dagsToPlan.popBatch(), now)
	if err != nil {
		return err
	}
	var changedPlanners []*dagPlanner
	for _, p := range planners {
		if err := p.planDag(ctx); err != nil {
			return err
		}
		if len(p.writes)+len(p.newRuns) > 0 {
			changedPlanners = append(changedPlanners, p)
		}
		c.nextDueTime = getEarliest(c.nextDueTime, p.dag.Due)
		backfill, err := c.dags.findOpenBackfill(ctx, p.dag.ID)
		if err != nil {
			return err
		}
		if p.queue.HasQueuedRun || len(p.runs) > 0 || backfill != nil || c.rebuilds.rebuildByDag[p.dag.ID] != 0 {
			c.dagsToStart.add(p.dag.ID)
		}
	}
	return c.commitPlans(ctx, changedPlanners)
}

// newPlanners returns a planner for each of dagIDs that exists. Its number of queries does not depend on theirs.
func (c *runCreator) newPlanners(ctx context.Context, dagIDs []string, now time.Time) (planners []*dagPlanner, _ error) {
	for _, id := range dagIDs {
		delete(c.futureSchedules, id)
	}
	dags, err := c.dags.getDags(ctx, dagIDs)
	if err != nil {
		return nil, err
	}
	queues, err := c.cfg.Store.SummarizeQueues(ctx, dagIDs, now)
	if err != nil {
		return nil, err
	}
	var dueVersions []string
	for _, dag := range dags {
		p := &dagPlanner{shared: c.shared, futureSchedules: c.futureSchedules, dag: dag, planTime: now}
		if i := slices.IndexFunc(queues, func(queue store.QueueSummary) bool { return queue.DagID == dag.ID }); i >= 0 {
			p.queue = queues[i]
		}
		planners = append(planners, p)
		if dag.Next != nil && !dag.Next.RunAfter.After(now) {
			dueVersions = append(dueVersions, dag.Version)
		}
	}
	c.prefetchVersions(ctx, dueVersions)
	return planners, nil
}

func (c *runCreator) commitPlans(ctx context.Context, planners []*dagPlanner) error {
	if len(planners) == 0 {
		return nil
	}
	var newRuns []*store.Run
	batch := writeBatch{func(tx *store.Tx) error { return tx.CreateRuns(ctx, newRuns) }}
	for _, p := range planners {
		newRuns = append(newRuns, p.newRuns...)
		batch = append(batch, p.writes...)
	}
	if err := c.commit(ctx, batch...); err != nil {
		return err
	}
	c.soleQueuedRuns = map[string]*store.Run{}
	for _, p := range planners {
		if !p.queue.HasQueuedRun && len(p.runs) == 1 && p.runs[0].Type == store.ScheduledRun && c.rebuilds.rebuildByDag[p.dag.ID] == 0 {
			c.soleQueuedRuns[p.dag.ID] = p.runs[0]
		}
		if p.isDagChanged {
			c.dags.putDag(p.dag)
		}
		for _, run := range p.runs {
			c.queueNewRunDeadlineCheck(run, p.version)
			c.enqueueDags(&c.dagsBlockedOnPast, run.DagID) // After a clock correction, it may precede a run in progress.
		}
		c.publishChange(request.RunRef{DagID: p.dag.ID})
	}
	return nil
}
