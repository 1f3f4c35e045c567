package agent

import (
	"context"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/worker"
	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/eval"
)

// runtimeClient is a worker.RuntimeServer that calls the server.
type runtimeClient struct{ try *Try }

func (c runtimeClient) callMethod[Out any](ctx context.Context, method string, argument any) (Out, error) {
	var response protocol.RuntimeResponse[Out]
	_, err := c.try.call(ctx, protocol.RuntimePath+method, argument, &response)
	if err == nil && response.Error != nil {
		err = response.Error
	}
	return response.Result, err
}

func (c runtimeClient) GetConnection(ctx context.Context, query action.ConnectionQuery) (conn.Connection, error) {
	return c.callMethod[conn.Connection](ctx, protocol.RuntimeGetConnection, query)
}

func (c runtimeClient) GetVariable(ctx context.Context, name string) (string, error) {
	return c.callMethod[string](ctx, protocol.RuntimeGetVariable, name)
}

func (c runtimeClient) ListVariables(ctx context.Context, prefix string) ([]string, error) {
	return c.callMethod[[]string](ctx, protocol.RuntimeListVariables, prefix)
}

func (c runtimeClient) ChangeVariable(ctx context.Context, change worker.VariableChange) (struct{}, error) {
	return c.callMethod[struct{}](ctx, protocol.RuntimeChangeVariable, change)
}

func (c runtimeClient) ListXComs(ctx context.Context, query action.XComQuery) (worker.Unsealed[action.XCom], error) {
	return c.callMethod[worker.Unsealed[action.XCom]](ctx, protocol.RuntimeListXComs, query)
}

func (c runtimeClient) ListRuns(ctx context.Context, query action.RunQuery) ([]action.RunInfo, error) {
	return c.callMethod[[]action.RunInfo](ctx, protocol.RuntimeListRuns, query)
}

func (c runtimeClient) ListInstances(ctx context.Context, query action.InstanceQuery) ([]action.InstanceInfo, error) {
	return c.callMethod[[]action.InstanceInfo](ctx, protocol.RuntimeListInstances, query)
}

func (c runtimeClient) ListTasks(ctx context.Context, argument struct{}) ([]action.TaskInfo, error) {
	return c.callMethod[[]action.TaskInfo](ctx, protocol.RuntimeListTasks, argument)
}

func (c runtimeClient) TriggerRun(ctx context.Context, request action.TriggerRequest) (string, error) {
	return c.callMethod[string](ctx, protocol.RuntimeTriggerRun, request)
}

func (c runtimeClient) ListAssetEvents(ctx context.Context, query action.AssetEventQuery) (worker.Unsealed[eval.Event], error) {
	return c.callMethod[worker.Unsealed[eval.Event]](ctx, protocol.RuntimeListAssetEvents, query)
}

func (c runtimeClient) Ask(ctx context.Context, question action.Question) (*action.Answer, error) {
	return c.callMethod[*action.Answer](ctx, protocol.RuntimeAsk, question)
}

func (c runtimeClient) GetState(ctx context.Context, key string) (worker.StateEntry, error) {
	return c.callMethod[worker.StateEntry](ctx, protocol.RuntimeGetState, key)
}

func (c runtimeClient) ChangeState(ctx context.Context, entry worker.StateEntry) (struct{}, error) {
	return c.callMethod[struct{}](ctx, protocol.RuntimeChangeState, entry)
}
