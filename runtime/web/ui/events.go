package ui

import (
	"net/http"
	"time"

	"dagc/runtime/request"
)

// refreshHeader marks a request made by a script. Its value is the try whose log the page already shows, or
// 0.
const refreshHeader = "Dagc-Refresh"

// enableLiveUpdates subscribes the page to changes of a run, of a dag if run is "", or of everything if dag
// is "".
func enableLiveUpdates(rc *requestContext, dag, run string) {
	rc.EventsURL = buildURL("/events", "dag", dag, "run", run)
}

// streamEvents sends an empty server-sent event whenever the page should be fetched again.
func streamEvents(rc *requestContext) error {
	// An event is also sent without a change: relative times expire, and another process may have run a dag.
	const heartbeatInterval = 15 * time.Second
	topic := request.RunRef{DagID: rc.FormValue("dag"), RunID: rc.FormValue("run")}
	minInterval := 200 * time.Millisecond
	if topic.DagID == "" {
		minInterval = time.Second
	}
	changed := rc.svc.Subscribe(rc.ctx, topic)
	rc.w.Header().Set("Content-Type", "text/event-stream")
	rc.w.Header().Set("X-Accel-Buffering", "no")
	// The first event covers changes since the page was rendered.
	for rc.ctx.Err() == nil && sendEvent(rc, "data:\n\n") {
		waitForSignal(rc, minInterval, nil)
		waitForSignal(rc, heartbeatInterval, changed)
	}
	return nil
}

func sendEvent(rc *requestContext, text string) bool {
	_, err := rc.w.Write([]byte(text))
	return err == nil && http.NewResponseController(rc.w).Flush() == nil
}

func waitForSignal(rc *requestContext, timeout time.Duration, signal <-chan struct{}) {
	select {
	case <-rc.ctx.Done():
	case <-signal:
	case <-time.After(timeout):
	}
}
