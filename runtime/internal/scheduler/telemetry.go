package scheduler

import (
	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler/telemetry"
	"dagc/runtime/store"
)

func (r *run) describeForTelemetry(cfg *Config) telemetry.Run {
	return telemetry.Run{Record: r.Record, Plan: r.plan(), Status: r.Engine.Status(), URL: buildRunURL(cfg.PublicURL, r.Record)}
}

// getTraceParent returns the traceparent of the current try of instance, or "".
func (r *run) getTraceParent(cfg *Config, instance *engine.Instance) string {
	if cfg.Telemetry == nil {
		return ""
	}
	return cfg.Telemetry.GetTraceParent(new(r.describeForTelemetry(cfg)), engine.Attempt{Key: instance.Key, Try: instance.Try})
}

// recordTryStart keeps the try that a begins for the next reportUpdate.
func (r *run) recordTryStart(cfg *Config, a engine.Attempt, instance *engine.Instance) {
	if cfg.Telemetry != nil && a.Poke == 0 {
		r.startedTries = append(r.startedTries, store.Try{Key: a.Key, Try: a.Try, Started: instance.Started})
	}
}

// reportUpdate exports a committed update.
func (r *run) reportUpdate(cfg *Config, update Update) {
	if cfg.Telemetry == nil {
		return
	}
	report := telemetry.Update{
		Run: r.describeForTelemetry(cfg), PreviousStatus: r.reportedStatus, Failure: r.Engine.FindNewFailure(r.reportedStatus),
		StartedTries: r.startedTries, EndedTries: update.Ended,
	}
	cfg.Telemetry.Report(&report)
	r.reportedStatus = report.Status
	r.startedTries = nil
}
