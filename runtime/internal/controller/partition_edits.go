package controller

import (
	"context"
	"reflect"

	"dagc/runtime/internal/partitioninput"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// requeuePendingPartitions handles an edit of the schedule or the assets of dag, whose record was previous. The events
// of its waiting and ready partitions become pending again, so that the planner applies them to the new version.
func (l *loadTx) requeuePendingPartitions(ctx context.Context, previous *store.Dag, dag *ir.Dag) error {
	if !isPartitionConsumer(previous.Schedule) || previous.Version == dag.Hash {
		return nil
	}
	previousDag, err := l.tx.GetVersion(ctx, previous.Version)
	if err != nil || reflect.DeepEqual(previousDag.Schedule, dag.Schedule) && reflect.DeepEqual(previousDag.Assets, dag.Assets) {
		return err
	}
	reader, err := partitioninput.NewReader(l.tx.Queries, previousDag)
	if err != nil {
		return err
	}
	for _, state := range []string{store.PartitionWaiting, store.PartitionReady} {
		records, err := l.tx.ListDagPartitions(ctx, store.DagPartitionFilter{DagID: dag.ID, State: state})
		for i := 0; i < len(records) && err == nil; i++ {
			err = l.redeliverInputs(ctx, reader, records[i])
		}
		if err != nil {
			return err
		}
	}
	return l.tx.ResetPendingPartitions(dag.ID)
}

// redeliverInputs makes pending the input events of record that its latest run did not read.
func (l *loadTx) redeliverInputs(ctx context.Context, reader *partitioninput.Reader, record store.DagPartition) error {
	part, err := reader.Scheme.Parse(record.Name)
	if err != nil {
		return err
	}
	inputs, err := reader.ReadInputs(ctx, part)
	if err != nil {
		return err
	}
	var unread []store.PartitionEvent
	for _, event := range inputs.Events {
		if event.ID > record.InputEvent {
			unread = append(unread, event)
		}
	}
	return l.tx.AddDeliveries(record.DagID, unread)
}
