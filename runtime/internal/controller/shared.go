package controller

import (
	"context"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

type phase int

const (
	phaseLoading  phase = iota // requests are applied, and nothing is scheduled
	phaseStarting              // the next step recovers the state of the previous controller
	phaseScheduling
	phaseDraining
)

// shared is the state that several duties use. Its methods are the lookups (lookup.go), the transactions
// (transaction.go) and the notifications below. It refers to no duty, and only the loop goroutine may change it.
type shared struct {
	cfg   Config
	loop  scheduler.Loop
	phase phase
	// versions caches dag versions by hash.
	versions map[string]*dagVersion
	dags     *dagCache
	// partitionings caches the partitioning of assets by URI, until the next load.
	partitionings map[string]*ir.Partitioning
	// auditEntries contains the entries of the current request, which its transaction writes.
	auditEntries []*store.AuditEntry
	watches      *watchRegistry
	pastBlocks   pastBlocks

	// dagsToPlan contains the dags that may need a new run. runCreator consumes it.
	dagsToPlan backlog
	// dagsToStart contains the dags whose queued runs may be able to start. runStarter consumes it.
	dagsToStart backlog
	// soleQueuedRuns contains, by dag id, the scheduled runs that runCreator has created in this step for dags that had
	// no queued run. It saves runStarter a query for each.
	soleQueuedRuns map[string]*store.Run
	// dagsBlockedOnPast contains the dags whose depends_on_past conditions may have changed. pastChecker consumes it.
	dagsBlockedOnPast backlog
	// deadlineChecks contains the queued runs that may be late. deadlineChecker consumes it.
	deadlineChecks []store.RunKey
	// editedRunIDs contains the running runs that a request has changed in the store. runActivator consumes it.
	editedRunIDs []int64
	// areWatchersOutdated is set once dags are loaded or paused. watcherManager clears it.
	areWatchersOutdated bool
}

func (s *shared) now() time.Time { return s.cfg.Clock.Now() }

// callOnLoop executes callback on the loop goroutine, and waits for its result. It is safe for concurrent use.
func (s *shared) callOnLoop[R any](ctx context.Context, callback func(context.Context) (R, error)) (R, error) {
	var result, zero R
	err := s.loop.Call(ctx, func(ctx context.Context) (err error) {
		result, err = callback(ctx)
		return err
	})
	if err != nil {
		return zero, err // The callback may still be writing result.
	}
	return result, nil
}

// enqueueDags adds dagIDs to queue and requests a step, if the controller is scheduling.
func (s *shared) enqueueDags(queue *backlog, dagIDs ...string) {
	if s.phase == phaseScheduling {
		queue.add(dagIDs...)
		s.loop.Wake()
	}
}

// queueDeadlineCheck schedules a deadline check of a queued run for the next step.
func (s *shared) queueDeadlineCheck(key store.RunKey) {
	if s.phase == phaseScheduling {
		s.deadlineChecks = append(s.deadlineChecks, key)
		s.loop.Wake()
	}
}

// queueNewRunDeadlineCheck is queueDeadlineCheck for a new run of version.
func (s *shared) queueNewRunDeadlineCheck(run *store.Run, version *dagVersion) {
	if version.Deadline > 0 {
		s.queueDeadlineCheck(run.Key())
	}
}

func (s *shared) publishChange(ref request.RunRef) {
	if s.cfg.OnChange != nil {
		s.cfg.OnChange(ref)
	}
}

// notifyChanged must follow a committed change to a dag or one of its runs, after which the dag may need a new run.
func (s *shared) notifyChanged(ref request.RunRef) {
	s.enqueueDags(&s.dagsToPlan, ref.DagID)
	s.publishChange(ref)
}

// notifyRunStored must follow a change that was written to run in the store, bypassing the scheduler.
func (s *shared) notifyRunStored(run *store.Run) {
	if run.Status.State == engine.RunQueued {
		s.queueDeadlineCheck(run.Key())
	}
	s.notifyWatchers(run, func(string) bool { return true })
	s.notifyChanged(getRunRef(run))
}

// notifyWatchers schedules a new check for the tasks that wait for run, through a watch or depends_on_past.
// hasChanged reports whether a task of run has changed or, for an empty task id, the state of run itself.
func (s *shared) notifyWatchers(run *store.Run, hasChanged func(task string) bool) {
	if s.watches.fireMatching(run, hasChanged) {
		s.loop.Wake()
	}
	for job := range s.loop.ListRuns(run.DagID) {
		for task := range s.pastBlocks[job] {
			if job.Record.LogicalDate.After(run.LogicalDate) && (hasChanged(task) || hasChanged("")) {
				s.enqueueDags(&s.dagsBlockedOnPast, run.DagID)
				return
			}
		}
	}
}

// dropRun removes an idle run from the scheduler.
func (s *shared) dropRun(job *scheduler.Job) {
	s.loop.DropRun(job)
	s.deleteRunState(job)
}

// deleteRunState deletes the watches and depends_on_past results of a run that is no longer active.
func (s *shared) deleteRunState(job *scheduler.Job) {
	s.watches.removeRun(job)
	delete(s.pastBlocks, job)
}
