package service

import (
	"context"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

// Rebuild is a rebuild with its progress.
type Rebuild struct {
	store.Rebuild
	// State is active, paused, cancelled, success or failed. A rebuild has failed if it has ended with a step that has
	// neither succeeded nor been skipped.
	State string `json:"state"`
	// Steps counts, by state, its steps that the user may read. State covers those of every team.
	Steps map[store.StepState]int `json:"steps"`
}

func computeRebuildState(r *store.Rebuild, stepCounts map[store.StepState]int) string {
	switch {
	case r.Cancelled:
		return "cancelled"
	case r.Completed.IsZero() && r.Paused:
		return "paused"
	case r.Completed.IsZero():
		return "active"
	case stepCounts[store.StepFailed]+stepCounts[store.StepUpstreamFailed]+stepCounts[store.StepCancelled] > 0:
		return "failed"
	default:
		return "success"
	}
}

// ListRebuilds returns the rebuilds that match, the newest first.
func (q AssetQueries) ListRebuilds(ctx context.Context, f store.RebuildFilter) (store.Listing[Rebuild], error) {
	records, err := q.svc.store.ListRebuilds(ctx, f)
	if err != nil {
		return store.Listing[Rebuild]{}, err
	}
	return convertListing(records, func(record *store.Rebuild) (Rebuild, error) {
		visibleCounts, err := q.countRebuildSteps(ctx, record.ID)
		totalCounts := visibleCounts
		if err == nil && store.HasScope(ctx) {
			totalCounts, err = q.countRebuildSteps(store.WithScope(ctx, nil), record.ID)
		}
		return Rebuild{Rebuild: *record, State: computeRebuildState(record, totalCounts), Steps: visibleCounts}, err
	})
}

func (q AssetQueries) countRebuildSteps(ctx context.Context, id int64) (map[store.StepState]int, error) {
	stateCounts, err := q.svc.store.CountRebuildSteps(ctx, store.StepFilter{Rebuild: id})
	stepCounts := map[store.StepState]int{}
	for _, stateCount := range stateCounts {
		stepCounts[store.StepState(stateCount.Name)] = stateCount.Count
	}
	return stepCounts, err
}

// GetRebuild returns the rebuild id, or errcode.ErrNotFound.
func (q AssetQueries) GetRebuild(ctx context.Context, id int64) (Rebuild, error) {
	listing, err := q.ListRebuilds(ctx, store.RebuildFilter{ID: id})
	if err != nil {
		return Rebuild{}, err
	}
	if id == 0 || len(listing.Items) == 0 {
		return Rebuild{}, errcode.New(errcode.ErrNotFound, "there is no rebuild %d", id)
	}
	return listing.Items[0], nil
}

// ListRebuildSteps returns the steps that match in lineage order, or errcode.ErrNotFound if there is no f.Rebuild.
func (q AssetQueries) ListRebuildSteps(ctx context.Context, f store.StepFilter) (listing store.Listing[store.RebuildStep], err error) {
	if _, err := q.GetRebuild(ctx, f.Rebuild); err != nil {
		return listing, err
	}
	stateCounts, err := q.svc.store.CountRebuildSteps(ctx, f)
	if err != nil {
		return listing, err
	}
	for _, stateCount := range stateCounts {
		listing.Total += stateCount.Count
	}
	listing.Items, err = q.svc.store.ListRebuildSteps(ctx, f)
	return listing, err
}
