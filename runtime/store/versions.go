package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"time"

	"dagc/runtime/errcode"
	"dagc/spec/ir"
)

// PutVersion stores dag under its hash, with the entries of sources that it was compiled from. Each text is
// stored once. If the version exists with different text, such as a changed comment, its text and spans are
// replaced.
func (tx *Tx) PutVersion(ctx context.Context, dag *ir.Dag, sources map[string]string, now time.Time) error {
	hashes := map[string]string{}
	for _, path := range dag.Meta.Files {
		if body, ok := sources[path]; ok {
			hashes[path] = tx.hashSource(path, body).hash
		}
	}
	stored, err := tx.getSourceHashes(ctx, dag.Hash)
	if err == nil && (len(hashes) == 0 || maps.Equal(stored, hashes)) {
		return nil
	} else if err != nil && !errors.Is(err, errcode.ErrNotFound) {
		return err
	}
	if err != nil { // The version is new.
		err := tx.insertAll(`INSERT INTO dag_tasks (task, dag_id)`, ` ON CONFLICT DO NOTHING`, dag.Tasks,
			func(args []any, task **ir.Task) []any { return append(args, (*task).ID, dag.ID) })
		if err != nil {
			return err
		}
	}
	for path, hash := range hashes {
		if tx.sources[path].stored {
			continue
		}
		tx.sources[path].stored = true
		if _, err := tx.exec(`INSERT INTO sources (hash, body) VALUES (?, ?) ON CONFLICT DO NOTHING`, hash, sources[path]); err != nil {
			return err
		}
	}
	_, err = tx.exec(`INSERT INTO versions (hash, dag_id, created_at, sources, ir, number)
		VALUES (?, ?, ?, ?, ?, (SELECT COALESCE(MAX(number), 0) + 1 FROM versions WHERE dag_id = ?))
		ON CONFLICT (hash) DO UPDATE SET sources = excluded.sources, ir = excluded.ir`,
		dag.Hash, dag.ID, unixMicros{&now}, asJSON(&hashes), asJSON(dag), dag.ID)
	return err
}

// hashedSource is a text that many dags may share.
type hashedSource struct {
	body, hash string
	stored     bool
}

func (tx *Tx) hashSource(path, body string) *hashedSource {
	if tx.sources == nil {
		tx.sources = map[string]*hashedSource{}
	}
	if s := tx.sources[path]; s == nil || s.body != body {
		sum := sha256.Sum256([]byte(body))
		tx.sources[path] = &hashedSource{body: body, hash: hex.EncodeToString(sum[:])}
	}
	return tx.sources[path]
}

func (q Queries) getSourceHashes(ctx context.Context, version string) (map[string]string, error) {
	hashes, err := q.queryOne(ctx, func(m *map[string]string) []any { return []any{asJSON(m)} },
		`SELECT sources FROM versions WHERE hash = ?`, version)
	if err != nil {
		return nil, err
	}
	return *hashes, nil
}

// GetVersion returns the dag with this hash.
func (q Queries) GetVersion(ctx context.Context, hash string) (*ir.Dag, error) {
	dags, err := q.GetVersions(ctx, []string{hash})
	if err != nil || len(dags) == 0 {
		return nil, fmt.Errorf("version %s: %w", hash, cmp.Or[error](err, errcode.ErrNotFound))
	}
	return dags[0], nil
}

// GetVersions returns the dags with those of hashes that exist, in no particular order.
func (q Queries) GetVersions(ctx context.Context, hashes []string) ([]*ir.Dag, error) {
	documents, err := q.queryByKeys(ctx, singleColumn[[]byte], `SELECT ir FROM versions WHERE hash IN `, hashes)
	dags := make([]*ir.Dag, len(documents))
	for i := 0; i < len(dags) && err == nil; i++ {
		err = json.Unmarshal(documents[i], &dags[i])
	}
	if err != nil {
		return nil, err
	}
	return dags, nil
}

// GetSources returns the text of each file that a version was compiled from.
func (q Queries) GetSources(ctx context.Context, version string) (map[string]string, error) {
	sources, err := q.getSourceHashes(ctx, version)
	if err != nil {
		return nil, err
	}
	for path, hash := range sources {
		body, err := q.queryOne(ctx, singleColumn[string], `SELECT body FROM sources WHERE hash = ?`, hash)
		if err != nil {
			return nil, err
		}
		sources[path] = *body
	}
	return sources, nil
}

// VersionInfo describes one stored version of a dag.
type VersionInfo struct {
	Hash string `json:"hash"`
	// Number counts from 1, in the order in which the versions were first seen.
	Number  int       `json:"number"`
	Created time.Time `json:"created_at"`
}

// ListVersions returns a dag's versions, the newest first.
func (q Queries) ListVersions(ctx context.Context, dag string) ([]VersionInfo, error) {
	return q.queryAll(ctx, func(v *VersionInfo) []any { return []any{&v.Hash, &v.Number, unixMicros{&v.Created}} },
		`SELECT hash, number, created_at FROM versions WHERE dag_id = ? ORDER BY number DESC`, dag)
}
