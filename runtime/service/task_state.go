package service

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/runtime/worker"
)

// TaskStateEntry is a checkpoint, or a key of an operator's state store. Its secrets are masked.
type TaskStateEntry struct {
	Key     string
	Value   json.RawMessage
	Updated time.Time
}

// ListTaskState returns the state that the instance key has saved since it was last cleared, by key.
func (q InstanceQueries) ListTaskState(ctx context.Context, run *Run, key engine.Key) ([]TaskStateEntry, error) {
	instances, err := q.svc.store.ListInstances(ctx, run.Record.ID, store.InstanceFilter{Task: key.Task, Index: &key.Index, NoHooks: true})
	if err != nil || len(instances) == 0 {
		return nil, err
	}
	rows, err := q.svc.store.ListTaskState(ctx, run.Record.ID, key, instances[0].GetFirstTry())
	if err != nil {
		return nil, err
	}
	var entries []TaskStateEntry
	for _, row := range rows {
		var entry worker.StateEntry
		plaintext, err := q.svc.vault.Open(ctx, row.Sealed)
		if err == nil {
			err = json.Unmarshal(plaintext, &entry)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read the state of %s: %w", key, err)
		}
		if entry.Key == row.Name { // The name of a hook's entry has a prefix.
			entries = append(entries, TaskStateEntry{entry.Key, entry.FormatMasked(), row.Updated})
		}
	}
	return entries, nil
}
