package scheduler

import (
	"context"
	"encoding/json"
	"fmt"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
)

// buildReport returns the engine's report of result, with its suspension encrypted. If that fails, so does result.
func (s *Scheduler) buildReport(ctx context.Context, a engine.Attempt, result *worker.Result) engine.Report {
	report := result.Report(a)
	if result.Suspension == nil || result.Outcome != engine.Defer && result.Outcome != engine.NotReady {
		return report
	}
	plaintext, err := json.Marshal(result.Suspension)
	if err == nil {
		report.Suspension, err = s.cfg.Vault.Seal(ctx, plaintext)
	}
	if err != nil {
		result.Outcome = engine.Fatal
		result.Message = "cannot encrypt the state of the waiting task: " + err.Error()
		return result.Report(a)
	}
	report.Phase = result.Suspension.GetPhase()
	return report
}

// loadSuspension sets in w what the previous attempt of the try of instance passed on.
func (s *Scheduler) loadSuspension(ctx context.Context, instance *engine.Instance, w *worker.Workload) error {
	if instance.Suspension == nil {
		return nil
	}
	plaintext, err := s.cfg.Vault.Open(ctx, instance.Suspension)
	if err == nil {
		err = json.Unmarshal(plaintext, &w.Suspension)
	}
	if err != nil {
		return fmt.Errorf("cannot read the state of the waiting task: %w", err)
	}
	w.WaitDeadline = instance.Deadline
	return nil
}

// isTriggerWait reports whether the current or next attempt of the instance key only waits for a trigger.
func (r *run) isTriggerWait(key engine.Key) bool {
	instance, _ := r.Engine.Instance(key)
	return instance.Phase == engine.AwaitingTrigger
}

// popNextAttempt is readyQueue.popRunnable, but first returns the waits for triggers, to which no limit applies.
func (s *Scheduler) popNextAttempt(ctx context.Context) (readyInstance, slotRequests, bool) {
	for len(s.triggerWaits) > 0 {
		item := s.triggerWaits[0]
		s.triggerWaits[0] = readyInstance{}
		s.triggerWaits = s.triggerWaits[1:]
		if item.run.isTriggerWait(item.key) {
			return item, s.queue.getSlotRequests(item.run, item.key), true
		}
	}
	return s.queue.popRunnable(func(item *readyInstance, pool *limiter) { rateEnforcer{s}.reserveStart(ctx, item, pool) })
}
