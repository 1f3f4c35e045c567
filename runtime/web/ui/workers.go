package ui

import "dagc/runtime/request"

func serveWorkersPage(rc *requestContext) error {
	activity, err := rc.svc.GetActivity(rc.ctx)
	if err != nil {
		return err
	}
	page := struct {
		listPage[request.Worker]
		Activity request.Activity
	}{listPage[request.Worker]{Pager: newPager(rc, rowsPerPage)}, activity}
	if activity.Cluster != nil {
		page.Items = page.Pager.paginate(activity.Cluster.Workers)
	}
	enableLiveUpdates(rc, "", "")
	return rc.render("workers", page)
}
