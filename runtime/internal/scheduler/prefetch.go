package scheduler

import (
	"context"
	"maps"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/vault"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

// recoveryFetchTimeout bounds the total time that a scheduler waits for the secret store while it recovers attempts.
const recoveryFetchTimeout = 5 * time.Second

// secretStoreVault is a Vault that may have an external secret store.
type secretStoreVault interface {
	HasSecretStore() bool
	Prefetch(ctx context.Context, needs ir.Needs) vault.Snapshot
}

// prefetcher keeps the loop from waiting for an external secret store. It fetches entries on another goroutine into
// the snapshot of a RunContext, from which the loop then resolves them. A nil prefetcher has nothing to fetch.
type prefetcher struct {
	s     *Scheduler
	vault secretStoreVault
	// recoveryWait is how much of recoveryFetchTimeout has been spent.
	recoveryWait time.Duration
}

// newPrefetcher returns nil unless the vault of s has a secret store.
func newPrefetcher(s *Scheduler) *prefetcher {
	if v, ok := s.cfg.Vault.(secretStoreVault); ok && v.HasSecretStore() {
		return &prefetcher{s: s, vault: v}
	}
	return nil
}

// isFetchNeeded reports whether fetchForRun must precede the loading of needs.
func (p *prefetcher) isFetchNeeded(r *run, needs ir.Needs) bool {
	if p == nil {
		return false
	}
	if r.prefetchedPlan != r.plan() && len(listVaultEntries(r.plan().Dag())) == 0 {
		r.prefetchedPlan = r.plan()
	}
	return r.prefetchedPlan != r.plan() || !r.RunContext.snapshot.IsFresh(needs)
}

// isStartDelayed is isFetchNeeded for the task of item.
func (p *prefetcher) isStartDelayed(item readyInstance) bool {
	return p != nil && p.isFetchNeeded(item.run, item.run.getNeeds(item.key))
}

// fetchForRun fetches needs, and then calls resume on the loop goroutine. The first fetch of a run includes every
// entry that its dag names, since all of them are masked.
func (p *prefetcher) fetchForRun(ctx context.Context, r *run, needs ir.Needs, resume func(context.Context)) {
	plan := r.plan()
	isFirstFetch := r.prefetchedPlan != plan
	if isFirstFetch {
		needs = mergeNeeds(append(listVaultEntries(plan.Dag()), needs))
	}
	p.startFetch(ctx, &r.RunContext, needs, func(ctx context.Context) {
		if isFirstFetch && r.prefetchedPlan != plan {
			r.prefetchedPlan = plan
			r.secrets.isLoaded = false
		}
		resume(ctx)
	})
}

// startFetch fetches needs into runContext, and then calls resume on the loop goroutine.
func (p *prefetcher) startFetch(ctx context.Context, runContext *RunContext, needs ir.Needs, resume func(context.Context)) {
	ctx = auth.WithDag(ctx, runContext.context.DagID)
	p.s.attemptGroup.Go(func() {
		snapshot := p.vault.Prefetch(ctx, needs)
		p.s.post(func(ctx context.Context) {
			runContext.addSnapshot(snapshot)
			resume(ctx)
		})
	})
}

// fetchForRecovery fetches the entries of r on the loop goroutine, since the executor must learn of a recovered
// attempt in the step that adds its run. A timeout fails only an attempt that had not begun.
func (p *prefetcher) fetchForRecovery(ctx context.Context, r *run) {
	if p == nil || r.RunContext.snapshot != nil {
		return
	}
	ctx, cancel := context.WithTimeout(auth.WithDag(ctx, r.Record.DagID), recoveryFetchTimeout-p.recoveryWait)
	defer cancel()
	startTime := time.Now()
	r.RunContext.addSnapshot(p.vault.Prefetch(ctx, mergeNeeds(listVaultEntries(r.plan().Dag()))))
	p.recoveryWait += time.Since(startTime)
}

// startAfterFetch starts item once its entries are fetched. It keeps the slots of requests meanwhile, so that the
// order of the queue is preserved.
func (p *prefetcher) startAfterFetch(ctx context.Context, item readyInstance, requests slotRequests) {
	s := p.s
	p.fetchForRun(ctx, item.run, item.run.getNeeds(item.key), func(ctx context.Context) {
		if s.isDraining || s.fatalErr != nil {
			s.queue.updateUsage(requests, -1)
		} else if launch := beginAttempt(ctx, s, item, requests, s.cfg.Clock.Now()); launch != nil {
			s.afterCommit = append(s.afterCommit, launch)
		}
	})
}

// computeAfterFetch computes the inline task item once its entries are fetched.
func (p *prefetcher) computeAfterFetch(ctx context.Context, item readyInstance) {
	p.fetchForRun(ctx, item.run, item.run.getNeeds(item.key), func(ctx context.Context) {
		if !p.s.isDraining {
			computeInlineTask(ctx, p.s, item, p.s.cfg.Clock.Now())
		}
	})
}

// expandAfterFetch expands mapping once its entries are fetched, if the engine still waits for it.
func (p *prefetcher) expandAfterFetch(ctx context.Context, r *run, mapping engine.Expansion) {
	plan := r.plan()
	p.fetchForRun(ctx, r, mapping.Map.Needs, func(ctx context.Context) {
		if !r.isDropped && r.plan() == plan && r.Engine.IsExpansionPending(mapping.ID) {
			reportExpansion(ctx, p.s, r, mapping)
			p.s.applyEffects(ctx, r)
		}
	})
}

// pokeAfterFetch is Loop.StartWatcherPoke, once the entries of poke are fetched.
func (p *prefetcher) pokeAfterFetch(ctx context.Context, poke *WatcherPoke, onResult func(worker.Result)) (stop func()) {
	isStopped := false
	stopPoke := func() { isStopped = true }
	p.startFetch(ctx, &poke.RunContext, poke.Task.Needs, func(ctx context.Context) {
		if isStopped {
			onResult(worker.Result{Outcome: engine.Errored, Message: ErrStopRequested.Error()})
		} else {
			stopPoke = launchWatcherPoke(ctx, loop{p.s}, poke, onResult)
		}
	})
	return func() { stopPoke() }
}

// getNeeds returns the needs of the task of key, or none if the run's version no longer has that task.
func (r *run) getNeeds(key engine.Key) ir.Needs {
	if task := r.plan().Task(key); task != nil {
		return task.Needs
	}
	return ir.Needs{}
}

func (c *RunContext) addSnapshot(snapshot vault.Snapshot) {
	if c.snapshot == nil {
		c.snapshot = vault.Snapshot{}
	}
	maps.Copy(c.snapshot, snapshot)
}

// mergeNeeds returns the variables, secrets and connections of all of list.
func mergeNeeds(list []ir.Needs) (merged ir.Needs) {
	for _, needs := range list {
		merged.Vars = append(merged.Vars, needs.Vars...)
		merged.Secrets = append(merged.Secrets, needs.Secrets...)
		merged.Conns = append(merged.Conns, needs.Conns...)
	}
	return merged
}
