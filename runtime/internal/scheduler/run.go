package scheduler

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// Job is a run to execute. The scheduler takes ownership of Record and Engine.
type Job struct {
	// Record is the run as the store has it. This process must be its owner.
	Record *store.Run
	// Engine is new or restored. Attempts that it has as running are recovered
	// through the executor.
	Engine     *engine.Run
	RunContext RunContext
	// UpstreamResults contains, by task id, the results to use for the tasks that a partial run excludes.
	UpstreamResults map[string]UpstreamResult
	// InitialWrite, if not nil, is written in the commit of the run's first step.
	InitialWrite func(*store.Tx) error

	// NewCrossDagClient, if not nil, replaces Host.NewCrossDagClient in a scheduler without a host.
	NewCrossDagClient func(engine.Attempt) action.CrossDagClient

	// Recorded, if not nil, is called after each commit that changes the run. It is called on the loop goroutine, and
	// must not wait for the scheduler.
	Recorded func(Update)
	// Logged, if not nil, is called with each line that an attempt logs, without its line ending. Calls may be
	// concurrent, and must not retain the slice.
	Logged func(key engine.Key, line []byte)
}

// Update is what one commit recorded of a run.
type Update struct {
	// Changed contains each instance that changed, once.
	Changed []engine.Instance
	// Ended contains the tries that ended, in order.
	Ended []store.Try
	// Status is nil unless it changed. If it is Done, the run is no longer active.
	Status *engine.Status
}

// run is the state of an active Job.
type run struct {
	*Job
	// taskLimiter enforces the dag's max_active_tasks.
	taskLimiter limiter
	executing   map[engine.Key]*attempt
	// tries contains the partial record of each try that has started and not ended.
	tries      map[engine.Key]store.Try
	outputs    outputCache
	secrets    runSecrets
	expansions map[string]*expansion
	// previousResults contains, by gate, the result of a loop's previous iteration. A miss is loaded from the store.
	previousResults map[engine.Key]cachedOutput
	// blockedOnPast contains, by task id, the ready instances that Host.IsBlockedByPreviousRun has blocked.
	blockedOnPast map[string][]engine.Key
	// prefetchedPlan is the plan all of whose entries have been requested from the secret store, or nil.
	prefetchedPlan *engine.Plan
	// isDropped is true after Loop.DropRun.
	isDropped bool
	// reportedStatus is the last status that Config.Telemetry has received, and startedTries the tries started since.
	reportedStatus engine.Status
	startedTries   []store.Try

	// The remaining fields are the input of the next commit.
	isDirty bool
	update  Update
	// changedIndexes is the index of each key in update.Changed.
	changedIndexes map[engine.Key]int
	writes         []func(*store.Tx) error
}

func (r *run) plan() *engine.Plan { return r.Engine.Plan() }

func newRun(job *Job) *run {
	return &run{
		Job: job, executing: map[engine.Key]*attempt{}, tries: map[engine.Key]store.Try{},
		outputs: newOutputCache(job.Record.Status.Round > 0), expansions: map[string]*expansion{}, changedIndexes: map[engine.Key]int{},
	}
}

// addRun is Add for a caller on the loop goroutine.
func (s *Scheduler) addRun(ctx context.Context, job *Job) {
	r := newRun(job)
	if s.host != nil { // A local run starts whenever it is resumed.
		r.reportedStatus = job.Record.Status
	}
	s.runs.add(r)
	if s.host == nil {
		rateEnforcer{s}.applyDeclaredPools(r.plan().Dag())
	}
	if job.InitialWrite != nil {
		r.writes = append(r.writes, job.InitialWrite)
	}
	status := job.Engine.Status()
	r.update.Status = &status
	for _, running := range job.Engine.RunningAttempts() {
		s.recoverAttempt(ctx, r, running)
	}
	s.applyEffects(ctx, r)
}

// applyEffects moves the effects of r.Engine into the next commit, the queues and the timers.
func (s *Scheduler) applyEffects(ctx context.Context, r *run) {
	if !r.isDirty {
		r.isDirty = true
		s.dirtyRuns = append(s.dirtyRuns, r)
	}
	for hasMore := true; hasMore; {
		effects := r.collectEffects()
		s.enqueueReady(r, effects.Ready)
		for _, stop := range effects.Stop {
			if a := r.executing[stop.Key]; a != nil && a.Attempt == stop {
				s.afterCommit = append(s.afterCommit, a.stop)
			}
		}
		for _, timer := range effects.Timers {
			s.scheduleWake(timer.At, r.Record.Key(), timer.Key)
		}
		for _, mapping := range effects.Expand {
			if s.prefetcher.isFetchNeeded(r, mapping.Map.Needs) {
				s.prefetcher.expandAfterFetch(ctx, r, mapping)
			} else {
				reportExpansion(ctx, s, r, mapping)
			}
		}
		hasMore = len(effects.Expand) > 0
	}
}

// collectEffects adds the engine's effects to the next commit, and returns them.
func (r *run) collectEffects() engine.Effects {
	effects := r.Engine.TakeEffects()
	for _, end := range effects.Ended {
		r.endTry(end)
	}
	r.update.Changed = slices.Grow(r.update.Changed, len(effects.Changed))
	for i := range effects.Changed {
		r.addChangedInstance(&effects.Changed[i])
	}
	if effects.Status != nil {
		r.update.Status = effects.Status
	}
	return effects
}

func (s *Scheduler) enqueueReady(r *run, ready []engine.Key) {
	for _, key := range ready {
		if isInline(r.plan().Task(key)) {
			s.inlineQueue = append(s.inlineQueue, readyInstance{run: r, key: key})
		} else if r.isTriggerWait(key) {
			s.triggerWaits = append(s.triggerWaits, readyInstance{run: r, key: key})
		} else {
			s.queue.add(r, key)
		}
	}
}

// scheduleWake adds a timer for the instance key. It takes runKey so that the timer keeps no finished run in memory.
func (s *Scheduler) scheduleWake(dueTime time.Time, runKey store.RunKey, key engine.Key) {
	s.timers.add(dueTime, func(ctx context.Context) {
		if r := s.runs.get(runKey); r != nil {
			now := s.cfg.Clock.Now()
			if now.Before(dueTime) {
				now = dueTime // The clock has just been set back.
			}
			r.Engine.Wake(key, now)
			s.applyEffects(ctx, r)
		}
	})
}

// isInline reports whether t has no side effects, needs no I/O and has no pool. Its start need not be committed, since
// a second execution is not observable.
func isInline(t *ir.Task) bool {
	return (t.Action == "" || t.Action == "value") && t.Cache == 0 && t.Pool == ""
}

func (r *run) endTry(end engine.TryEnd) {
	try := r.tries[end.Key]
	delete(r.tries, end.Key)
	if try.Try != end.Try {
		// It began under an earlier owner.
		instance, _ := r.Engine.Instance(end.Key)
		try = store.Try{Started: instance.Started}
	}
	try.TryEnd = end
	r.update.Ended = append(r.update.Ended, try)
}

func (r *run) addChangedInstance(instance *engine.Instance) {
	if dueTime, ok := r.changedIndexes[instance.Key]; ok {
		r.update.Changed[dueTime] = *instance
	} else {
		r.changedIndexes[instance.Key] = len(r.update.Changed)
		r.update.Changed = append(r.update.Changed, *instance)
	}
	if instance.Hook != "" {
		return
	}
	r.outputs.invalidateSummary(instance.Task)
	// Only an instance that has run can have left a watermark.
	if instance.Try > 0 && instance.State != engine.Success {
		if task, key := r.plan().Task(instance.Key), instance.Key; task != nil && task.Needs.PreviousOutput {
			r.writes = append(r.writes, func(tx *store.Tx) error { return tx.SetWatermark(r.Record, key, "", nil) })
		}
	}
}

// commit persists the changes of the step, and then calls the afterCommit callbacks.
func (s *Scheduler) commit(ctx context.Context) error {
	for _, r := range s.dirtyRuns {
		if s.host != nil && r.update.Status != nil {
			s.host.BeforeStatusCommit(ctx, r.Job)
		}
	}
	dirtyRuns := s.dirtyRuns
	afterCommit := s.afterCommit
	s.dirtyRuns = nil
	s.afterCommit = nil
	if slices.ContainsFunc(dirtyRuns, (*run).hasPendingWrites) {
		err := s.cfg.Store.Write(ctx, func(tx *store.Tx) error { return writeChanges(tx, dirtyRuns) })
		if err != nil {
			return err
		}
	}
	for _, r := range dirtyRuns {
		update := r.update
		hadWrites := r.hasPendingWrites()
		r.isDirty = false
		r.update = Update{}
		r.changedIndexes = map[engine.Key]int{}
		r.writes = nil
		r.outputs.evictUnread()
		if update.Status != nil && update.Status.Done {
			s.runs.remove(r)
		}
		if hadWrites {
			r.reportUpdate(&s.cfg, update)
		}
		if hadWrites && s.host != nil {
			s.host.AfterCommit(r.Job, update)
		}
		if hadWrites && r.Recorded != nil {
			r.Recorded(update)
		}
	}
	for _, callback := range afterCommit {
		callback()
	}
	return nil
}

func (r *run) hasPendingWrites() bool {
	return len(r.update.Changed)+len(r.update.Ended)+len(r.writes) > 0 || r.update.Status != nil
}

func writeChanges(tx *store.Tx, runs []*run) error {
	progress := make([]store.Progress, len(runs))
	for i, r := range runs {
		for _, write := range r.writes {
			if err := write(tx); err != nil {
				return err
			}
		}
		progress[i] = store.Progress{Run: r.Record.ID, Instances: r.update.Changed, Tries: r.update.Ended, Status: r.update.Status}
	}
	return tx.RecordProgress(progress...)
}
