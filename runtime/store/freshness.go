package store

import (
	"cmp"
	"context"
	"time"
)

// Freshness is the `freshness` of an asset, with what determines whether the asset is late.
type Freshness struct {
	URI   string
	Limit time.Duration
	// Declared is when a dag first declared a freshness for the asset.
	Declared time.Time
	// LastEvent and Updated are the id and the time of the asset's latest event. They are zero if it has none.
	LastEvent int64
	Updated   time.Time
}

// GetLateTime returns the time from which the asset is late unless it gets another event.
func (f *Freshness) GetLateTime() time.Time { return cmp.Or(f.Updated, f.Declared).Add(f.Limit) }

// IsLate reports whether the asset is late at now.
func (f *Freshness) IsLate(now time.Time) bool { return !now.Before(f.GetLateTime()) }

// SetFreshness replaces the limits that dag declares, by URI. A URI that it already had keeps its declaration time
// and its notified event.
func (tx *Tx) SetFreshness(ctx context.Context, dag string, limits map[string]time.Duration, now time.Time) error {
	storedURIs, err := tx.queryAll(ctx, singleColumn[string], `SELECT uri FROM asset_freshness WHERE dag_id = ?`, dag)
	if err != nil {
		return err
	}
	for _, uri := range storedURIs {
		if limits[uri] != 0 {
			continue
		}
		if _, err := tx.exec(`DELETE FROM asset_freshness WHERE dag_id = ? AND uri = ?`, dag, uri); err != nil {
			return err
		}
	}
	for uri, limit := range limits {
		if err := tx.addAsset(uri, now); err != nil {
			return err
		}
		_, err := tx.exec(`INSERT INTO asset_freshness (dag_id, uri, freshness, declared_at, notified_event) VALUES (?, ?, ?, ?, -1)
			ON CONFLICT (dag_id, uri) DO UPDATE SET freshness = excluded.freshness`, dag, uri, int64(limit), now.UnixMicro())
		if err != nil {
			return err
		}
	}
	return nil
}

// ListFreshness returns the freshness of each of uris that has one, by URI, or of all assets if uris is empty. If dags
// declare different limits for an asset, the least applies.
func (q Queries) ListFreshness(ctx context.Context, uris ...string) ([]Freshness, error) {
	var c whereBuilder
	c.addIf(true, "NOT d.stale")
	c.addIn("f.uri", uris)
	return q.queryAll(ctx, func(f *Freshness) []any {
		return []any{&f.URI, &f.Limit, unixMicros{&f.Declared}, &f.LastEvent, unixMicros{&f.Updated}}
	}, `SELECT limits.uri, limits.freshness, limits.declared_at, COALESCE(e.id, 0), e.created_at FROM (
			SELECT f.uri, MIN(f.freshness) AS freshness, MIN(f.declared_at) AS declared_at
			FROM asset_freshness f JOIN dags d ON d.dag_id = f.dag_id`+c.buildClause()+` GROUP BY f.uri) limits
		LEFT JOIN asset_events e ON e.id = (SELECT MAX(latest.id) FROM asset_events latest WHERE latest.uri = limits.uri)
		ORDER BY limits.uri`, c.args...)
}

// IsLateNotified reports whether dag already has a run for the lateness of uri that followed the event lastEvent.
func (q Queries) IsLateNotified(ctx context.Context, dag, uri string, lastEvent int64) (bool, error) {
	var c whereBuilder
	c.addIf(true, "dag_id = ? AND uri = ? AND notified_event = ?", dag, uri, lastEvent)
	count, err := q.countRows(ctx, "asset_freshness", c)
	return count > 0, err
}

// SetLateNotified makes IsLateNotified true for its arguments.
func (tx *Tx) SetLateNotified(dag, uri string, lastEvent int64) error {
	_, err := tx.exec(`UPDATE asset_freshness SET notified_event = ? WHERE dag_id = ? AND uri = ?`, lastEvent, dag, uri)
	return err
}

// latestEventsWithFreshness selects the ids of the events that determine whether an asset is late.
const latestEventsWithFreshness = `SELECT MAX(e.id) FROM asset_events e WHERE e.uri IN (SELECT uri FROM asset_freshness) GROUP BY e.uri`
