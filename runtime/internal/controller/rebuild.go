package controller

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/partition"
)

// rebuildManager creates, pauses and cancels rebuilds, and starts their steps (rebuild_steps.go).
type rebuildManager struct {
	*shared
	// rebuildByDag contains the id of the unfinished rebuild of each dag that has one, once scheduling has started.
	rebuildByDag map[string]int64
}

// recoverRebuilds resumes the unfinished rebuilds of the previous controller.
func (m *rebuildManager) recoverRebuilds(ctx context.Context) error {
	unfinished, err := m.cfg.Store.ListRebuilds(ctx, store.RebuildFilter{Unfinished: true})
	if err != nil {
		return err
	}
	for _, rebuild := range unfinished.Items {
		dagIDs, err := m.cfg.Store.ListRebuildDags(ctx, rebuild.ID)
		if err != nil {
			return err
		}
		for _, dagID := range dagIDs {
			m.rebuildByDag[dagID] = rebuild.ID
		}
		m.dagsToStart.add(dagIDs...)
	}
	return nil
}

// notifyRebuildChanged must follow a committed change to the rebuild id, or to one of its steps.
func (m *rebuildManager) notifyRebuildChanged(id int64, hasEnded bool) {
	var dagIDs []string
	for dagID, rebuild := range m.rebuildByDag {
		if rebuild == id {
			dagIDs = append(dagIDs, dagID)
		}
	}
	slices.Sort(dagIDs)
	m.enqueueDags(&m.dagsToPlan, dagIDs...) // A step that has ended no longer holds its partition.
	m.enqueueDags(&m.dagsToStart, dagIDs...)
	if hasEnded {
		for _, dagID := range dagIDs {
			delete(m.rebuildByDag, dagID)
		}
	}
	m.publishChange(request.RunRef{})
}

func (m *rebuildManager) createRebuild(ctx context.Context, req request.Rebuild) (plan request.RebuildPlan, err error) {
	if req.MaxActiveRuns < 0 {
		return plan, errcode.Invalid("max_active_runs", "a rebuild needs at least 1 run at a time")
	}
	targets, err := m.selectTargets(ctx, &req)
	if err != nil {
		return plan, err
	}
	planner := &rebuildPlanner{lineage: newLineage(m.shared), planTime: m.now(), steps: map[stepKey]plannedStep{}}
	steps, err := planner.planSteps(ctx, &req, targets)
	if err != nil {
		return plan, err
	}
	dags := planner.listDags()
	for _, dag := range dags {
		if err := m.checkRebuildable(ctx, dag, req.DryRun); err != nil {
			return plan, err
		}
	}
	for _, step := range steps {
		plan.Runs = append(plan.Runs, request.PlannedRun{DagID: step.DagID, Partition: step.Partition, LogicalDate: step.LogicalDate})
	}
	if req.ExpectedPlan != "" && req.ExpectedPlan != plan.Hash() {
		return plan, newStaleError("the runs that the rebuild would start have changed")
	}
	if plan.OtherConsumers, err = m.listOtherConsumers(ctx, dags); err != nil || req.DryRun {
		return plan, err
	}
	rebuild := &store.Rebuild{
		URI: req.URI, FirstPartition: targets[0].part.Name, LastPartition: targets[len(targets)-1].part.Name,
		Upstream: req.Upstream, Downstream: req.Downstream, MaxActiveRuns: cmp.Or(req.MaxActiveRuns, defaultBackfillRuns),
		Created: planner.planTime, CreatedBy: getActorName(ctx),
	}
	err = m.commit(ctx, func(tx *store.Tx) error {
		err := tx.CreateRebuild(ctx, rebuild, steps)
		m.updateAuditTarget(func(t *auth.Target) { t.Name = strconv.FormatInt(rebuild.ID, 10) })
		return err
	})
	if err != nil {
		return plan, err
	}
	for _, dag := range dags {
		m.rebuildByDag[dag.ID] = rebuild.ID
	}
	m.notifyRebuildChanged(rebuild.ID, false)
	plan.ID = rebuild.ID
	return plan, nil
}

// selectTargets returns the partitions that req names.
func (m *rebuildManager) selectTargets(ctx context.Context, req *request.Rebuild) ([]assetPartition, error) {
	links, err := m.cfg.Store.ListAssetLinks(ctx, req.URI)
	if err != nil || len(links) == 0 {
		return nil, cmp.Or(err, errcode.New(errcode.ErrNotFound, "no dag updates or is scheduled on the asset %q", req.URI))
	}
	definition, err := m.cfg.Store.GetAssetPartitioning(ctx, req.URI)
	if err != nil || definition == nil {
		return nil, cmp.Or(err, errcode.Invalid("uri", "the asset %s has no `partition`; backfill or trigger the dag that updates it", req.URI))
	}
	scheme, err := partition.NewScheme(definition)
	if err != nil {
		return nil, err
	}
	if scheme.HasTime() && (req.From == "" || req.To == "") {
		return nil, errcode.Invalid("from", "the partitions of %s are %s, so a rebuild needs `from` and `to`", req.URI, partition.Describe(definition))
	}
	from, to, err := req.ParseBounds(scheme)
	if err != nil {
		return nil, err
	}
	parts, err := scheme.Select(from, to, req.Keys, maxRebuildSteps)
	if err != nil {
		return nil, errcode.Invalid("keys", "%v", err)
	}
	return appendPartitions(nil, req.URI, parts), nil
}

// planSteps returns the steps that req calls for, of which there is at least one.
func (p *rebuildPlanner) planSteps(ctx context.Context, req *request.Rebuild, targets []assetPartition) ([]store.RebuildStep, error) {
	producerSteps, err := p.addSteps(ctx, targets, p.listProducers)
	if err == nil && req.Downstream {
		err = p.addDownstream(ctx, targets, producerSteps)
	}
	if err == nil && req.Upstream {
		err = p.addUpstream(ctx, producerSteps)
	}
	if err != nil {
		return nil, err
	}
	if len(p.steps) > 0 {
		return p.buildRecords()
	}
	if producers, err := p.listProducers(ctx, req.URI); err == nil && len(producers) == 0 {
		return nil, errcode.Invalid("uri", "no dag updates the asset %s, so only what is downstream of it can be rebuilt", req.URI)
	}
	return nil, errcode.Invalid("from", "no run that updates %s from %s to %s is already due; check the schedule, start_date and end_date of its producer",
		req.URI, req.From, req.To)
}

// checkRebuildable rejects a dag that needs params, or that is part of an unfinished rebuild unless isDryRun is true.
func (m *rebuildManager) checkRebuildable(ctx context.Context, dag *lineageDag, isDryRun bool) error {
	if err := m.pinRun(ctx, new(store.Run), dag.record, dag.dagVersion, nil); err != nil {
		return errcode.Invalid("uri", "a rebuild cannot run the dag `%s`: %v", dag.ID, err)
	}
	unfinished, err := m.cfg.Store.ListRebuilds(ctx, store.RebuildFilter{DagID: dag.ID, Unfinished: true})
	if err != nil || isDryRun || unfinished.Total == 0 {
		return err
	}
	return errcode.New(errcode.ErrConflict, "rebuild %d, which runs `%s`, has not ended; wait for it, or cancel it", unfinished.Items[0].ID, dag.ID)
}

// listOtherConsumers returns request.RebuildPlan.OtherConsumers for a rebuild of dags.
func (m *rebuildManager) listOtherConsumers(ctx context.Context, dags []*lineageDag) ([]string, error) {
	var uris []string
	isRebuilt := map[string]bool{}
	for _, dag := range dags {
		isRebuilt[dag.ID] = true
		for _, task := range dag.Tasks {
			uris = append(uris, task.Outlets...)
		}
	}
	links, err := m.cfg.Store.ListAssetLinks(ctx, uris...)
	consumers := []string{}
	for _, link := range links {
		if link.Task == "" && !isRebuilt[link.DagID] {
			consumers = append(consumers, link.DagID)
		}
	}
	slices.Sort(consumers)
	return slices.Compact(consumers), err
}

func (m *rebuildManager) findUnfinishedRebuild(ctx context.Context, id int64) (*store.Rebuild, error) {
	found, err := m.cfg.Store.ListRebuilds(ctx, store.RebuildFilter{ID: id})
	switch {
	case err != nil:
		return nil, err
	case id == 0 || found.Total == 0:
		return nil, errcode.New(errcode.ErrNotFound, "there is no rebuild %d", id)
	case !found.Items[0].Completed.IsZero():
		return nil, errcode.New(errcode.ErrConflict, "rebuild %d has already ended", id)
	default:
		return &found.Items[0], nil
	}
}

func (m *rebuildManager) pauseRebuild(ctx context.Context, req request.PauseRebuild) error {
	if _, err := m.findUnfinishedRebuild(ctx, req.ID); err != nil {
		return err
	}
	defer m.notifyRebuildChanged(req.ID, false)
	return m.commit(ctx, func(tx *store.Tx) error { return tx.SetRebuildPaused(req.ID, req.Paused) })
}

func (m *rebuildManager) cancelRebuild(ctx context.Context, req request.CancelRebuild) error {
	if _, err := m.findUnfinishedRebuild(ctx, req.ID); err != nil {
		return err
	}
	steps, err := m.cfg.Store.ListRebuildSteps(ctx, store.StepFilter{Rebuild: req.ID, State: store.StepRunning})
	if err != nil {
		return err
	}
	e := &runEdit{shared: m.shared}
	for _, step := range steps {
		run, err := m.refreshStep(ctx, &step)
		if err != nil {
			return err
		}
		if step.State != store.StepRunning {
			e.writes.add(func(tx *store.Tx) error { return tx.UpdateRebuildStep(ctx, &step) })
		} else if err := e.addCancel(ctx, run); err != nil {
			return err
		}
	}
	now := m.now()
	e.writes.add(func(tx *store.Tx) error { return tx.CancelRebuild(req.ID, now) })
	e.afterCommit = append(e.afterCommit, func() { m.notifyRebuildChanged(req.ID, true) })
	return e.commit(ctx)
}

// refreshStep sets the State of a running step from its run, which it returns unless it has been deleted.
func (m *rebuildManager) refreshStep(ctx context.Context, step *store.RebuildStep) (*store.Run, error) {
	runs, err := m.cfg.Store.ListRuns(ctx, store.RunFilter{DagID: step.DagID, RunID: step.RunID})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 {
		step.State = store.StepCancelled
		step.Message = "its run was deleted"
		return nil, nil
	}
	switch runs[0].Status.DisplayState() {
	case engine.RunSuccess:
		step.State = store.StepSuccess
	case engine.RunFailed:
		step.State = store.StepFailed
	case engine.RunCancelled:
		step.State = store.StepCancelled
	}
	return &runs[0], nil
}
