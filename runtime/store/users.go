package store

import (
	"context"
	"time"
)

// User is the record of a login.
type User struct {
	Name, Role string
	// PasswordHash is a hash.
	PasswordHash string
	Created      time.Time
}

const userColumns = `name, role, password, created_at`

func (u *User) fields() []any {
	return []any{&u.Name, &u.Role, &u.PasswordHash, unixMicros{&u.Created}}
}

// GetUser returns a user, or ErrNotFound.
func (q Queries) GetUser(ctx context.Context, name string) (*User, error) {
	return q.queryOne(ctx, (*User).fields, `SELECT `+userColumns+` FROM users WHERE name = ?`, name)
}

// ListUsers returns the users who have a role, or all for "", by name.
func (q Queries) ListUsers(ctx context.Context, role string) ([]User, error) {
	var c whereBuilder
	c.addIf(role != "", "role = ?", role)
	return q.queryAll(ctx, (*User).fields, `SELECT `+userColumns+` FROM users`+c.buildClause()+` ORDER BY name`, c.args...)
}

// PutUser adds a user, or records a new role and password.
func (tx *Tx) PutUser(u *User) error {
	_, err := tx.exec(`INSERT INTO users (`+userColumns+`) VALUES (?, ?, ?, ?)
		ON CONFLICT (name) DO UPDATE SET role = excluded.role, password = excluded.password`,
		u.Name, u.Role, u.PasswordHash, unixMicros{&u.Created})
	return err
}

// DeleteUser deletes a user with their tokens, or returns ErrNotFound.
func (tx *Tx) DeleteUser(name string) error {
	return tx.execExpectingRow("user", `DELETE FROM users WHERE name = ?`, name)
}

// Token is the record of an API token or a browser session.
type Token struct {
	// Hash is that of the secret, which is not stored.
	Hash, ID, User, Kind, Name string
	// Role is its user's, and is only read.
	Role string
	// Expires is zero for never.
	Created, Expires time.Time
}

// TokenFilter selects tokens. A zero field matches all.
type TokenFilter struct{ Hash, ID, User, Kind string }

// ListTokens returns the tokens that match f and are unexpired at now, the newest first.
func (q Queries) ListTokens(ctx context.Context, f TokenFilter, now time.Time) ([]Token, error) {
	var c whereBuilder
	c.addIf(true, "(t.expires_at IS NULL OR t.expires_at > ?)", unixMicros{&now})
	c.addIf(f.Hash != "", "t.hash = ?", f.Hash)
	c.addIf(f.ID != "", "t.id = ?", f.ID)
	c.addIf(f.User != "", "t.user_name = ?", f.User)
	c.addIf(f.Kind != "", "t.kind = ?", f.Kind)
	return q.queryAll(ctx, func(t *Token) []any {
		return []any{&t.Hash, &t.ID, &t.User, &t.Kind, &t.Name, &t.Role, unixMicros{&t.Created}, unixMicros{&t.Expires}}
	}, `SELECT t.hash, t.id, t.user_name, t.kind, t.name, u.role, t.created_at, t.expires_at
		FROM tokens t JOIN users u ON u.name = t.user_name`+c.buildClause()+` ORDER BY t.created_at DESC`, c.args...)
}

// AddToken records t, and deletes the tokens that expired before t.Created.
func (tx *Tx) AddToken(t *Token) error {
	if _, err := tx.exec(`DELETE FROM tokens WHERE expires_at <= ?`, unixMicros{&t.Created}); err != nil {
		return err
	}
	_, err := tx.exec(`INSERT INTO tokens (hash, id, user_name, kind, name, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		t.Hash, t.ID, t.User, t.Kind, t.Name, unixMicros{&t.Created}, unixMicros{&t.Expires})
	return err
}

// DeleteToken deletes the token id, if it exists.
func (tx *Tx) DeleteToken(id string) error {
	_, err := tx.exec(`DELETE FROM tokens WHERE id = ?`, id)
	return err
}

// DeleteTokensExcept deletes a user's tokens, except those of one kind.
func (tx *Tx) DeleteTokensExcept(user, kind string) error {
	_, err := tx.exec(`DELETE FROM tokens WHERE user_name = ? AND kind <> ?`, user, kind)
	return err
}
