package scheduler

import (
	"cmp"
	"context"
	"iter"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/runtime/worker"
)

// loop implements Loop, which documents its methods.
type loop struct{ s *Scheduler }

func (l loop) Run(ctx context.Context) error               { return l.s.Run(ctx) }
func (l loop) Step(ctx context.Context) (time.Time, error) { return l.s.Step(ctx) }
func (l loop) Wake()                                       { l.s.inbox.signal() }

func (l loop) Post(callback func(context.Context)) {
	l.s.inbox.push(message{callback: callback, isFromHost: true})
}

func (l loop) Call(ctx context.Context, callback func(context.Context) error) error {
	result := make(chan error, 1)
	l.Post(func(loopCtx context.Context) {
		err := ctx.Err()
		if err == nil {
			err = callback(loopCtx)
		}
		result <- err
	})
	return l.s.waitForResult(ctx, result)
}

func (l loop) getRun(job *Job) *run { return l.s.runs.get(job.Record.Key()) }

func (l loop) AddRun(ctx context.Context, job *Job) { l.s.addRun(ctx, job) }

func (l loop) DropRun(job *Job) {
	r := l.getRun(job)
	r.isDropped = true
	l.s.runs.remove(r)
}

func (l loop) GetRun(key store.RunKey) *Job {
	if r := l.s.runs.get(key); r != nil {
		return r.Job
	}
	return nil
}

func (l loop) ListRuns(dagID string) iter.Seq[*Job] {
	return func(yield func(*Job) bool) {
		for _, r := range l.s.runs.byDag[dagID] {
			if !yield(r.Job) {
				return
			}
		}
	}
}

func (l loop) CountRuns() (runCount, dagCount int) { return l.s.runs.count, len(l.s.runs.byDag) }

func (l loop) IsIdle(job *Job) bool {
	r := l.getRun(job)
	return len(r.executing) == 0 && !r.isDirty
}

func (l loop) ApplyEffects(ctx context.Context, job *Job) { l.s.applyEffects(ctx, l.getRun(job)) }

func (l loop) AddWrite(job *Job, write func(*store.Tx) error) {
	r := l.getRun(job)
	r.writes = append(r.writes, write)
}

func (l loop) Commit(ctx context.Context) error {
	l.s.fatalErr = cmp.Or(l.s.fatalErr, l.s.commit(ctx))
	return l.s.fatalErr
}

func (l loop) ReleaseTask(job *Job, task string) {
	r := l.getRun(job)
	l.s.enqueueReady(r, r.blockedOnPast[task])
	delete(r.blockedOnPast, task)
}

func (l loop) AddTimer(dueTime time.Time, callback func(context.Context)) {
	l.s.timers.add(dueTime, callback)
}

func (l loop) SetPool(name string, slots int) {
	l.s.queue.resize(l.s.queue.getPoolLimiter(name), slots)
}
func (l loop) Drain()                  { l.s.isDraining = true }
func (l loop) CountLocalAttempts() int { return l.s.queue.localSlots.used }

func (l loop) IsFull() bool {
	for _, lim := range l.s.queue.workerSlots {
		if lim.used < lim.limit {
			return false
		}
	}
	return len(l.s.queue.workerSlots) > 0 || !slotRequest{l.s.queue.localSlots, 1}.canAcquire()
}

func (l loop) GetRendering(job *Job, key engine.Key) worker.Rendering {
	if a := l.getRun(job).executing[key]; a != nil && a.rendering.Load() != nil {
		return *a.rendering.Load()
	}
	return worker.Rendering{}
}
