package controller

import (
	"cmp"
	"context"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

func (ed *runEditor) clearTasks(ctx context.Context, req request.Clear) ([]request.Instance, error) {
	runs, err := ed.listRunsToClear(ctx, &req)
	if err != nil {
		return nil, err
	}
	isUnaffected, err := ed.findUnaffectedRuns(ctx, &req, runs)
	if err != nil {
		return nil, err
	}
	e := &runEdit{shared: ed.shared}
	cleared := []request.Instance{}
	now := ed.now()
	// Over a range, a task need only be in some of the runs.
	targetErrors := map[engine.Target][]error{}
	foundTargets := map[engine.Target]bool{}
	isUnverified := func(target engine.Target) bool { return !foundTargets[target] }
	for i := range runs {
		if isUnaffected[runs[i].ID] && !slices.ContainsFunc(req.Tasks, isUnverified) {
			continue
		}
		draft, err := ed.loadDraft(ctx, &runs[i])
		if err == nil && req.Latest {
			err = ed.moveToLatest(ctx, draft)
		}
		if err = cmp.Or(err, e.addNote(&runs[i], req.Note)); err != nil {
			return nil, err
		}
		selection := engine.Selection{Upstream: req.Upstream, Downstream: req.Downstream, OnlyFailed: req.OnlyFailed}
		for _, target := range req.Tasks {
			err := draft.engine.CheckTarget(target)
			if err == nil {
				foundTargets[target] = true
				selection.Targets = append(selection.Targets, target)
				continue
			}
			targetErrors[target] = append(targetErrors[target], err)
			if len(targetErrors[target]) == len(runs) {
				return nil, errcode.New(errcode.ErrNotFound, "%v", err)
			}
		}
		if len(selection.Targets) == 0 && len(req.Tasks) > 0 {
			continue
		}
		// A run that was cancelled while queued has no task to clear, and only needs to be queued again.
		if unstarted := draft.record.Status.Done && draft.record.Status.Round == 0; unstarted {
			selection.OnlyFailed = false
		}
		keys, _ := draft.engine.PreviewClear(selection) // Each target is known.
		cleared = draft.appendInstances(cleared, keys)
		if len(keys) > 0 && !req.DryRun {
			ed.auditAffectedTasks(&runs[i], keys)
			e.addChange(draft, func(r *engine.Run) { _, _ = r.Clear(selection, now) })
		}
	}
	if req.DryRun {
		return cleared, nil
	}
	return cleared, e.commit(ctx)
}

// findUnaffectedRuns returns IDs of runs that req cannot change, and that therefore need not be restored.
func (ed *runEditor) findUnaffectedRuns(ctx context.Context, req *request.Clear, runs []store.Run) (map[int64]bool, error) {
	if !req.OnlyFailed || req.Note != nil {
		return nil, nil
	}
	var succeededIDs []int64
	for i := range runs {
		if run := &runs[i]; run.Status.Done && run.Status.State == engine.RunSuccess && ed.loop.GetRun(run.Key()) == nil {
			succeededIDs = append(succeededIDs, run.ID)
		}
	}
	hasFailure, err := ed.cfg.Store.FindRunsWithFailures(ctx, succeededIDs)
	isUnaffected := map[int64]bool{}
	for _, id := range succeededIDs {
		isUnaffected[id] = !hasFailure[id]
	}
	return isUnaffected, err
}

func (ed *runEditor) listRunsToClear(ctx context.Context, req *request.Clear) ([]store.Run, error) {
	if req.RunID != "" {
		run, err := ed.findServedRun(ctx, request.RunRef{DagID: req.DagID, RunID: req.RunID})
		if err != nil {
			return nil, err
		}
		return []store.Run{*run}, nil
	}
	if !req.To.IsZero() && req.To.Before(req.From) {
		return nil, errcode.Invalid("to", "the range of dates ends before it starts")
	}
	if _, err := ed.findDag(ctx, req.DagID); err != nil {
		return nil, err
	}
	return ed.cfg.Store.ListRuns(ctx, store.RunFilter{DagID: req.DagID, Served: true, Dates: store.TimeRange{From: req.From, To: req.To}, Order: "logical_date"})
}

// appendInstances appends the current state of each of keys to instances.
func (d *runDraft) appendInstances(instances []request.Instance, keys []engine.Key) []request.Instance {
	instances = slices.Grow(instances, len(keys))
	for _, key := range keys {
		instance, _ := d.engine.Instance(key)
		instances = append(instances,
			request.Instance{RunID: d.record.RunID, TaskID: key.Task, MapIndex: key.Index, State: instance.State})
	}
	return instances
}

func (ed *runEditor) markTasks(ctx context.Context, req request.Mark) ([]request.Instance, error) {
	if req.State != engine.Success && req.State != engine.Failed {
		return nil, errcode.Invalid("state", "a task can be marked as success or failed, not as %q", req.State)
	}
	run, err := ed.findServedRun(ctx, req.RunRef)
	if err != nil {
		return nil, err
	}
	draft, err := ed.loadDraft(ctx, run)
	if err != nil {
		return nil, err
	}
	keys, err := draft.engine.PreviewMark(req.Tasks, req.State)
	if err != nil {
		return nil, errcode.New(errcode.ErrNotFound, "%v", err)
	}
	marked := draft.appendInstances([]request.Instance{}, keys)
	e := &runEdit{shared: ed.shared}
	err = e.addNote(run, req.Note)
	if err == nil && req.Output != "" {
		err = e.addMarkWithOutput(ctx, draft, req)
	}
	if err != nil || req.DryRun {
		return marked, err
	}
	ed.auditAffectedTasks(run, keys)
	// A run whose only unfinished tasks are teardowns changes its state although keys is empty.
	if req.Output == "" && (len(keys) > 0 || len(req.Tasks) == 0) {
		now := ed.now()
		e.addChange(draft, func(r *engine.Run) { _, _ = r.Mark(req.Tasks, req.State, now) }) // The preview has succeeded.
	}
	return marked, e.commit(ctx)
}
