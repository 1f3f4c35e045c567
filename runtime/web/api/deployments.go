package api

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/bundle"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// deploymentHandlers implements the routes for deployments, which Airflow does not have.
type deploymentHandlers struct{ *API }

func (a deploymentHandlers) addDeploymentRoutes() {
	upload := newRoute("POST", "/deployments", "create_deployment", auth.DeployBundle)
	upload.maxUploadBytes = bundle.MaxArchiveBytes
	a.addJSONRoute(upload, a.createDeployment)
	a.addJSONRoute(newRoute("POST", "/deployments/rollback", "roll_back_deployment", auth.RollBackBundle), a.rollBackDeployment)
	a.addJSONRoute(newRoute("GET", "/deployments", "get_deployments", auth.Read), a.listDeployments)
}

func (a deploymentHandlers) createDeployment(ctx context.Context, in *struct {
	Commit  string `query:"commit" doc:"The git commit of the files."`
	DryRun  bool   `query:"dry_run" doc:"Check and compare the files, and change nothing."`
	RawBody []byte `contentType:"application/gzip"`
}) (request.DeployResult, error) {
	return request.Do(ctx, a.svc, "", request.Deploy{Archive: in.RawBody, Commit: in.Commit, DryRun: in.DryRun})
}

func (a deploymentHandlers) rollBackDeployment(ctx context.Context, in *struct {
	DryRun bool `query:"dry_run" doc:"Compare the earlier bundle, and change nothing."`
}) (request.DeployResult, error) {
	return request.Do(ctx, a.svc, "", request.Deploy{Rollback: true, DryRun: in.DryRun})
}

type deploymentCollectionResponse struct {
	Deployments []store.Deployment `json:"deployments" doc:"The newest first, which is live."`
	Total
}

func (a deploymentHandlers) listDeployments(ctx context.Context, in *struct{ Paging }) (deploymentCollectionResponse, error) {
	listing, err := a.svc.Dags().ListDeployments(ctx, in.toPage())
	return deploymentCollectionResponse{append([]store.Deployment{}, listing.Items...), Total{listing.Total}}, err
}
