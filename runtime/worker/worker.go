// Package worker runs one attempt of one task.
//
// A Workload goes in, and a Result comes out. In between the worker evaluates
// the task's keys, calls its action, and reads the outcome by the task's role
// and declared type. It never touches the store, and decides nothing about
// retries or other tasks.
//
// When Run returns, the attempt's log is complete, and the processes of one that
// failed or was killed are gone. No secret that the workload contains appears in
// the log or in any text of the result.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"dagc/runtime/bundle"
	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/process"
	"dagc/stdlib/action"
)

// Config configures a Worker.
type Config struct {
	Actions *action.Registry
	Logs    logs.Sink
	// Dir is the absolute path of a private directory, created on demand, for the files of running tries.
	// StopLost requires the same Dir as the worker that started the try.
	Dir string
	// BundleDir is the cache of bundles, and DataDir contains each `run_dir` and `dag_dir`. Each defaults to a
	// subdirectory of Dir.
	BundleDir, DataDir string
	// Bundles, if it is not nil, provides the bundles that are not cached.
	Bundles bundle.Source
	// GracePeriod is the time between SIGTERM and SIGKILL. Zero is process.DefaultGrace.
	GracePeriod time.Duration
	// Queue is set if the worker serves a queue, and Pod if it is a Kubernetes Pod. Without them, a try logs a
	// warning for the keys that have no effect.
	Queue, Pod bool
	// Now is the clock that actions and the cache see. Nil is time.Now.
	Now func() time.Time
}

// Worker is safe for concurrent use.
type Worker struct {
	config       Config
	processes    *process.Runner
	conversions  conversionCache
	bundles      *bundle.Cache
	stateWatcher fileWatcher
}

// New returns a worker. It does no I/O.
func New(config Config) *Worker {
	if config.Now == nil {
		config.Now = time.Now
	}
	processes := process.NewRunner(process.Config{Dir: config.Dir, GracePeriod: config.GracePeriod})
	config.DataDir = cmp.Or(config.DataDir, filepath.Join(config.Dir, "data"))
	bundles := bundle.NewCache(cmp.Or(config.BundleDir, filepath.Join(config.Dir, "bundles")))
	return &Worker{config: config, processes: processes, bundles: bundles}
}

// Run executes one attempt. Cancelling ctx stops it.
//
// Task failures are reported in the result. An error is a failure of dagc's own state, such as a read-only
// log directory: the attempt has then been stopped, and the result is not meaningful. A full disk while
// writing the log fails only the task.
func (w *Worker) Run(ctx context.Context, workload *Workload) (Result, error) {
	a := attempt{inputs: w.newInputs(workload)}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	if limit, ok := workload.getRemainingTimeout(w.config.Now()); ok {
		var stop context.CancelFunc
		ctx, stop = context.WithTimeoutCause(ctx, limit, errTimeout)
		defer stop()
	}
	a.log = &tryLog{sink: w.config.Logs, key: workload.Key, onLine: workload.LiveLog, abort: abort, limit: newLogLimit(workload)}
	err := a.runAsCurrentUser(ctx)
	if err == nil {
		err = a.resolveAliases()
	}
	a.setOutcome(ctx, err)
	a.recordEffects()
	workload.MaskRunSecrets(&a.result)
	a.result.DerivedSecrets = a.masker.ListDerived(maxDerivedSecretBytes)
	if err := a.closeLog(); err != nil && !logs.IsDiskFull(err) {
		return a.result, fmt.Errorf("cannot write the log of %s: %w", workload.Task.ID, err)
	}
	if state, ok := errors.AsType[process.StateError](err); ok {
		return a.result, fmt.Errorf("cannot run %s: %w", workload.Task.ID, state)
	}
	return a.result, nil
}

// NewLogFailure returns the result of an attempt that was stopped because the disk has no space for its log.
func NewLogFailure(rendering Rendering, cause error) Result {
	return Result{Outcome: engine.Errored, Message: "cannot write the log: " + cause.Error(), Rendering: rendering}
}

// StopLost kills the processes of the try key, whose worker was killed. If it returns nil they have exited,
// and another try may start.
func (w *Worker) StopLost(ctx context.Context, key logs.Key) error {
	w.deleteStaleStateFiles()
	return w.processes.Stop(ctx, formatProcessID(key))
}

func formatProcessID(key logs.Key) string {
	return fmt.Sprintf("%q %q %d %d", key.Run, key.Task, key.MapIndex, key.Try)
}
