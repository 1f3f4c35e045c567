package service

import (
	"context"
	"log/slog"

	"dagc/runtime/internal/scheduler/telemetry"
	"dagc/runtime/store"
)

// StartTelemetry makes Run and Serve export traces and lineage events, if the OTEL_* or OPENLINEAGE_* variables
// configure them. It must be called before either. version is that of the program. stop sends what is queued.
func (s *Service) StartTelemetry(version string, log *slog.Logger) (stop func()) {
	s.runner.Telemetry = telemetry.Open(version, log)
	if s.runner.Telemetry == nil {
		return func() {}
	}
	return s.runner.Telemetry.Close
}

// ListMetrics returns the metrics of at most limit dags, the unpaused ones first.
func (q DagQueries) ListMetrics(ctx context.Context, limit int) ([]store.DagMetrics, error) {
	return q.svc.store.ListDagMetrics(ctx, limit)
}
