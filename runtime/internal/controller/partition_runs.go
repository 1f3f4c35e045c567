package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"dagc/runtime/internal/partitioninput"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
)

// deliveryBatchSize bounds the pending events that one step maps to the partitions of one dag.
const deliveryBatchSize = 256

// partitionPlanner computes the new runs of a dag that has partitions and an asset condition.
//
// A pending event is deleted in the transaction that records the new state of its dependent partitions, and a
// partition leaves the state ready in the transaction that creates its run. So a crash loses and repeats nothing.
type partitionPlanner struct {
	*dagPlanner
	reader *partitioninput.Reader
	// updated contains the partitions whose state this step has computed, by name.
	updated map[string]store.DagPartition
}

// isPartitionConsumer reports whether the events of a dag with schedule start a run for each partition.
func isPartitionConsumer(schedule ir.Schedule) bool {
	return schedule.Partition != nil && schedule.Assets != nil
}

// planPartitionRuns applies the dag's pending events to its partitions, and adds a run for each ready partition that
// could start, the oldest first.
func (p *dagPlanner) planPartitionRuns(ctx context.Context) error {
	version, err := p.loadVersion(ctx, p.dag.Version)
	if err != nil {
		return planError{err}
	}
	planner := &partitionPlanner{dagPlanner: p, updated: map[string]store.DagPartition{}}
	if planner.reader, err = partitioninput.NewReader(p.cfg.Store.Queries, version.Dag); err != nil {
		return planError{err}
	}
	if err := planner.applyDeliveries(ctx); err != nil || p.freeSlots <= 0 {
		return err
	}
	ready, err := planner.listReadyPartitions(ctx)
	if err != nil || len(ready) == 0 {
		return err
	}
	if err := p.initTemplate(ctx); err != nil {
		return err
	}
	for _, part := range ready[:min(len(ready), p.freeSlots)] {
		run := newPartitionRun(p.template, store.AssetRun, part, p.planTime)
		p.writes.add(func(tx *store.Tx) error { return createPartitionRun(ctx, tx, version, run, part) })
		p.runs = append(p.runs, run)
		p.freeSlots--
	}
	return nil
}

func (p *partitionPlanner) applyDeliveries(ctx context.Context) error {
	events, err := p.cfg.Store.ListDeliveries(ctx, p.dag.ID, deliveryBatchSize)
	if err != nil {
		return err
	}
	if len(events) == deliveryBatchSize {
		p.dagsToPlan.add(p.dag.ID)
	}
	for _, event := range events {
		dependents, isKnown := p.reader.ListDependents(&event)
		if !isKnown {
			p.cfg.Log.Warn("an event starts no run, as the dag declares other partitions for its asset",
				"dag", p.dag.ID, "asset", event.URI, "event", event.ID, "partition", event.Partition)
		}
		for _, part := range dependents {
			if err := p.updateState(ctx, part); err != nil {
				return err
			}
		}
		p.writes.add(func(tx *store.Tx) error { return tx.DeleteDelivery(p.dag.ID, event.ID) })
	}
	return nil
}

// updateState computes the state of part from its current inputs.
func (p *partitionPlanner) updateState(ctx context.Context, part partition.Partition) error {
	if _, isUpdated := p.updated[part.Name]; isUpdated || !isWithinDates(p.dag.Schedule, part) {
		return nil
	}
	record, err := p.cfg.Store.GetDagPartition(ctx, p.dag.ID, part.Name, part.Start)
	if err != nil {
		return err
	}
	inputs, err := p.reader.ReadInputs(ctx, part)
	if err != nil {
		return err
	}
	previousState := record.State
	switch {
	case inputs.IsSatisfied && inputs.LatestCompleteEvent > record.InputEvent:
		record.State = store.PartitionReady
	case inputs.LatestEvent > record.InputEvent:
		record.State = store.PartitionWaiting
	}
	p.updated[part.Name] = record
	if record.State != previousState {
		p.writes.add(func(tx *store.Tx) error { return tx.PutDagPartition(record) })
	}
	return nil
}

// isWithinDates reports whether the start_date and end_date of schedule allow a run for part.
func isWithinDates(schedule ir.Schedule, part partition.Partition) bool {
	return part.Start.IsZero() ||
		!part.Start.Before(schedule.StartDate) && (schedule.EndDate.IsZero() || !part.Start.After(schedule.EndDate))
}

// listReadyPartitions returns the oldest partitions that need a run and have none in progress: at least freeSlots of
// them, if there are that many.
func (p *partitionPlanner) listReadyPartitions(ctx context.Context) ([]partition.Partition, error) {
	stored, err := p.cfg.Store.ListDagPartitions(ctx, store.DagPartitionFilter{
		DagID: p.dag.ID, State: store.PartitionReady, Idle: true, Limit: p.freeSlots,
	})
	if err != nil {
		return nil, err
	}
	records := map[string]store.DagPartition{}
	for _, record := range stored {
		records[record.Name] = record
	}
	maps.Copy(records, p.updated)
	var ready []partition.Partition
	for _, record := range records {
		if record.State != store.PartitionReady {
			continue
		}
		if run, err := findUnfinishedRun(ctx, p.cfg.Store.Queries, record); err != nil {
			return nil, err
		} else if run != nil {
			continue
		}
		if rebuild, err := p.cfg.Store.FindHoldingRebuild(ctx, record.DagID, record.Name); err != nil {
			return nil, err
		} else if rebuild != 0 {
			continue
		}
		part, err := p.reader.Scheme.Parse(record.Name)
		if err != nil {
			return nil, planError{err}
		}
		ready = append(ready, part)
	}
	slices.SortFunc(ready, func(a, b partition.Partition) int {
		return cmp.Or(a.Start.Compare(b.Start), strings.Compare(a.Name, b.Name))
	})
	return ready, nil
}

// findUnfinishedRun returns the latest run of record if it is not done, or nil.
func findUnfinishedRun(ctx context.Context, queries store.Queries, record store.DagPartition) (*store.Run, error) {
	if record.Run == 0 {
		return nil, nil
	}
	runs, err := queries.ListRuns(ctx, store.RunFilter{ID: record.Run, Unfinished: true})
	if len(runs) == 0 {
		return nil, err
	}
	return &runs[0], nil
}

// newPartitionRun returns a queued copy of template for part, with no RunID.
func newPartitionRun(template store.Run, kind string, part partition.Partition, now time.Time) *store.Run {
	dates := part.GetDates(timetable.Run{LogicalDate: now, IntervalStart: now, IntervalEnd: now, RunAfter: now})
	run := newQueuedRun(template, kind, dates, now)
	run.RunID = ""
	run.Partition = part.Name
	return run
}

// createPartitionRun stores run as the latest run of part, with the current inputs of part. It generates the RunID of
// run if that is empty.
func createPartitionRun(ctx context.Context, tx *store.Tx, version *dagVersion, run *store.Run, part partition.Partition) error {
	reader, err := partitioninput.NewReader(tx.Queries, version.Dag)
	if err != nil {
		return err
	}
	inputs, err := reader.ReadInputs(ctx, part)
	if err != nil {
		return err
	}
	if run.RunID != "" {
		err = tx.CreateRun(ctx, run)
	} else {
		err = createWithUniqueID(ctx, tx, run)
	}
	if err != nil {
		return err
	}
	if err := tx.AddRunInputs(run.ID, inputs.Events); err != nil {
		return err
	}
	return tx.PutDagPartition(store.DagPartition{
		DagID: run.DagID, Name: part.Name, Start: part.Start, State: store.PartitionStarted, Run: run.ID, InputEvent: inputs.LatestEvent,
	})
}

// createWithUniqueID stores run with an id of its type, its partition and a hash of its creation time.
func createWithUniqueID(ctx context.Context, tx *store.Tx, run *store.Run) error {
	name := regexp.MustCompile(`[^\w.:+-]`).ReplaceAllString(run.Partition, "_")
	for collisionCount := 0; ; collisionCount++ {
		digest := sha256.Sum256(fmt.Append(nil, run.Created.UnixMicro(), collisionCount))
		run.RunID = fmt.Sprintf("%s__%s__%.3x", run.Type, name, digest)
		if err := tx.CreateRun(ctx, run); !errors.Is(err, store.ErrRunExists) {
			return err
		}
	}
}
