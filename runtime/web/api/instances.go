package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

const (
	instancesPath = runPath + "/taskInstances"
	taskPath      = instancesPath + "/{task_id}"
	elementPath   = taskPath + "/{map_index}"
)

// instanceHandlers implements the routes for task instances.
type instanceHandlers struct{ *API }

func (a instanceHandlers) addInstanceRoutes() {
	a.addInstanceSearchRoutes()
	a.addInstanceReadRoutes("", "get_task_instance", "get_mapped_task_instance", a.getInstance)
	a.addInstanceReadRoutes("/tries", "get_task_instance_tries", "get_mapped_task_instance_tries", a.listTries)
	a.addInstanceReadRoutes("/dependencies", "get_task_instance_dependencies", "get_task_instance_dependencies_by_map_index", a.listDependencies)
	a.addInstanceReadRoutes("/why", "get_task_instance_why", "get_mapped_task_instance_why", a.explainState)
	a.addJSONRoute(newRoute("GET", taskPath+"/tries/{task_try_number}", "get_task_instance_try_details", auth.Read), func(ctx context.Context, in *struct {
		TaskQuery
		Try int `path:"task_try_number"`
	}) (TryResponse, error) {
		return a.getTry(ctx, &in.TaskPath, in.Index, in.Try)
	})
	a.addJSONRoute(newRoute("GET", elementPath+"/tries/{task_try_number}", "get_mapped_task_instance_try_details", auth.Read), func(ctx context.Context, in *struct {
		ElementPath
		Try int `path:"task_try_number"`
	}) (TryResponse, error) {
		return a.getTry(ctx, &in.TaskPath, in.Index, in.Try)
	})
}

// TaskPath names a task of a run.
type TaskPath struct {
	RunPath
	TaskID string `path:"task_id"`
}

// TaskQuery names a task instance, with its index in the query.
type TaskQuery struct {
	TaskPath
	Index int `query:"map_index" minimum:"-1" default:"-1"`
}

// ElementPath names a task instance, with its index in the path.
type ElementPath struct {
	TaskPath
	Index int `path:"map_index" minimum:"-1"`
}

// instance is a task with its run.
type instance struct {
	run  *service.Run
	task *service.Task
}

func (a *API) findInstance(ctx context.Context, p *TaskPath, index int) (i instance, err error) {
	if i.run, err = a.svc.FindRun(ctx, p.DagID, p.RunID); err == nil {
		i.task, err = a.svc.Instances().GetTask(ctx, i.run, engine.Key{Task: p.TaskID, Index: index})
	}
	return i, err
}

// addInstanceReadRoutes adds Airflow's two routes for read: with the map index in the query, and in the
// path.
func (a instanceHandlers) addInstanceReadRoutes[Out any](suffix, id, elementID string, read func(context.Context, instance) (Out, error)) {
	handle := func(ctx context.Context, p *TaskPath, index int) (out Out, _ error) {
		i, err := a.findInstance(ctx, p, index)
		if err != nil {
			return out, err
		}
		return read(ctx, i)
	}
	a.addJSONRoute(newRoute("GET", taskPath+suffix, id, auth.Read), func(ctx context.Context, in *TaskQuery) (Out, error) {
		return handle(ctx, &in.TaskPath, in.Index)
	})
	a.addJSONRoute(newRoute("GET", elementPath+suffix, elementID, auth.Read), func(ctx context.Context, in *ElementPath) (Out, error) {
		return handle(ctx, &in.TaskPath, in.Index)
	})
}

// TryResponse is one try of a task instance.
type TryResponse struct {
	ID             string              `json:"id" format:"uuid"`
	TaskID         string              `json:"task_id"`
	TaskName       string              `json:"task_display_name"`
	DagID          string              `json:"dag_id"`
	DagName        string              `json:"dag_display_name"`
	RunID          string              `json:"dag_run_id"`
	Index          int                 `json:"map_index"`
	Started        *time.Time          `json:"start_date"`
	Ended          *time.Time          `json:"end_date"`
	Duration       *float64            `json:"duration"`
	State          *engine.State       `json:"state"`
	Try            int                 `json:"try_number"`
	Retries        int                 `json:"max_tries" doc:"The task's retries."`
	Iteration      int                 `json:"iteration,omitempty" doc:"In a loop, the iteration of the try, from 1."`
	LoopIteration  *loopIteration      `json:"loop_iteration"`
	Hostname       alwaysNull          `json:"hostname"`
	Unixname       alwaysNull          `json:"unixname"`
	Pool           string              `json:"pool"`
	PoolSlots      int                 `json:"pool_slots"`
	Queue          string              `json:"queue"`
	Priority       int                 `json:"priority_weight"`
	Operator       *string             `json:"operator" doc:"The task's action."`
	OperatorName   *string             `json:"operator_name"`
	Queued         alwaysNull          `json:"queued_when"`
	Scheduled      alwaysNull          `json:"scheduled_when"`
	PID            *int                `json:"pid"`
	Executor       alwaysNull          `json:"executor"`
	ExecutorConfig string              `json:"executor_config"`
	Version        *dagVersionResponse `json:"dag_version"`

	// loopID is the group of the loop that contains the task, or empty.
	loopID string
}

type loopIteration struct {
	LoopID    string `json:"loop_id"`
	Iteration int    `json:"iteration"`
}

type taskInstanceResponse struct {
	TryResponse
	IsInLoop    bool              `json:"in_loop"`
	LogicalDate time.Time         `json:"logical_date"`
	RunAfter    time.Time         `json:"run_after"`
	Note        alwaysNull        `json:"note"`
	Label       *string           `json:"rendered_map_index"`
	Rendered    map[string]string `json:"rendered_fields,omitempty" doc:"Not in listings."`
	Trigger     alwaysNull        `json:"trigger"`
	Job         alwaysNull        `json:"triggerer_job"`
}

type taskInstanceCollectionResponse struct {
	Instances []taskInstanceResponse `json:"task_instances"`
	Total
	Cursors
}

func (c *requestCache) describeInstance(i service.Instance) (taskInstanceResponse, error) {
	dag, err := c.getDefinition(i.Version)
	if err != nil {
		return taskInstanceResponse{}, err
	}
	t := cmp.Or(dag.Task(i.ID), &ir.Task{})
	loopID := cmp.Or(dag.EnclosingLoopGate(t.Group), &ir.Task{}).Group
	version, err := c.getVersion(i.DagID, i.Version)
	r := taskInstanceResponse{
		TryResponse: TryResponse{
			TaskID: i.ID, TaskName: i.ID, DagID: i.DagID, DagName: i.DagID, RunID: i.RunID, Index: i.MapIndex, Retries: t.Retry.Count,
			Pool: getPool(t), PoolSlots: t.PoolSlots, Queue: getQueue(t), Priority: t.PriorityWeight,
			Operator: nilIfZero(t.Action), OperatorName: nilIfZero(t.Action), ExecutorConfig: "{}", Version: version, loopID: loopID,
			ID: deriveInstanceID(&i, dag),
		}.withTry(service.Try{Number: i.Tries, State: i.State, Started: i.Started, Ended: i.Ended, Iteration: i.Iteration}),
		IsInLoop:    loopID != "",
		LogicalDate: i.LogicalDate.UTC(), RunAfter: i.RunAfter.UTC(), Label: nilIfZero(i.Label),
	}
	return r, err
}

// withTry returns the response for try t of the same instance.
func (r TryResponse) withTry(t service.Try) TryResponse {
	r.Try = t.Number
	r.Iteration = t.Iteration
	r.LoopIteration = nil
	if r.loopID != "" && t.Iteration > 0 {
		r.LoopIteration = &loopIteration{r.loopID, t.Iteration}
	}
	r.Started = toNullableUTC(t.Started)
	r.Ended = toNullableUTC(t.Ended)
	r.Duration = computeDurationSeconds(t.Started, t.Ended)
	r.State = &t.State
	if t.State == engine.None {
		r.State = nil
	}
	return r
}

func (a instanceHandlers) describeWithTries(ctx context.Context, i instance) (taskInstanceResponse, []service.Try, error) {
	tries, triesErr := a.svc.Instances().ListTries(ctx, i.run, i.task)
	r, err := a.newRequestCache(ctx).describeInstance(i.run.Instance(*i.task))
	return r, tries, cmp.Or(triesErr, err)
}

func (a instanceHandlers) getInstance(ctx context.Context, i instance) (taskInstanceResponse, error) {
	r, tries, err := a.describeWithTries(ctx, i)
	if len(tries) > 0 {
		rendered := tries[len(tries)-1].Rendered
		r.Rendered = map[string]string{}
		for _, field := range slices.Concat(rendered.Args, rendered.Fields) {
			r.Rendered[field.Name] = field.Text
		}
	}
	return r, err
}

type tryCollectionResponse struct {
	Tries []TryResponse `json:"task_instances"`
	Total
}

func (a instanceHandlers) listTries(ctx context.Context, i instance) (tryCollectionResponse, error) {
	r, tries, err := a.describeWithTries(ctx, i)
	return tryCollectionResponse{mapSlice(tries, func(t service.Try) TryResponse {
		if t.State == engine.UpForRetry { // That was the instance's state; the try failed.
			t.State = engine.Failed
		}
		response := r.withTry(t)
		if t.Number != r.Try {
			response.ID = deriveUUID(fmt.Sprint(r.ID, t.Number))
		}
		return response
	}), Total{len(tries)}}, err
}

func (a instanceHandlers) getTry(ctx context.Context, p *TaskPath, index, number int) (TryResponse, error) {
	i, err := a.findInstance(ctx, p, index)
	if err != nil {
		return TryResponse{}, err
	}
	collection, err := a.listTries(ctx, i)
	if tryIndex := slices.IndexFunc(collection.Tries, func(t TryResponse) bool { return t.Try == number }); tryIndex >= 0 {
		return collection.Tries[tryIndex], err
	}
	return TryResponse{}, cmp.Or(err, newTryNotFoundError(i.task, number))
}

func newTryNotFoundError(task *service.Task, number int) error {
	return newProblem(http.StatusNotFound, "`%s` has no try %d; it has started %d", task.Key(), number, task.Tries)
}

type whyResponse struct {
	State  engine.State `json:"state"`
	Reason string       `json:"reason"`
}

func (a instanceHandlers) explainState(ctx context.Context, i instance) (whyResponse, error) {
	reason, err := a.svc.Instances().ExplainState(ctx, i.run, i.task.Key())
	return whyResponse{i.task.State, reason}, err
}

type taskDependencyResponse struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

type taskDependencyCollectionResponse struct {
	Dependencies []taskDependencyResponse `json:"dependencies"`
}

func (a instanceHandlers) listDependencies(ctx context.Context, i instance) (taskDependencyCollectionResponse, error) {
	if state := i.task.State; state != engine.None && state != engine.Scheduled {
		return taskDependencyCollectionResponse{[]taskDependencyResponse{}}, nil
	}
	explanation, err := a.explainState(ctx, i)
	return taskDependencyCollectionResponse{[]taskDependencyResponse{{"Waiting", explanation.Reason}}}, err
}
