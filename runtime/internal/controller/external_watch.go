package controller

import (
	"context"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
)

// watch is an instance that has queried the state of another run, or of a task in that run.
type watch struct {
	job *scheduler.Job
	key engine.Key
	// The watched run is identified by runID or, if that is empty, by its logical date in Unix microseconds.
	dagID, runID string
	dateMicros   int64
	task         string
}

// watchRegistry resumes an instance that waits for another dag as soon as that dag changes.
// Watches are not stored: the instances of a restored run query again.
type watchRegistry struct {
	// byDag indexes the watches by the watched dag, and byRun by the run that watches.
	byDag map[string]map[watch]bool
	byRun map[*scheduler.Job]map[watch]bool
	// fired contains the watches whose instances the next step wakes.
	fired []watch
}

func newWatchRegistry() *watchRegistry {
	return &watchRegistry{byDag: map[string]map[watch]bool{}, byRun: map[*scheduler.Job]map[watch]bool{}}
}

func (r *watchRegistry) add(w watch) {
	if r.byDag[w.dagID] == nil {
		r.byDag[w.dagID] = map[watch]bool{}
	}
	if r.byRun[w.job] == nil {
		r.byRun[w.job] = map[watch]bool{}
	}
	r.byDag[w.dagID][w] = true
	r.byRun[w.job][w] = true
}

func (r *watchRegistry) remove(w watch) {
	delete(r.byRun[w.job], w)
	delete(r.byDag[w.dagID], w)
	if len(r.byDag[w.dagID]) == 0 {
		delete(r.byDag, w.dagID)
	}
}

func (r *watchRegistry) removeRun(job *scheduler.Job) {
	for w := range r.byRun[job] {
		r.remove(w)
	}
	delete(r.byRun, job)
}

// fireInstance makes the next step wake the instance key of job.
func (r *watchRegistry) fireInstance(job *scheduler.Job, key engine.Key) {
	r.fired = append(r.fired, watch{job: job, key: key})
}

// fireMatching removes and fires the watches on run for which hasChanged is true, and reports whether there was any.
func (r *watchRegistry) fireMatching(run *store.Run, hasChanged func(task string) bool) (hasFired bool) {
	for w := range r.byDag[run.DagID] {
		if (w.runID == run.RunID || w.runID == "" && w.dateMicros == run.LogicalDate.UnixMicro()) && hasChanged(w.task) {
			r.remove(w)
			r.fireInstance(w.job, w.key)
			hasFired = true
		}
	}
	return hasFired
}

// fireWaiting makes the waiting instances of a restored run query again, since they may have missed their event.
func (r *watchRegistry) fireWaiting(job *scheduler.Job) {
	for instance := range job.Engine.Instances() {
		isExternalSensor := instance.State == engine.UpForReschedule && job.Engine.Plan().Task(instance.Key).Action == "external"
		if instance.State == engine.Deferred || isExternalSensor {
			r.fireInstance(job, instance.Key)
		}
	}
}

// wakeInstances wakes the instances of the fired watches.
func (r *watchRegistry) wakeInstances(ctx context.Context, loop scheduler.Loop, now func() time.Time) {
	for _, w := range r.fired {
		if isActive(loop, w.job) {
			w.job.Engine.WakeDeferred(w.key, now())
			loop.ApplyEffects(ctx, w.job)
		}
	}
	r.fired = nil
}
