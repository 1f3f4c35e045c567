package controller

import (
	"context"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// addMarkWithOutput adds to e the mark req, whose Output becomes that of a new, successful try.
func (e *runEdit) addMarkWithOutput(ctx context.Context, draft *runDraft, req request.Mark) error {
	instance, err := findOutputTarget(draft.engine, req)
	if err != nil {
		return err
	}
	key := instance.Key
	task := draft.engine.Plan().Task(key)
	output, _, err := scheduler.Decode(ctx, e.cfg.Vault, draft.engine.Plan().Dag(), task.Output, store.Payload{Masked: []byte(req.Output)})
	if err != nil {
		return errcode.Invalid("output", "the output of `%s` must be JSON of the type `%s`: %v", key, task.Output, err)
	}
	encoded, err := value.ToJSON(output)
	if err != nil {
		return err
	}
	secrets := value.Secrets(output, task.Output)
	payload, err := scheduler.Seal(ctx, e.cfg.Vault, encoded, output, secrets)
	if err != nil || req.DryRun {
		return err
	}
	now := e.now()
	end := engine.TryEnd{Key: key, Try: instance.Try + 1, State: engine.Success, Cause: engine.ByMarkSuccess, At: now}
	try := store.Try{TryEnd: end, Started: now, Output: payload}
	run := draft.record
	e.writes.add(func(tx *store.Tx) error {
		return tx.RecordProgress(store.Progress{Run: run.ID, Tries: []store.Try{try}})
	})
	if task.Needs.PreviousOutput {
		e.writes.add(func(tx *store.Tx) error { return tx.SetWatermark(run, key, "", &try.Output) })
	}
	e.addChange(draft, func(r *engine.Run) {
		r.MarkWithTry(key, now)
		// A downstream mapping is expanded before the try is committed.
		if job := e.loop.GetRun(run.Key()); job != nil {
			e.loop.CacheOutput(job, try, output, secrets)
		}
	})
	return nil
}

// findOutputTarget returns the instance that req names, or an error if it cannot be given req.Output.
func findOutputTarget(run *engine.Run, req request.Mark) (instance engine.Instance, err error) {
	if req.State != engine.Success || len(req.Tasks) != 1 {
		return instance, errcode.Invalid("output", "an output can be given only when one task is marked as success")
	}
	key := engine.Key{Task: req.Tasks[0].ID, Index: req.Tasks[0].Index}
	instance, exists := run.Instance(key)
	_, isMapped := run.Plan().Mapping(key.Task)
	if !exists || isMapped && key.Index == engine.Unmapped {
		return instance, errcode.Invalid("output", "`%s` is a group or a mapped task; name one task or element to give it an output", key)
	}
	switch task := run.Plan().Task(key); {
	case len(req.Output) > ir.MaxOutputBytes:
		err = errcode.Invalid("output", "the output exceeds %d MiB", ir.MaxOutputBytes>>20)
	case task.Output == nil:
		err = errcode.Invalid("output", "`%s` declares no output", key)
	case task.Loop != nil:
		err = errcode.Invalid("output", "`%s` ends the iterations of a loop, so only a try can set its output", key)
	case isMapped && task.Needs.PreviousOutput:
		err = errcode.Invalid("output", "`%s` is mapped and reads previous_output, so only a try can set its output", key)
	case instance.State == engine.Running || instance.State == engine.Success:
		err = errcode.New(errcode.ErrConflict, "the state of `%s` is %s; mark it as failed before giving it an output", key, instance.State)
	}
	return instance, err
}
