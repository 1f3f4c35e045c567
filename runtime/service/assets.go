package service

import (
	"context"
	"encoding/json"
	"slices"

	"dagc/runtime/store"
	"dagc/spec/ir"
)

// Asset is an asset with the tasks that update it and the dags that are scheduled on it.
type Asset struct {
	store.Asset
	Producers []store.AssetLink `json:"producers"`
	Consumers []string          `json:"consumers"`
	// Aliases contains the aliases through which it has been updated.
	Aliases []store.Asset `json:"aliases,omitempty"`
	// Freshness is nil if the asset has none.
	Freshness *Freshness `json:"freshness,omitempty"`
}

// ListAssets returns the assets that match, by URI.
func (q AssetQueries) ListAssets(ctx context.Context, f store.AssetFilter) (store.Listing[Asset], error) {
	records, err := q.svc.store.ListAssets(ctx, f)
	if err != nil {
		return store.Listing[Asset]{}, err
	}
	return convertListing(records, func(record *store.Asset) (Asset, error) {
		freshness, err := q.findFreshness(ctx, record.URI)
		if err != nil {
			return Asset{}, err
		}
		asset := Asset{Asset: *record, Producers: []store.AssetLink{}, Consumers: []string{}, Freshness: freshness}
		if asset.Aliases, err = q.svc.store.ListAssetAliases(ctx, record.URI); err != nil {
			return asset, err
		}
		links, err := q.svc.store.ListAssetLinks(ctx, record.URI)
		for _, link := range links {
			if link.Task == "" {
				asset.Consumers = append(asset.Consumers, link.DagID)
			} else {
				asset.Producers = append(asset.Producers, link)
			}
		}
		return asset, err
	})
}

// GetLineage returns the links upstream and downstream of the assets in uris, through any number of dags. It keeps the
// nearest limit links in each direction; isComplete is false if it dropped any.
func (q AssetQueries) GetLineage(ctx context.Context, uris []string, limit int) (links []store.AssetLink, isComplete bool, err error) {
	upstreamLinks, err := q.traverseLinks(ctx, uris, true, limit+1)
	if err != nil {
		return nil, false, err
	}
	downstreamLinks, err := q.traverseLinks(ctx, uris, false, limit+1)
	links = slices.Concat(upstreamLinks[:min(len(upstreamLinks), limit)], downstreamLinks[:min(len(downstreamLinks), limit)])
	return links, max(len(upstreamLinks), len(downstreamLinks)) <= limit, err
}

// traverseLinks returns up to limit links in one direction, breadth first, alternating between assets and dags.
func (q AssetQueries) traverseLinks(ctx context.Context, names []string, isUpstream bool, limit int) (links []store.AssetLink, err error) {
	visitedLinks := map[store.AssetLink]bool{}
	for namesAreAssets := true; len(names) > 0 && err == nil; namesAreAssets = !namesAreAssets {
		listLinks := q.svc.store.ListDagLinks
		if namesAreAssets {
			listLinks = q.svc.store.ListAssetLinks
		}
		var adjacentLinks []store.AssetLink
		adjacentLinks, err = listLinks(ctx, names...)
		names = nil
		for _, link := range adjacentLinks {
			if isProducer := link.Task != ""; isProducer != (isUpstream == namesAreAssets) || visitedLinks[link] || len(links) == limit {
				continue
			}
			visitedLinks[link] = true
			links = append(links, link)
			if namesAreAssets {
				names = append(names, link.DagID)
			} else {
				names = append(names, link.URI)
			}
		}
	}
	return links, err
}

// Event is an update of an asset.
type Event struct {
	store.Event
	// Extra is the producer's output, masked, or what was posted. It may be nil.
	Extra json.RawMessage `json:"extra"`
	// ResolvedURI is the asset that an event of an alias stands for.
	ResolvedURI string `json:"resolved_uri,omitempty"`
	// Runs contains the runs that the event triggered.
	Runs []*Run `json:"runs"`
}

// ListEvents returns the events that match, the newest first.
func (q AssetQueries) ListEvents(ctx context.Context, f store.EventFilter) (store.Listing[Event], error) {
	records, err := q.svc.store.ListEvents(ctx, f)
	if err != nil {
		return store.Listing[Event]{}, err
	}
	return convertListing(records, func(record *store.Event) (Event, error) {
		event := Event{Event: *record, Extra: record.Output.Masked, Runs: []*Run{}}
		if ir.IsAlias(record.URI) {
			if event.ResolvedURI, err = q.svc.store.GetResolvedURI(ctx, record.ID); err != nil {
				return event, err
			}
		}
		runs, err := q.svc.store.ListEventRuns(ctx, record.ID)
		for i := range runs {
			event.Runs = append(event.Runs, DescribeRun(&runs[i]))
		}
		return event, err
	})
}
