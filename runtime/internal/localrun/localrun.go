// Package localrun executes a local run: one that belongs to a file and is driven by the calling process, as
// `dagc run` does, without a server.
//
// A Request goes in, and the run's record comes out. Every state change is committed before it takes effect, so a
// run whose process dies can be resumed. A file lock identifies the owning process: two processes never drive one
// run, and the tasks that a dead owner left are stopped before another run of the same file and dag starts.
package localrun

import (
	"context"
	"iter"

	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/internal/scheduler/telemetry"
	"dagc/runtime/logs"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// Runner executes the local runs of one state directory. It is safe for concurrent use.
type Runner struct {
	Home  home.Home
	Store *store.Store
	Vault *vault.Vault
	Logs  logs.Store
	Clock scheduler.Clock
	// Telemetry may be nil.
	Telemetry *telemetry.Reporter
}

// Request describes a local run. service.RunRequest documents the exported fields.
type Request struct {
	Dag     *ir.Dag
	Sources map[string]string
	Defines map[string]string
	File    string
	Actions *action.Registry

	Date        string
	Partition   string
	Params      map[string]value.Value
	Parallelism int
	Resume      bool
	Only        []string

	ResolveDag     func(dagID string) (Request, error)
	PromptApproval func(ctx context.Context, key engine.Key, question action.Question) (action.Answer, error)
	Observer       Observer
	Abort          <-chan struct{}

	// runID and triggeredBy are set for a run that a task triggers.
	runID, triggeredBy string
}

// Observer receives the events of a run. It is service.Observer with the store's record of the run.
type Observer interface {
	Began(record *store.Run, instances iter.Seq[engine.Instance])
	Recorded(scheduler.Update)
	Logged(key engine.Key, line []byte)
}

// NewWorker returns a worker that executes tries on this machine, with its files in the state directory h.
func NewWorker(h home.Home, logStore logs.Store, actions *action.Registry) *worker.Worker {
	return worker.New(NewWorkerConfig(h, logStore, actions))
}

// NewWorkerConfig returns the configuration of NewWorker.
func NewWorkerConfig(h home.Home, logStore logs.Store, actions *action.Registry) worker.Config {
	return worker.Config{Actions: actions, Logs: logStore, Dir: h.Path("running"), BundleDir: h.GetBundleDir(), DataDir: h.GetDataDir()}
}
