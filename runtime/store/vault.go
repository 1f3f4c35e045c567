package store

import (
	"context"
)

// GetVaultEntry returns what the vault stored under a kind and a name, or nil.
func (q Queries) GetVaultEntry(ctx context.Context, kind, name string) ([]byte, error) {
	sealed, err := q.queryAll(ctx, singleColumn[[]byte], `SELECT sealed FROM vault WHERE kind = ? AND name = ?`, kind, name)
	if len(sealed) == 0 {
		return nil, err
	}
	return sealed[0], err
}

// ListVaultEntries returns the vault's entries of a kind, by name.
func (q Queries) ListVaultEntries(ctx context.Context, kind string) (map[string][]byte, error) {
	type row struct {
		name   string
		sealed []byte
	}
	rows, err := q.queryAll(ctx, func(r *row) []any { return []any{&r.name, &r.sealed} },
		`SELECT name, sealed FROM vault WHERE kind = ?`, kind)
	entries := make(map[string][]byte, len(rows))
	for _, r := range rows {
		entries[r.name] = r.sealed
	}
	return entries, err
}

// PutVaultEntry stores an entry, in place of any of its kind and name.
func (tx *Tx) PutVaultEntry(kind, name string, sealed []byte) error {
	_, err := tx.exec(`INSERT INTO vault (kind, name, sealed) VALUES (?, ?, ?)
		ON CONFLICT (kind, name) DO UPDATE SET sealed = excluded.sealed`, kind, name, sealed)
	return err
}

// DeleteVaultEntry deletes an entry, or returns ErrNotFound.
func (tx *Tx) DeleteVaultEntry(kind, name string) error {
	return tx.execExpectingRow(kind, `DELETE FROM vault WHERE kind = ? AND name = ?`, kind, name)
}

// ClearVault deletes every entry of the vault.
func (tx *Tx) ClearVault() error {
	_, err := tx.exec(`DELETE FROM vault`)
	return err
}
