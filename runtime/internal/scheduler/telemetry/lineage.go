package telemetry

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"log/slog"
	"net/url"
	"os"
	"sync/atomic"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

func isLineageEnabled() bool {
	return os.Getenv("OPENLINEAGE_URL") != "" && !isVariableTrue("OPENLINEAGE_DISABLED")
}

// lineageExporter posts OpenLineage events, in order. A round of a run is a run of the job DAG, and a try is a run of
// the job DAG.TASK. Hooks have no events.
type lineageExporter struct {
	eventBuilder
	sender *sender
	queue  chan *runEvent
	// isDiscarding is true from the first discarded event until the queue is empty.
	isDiscarding atomic.Bool
	// stopping is closed by shutdown, and stopped when sendEvents returns.
	stopping, stopped chan struct{}
}

func newLineageExporter(version string, log *slog.Logger) (*lineageExporter, error) {
	s, err := newSender("OPENLINEAGE_URL", os.Getenv("OPENLINEAGE_URL"), "application/json", log.With("exporter", "openlineage"))
	if err != nil {
		return nil, err
	}
	s.endpoint = s.endpoint.JoinPath(cmp.Or(os.Getenv("OPENLINEAGE_ENDPOINT"), "api/v1/lineage"))
	if apiKey := os.Getenv("OPENLINEAGE_API_KEY"); apiKey != "" {
		s.header.Set("Authorization", "Bearer "+apiKey)
	}
	e := &lineageExporter{
		sender: s, queue: make(chan *runEvent, maxQueueLength), stopping: make(chan struct{}), stopped: make(chan struct{}),
	}
	e.namespace = cmp.Or(os.Getenv("OPENLINEAGE_NAMESPACE"), "default")
	e.producer = "pkg:generic/dagc@" + url.PathEscape(version)
	go e.sendEvents()
	return e, nil
}

func (e *lineageExporter) reportRunStart(run *Run) {
	e.enqueueEvent(e.buildRunEvent(run, eventStart, run.Status.Started))
}

func (e *lineageExporter) reportRunEnd(run *Run, errorMessage string) {
	event := e.buildRunEvent(run, eventAbort, run.Status.Ended)
	switch run.Status.DisplayState() {
	case engine.RunSuccess:
		event.Type = eventComplete
	case engine.RunFailed:
		e.setFailure(event, errorMessage)
	}
	e.enqueueEvent(event)
}

func (e *lineageExporter) reportTryStart(run *Run, try *store.Try) {
	if try.Hook == "" {
		e.enqueueEvent(e.buildTryEvent(run, try, eventStart, try.Started))
	}
}

func (e *lineageExporter) reportTryEnd(run *Run, try *store.Try) {
	if try.Hook != "" {
		return
	}
	// A skipped try has not updated its outlets, which COMPLETE would imply.
	event := e.buildTryEvent(run, try, eventAbort, try.At)
	if try.State == engine.Success {
		event.Type = eventComplete
	} else if try.State == engine.Failed && try.Cause != engine.ByCancel {
		e.setFailure(event, try.Message)
	}
	e.enqueueEvent(event)
}

func (e *lineageExporter) enqueueEvent(event *runEvent) {
	select {
	case e.queue <- event:
	default:
		if !e.isDiscarding.Swap(true) {
			e.sender.log.Warn("discarding lineage events, since the queue is full", "capacity", maxQueueLength)
		}
	}
}

// sendEvents sends the queued events until shutdown is called and the queue is empty.
func (e *lineageExporter) sendEvents() {
	defer close(e.stopped)
	for {
		select {
		case event := <-e.queue:
			e.sendEvent(event)
		case <-e.stopping:
			for len(e.queue) > 0 && e.sender.requestCtx.Err() == nil {
				e.sendEvent(<-e.queue)
			}
			return
		}
	}
}

func (e *lineageExporter) sendEvent(event *runEvent) {
	if body, err := json.Marshal(event, jsontext.AllowInvalidUTF8(true)); err != nil {
		e.sender.log.Warn("cannot encode a lineage event", "job", event.Job.Name, "error", err)
	} else {
		e.sender.send(body)
	}
	if len(e.queue) == 0 {
		e.isDiscarding.Store(false)
	}
}

func (e *lineageExporter) shutdown(ctx context.Context) {
	e.sender.beginShutdown(ctx)
	close(e.stopping)
	<-e.stopped
}
