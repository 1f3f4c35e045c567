// Package scheduler executes runs: it passes events to their engines, persists the engines' decisions, and has an
// Executor run the attempts.
//
// One loop serves any number of runs, in steps. A step processes the pending events (results, timers, edits), starts
// what the limits allow, and persists all of it in one commit. Side effects follow the commit, so a try is on disk
// before its code runs, and a result before any downstream task starts. A chain costs one commit per task, and results
// that arrive during a commit share the next. Tasks without side effects are computed inline, within the step.
//
// The loop never polls: everything that waits is an entry in a timer heap or a queue. Its clock, store and executor
// are injected. If a commit fails, it stops every attempt and returns; the store then contains the last successful
// step.
//
// A server's controller uses the scheduler only through the interfaces Host and Loop. A local run has no host, and
// uses the methods of Scheduler.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/internal/scheduler/telemetry"
	"dagc/runtime/logs"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/spec/ir"
)

// DefaultParallelism suits tasks that mostly wait for other systems.
const DefaultParallelism = 32

// ErrStopped is returned by a call to a scheduler whose loop has ended.
var ErrStopped = errors.New("the scheduler has stopped")

// ErrRunNotActive is returned by Edit for a run that the scheduler is not executing.
var ErrRunNotActive = errors.New("the run is not active in this scheduler")

// Config contains the dependencies and limits of a scheduler.
type Config struct {
	Clock    Clock
	Store    *store.Store
	Vault    Vault
	Executor Executor
	// Policy, if not nil, restricts what the tasks of each team may use.
	Policy *auth.Policy
	// Logs is where the executor's logs can be read.
	Logs logs.Store
	// MaxLogBytes is as in worker.Workload.
	MaxLogBytes int64
	// PublicURL is the UI's origin, without a trailing slash, or empty.
	PublicURL string
	// Parallelism bounds the attempts that execute at once on this machine, over all runs.
	Parallelism int
	// Telemetry, if not nil, exports the runs and tries.
	Telemetry *telemetry.Reporter
}

// Vault provides the variables, secrets and connections of tasks, and encrypts stored outputs that contain secrets.
type Vault interface {
	Lookup(ctx context.Context, needs ir.Needs) (vault.Values, error)
	ListVariableNames(ctx context.Context) ([]string, error)
	// ChangeVariable deletes name if variable is nil.
	ChangeVariable(ctx context.Context, name string, variable *vault.Variable) error
	Seal(ctx context.Context, plaintext []byte) ([]byte, error)
	Open(ctx context.Context, sealed []byte) ([]byte, error)
}

// Scheduler executes runs. Run and Step may be called by one goroutine at a time; its other methods are safe for
// concurrent use.
type Scheduler struct {
	cfg Config
	// durable and distributed are cfg.Executor if it implements them, and otherwise nil.
	durable     Durable
	distributed Distributed

	// prefetcher is nil unless cfg.Vault has a secret store.
	prefetcher *prefetcher
	// host is nil unless NewHosted has created the scheduler.
	host  Host
	inbox inbox
	// stopped is closed when Run returns.
	stopped chan struct{}

	// Only the loop goroutine accesses the remaining fields.
	runs        activeRuns
	timers      timerQueue
	queue       readyQueue
	inlineQueue []readyInstance
	// triggerWaits contains the ready instances that bypass queue, since they only wait for a trigger.
	triggerWaits []readyInstance
	// throttledPools contains the pools whose rate allows no start now.
	throttledPools []*limiter
	// dirtyRuns contains the runs with uncommitted changes, and afterCommit the callbacks that follow their commit.
	dirtyRuns    []*run
	afterCommit  []func()
	attemptGroup sync.WaitGroup
	// fatalErr is the first store or log error. It fails the step.
	fatalErr error
	// isDraining is true once no further attempt may start.
	isDraining bool
}

// New returns a scheduler with no runs.
func New(cfg Config) *Scheduler {
	s := &Scheduler{
		cfg:     cfg,
		inbox:   inbox{wakeup: make(chan struct{}, 1)},
		stopped: make(chan struct{}),
		runs:    activeRuns{byDag: map[string]map[int64]*run{}},
		queue:   newQueue(cfg.Parallelism),
	}
	s.prefetcher = newPrefetcher(s)
	s.durable, _ = cfg.Executor.(Durable)
	s.distributed, _ = cfg.Executor.(Distributed)
	if s.distributed != nil {
		s.queue.getQueueName = s.distributed.QueueOf
		s.distributed.Watch(func(queue string, slots int) {
			s.post(func(context.Context) {
				s.queue.resize(s.queue.getExecutorLimiter(queue), slots)
				s.inbox.signal() // The host may now have capacity for more runs.
			})
		})
	}
	return s
}

// Run executes steps until ctx is cancelled or a step fails. Before it returns it stops the executing attempts without
// recording their results: the next owner of their runs recovers them as after a crash.
func (s *Scheduler) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer s.attemptGroup.Wait()
	defer cancel()
	defer close(s.stopped)
	for ctx.Err() == nil {
		next, err := s.Step(ctx)
		if err != nil {
			return err
		}
		if !next.IsZero() && !next.After(s.cfg.Clock.Now()) {
			continue
		}
		var alarm <-chan time.Time
		if !next.IsZero() {
			alarm = s.cfg.Clock.Alarm(next)
		}
		select {
		case <-s.inbox.wakeup:
		case <-alarm:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Step executes one iteration of the loop, and returns when the next is due if no event arrives, or the zero time.
// Cancelling ctx stops the attempts that it starts. After an error the scheduler must not be used.
func (s *Scheduler) Step(ctx context.Context) (next time.Time, err error) {
	messages := s.inbox.popAll()
	for _, m := range messages {
		if m.isFromHost {
			m.callback(ctx)
		}
	}
	if s.host != nil {
		if next, err = s.host.BeforeStep(ctx); err != nil {
			return time.Time{}, err
		}
	}
	for _, m := range messages {
		if !m.isFromHost {
			m.callback(ctx)
		}
	}
	s.timers.fireDue(ctx, s.cfg.Clock.Now())
	rateEnforcer{s}.releaseThrottledPools()
	if !s.isDraining {
		s.runInlineTasks(ctx)
	} else if len(messages) > 0 {
		s.inbox.signal() // The host waits for the last result to be recorded.
	}
	var launches []func()
	if s.fatalErr == nil && !s.isDraining {
		launches = s.dispatchReady(ctx)
	}
	if err := cmp.Or(s.commit(ctx), s.fatalErr); err != nil {
		return time.Time{}, err
	}
	for _, launch := range launches {
		launch()
	}
	if len(s.inlineQueue) > 0 && !s.isDraining || len(s.inbox.wakeup) > 0 {
		return s.cfg.Clock.Now(), nil
	}
	if timerTime := (rateEnforcer{s}).getNextDueTime(); next.IsZero() || !timerTime.IsZero() && timerTime.Before(next) {
		next = timerTime
	}
	return next, nil
}

// post queues callback for the next step. It never blocks.
func (s *Scheduler) post(callback func(context.Context)) { s.inbox.push(message{callback: callback}) }

// Add makes job an active run, which the scheduler executes until it is done.
func (s *Scheduler) Add(job Job) {
	s.post(func(ctx context.Context) { s.addRun(ctx, &job) })
}

// Edit applies change to the engine of the active run id, and returns once its effects are committed. If change fails,
// it must have changed nothing.
func (s *Scheduler) Edit(ctx context.Context, id int64, change func(r *engine.Run, now time.Time) error) error {
	result := make(chan error, 1)
	s.post(func(ctx context.Context) {
		err := fmt.Errorf("run %d: %w", id, ErrRunNotActive)
		if r := s.runs.findByID(id); r != nil {
			err = change(r.Engine, s.cfg.Clock.Now())
			s.applyEffects(ctx, r)
		}
		s.afterCommit = append(s.afterCommit, func() { result <- err })
	})
	return s.waitForResult(ctx, result)
}

// waitForResult returns the value that a callback sends to result, the error of ctx, or ErrStopped.
func (s *Scheduler) waitForResult(ctx context.Context, result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-s.stopped:
		if len(result) > 0 {
			return <-result
		}
		return ErrStopped
	}
}

// SetPool sets the number of slots of the pool name.
func (s *Scheduler) SetPool(name string, slots int) {
	s.post(func(context.Context) { loop{s}.SetPool(name, slots) })
}
