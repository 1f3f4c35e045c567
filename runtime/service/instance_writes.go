package service

import (
	"context"
	"encoding/json"
	"slices"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// maxValueNameBytes bounds the key of an XCom or of a task's state.
const maxValueNameBytes = 512

// ValueWrite sets a named value of a task instance, or deletes it if Value is nil.
type ValueWrite struct {
	Key   engine.Key
	Name  string
	Value json.RawMessage
	// With IsNew, an existing value is ErrConflict. With IsExisting, a missing value is ErrNotFound.
	IsNew, IsExisting bool
}

func (w *ValueWrite) checkExistence(noun string, exists bool) error {
	switch {
	case w.IsNew && exists:
		return errcode.New(errcode.ErrConflict, "`%s` already has the %s `%s`", w.Key, noun, w.Name)
	case w.IsExisting && !exists:
		return errcode.New(errcode.ErrNotFound, "`%s` has no %s `%s`", w.Key, noun, w.Name)
	case w.Name == "" || len(w.Name) > maxValueNameBytes || slices.Contains([]byte(w.Name), 0):
		return errcode.Invalid("key", "it must have 1 to %d bytes, without a NUL", maxValueNameBytes)
	default:
		return nil
	}
}

// writeInstances calls change, in one audited transaction, for each recorded instance of run that filter matches.
func (q InstanceQueries) writeInstances(
	ctx context.Context, op auth.Operation, run *Run, filter store.InstanceFilter, name string,
	change func(*store.Tx, *engine.Instance) error,
) error {
	if err := q.svc.auth.AuthorizeResources(ctx, op, []auth.Resource{{Kind: auth.DagResource, Name: run.DagID}}); err != nil {
		return err
	}
	key := engine.Key{Task: filter.Task, Index: engine.Unmapped}
	if filter.Index != nil {
		key.Index = *filter.Index
	}
	filter.NoHooks = true
	target := &auth.Target{DagID: run.DagID, RunID: run.RunID, Task: key.String(), Name: name}
	err := auth.WriteAudited(auth.WithAuthorized(ctx, op), q.svc.store, op, target, func(tx *store.Tx) error {
		instances, err := tx.ListInstances(ctx, run.Record.ID, filter)
		if err == nil && len(instances) == 0 {
			return errcode.New(errcode.ErrNotFound, "run %s of `%s` has not reached a task `%s`", run.RunID, run.DagID, key)
		}
		for i := 0; i < len(instances) && err == nil; i++ {
			err = change(tx, &instances[i].Instance)
		}
		return err
	})
	q.svc.Publish(run.Ref())
	return err
}

func (w *ValueWrite) toFilter() store.InstanceFilter {
	return store.InstanceFilter{Task: w.Key.Task, Index: &w.Key.Index}
}

// WriteXCom changes an XCom of the latest try of a task instance. It cannot change the task's output.
func (q InstanceQueries) WriteXCom(ctx context.Context, run *Run, w ValueWrite) error {
	if len(w.Value) > ir.MaxOutputBytes || w.Value != nil && !json.Valid(w.Value) {
		return errcode.Invalid("value", "it must be JSON of at most %d MiB", ir.MaxOutputBytes>>20)
	}
	return q.writeInstances(ctx, auth.WriteXCom, run, w.toFilter(), w.Name, func(tx *store.Tx, instance *engine.Instance) error {
		existing, err := tx.ListXComs(ctx, store.XComFilter{Run: run.Record.ID, Task: w.Key.Task, Indexes: []int{w.Key.Index}, Name: w.Name})
		if err != nil {
			return err
		}
		if err := w.checkExistence("XCom", existing.Total > 0); err != nil {
			return err
		}
		if w.Name == action.ReturnValueKey {
			return errcode.New(errcode.ErrConflict, "`%s` is the output of `%s`, which only a try can set", w.Name, w.Key)
		}
		if instance.Started.IsZero() {
			return errcode.New(errcode.ErrConflict, "`%s` has not started, and an XCom belongs to a try", w.Key)
		}
		write := store.XComWrite{Kind: store.KindXCom, Name: w.Name, Value: store.Payload{Masked: w.Value}}
		return tx.WriteXComs(run.Record.ID, engine.Attempt{Key: w.Key, Try: instance.Try}, []store.XComWrite{write}, q.svc.clock.Now())
	})
}

// checkNotRunning rejects a change of state that the running try would overwrite.
func checkNotRunning(instance *engine.Instance) error {
	if instance.State == engine.Running {
		return errcode.New(errcode.ErrConflict, "`%s` is running, so only its try can change its state", instance.Key)
	}
	return nil
}

// WriteTaskState changes a key of the state of a task instance that is not running. Its next try reads the result.
func (q InstanceQueries) WriteTaskState(ctx context.Context, run *Run, w ValueWrite) (err error) {
	var sealed []byte
	if w.Value != nil {
		if sealed, err = q.sealStateEntry(ctx, w.Name, w.Value); err != nil {
			return err
		}
	}
	return q.writeInstances(ctx, auth.WriteTaskState, run, w.toFilter(), w.Name, func(tx *store.Tx, instance *engine.Instance) error {
		firstTry := instance.GetFirstTry()
		existing, err := tx.GetTaskState(ctx, run.Record.ID, w.Key, w.Name, firstTry)
		if err != nil {
			return err
		}
		if err := w.checkExistence("state key", existing != nil); err != nil {
			return err
		}
		if err := checkNotRunning(instance); err != nil {
			return err
		}
		if sealed == nil {
			return tx.DeleteTaskState(run.Record.ID, w.Key, w.Name)
		}
		return tx.PutTaskState(run.Record.ID, engine.Attempt{Key: w.Key, Try: firstTry}, w.Name, sealed, q.svc.clock.Now())
	})
}

func (q InstanceQueries) sealStateEntry(ctx context.Context, name string, value json.RawMessage) ([]byte, error) {
	entry, err := worker.NewStateEntry(name, value)
	if err != nil {
		return nil, errcode.Invalid("value", "%v", err)
	}
	plaintext, err := json.Marshal(entry)
	if err != nil {
		return nil, err
	}
	return q.svc.vault.Seal(ctx, plaintext)
}

// ClearTaskState deletes the state of the element of task at index, or of all its elements if index is nil.
func (q InstanceQueries) ClearTaskState(ctx context.Context, run *Run, task string, index *int) error {
	filter := store.InstanceFilter{Task: task, Index: index}
	return q.writeInstances(ctx, auth.WriteTaskState, run, filter, "", func(tx *store.Tx, instance *engine.Instance) error {
		if err := checkNotRunning(instance); err != nil {
			return err
		}
		return tx.ClearTaskState(run.Record.ID, instance.Key)
	})
}
