// Package logarchive moves the logs of finished runs to an object store, and reads them from there.
//
// The primary store keeps one manifest for each archived run, which records where its logs are. Any process can
// therefore read them without configuration, and a run that was never archived causes no request. A log is removed
// from the primary store only after its object and the manifest are written.
package logarchive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"dagc/runtime/logs"
	"dagc/stdlib/s3"
)

// Location is a key prefix in a bucket, and the name of its connection, which may be empty.
type Location struct {
	Prefix s3.URL `json:"prefix"`
	Conn   string `json:"conn,omitempty"`
}

// manifestEntry records that the logs that a run had at the end of Round are under Location.
type manifestEntry struct {
	Location
	Round int `json:"round"`
}

// deletionQueueKey is the log that holds the manifest entries of removed runs, until their objects are deleted.
var deletionQueueKey = getManifestKey("\x00deletions")

// getManifestKey returns the key of the log that holds the manifest of run, as JSON Lines. No task has its name.
func getManifestKey(run string) logs.Key {
	return logs.Key{Run: run, Task: "\x00archive", MapIndex: -1}
}

// Store is a logs.Store that writes to a primary store, and reads a log from the archive if it is not there.
type Store struct {
	logs.Store
	// connect returns a client for the connection called name, which the caller closes.
	connect func(ctx context.Context, name string) (*s3.Client, error)
	// mu serializes the changes to the manifests and the deletion queue.
	mu sync.Mutex
}

// New returns a Store over primary.
func New(primary logs.Store, connect func(ctx context.Context, connName string) (*s3.Client, error)) *Store {
	return &Store{Store: primary, connect: connect}
}

// Open implements logs.Store.
func (s *Store) Open(key logs.Key) (logs.Log, error) {
	primaryLog, err := s.Store.Open(key)
	if err != nil || primaryLog.Size() > 0 {
		return primaryLog, err
	}
	entries, err := s.readManifest(getManifestKey(key.Run))
	if err != nil {
		return logs.Log{}, errors.Join(err, primaryLog.Close())
	}
	for _, entry := range slices.Backward(entries) {
		archivedLog, err := s.openObject(entry.Conn, entry.getObject(key))
		if !errors.Is(err, errNotArchived) {
			return archivedLog, errors.Join(err, primaryLog.Close())
		}
	}
	return primaryLog, nil
}

// RemoveRun implements logs.Store. It makes no request: the run's objects are queued for DeleteRemovedRuns.
func (s *Store) RemoveRun(run string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, err := s.readManifest(getManifestKey(run))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := s.appendEntry(deletionQueueKey, entry); err != nil {
			return err
		}
	}
	return s.Store.RemoveRun(run)
}

func (l Location) getObject(key logs.Key) s3.URL {
	return s3.URL{Bucket: l.Prefix.Bucket, Key: l.Prefix.Key + key.FileName()}
}

func (s *Store) readManifest(key logs.Key) (entries []manifestEntry, err error) {
	manifest, err := s.Store.Open(key)
	if err != nil {
		return nil, err
	}
	defer manifest.Close()
	text, err := io.ReadAll(manifest)
	if err != nil {
		return nil, fmt.Errorf("cannot read the manifest of archived logs: %w", err)
	}
	for line := range bytes.Lines(text) {
		// A line that a crash truncated is skipped: the logs that it describes were not removed.
		var entry manifestEntry
		if json.Unmarshal(line, &entry) == nil {
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

func (s *Store) appendEntry(key logs.Key, entry manifestEntry) error {
	line, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	if err := logs.AppendText(s.Store, key, append([]byte("\n"), line...)); err != nil {
		return err
	}
	if dir, isDir := s.Store.(logs.Dir); isDir {
		return dir.Sync(key)
	}
	return nil
}
