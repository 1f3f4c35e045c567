package scheduler

import (
	"context"
	"errors"

	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

// Work is one attempt with its self-contained workload.
type Work struct {
	Attempt engine.Attempt
	// Run is the id of its run's record.
	Run int64
	worker.Workload
	// InputError is set, for Recover, if the workload lacks some of its inputs.
	InputError error
	// ExecutorID is the id that a Durable executor gives the attempt. Only that executor accesses it.
	ExecutorID string
}

// ErrStopRequested is the cancellation cause of an attempt's context if that attempt must stop. Any other cause means
// that the scheduler is shutting down.
var ErrStopRequested = errors.New("stopped")

// Done receives the result of an attempt. An error is a failure of the state directory or store, such as an unwritable
// log, and stops the scheduler.
type Done func(worker.Result, error)

// Executor runs attempts. Its methods are called on the scheduler's loop goroutine.
type Executor interface {
	// Start begins an attempt whose start is recorded, and does not wait for
	// it. When ctx ends it stops the attempt. It calls done once, from any
	// goroutine, when the attempt's processes are gone.
	Start(ctx context.Context, work *Work, done Done)
	// Recover is Start for an attempt that an earlier owner of the run began.
	// Unless the executor is Durable, of the workload only Key and Task are set.
	Recover(ctx context.Context, work *Work, done Done)
	// Compute returns the result of a marker or a `value` task.
	Compute(ctx context.Context, work *Work) (worker.Result, error)
}

// Durable is an Executor whose attempts outlive the scheduler.
type Durable interface {
	Executor
	// IsDurable reports whether an attempt runs outside this process.
	IsDurable(*Work) bool
	// RecordStart and RecordEnd are a part of the commits that record the start
	// and the result of such an attempt. Recorded follows the latter.
	RecordStart(*store.Tx, *Work) error
	RecordEnd(*store.Tx, *Work) error
	Recorded(*Work)
}

// Distributed is an Executor that sends tasks to the queues of workers. Such an
// attempt takes a slot of its queue, and none of the scheduler's parallelism.
type Distributed interface {
	Durable
	// QueueOf returns the queue of a task, or "" if it stays on this machine.
	QueueOf(*ir.Task) string
	// Watch has resize called, from any goroutine, when a queue's number of slots changes.
	Watch(resize func(queue string, slots int))
	// DescribeWorker describes the location of a queued attempt, as a sentence without its subject, the task's name.
	DescribeWorker(*Work) string
	// ClusterStatus describes the workers and the queues, given how many instances are ready for each.
	ClusterStatus(ready map[string]int) *request.Cluster
	// GetTransportError returns why attempts cannot reach the workers, or nil.
	GetTransportError() error
}

// Local is the Executor that works on this machine, as a part of this process.
type Local struct{ Worker *worker.Worker }

// Start implements Executor.
func (l Local) Start(ctx context.Context, work *Work, done Done) {
	go func() { done(l.Compute(ctx, work)) }()
}

// Recover implements Executor. The result of such an attempt cannot be retrieved, so it is stopped and reported as
// lost.
func (l Local) Recover(ctx context.Context, work *Work, done Done) {
	go func() {
		lost := worker.Result{Outcome: engine.Lost, Message: "dagc stopped while the try ran"}
		done(lost, l.Worker.StopLost(ctx, work.Key))
	}()
}

// Compute implements Executor.
func (l Local) Compute(ctx context.Context, work *Work) (worker.Result, error) {
	return l.Worker.Run(ctx, &work.Workload)
}

// LogKey returns the key of the log of a try.
func LogKey(run *store.Run, key engine.Key, try int) logs.Key {
	task := key.Task
	if key.Hook != "" {
		task += "\x00" + string(key.Hook)
	}
	return logs.Key{Run: LogRun(run), Task: task, MapIndex: key.Index, Try: try}
}

// LogRun returns the logs.Key.Run of run.
func LogRun(run *store.Run) string { return run.DagID + "\x00" + run.RunID }
