package controller

import (
	"context"
	"errors"

	"dagc/runtime/errcode"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
)

// maxCachedPartitionings bounds the cache of partitionings, since a try may update any URI.
const maxCachedPartitionings = 10_000

// addEvent records event, and queues the dags that consume it. For a partitioned asset, event has a Partition, or a
// LogicalDate inside one; otherwise the error is errcode.ErrInvalid, and nothing is written.
func (m *assetManager) addEvent(ctx context.Context, tx *store.Tx, event *store.Event) error {
	definition, err := m.getPartitioning(ctx, tx.Queries, event.URI)
	if err != nil {
		return err
	}
	part, err := resolveEventPartition(definition, event)
	if err != nil {
		return err
	}
	return m.storeEvent(ctx, tx, event, part)
}

// CheckOutlets implements scheduler.Host.
func (h *host) CheckOutlets(ctx context.Context, job *scheduler.Job, events []store.Event) error {
	for _, event := range events {
		event.LogicalDate = job.Record.LogicalDate
		if _, err := h.assets.resolveTaskEventPartition(ctx, h.cfg.Store.Queries, job.Engine.Plan().Dag(), &event); err != nil {
			return err
		}
	}
	return nil
}

// addTaskEvent is addEvent for an event of a run of dag. If its partition has become invalid since CheckOutlets,
// it is recorded without one, as the success of its task is final.
func (m *assetManager) addTaskEvent(ctx context.Context, tx *store.Tx, dag *ir.Dag, event *store.Event) error {
	part, err := m.resolveTaskEventPartition(ctx, tx.Queries, dag, event)
	if errors.Is(err, errcode.ErrInvalid) {
		m.cfg.Log.Warn("an event has no partition", "dag", event.DagID, "task", event.Task, "error", err)
	} else if err != nil {
		return err
	}
	return m.storeEvent(ctx, tx, event, part)
}

// resolveTaskEventPartition returns the partition of an event of a run of dag. The declaration in dag applies, if it has one.
func (m *assetManager) resolveTaskEventPartition(ctx context.Context, queries store.Queries, dag *ir.Dag,
	event *store.Event) (part partition.Partition, err error) {
	definition := dag.AssetPartitioning(event.URI)
	if definition == nil {
		definition, err = m.getPartitioning(ctx, queries, event.URI)
	}
	if definition == nil {
		return part, err // The field `partition` of an alias's record is then only data.
	}
	return resolveEventPartition(definition, event)
}

// storeEvent records event as an update of part, which may be zero.
func (m *assetManager) storeEvent(ctx context.Context, tx *store.Tx, event *store.Event, part partition.Partition) error {
	event.Partition = part.Name
	if !part.Start.IsZero() {
		event.LogicalDate = part.Start
	}
	consumers, err := tx.AddEvent(ctx, event)
	if err != nil {
		return err
	}
	m.enqueueDags(&m.dagsToPlan, consumers...)
	if part.Name == "" {
		return nil
	}
	return tx.PutAssetPartition(event, part.Start)
}

// getPartitioning returns the partitioning that the loaded dags declare for uri, or nil.
func (s *shared) getPartitioning(ctx context.Context, queries store.Queries, uri string) (*ir.Partitioning, error) {
	if definition, isCached := s.partitionings[uri]; isCached {
		return definition, nil
	}
	definition, err := queries.GetAssetPartitioning(ctx, uri)
	if err != nil {
		return nil, err
	}
	if s.partitionings == nil || len(s.partitionings) >= maxCachedPartitionings {
		s.partitionings = map[string]*ir.Partitioning{}
	}
	s.partitionings[uri] = definition
	return definition, nil
}

// resolveEventPartition returns the partition of event in definition, or zero if definition is nil.
func resolveEventPartition(definition *ir.Partitioning, event *store.Event) (part partition.Partition, err error) {
	if definition == nil {
		if event.Partition != "" {
			err = errcode.Invalid("partition_key", "the asset %s has no partitions", event.URI)
		}
		return part, err
	}
	scheme, err := partition.NewScheme(definition)
	switch {
	case err != nil:
		return part, err
	case event.Partition != "":
		if part, err = scheme.Parse(event.Partition); err != nil {
			err = errcode.Invalid("partition_key", "asset %s: %v", event.URI, err)
		}
		return part, err
	case len(scheme.Keys()) > 0 || event.LogicalDate.IsZero():
		return part, errcode.Invalid("partition_key", "an event of the asset %s needs a partition, such as %s", event.URI, scheme.FormatExample())
	default:
		return scheme.At(event.LogicalDate, ""), nil
	}
}
