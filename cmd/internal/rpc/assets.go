package rpc

import (
	"context"

	"dagc/runtime/service"
)

// The queries on assets. Each calls the service's method of the same name.
var (
	ListAssets        = defineMethod("ListAssets", (*service.Service).Assets, service.AssetQueries.ListAssets)
	FindAsset         = defineMethod("FindAsset", (*service.Service).Assets, service.AssetQueries.FindAsset)
	ListEvents        = defineMethod("ListEvents", (*service.Service).Assets, service.AssetQueries.ListEvents)
	GetEventOutput    = defineMethod("GetEventOutput", (*service.Service).Assets, service.AssetQueries.GetEventOutput)
	ListDagPartitions = defineMethod("ListDagPartitions", (*service.Service).Assets, service.AssetQueries.ListDagPartitions)
	ListWatchers      = defineMethod("ListWatchers", (*service.Service).Assets, service.AssetQueries.ListWatchers)
	ListRebuilds      = defineMethod("ListRebuilds", (*service.Service).Assets, service.AssetQueries.ListRebuilds)
	GetRebuild        = defineMethod("GetRebuild", (*service.Service).Assets, service.AssetQueries.GetRebuild)
	ListRebuildSteps  = defineMethod("ListRebuildSteps", (*service.Service).Assets, service.AssetQueries.ListRebuildSteps)
)

// StatusQuery selects partitions of the asset that FindAsset returns for AssetName.
type StatusQuery struct {
	AssetName string
	Filter    service.StatusFilter
}

// GetAssetStatus returns the states of an asset's partitions.
var GetAssetStatus = defineProcedure("GetAssetStatus", func(ctx context.Context, svc *service.Service, in StatusQuery) (*service.AssetStatus, error) {
	asset, err := svc.Assets().FindAsset(ctx, in.AssetName)
	if err != nil {
		return nil, err
	}
	return svc.Assets().GetStatus(ctx, asset, in.Filter)
})
