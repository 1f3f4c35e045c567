// Package partitioninput reads the inputs of a dag's partition from the store: which input partitions are present,
// their latest events, and whether they satisfy the dag's asset condition.
//
// A read costs one range scan for each input asset, whose size depends on the partition and not on the history.
package partitioninput

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
)

// Reader reads the inputs of one version of a dag. It caches what it reads, so it must not outlive a write.
type Reader struct {
	// Scheme is that of the dag's runs.
	Scheme    *partition.Scheme
	queries   store.Queries
	condition *ir.AssetCondition
	// uris lists the partitioned assets of condition, and schemes is keyed by them.
	uris    []string
	schemes map[string]*partition.Scheme
	scans   map[scanKey]map[partitionID]int64
}

// scanKey identifies a range of an asset's partitions by its bounds in Unix seconds.
type scanKey struct {
	uri      string
	from, to int64
}

// partitionID identifies a partition across changes of its timezone.
type partitionID struct {
	name         string
	startSeconds int64
}

// Inputs is the state of the inputs of one partition.
type Inputs struct {
	// Events contains the latest event of each input partition that is present.
	Events []store.PartitionEvent
	// Missing contains the incomplete assets, by URI.
	Missing []Missing
	// IsSatisfied reports whether the complete assets satisfy the condition.
	IsSatisfied bool
	// LatestEvent is the greatest id in Events, and LatestCompleteEvent the greatest among the complete assets.
	LatestEvent, LatestCompleteEvent int64
}

// Missing lists the required partitions of an asset that have no event.
type Missing struct {
	URI           string   `json:"uri"`
	Partitions    []string `json:"partitions"`
	RequiredCount int      `json:"required_count"`
}

// NewReader returns a reader for dag, whose Schedule.Partition must be set.
func NewReader(queries store.Queries, dag *ir.Dag) (_ *Reader, err error) {
	r := &Reader{
		queries: queries, condition: dag.Schedule.Assets,
		schemes: map[string]*partition.Scheme{}, scans: map[scanKey]map[partitionID]int64{},
	}
	if r.Scheme, err = partition.NewScheme(dag.Schedule.Partition); err != nil || r.condition == nil {
		return r, err
	}
	for _, uri := range timetable.Assets(*r.condition) {
		if definition := dag.AssetPartitioning(uri); definition != nil {
			r.uris = append(r.uris, uri)
			if r.schemes[uri], err = partition.NewScheme(definition); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

// ListDependents returns the dag's partitions that read the partition of event. isKnown is false if the dag's
// declaration of the asset has no such partition.
func (r *Reader) ListDependents(event *store.Event) (dependents []partition.Partition, isKnown bool) {
	scheme := r.schemes[event.URI]
	if scheme == nil {
		return nil, false
	}
	input, err := scheme.Parse(event.Partition)
	if err != nil || input.Name != event.Partition || input.Start.IsZero() == r.Scheme.HasTime() {
		return nil, false
	}
	return r.Scheme.Overlapping(input), true
}

// ReadInputs returns the state of the inputs of part.
func (r *Reader) ReadInputs(ctx context.Context, part partition.Partition) (inputs Inputs, err error) {
	var completeURIs []string
	for _, uri := range r.uris {
		required := r.schemes[uri].Overlapping(part)
		if len(required) == 0 {
			continue
		}
		present, err := r.scanRange(ctx, uri, required[0].Start, required[len(required)-1].End)
		if err != nil {
			return inputs, err
		}
		missing := Missing{URI: uri, RequiredCount: len(required)}
		var latestEvent int64
		for _, input := range required {
			if event, isPresent := present[partitionID{input.Name, input.Start.Unix()}]; isPresent {
				inputs.Events = append(inputs.Events, store.PartitionEvent{URI: uri, ID: event})
				latestEvent = max(latestEvent, event)
			} else {
				missing.Partitions = append(missing.Partitions, input.Name)
			}
		}
		inputs.LatestEvent = max(inputs.LatestEvent, latestEvent)
		if missing.Partitions != nil {
			inputs.Missing = append(inputs.Missing, missing)
			continue
		}
		completeURIs = append(completeURIs, uri)
		inputs.LatestCompleteEvent = max(inputs.LatestCompleteEvent, latestEvent)
	}
	inputs.IsSatisfied = r.condition != nil &&
		timetable.IsSatisfied(*r.condition, func(uri string) bool { return slices.Contains(completeURIs, uri) })
	return inputs, nil
}

// scanRange returns the id of the latest event of each partition of uri that starts in [from, to).
func (r *Reader) scanRange(ctx context.Context, uri string, from, to time.Time) (map[partitionID]int64, error) {
	key := scanKey{uri, from.Unix(), to.Unix()}
	if events, isCached := r.scans[key]; isCached {
		return events, nil
	}
	rows, err := r.queries.ListAssetPartitions(ctx, uri, from, to)
	if err != nil {
		return nil, err
	}
	events := make(map[partitionID]int64, len(rows))
	for _, row := range rows {
		events[partitionID{row.Name, row.Start.Unix()}] = row.Event
	}
	r.scans[key] = events
	return events, nil
}
