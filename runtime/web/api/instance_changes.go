package api

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/request"
)

func (a instanceHandlers) addInstanceChangeRoutes() {
	a.addJSONRoute(newRoute("POST", "/dags/{dag_id}/clearTaskInstances", "post_clear_task_instances", auth.ClearTasks), a.clearInstances)
	a.addMarkRoutes()
}

// describeAffected returns the current state of the instances refs, which a change has affected.
func (a *API) describeAffected(ctx context.Context, dagID string, refs []request.Instance) (taskInstanceCollectionResponse, error) {
	current, err := a.svc.Instances().FindInstances(ctx, dagID, refs)
	if err != nil {
		return taskInstanceCollectionResponse{}, err
	}
	instances, err := tryMapSlice(current, a.newRequestCache(ctx).describeInstance)
	return taskInstanceCollectionResponse{Instances: instances, Entries: len(instances)}, err
}

// target is a task's id, or a pair of an id and a map index.
type target engine.Target

func (target) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Description: "A task's id, or [id, map index]."}
}

func (t *target) UnmarshalJSON(data []byte) error {
	t.Index = engine.Unmapped
	pair := []any{&t.ID, &t.Index}
	if json.Unmarshal(data, &t.ID) != nil && (json.Unmarshal(data, &pair) != nil || len(pair) != 2) || t.ID == "" {
		return &huma.ErrorDetail{Location: "body.task_ids", Message: "each of task_ids is an id, or a pair of an id and a map index"}
	}
	return nil
}

type clearTaskInstancesBody struct {
	DryRun         *bool     `json:"dry_run,omitempty" default:"true"`
	OnlyFailed     *bool     `json:"only_failed,omitempty" default:"true"`
	OnlyRunning    onlyFalse `json:"only_running,omitempty"`
	ResetRuns      onlyTrue  `json:"reset_dag_runs,omitempty"`
	Tasks          []target  `json:"task_ids,omitempty" minItems:"1"`
	RunID          string    `json:"dag_run_id,omitempty" minLength:"1"`
	From           time.Time `json:"start_date,omitzero"`
	To             time.Time `json:"end_date,omitzero"`
	Upstream       bool      `json:"include_upstream,omitempty"`
	Downstream     bool      `json:"include_downstream,omitempty"`
	Future         bool      `json:"include_future,omitempty"`
	Past           bool      `json:"include_past,omitempty"`
	Latest         bool      `json:"run_on_latest_version,omitempty"`
	GroupID        string    `json:"task_group_id,omitempty"`
	RejectsRunning bool      `json:"prevent_running_task,omitempty"`

	LaterIterations onlyTrue  `json:"include_later_loop_iterations,omitempty"`
	KeepsState      onlyFalse `json:"keep_task_state,omitempty"`
	InstanceIDs     onlyNull  `json:"task_instance_ids,omitzero"`
	ExpansionIDs    []string  `json:"whole_expansion_ids,omitempty" maxItems:"0"`
	Note            onlyNull  `json:"note,omitzero"`
}

func (a instanceHandlers) clearInstances(ctx context.Context, in *struct {
	DagPath
	Body clearTaskInstancesBody
}) (r taskInstanceCollectionResponse, _ error) {
	b := &in.Body
	switch {
	case b.GroupID != "" && b.Tasks != nil:
		return r, newValidationError("body.task_group_id", "give it or task_ids, not both")
	case b.RunID != "" && (!b.From.IsZero() || !b.To.IsZero()):
		return r, newValidationError("body.dag_run_id", "give it or start_date and end_date, not both")
	case b.RunID != "" && (b.Past || b.Future):
		run, err := a.svc.FindRun(ctx, in.DagID, b.RunID)
		if err != nil {
			return r, err
		}
		b.RunID = ""
		b.From = run.LogicalDate
		b.To = run.LogicalDate
	}
	if b.Past {
		b.From = time.Time{}
	}
	if b.Future {
		b.To = time.Time{}
	}
	if b.GroupID != "" {
		b.Tasks = []target{{ID: b.GroupID, Index: engine.Unmapped}}
	}
	req := request.Clear{
		DagID: in.DagID, RunID: b.RunID, From: b.From, To: b.To, Tasks: mapSlice(b.Tasks, func(t target) engine.Target { return engine.Target(t) }),
		Upstream: b.Upstream, Downstream: b.Downstream, OnlyFailed: *b.OnlyFailed, Latest: b.Latest, DryRun: *b.DryRun,
	}
	if b.RejectsRunning {
		if err := a.checkNoneRunning(ctx, req); err != nil {
			return r, err
		}
	}
	cleared, err := request.Do(ctx, a.svc, "", req)
	if err != nil {
		return r, err
	}
	return a.describeAffected(ctx, in.DagID, cleared)
}

// checkNoneRunning returns a 409 error if req would clear an instance that is running.
func (a instanceHandlers) checkNoneRunning(ctx context.Context, req request.Clear) error {
	req.DryRun = true
	instances, err := request.Do(ctx, a.svc, "", req)
	if i := slices.IndexFunc(instances, func(i request.Instance) bool { return i.State == engine.Running }); i >= 0 {
		return newProblem(http.StatusConflict, "prevent_running_task: `%s` is running in run %s", instances[i].TaskID, instances[i].RunID)
	}
	return err
}
