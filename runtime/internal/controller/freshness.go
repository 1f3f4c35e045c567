package controller

import (
	"context"
	"time"

	"dagc/runtime/store"
	"dagc/spec/ir"
)

// planLateRun adds the run that executes the `on_late` hooks of an asset, if the asset is late and the dag has had no
// run since the asset's latest event. It sets the dag's Due to the next check.
//
// Events do not queue the dag for planning. An event that follows a check cannot make the asset late within one
// freshness of that check, so no check needs to be earlier.
func (p *dagPlanner) planLateRun(ctx context.Context, uri string) error {
	p.dag.Due = time.Time{}
	limits, err := p.cfg.Store.ListFreshness(ctx, uri)
	if err != nil || len(limits) == 0 {
		return err
	}
	freshness := limits[0]
	p.dag.Due = p.planTime.Add(freshness.Limit)
	if !freshness.IsLate(p.planTime) {
		p.dag.Due = getEarliest(p.dag.Due, freshness.GetLateTime())
		return nil
	}
	if isNotified, err := p.cfg.Store.IsLateNotified(ctx, p.dag.ID, uri, freshness.LastEvent); err != nil || isNotified {
		return err
	}
	if err := p.initTemplate(ctx); err != nil {
		return err
	}
	dates, err := p.findDatesForNow(ctx, p.version, p.planTime)
	p.cfg.Log.Warn("asset is late", "asset", uri, "since", freshness.GetLateTime())
	p.addRun(store.AssetRun, dates)
	p.writes.add(func(tx *store.Tx) error { return tx.SetLateNotified(p.dag.ID, uri, freshness.LastEvent) })
	return err
}

// listFreshnessLimits returns the `freshness` of each asset of dag that has one, by URI.
func listFreshnessLimits(dag *ir.Dag) map[string]time.Duration {
	limits := map[string]time.Duration{}
	for _, asset := range dag.Assets {
		if asset.Freshness > 0 {
			limits[asset.URI] = asset.Freshness.Std()
		}
	}
	if late := dag.Schedule.Late; late != nil {
		limits[late.URI] = late.Freshness.Std()
	}
	return limits
}
