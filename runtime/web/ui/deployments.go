package ui

import (
	"html/template"
	"strings"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// maxDeployDiffBytes limits the diff in the preview of a rollback.
const maxDeployDiffBytes = 256 << 10

func serveDeploymentsPage(rc *requestContext) error {
	enableLiveUpdates(rc, "", "")
	return renderList(rc, "deployments", func(page store.Page) (store.Listing[store.Deployment], error) {
		return rc.svc.Dags().ListDeployments(rc.ctx, page)
	})
}

func serveRollbackPage(rc *requestContext) error {
	deployments, err := rc.svc.Dags().ListDeployments(rc.ctx, store.Page{Limit: 1})
	if err != nil {
		return err
	}
	if len(deployments.Items) == 0 {
		return errcode.New(errcode.ErrConflict, "there is no earlier deployment to roll back to")
	}
	live := deployments.Items[0]
	preview, err := rc.sendRequest(request.Deploy{Rollback: true, ExpectedLiveID: live.ID, DryRun: true})
	if err != nil {
		return err
	}
	page := struct {
		Live, Restored *store.Deployment
		Diff           template.HTML
	}{Live: &live, Restored: &preview.Deployment}
	if diff := strings.TrimSpace(preview.Diff); diff != "" {
		page.Diff = renderDiff(strings.Split(truncate(diff, maxDeployDiffBytes), "\n"))
	}
	return rc.render("rollback", page)
}

func rollBackDeployment(rc *requestContext) error {
	_, err := rc.sendRequest(request.Deploy{Rollback: true, ExpectedLiveID: int64(rc.getInt("live", -1))})
	return rc.finishForm(err, "/deployments", "Rolled back. Existing runs keep their bundle.")
}
