package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

func (a instanceHandlers) addInstanceSearchRoutes() {
	commonFilters := slices.Concat(
		matchRange("duration", "duration", secondsValue), matchRange("updated_at", "updated_at", timeValue),
		matchAny("pool", "pool", textValue), matchPatterns("pool_name", "pool"),
		matchAny("queue", "queue", textValue), matchPatterns("queue_name", "queue"),
		matchAny("operator", "operator", textValue), matchPatterns("operator_name", "operator"),
		matchAny("version_number", "version_number", integerValue), matchAny("try_number", "try_number", integerValue),
		matchPatterns("rendered_map_index", "label"))
	a.addFilteredRoute(newRoute("GET", instancesPath, "get_task_instances", auth.Read), a.listInstances, commonFilters,
		matchPatterns("dag_id", "dag_id"), matchPatterns("run_id", "run_id"), matchPatterns("task_display_name", "task_id"),
		matchOne("task_group_id", "group", textValue), matchOne("loop_id", "loop", textValue), matchAny("teams", "team", textValue))
	a.addFilteredRoute(newRoute("GET", taskPath+"/listMapped", "get_mapped_task_instances", auth.Read), a.listElements, commonFilters)
	a.addJSONRoute(newRoute("POST", instancesPath+"/list", "get_task_instances_batch", auth.Read), a.listInstancesBatch)
}

func (a instanceHandlers) listInstances(ctx context.Context, in *struct {
	RunPath
	InstanceQuery
	CursorQuery
	TaskID string `query:"task_id"`
}, conditions store.Conditions) (taskInstanceCollectionResponse, error) {
	in.applyCursor(&in.Paging)
	response, err := a.findInstances(ctx, &in.RunPath, &in.InstanceQuery, store.InstanceSearch{Task: in.TaskID, Conditions: conditions})
	response.Cursors = newCursors(in.toPage(), response.Entries)
	return response, err
}

func (a instanceHandlers) listInstancesBatch(ctx context.Context, in *struct {
	RunPath
	Body taskInstancesBatchBody
}) (taskInstanceCollectionResponse, error) {
	b := &in.Body
	conditions := b.toConditions()
	for field, names := range map[string][]string{"pool": b.Pools, "queue": b.Queues} {
		if len(names) > 0 {
			conditions = append(conditions, newEqualCondition(field, names...))
		}
	}
	return a.findInstances(ctx, &in.RunPath, &InstanceQuery{Listing: b.toListing(), Dates: b.Dates, States: b.States},
		store.InstanceSearch{DagIDs: b.DagIDs, RunIDs: b.RunIDs, Tasks: b.Tasks, Conditions: conditions})
}

// InstanceQuery contains the query parameters that filter task instances.
type InstanceQuery struct {
	Listing
	Dates
	States  []engine.State `query:"state,explode" maxItems:"100" enum:"none,no_status,scheduled,queued,running,success,restarting,failed,up_for_retry,up_for_reschedule,upstream_failed,skipped,deferred,removed"`
	Indexes []int          `query:"map_index,explode" maxItems:"1000"`
}

type taskInstancesBatchBody struct {
	Batch
	Dates
	Durations
	Pools    []string       `json:"pool,omitempty" maxItems:"100"`
	Queues   []string       `json:"queue,omitempty" maxItems:"100"`
	Executor onlyNull       `json:"executor,omitzero"`
	DagIDs   []string       `json:"dag_ids,omitempty" maxItems:"10000"`
	RunIDs   []string       `json:"dag_run_ids,omitempty" maxItems:"10000"`
	Tasks    []string       `json:"task_ids,omitempty" maxItems:"10000"`
	States   []engine.State `json:"state,omitempty" maxItems:"100" enum:"none,no_status,scheduled,queued,running,success,restarting,failed,up_for_retry,up_for_reschedule,upstream_failed,skipped,deferred,removed"`
}

// searchInstances returns the instances that match f in the runs that p identifies. p may contain wildcards.
func (a *API) searchInstances(ctx context.Context, p *RunPath, f store.InstanceSearch) (store.Listing[service.Instance], error) {
	f.DagID = wildcardToEmpty(p.DagID)
	f.RunID = wildcardToEmpty(p.RunID)
	if f.DagID != "" && f.RunID != "" {
		run, err := a.svc.FindRun(ctx, f.DagID, f.RunID)
		if err != nil {
			return store.Listing[service.Instance]{}, err
		}
		return a.svc.Instances().SearchRunInstances(ctx, run, f)
	}
	listing, err := a.svc.Instances().SearchInstances(ctx, f)
	return listing, cmp.Or(err, a.requireDag(ctx, f.DagID))
}

func (a instanceHandlers) findInstances(ctx context.Context, p *RunPath, q *InstanceQuery, f store.InstanceSearch) (r taskInstanceCollectionResponse, err error) {
	f.Page = q.toPage()
	f.Indexes = q.Indexes
	f.Dates, f.RunAfter, f.Started, f.Ended = q.toTimeRanges()
	f.States = mapSlice(q.States, func(state engine.State) engine.State {
		if state == "no_status" {
			return engine.None
		}
		return state
	})
	f.Order, err = parseStoreOrder(ordering[string]{
		"id": instanceIDColumns, "logical_date": "r.logical_date", "run_after": "r.run_after", "task_id": "i.task", "map_index": "i.map_index",
		"state": "i.state", "try_number": "i.try", "start_date": "i.started_at", "end_date": "t.ended_at",
	}, q.OrderBy)
	if err != nil {
		return r, err
	}
	if f.Conditions, err = a.resolveDefinitionConditions(ctx, p, f.DagIDs, f.Conditions); err != nil {
		return r, err
	}
	listing, err := a.searchInstances(ctx, p, f)
	if err != nil {
		return r, err
	}
	instances, err := tryMapSlice(listing.Items, a.newRequestCache(ctx).describeInstance)
	return taskInstanceCollectionResponse{Instances: instances, Entries: listing.Total}, err
}

func (a instanceHandlers) listElements(ctx context.Context, in *struct {
	TaskPath
	InstanceQuery
}, conditions store.Conditions) (r taskInstanceCollectionResponse, _ error) {
	dag, err := a.getRunDefinition(ctx, &in.RunPath)
	if err != nil {
		return r, err
	}
	if t := dag.Task(in.TaskID); t == nil || t.Map == nil && dag.MappedGroup(t.Group) == nil {
		return r, newProblem(http.StatusNotFound, "dag `%s` has no mapped task `%s`", in.DagID, in.TaskID)
	}
	return a.findInstances(ctx, &in.RunPath, &in.InstanceQuery, store.InstanceSearch{Task: in.TaskID, Conditions: conditions})
}

// getRunDefinition returns the dag version of the run p.
func (a instanceHandlers) getRunDefinition(ctx context.Context, p *RunPath) (*ir.Dag, error) {
	run, err := a.svc.FindRun(ctx, p.DagID, p.RunID)
	if err != nil {
		return nil, err
	}
	return a.svc.Dags().GetVersion(ctx, run.Version)
}
