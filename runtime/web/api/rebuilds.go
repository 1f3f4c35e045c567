package api

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func (a assetHandlers) addRebuildRoutes() {
	const itemPath = "/rebuilds/{rebuild_id}"
	a.addJSONRoute(newRoute("GET", "/assets/{asset_id}/partitions/states", "get_asset_partitions", auth.Read), a.listPartitions)
	a.addJSONRoute(newRoute("GET", "/rebuilds", "list_rebuilds", auth.Read), a.listRebuilds)
	a.addJSONRoute(newRoute("GET", itemPath, "get_rebuild", auth.Read), func(ctx context.Context, in *RebuildPath) (service.Rebuild, error) {
		return a.getRebuild(ctx, in.ID, nil)
	})
	a.addJSONRoute(newRoute("GET", itemPath+"/steps", "list_rebuild_steps", auth.Read), a.listRebuildSteps)
	a.addJSONRoute(newRoute("POST", "/rebuilds", "create_rebuild", auth.CreateRebuild),
		func(ctx context.Context, in *struct{ Body rebuildBody }) (service.Rebuild, error) {
			plan, err := a.planRebuild(ctx, &in.Body, false)
			return a.getRebuild(ctx, plan.ID, err)
		})
	a.addJSONRoute(newRoute("POST", "/rebuilds/dry_run", "create_rebuild_dry_run", auth.CreateRebuild),
		func(ctx context.Context, in *struct{ Body rebuildBody }) (request.RebuildPlan, error) {
			return a.planRebuild(ctx, &in.Body, true)
		})
	for _, verb := range []string{"pause", "unpause"} {
		a.addJSONRoute(newRoute("PUT", itemPath+"/"+verb, verb+"_rebuild", auth.PauseRebuild),
			func(ctx context.Context, in *RebuildPath) (service.Rebuild, error) {
				return a.getRebuild(ctx, in.ID, a.sendRequest(ctx, request.PauseRebuild{ID: in.ID, Paused: verb == "pause"}))
			})
	}
	a.addJSONRoute(newRoute("PUT", itemPath+"/cancel", "cancel_rebuild", auth.CancelRebuild),
		func(ctx context.Context, in *RebuildPath) (service.Rebuild, error) {
			return a.getRebuild(ctx, in.ID, a.sendRequest(ctx, request.CancelRebuild{ID: in.ID}))
		})
}

type partitionCollectionResponse struct {
	Partitions []service.PartitionStatus      `json:"partitions" doc:"The newest first."`
	Counts     map[service.PartitionState]int `json:"counts" doc:"The partitions of the whole range, by state."`
	Total
}

func (a assetHandlers) listPartitions(ctx context.Context, in *struct {
	Paging
	ID     int64    `path:"asset_id" minimum:"1"`
	From   string   `query:"from" doc:"A date or a time in the asset's timezone, or the name of a period."`
	To     string   `query:"to"`
	Keys   []string `query:"key,explode" maxItems:"1000"`
	States []string `query:"state,explode" enum:"present,missing,failed,stale"`
}) (partitionCollectionResponse, error) {
	asset, err := a.getAsset(ctx, in.ID)
	if err != nil {
		return partitionCollectionResponse{}, err
	}
	status, err := a.svc.Assets().GetStatus(ctx, asset, service.StatusFilter{
		From: in.From, To: in.To, Keys: in.Keys, Page: in.toPage(),
		States: mapSlice(in.States, func(state string) service.PartitionState { return service.PartitionState(state) }),
	})
	if err != nil {
		return partitionCollectionResponse{}, err
	}
	return partitionCollectionResponse{status.Partitions, status.Counts, Total{status.Total}}, nil
}

// RebuildPath contains the path parameter of a rebuild.
type RebuildPath struct {
	ID int64 `path:"rebuild_id" minimum:"1"`
}

type rebuildBody struct {
	AssetID       int64    `json:"asset_id" minimum:"1"`
	From          string   `json:"from,omitempty" doc:"A date or a time in the asset's timezone, or the name of a period."`
	To            string   `json:"to,omitempty"`
	Keys          []string `json:"keys,omitempty" maxItems:"1000"`
	Upstream      bool     `json:"upstream,omitempty"`
	Downstream    bool     `json:"downstream,omitempty"`
	MaxActiveRuns int      `json:"max_active_runs,omitempty" minimum:"1" default:"10"`
}

func (a assetHandlers) planRebuild(ctx context.Context, b *rebuildBody, isDryRun bool) (request.RebuildPlan, error) {
	asset, err := a.getAsset(ctx, b.AssetID)
	if err != nil {
		return request.RebuildPlan{}, err
	}
	return request.Do(ctx, a.svc, "", request.Rebuild{
		URI: asset.URI, From: b.From, To: b.To, Keys: b.Keys, Upstream: b.Upstream, Downstream: b.Downstream,
		MaxActiveRuns: b.MaxActiveRuns, DryRun: isDryRun,
	})
}

// getRebuild returns the rebuild id, or changeErr if the preceding change failed.
func (a assetHandlers) getRebuild(ctx context.Context, id int64, changeErr error) (service.Rebuild, error) {
	if changeErr != nil {
		return service.Rebuild{}, changeErr
	}
	return a.svc.Assets().GetRebuild(ctx, id)
}

type rebuildCollectionResponse struct {
	Rebuilds []service.Rebuild `json:"rebuilds" doc:"The newest first."`
	Total
}

func (a assetHandlers) listRebuilds(ctx context.Context, in *Paging) (rebuildCollectionResponse, error) {
	listing, err := a.svc.Assets().ListRebuilds(ctx, store.RebuildFilter{Page: in.toPage()})
	return rebuildCollectionResponse{append([]service.Rebuild{}, listing.Items...), Total{listing.Total}}, err
}

type rebuildStepCollectionResponse struct {
	Steps []store.RebuildStep `json:"steps" doc:"In lineage order."`
	Total
}

func (a assetHandlers) listRebuildSteps(ctx context.Context, in *struct {
	RebuildPath
	Paging
	State string `query:"state" enum:"pending,running,success,failed,upstream_failed,skipped,cancelled"`
}) (rebuildStepCollectionResponse, error) {
	listing, err := a.svc.Assets().ListRebuildSteps(ctx, store.StepFilter{Rebuild: in.ID, State: store.StepState(in.State), Page: in.toPage()})
	return rebuildStepCollectionResponse{append([]store.RebuildStep{}, listing.Items...), Total{listing.Total}}, err
}
