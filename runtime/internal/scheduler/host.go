package scheduler

import (
	"context"
	"iter"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// Host is all that the scheduler calls in the controller; Loop is the opposite direction. Every method is called on
// the loop goroutine, and must not wait for the scheduler. The *Job is the pointer that was passed to Loop.AddRun.
type Host interface {
	// BeforeStep is called at the start of each step, when no change is uncommitted. It returns the time at which the
	// host needs its next step, or the zero time. An error stops the scheduler.
	BeforeStep(ctx context.Context) (time.Time, error)
	// IsBlockedByPreviousRun reports whether a task with depends_on_past must wait for Loop.ReleaseTask.
	IsBlockedByPreviousRun(ctx context.Context, job *Job, task string) bool
	// NewCrossDagClient returns the client through which attempt accesses other dags and approvals.
	NewCrossDagClient(job *Job, attempt engine.Attempt) action.CrossDagClient
	// CheckOutlets returns errcode.ErrInvalid if one of events, those of a success in job, names no valid partition of
	// its asset. Any other error stops the scheduler.
	CheckOutlets(ctx context.Context, job *Job, events []store.Event) error
	// RecordOutlets is called in the transaction that records a success of a task that updates assets. Only the URI
	// and the Output of each event are set.
	RecordOutlets(ctx context.Context, tx *store.Tx, job *Job, key engine.Key, events []store.Event) error
	// BeforeStatusCommit is called before a commit that changes the status of job. It may call Loop.AddWrite for job.
	BeforeStatusCommit(ctx context.Context, job *Job)
	// AfterCommit is called after each commit that changes job. If update.Status is Done, job is no longer active.
	AfterCommit(job *Job, update Update)
}

// Loop is all that the controller calls in the scheduler; Host is the opposite direction.
//
// Post, Call and Wake are safe for concurrent use. The methods after them may be called only on the loop goroutine,
// or between two steps. Except in AddRun, a job argument must be an active run.
type Loop interface {
	// Run is Scheduler.Run.
	Run(ctx context.Context) error
	// Step is Scheduler.Step.
	Step(ctx context.Context) (next time.Time, err error)

	// Post queues callback for the start of the next step, before Host.BeforeStep. It never blocks.
	Post(callback func(context.Context))
	// Call is Post, but waits for callback and returns its error, the error of ctx, or ErrStopped. The callback is
	// skipped if ctx is cancelled before it starts.
	Call(ctx context.Context, callback func(context.Context) error) error
	// Wake requests another step.
	Wake()

	// AddRun makes job an active run.
	AddRun(ctx context.Context, job *Job)
	// DropRun removes an idle run from the active runs. It can be restored from the store.
	DropRun(job *Job)
	// GetRun returns the active run with key, or nil.
	GetRun(key store.RunKey) *Job
	// ListRuns iterates over the active runs of a dag, in no particular order.
	ListRuns(dagID string) iter.Seq[*Job]
	// CountRuns returns the number of active runs, and the number of dags that they belong to.
	CountRuns() (runCount, dagCount int)
	// IsIdle reports whether job has no uncommitted change and no executing attempt.
	IsIdle(job *Job) bool

	// ApplyEffects processes the effects of the host's changes to job.Engine.
	ApplyEffects(ctx context.Context, job *Job)
	// AddWrite appends write to the transaction that persists what ApplyEffects has processed for job.
	AddWrite(job *Job, write func(*store.Tx) error)
	// CacheOutput makes output, the decoded try.Output, readable in job before the host's write of try is committed.
	CacheOutput(job *Job, try store.Try, output value.Value, secrets []string)
	// Commit persists the pending changes of all runs now. If it fails, so does the step.
	Commit(ctx context.Context) error
	// ReleaseTask re-enqueues the instances of task that Host.IsBlockedByPreviousRun has blocked.
	ReleaseTask(job *Job, task string)
	// StartWatcherPoke passes poke to the executor, and calls onResult in a later step, before Host.BeforeStep.
	StartWatcherPoke(ctx context.Context, poke *WatcherPoke, onResult func(worker.Result)) (stop func())
	// AddTimer calls callback in the first step at or after dueTime.
	AddTimer(dueTime time.Time, callback func(context.Context))
	// SetPool sets the number of slots of a pool. Until then the pool has none.
	SetPool(name string, slots int)
	// SetPoolRate limits the starts of attempts in a pool. The zero rate is no limit.
	SetPoolRate(name string, rate ir.Rate)
	// Drain prevents any further attempt from starting.
	Drain()

	// CountLocalAttempts returns the number of attempts that execute on this machine.
	CountLocalAttempts() int
	// IsFull reports whether every worker slot is in use or, without workers, every local slot.
	IsFull() bool
	// FillActivity sets the counts of runs and of running and waiting instances: in total, by pool and by queue.
	FillActivity(activity *request.Activity)
	// ListPoolTasks counts the ready instances by pool, and lists those that hold or wait for the slots of pool.
	ListPoolTasks(pool string) request.PoolTasks
	// GetRendering returns the rendered inputs of an executing attempt, or the zero value if they are not known yet.
	GetRendering(job *Job, key engine.Key) worker.Rendering
	// DescribeWorker describes the worker of a running instance, as a sentence without its subject, the task's name.
	DescribeWorker(job *Job, key engine.Key) string
	// DescribeBlockingLimit describes, in the same form, the limit that blocks a ready instance. It is empty if none does.
	DescribeBlockingLimit(job *Job, key engine.Key) string
}

// NewHosted returns a scheduler that has no runs and calls host.
func NewHosted(cfg Config, host Host) Loop {
	s := New(cfg)
	s.host = host
	s.queue.unknownPoolLimit = 0
	return loop{s}
}
