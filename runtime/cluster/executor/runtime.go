package executor

import (
	"context"
	"errors"
	"net/http"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/worker"
)

// maxRuntimeBodyBytes fits the largest variable, each byte of which JSON may escape as six.
const maxRuntimeBodyBytes = 8 * worker.MaxVariableBytes

// runtimeAPI serves worker.RuntimeServer to the runner of each attempt.
type runtimeAPI struct{ *Executor }

func (e runtimeAPI) addRuntimeRoutes(mux *http.ServeMux) {
	e.addRuntimeRoute(mux, protocol.RuntimeGetConnection, worker.RuntimeServer.GetConnection)
	e.addRuntimeRoute(mux, protocol.RuntimeGetVariable, worker.RuntimeServer.GetVariable)
	e.addRuntimeRoute(mux, protocol.RuntimeListVariables, worker.RuntimeServer.ListVariables)
	e.addRuntimeRoute(mux, protocol.RuntimeChangeVariable, worker.RuntimeServer.ChangeVariable)
	e.addRuntimeRoute(mux, protocol.RuntimeListXComs, worker.RuntimeServer.ListXComs)
	e.addRuntimeRoute(mux, protocol.RuntimeListRuns, worker.RuntimeServer.ListRuns)
	e.addRuntimeRoute(mux, protocol.RuntimeListInstances, worker.RuntimeServer.ListInstances)
	e.addRuntimeRoute(mux, protocol.RuntimeListTasks, worker.RuntimeServer.ListTasks)
	e.addRuntimeRoute(mux, protocol.RuntimeTriggerRun, worker.RuntimeServer.TriggerRun)
	e.addRuntimeRoute(mux, protocol.RuntimeAsk, worker.RuntimeServer.Ask)
	e.addRuntimeRoute(mux, protocol.RuntimeGetState, worker.RuntimeServer.GetState)
	e.addRuntimeRoute(mux, protocol.RuntimeChangeState, worker.RuntimeServer.ChangeState)
	e.addRuntimeRoute(mux, protocol.RuntimeListAssetEvents, worker.RuntimeServer.ListAssetEvents)
}

func (e runtimeAPI) addRuntimeRoute[In, Out any](mux *http.ServeMux, name string, method func(worker.RuntimeServer, context.Context, In) (Out, error)) {
	handle := func(ctx context.Context, principal caller, argument *In) (response protocol.RuntimeResponse[Out], _ error) {
		server, err := e.authorizeRuntime(principal, name)
		if err != nil {
			return response, err
		}
		result, err := method(server, ctx, *argument)
		switch {
		case err == nil:
			response.Result = result
		case e.termCtx.Err() != nil || errors.Is(err, scheduler.ErrStopped):
			return response, err // The worker retries with the next scheduler.
		default:
			response.Error = protocol.NewRuntimeError(err)
		}
		return response, nil
	}
	mux.Handle("POST "+protocol.RuntimePath+name, newEndpoint(e.newTryAuthenticator(runner), maxRuntimeBodyBytes, handle))
}

// authorizeRuntime returns the server of the requests that the attempt of principal may make while it runs.
func (e runtimeAPI) authorizeRuntime(principal caller, method string) (worker.RuntimeServer, error) {
	principal.mu.Lock()
	defer principal.mu.Unlock()
	if err := principal.checkActive(); err != nil {
		return nil, err
	}
	if method == protocol.RuntimeGetState || method == protocol.RuntimeChangeState {
		return principal.work.Runtime, nil // Every task may access its own state.
	}
	server := worker.RestrictRuntime(e.cfg.Actions, &principal.work.Workload, !e.isSupervised)
	if server == nil {
		return nil, statusError{http.StatusForbidden, "the action `" + principal.work.Task.Action + "` may make no run-time requests"}
	}
	return server, nil
}
