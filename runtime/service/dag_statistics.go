package service

import (
	"context"
	"maps"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

// CountRunsByState counts the runs that match f, by dag and state.
func (q DagQueries) CountRunsByState(ctx context.Context, f store.RunFilter) ([]store.RunCount, error) {
	return q.svc.store.CountRunsByState(ctx, f)
}

// CountDagsByFile returns the files that declare dags.
func (q DagQueries) CountDagsByFile(ctx context.Context) ([]store.DagFile, error) {
	return q.svc.store.CountDagsByFile(ctx)
}

// ListRunVersions returns the hashes of the versions of the runs that match f.
func (q DagQueries) ListRunVersions(ctx context.Context, f store.RunFilter) ([]string, error) {
	return q.svc.store.ListRunVersions(ctx, f)
}

// SearchVersions returns the versions that match f.
func (q DagQueries) SearchVersions(ctx context.Context, f store.VersionFilter) (store.Listing[store.DagVersion], error) {
	return q.svc.store.SearchVersions(ctx, f)
}

// ListTaskPools returns, by version hash, the pools that the version's tasks name.
func (q DagQueries) ListTaskPools(ctx context.Context, hashes []string) (map[string][]string, error) {
	return q.svc.store.ListTaskPools(ctx, hashes)
}

// SetFavorite adds the dag id to the favorites of the actor in ctx, or removes it.
func (q DagQueries) SetFavorite(ctx context.Context, id string, isFavorite bool) error {
	if _, err := q.GetDag(ctx, id); err != nil {
		return err
	}
	return q.svc.store.Write(ctx, func(tx *store.Tx) error {
		return tx.SetFavorite(auth.ActorFromContext(ctx).Name, id, isFavorite)
	})
}

// ListMissingPools returns those of names that are not pools. The names must come from dags that the actor can read.
func (q DagQueries) ListMissingPools(ctx context.Context, names map[string]bool) (map[string]bool, error) {
	pools, err := q.svc.store.ListPools(store.WithScope(ctx, nil)) // A team's dag may use a pool that no team owns.
	missing := maps.Clone(names)
	for _, pool := range pools {
		delete(missing, pool.Name)
	}
	return missing, err
}

// ListQueuedAssets returns, for each dag, the assets that have an event which none of its runs has consumed.
func (q AssetQueries) ListQueuedAssets(ctx context.Context, f store.QueueFilter) ([]store.QueuedAsset, error) {
	return q.svc.store.ListQueuedAssets(ctx, f)
}
