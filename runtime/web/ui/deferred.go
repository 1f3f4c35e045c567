package ui

import (
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// serveDeferredPage lists the tasks that wait without a slot: the deferred ones, or the sensors between two pokes.
func serveDeferredPage(rc *requestContext) error {
	state := engine.Deferred
	if rc.FormValue("show") == "sensors" {
		state = engine.UpForReschedule
	}
	enableLiveUpdates(rc, "", "")
	return renderList(rc, "deferred", func(page store.Page) (store.Listing[service.Instance], error) {
		return rc.svc.Instances().SearchInstances(rc.ctx, store.InstanceSearch{States: []engine.State{state}, Page: page})
	})
}
