package store

import "context"

// AddAliasEvent records that event, an event of an asset alias, stands for an update of the asset uri.
func (tx *Tx) AddAliasEvent(event int64, uri string) error {
	_, err := tx.exec(`INSERT INTO alias_events (event, uri) VALUES (?, ?)`, event, uri)
	return err
}

// GetResolvedURI returns the asset that event, an event of an alias, stands for. It is empty if there is none.
func (q Queries) GetResolvedURI(ctx context.Context, event int64) (string, error) {
	uris, err := q.queryAll(ctx, singleColumn[string], `SELECT uri FROM alias_events WHERE event = ?`, event)
	if len(uris) == 0 {
		return "", err
	}
	return uris[0], err
}

// ListAssetAliases returns the aliases through which the asset uri has been updated, by URI, without their Updated.
func (q Queries) ListAssetAliases(ctx context.Context, uri string) ([]Asset, error) {
	return q.queryAll(ctx, func(a *Asset) []any { return []any{&a.ID, &a.URI, unixMicros{&a.Created}} },
		`SELECT DISTINCT s.id, s.uri, s.created_at FROM alias_events a JOIN asset_events e ON e.id = a.event JOIN assets s ON s.uri = e.uri
		WHERE a.uri = ? ORDER BY s.uri`, uri)
}
