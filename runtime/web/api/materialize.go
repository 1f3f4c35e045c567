package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"dagc/runtime/store"
)

// materializeAsset triggers the only dag that updates an asset.
func (a assetHandlers) materializeAsset(ctx context.Context, in *struct {
	AssetPath
	Body *triggerBody
}) (dagRunResponse, error) {
	asset, err := a.getAsset(ctx, in.AssetID)
	if err != nil {
		return dagRunResponse{}, err
	}
	switch dagIDs := slices.Compact(mapSlice(asset.Producers, func(link store.AssetLink) string { return link.DagID })); len(dagIDs) {
	case 0:
		return dagRunResponse{}, newProblem(http.StatusNotFound, "no dag updates the asset %s", asset.URI)
	case 1:
		return runHandlers(a).triggerRun(ctx, dagIDs[0], cmp.Or(in.Body, &triggerBody{}))
	default:
		return dagRunResponse{}, newProblem(http.StatusConflict, "several dags update the asset %s; trigger one of %s", asset.URI, strings.Join(dagIDs, ", "))
	}
}
