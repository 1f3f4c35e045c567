package scheduler

import (
	"context"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

// Restore rebuilds the engine of a stored run. plan must be that of run.Version. A queued run starts its round at now.
func Restore(ctx context.Context, queries store.Queries, run *store.Run, plan *engine.Plan, now time.Time) (*engine.Run, error) {
	status := run.Status
	if status.Round == 0 {
		return engine.New(plan, run.RunID, now), nil
	}
	if status.State == engine.RunQueued {
		status.State = engine.RunRunning
		status.Started = now
	}
	records, err := queries.LoadInstances(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	return engine.Restore(plan, run.RunID, status, records, now)
}

// Inspect is Restore for a caller that explains the run's state, or edits the run and calls Save. It avoids loading
// most mapped instances of a completed run.
func Inspect(ctx context.Context, queries store.Queries, run *store.Run, plan *engine.Plan, now time.Time) (*engine.Run, error) {
	if !run.Status.IsComplete() || run.Status.Round == 0 {
		return Restore(ctx, queries, run, plan, now)
	}
	records, err := queries.LoadInstanceOutline(ctx, run.ID)
	if err != nil {
		return nil, err
	}
	return engine.RestoreOutline(plan, run.RunID, run.Status, records, now)
}

// Save writes the changes in edited, the engine of a run that is not active in a scheduler, and sets the stored status
// to record.Status.
func Save(tx *store.Tx, record *store.Run, edited *engine.Run) error {
	r := newRun(&Job{Record: record, Engine: edited})
	r.collectEffects()
	r.update.Status = &record.Status
	return writeChanges(tx, []*run{r})
}
