package service

import (
	"context"
	"iter"

	"dagc/runtime/engine"
	"dagc/runtime/internal/localrun"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// RunRequest describes a local run: one that this process executes, and that belongs to a file rather than to a
// server's schedule.
type RunRequest struct {
	Dag *ir.Dag
	// Sources is the text that the dag was compiled from, if it is known.
	Sources map[string]string
	// Defines contains the --define values that the dag was compiled with, which the run records. See FindResumable.
	Defines map[string]string
	// File is the path of the dag's source file. Tasks run in its directory, and the runs of one file and dag share
	// their cache and previous_output.
	File    string
	Actions *action.Registry

	// Partition names the run's partition, in a dag that has partitions. By default it contains Date.
	Partition string
	// Date is a date or a time, in the format of `--date`. Empty means now.
	Date   string
	Params map[string]value.Value
	// Parallelism is the maximum number of concurrent tasks. Zero means DefaultParallelism.
	Parallelism int

	// Resume continues the latest unfinished or failed run, which must have the logical date Date if that is set.
	// Params then override that run's params.
	Resume bool
	// Only limits a new run to these tasks or groups. The outputs of other tasks come from the latest run in which
	// those ran.
	Only []string

	// ResolveDag, if not nil, returns the Dag, Sources and File of a dag that a task triggers. Run executes that dag
	// too, and returns when both runs have ended.
	ResolveDag func(dagID string) (RunRequest, error)
	// PromptApproval, if not nil, prompts the user with the question of an `approval` task.
	PromptApproval func(ctx context.Context, key engine.Key, question action.Question) (action.Answer, error)

	// Observer may be nil.
	Observer Observer
	// Closing Abort ends the run without waiting for teardowns and hooks.
	Abort <-chan struct{}
}

// Observer receives the events of a run.
type Observer interface {
	// Began is called first, with the initial state of the run's instances.
	Began(run *Run, instances iter.Seq[engine.Instance])
	// Recorded and Logged are as in scheduler.Job.
	Recorded(Update)
	Logged(key engine.Key, line []byte)
}

// Preview describes what a task would do in a run, as DryRun returns it.
type Preview = localrun.Preview

// Run executes a local run to completion, and returns it. A failed run is not an error: check its State.
// If ctx is cancelled, the tasks are stopped and the run is left interrupted, to be resumed.
func (s *Service) Run(ctx context.Context, req RunRequest) (*Run, error) {
	run, err := describeOptionalRun(s.runner.Run(ctx, req.toLocalRequest()))
	if run != nil && !run.Record.Status.Done && run.State == engine.RunRunning {
		run.State = engine.RunInterrupted
	}
	return run, err
}

// DryRun returns the run that Run would create or resume, and its remaining tasks in topological order.
// It executes and records nothing.
func (s *Service) DryRun(ctx context.Context, req RunRequest) (*Run, []Preview, error) {
	record, previews, err := s.runner.DryRun(ctx, req.toLocalRequest())
	if err != nil {
		return nil, nil, err
	}
	return DescribeRun(record), previews, nil
}

// FindResumable returns the run that req would resume, or nil.
func (s *Service) FindResumable(ctx context.Context, req RunRequest) (*Run, error) {
	return describeOptionalRun(s.runner.FindResumable(ctx, req.toLocalRequest()))
}

// FindLatestResumable returns the latest resumable run of the file at path, or of any file under the directory at
// path, or nil. dagID may be empty. Its Defines let the caller compile the dag, which FindResumable needs.
func (s *Service) FindLatestResumable(ctx context.Context, path, dagID string) (*Run, error) {
	return describeOptionalRun(s.runner.FindLatestResumable(ctx, path, dagID))
}

// CheckActions returns an error if dag uses an action or a key that actions does not have, or omits a required key.
func CheckActions(dag *ir.Dag, actions *action.Registry) error {
	return localrun.CheckActions(dag, actions)
}

func describeOptionalRun(record *store.Run, err error) (*Run, error) {
	if record == nil {
		return nil, err
	}
	return DescribeRun(record), err
}

func (req RunRequest) toLocalRequest() localrun.Request {
	local := localrun.Request{
		Dag: req.Dag, Sources: req.Sources, Defines: req.Defines, File: req.File, Actions: req.Actions,
		Date: req.Date, Partition: req.Partition, Params: req.Params, Parallelism: req.Parallelism, Resume: req.Resume, Only: req.Only,
		PromptApproval: req.PromptApproval, Abort: req.Abort,
	}
	if req.Observer != nil {
		local.Observer = observerAdapter{req.Observer}
	}
	if req.ResolveDag != nil {
		local.ResolveDag = func(dagID string) (localrun.Request, error) {
			child, err := req.ResolveDag(dagID)
			return child.toLocalRequest(), err
		}
	}
	return local
}

// observerAdapter implements localrun.Observer with an Observer.
type observerAdapter struct{ Observer }

func (o observerAdapter) Began(record *store.Run, instances iter.Seq[engine.Instance]) {
	o.Observer.Began(DescribeRun(record), instances)
}
