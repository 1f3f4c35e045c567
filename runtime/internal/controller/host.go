package controller

import (
	"context"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/stdlib/action"
)

// host implements scheduler.Host by delegating to the duties.
type host struct {
	*shared
	activator *runActivator
	assets    *assetManager
	backfills *backfillManager
	creator   *runCreator
	deadlines *deadlineChecker
	failures  *failureHook
	monitor   *monitor
	past      *pastChecker
	pools     *poolManager
	rebuilds  *rebuildManager
	retention *retentionManager
	starter   *runStarter
	trigger   *runTrigger
	watchers  *watcherManager
	// triggerGroup is safe for concurrent use.
	triggerGroup *triggerGroup
	// drained, if not nil, is closed once no try executes on this machine.
	drained chan struct{}
}

func newHost(cfg Config) *host {
	s := &shared{
		cfg:        cfg,
		versions:   map[string]*dagVersion{},
		dags:       newDagCache(cfg.Store),
		watches:    newWatchRegistry(),
		pastBlocks: pastBlocks{},
	}
	h := &host{
		shared:    s,
		assets:    &assetManager{s},
		backfills: &backfillManager{s},
		failures:  &failureHook{shared: s},
		past:      &pastChecker{shared: s},
		pools:     &poolManager{s},
		rebuilds:  &rebuildManager{shared: s, rebuildByDag: map[string]int64{}},
		retention: &retentionManager{shared: s},
		trigger:   &runTrigger{s},
	}
	h.activator = &runActivator{shared: s, failures: h.failures}
	h.creator = &runCreator{shared: s, rebuilds: h.rebuilds, retention: h.retention, futureSchedules: map[string]string{}}
	h.deadlines = &deadlineChecker{shared: s, activator: h.activator}
	h.monitor = &monitor{shared: s, creator: h.creator, pools: h.pools}
	h.starter = &runStarter{shared: s, activator: h.activator, backfills: h.backfills, rebuilds: h.rebuilds}
	h.triggerGroup = &triggerGroup{runTrigger: h.trigger}
	h.watchers = &watcherManager{shared: s, assets: h.assets}
	h.monitor.watchers = h.watchers
	s.loop = scheduler.NewHosted(cfg.Config, h)
	return h
}

// BeforeStep executes the periodic duties. The scheduler has already applied the requests of this step.
func (h *host) BeforeStep(ctx context.Context) (time.Time, error) {
	if h.phase == phaseDraining {
		if err := h.watchers.drainWatchers(ctx); err != nil {
			return time.Time{}, err
		}
	}
	if h.drained != nil && h.loop.CountLocalAttempts()+h.watchers.pokeCount == 0 {
		close(h.drained)
		h.drained = nil
	}
	if h.phase == phaseStarting {
		if err := h.recoverState(ctx); err != nil {
			return time.Time{}, err
		}
		h.phase = phaseScheduling
	}
	if h.phase != phaseScheduling || h.past.storeErr != nil {
		return time.Time{}, h.past.storeErr
	}
	for _, duty := range []func(context.Context) error{
		h.creator.checkClock,
		h.retention.removeExpiredRuns,
		h.activator.activateEditedRuns,
		h.watchers.runWatchers,
		h.creator.createRuns,
		h.past.releaseDependsOnPast,
		h.starter.startQueuedRuns,
		h.deadlines.checkDeadlines,
	} {
		if err := duty(ctx); err != nil {
			return time.Time{}, err
		}
	}
	h.watches.wakeInstances(ctx, h.loop, h.now)
	if len(h.dagsToPlan.ids)+len(h.deadlineChecks) > 0 || len(h.dagsToStart.ids) > 0 && !h.starter.isAtCapacity() {
		return h.now(), nil
	}
	return getEarliest(getEarliest(h.creator.nextDueTime, h.watchers.nextDueTime), h.retention.nextCleanTime), nil
}

// recoverState loads the pools, and the unfinished work of the previous controller, from the store.
func (h *host) recoverState(ctx context.Context) error {
	now := h.now()
	h.monitor.start(now)
	h.failures.checkDag(ctx)
	h.creator.nextDueTime = now
	h.retention.scheduleClean(now)
	h.editedRunIDs = nil
	h.areWatchersOutdated = true
	pools, err := h.cfg.Store.ListPools(ctx)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		applyPoolLimits(h.loop, pool)
	}
	runs, err := h.cfg.Store.ListActiveRuns(ctx)
	if err != nil {
		return err
	}
	for i := range runs {
		if err := h.activator.activateRun(ctx, &runs[i], false); err != nil {
			return err
		}
	}
	if h.deadlineChecks, err = h.cfg.Store.ListAllQueuedRuns(ctx); err != nil {
		return err
	}
	if err := h.rebuilds.recoverRebuilds(ctx); err != nil {
		return err
	}
	dagIDs, err := h.cfg.Store.ListDagsWithWork(ctx, now)
	h.dagsToPlan.add(dagIDs...)
	h.cfg.Log.Info("scheduling", "resumed_runs", len(runs), "parallelism", h.cfg.Parallelism)
	return err
}

func (h *host) IsBlockedByPreviousRun(ctx context.Context, job *scheduler.Job, task string) bool {
	return h.past.isBlocked(ctx, job, task)
}

func (h *host) NewCrossDagClient(job *scheduler.Job, attempt engine.Attempt) action.CrossDagClient {
	generation := job.Engine.GetRepeatPosition(attempt.Key).Generation
	return crossDagClient{shared: h.shared, trigger: h.trigger, job: job, attempt: attempt, generation: generation}
}

func (h *host) RecordOutlets(ctx context.Context, tx *store.Tx, job *scheduler.Job, key engine.Key, events []store.Event) error {
	return h.assets.recordOutlets(ctx, tx, job, key, events)
}

func (h *host) BeforeStatusCommit(ctx context.Context, job *scheduler.Job) {
	h.failures.addRunIfFailed(ctx, job)
}

func (h *host) AfterCommit(job *scheduler.Job, update scheduler.Update) {
	h.failures.notifyRunsStored()
	h.monitor.recordUpdate(job.Record, update)
	h.activator.handleUpdate(job, update)
}
