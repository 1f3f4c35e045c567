package ui

import (
	"dagc/runtime/service"
	"dagc/runtime/store"
)

const failuresPerPage = 100

func serveFailuresPage(rc *requestContext) error {
	p := newPager(rc, failuresPerPage)
	failures, err := rc.svc.Causes().ListFailures(rc.ctx, store.DagFilter{Page: p.Page})
	if err != nil {
		return err
	}
	p.Total = failures.Total
	enableLiveUpdates(rc, "", "")
	return rc.render("failures", listPage[service.FailureGroup]{service.GroupFailures(failures.Items), p})
}
