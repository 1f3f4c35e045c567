package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	connectTimeout = 5 * time.Second
	// readRetryTimeout is how long a read retries while the database is unreachable. It exceeds
	// LeaseDuration, so that no leader reports an outage as a task failure.
	readRetryTimeout = 2 * LeaseDuration
	// idleTransactionTimeout is how long a writer may be idle before the database aborts its
	// transaction, so that a paused server does not block the others.
	idleTransactionTimeout = LeaseDuration - time.Second
)

// errInvalidURL replaces a parser's error, which may quote the password.
var errInvalidURL = errors.New("the database's URL is not valid; check its options, and percent-encode any / ? # @ or % in its password")

// OpenURL opens the PostgreSQL, MySQL or MariaDB database at url, and creates or migrates its schema.
// The store reconnects automatically after an outage.
func OpenURL(ctx context.Context, url string) (*Store, error) {
	switch scheme, _, _ := strings.Cut(url, "://"); scheme {
	case "postgres", "postgresql":
		return OpenPostgres(ctx, url)
	case "mysql", "mariadb":
		return openMySQL(ctx, url)
	}
	return nil, errors.New("the database must be a URL such as postgres://dagc@db.example.com/dagc or mysql://dagc@db.example.com/dagc")
}

func openShared(ctx context.Context, connector driver.Connector, dialect sharedDialect, name string) (*Store, error) {
	s, err := newStoreFromDB(ctx, sql.OpenDB(connector), dialect, name)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", name, err)
	}
	s.leaseDB = sql.OpenDB(connector)
	s.leaseDB.SetMaxOpenConns(2)
	return s.finishOpen(s.migrate(ctx, nil))
}

// retryingReader retries a query for up to readRetryTimeout while the database is unreachable.
type retryingReader struct {
	db                *sql.DB
	isConnectionError func(error) bool
}

func (p retryingReader) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	for start := time.Now(); ; {
		rows, err := p.db.QueryContext(ctx, query, args...)
		if err == nil || !p.isConnectionError(err) || time.Since(start) > readRetryTimeout {
			return rows, err
		}
		if !sleepContext(ctx, 100*time.Millisecond) {
			return nil, err
		}
	}
}

// statementRunner is a driver connection that executes statements without a separate preparation.
type statementRunner interface {
	driver.ExecerContext
	driver.QueryerContext
}

// unpreparedStmt is a driver.Stmt that has no state in the server. Its connection decides what to cache.
type unpreparedStmt struct {
	conn  statementRunner
	query string
}

func (s unpreparedStmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.query, args)
}

func (s unpreparedStmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.query, args)
}

func (unpreparedStmt) Close() error { return nil }

func (unpreparedStmt) NumInput() int { return -1 }

// Exec is never called, since database/sql prefers ExecContext.
func (unpreparedStmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }

// Query is never called, since database/sql prefers QueryContext.
func (unpreparedStmt) Query([]driver.Value) (driver.Rows, error) { return nil, errors.ErrUnsupported }
