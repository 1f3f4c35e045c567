package service

import (
	"context"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/bundle"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// Deployer compiles bundles for a server. It runs outside the scheduler's loop, and must be safe for concurrent use.
type Deployer interface {
	// Deploy applies req by sending a request.Load to target.
	Deploy(ctx context.Context, target request.Dispatcher, req request.Deploy) (request.DeployResult, error)
}

// routeDeploys returns a dispatcher that passes each request.Deploy to deployer, unless that is nil, and any other
// request to target.
func routeDeploys(target request.Dispatcher, deployer Deployer) request.Dispatcher {
	return request.DispatchFunc(func(ctx context.Context, actor string, req request.Request) (any, error) {
		deploy, isDeploy := req.(request.Deploy)
		if !isDeploy || deployer == nil {
			return target.Dispatch(ctx, actor, req)
		}
		result, err := deployer.Deploy(auth.WithActor(ctx, request.Actor(ctx, actor)), target, deploy)
		return &result, err
	})
}

// ListDeployments returns a page of the deployments, the newest first. The newest is live.
func (q DagQueries) ListDeployments(ctx context.Context, page store.Page) (store.Listing[store.Deployment], error) {
	return q.svc.store.ListDeployments(ctx, store.DeploymentFilter{Page: page})
}

// FindDeployment returns the deployment of the bundle that contains dir, the Dir of a dag or run, or nil if dir is not
// in a bundle. If several commits have that bundle, it prefers the last one before pinTime.
func (q DagQueries) FindDeployment(ctx context.Context, dir string, pinTime time.Time) (*store.Deployment, error) {
	hash, _, isBundle := bundle.ParseLocation(dir)
	if !isBundle {
		return nil, nil
	}
	ctx = store.WithScope(ctx, nil) // A team may see the deployment of its own dag, though it cannot list deployments.
	deployment, err := q.svc.store.GetLatestDeployment(ctx, store.DeploymentFilter{Bundle: hash, NotAfter: pinTime})
	if deployment != nil || err != nil {
		return deployment, err
	}
	return q.svc.store.GetLatestDeployment(ctx, store.DeploymentFilter{Bundle: hash})
}
