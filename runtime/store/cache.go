package store

import (
	"context"
	"errors"
	"time"

	"dagc/runtime/errcode"
)

// CacheScope identifies a task across runs.
type CacheScope struct{ Origin, DagID, Task string }

// CacheEntry is a successful result that a later try may reuse.
type CacheEntry struct {
	Key    string
	RunID  string
	At     time.Time
	Choice []string
	Halt   bool
	Output Payload
}

// PutCache stores an entry, and drops those of its scope that are older than expiry.
func (tx *Tx) PutCache(s CacheScope, e *CacheEntry, expiry time.Time) error {
	if _, err := tx.exec(`DELETE FROM cache WHERE origin = ? AND dag_id = ? AND task = ? AND created_at < ?`,
		s.Origin, s.DagID, s.Task, unixMicros{&expiry}); err != nil {
		return err
	}
	_, err := tx.exec(`INSERT INTO cache (origin, dag_id, task, cache_key, run_id, created_at, choice, halt, output, sealed_output)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (origin, dag_id, task, cache_key) DO UPDATE SET run_id = excluded.run_id, created_at = excluded.created_at,
			choice = excluded.choice, halt = excluded.halt, output = excluded.output, sealed_output = excluded.sealed_output`,
		s.Origin, s.DagID, s.Task, e.Key, e.RunID, unixMicros{&e.At}, asJSON(&e.Choice), e.Halt, jsonText{&e.Output.Masked}, toNullableBlob(e.Output.Sealed))
	return err
}

// GetCacheEntry returns the entry with this key. If there is none it returns the
// scope's latest, without its output, or else ErrNotFound.
func (q Queries) GetCacheEntry(ctx context.Context, s CacheScope, key string) (*CacheEntry, error) {
	fields := func(e *CacheEntry) []any {
		return append([]any{&e.Key, &e.RunID, unixMicros{&e.At}, asJSON(&e.Choice), &e.Halt}, e.Output.fields()...)
	}
	const columns, scope = `SELECT cache_key, run_id, created_at, choice, halt, `, ` FROM cache WHERE origin = ? AND dag_id = ? AND task = ?`
	entry, err := q.queryOne(ctx, fields, columns+`output, sealed_output`+scope+` AND cache_key = ?`, s.Origin, s.DagID, s.Task, key)
	if errors.Is(err, errcode.ErrNotFound) {
		return q.queryOne(ctx, fields, columns+`NULL, NULL`+scope+` ORDER BY created_at DESC LIMIT 1`, s.Origin, s.DagID, s.Task)
	}
	return entry, err
}
