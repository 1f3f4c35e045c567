// Package telemetry exports runs and tries as OpenTelemetry spans and OpenLineage events, as the standard OTEL_* and
// OPENLINEAGE_* variables specify.
//
// Committed changes go in, and HTTP requests come out. Reporting never blocks: each exporter has a bounded queue, and
// discards what does not fit. Ids are hashes of stored fields, so every process derives the same ones. The only text
// from a task is its error message, which the worker has masked.
package telemetry

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

const (
	// maxQueueLength is the capacity of each exporter's queue, in spans or events.
	maxQueueLength = 16384
	// Close waits until no request has succeeded for closeIdleTimeout, and for at most closeTimeout.
	closeIdleTimeout = 3 * time.Second
	closeTimeout     = 30 * time.Second
)

// Run is a run with its current status.
type Run struct {
	Record *store.Run
	Plan   *engine.Plan
	// Status replaces Record.Status, which may be older.
	Status engine.Status
	// URL is the run's page, or empty.
	URL string
}

// Update is what one commit has recorded of a run.
type Update struct {
	Run
	// PreviousStatus is the status before the commit.
	PreviousStatus engine.Status
	// Failure is set if the commit has failed the run.
	Failure      *engine.Failure
	StartedTries []store.Try
	EndedTries   []store.Try
}

// exporter is one destination. Only shutdown may block.
type exporter interface {
	reportRunStart(run *Run)
	reportRunEnd(run *Run, errorMessage string)
	reportTryStart(run *Run, try *store.Try)
	reportTryEnd(run *Run, try *store.Try)
	shutdown(ctx context.Context)
}

// Reporter passes updates to the configured exporters. It is safe for concurrent use.
type Reporter struct {
	exporters []exporter
	// tracer is nil unless traces are exported.
	tracer *tracer
}

// Open returns a reporter for the exporters that the environment configures, or nil if there are none. An exporter
// with an invalid setting is logged and disabled, since the variables may be meant for tasks. version is that of dagc.
func Open(version string, log *slog.Logger) *Reporter {
	r := &Reporter{}
	if isTracingEnabled() {
		var err error
		if r.tracer, err = newTracer(version, log); err != nil {
			log.Warn("traces are not exported", "error", err)
		} else {
			r.exporters = append(r.exporters, r.tracer)
		}
	}
	if isLineageEnabled() {
		if lineage, err := newLineageExporter(version, log); err != nil {
			log.Warn("lineage events are not exported", "error", err)
		} else {
			r.exporters = append(r.exporters, lineage)
		}
	}
	if len(r.exporters) == 0 {
		return nil
	}
	return r
}

// Report queues the spans and events of update.
func (r *Reporter) Report(update *Update) {
	previous := update.Run
	previous.Status = update.PreviousStatus
	isNewRound := update.Status.Round != previous.Status.Round
	for _, e := range r.exporters {
		if isNewRound && previous.Status.Round > 0 && previous.Status.State == engine.RunRunning {
			// The run was cleared while it was stopping.
			previous.Status.Ended = cmp.Or(update.Status.Started, update.Status.Due)
			e.reportRunEnd(&previous, "")
		}
		if !update.Status.Started.IsZero() && (isNewRound || previous.Status.State == engine.RunQueued) {
			e.reportRunStart(&update.Run)
		}
		for i := range update.StartedTries {
			e.reportTryStart(&update.Run, &update.StartedTries[i])
		}
		for i := range update.EndedTries {
			e.reportTryEnd(&update.Run, &update.EndedTries[i])
		}
		if update.Status.HasEndedSince(previous.Status) {
			e.reportRunEnd(&update.Run, formatFailure(update.Failure))
		}
	}
}

func formatFailure(failure *engine.Failure) string {
	switch {
	case failure == nil:
		return ""
	case failure.Task == "":
		return failure.Error
	default:
		return failure.Task + ": " + failure.Error
	}
}

// GetTraceParent returns the W3C traceparent of the span of attempt's try, or "" if traces are not exported.
func (r *Reporter) GetTraceParent(run *Run, attempt engine.Attempt) string {
	if r.tracer == nil {
		return ""
	}
	return r.tracer.getTraceParent(run, attempt)
}

// Close sends what is queued, without retries. Later updates are discarded.
func (r *Reporter) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	var group sync.WaitGroup
	for _, e := range r.exporters {
		group.Go(func() { e.shutdown(ctx) })
	}
	group.Wait()
}

// hashIdentity returns a digest of the identity of r and of discriminator. The creation time distinguishes runs that
// have the same ids, in another installation or after a deletion.
func (r *Run) hashIdentity(discriminator string) [sha256.Size]byte {
	record := r.Record
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %d %s", record.DagID, record.RunID, record.Created.UnixMicro(), discriminator))
}

func (r *Run) hashRound() [sha256.Size]byte {
	return r.hashIdentity(fmt.Sprint(r.Status.Round))
}

func (r *Run) hashTry(key engine.Key, tryNumber int) [sha256.Size]byte {
	return r.hashIdentity(fmt.Sprintf("%q %d %q %d", key.Task, key.Index, key.Hook, tryNumber))
}
