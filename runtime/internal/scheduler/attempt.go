package scheduler

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"sync/atomic"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

// These bound the inline tasks of one step, so that other runs and edits never wait long.
const (
	maxInlineTasks = 4096
	maxInlineTime  = 50 * time.Millisecond
)

// attempt is an attempt that has been passed to the executor.
type attempt struct {
	engine.Attempt
	stop func()
	// remoteWork is nil unless the attempt is sent to a worker queue.
	remoteWork *Work
	// rendering is set by the worker, before the action runs.
	rendering atomic.Pointer[worker.Rendering]
}

// runInlineTasks computes the tasks in inlineQueue, including those that become ready as a result.
func (s *Scheduler) runInlineTasks(ctx context.Context) {
	if len(s.inlineQueue) == 0 {
		return
	}
	now := s.cfg.Clock.Now()
	for deadline, count := now.Add(maxInlineTime), 0; len(s.inlineQueue) > 0 && count < maxInlineTasks && now.Before(deadline); count++ {
		item := s.inlineQueue[0]
		s.inlineQueue[0] = readyInstance{}
		s.inlineQueue = s.inlineQueue[1:]
		if s.prefetcher.isStartDelayed(item) {
			s.prefetcher.computeAfterFetch(ctx, item)
		} else {
			now = computeInlineTask(ctx, s, item, now)
		}
	}
}

// computeInlineTask starts and computes item, and returns the time at which it ended.
func computeInlineTask(ctx context.Context, s *Scheduler, item readyInstance, now time.Time) time.Time {
	if work, ok := s.startAttempt(ctx, item.run, item.key, now); ok {
		result, err := s.cfg.Executor.Compute(ctx, work)
		now = s.cfg.Clock.Now()
		s.finishAttempt(ctx, item.run, work.Attempt, &result, err, now)
	}
	return now
}

// dispatchReady begins the attempts that the limits allow. Each returned function passes one
// attempt to the executor, and must be called only after the commit that records its start.
func (s *Scheduler) dispatchReady(ctx context.Context) (launches []func()) {
	for {
		item, requests, ok := s.popNextAttempt(ctx)
		if !ok {
			return launches
		}
		if s.prefetcher.isStartDelayed(item) {
			s.prefetcher.startAfterFetch(ctx, item, requests)
		} else if launch := beginAttempt(ctx, s, item, requests, cmp.Or(item.reservedTime, s.cfg.Clock.Now())); launch != nil {
			launches = append(launches, launch)
		}
	}
}

// beginAttempt starts item, which holds the slots of requests, and returns the function that passes it to the
// executor. If item cannot start, it releases the slots and returns nil.
func beginAttempt(ctx context.Context, s *Scheduler, item readyInstance, requests slotRequests, now time.Time) (launch func()) {
	work, ok := s.startAttempt(ctx, item.run, item.key, now)
	if !ok {
		s.queue.updateUsage(requests, -1)
		return nil
	}
	if s.isDurable(work) {
		item.run.writes = append(item.run.writes, func(tx *store.Tx) error { return s.durable.RecordStart(tx, work) })
	}
	launch = s.prepareLaunch(ctx, item.run, work, requests, s.cfg.Executor.Start)
	s.applyEffects(ctx, item.run)
	return launch
}

func (s *Scheduler) isDurable(work *Work) bool {
	return s.durable != nil && s.durable.IsDurable(work)
}

// recoverAttempt takes over an attempt that an earlier owner of the run began.
func (s *Scheduler) recoverAttempt(ctx context.Context, r *run, running engine.Attempt) {
	requests := s.queue.getSlotRequests(r, running.Key)
	s.queue.updateUsage(requests, 1)
	work, instance := r.newWork(running)
	s.prefetcher.fetchForRecovery(ctx, r)
	if s.durable != nil {
		// It may not have begun yet.
		work.InputError = s.loadInputs(ctx, r, &instance, &work.Workload)
	}
	s.afterCommit = append(s.afterCommit, s.prepareLaunch(ctx, r, work, requests, s.cfg.Executor.Recover))
}

// startAttempt starts the instance key in its engine. It returns false if the instance is blocked or no longer
// scheduled, or has failed because its inputs cannot be loaded.
func (s *Scheduler) startAttempt(ctx context.Context, r *run, key engine.Key, now time.Time) (*Work, bool) {
	if r.isDropped || s.blockOnPreviousRun(ctx, r, key) {
		return nil, false
	}
	started, ok := r.Engine.Start(key, now)
	if !ok {
		s.applyEffects(ctx, r) // Its run may just have timed out.
		return nil, false
	}
	work, instance := r.newWork(started)
	r.recordTryStart(&s.cfg, started, &instance)
	if err := s.loadInputs(ctx, r, &instance, &work.Workload); err != nil {
		s.finishAttempt(ctx, r, started, &worker.Result{Outcome: engine.Errored, Message: err.Error()}, nil, now)
		return nil, false
	}
	return work, true
}

// isBlockedByPreviousRun reports whether depends_on_past blocks the instance key.
func (s *Scheduler) isBlockedByPreviousRun(ctx context.Context, r *run, key engine.Key) bool {
	if s.host == nil || key.Hook != "" || !r.plan().Task(key).DependsOnPast {
		return false
	}
	instance, _ := r.Engine.Instance(key)
	return instance.State == engine.Scheduled && instance.Poke == 0 && s.host.IsBlockedByPreviousRun(ctx, r.Job, key.Task)
}

// blockOnPreviousRun adds key to r.blockedOnPast if depends_on_past blocks it, and reports whether it did.
func (s *Scheduler) blockOnPreviousRun(ctx context.Context, r *run, key engine.Key) bool {
	if !s.isBlockedByPreviousRun(ctx, r, key) {
		return false
	}
	if r.blockedOnPast == nil {
		r.blockedOnPast = map[string][]engine.Key{}
	}
	r.blockedOnPast[key.Task] = append(r.blockedOnPast[key.Task], key)
	return true
}

// newWork adds the running attempt a to r.tries, and returns its Work without inputs.
func (r *run) newWork(a engine.Attempt) (*Work, engine.Instance) {
	instance, _ := r.Engine.Instance(a.Key)
	r.tries[a.Key] = store.Try{Try: a.Try, Started: instance.Started}
	work := &Work{Attempt: a, Run: r.Record.ID, Key: LogKey(r.Record, a.Key, a.Try), Task: r.plan().Task(a.Key)}
	work.FailedTries = instance.FailedTries
	if work.Task.Role == ir.RoleBranch && a.Hook == "" {
		branch, _ := r.plan().Graph().Index(a.Task)
		for _, child := range r.plan().Graph().Children(branch) {
			work.DownstreamIDs = append(work.DownstreamIDs, r.plan().Dag().Tasks[child].ID)
		}
	}
	return work, instance
}

// prepareLaunch returns a function that passes work to start. The slots of requests are released when the attempt
// ends.
func (s *Scheduler) prepareLaunch(ctx context.Context, r *run, work *Work, requests slotRequests, start func(context.Context, *Work, Done)) func() {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := func() { cancel(ErrStopRequested) }
	a := &attempt{Attempt: work.Attempt, stop: stop}
	if requests[executorLimit].limiter != s.queue.localSlots {
		a.remoteWork = work
	}
	work.OnRendered = func(rendering worker.Rendering) { a.rendering.Store(&rendering) }
	if s.host != nil {
		work.CrossDag = s.host.NewCrossDagClient(r.Job, a.Attempt)
	} else if r.NewCrossDagClient != nil {
		work.CrossDag = r.NewCrossDagClient(a.Attempt)
	}
	work.Runtime = s.newRuntimeServer(r, work)
	r.executing[a.Key] = a
	return func() {
		s.attemptGroup.Add(1)
		start(ctx, work, func(result worker.Result, err error) {
			defer s.attemptGroup.Done()
			stop()
			s.post(func(ctx context.Context) {
				delete(r.executing, a.Key)
				s.queue.updateUsage(requests, -1)
				s.finishAttempt(ctx, r, a.Attempt, &result, err, s.cfg.Clock.Now())
				if s.isDurable(work) && s.fatalErr == nil {
					r.writes = append(r.writes, func(tx *store.Tx) error { return s.durable.RecordEnd(tx, work) })
					s.afterCommit = append(s.afterCommit, func() { s.durable.Recorded(work) })
					s.applyEffects(ctx, r)
				}
			})
		})
	}
}

// finishAttempt reports result to the engine, and records the output of a success.
func (s *Scheduler) finishAttempt(ctx context.Context, r *run, a engine.Attempt, result *worker.Result, err error, now time.Time) {
	if err != nil {
		s.fatalErr = cmp.Or(s.fatalErr, err)
		return
	}
	r.secrets.add(result.DerivedSecrets)
	output, err := Seal(ctx, s.cfg.Vault, result.JSON, result.Output, result.Secrets)
	if err != nil {
		result.Outcome = engine.Fatal
		result.Message = "the output contains a secret, and cannot be encrypted: " + err.Error()
	}
	effects, err := s.sealEffects(ctx, r, result.Effects)
	if err != nil {
		result.Outcome = engine.Fatal
		result.Message = err.Error()
	}
	events := s.resolveAssetEvents(ctx, r, a, result, output, effects)
	report := s.buildReport(ctx, a, result)
	report.Skip = r.listSkippedIDs(result.Effects)
	applyRetryWhen(ctx, s, r, result, &report)
	state, err := r.Engine.Report(report, now)
	if errors.Is(err, engine.ErrStale) {
		return
	} else if err != nil {
		s.fatalErr = cmp.Or(s.fatalErr, err)
		return
	}
	r.recordXComs(a, state, effects, now)
	try := r.tries[a.Key]
	try.Label = result.Rendering.Label
	try.Cached = result.Cached
	if len(result.Rendering.Args)+len(result.Rendering.Fields) > 0 {
		try.Rendered, _ = json.Marshal(&result.Rendering) // It contains only strings, which the worker made valid UTF-8.
	}
	if result.Outcome == engine.Succeeded && (state == engine.Success || r.hasReachedMaxIterations(a.Key)) {
		try.Output = output
		s.recordSuccess(r, a, result, output, now)
		s.recordAssetEvents(ctx, r, a.Key, events)
		s.recordWatermark(ctx, r, a.Key, output)
	}
	r.tries[a.Key] = try
	s.applyEffects(ctx, r)
}

// recordSuccess stores the output of a success for downstream tasks and the task cache.
func (s *Scheduler) recordSuccess(r *run, a engine.Attempt, result *worker.Result, output store.Payload, now time.Time) {
	task := r.plan().Task(a.Key)
	r.secrets.add(result.Secrets)
	r.recordIterationResult(a, result)
	if a.Hook == "" && result.JSON != nil {
		r.outputs.put(a.Task, a.Index, cachedOutput{try: a.Try, value: result.Output, secrets: result.Secrets}, len(result.JSON))
	}
	if result.CacheKey != "" && !result.Cached {
		entry := store.CacheEntry{
			Key: result.CacheKey, RunID: r.Record.RunID, At: now, Output: output, Choice: result.Choice, Halt: result.Halt,
		}
		r.writes = append(r.writes, func(tx *store.Tx) error {
			return tx.PutCache(getCacheScope(r.Record, task), &entry, now.Add(-task.Cache.Std()))
		})
	}
}
