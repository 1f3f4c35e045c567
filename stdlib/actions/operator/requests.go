package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// requestServer answers the requests that client.py sends during one try.
type requestServer struct {
	try   *action.Try
	input *request
	// reply is nil until the try has reported its outcome.
	reply *reply
	// returnValue is the XCom `return_value`, in Airflow's encoding.
	returnValue json.RawMessage
}

type call struct {
	Method    string          `json:"method"`
	Arguments json.RawMessage `json:"arguments"`
}

// response has neither a result nor an error if what was requested does not exist.
type response struct {
	Result   any    `json:"result"`
	Error    string `json:"error,omitempty"`
	IsDenied bool   `json:"is_denied,omitempty"`
}

// callArguments contains the arguments of the methods that have no query type.
type callArguments struct {
	Name, Text, Description string
	Value                   json.RawMessage
	TaskIDs, Partitions     []string
}

// serve answers the calls on channel until it is closed.
func (s *requestServer) serve(ctx context.Context, channel io.ReadWriter) {
	decoder, encoder := json.NewDecoder(channel), json.NewEncoder(channel)
	for {
		var c call
		if decoder.Decode(&c) != nil || encoder.Encode(newResponse(s.handleCall(ctx, c))) != nil {
			return
		}
	}
}

func newResponse(result any, err error) response {
	switch {
	case err == nil:
		return response{Result: result}
	case errors.Is(err, action.ErrNotFound), errors.Is(err, action.ErrAlreadyExists):
		return response{}
	}
	return response{Error: err.Error(), IsDenied: errors.Is(err, action.ErrNotAllowed)}
}

func (s *requestServer) handleCall(tryCtx context.Context, c call) (any, error) {
	// on_kill and the failure callbacks make requests after the try is cancelled.
	ctx, runtime := context.WithoutCancel(tryCtx), s.try.Runtime
	switch c.Method {
	case "get_request":
		return s.input, nil
	case "finish":
		return nil, json.Unmarshal(c.Arguments, &s.reply)
	case "is_timed_out":
		return errors.Is(tryCtx.Err(), context.DeadlineExceeded), nil
	case "list_tasks":
		return s.listTasks(ctx)
	case "get_connection":
		return runQuery(ctx, c, runtime.GetConnection)
	case "list_xcoms":
		return runQuery(ctx, c, runtime.ListXComs)
	case "list_runs":
		return runQuery(ctx, c, runtime.ListRuns)
	case "list_instances":
		return runQuery(ctx, c, runtime.ListInstances)
	case "list_asset_events":
		return runQuery(ctx, c, runtime.ListAssetEvents)
	case "change_state":
		return runQuery(ctx, c, func(ctx context.Context, change action.StateChange) (any, error) {
			return nil, runtime.ChangeState(ctx, change)
		})
	case "trigger_run":
		return runQuery(ctx, c, runtime.TriggerRun)
	}
	return runQuery(ctx, c, func(ctx context.Context, arguments callArguments) (any, error) {
		return s.callMethod(ctx, c.Method, arguments)
	})
}

// runQuery decodes the arguments of c, and passes them to handle.
func runQuery[Query, Result any](ctx context.Context, c call, handle func(context.Context, Query) (Result, error)) (any, error) {
	var query Query
	if err := json.Unmarshal(c.Arguments, &query); err != nil {
		return nil, fmt.Errorf("the arguments of %s: %w", c.Method, err)
	}
	return handle(ctx, query)
}

func (s *requestServer) callMethod(ctx context.Context, method string, a callArguments) (any, error) {
	runtime := s.try.Runtime
	switch method {
	case "get_variable":
		return runtime.GetVariable(ctx, a.Name)
	case "list_variables":
		return runtime.ListVariables(ctx, a.Name)
	case "set_variable":
		return nil, runtime.SetVariable(ctx, a.Name, a.Text, a.Description)
	case "delete_variable":
		return nil, runtime.DeleteVariable(ctx, a.Name)
	case "get_state":
		return runtime.GetState(ctx, a.Name)
	case "add_secret":
		runtime.AddSecret(a.Text)
		return nil, nil
	case "set_xcom":
		return nil, s.setXCom(a.Name, a.Value)
	case "delete_xcom":
		runtime.DeleteXCom(a.Name)
		return nil, nil
	case "set_link":
		return nil, runtime.SetLink(a.Name, a.Text)
	case "add_asset_event":
		return nil, runtime.AddAssetEvent(a.Name, a.Value)
	case "set_asset_partitions":
		return nil, runtime.SetAssetPartitions(a.Name, a.Partitions)
	case "skip_downstream":
		return nil, runtime.SkipDownstream(a.TaskIDs...)
	}
	return nil, fmt.Errorf("unknown method %q", method)
}

func (s *requestServer) setXCom(key string, data json.RawMessage) error {
	if key == action.ReturnValueKey {
		if output := s.try.Task.Output; output != nil && output.Contains(ir.KindSecret) {
			return nil // Only the output is stored encrypted.
		}
		s.returnValue = data
	}
	return s.try.Runtime.SetXCom(key, data)
}

// graphTask is a task of the try's dag.
type graphTask struct {
	ID         string   `json:"id"`
	AirflowID  string   `json:"airflow_id"`
	Upstream   []string `json:"upstream"`
	IsTeardown bool     `json:"is_teardown"`
}

func (s *requestServer) listTasks(ctx context.Context) ([]graphTask, error) {
	tasks, err := s.try.Runtime.ListTasks(ctx)
	graph := make([]graphTask, len(tasks))
	for i, task := range tasks {
		graph[i] = graphTask{
			ID: task.ID, AirflowID: task.ID, Upstream: append([]string{}, task.Upstream...),
			IsTeardown: task.Role == ir.RoleTeardown,
		}
		if task.Constants["dag"] == s.try.String("dag") {
			graph[i].AirflowID = cmp.Or(task.Constants["task"], task.ID)
		}
	}
	return graph, err
}
