package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// LeaseDuration is the time after which the leader's lease expires unless it is renewed.
const LeaseDuration = 5 * time.Second

// ErrLeaseLost rejects the write of a server whose lease another server has acquired.
var ErrLeaseLost = errors.New("the leader lease was acquired by another server")

// Lease is the leader's exclusive lock on scheduling in a shared store. Only the database's clock is read,
// so the servers' clocks need not agree.
type Lease struct {
	// Epoch is incremented each time the lease is acquired.
	Epoch int64
	// URL is where the other servers reach the holder.
	URL string
	// Certificate is the one that it serves there, in DER, or nil without TLS.
	Certificate []byte
	// ServerID identifies the database server on which the lease was acquired or read. After a failover, the replica
	// may lack the holder's last commits, and even that of its Epoch, so the lease is lost.
	ServerID int64
}

type fenceKey struct{}

// Fence returns a context under which every Write fails with ErrLeaseLost once the lease has been acquired
// again.
func (l *Lease) Fence(ctx context.Context) context.Context {
	return context.WithValue(ctx, fenceKey{}, *l)
}

// ErrUncertainCommit describes a commit that the database may have applied, although Write returned an error.
var ErrUncertainCommit = errors.New("the database connection failed during a commit, which may have been applied")

type uncertainCommitKey struct{}

// WithUncertainCommitHandler returns a context under which Write calls handler with an ErrUncertainCommit, before
// another Write can begin. State that mirrors the database in memory is invalid from then on. handler must not block.
func WithUncertainCommitHandler(ctx context.Context, handler func(error)) context.Context {
	return context.WithValue(ctx, uncertainCommitKey{}, handler)
}

// reportUncertainCommit calls the handler of ctx, unless commitErr is nil or shows that the database has rolled back.
func (s *Store) reportUncertainCommit(ctx context.Context, commitErr error) {
	shared, isShared := s.dialect.(sharedDialect)
	if commitErr == nil || !isShared || !shared.isConnectionError(commitErr) {
		return
	}
	if handler, hasHandler := ctx.Value(uncertainCommitKey{}).(func(error)); hasHandler {
		handler(fmt.Errorf("%w: %w", ErrUncertainCommit, commitErr))
	}
}

// formatPredicate returns the SQL predicate that the row of the table lease satisfies until l is lost.
func (l *Lease) formatPredicate(d sharedDialect) string {
	return fmt.Sprintf("epoch = %d AND %s = %d", l.Epoch, d.serverIDSQL(), l.ServerID)
}

// GetLease returns the unexpired lease, or ErrNotFound. It does not retry if the database is unreachable.
func (s *Store) GetLease(ctx context.Context) (*Lease, error) {
	shared, err := s.getSharedDialect()
	if err != nil {
		return nil, err
	}
	now := shared.currentTimeSQL()
	return Queries{s.leaseDB}.queryOne(ctx, func(l *Lease) []any { return []any{&l.Epoch, &l.URL, &l.Certificate, &l.ServerID} },
		`SELECT epoch, url, certificate, `+shared.serverIDSQL()+` FROM lease WHERE expires_at > `+now)
}

// AcquireLease acquires an expired lease and sets l.Epoch and l.ServerID, or returns ErrNotFound. When it returns nil,
// every write of the previous holder has ended.
func (s *Store) AcquireLease(ctx context.Context, l *Lease) error {
	shared, err := s.getSharedDialect()
	if err != nil {
		return err
	}
	now := shared.currentTimeSQL()
	return s.Write(ctx, func(tx *Tx) error {
		err := tx.execExpectingRow("expired lease", `UPDATE lease SET epoch = epoch + 1, url = ?, certificate = ?,
			expires_at = `+now+` + ? WHERE expires_at <= `+now,
			l.URL, toNullableBlob(l.Certificate), LeaseDuration.Microseconds())
		if err != nil {
			return err
		}
		_, err = tx.queryOne(ctx, func(*Lease) []any { return []any{&l.Epoch, &l.ServerID} },
			`SELECT epoch, `+shared.serverIDSQL()+` FROM lease`)
		return err
	})
}

// ExtendLease sets l to expire duration from now, or returns ErrLeaseLost. It never blocks on a Write.
func (s *Store) ExtendLease(ctx context.Context, l *Lease, duration time.Duration) error {
	shared, err := s.getSharedDialect()
	if err != nil {
		return err
	}
	result, err := s.leaseDB.ExecContext(ctx,
		`UPDATE lease SET expires_at = `+shared.currentTimeSQL()+` + ? WHERE `+l.formatPredicate(shared), duration.Microseconds())
	if err != nil {
		return err
	}
	rowCount, err := result.RowsAffected()
	if err == nil && rowCount == 0 {
		return ErrLeaseLost
	}
	return err
}
