package service

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sort"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
)

// statusBuilder computes the state of each partition of one asset.
type statusBuilder struct {
	store *store.Store
	asset Asset
	// scheme is nil if the asset is not partitioned.
	scheme *partition.Scheme
	// partitions covers [from, to), by start and then by key.
	partitions []PartitionStatus
	from, to   time.Time
}

// producer is a dag that updates the asset.
type producer struct {
	*store.Dag
	// scheme is nil if the dag is not partitioned.
	scheme *partition.Scheme
	runs   []store.UnsuccessfulRun
}

func newOptionalScheme(definition *ir.Partitioning) (*partition.Scheme, error) {
	if definition == nil {
		return nil, nil
	}
	return partition.NewScheme(definition)
}

func (b *statusBuilder) computeStates(ctx context.Context, definition *ir.Partitioning, selection request.PartitionRange) (err error) {
	if b.scheme, err = newOptionalScheme(definition); err != nil {
		return err
	}
	producers, err := b.loadProducers(ctx)
	if err != nil {
		return err
	}
	if b.scheme == nil {
		err = b.loadWholeAsset(ctx, selection)
	} else {
		err = b.loadPartitions(ctx, selection, producers)
	}
	if err != nil {
		return err
	}
	for _, dag := range producers {
		if err := b.markStale(ctx, dag); err != nil {
			return err
		}
	}
	for _, dag := range producers {
		b.applyRuns(dag)
	}
	return nil
}

func (b *statusBuilder) loadProducers(ctx context.Context) (producers []producer, err error) {
	for _, link := range slices.CompactFunc(slices.Clone(b.asset.Producers), func(a, b store.AssetLink) bool { return a.DagID == b.DagID }) {
		var dag producer
		if dag.Dag, err = b.store.GetDag(ctx, link.DagID); err != nil {
			return nil, err
		}
		if dag.scheme, err = newOptionalScheme(dag.Schedule.Partition); err != nil {
			return nil, err
		}
		if dag.runs, err = b.store.ListUnsuccessfulRuns(ctx, link.DagID); err != nil {
			return nil, err
		}
		producers = append(producers, dag)
	}
	return producers, nil
}

// loadWholeAsset sets partitions to one that represents an asset without partitions.
func (b *statusBuilder) loadWholeAsset(ctx context.Context, selection request.PartitionRange) error {
	if selection.From != "" || selection.To != "" || len(selection.Keys) > 0 {
		return errcode.Invalid("from", "the asset %s has no `partition`, so it has no dates or keys", b.asset.URI)
	}
	b.partitions = []PartitionStatus{{State: PartitionMissing}}
	// The latest event counts even if another team's dag has produced it.
	records, err := b.store.ListAssets(store.WithScope(ctx, nil), store.AssetFilter{URI: b.asset.URI})
	if len(records.Items) > 0 && !records.Items[0].Updated.IsZero() {
		b.partitions[0] = PartitionStatus{State: PartitionPresent, Updated: records.Items[0].Updated}
	}
	return err
}

// loadPartitions sets partitions to those of selection, each present or missing.
func (b *statusBuilder) loadPartitions(ctx context.Context, selection request.PartitionRange, producers []producer) (err error) {
	if b.from, b.to, err = selection.ParseBounds(b.scheme); err != nil {
		return err
	}
	records, err := b.store.ListAssetPartitions(ctx, b.asset.URI, b.from, b.to)
	if err != nil {
		return err
	}
	if b.scheme.HasTime() {
		if err := b.setDefaultBounds(ctx, records, producers); err != nil {
			return err
		}
	}
	parts, err := b.scheme.Select(b.from, b.to, selection.Keys, maxStatusPartitions)
	if err != nil {
		return errcode.Invalid("key", "%v", err)
	}
	b.partitions = make([]PartitionStatus, len(parts))
	for index, part := range parts {
		b.partitions[index] = PartitionStatus{Name: part.Name, Key: part.Key, Start: part.Start, State: PartitionMissing}
	}
	for _, record := range records {
		for part := range b.iterateOverlaps(newInstant(record.Start, record.Name, b.scheme)) {
			if part.Name == record.Name && part.Start.Equal(record.Start) {
				part.State = PartitionPresent
				part.Updated = record.Updated
				part.event = record.Event
			}
		}
	}
	return nil
}

// newInstant returns the first instant of the partition name of scheme, with its key. It is much cheaper than Parse.
func newInstant(start time.Time, name string, scheme *partition.Scheme) partition.Partition {
	return partition.Partition{Key: scheme.ExtractKey(name), Start: start, End: start.Add(time.Nanosecond)}
}

// setDefaultBounds sets from and to if they are zero, as StatusFilter describes.
func (b *statusBuilder) setDefaultBounds(ctx context.Context, records []store.AssetPartition, producers []producer) error {
	lastExpected, err := findLastExpected(producers, b.scheme.At(time.Now(), "").Start.Add(-time.Nanosecond))
	if err != nil {
		return err
	}
	instants := []time.Time{lastExpected}
	for _, record := range records {
		instants = append(instants, record.Start)
	}
	for _, dag := range producers {
		for _, run := range dag.runs {
			instants = append(instants, run.LogicalDate)
		}
		earliest, err := b.store.ListDagPartitions(ctx, store.DagPartitionFilter{DagID: dag.ID, Limit: 1})
		if err != nil {
			return err
		}
		for _, record := range earliest {
			instants = append(instants, record.Start)
		}
	}
	instants = slices.DeleteFunc(instants, time.Time.IsZero) // These belong to an earlier definition without a period.
	b.from = cmp.Or(b.from, b.scheme.At(slices.MinFunc(instants, time.Time.Compare), "").Start)
	b.to = cmp.Or(b.to, b.scheme.At(slices.MaxFunc(instants, time.Time.Compare), "").End)
	return nil
}

// iterateOverlaps yields the elements of partitions that overlap other, which belongs to any scheme.
func (b *statusBuilder) iterateOverlaps(other partition.Partition) iter.Seq[*PartitionStatus] {
	return func(yield func(*PartitionStatus) bool) {
		candidates := b.partitions
		if b.scheme != nil && b.scheme.HasTime() {
			if !other.Start.Before(b.to) {
				return
			}
			first := b.findIndex(other.Start.Add(time.Nanosecond))
			if first > 0 {
				first = b.findIndex(candidates[first-1].Start)
			}
			candidates = candidates[first:max(first, b.findIndex(other.End))]
		}
		for i := range candidates {
			if key := candidates[i].Key; (key == "" || other.Key == "" || key == other.Key) && !yield(&candidates[i]) {
				return
			}
		}
	}
}

// findIndex returns the index of the first partition that starts at or after instant.
func (b *statusBuilder) findIndex(instant time.Time) int {
	return sort.Search(len(b.partitions), func(i int) bool { return !b.partitions[i].Start.Before(instant) })
}

// iterateNamedOverlaps is iterateOverlaps for the partition name of scheme. A name of an earlier scheme overlaps nothing.
func (b *statusBuilder) iterateNamedOverlaps(scheme *partition.Scheme, name string) iter.Seq[*PartitionStatus] {
	part, err := scheme.Parse(name)
	if err != nil {
		return slices.Values([]*PartitionStatus{})
	}
	return b.iterateOverlaps(part)
}

// markStale marks the present partitions for which dag has an input that is newer than those of their build.
func (b *statusBuilder) markStale(ctx context.Context, dag producer) error {
	if dag.Schedule.Assets == nil {
		return nil
	}
	pendingURIs, err := b.store.ListUpdatedAssets(ctx, dag.ID)
	if len(pendingURIs) > 0 && b.scheme == nil {
		b.partitions[0].markStale(pendingURIs[0] + " is newer")
	}
	if err != nil || dag.scheme == nil || b.scheme == nil {
		return err
	}
	// A started partition has read every input that the scheduler has applied.
	states := []string{store.PartitionWaiting, store.PartitionReady}
	if len(pendingURIs) > 0 {
		states = append(states, store.PartitionStarted)
	}
	for _, state := range states {
		if err := b.applyReadInputs(ctx, dag, state); err != nil {
			return err
		}
	}
	for _, uri := range timetable.Assets(*dag.Schedule.Assets) {
		if err := b.compareInput(ctx, uri); err != nil {
			return err
		}
	}
	return nil
}

// applyReadInputs lowers the event of each partition that a partition of dag in state builds to the latest input of
// its run. An input that arrived during that run has an earlier event than the run's output.
func (b *statusBuilder) applyReadInputs(ctx context.Context, dag producer, state string) error {
	filter := store.DagPartitionFilter{DagID: dag.ID, State: state, From: dag.scheme.At(b.from, "").Start, To: b.to}
	records, err := b.store.ListDagPartitions(ctx, filter)
	for _, record := range records {
		for part := range b.iterateNamedOverlaps(dag.scheme, record.Name) {
			if record.Run != 0 {
				part.event = min(part.event, record.InputEvent)
			}
		}
	}
	return err
}

// compareInput marks the partitions whose event is earlier than that of an overlapping partition of the asset uri.
func (b *statusBuilder) compareInput(ctx context.Context, uri string) error {
	definition, err := b.store.GetAssetPartitioning(ctx, uri)
	if err != nil || definition == nil {
		return err
	}
	scheme, err := partition.NewScheme(definition)
	if err != nil {
		return err
	}
	records, err := b.store.ListAssetPartitions(ctx, uri, scheme.At(b.from, "").Start, b.to)
	isCoarser := scheme.IsCoarserThan(b.scheme)
	for _, record := range records {
		input := newInstant(record.Start, record.Name, scheme)
		if isCoarser {
			input = scheme.At(record.Start, input.Key)
		}
		for part := range b.iterateOverlaps(input) {
			// A row of an earlier definition has another name.
			if record.Event > part.event && part.State == PartitionPresent && scheme.At(record.Start, input.Key).Name == record.Name {
				part.markStale(fmt.Sprintf("%s of %s is newer", record.Name, uri))
			}
		}
	}
	return err
}

func (p *PartitionStatus) markStale(reason string) {
	if p.State == PartitionPresent {
		p.State = PartitionStale
		p.Reason = reason
	}
}

// applyRuns marks the partitions for which a run of dag has failed, or has not yet built the new inputs that started it.
func (b *statusBuilder) applyRuns(dag producer) {
	for _, run := range dag.runs {
		parts := b.iterateOverlaps(partition.Partition{Start: run.LogicalDate, End: run.LogicalDate.Add(time.Nanosecond)})
		if dag.scheme != nil {
			parts = b.iterateNamedOverlaps(dag.scheme, run.Partition)
		}
		for part := range parts {
			switch {
			case part.Updated.After(cmp.Or(run.Started, run.Created)):
			case run.State == engine.RunFailed:
				part.State = PartitionFailed
				part.Reason = fmt.Sprintf("the run %s of %s failed", run.RunID, dag.ID)
				part.DagID = dag.ID
				part.RunID = run.RunID
			case run.Type == store.AssetRun:
				part.markStale(fmt.Sprintf("the run %s of %s, which has newer inputs, is %s", run.RunID, dag.ID, run.State))
			}
		}
	}
}
