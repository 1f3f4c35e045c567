package scheduler

import (
	"context"
	"fmt"

	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
)

// failureTailLines is how much of a log a hook reads as failure.log_tail.
const failureTailLines = 20

// loadInputs sets in w every value that the task of instance reads.
func (s *Scheduler) loadInputs(ctx context.Context, r *run, instance *engine.Instance, w *worker.Workload) error {
	key := instance.Key
	task := w.Task
	if err := s.cfg.authorizePlacement(ctx, r.Record.DagID, task); err != nil {
		return err
	}
	mapping, _ := r.plan().Mapping(key.Task)
	if err := s.loadNeeds(ctx, r, task.Needs, mapping.ID, key.Index, w); err != nil {
		return err
	}
	taskContext := &w.Env.Context
	taskContext.TaskID = task.ID
	taskContext.TryNumber = instance.Try
	taskContext.MapIndex = key.Index
	taskContext.TraceParent = r.getTraceParent(&s.cfg, instance)
	if key.Index != engine.Unmapped {
		elements, err := s.loadExpansion(ctx, r, mapping.ID)
		if err == nil {
			w.Env.Each, err = elements.getElements(key.Index)
		}
		if err != nil {
			return fmt.Errorf("cannot read the list that `%s` is mapped over: %w", mapping.ID, err)
		}
		w.Secrets = append(w.Secrets, elements.secrets...)
	}
	if task.Needs.PreviousOutput {
		if err := s.loadPreviousOutput(ctx, r, key, w); err != nil {
			return fmt.Errorf("cannot read previous_output: %w", err)
		}
	}
	if err := r.loadRepeatInputs(ctx, &s.cfg, key, task.Needs, w); err != nil {
		return err
	}
	if err := s.loadSuspension(ctx, instance, w); err != nil {
		return err
	}
	w.RunMasker = s.updateRunMasker(ctx, r, w)
	if key.Hook != "" {
		s.setHookContext(r, instance, taskContext)
	}
	w.WillRetry = instance.SpentTries < task.Retry.Count
	w.MaxLogBytes = s.cfg.MaxLogBytes
	if instance.Poke > 0 {
		w.FirstPokeTime = instance.Started
		w.LogBytes, _ = logs.GetSize(s.cfg.Logs, w.Key) // If the log is unusable, writing it reports that.
	}
	if task.Cache > 0 {
		w.Cache = taskCache{&s.cfg, getCacheScope(r.Record, task), r.Record.RunID, r.Record.Partition}
	}
	if r.Logged != nil {
		w.LiveLog = func(line []byte) { r.Logged(key, line) }
	}
	return nil
}

// loadNeeds sets in w the run's context and the values that needs lists, as seen by the element index of mapping.
// Outputs are shared, not copied.
func (s *Scheduler) loadNeeds(ctx context.Context, r *run, needs ir.Needs, mapping string, index int, w *worker.Workload) error {
	if err := r.RunContext.Supply(ctx, s.cfg.Vault, needs, s.cfg.Clock.Now(), w); err != nil {
		return err
	}
	w.Env.Context.RunURL = buildRunURL(s.cfg.PublicURL, r.Record)
	if len(needs.Tasks) > 0 {
		w.Env.Tasks = make(map[string]eval.Result, len(needs.Tasks))
	}
	for _, task := range needs.Tasks {
		input, err := s.loadInput(ctx, r, task, mapping, index)
		if err != nil {
			return err
		}
		w.Env.Tasks[task] = input.Result
		w.Secrets = append(w.Secrets, input.Secrets...)
	}
	return nil
}

func (s *Scheduler) loadPreviousOutput(ctx context.Context, r *run, key engine.Key, w *worker.Workload) error {
	stored, err := s.cfg.Store.GetPreviousOutput(ctx, r.Record, key.Task, hashElement(w.Env.Each))
	if err != nil {
		return err
	}
	dag := r.plan().Dag()
	outputType := w.Task.Output
	if owner := dag.Task(key.Task); owner != nil {
		outputType = owner.Output
	}
	previous, secrets, err := Decode(ctx, s.cfg.Vault, dag, outputType, stored)
	if err != nil && stored.Sealed == nil {
		return fmt.Errorf("%w; declare a type that also fits the earlier output, or rename the task to start afresh", err)
	}
	w.Env.PreviousOutput = previous
	w.Secrets = append(w.Secrets, secrets...)
	return err
}

// setHookContext sets in taskContext the task, run state and failure that fired hook.
func (s *Scheduler) setHookContext(r *run, hook *engine.Instance, taskContext *eval.Context) {
	if hook.Task != "" {
		taskContext.TaskID = hook.Task
		taskContext.TryNumber = hook.Hook.Try()
	} else if state := r.Engine.Status().State; state != engine.RunRunning {
		taskContext.RunState = string(state)
	}
	failure := hook.Failure
	if failure == nil {
		return
	}
	taskContext.Failure = &eval.Failure{TaskID: failure.Task, Error: failure.Error, LogURL: taskContext.RunURL}
	taskContext.Failure.IsResumable = failure.IsResumable
	taskContext.Failure.Details = failure.Details
	if failure.Try > 0 {
		failedKey := engine.Key{Task: failure.Task, Index: failure.Index}
		try := failure.Try
		if i, _ := r.Engine.Instance(failedKey); hook.Task == "" && i.Cause == engine.ByMarkFailed {
			try = i.Try // A mark that was applied to an outline of the run always reports try 1.
		}
		taskContext.Failure.LogURL = buildLogURL(taskContext.RunURL, failedKey, try)
		key := LogKey(r.Record, failedKey, try)
		// An alert without the log is better than no alert.
		taskContext.Failure.LogTail, _ = logs.Tail(s.cfg.Logs, key, failureTailLines)
	}
}
