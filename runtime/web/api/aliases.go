package api

import (
	"context"
	"slices"
	"strings"

	"dagc/runtime/auth"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

func (a assetHandlers) addAliasRoutes() {
	a.addFilteredRoute(newRoute("GET", "/assets/aliases", "get_asset_aliases", auth.Read), a.listAliases, matchPatterns("name", "name"))
	a.addJSONRoute(newRoute("GET", "/assets/aliases/{asset_alias_id}", "get_asset_alias", auth.Read), a.getAlias)
}

type aliasResponse struct {
	ID    int64  `json:"id"`
	Name  string `json:"name"`
	Group string `json:"group"`
}

type aliasCollectionResponse struct {
	Aliases []aliasResponse `json:"asset_aliases"`
	Total
}

func describeAlias(alias store.Asset) aliasResponse {
	return aliasResponse{ID: alias.ID, Name: strings.TrimPrefix(alias.URI, ir.AliasScheme), Group: assetGroup}
}

// findAliases returns the aliases that match filter, by name.
func (a assetHandlers) findAliases(ctx context.Context, filter store.AssetFilter) ([]aliasResponse, error) {
	filter.Search = ir.AliasScheme
	listing, err := a.svc.Assets().ListAssets(ctx, filter)
	aliases := slices.DeleteFunc(listing.Items, func(asset service.Asset) bool { return !ir.IsAlias(asset.URI) })
	return mapSlice(aliases, func(alias service.Asset) aliasResponse { return describeAlias(alias.Asset) }), err
}

func (a assetHandlers) listAliases(ctx context.Context, in *Listing, conditions store.Conditions) (aliasCollectionResponse, error) {
	aliases, err := a.findAliases(ctx, store.AssetFilter{})
	if err != nil {
		return aliasCollectionResponse{}, err
	}
	getName := func(alias aliasResponse) string { return alias.Name }
	page, total, err := sortAndPaginate(filterByName(aliases, conditions, getName), *in, comparisons[aliasResponse]{
		"id": compareBy(func(alias aliasResponse) int64 { return alias.ID }), "name": compareBy(getName),
	})
	return aliasCollectionResponse{page, total}, err
}

func (a assetHandlers) getAlias(ctx context.Context, in *struct {
	ID int64 `path:"asset_alias_id" minimum:"1"`
}) (aliasResponse, error) {
	aliases, err := a.findAliases(ctx, store.AssetFilter{ID: in.ID})
	return getSingleItem(store.Listing[aliasResponse]{Items: aliases, Total: len(aliases)}, err, "asset alias", in.ID)
}
