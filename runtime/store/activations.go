package store

import (
	"context"
	"time"
)

// Activation records that a version became the live version of its dag.
type Activation struct {
	ID int64
	At time.Time
	// Hash and Number identify the version.
	Hash   string
	Number int
	// PreviousHash is the version that was live before, or empty. PreviousNumber is zero unless that is still stored.
	PreviousHash   string
	PreviousNumber int
	// IsRevert is true if the version has an earlier activation.
	IsRevert bool
}

// AddActivation records that dag.Version replaced previousHash at dag.Loaded.
func (tx *Tx) AddActivation(dag *Dag, previousHash string) error {
	_, err := tx.exec(`INSERT INTO activations (dag_id, hash, previous_version, activated_at) VALUES (?, ?, ?, ?)`,
		dag.ID, dag.Version, previousHash, unixMicros{&dag.Loaded})
	return err
}

// ActivationFilter selects the activations of one dag. Any other zero field matches all.
type ActivationFilter struct {
	DagID, Hash string
	MaxID       int64
	Page
}

// ListActivations returns the activations that match, the newest first.
func (q Queries) ListActivations(ctx context.Context, f ActivationFilter) ([]Activation, error) {
	var c whereBuilder
	c.addIf(true, "a.dag_id = ?", f.DagID)
	c.addIf(f.Hash != "", "a.hash = ?", f.Hash)
	c.addIf(f.MaxID != 0, "a.id <= ?", f.MaxID)
	return q.queryAll(ctx, func(a *Activation) []any {
		return []any{&a.ID, unixMicros{&a.At}, &a.Hash, &a.Number, &a.PreviousHash, &a.PreviousNumber, &a.IsRevert}
	}, `SELECT a.id, a.activated_at, a.hash, v.number, a.previous_version,
			COALESCE((SELECT p.number FROM versions p WHERE p.hash = a.previous_version), 0),
			EXISTS (SELECT 1 FROM activations e WHERE e.hash = a.hash AND e.id < a.id)
		FROM activations a JOIN versions v ON v.hash = a.hash`+c.buildClause()+` ORDER BY a.id DESC`+f.buildLimitClause(), c.args...)
}
