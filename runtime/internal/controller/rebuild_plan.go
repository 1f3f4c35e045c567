package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/stdlib/partition"
)

// maxRebuildSteps is more than eleven years of hours.
const maxRebuildSteps = 100_000

// plannedStep is one run of a dag in a rebuild.
type plannedStep struct {
	dag *lineageDag
	// part is the partition of the run. For a dag that is not partitioned it has no name, and starts at the logical date.
	part partition.Partition
}

// stepKey identifies a plannedStep.
type stepKey struct {
	dagID, partition string
	startMicros      int64
}

// assetPartition is one partition of an asset.
type assetPartition struct {
	uri  string
	part partition.Partition
}

// rebuildPlanner collects the steps of one rebuild, and orders them.
type rebuildPlanner struct {
	*lineage
	planTime time.Time
	steps    map[stepKey]plannedStep
}

// addStep adds the step of dag for part, and returns it unless it is in the future or was already added.
func (p *rebuildPlanner) addStep(dag *lineageDag, part partition.Partition) ([]plannedStep, error) {
	key := stepKey{dag.ID, part.Name, part.Start.UnixMicro()}
	if _, exists := p.steps[key]; exists || part.Start.After(p.planTime) {
		return nil, nil
	}
	if len(p.steps) == maxRebuildSteps {
		return nil, errcode.Invalid("to", "the rebuild has more than %d runs; rebuild the range in parts", maxRebuildSteps)
	}
	p.steps[key] = plannedStep{dag, part}
	return []plannedStep{p.steps[key]}, nil
}

// addSteps adds, for each of targets and each dag that listDags returns for its asset, the steps that overlap the
// target. It returns the new steps.
func (p *rebuildPlanner) addSteps(ctx context.Context, targets []assetPartition, listDags dagLister) (added []plannedStep, err error) {
	for _, target := range targets {
		dags, err := listDags(ctx, target.uri)
		if err != nil {
			return nil, err
		}
		for _, dag := range dags {
			for _, part := range dag.listRunsFor(target.part, p.planTime) {
				steps, err := p.addStep(dag, part)
				if err != nil {
					return nil, err
				}
				added = append(added, steps...)
			}
		}
	}
	return added, nil
}

// addUpstream adds the steps that produce the inputs of steps, transitively.
func (p *rebuildPlanner) addUpstream(ctx context.Context, steps []plannedStep) error {
	for queue := slices.Clone(steps); len(queue) > 0; queue = queue[1:] {
		added, err := p.addSteps(ctx, queue[0].listInputs(), p.listProducers)
		if err != nil {
			return err
		}
		queue = append(queue, added...)
	}
	return nil
}

// addDownstream adds the steps that read targets or the outputs of steps, transitively.
func (p *rebuildPlanner) addDownstream(ctx context.Context, targets []assetPartition, steps []plannedStep) error {
	consumers, err := p.addSteps(ctx, targets, p.listConsumers)
	for queue := slices.Concat(steps, consumers); len(queue) > 0 && err == nil; queue = queue[1:] {
		var added []plannedStep
		added, err = p.addSteps(ctx, queue[0].listOutputs(), p.listConsumers)
		queue = append(queue, added...)
	}
	return err
}

func (s plannedStep) listInputs() (inputs []assetPartition) {
	for uri, scheme := range s.dag.inputs {
		inputs = appendPartitions(inputs, uri, scheme.Overlapping(s.part))
	}
	return inputs
}

func (s plannedStep) listOutputs() (outputs []assetPartition) {
	var runPartition partition.Partition
	if s.dag.scheme != nil {
		runPartition = s.part
	}
	for uri, scheme := range s.dag.outputs {
		parts, _ := scheme.ListUpdated(runPartition, s.part.Start) // It fails for an outlet that needs `outlet_partition`.
		outputs = appendPartitions(outputs, uri, parts)
	}
	return outputs
}

func appendPartitions(list []assetPartition, uri string, parts []partition.Partition) []assetPartition {
	for _, part := range parts {
		list = append(list, assetPartition{uri, part})
	}
	return list
}

// listDags returns the dags that have a step, by id.
func (p *rebuildPlanner) listDags() []*lineageDag {
	dags := map[string]*lineageDag{}
	for _, step := range p.steps {
		dags[step.dag.ID] = step.dag
	}
	return slices.SortedFunc(maps.Values(dags), func(a, b *lineageDag) int { return cmp.Compare(a.ID, b.ID) })
}

// buildRecords returns the steps in lineage order, each with its dependents.
func (p *rebuildPlanner) buildRecords() ([]store.RebuildStep, error) {
	dags, err := sortByLineage(p.listDags())
	if err != nil {
		return nil, err
	}
	ranks := map[*lineageDag]int{}
	for rank, dag := range dags {
		ranks[dag] = rank
	}
	steps := slices.SortedFunc(maps.Values(p.steps), func(a, b plannedStep) int {
		return cmp.Or(ranks[a.dag]-ranks[b.dag], a.part.Start.Compare(b.part.Start), cmp.Compare(a.part.Name, b.part.Name))
	})
	records := make([]store.RebuildStep, len(steps))
	writers := map[[2]string][]int{}       // by URI and partition name
	previousSteps := map[[2]string][]int{} // by dag id and partition key
	for index, step := range steps {
		sequence := [2]string{step.dag.ID, step.part.Key}
		blockers := previousSteps[sequence]
		if step.dag.isSequential {
			previousSteps[sequence] = []int{index}
		}
		for _, input := range step.listInputs() {
			blockers = append(blockers, writers[[2]string{input.uri, input.part.Name}]...)
		}
		slices.Sort(blockers)
		blockers = slices.Compact(blockers)
		for _, blocker := range blockers {
			records[blocker].Dependents = append(records[blocker].Dependents, index)
		}
		for _, output := range step.listOutputs() {
			key := [2]string{output.uri, output.part.Name}
			writers[key] = append(writers[key], index)
		}
		records[index] = store.RebuildStep{
			Index: index, DagID: step.dag.ID, Partition: step.part.Name, LogicalDate: step.part.Start,
			State: store.StepPending, BlockerCount: len(blockers),
		}
	}
	return records, nil
}

// sortByLineage returns dags with each after the dags that produce its inputs.
func sortByLineage(dags []*lineageDag) (sorted []*lineageDag, err error) {
	for len(dags) > 0 {
		index := slices.IndexFunc(dags, func(dag *lineageDag) bool { return !slices.ContainsFunc(dags, dag.readsFrom) })
		if index < 0 {
			return nil, errcode.Invalid("uri", "the lineage of the dag `%s` has a cycle, so a rebuild has no order", dags[0].ID)
		}
		sorted = append(sorted, dags[index])
		dags = slices.Delete(dags, index, index+1)
	}
	return sorted, nil
}
