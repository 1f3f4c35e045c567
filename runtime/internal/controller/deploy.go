package controller

import (
	"context"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
)

// rejectDeploy handles a request.Deploy, which reaches the controller only if no deployer is running.
func (dl *dagLoader) rejectDeploy(context.Context, request.Deploy) (result request.DeployResult, _ error) {
	if dl.cfg.Executor == nil {
		return result, errcode.New(errcode.ErrConflict, "no server is running; start `dagc serve` without a DIR, or give --server")
	}
	return result, errcode.New(errcode.ErrConflict, "the server watches a directory; to deploy, start `dagc serve` without a DIR")
}

// recordDeployment stores the deployment of req, if it has one, and completes its fields.
func (l *loadTx) recordDeployment(ctx context.Context, req *request.Load) error {
	if req.Deployment == nil {
		return nil
	}
	req.Deployment.Created = l.now()
	req.Deployment.DeployedBy = getActorName(ctx)
	return l.tx.AddDeployment(ctx, req.Deployment, req.Archive)
}
