package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/service"
)

type taskStateResponse struct {
	Key     string          `json:"key"`
	Value   json.RawMessage `json:"value" doc:"A value that contains a secret is masked as a whole."`
	Updated time.Time       `json:"updated_at"`
	Expires alwaysNull      `json:"expires_at"`
}

type taskStateCollectionResponse struct {
	Entries []taskStateResponse `json:"task_state_store"`
	Total
}

// StatePath names a key of the state of a task instance.
type StatePath struct {
	TaskQuery
	Key string `path:"key"`
}

type taskStateBody struct {
	Value   json.RawMessage `json:"value"`
	Expires string          `json:"expires_at,omitempty" enum:"default" doc:"A value lasts until its task is cleared."`
}

type taskStateRequest struct {
	StatePath
	Body taskStateBody
}

func (a xcomHandlers) addTaskStateRoutes() {
	const (
		statePath = taskPath + "/state-store"
		itemPath  = statePath + "/{key}"
	)
	a.addJSONRoute(newRoute("GET", statePath, "list_task_state_store", auth.Read), func(ctx context.Context, in *struct {
		TaskQuery
		Paging
	}) (taskStateCollectionResponse, error) {
		entries, err := a.listTaskState(ctx, &in.TaskQuery)
		return taskStateCollectionResponse{paginate(entries, in.Paging), Total{len(entries)}}, err
	})
	a.addNoContentRoute(newRoute("DELETE", statePath, "clear_task_state_store", auth.WriteTaskState), a.clearTaskState)
	a.addJSONRoute(newRoute("GET", itemPath, "get_task_state_store", auth.Read), a.getTaskState)
	a.addNoContentRoute(newRoute("PUT", itemPath, "set_task_state_store", auth.WriteTaskState), func(ctx context.Context, in *taskStateRequest) error {
		return a.writeTaskState(ctx, &in.StatePath, service.ValueWrite{Value: in.Body.Value})
	})
	a.addJSONRoute(newRoute("PATCH", itemPath, "patch_task_state_store", auth.WriteTaskState), func(ctx context.Context, in *taskStateRequest) (taskStateResponse, error) {
		if err := a.writeTaskState(ctx, &in.StatePath, service.ValueWrite{Value: in.Body.Value, IsExisting: true}); err != nil {
			return taskStateResponse{}, err
		}
		return a.getTaskState(ctx, &in.StatePath)
	})
	a.addNoContentRoute(newRoute("DELETE", itemPath, "delete_task_state_store", auth.WriteTaskState), func(ctx context.Context, in *StatePath) error {
		return a.writeTaskState(ctx, in, service.ValueWrite{})
	})
}

func (a xcomHandlers) listTaskState(ctx context.Context, query *TaskQuery) ([]taskStateResponse, error) {
	run, key, err := a.findInstanceKey(ctx, query)
	if err != nil {
		return nil, err
	}
	entries, err := a.svc.Instances().ListTaskState(ctx, run, key)
	return mapSlice(entries, func(entry service.TaskStateEntry) taskStateResponse {
		return taskStateResponse{Key: entry.Key, Value: entry.Value, Updated: entry.Updated.UTC()}
	}), err
}

func (a xcomHandlers) getTaskState(ctx context.Context, p *StatePath) (taskStateResponse, error) {
	entries, err := a.listTaskState(ctx, &p.TaskQuery)
	if i := slices.IndexFunc(entries, func(entry taskStateResponse) bool { return entry.Key == p.Key }); i >= 0 {
		return entries[i], nil
	}
	return taskStateResponse{}, cmp.Or(err, error(newProblem(http.StatusNotFound, "`%s` has no state key `%s`", p.TaskID, p.Key)))
}

func (a xcomHandlers) writeTaskState(ctx context.Context, p *StatePath, write service.ValueWrite) error {
	run, key, err := a.findInstanceKey(ctx, &p.TaskQuery)
	if err != nil {
		return err
	}
	write.Key = key
	write.Name = p.Key
	return a.svc.Instances().WriteTaskState(ctx, run, write)
}

func (a xcomHandlers) clearTaskState(ctx context.Context, in *struct {
	TaskQuery
	AllElements bool `query:"all_map_indices"`
}) error {
	run, err := a.svc.FindRun(ctx, in.DagID, in.RunID)
	if err != nil {
		return err
	}
	index := &in.Index
	if in.AllElements {
		index = nil
	}
	return a.svc.Instances().ClearTaskState(ctx, run, in.TaskID, index)
}

// findInstanceKey returns the run and the key of the instance that query names, if it exists.
func (a xcomHandlers) findInstanceKey(ctx context.Context, query *TaskQuery) (*service.Run, engine.Key, error) {
	key := engine.Key{Task: query.TaskID, Index: query.Index}
	run, err := a.svc.FindRun(ctx, query.DagID, query.RunID)
	if err == nil {
		_, err = a.svc.Instances().GetTask(ctx, run, key)
	}
	return run, key, err
}
