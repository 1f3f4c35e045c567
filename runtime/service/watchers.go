package service

import (
	"context"
	"fmt"
	"strings"
	"time"

	"dagc/runtime/store"
)

// Watcher is the watcher of an asset, with the dags that name that asset and declare it.
type Watcher struct {
	URI    string   `json:"uri"`
	Name   string   `json:"name"`
	DagIDs []string `json:"dag_ids"`
	store.WatcherStatus
}

// ListWatchers returns the watchers that match, by URI and name.
func (q AssetQueries) ListWatchers(ctx context.Context, f store.WatcherFilter) ([]Watcher, error) {
	records, err := q.svc.store.ListWatchers(ctx, f)
	watchers := []Watcher{}
	for i, record := range records {
		if i == 0 || records[i-1].ID != record.ID {
			status := store.WatcherStatus{State: store.WatcherPaused, LastEventTime: record.LastEventTime}
			watchers = append(watchers, Watcher{URI: record.URI, Name: record.Name, WatcherStatus: status})
		}
		watcher := &watchers[len(watchers)-1]
		watcher.DagIDs = append(watcher.DagIDs, record.DagID)
		if !record.IsPaused {
			watcher.WatcherStatus = record.WatcherStatus
		}
	}
	return watchers, err
}

// Explain returns a sentence on the state of w, followed by the end of its log if it is failing.
func (w *Watcher) Explain() string {
	text := fmt.Sprintf("the watcher %s of %s is %s", w.Name, w.URI, w.State)
	if w.State == store.WatcherFailing {
		text += " since " + w.Since.Format(time.RFC3339)
	}
	if w.Message != "" {
		text += ": " + w.Message
	}
	if w.State == store.WatcherFailing && w.LogTail != "" {
		text += "\n  " + strings.ReplaceAll(strings.TrimSpace(w.LogTail), "\n", "\n  ")
	}
	return text
}
