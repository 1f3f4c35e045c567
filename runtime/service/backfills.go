package service

import (
	"context"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

// Backfill is a backfill with its progress.
type Backfill struct {
	store.Backfill
	// Runs counts its runs by state.
	Runs map[engine.RunState]int `json:"runs"`
}

// ListBackfills returns the backfills that match, the newest first.
func (s *Service) ListBackfills(ctx context.Context, f store.BackfillFilter) (store.Listing[Backfill], error) {
	records, err := s.store.ListBackfills(ctx, f)
	if err != nil {
		return store.Listing[Backfill]{}, err
	}
	return convertListing(records, func(record *store.Backfill) (Backfill, error) {
		backfill := Backfill{*record, map[engine.RunState]int{}}
		stateCounts, err := s.store.CountBackfillRuns(ctx, record.ID)
		for _, stateCount := range stateCounts {
			backfill.Runs[engine.RunState(stateCount.Name)] = stateCount.Count
		}
		return backfill, err
	})
}
