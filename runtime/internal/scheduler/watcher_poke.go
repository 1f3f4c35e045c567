package scheduler

import (
	"context"
	"crypto/rand"

	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

// WatcherPoke is one attempt of an asset's watcher. It belongs to no stored run, takes no slot and is never recovered.
type WatcherPoke struct {
	// WatcherID is store.Watcher.ID.
	WatcherID string
	Task      *ir.Task
	// Plan is that of the dag that declares the watcher. Record is a run of it that is not stored.
	Plan       *engine.Plan
	Record     *store.Run
	RunContext RunContext
	// Suspension is the worker.Result.Suspension of the previous attempt, or nil.
	Suspension *worker.Suspension
}

func (l loop) StartWatcherPoke(ctx context.Context, poke *WatcherPoke, onResult func(worker.Result)) (stop func()) {
	if l.s.prefetcher != nil {
		return l.s.prefetcher.pokeAfterFetch(ctx, poke, onResult)
	}
	return launchWatcherPoke(ctx, l, poke, onResult)
}

func launchWatcherPoke(ctx context.Context, l loop, poke *WatcherPoke, onResult func(worker.Result)) (stop func()) {
	s := l.s
	work := &Work{Attempt: engine.Attempt{Key: engine.Key{Task: poke.Task.ID, Index: engine.Unmapped}, Try: 1}}
	// The random suffix keeps an executor from taking a result of an earlier scheduler's poke for this one's.
	work.Key = logs.Key{Run: "\x00" + poke.WatcherID, Task: poke.Task.ID + "\x00" + rand.Text(), MapIndex: engine.Unmapped, Try: 1}
	work.Task = poke.Task
	work.Suspension = poke.Suspension
	work.MaxLogBytes = s.cfg.MaxLogBytes
	work.Runtime = &runtimeServer{cfg: &s.cfg, plan: poke.Plan, work: work, dagID: poke.Record.DagID, runID: poke.Record.RunID}
	err := s.cfg.authorizePlacement(ctx, poke.Record.DagID, poke.Task)
	if err == nil {
		err = poke.RunContext.Supply(ctx, s.cfg.Vault, poke.Task.Needs, s.cfg.Clock.Now(), &work.Workload)
	}
	if err != nil {
		l.Post(func(context.Context) { onResult(worker.Result{Outcome: engine.Errored, Message: err.Error()}) })
		return func() {}
	}
	work.Env.Context.TaskID = poke.Task.ID
	work.Env.Context.TryNumber = 1

	ctx, cancel := context.WithCancelCause(ctx)
	stop = func() { cancel(ErrStopRequested) }
	s.attemptGroup.Add(1)
	s.cfg.Executor.Start(ctx, work, func(result worker.Result, err error) {
		defer s.attemptGroup.Done()
		stop()
		if err != nil {
			result = worker.Result{Outcome: engine.Errored, Message: err.Error()}
		}
		l.Post(func(context.Context) {
			if s.isDurable(work) {
				s.durable.Recorded(work)
			}
			takeWatcherLog(s, work, &result)
			onResult(result)
		})
	})
	return stop
}

// takeWatcherLog moves the end of the log of work into result.LogTail, which a supervisor or a worker does not send,
// and deletes the log. A `file` poke logs only its failure, so an idle one costs no I/O.
func takeWatcherLog(s *Scheduler, work *Work, result *worker.Result) {
	if work.Task.Action == "file" && (result.Outcome == engine.Succeeded || result.Outcome == engine.NotReady) {
		return
	}
	if result.LogTail == "" && result.Outcome != engine.Succeeded {
		result.LogTail, _ = logs.Tail(s.cfg.Logs, work.Key, failureTailLines) // The message alone still reports a failure.
	}
	s.attemptGroup.Go(func() { _ = s.cfg.Logs.Remove(work.Key) }) // A log that remains only takes space.
}
