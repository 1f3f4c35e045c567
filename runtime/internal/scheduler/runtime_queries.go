package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
)

var errTooManyResults = fmt.Errorf("the query has more than %d results; narrow it", action.MaxQueryResults)

// buildQueryPage returns the page for a query's limit. It has one extra row if that reveals errTooManyResults.
func buildQueryPage(limit int) store.Page {
	if limit <= 0 || limit > action.MaxQueryResults {
		limit = action.MaxQueryResults + 1
	}
	return store.Page{Limit: limit}
}

// failedRunStates contains the states that a try sees as failed, since Airflow has no others for a stopped run.
var failedRunStates = []engine.RunState{engine.RunFailed, engine.RunCancelled, engine.RunInterrupted}

func (s *runtimeServer) searchRuns(ctx context.Context, query action.RunQuery) ([]store.Run, error) {
	filter, err := s.buildRunFilter(ctx, query.DagID)
	if err != nil {
		return nil, err
	}
	search := store.RunSearch{
		RunFilter: filter, RunIDs: query.RunIDs, LogicalDates: query.LogicalDates, Before: query.Before,
	}
	search.Page = buildQueryPage(query.Limit)
	for _, state := range query.States {
		search.States = append(search.States, engine.RunState(state))
	}
	if slices.Contains(search.States, engine.RunFailed) {
		search.States = append(search.States, failedRunStates...)
	}
	runs, err := s.cfg.Store.SearchRuns(ctx, search)
	if len(runs) > action.MaxQueryResults {
		return nil, errTooManyResults
	}
	return runs, err
}

func (s *runtimeServer) ListRuns(ctx context.Context, query action.RunQuery) ([]action.RunInfo, error) {
	runs, err := s.searchRuns(ctx, query)
	infos := make([]action.RunInfo, len(runs))
	for i, run := range runs {
		state := run.Status.State
		if slices.Contains(failedRunStates, state) {
			state = engine.RunFailed
		}
		infos[i] = action.RunInfo{
			DagID: run.DagID, RunID: run.RunID, Type: run.Type, State: string(state), LogicalDate: run.LogicalDate,
			DataIntervalStart: run.IntervalStart, DataIntervalEnd: run.IntervalEnd, RunAfter: run.RunAfter,
			Started: run.Status.Started, Ended: run.Status.Ended,
		}
	}
	return infos, err
}

func (s *runtimeServer) ListInstances(ctx context.Context, query action.InstanceQuery) (infos []action.InstanceInfo, _ error) {
	runs, err := s.searchRuns(ctx, query.Runs)
	if err != nil {
		return nil, err
	}
	taskIDsByVersion := map[string][]string{}
	for _, run := range runs {
		if _, isLoaded := taskIDsByVersion[run.Version]; !isLoaded {
			dag, err := s.cfg.Store.GetVersion(ctx, run.Version)
			if err != nil {
				return nil, err
			}
			taskIDsByVersion[run.Version] = selectTaskIDs(dag, &query)
		}
		instances, err := s.listRunInstances(ctx, run.ID, taskIDsByVersion[run.Version])
		if err != nil {
			return nil, err
		}
		for _, i := range instances {
			matchesIndex := query.MapIndex == nil || *query.MapIndex == i.Index
			if matchesIndex && (len(query.States) == 0 || slices.Contains(query.States, string(i.State))) {
				infos = append(infos, action.InstanceInfo{
					RunID: run.RunID, TaskID: i.Task, State: string(i.State), MapIndex: i.Index, Try: i.Try,
					LogicalDate: run.LogicalDate, Started: i.Started, Ended: i.Ended,
				})
			}
		}
		if len(infos) > action.MaxQueryResults {
			return nil, errTooManyResults
		}
	}
	return infos, nil
}

// selectTaskIDs returns the sorted ids of the tasks of dag that query selects.
func selectTaskIDs(dag *ir.Dag, query *action.InstanceQuery) (taskIDs []string) {
	selectsAll := len(query.TaskIDs) == 0 && query.GroupID == ""
	for _, task := range dag.Tasks {
		isInGroup := query.GroupID != "" && strings.HasPrefix(task.Group+".", query.GroupID+".")
		if selectsAll || isInGroup || slices.Contains(query.TaskIDs, task.ID) {
			taskIDs = append(taskIDs, task.ID)
		}
	}
	slices.Sort(taskIDs)
	return taskIDs
}

// listRunInstances returns the instances of taskIDs in run, including those that have no record yet.
func (s *runtimeServer) listRunInstances(ctx context.Context, run int64, taskIDs []string) (instances []store.InstanceRow, _ error) {
	filter := store.InstanceFilter{NoHooks: true}
	if len(taskIDs) == 1 {
		filter.Task = taskIDs[0]
	}
	rows, err := s.cfg.Store.ListInstances(ctx, run, filter)
	rowsByTask := map[string][]store.InstanceRow{}
	for _, row := range rows {
		rowsByTask[row.Task] = append(rowsByTask[row.Task], row)
	}
	for _, id := range taskIDs {
		instances = append(instances, rowsByTask[id]...)
		if rowsByTask[id] == nil {
			unreached := engine.Instance{Task: id, Index: engine.Unmapped, State: engine.None}
			instances = append(instances, store.InstanceRow{Instance: unreached})
		}
	}
	return instances, err
}

// ListAssetEvents decrypts an extra only for the dag that produced it and for the dags that are scheduled on the
// asset. Any other dag gets it with its secrets masked, and only from the dags of its own team.
func (s *runtimeServer) ListAssetEvents(ctx context.Context, query action.AssetEventQuery) (result worker.Unsealed[eval.Event], _ error) {
	if query.URI == "" {
		return result, nil
	}
	links, linkErr := s.cfg.Store.ListDagLinks(ctx, s.dagID)
	access, accessErr := s.cfg.Policy.GetDagAccess(ctx, s.cfg.Store, s.dagID)
	if err := cmp.Or(linkErr, accessErr); err != nil {
		return result, err
	}
	isConsumer := slices.Contains(links, store.AssetLink{URI: query.URI, DagID: s.dagID})
	eventsCtx := ctx
	if !isConsumer {
		eventsCtx = access.WithTeamScope(ctx)
	}
	events, err := s.cfg.Store.ListEvents(eventsCtx, store.EventFilter{
		URI: query.URI, At: store.TimeRange{From: query.After, To: query.Before}, OldestFirst: !query.IsDescending,
		Page: buildQueryPage(query.Limit),
	})
	if len(events.Items) > action.MaxQueryResults {
		return result, errTooManyResults
	}
	if err != nil {
		return result, err
	}
	for _, event := range events.Items {
		if !isConsumer && event.DagID != s.dagID {
			event.Output.Sealed = nil
		}
		extra, secrets, err := Unseal(ctx, s.cfg.Vault, event.Output)
		if err != nil {
			return result, fmt.Errorf("cannot read an event of the asset %q: %w", query.URI, err)
		}
		result.Secrets = append(result.Secrets, secrets...)
		result.Items = append(result.Items, eval.Event{
			Partition: event.Partition, LogicalDate: event.LogicalDate,
			Asset: event.URI, Time: event.At, DagID: event.DagID, RunID: event.RunID, TaskID: event.Task, Output: extra,
		})
	}
	result.Secrets = sortDistinct(result.Secrets)
	return result, nil
}
