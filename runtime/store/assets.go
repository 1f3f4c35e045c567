package store

import (
	"context"
	"time"

	"dagc/spec/ir"
)

// AssetLink associates a dag with an asset.
type AssetLink struct {
	URI   string `json:"uri"`
	DagID string `json:"dag_id"`
	// Task is the task that updates the asset. It is empty if the dag is scheduled on it.
	Task string `json:"task_id,omitempty"`
	// Partitioning is the asset's, as the dag declares it. Only SetAssetLinks uses it.
	Partitioning *ir.Partitioning `json:"-"`
}

// SetAssetLinks replaces the links of dag, and deletes the pending deliveries of assets that it is no longer
// scheduled on.
func (tx *Tx) SetAssetLinks(dag string, links []AssetLink, now time.Time) error {
	if _, err := tx.exec(`DELETE FROM asset_links WHERE dag_id = ?`, dag); err != nil {
		return err
	}
	for _, link := range links {
		if err := tx.addAsset(link.URI, now); err != nil {
			return err
		}
		if _, err := tx.exec(`INSERT INTO asset_links (dag_id, task, uri, partitioning) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING`,
			dag, link.Task, link.URI, asJSON(&link.Partitioning)); err != nil {
			return err
		}
	}
	_, err := tx.exec(`DELETE FROM deliveries WHERE run IS NULL AND dag_id = ?
		AND uri NOT IN (SELECT uri FROM asset_links WHERE dag_id = ? AND task = '')`, dag, dag)
	return err
}

// addAsset records the asset uri, unless it exists.
func (tx *Tx) addAsset(uri string, now time.Time) error {
	_, err := tx.exec(`INSERT INTO assets (uri, created_at) VALUES (?, ?) ON CONFLICT DO NOTHING`, uri, unixMicros{&now})
	return err
}

// ListAssetLinks returns the links between uris and the dags that are not stale.
func (q Queries) ListAssetLinks(ctx context.Context, uris ...string) ([]AssetLink, error) {
	return q.queryAssetLinks(ctx, "l.uri", uris)
}

// ListDagLinks returns the links of some dags, unless they are stale.
func (q Queries) ListDagLinks(ctx context.Context, dags ...string) ([]AssetLink, error) {
	return q.queryAssetLinks(ctx, "l.dag_id", dags)
}

func (q Queries) queryAssetLinks(ctx context.Context, column string, values []string) ([]AssetLink, error) {
	if len(values) == 0 {
		return nil, nil
	}
	var c whereBuilder
	c.addIf(true, "NOT d.stale")
	c.addIn(column, values)
	return q.queryAll(ctx, func(l *AssetLink) []any { return []any{&l.URI, &l.DagID, &l.Task} },
		`SELECT l.uri, l.dag_id, l.task FROM asset_links l JOIN dags d ON d.dag_id = l.dag_id`+c.buildClause()+` ORDER BY l.uri, l.dag_id, l.task`, c.args...)
}

// Asset is an asset that a dag references or once referenced.
type Asset struct {
	ID      int64     `json:"id"`
	URI     string    `json:"uri"`
	Created time.Time `json:"created_at"`
	// Updated is the time of its latest event, or zero.
	Updated time.Time `json:"updated_at,omitzero"`
}

// AssetFilter selects assets. A zero field matches all.
type AssetFilter struct {
	ID  int64
	URI string
	// Search matches a part of the URI, case-insensitively.
	Search string
	// DagIDs matches the assets that any of these dags updates or is scheduled on.
	DagIDs []string
	// Pattern is Search with the wildcards % and _.
	Pattern string
	// Active matches the assets that a dag in the served directory still references.
	Active bool
	// Conditions are on uri.
	Conditions Conditions
	// Order is by id, uri or created_at.
	Order Order
	Page
}

// ListAssets returns the assets that match, by URI.
func (q Queries) ListAssets(ctx context.Context, f AssetFilter) (Listing[Asset], error) {
	order, err := f.Order.buildOrderClause("uri", "id", "uri", "created_at")
	if err != nil {
		return Listing[Asset]{}, err
	}
	var c whereBuilder
	c.addLike(f.Pattern, "uri")
	c.addConditions(f.Conditions, fieldSet{"uri": "uri"})
	c.addIf(f.Active, `(EXISTS (SELECT 1 FROM asset_links l JOIN dags d ON d.dag_id = l.dag_id WHERE l.uri = assets.uri AND NOT d.stale)
		OR EXISTS (SELECT 1 FROM asset_freshness f JOIN dags d ON d.dag_id = f.dag_id WHERE f.uri = assets.uri AND NOT d.stale))`)
	c.addIf(f.ID != 0, "id = ?", f.ID)
	c.addIf(f.URI != "", "uri = ?", f.URI)
	c.addContains(f.Search, "uri")
	if len(f.DagIDs) > 0 {
		c.addIf(true, "uri IN (SELECT uri FROM asset_links WHERE dag_id IN "+formatPlaceholders(len(f.DagIDs))+")", toAnySlice(f.DagIDs)...)
	}
	return q.queryListing(ctx, func(a *Asset) []any { return []any{&a.ID, &a.URI, unixMicros{&a.Created}, unixMicros{&a.Updated}} },
		`id, uri, created_at, (SELECT e.created_at FROM asset_events e WHERE e.uri = assets.uri ORDER BY e.id DESC LIMIT 1)`,
		"assets", c, order, f.Page)
}
