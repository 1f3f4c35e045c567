package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
)

// The values of WatcherStatus.State.
const (
	// WatcherStarting is the state until the first poke has ended.
	WatcherStarting = "starting"
	WatcherWatching = "watching"
	WatcherFailing  = "failing"
	// WatcherPaused is never stored. It is reported while every dag of the watcher is paused.
	WatcherPaused = "paused"
)

// maxDigestsPerQuery bounds the arguments of one statement.
const maxDigestsPerQuery = 500

// Watcher is the watcher of an asset, as one dag that names the asset declares it.
type Watcher struct {
	// ID is the result of computeWatcherID.
	ID       string `json:"-"`
	URI      string `json:"uri"`
	Name     string `json:"name"`
	DagID    string `json:"dag_id"`
	IsPaused bool   `json:"-"`
	// Version is the hash of the dag.
	Version string `json:"-"`
	WatcherStatus
}

// WatcherStatus is the stored outcome of a watcher's pokes. All dags of the watcher share it.
type WatcherStatus struct {
	State string `json:"state"`
	// Since is when State last changed.
	Since time.Time `json:"since,omitzero"`
	// Message is the error of a failing watcher, or what another waits for. LogTail is the end of that poke's log.
	Message string `json:"message,omitempty"`
	LogTail string `json:"log_tail,omitempty"`
	// LastEventTime is zero until the watcher has posted an event.
	LastEventTime time.Time `json:"last_event_at,omitzero"`
	// LastDigest identifies the latest result that was not a list. It may be empty.
	LastDigest string `json:"-"`
}

// computeWatcherID returns the key of the watcher name of the asset uri.
func computeWatcherID(uri, name string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(uri+"\x00"+name)))[:32]
}

// SetWatchers replaces the watchers of dag with those of assets. Their statuses and results remain, so a watcher that is
// removed and restored posts nothing twice.
func (tx *Tx) SetWatchers(dag string, assets []*ir.Asset) error {
	if _, err := tx.exec(`DELETE FROM dag_watchers WHERE dag_id = ?`, dag); err != nil {
		return err
	}
	for _, asset := range assets {
		for _, task := range asset.Watchers {
			_, err := tx.exec(`INSERT INTO dag_watchers (dag_id, watcher_id, uri, name) VALUES (?, ?, ?, ?)`,
				dag, computeWatcherID(asset.URI, task.ID), asset.URI, task.ID)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// WatcherFilter selects watchers. A zero field matches all.
type WatcherFilter struct {
	URI, DagID string
	// IsFailing matches the failing watchers of unpaused dags.
	IsFailing bool
}

// ListWatchers returns one item for each watcher of each dag that is not stale, by URI, name and dag.
func (q Queries) ListWatchers(ctx context.Context, f WatcherFilter) ([]Watcher, error) {
	var c whereBuilder
	c.addIf(true, "NOT d.stale")
	c.addIf(f.IsFailing, "NOT d.paused AND s.state = ?", WatcherFailing)
	c.addIf(f.URI != "", "w.uri = ?", f.URI)
	c.addIf(f.DagID != "", "w.dag_id = ?", f.DagID)
	return q.queryAll(ctx, func(w *Watcher) []any {
		return []any{
			&w.ID, &w.URI, &w.Name, &w.DagID, &w.IsPaused, &w.Version,
			&w.State, unixMicros{&w.Since}, &w.Message, &w.LogTail, unixMicros{&w.LastEventTime}, &w.LastDigest,
		}
	}, `SELECT w.watcher_id, w.uri, w.name, w.dag_id, d.paused, d.version, COALESCE(s.state, '`+WatcherStarting+`'), s.changed_at,
			COALESCE(s.message, ''), COALESCE(s.log_tail, ''), s.last_event_at, COALESCE(s.last_digest, '')
		FROM dag_watchers w JOIN dags d ON d.dag_id = w.dag_id LEFT JOIN watcher_statuses s ON s.watcher_id = w.watcher_id`+
		c.buildClause()+` ORDER BY w.uri, w.name, w.dag_id`, c.args...)
}

// PutWatcherStatus records the status of the watcher id.
func (tx *Tx) PutWatcherStatus(id string, s *WatcherStatus) error {
	if _, err := tx.exec(`DELETE FROM watcher_statuses WHERE watcher_id = ?`, id); err != nil {
		return err
	}
	_, err := tx.exec(`INSERT INTO watcher_statuses (watcher_id, state, changed_at, message, log_tail, last_event_at, last_digest)
		VALUES (?, ?, ?, ?, ?, ?, ?)`,
		id, s.State, unixMicros{&s.Since}, toStorableText(s.Message), toStorableText(s.LogTail), unixMicros{&s.LastEventTime}, s.LastDigest)
	return err
}

// toStorableText replaces the NUL bytes and invalid UTF-8 that a process may print, which a text column rejects.
func toStorableText(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// FindWatcherResults returns the set of those digests that AddWatcherResults has recorded for the watcher id.
func (q Queries) FindWatcherResults(ctx context.Context, id string, digests []string) (map[string]bool, error) {
	isRecorded := map[string]bool{}
	for chunk := range slices.Chunk(digests, maxDigestsPerQuery) {
		// Padding to a power of two keeps the number of distinct prepared statements small.
		for chunk = slices.Clip(chunk); len(chunk)&(len(chunk)-1) != 0; {
			chunk = append(chunk, chunk[0])
		}
		var c whereBuilder
		c.addIf(true, "watcher_id = ?", id)
		c.addIn("digest", chunk)
		recorded, err := q.queryAll(ctx, singleColumn[string], `SELECT digest FROM watcher_results`+c.buildClause(), c.args...)
		if err != nil {
			return nil, err
		}
		for _, digest := range recorded {
			isRecorded[digest] = true
		}
	}
	return isRecorded, nil
}

// AddWatcherResults records that the watcher id has posted the results that have digests. They must be new.
func (tx *Tx) AddWatcherResults(id string, digests []string) error {
	return tx.insertAll(`INSERT INTO watcher_results (watcher_id, digest)`, "", digests, func(args []any, digest *string) []any {
		return append(args, id, *digest)
	})
}
