package controller

import (
	"context"
	"encoding/json"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// assetManager records asset events, and queues the dags that consume them for planning.
type assetManager struct{ *shared }

func (m *assetManager) postEvent(ctx context.Context, req request.PostEvent) (int64, error) {
	return m.postEventWith(ctx, req, func(*store.Tx, *store.Event) error { return nil })
}

// postEventWith calls afterAdd in the transaction that records the event of req.
func (m *assetManager) postEventWith(ctx context.Context, req request.PostEvent, afterAdd func(*store.Tx, *store.Event) error) (int64, error) {
	assets, err := m.cfg.Store.ListAssets(ctx, store.AssetFilter{URI: req.URI})
	switch {
	case err != nil:
		return 0, err
	case req.URI == "" || assets.Total == 0:
		return 0, errcode.New(errcode.ErrNotFound, "no dag updates or is scheduled on the asset %q", req.URI)
	case len(req.Extra) > ir.MaxOutputBytes || len(req.Extra) > 0 && !json.Valid(req.Extra):
		return 0, errcode.Invalid("extra", "the extra must be JSON of at most %d MiB", ir.MaxOutputBytes>>20)
	}
	event := &store.Event{URI: req.URI, At: m.now(), MapIndex: -1, PostedBy: getActorName(ctx), Output: store.Payload{Masked: req.Extra}}
	event.Partition = req.Partition
	err = m.commit(ctx,
		func(tx *store.Tx) error { return m.addEvent(ctx, tx, event) },
		func(tx *store.Tx) error { return afterAdd(tx, event) })
	m.publishChange(request.RunRef{})
	return event.ID, err
}

// recordOutlets adds the events of the task key, in the transaction that records its success.
func (m *assetManager) recordOutlets(ctx context.Context, tx *store.Tx, job *scheduler.Job, key engine.Key, events []store.Event) error {
	plan := job.Engine.Plan()
	for _, event := range events {
		record := &store.Event{
			URI: event.URI, Output: event.Output, At: m.now(), Partition: event.Partition, LogicalDate: job.Record.LogicalDate,
			DagID: job.Record.DagID, RunID: job.Record.RunID, Task: key.Task, MapIndex: key.Index,
		}
		var err error
		if ir.IsAlias(event.URI) {
			err = m.addAliasEvents(ctx, tx, record, events, plan.Task(key).Outlets)
		} else {
			err = m.addTaskEvent(ctx, tx, plan.Dag(), record)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
