package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"dagc/runtime/store"
)

// Freshness describes an asset that has a `freshness`.
type Freshness struct {
	Seconds float64 `json:"seconds"`
	// LateAt is the time from which the asset is late unless it gets another event.
	LateAt time.Time `json:"late_at"`
	IsLate bool      `json:"late"`
}

// findFreshness returns the freshness of the asset uri, or nil if it has none. The caller must have found the asset
// with ctx, since the latest event counts even if another team's dag has produced it.
func (q AssetQueries) findFreshness(ctx context.Context, uri string) (*Freshness, error) {
	records, err := q.svc.store.ListFreshness(store.WithScope(ctx, nil), uri)
	if len(records) == 0 {
		return nil, err
	}
	record := records[0]
	return &Freshness{Seconds: record.Limit.Seconds(), LateAt: record.GetLateTime(), IsLate: record.IsLate(time.Now())}, err
}

// ListLateAssets returns the URIs of the assets that are late, in order.
func (q AssetQueries) ListLateAssets(ctx context.Context) ([]string, error) {
	records, err := q.svc.store.ListFreshness(ctx)
	if err != nil {
		return nil, err
	}
	// The scope of ctx may hide the latest event.
	return q.selectLateAssets(ctx, listLateURIs(records))
}

// selectLateAssets returns those of uris that are late. The caller must have found them with ctx, as for findFreshness.
func (q AssetQueries) selectLateAssets(ctx context.Context, uris []string) (lateURIs []string, _ error) {
	const maxURIsPerQuery = 500
	for chunk := range slices.Chunk(uris, maxURIsPerQuery) {
		records, err := q.svc.store.ListFreshness(store.WithScope(ctx, nil), chunk...)
		if err != nil {
			return nil, err
		}
		lateURIs = append(lateURIs, listLateURIs(records)...)
	}
	return lateURIs, nil
}

func listLateURIs(records []store.Freshness) (uris []string) {
	for _, record := range records {
		if record.IsLate(time.Now()) {
			uris = append(uris, record.URI)
		}
	}
	return uris
}

// SearchLateAssets is ListAssets for the assets that are late. It uses only the Search and the Page of f.
func (q AssetQueries) SearchLateAssets(ctx context.Context, f store.AssetFilter) (listing store.Listing[Asset], _ error) {
	uris, err := q.ListLateAssets(ctx)
	if err != nil {
		return listing, err
	}
	uris = slices.DeleteFunc(uris, func(uri string) bool { return !strings.Contains(strings.ToLower(uri), strings.ToLower(f.Search)) })
	listing.Total = len(uris)
	for _, uri := range store.Paginate(uris, f.Page) {
		matches, err := q.ListAssets(ctx, store.AssetFilter{URI: uri})
		if err != nil {
			return listing, err
		}
		listing.Items = append(listing.Items, matches.Items...)
	}
	return listing, nil
}
