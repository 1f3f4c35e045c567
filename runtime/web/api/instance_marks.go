package api

import (
	"context"
	"errors"
	"slices"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

func (a instanceHandlers) addMarkRoutes() {
	for _, r := range []struct{ pathSuffix, idSuffix string }{{"", ""}, {"/dry_run", "_dry_run"}} {
		isDryRun := r.pathSuffix != ""
		taskRoute := newRoute("PATCH", taskPath+r.pathSuffix, "patch_task_instance"+r.idSuffix, auth.MarkTasks)
		a.addJSONRoute(taskRoute, func(ctx context.Context, in *struct {
			TaskQuery
			Mask
			Body PatchTaskInstanceBody
		}) (taskInstanceCollectionResponse, error) {
			return a.markInstance(ctx, &in.TaskPath, in.Index, in.Mask, in.Body, isDryRun)
		})
		a.addJSONRoute(newRoute("PATCH", elementPath+r.pathSuffix, taskRoute.id+"_by_map_index", auth.MarkTasks), func(ctx context.Context, in *struct {
			ElementPath
			Mask
			Body PatchTaskInstanceBody
		}) (taskInstanceCollectionResponse, error) {
			return a.markInstance(ctx, &in.TaskPath, in.Index, in.Mask, in.Body, isDryRun)
		})
		groupPath := runPath + "/taskGroupInstances/{group_id}" + r.pathSuffix
		a.addJSONRoute(newRoute("PATCH", groupPath, "patch_task_group_instances"+r.idSuffix, auth.MarkTasks), func(ctx context.Context, in *struct {
			RunPath
			GroupID string `path:"group_id"`
			Mask
			Body PatchTaskInstanceBody
		}) (taskInstanceCollectionResponse, error) {
			selection := markSelection{noun: "group", target: engine.Target{ID: in.GroupID, Index: engine.Unmapped}}
			selection.includes = func(dag *ir.Dag, task *ir.Task) bool { return isInGroup(dag, task, in.GroupID) }
			return a.markSelection(ctx, &in.RunPath, selection, in.Mask, in.Body, isDryRun)
		})
	}
}

// PatchTaskInstanceBody is the new state of task instances.
type PatchTaskInstanceBody struct {
	Region
	State      engine.State `json:"new_state" enum:"success,failed"`
	Note       string       `json:"note,omitempty" doc:"Only empty."`
	Upstream   bool         `json:"include_upstream,omitempty"`
	Downstream bool         `json:"include_downstream,omitempty"`
	Future     bool         `json:"include_future,omitempty"`
	Past       bool         `json:"include_past,omitempty"`
}

// markSelection is the task or the group that a path names.
type markSelection struct {
	noun   string
	target engine.Target
	// includes reports whether task is a part of target.
	includes func(dag *ir.Dag, task *ir.Task) bool
}

// isInGroup reports whether task is in the group groupID, or in a group within it.
func isInGroup(dag *ir.Dag, task *ir.Task, groupID string) bool {
	for group := dag.Group(task.Group); group != nil; group = dag.Group(group.Parent) {
		if group.ID == groupID {
			return true
		}
	}
	return false
}

func (a instanceHandlers) markInstance(ctx context.Context, p *TaskPath, index int, mask Mask, b PatchTaskInstanceBody, isDryRun bool) (taskInstanceCollectionResponse, error) {
	return a.markSelection(ctx, &p.RunPath, markSelection{
		noun: "task", target: engine.Target{ID: p.TaskID, Index: index},
		includes: func(_ *ir.Dag, task *ir.Task) bool { return task.ID == p.TaskID },
	}, mask, b, isDryRun)
}

func (a instanceHandlers) markSelection(ctx context.Context, p *RunPath, selection markSelection, mask Mask, b PatchTaskInstanceBody, isDryRun bool) (r taskInstanceCollectionResponse, _ error) {
	if err := mask.validateFields("new_state"); err != nil {
		return r, err
	}
	if b.Note != "" && mask.includesField("note") {
		return r, newUnsupportedError("body.note")
	}
	runs, err := a.listRunsToMark(ctx, p, &b)
	if err != nil {
		return r, err
	}
	var marked []request.Instance
	cache := a.newRequestCache(ctx)
	for i, run := range runs {
		dag, err := cache.getDefinition(run.Version)
		if err != nil {
			return r, err
		}
		var instances []request.Instance
		if targets := selection.listTargets(dag, &b); targets == nil {
			err = errcode.New(errcode.ErrNotFound, "run %s of `%s` has no %s `%s`", run.RunID, run.DagID, selection.noun, selection.target.ID)
		} else {
			instances, err = request.Do(ctx, a.svc, "", request.Mark{RunRef: run.Ref(), Tasks: targets, State: b.State, DryRun: isDryRun})
		}
		// Only the run of the path must have the selection.
		if err != nil && (i == 0 || !errors.Is(err, errcode.ErrNotFound)) {
			return r, err
		}
		marked = append(marked, instances...)
	}
	return a.describeAffected(ctx, p.DagID, marked)
}

// listRunsToMark returns the run p, followed by the earlier and later runs that b includes.
func (a instanceHandlers) listRunsToMark(ctx context.Context, p *RunPath, b *PatchTaskInstanceBody) ([]*service.Run, error) {
	run, err := a.svc.FindRun(ctx, p.DagID, p.RunID)
	if err != nil || !b.Past && !b.Future {
		return []*service.Run{run}, err
	}
	filter := store.RunFilter{DagID: run.DagID, Served: true, Order: "logical_date"}
	if !b.Past {
		filter.Dates.From = run.LogicalDate
	}
	if !b.Future {
		filter.Dates.To = run.LogicalDate
	}
	others, err := a.svc.ListRuns(ctx, filter)
	return slices.Insert(filterSlice(others, func(other *service.Run) bool { return other.RunID != run.RunID }), 0, run), err
}

// listTargets returns the selection with the tasks that b adds to it, or nil if dag has no task of the selection.
func (s *markSelection) listTargets(dag *ir.Dag, b *PatchTaskInstanceBody) []engine.Target {
	var selectedIDs []string
	upstream, downstream := map[string][]string{}, map[string][]string{}
	for _, task := range dag.Tasks {
		if s.includes(dag, task) {
			selectedIDs = append(selectedIDs, task.ID)
		}
		upstream[task.ID] = task.Upstream
		for _, parent := range task.Upstream {
			downstream[parent] = append(downstream[parent], task.ID)
		}
	}
	if selectedIDs == nil {
		return nil
	}
	targets := []engine.Target{s.target}
	if b.Upstream {
		targets = append(targets, listReachable(upstream, selectedIDs)...)
	}
	if b.Downstream {
		targets = append(targets, listReachable(downstream, selectedIDs)...)
	}
	return targets
}

// listReachable returns the tasks that edges lead to from startIDs, without those.
func listReachable(edges map[string][]string, startIDs []string) (targets []engine.Target) {
	isVisited := map[string]bool{}
	for _, id := range startIDs {
		isVisited[id] = true
	}
	for queue := slices.Clone(startIDs); len(queue) > 0; queue = queue[1:] {
		for _, id := range edges[queue[0]] {
			if !isVisited[id] {
				isVisited[id] = true
				queue = append(queue, id)
				targets = append(targets, engine.Target{ID: id, Index: engine.Unmapped})
			}
		}
	}
	return targets
}
