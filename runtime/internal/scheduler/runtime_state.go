package scheduler

import (
	"context"
	"encoding/json"
	"fmt"

	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/stdlib/action"
)

func (s *runtimeServer) getOwnRun(ctx context.Context) (*store.Run, error) {
	filter := s.buildOwnRunFilter()
	filter.RunID = s.runID
	return s.cfg.Store.GetLatestRun(ctx, filter)
}

// qualifyStateKey separates the keys of a hook from those of its task, whose rows it shares.
func (s *runtimeServer) qualifyStateKey(key string) string {
	if hook := s.work.Attempt.Hook; hook != "" {
		return string(hook) + "/" + key
	}
	return key
}

func (s *runtimeServer) GetState(ctx context.Context, key string) (entry worker.StateEntry, _ error) {
	run, err := s.getOwnRun(ctx)
	if err != nil {
		return entry, err
	}
	firstTry := s.work.Attempt.Try - s.work.FailedTries
	sealed, err := s.cfg.Store.GetTaskState(ctx, run.ID, s.work.Attempt.Key, s.qualifyStateKey(key), firstTry)
	if err != nil {
		return entry, err
	}
	if sealed == nil {
		return entry, fmt.Errorf("the state key %q was %w", key, action.ErrNotFound)
	}
	plaintext, err := s.cfg.Vault.Open(ctx, sealed)
	if err == nil {
		err = json.Unmarshal(plaintext, &entry)
	}
	return entry, err
}

func (s *runtimeServer) ChangeState(ctx context.Context, entry worker.StateEntry) (none struct{}, _ error) {
	if size := len(entry.Key) + len(entry.Value); size > worker.MaxStateBytes {
		return none, fmt.Errorf("the state key %.100q has %d bytes, and the limit is %d MiB", entry.Key, size, worker.MaxStateBytes>>20)
	}
	run, err := s.getOwnRun(ctx)
	if err != nil {
		return none, err
	}
	plaintext, err := json.Marshal(entry)
	if err != nil {
		return none, err
	}
	sealed, err := s.cfg.Vault.Seal(ctx, plaintext)
	if err != nil {
		return none, err
	}
	attempt := s.work.Attempt
	return none, s.cfg.Store.Write(ctx, func(tx *store.Tx) error {
		switch {
		case entry.IsClear:
			return tx.ClearTaskState(run.ID, attempt.Key)
		case entry.Value == nil:
			return tx.DeleteTaskState(run.ID, attempt.Key, s.qualifyStateKey(entry.Key))
		}
		return tx.PutTaskState(run.ID, attempt, s.qualifyStateKey(entry.Key), sealed, s.cfg.Clock.Now())
	})
}
