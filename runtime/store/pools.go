package store

import "context"

// DefaultPool is the pool of the tasks that name none. It always exists.
const DefaultPool = "default_pool"

// Pool bounds the tasks that run at once. Slots is -1 for no limit.
type Pool struct {
	Name        string `json:"name"`
	Slots       int    `json:"slots"`
	Description string `json:"description"`
	// Declaration is nil unless a served file declares the pool.
	Declaration *PoolDeclaration `json:"declaration,omitempty"`
}

// ListPools returns every pool, by name.
func (q Queries) ListPools(ctx context.Context) ([]Pool, error) {
	return q.queryAll(ctx, func(p *Pool) []any { return []any{&p.Name, &p.Slots, &p.Description, asJSON(&p.Declaration)} },
		`SELECT name, slots, description, declaration FROM pools ORDER BY name`)
}

// PutPool stores a pool.
func (tx *Tx) PutPool(p Pool) error {
	_, err := tx.exec(`INSERT INTO pools (name, slots, description, declaration) VALUES (?, ?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET slots = excluded.slots, description = excluded.description, declaration = excluded.declaration`,
		p.Name, p.Slots, p.Description, asJSON(&p.Declaration))
	return err
}

// DeletePool removes a pool, or returns ErrNotFound.
func (tx *Tx) DeletePool(name string) error {
	return tx.execExpectingRow("pool", `DELETE FROM pools WHERE name = ?`, name)
}
