package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

const (
	// maxConcurrentPokes bounds the pokes in progress, apart from waits for a trigger.
	maxConcurrentPokes = 32
	// pokeStartTimeout is how long a poke may take beyond its `timeout`, for example to reach a worker.
	pokeStartTimeout = time.Minute
	// triggerRecoveryTime is how long a failing watcher's trigger must run before the watcher has recovered.
	triggerRecoveryTime = time.Minute
)

// watcherManager pokes the watchers of the assets that unpaused dags name.
//
// A poke is not recorded, so an idle watcher writes nothing. The digest of a result is committed with its event, so a
// poke that is repeated after a crash posts nothing twice.
type watcherManager struct {
	*shared
	assets *assetManager
	// watchers is sorted by URI and name.
	watchers []*watcher
	// ready contains the watchers that wait for fewer than maxConcurrentPokes, and ended those with a result to record.
	ready, ended []*watcher
	pokeCount    int
	// nextDueTime is at most the earliest dueTime of the watchers. lastStepTime is the time of the previous step.
	nextDueTime, lastStepTime time.Time
}

// watcher is the state of one watcher, as the first of its unpaused dags declares it.
type watcher struct {
	store.Watcher
	version *dagVersion
	task    *ir.Task
	dir     string
	// conflict describes another dag's different definition of the watcher, or is empty.
	conflict string

	// dueTime is when the next poke starts or, during a poke, when that is checked. It is zero if neither is planned.
	dueTime time.Time
	// stopPoke is nil unless a poke is in progress.
	stopPoke   func()
	isTimedOut bool
	// isRetired is set once the watcher is edited, paused or removed. The result of its last poke is still recorded.
	isRetired bool
	// result is that of the poke that has ended, and suspension what the next attempt continues with.
	result       worker.Result
	suspension   *worker.Suspension
	failureCount int
	// listDigest identifies the latest list, all of whose elements are recorded.
	listDigest string
	// saveTime is when Watcher.WatcherStatus was last written.
	saveTime time.Time
}

func (w *watcher) isTriggerWait() bool { return w.suspension != nil && w.suspension.Trigger != nil }

// runWatchers records the pokes that have ended, and starts those that are due.
func (m *watcherManager) runWatchers(ctx context.Context) error {
	if err := m.recordResults(ctx); err != nil {
		return err
	}
	if m.areWatchersOutdated {
		if err := m.reloadWatchers(ctx); err != nil {
			return err
		}
	}
	if len(m.watchers) == 0 {
		m.nextDueTime = time.Time{}
		return nil
	}
	now := m.now()
	if shift := now.Sub(m.lastStepTime); shift < 0 {
		m.shiftDueTimes(shift)
	}
	m.lastStepTime = now
	if !m.nextDueTime.IsZero() && !m.nextDueTime.After(now) {
		if err := m.processDueWatchers(ctx, now); err != nil {
			return err
		}
	}
	for len(m.ready) > 0 && m.pokeCount < maxConcurrentPokes {
		w := m.ready[0]
		m.ready = m.ready[1:]
		if !w.isRetired {
			m.startPoke(ctx, w, now)
		}
	}
	return nil
}

// shiftDueTimes keeps each remaining delay after the clock has been set back.
func (m *watcherManager) shiftDueTimes(shift time.Duration) {
	for _, w := range m.watchers {
		if !w.dueTime.IsZero() {
			m.setDueTime(w, w.dueTime.Add(shift))
		}
	}
}

func (m *watcherManager) setDueTime(w *watcher, dueTime time.Time) {
	w.dueTime = dueTime
	m.nextDueTime = getEarliest(m.nextDueTime, dueTime)
}

func (m *watcherManager) processDueWatchers(ctx context.Context, now time.Time) error {
	var batch writeBatch
	m.nextDueTime = time.Time{}
	for _, w := range m.watchers {
		if w.dueTime.IsZero() || w.dueTime.After(now) {
			m.setDueTime(w, w.dueTime)
			continue
		}
		w.dueTime = time.Time{}
		switch {
		case w.stopPoke == nil:
			m.ready = append(m.ready, w)
		case w.isTriggerWait():
			w.failureCount = 0
			m.updateStatus(w, &batch, store.WatcherWatching, triggerWaitMessage, "")
		default:
			w.isTimedOut = true
			w.stopPoke()
		}
	}
	return m.commit(ctx, batch...)
}

func (m *watcherManager) startPoke(ctx context.Context, w *watcher, now time.Time) {
	dates := timetable.Run{LogicalDate: now, IntervalStart: now, IntervalEnd: now, RunAfter: now}
	record := newQueuedRun(store.Run{DagID: w.DagID, Dir: w.dir}, store.AssetRun, dates, now)
	record.RunID = "watcher__" + w.ID
	poke := &scheduler.WatcherPoke{
		WatcherID: w.ID, Task: w.task, Plan: w.version.plan, Record: record, Suspension: w.suspension,
		RunContext: scheduler.NewRunContext(w.version.Dag, w.version.table, record, nil),
	}
	slotCount := 1
	checkDelay := w.task.Timeout.Std() + pokeStartTimeout
	if w.isTriggerWait() {
		slotCount = 0
		checkDelay = triggerRecoveryTime
	}
	m.pokeCount += slotCount
	m.setDueTime(w, now.Add(checkDelay))
	w.isTimedOut = false
	w.stopPoke = m.loop.StartWatcherPoke(ctx, poke, func(result worker.Result) {
		m.pokeCount -= slotCount
		w.stopPoke = nil
		w.dueTime = time.Time{}
		w.result = result
		m.ended = append(m.ended, w)
	})
}

// reloadWatchers makes the watchers equal to those of the unpaused dags in the store. The replacement of an edited
// watcher starts only after the poke of the old one is recorded, so that two pokes of one watcher never overlap.
func (m *watcherManager) reloadWatchers(ctx context.Context) error {
	m.areWatchersOutdated = false
	declared, err := m.loadDeclaredWatchers(ctx)
	if err != nil {
		return err
	}
	var kept []*watcher
	for _, old := range m.watchers {
		w := declared[old.ID]
		if w != nil && !old.isRetired && w.DagID == old.DagID && w.dir == old.dir && w.task.IsSameDefinition(old.task) {
			old.version = w.version
			old.conflict = w.conflict
		} else if old.retire(); old.stopPoke == nil {
			continue
		}
		delete(declared, old.ID)
		kept = append(kept, old)
	}
	now := m.now()
	for _, w := range declared {
		m.setDueTime(w, now)
	}
	m.watchers = slices.AppendSeq(kept, maps.Values(declared))
	slices.SortFunc(m.watchers, func(a, b *watcher) int { return cmp.Or(cmp.Compare(a.URI, b.URI), cmp.Compare(a.Name, b.Name)) })
	return nil
}

func (w *watcher) retire() {
	w.isRetired = true
	if w.stopPoke != nil && w.isTriggerWait() {
		w.stopPoke()
	}
}

// loadDeclaredWatchers returns the watchers of the unpaused dags, by id.
func (m *watcherManager) loadDeclaredWatchers(ctx context.Context) (map[string]*watcher, error) {
	records, err := m.cfg.Store.ListWatchers(ctx, store.WatcherFilter{})
	if err != nil {
		return nil, err
	}
	declared := map[string]*watcher{}
	dirByDag := map[string]string{}
	for _, record := range records {
		if record.IsPaused {
			continue
		}
		if dirByDag[record.DagID] == "" {
			dag, err := m.cfg.Store.GetDag(ctx, record.DagID)
			if err != nil {
				return nil, err
			}
			dirByDag[record.DagID] = dag.GetTaskDir()
		}
		version, err := m.loadVersion(ctx, record.Version)
		if err != nil {
			return nil, err
		}
		task := version.Asset(record.URI).Watcher(record.Name)
		if task == nil {
			return nil, fmt.Errorf("the dag `%s` has no watcher `%s` of %s", record.DagID, record.Name, record.URI)
		}
		if first := declared[record.ID]; first == nil {
			declared[record.ID] = &watcher{Watcher: record, version: version, task: task, dir: dirByDag[record.DagID]}
		} else if !first.task.IsSameDefinition(task) {
			first.conflict = fmt.Sprintf("the dags `%s` and `%s` define it differently, and only the first definition is poked; "+
				"declare the asset in one file, and import it", first.DagID, record.DagID)
		}
	}
	return declared, nil
}

// drainWatchers stops the waits for triggers, and records the pokes that have ended.
func (m *watcherManager) drainWatchers(ctx context.Context) error {
	for _, w := range m.watchers {
		w.retire()
	}
	return m.recordResults(ctx)
}
