package store

import (
	"context"
	"time"

	"dagc/runtime/engine"
)

// The state of an instance is in the table xcoms, under a kind that no try deletes and no listing returns.
const (
	isInstanceRow   = ` run = ? AND task = ? AND map_index = ?`
	isInstanceState = isInstanceRow + ` AND kind = 'state'`
)

// GetTaskState returns the encrypted value of name in the state of the instance key, or nil. It ignores a value
// that a try before firstTry wrote.
func (q Queries) GetTaskState(ctx context.Context, run int64, key engine.Key, name string, firstTry int) ([]byte, error) {
	rows, err := q.queryAll(ctx, func(sealed *[]byte) []any { return []any{sealed} },
		`SELECT sealed_content FROM xcoms WHERE`+isInstanceState+` AND name = ? AND try >= ?`, run, key.Task, key.Index, name, firstTry)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}

// PutTaskState sets name in the state of the instance of attempt to the encrypted value sealed.
func (tx *Tx) PutTaskState(run int64, attempt engine.Attempt, name string, sealed []byte, now time.Time) error {
	_, err := tx.exec(`INSERT INTO xcoms (run, task, map_index, kind, name, try, created_at, content, sealed_content)
		VALUES (?, ?, ?, 'state', ?, ?, ?, 'null', ?) ON CONFLICT (run, task, map_index, kind, name) DO UPDATE SET
			try = excluded.try, created_at = excluded.created_at, sealed_content = excluded.sealed_content`,
		run, attempt.Task, attempt.Index, name, attempt.Try, unixMicros{&now}, sealed)
	return err
}

// DeleteTaskState deletes name from the state of the instance key.
func (tx *Tx) DeleteTaskState(run int64, key engine.Key, name string) error {
	_, err := tx.exec(`DELETE FROM xcoms WHERE`+isInstanceState+` AND name = ?`, run, key.Task, key.Index, name)
	return err
}

// ClearTaskState deletes the whole state of the instance key.
func (tx *Tx) ClearTaskState(run int64, key engine.Key) error {
	_, err := tx.exec(`DELETE FROM xcoms WHERE`+isInstanceState, run, key.Task, key.Index)
	return err
}

// TaskStateRow is one name in the state of an instance, with its encrypted value.
type TaskStateRow struct {
	Name    string
	Sealed  []byte
	Updated time.Time
}

// ListTaskState returns the state of the instance key by name, without what a try before firstTry wrote.
func (q Queries) ListTaskState(ctx context.Context, run int64, key engine.Key, firstTry int) ([]TaskStateRow, error) {
	return q.queryAll(ctx, func(r *TaskStateRow) []any { return []any{&r.Name, &r.Sealed, unixMicros{&r.Updated}} },
		`SELECT name, sealed_content, created_at FROM xcoms WHERE`+isInstanceState+` AND try >= ? ORDER BY name`,
		run, key.Task, key.Index, firstTry)
}
