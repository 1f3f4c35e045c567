package controller

import (
	"context"
	"slices"

	"dagc/runtime/store"
)

// maxCachedDags bounds a dagCache.
const maxCachedDags = 4 * stepBatchSize

// dagCache contains the records that every run of a dag reads, to be created and to start.
//
// Only the controller changes them: in a request, after which Controller.Apply clears the cache; in runCreator; and
// when a backfill completes. So a request may read the cache only before its own changes. Its methods return copies.
type dagCache struct {
	store *store.Store
	dags  map[string]store.Dag
	// liveVersions contains the live version of each dag, by dag id.
	liveVersions map[string]store.VersionInfo
	// openBackfills contains every unfinished backfill, by dag id. It is nil until it is loaded.
	openBackfills map[string]store.Backfill
}

func newDagCache(db *store.Store) *dagCache {
	return &dagCache{store: db, dags: map[string]store.Dag{}, liveVersions: map[string]store.VersionInfo{}}
}

func (c *dagCache) clear() {
	clear(c.dags)
	clear(c.liveVersions)
	c.openBackfills = nil
}

// reserve makes the cache able to take count more dags.
func (c *dagCache) reserve(count int) {
	if len(c.dags)+count > maxCachedDags {
		clear(c.dags)
		clear(c.liveVersions)
	}
}

// putDag must follow each commit of dag outside a request.
func (c *dagCache) putDag(dag *store.Dag) { c.dags[dag.ID] = *dag }

// getDag is store.Queries.GetDag. Only the store can apply a scope.
func (c *dagCache) getDag(ctx context.Context, id string) (*store.Dag, error) {
	if dag, isCached := c.dags[id]; isCached && !store.HasScope(ctx) {
		return &dag, nil
	}
	dag, err := c.store.GetDag(ctx, id)
	if err == nil {
		c.reserve(1)
		c.putDag(dag)
	}
	return dag, err
}

// getDags returns the records of those of ids that exist, in that order, with at most one query.
func (c *dagCache) getDags(ctx context.Context, ids []string) (dags []*store.Dag, err error) {
	c.reserve(len(ids))
	missingIDs := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return c.dags[id].ID != "" })
	records, err := c.store.GetDags(ctx, missingIDs)
	for _, dag := range records {
		c.dags[dag.ID] = dag
	}
	for _, id := range ids {
		if dag, exists := c.dags[id]; exists {
			dags = append(dags, &dag)
		}
	}
	return dags, err
}

// getLiveVersion describes dag.Version.
func (c *dagCache) getLiveVersion(ctx context.Context, dag *store.Dag) (store.VersionInfo, error) {
	if _, isCached := c.liveVersions[dag.ID]; !isCached {
		versions, err := c.store.ListVersions(ctx, dag.ID)
		if err != nil {
			return store.VersionInfo{}, err
		}
		for _, version := range versions {
			if version.Hash == dag.Version {
				c.liveVersions[dag.ID] = version
			}
		}
	}
	return c.liveVersions[dag.ID], nil
}

// findOpenBackfill returns a dag's unfinished backfill, or nil.
func (c *dagCache) findOpenBackfill(ctx context.Context, dagID string) (*store.Backfill, error) {
	if c.openBackfills == nil {
		// The sender of a request may see only some dags.
		open, err := c.store.ListBackfills(store.WithScope(ctx, nil), store.BackfillFilter{Unfinished: true})
		if err != nil {
			return nil, err
		}
		c.openBackfills = map[string]store.Backfill{}
		for _, backfill := range open.Items {
			c.openBackfills[backfill.DagID] = backfill
		}
	}
	if backfill, isOpen := c.openBackfills[dagID]; isOpen {
		return &backfill, nil
	}
	return nil, nil //nolint:nilnil // Most dags have no backfill.
}
