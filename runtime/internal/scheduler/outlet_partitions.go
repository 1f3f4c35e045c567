package scheduler

import (
	"encoding/json"
	"fmt"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
)

// outletPartitions contains the names of the partitions that a success updates, by the URI of each partitioned outlet.
type outletPartitions map[string][]string

// resolveOutletPartitions returns the partitions that result, a result of the attempt a, updates. It makes result a
// failure if one is not valid.
func (r *run) resolveOutletPartitions(a engine.Attempt, result *worker.Result) outletPartitions {
	dag := r.plan().Dag()
	if len(dag.Assets) == 0 || a.Hook != "" || result.Outcome != engine.Succeeded {
		return nil
	}
	task := r.plan().Task(a.Key)
	resolved := outletPartitions{}
	for _, uri := range task.Outlets {
		if dag.AssetPartitioning(uri) == nil {
			continue
		}
		names, err := r.listUpdatedPartitions(uri, task, result)
		if err != nil {
			result.Outcome = engine.Fatal
			result.Message = r.secrets.masker.String(fmt.Sprintf("the outlet %s: %v", uri, err))
			return nil
		}
		resolved[uri] = names
	}
	return resolved
}

// listUpdatedPartitions returns the distinct partitions of the outlet uri: those that the action has named, or else those
// of `outlet_partition`, or else the run's.
func (r *run) listUpdatedPartitions(uri string, task *ir.Task, result *worker.Result) (names []string, err error) {
	givenNames := result.Partitions
	isGiven := task.OutletPartition != nil
	if effects := result.Effects; effects != nil && effects.AssetPartitions[uri].JSON != nil {
		r.secrets.add(effects.AssetPartitions[uri].Secrets)
		givenNames = nil
		isGiven = true
		if err := json.Unmarshal(effects.AssetPartitions[uri].JSON, &givenNames); err != nil {
			return nil, err
		}
	}
	scheme, err := partition.NewScheme(r.plan().Dag().AssetPartitioning(uri))
	if err != nil {
		return nil, err
	}
	logicalDate := r.Record.LogicalDate
	runPartition := partition.Restore(r.plan().Dag(), r.Record.Partition, logicalDate)
	var parts []partition.Partition
	if !isGiven {
		parts, err = scheme.ListUpdated(runPartition, logicalDate)
	}
	for i := 0; i < len(givenNames) && err == nil; i++ {
		var named []partition.Partition
		named, err = scheme.ListNamed(givenNames[i], runPartition, logicalDate)
		if parts = append(parts, named...); len(parts) > partition.MaxOverlapCount {
			err = fmt.Errorf("a try may update at most %d partitions", partition.MaxOverlapCount)
		}
	}
	for _, part := range parts {
		names = append(names, part.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// expandEvents replaces each event of a partitioned outlet with one event for each of its updated partitions.
func (resolved outletPartitions) expandEvents(events []store.Event) (expanded []store.Event) {
	for _, event := range events {
		names, isPartitioned := resolved[event.URI]
		if !isPartitioned {
			expanded = append(expanded, event)
		}
		for _, name := range names {
			event.Partition = name
			expanded = append(expanded, event)
		}
	}
	return expanded
}
