package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
	"dagc/stdlib/partition"
)

// maxStatusPartitions bounds the partitions of one status query.
const maxStatusPartitions = 500_000

// PartitionState is the state of one partition of an asset.
type PartitionState string

// The states of a partition.
const (
	PartitionPresent PartitionState = "present" // It has had an event.
	PartitionMissing PartitionState = "missing" // It has had none.
	PartitionFailed  PartitionState = "failed"  // A run for it has failed, and it has had no event since that run started.
	PartitionStale   PartitionState = "stale"   // An input is newer than those that it was built from.
)

// PartitionStates returns the states of a partition, in display order.
func PartitionStates() []PartitionState {
	return []PartitionState{PartitionPresent, PartitionMissing, PartitionFailed, PartitionStale}
}

// PartitionStatus describes one partition.
type PartitionStatus struct {
	// Name is empty for an asset that is not partitioned, and Key for one that has no keys.
	Name  string         `json:"partition"`
	Key   string         `json:"key,omitempty"`
	Start time.Time      `json:"start,omitzero"`
	State PartitionState `json:"state"`
	// Updated is the time of its latest event, or zero.
	Updated time.Time `json:"updated_at,omitzero"`
	// Reason is a sentence that explains a failed or stale partition.
	Reason string `json:"reason,omitempty"`
	// DagID and RunID identify the run of a failed partition.
	DagID string `json:"dag_id,omitempty"`
	RunID string `json:"run_id,omitempty"`

	// event is the greatest event id that its content can reflect, or zero.
	event int64
}

// AssetStatus describes the partitions of an asset. An asset that is not partitioned has one.
type AssetStatus struct {
	URI string `json:"uri"`
	// Partitioning is text such as "daily in UTC".
	Partitioning string     `json:"partitioning"`
	Freshness    *Freshness `json:"freshness"`
	// Counts covers the whole range, in every state.
	Counts map[PartitionState]int `json:"counts"`
	// Partitions is one page of the Total partitions that match, the newest first.
	Partitions []PartitionStatus `json:"partitions"`
	Total      int               `json:"total"`
}

// StatusFilter selects the partitions of an asset.
type StatusFilter struct {
	// PartitionRange starts by default at the first partition that has had an event or a run, and ends at the last that
	// has, or whose period is over and not after the end_date of every producer.
	request.PartitionRange
	// States matches any of its elements, or all states if it is empty.
	States []PartitionState
	store.Page
}

// FindAsset returns the asset whose URI is name, or else the only declared asset whose URI ends with "/" and name.
func (q AssetQueries) FindAsset(ctx context.Context, name string) (Asset, error) {
	if name == "" {
		return Asset{}, errcode.Invalid("uri", "the name of the asset is empty")
	}
	exact, err := q.ListAssets(ctx, store.AssetFilter{URI: name})
	if len(exact.Items) > 0 {
		return exact.Items[0], err
	}
	candidates, searchErr := q.svc.store.ListAssets(ctx, store.AssetFilter{Search: name, Active: true})
	var uris []string
	for _, asset := range candidates.Items {
		if strings.HasSuffix(asset.URI, "/"+name) {
			uris = append(uris, asset.URI)
		}
	}
	switch {
	case err != nil || searchErr != nil:
		return Asset{}, cmp.Or(err, searchErr)
	case len(uris) == 0:
		return Asset{}, errcode.New(errcode.ErrNotFound, "there is no asset `%s`", name)
	case len(uris) > 1:
		return Asset{}, errcode.Invalid("uri", "%d assets end with /%s, such as %s and %s; give the URI", len(uris), name, uris[0], uris[1])
	default:
		return q.FindAsset(ctx, uris[0])
	}
}

// GetStatus returns the state of each partition of asset that f selects.
func (q AssetQueries) GetStatus(ctx context.Context, asset Asset, f StatusFilter) (*AssetStatus, error) {
	for _, state := range f.States {
		if !slices.Contains(PartitionStates(), state) {
			return nil, errcode.Invalid("state", "%q is not one of present, missing, failed and stale", state)
		}
	}
	definition, err := q.svc.store.GetAssetPartitioning(ctx, asset.URI)
	if err != nil {
		return nil, err
	}
	builder := &statusBuilder{store: q.svc.store, asset: asset}
	if err := builder.computeStates(ctx, definition, f.PartitionRange); err != nil {
		return nil, err
	}
	status := &AssetStatus{
		URI: asset.URI, Partitioning: partition.Describe(definition), Freshness: asset.Freshness, Counts: map[PartitionState]int{},
	}
	for _, state := range PartitionStates() {
		status.Counts[state] = 0
	}
	for _, part := range builder.partitions {
		status.Counts[part.State]++
	}
	matches := slices.DeleteFunc(builder.partitions, func(part PartitionStatus) bool {
		return len(f.States) > 0 && !slices.Contains(f.States, part.State)
	})
	slices.SortFunc(matches, func(a, b PartitionStatus) int { return cmp.Or(b.Start.Compare(a.Start), cmp.Compare(a.Key, b.Key)) })
	status.Total = len(matches)
	status.Partitions = store.Paginate(matches, f.Page)
	return status, nil
}
