package store

import (
	"context"
	"time"
)

// OIDCSession is the record of a browser session that an OpenID provider has authenticated. It refers to no User.
type OIDCSession struct {
	// Hash is that of the cookie's secret, which is not stored.
	Hash, UserName string
	Groups         []string
	Expires        time.Time
}

func (s *OIDCSession) fields() []any {
	return []any{&s.Hash, &s.UserName, asJSON(&s.Groups), unixMicros{&s.Expires}}
}

// GetOIDCSession returns the session with this hash if it is unexpired at now, or ErrNotFound.
func (q Queries) GetOIDCSession(ctx context.Context, hash string, now time.Time) (*OIDCSession, error) {
	return q.queryOne(ctx, (*OIDCSession).fields,
		`SELECT hash, user_name, group_names, expires_at FROM oidc_sessions WHERE hash = ? AND expires_at > ?`, hash, unixMicros{&now})
}

// AddOIDCSession records s, and deletes the sessions that have expired at now.
func (tx *Tx) AddOIDCSession(s *OIDCSession, now time.Time) error {
	if _, err := tx.exec(`DELETE FROM oidc_sessions WHERE expires_at <= ?`, unixMicros{&now}); err != nil {
		return err
	}
	_, err := tx.exec(`INSERT INTO oidc_sessions (hash, user_name, group_names, expires_at) VALUES (?, ?, ?, ?)`, s.fields()...)
	return err
}

// DeleteOIDCSession deletes the session with this hash, if it exists.
func (tx *Tx) DeleteOIDCSession(hash string) error {
	_, err := tx.exec(`DELETE FROM oidc_sessions WHERE hash = ?`, hash)
	return err
}
