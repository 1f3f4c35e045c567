package scheduler

import (
	"context"
	"errors"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

// getCacheScope separates the cache entries of each file's local runs from each other, and from those of a server.
func getCacheScope(run *store.Run, task *ir.Task) store.CacheScope {
	return store.CacheScope{Origin: run.Origin, DagID: run.DagID, Task: task.ID}
}

// taskCache is the worker.Cache of one task.
type taskCache struct {
	cfg   *Config
	scope store.CacheScope
	// runID and partition are those of the run that queries the cache.
	runID, partition string
}

func (c taskCache) Lookup(ctx context.Context, key string) (*worker.CacheEntry, error) {
	stored, err := c.cfg.Store.GetCacheEntry(ctx, c.scope, key)
	if errors.Is(err, errcode.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entry := &worker.CacheEntry{Key: stored.Key, RunID: stored.RunID, At: stored.At, Choice: stored.Choice, Halt: stored.Halt}
	if entry.IsBypassed, err = c.cfg.Store.IsRebuildRun(ctx, c.scope.DagID, c.partition, c.runID); err != nil {
		return nil, err
	}
	if entry.JSON, entry.Secrets, err = Unseal(ctx, c.cfg.Vault, stored.Output); err != nil {
		return nil, nil //nolint:nilerr // The key that sealed it is gone, so the task runs again.
	}
	return entry, nil
}
