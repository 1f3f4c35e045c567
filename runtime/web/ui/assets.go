package ui

import (
	"errors"
	"slices"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

const (
	// maxAssetRebuilds limits the rebuilds on the page of an asset.
	maxAssetRebuilds = 5
	// maxStatusProducers is the number of producers above which the page of an asset without partitions has no state,
	// since each costs two queries.
	maxStatusProducers = 100
)

func serveAssetsPage(rc *requestContext) error {
	page := struct {
		listPage[service.Asset]
		Lineage lineageDiagram
	}{Pager: newPager(rc, rowsPerPage)}
	listAssets := rc.svc.Assets().ListAssets
	if rc.FormValue("show") == "late" {
		listAssets = rc.svc.Assets().SearchLateAssets
	}
	listing, err := listAssets(rc.ctx, store.AssetFilter{Search: rc.FormValue("q"), Page: page.Pager.Page})
	if err != nil {
		return err
	}
	page.Items = listing.Items
	page.Pager.Total = listing.Total
	if page.Lineage, err = renderLineage(rc, listing.Items); err != nil {
		return err
	}
	enableLiveUpdates(rc, "", "")
	return rc.render("assets", page)
}

func findAsset(rc *requestContext, uri string) (service.Asset, error) {
	listing, err := rc.svc.Assets().ListAssets(rc.ctx, store.AssetFilter{URI: uri, Limit: 1})
	if err != nil {
		return service.Asset{}, err
	}
	if uri == "" || len(listing.Items) == 0 {
		return service.Asset{}, newNotFoundError("no dag names the asset `%s`", uri)
	}
	return listing.Items[0], nil
}

// assetPage is the data of the page of an asset. Its list contains the events.
type assetPage struct {
	listPage[service.Event]
	Asset service.Asset
	// Map is set if the asset is partitioned, and Status may be set if it is not.
	Map    *partitionMap
	Status *service.PartitionStatus
	// Partition is the only partition whose events are listed, or "".
	Partition string
	// LateDagID is the dag of the asset's on_late hooks, or "".
	LateDagID string
	Rebuilds  store.Listing[service.Rebuild]
	Watchers  []service.Watcher
	Lineage   lineageDiagram
}

func serveAssetPage(rc *requestContext) (err error) {
	uri := rc.r.PathValue("asset")
	page := &assetPage{Pager: newPager(rc, rowsPerPage)}
	if page.Asset, err = findAsset(rc, uri); err != nil {
		return err
	}
	if err := page.loadStates(rc); err != nil {
		return err
	}
	if _, err := rc.svc.Dags().GetDag(rc.ctx, ir.FormatLateDagID(uri)); err == nil {
		page.LateDagID = ir.FormatLateDagID(uri)
	} else if !errors.Is(err, errcode.ErrNotFound) {
		return err
	}
	if page.Rebuilds, err = rc.svc.Assets().ListRebuilds(rc.ctx, store.RebuildFilter{URI: uri, Limit: maxAssetRebuilds}); err != nil {
		return err
	}
	if page.Watchers, err = rc.svc.Assets().ListWatchers(rc.ctx, store.WatcherFilter{URI: uri}); err != nil {
		return err
	}
	events, err := listEvents(rc, store.EventFilter{URI: uri, Partition: page.Partition, Page: page.Pager.Page})
	if err != nil {
		return err
	}
	page.Items = events.Items
	page.Pager.Total = events.Total
	if page.Lineage, err = renderLineage(rc, []service.Asset{page.Asset}); err != nil {
		return err
	}
	enableLiveUpdates(rc, "", "")
	return rc.render("asset", page)
}

// loadStates sets Map and Partition, or Status.
func (p *assetPage) loadStates(rc *requestContext) error {
	extent, err := rc.svc.Assets().FindPartitionExtent(rc.ctx, p.Asset)
	if err != nil {
		return err
	}
	if extent != nil {
		if p.Map, err = loadPartitionMap(rc, p.Asset, extent); err == nil && len(p.Map.Selected) == 1 {
			p.Partition = p.Map.Selected[0].Name
		}
		return err
	}
	if len(p.Asset.Producers) > maxStatusProducers {
		return nil
	}
	status, err := rc.svc.Assets().GetStatus(rc.ctx, p.Asset, service.StatusFilter{})
	if err == nil {
		p.Status = &status.Partitions[0]
	}
	return err
}

// FormatFreshness returns the asset's `freshness`, which must be set.
func (p *assetPage) FormatFreshness() string {
	return ir.Duration(p.Asset.Freshness.Seconds * float64(time.Second)).String()
}

func serveWatchersPage(rc *requestContext) error {
	watchers, err := rc.svc.Assets().ListWatchers(rc.ctx, store.WatcherFilter{})
	if state := rc.FormValue("state"); state != "" {
		watchers = slices.DeleteFunc(watchers, func(watcher service.Watcher) bool { return watcher.State != state })
	}
	enableLiveUpdates(rc, "", "")
	return renderSlice(rc, "watchers", watchers, err)
}

// listEvents returns the events that match filter, with enough of each output for the "events" template.
func listEvents(rc *requestContext, filter store.EventFilter) (store.Listing[service.Event], error) {
	filter.MaxOutputChars = 1000
	return rc.svc.Assets().ListEvents(rc.ctx, filter)
}
