// Package dispatch routes a request to the process that may apply it.
//
// In order of preference, that is the scheduler of this process; the leader of a shared database, over HTTP; the
// server of the state directory, over its Unix socket; or this process, directly on the store, while it holds the
// lease or the server lock. So only one process at a time modifies served runs. The caller checks the actor's role.
package dispatch

import (
	"context"
	"sync/atomic"

	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// Router is the request.Dispatcher of one state directory. It is safe for concurrent use.
type Router struct {
	Home  home.Home
	Store *store.Store
	Keys  KeyDeriver
	// Offline applies a request directly to Store. It is used when no process is scheduling.
	Offline request.DispatchFunc

	inProcess atomic.Pointer[request.Dispatcher]
}

// SetInProcess makes target, the scheduler of this process, receive every request. A nil target undoes that.
func (r *Router) SetInProcess(target request.Dispatcher) { r.inProcess.Store(&target) }

// InProcess returns the scheduler of this process, or nil if it is not scheduling.
func (r *Router) InProcess() request.Dispatcher {
	if target := r.inProcess.Load(); target != nil {
		return *target
	}
	return nil
}

// Dispatch implements request.Dispatcher.
func (r *Router) Dispatch(ctx context.Context, actor string, req request.Request) (any, error) {
	if target := r.InProcess(); target != nil {
		return target.Dispatch(ctx, actor, req)
	}
	if r.Store.IsShared() {
		return r.dispatchToLeader(ctx, actor, req)
	}
	return r.dispatchToServer(ctx, actor, req)
}
