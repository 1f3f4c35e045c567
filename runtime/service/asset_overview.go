package service

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/partition"
)

// ListPendingInputs returns the URIs of the assets that have an event which no run of the dag dagID has consumed.
func (q AssetQueries) ListPendingInputs(ctx context.Context, dagID string) ([]string, error) {
	return q.svc.store.ListUpdatedAssets(ctx, dagID)
}

// PartitionExtent describes the partitions of an asset, without their states.
type PartitionExtent struct {
	Definition *ir.Partitioning
	Scheme     *partition.Scheme
	// From and To bound the default range of a StatusFilter, as [From, To). They are zero without a period.
	From, To time.Time
}

// FindPartitionExtent returns the extent of asset, or nil if it is not partitioned. Its cost does not depend on the
// number of partitions.
func (q AssetQueries) FindPartitionExtent(ctx context.Context, asset Asset) (*PartitionExtent, error) {
	definition, err := q.svc.store.GetAssetPartitioning(ctx, asset.URI)
	if err != nil || definition == nil {
		return nil, err
	}
	builder := &statusBuilder{store: q.svc.store, asset: asset}
	if builder.scheme, err = partition.NewScheme(definition); err != nil {
		return nil, err
	}
	if !builder.scheme.HasTime() {
		return &PartitionExtent{Definition: definition, Scheme: builder.scheme}, nil
	}
	producers, err := builder.loadProducers(ctx)
	if err != nil {
		return nil, err
	}
	records, err := q.svc.store.ListOuterPartitions(ctx, asset.URI)
	if err != nil {
		return nil, err
	}
	err = builder.setDefaultBounds(ctx, records, producers)
	return &PartitionExtent{definition, builder.scheme, builder.from, builder.to}, err
}

// Lineage is the graph of dags and assets around some assets.
type Lineage struct {
	// Links may contain duplicates.
	Links                  []store.AssetLink
	PausedDags, LateAssets []string
	// IsComplete is false if a limit has dropped some links.
	IsComplete bool
}

// DescribeLineage returns the links of GetLineage, and up to limit more that are the other inputs of their dags.
func (q AssetQueries) DescribeLineage(ctx context.Context, uris []string, limit int) (lineage Lineage, err error) {
	if lineage.Links, lineage.IsComplete, err = q.GetLineage(ctx, uris, limit); err != nil {
		return lineage, err
	}
	var dagIDs []string
	isIncluded := map[store.AssetLink]bool{}
	for _, link := range lineage.Links {
		dagIDs = append(dagIDs, link.DagID)
		isIncluded[link] = true
	}
	inputs, err := q.svc.store.ListDagLinks(ctx, dagIDs...)
	if err != nil {
		return lineage, err
	}
	inputs = slices.DeleteFunc(inputs, func(link store.AssetLink) bool { return link.Task != "" || isIncluded[link] })
	lineage.IsComplete = lineage.IsComplete && len(inputs) <= limit
	lineage.Links = append(lineage.Links, inputs[:min(len(inputs), limit)]...)
	if lineage.PausedDags, err = q.svc.store.ListPausedDags(ctx, dagIDs); err != nil {
		return lineage, err
	}
	allURIs := slices.Clone(uris)
	for _, link := range lineage.Links {
		allURIs = append(allURIs, link.URI)
	}
	lineage.LateAssets, err = q.selectLateAssets(ctx, allURIs)
	return lineage, err
}
