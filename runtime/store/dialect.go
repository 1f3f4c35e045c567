package store

import (
	"context"
	"database/sql"
	"fmt"
)

// dialect contains everything that differs between the supported databases. Each Store has its own instance,
// created by that database's Open function, and only ReportOversizedIDs otherwise branches on the database.
//
// Queries and migrations are written once, in the syntax that SQLite and PostgreSQL share, with upper-case keywords,
// lower-case identifiers and ? placeholders. Each driver connection translates them: postgresConn the placeholders,
// and mysqlConn what translateForMySQL covers. TestStatements_AreValid fails for any that a database rejects.
type dialect interface {
	// newReader returns the querier for reads outside a transaction.
	newReader(db *sql.DB) querier
	// newTxReader returns the querier for reads in tx. It must ignore cancellation, which would
	// invalidate the write connection.
	newTxReader(tx *Tx) querier
	// begin starts a transaction and acquires the write lock, which excludes every other writer in any
	// process until the transaction ends. A sharedDialect returns ErrLeaseLost if ctx has an outdated fence.
	begin(ctx context.Context, tx *Tx) error
	// commit commits durably. It must return an error if the database rolled back instead.
	commit(tx *Tx) error
	// nextMaintenanceSQL is called after each write, with Store.writeMu held. It returns a statement to
	// execute before the next write, or "". An error from that statement is ignored.
	nextMaintenanceSQL() string
	// applyMigrations executes the scripts that schema_versions does not list yet. It excludes concurrent
	// migrations, and leaves a state from which it can continue if the process is killed.
	applyMigrations(ctx context.Context, s *Store, scripts []string) error
	// backup writes a consistent copy of the database to the empty file at path, without blocking writers.
	// If the database needs an external tool for that, the error names the tool.
	backup(ctx context.Context, db *sql.DB, path string) error
	// describeError returns the message for a failure of the database itself, such as a full disk.
	// It returns "" if err is to be passed on unchanged.
	describeError(err error) string
}

// sharedDialect is the dialect of a database server that several dagc servers can use at once.
// It adds what leader election and CopyTo require.
type sharedDialect interface {
	dialect
	// currentTimeSQL returns an expression for the database's clock, in microseconds since 1970.
	// Its value must advance within a transaction.
	currentTimeSQL() string
	// serverIDSQL returns an integer expression whose value changes when a replica replaces the server.
	serverIDSQL() string
	// isConnectionError reports whether err is a connection failure, and not the server's rejection of a statement.
	isConnectionError(err error) bool
	// disableIdleTimeout exempts tx from the timeout that aborts the transaction of a stalled writer.
	disableIdleTimeout(tx *Tx) error
	// setSequence makes the next generated id of table greater than lastID. It may commit tx.
	setSequence(tx *Tx, table string, lastID int64) error
}

// querier runs queries that return rows.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// IsShared reports whether several machines can use the database.
func (s *Store) IsShared() bool {
	_, isShared := s.dialect.(sharedDialect)
	return isShared
}

// getSharedDialect returns the store's dialect, or an error if the store is not shared.
func (s *Store) getSharedDialect() (sharedDialect, error) {
	shared, isShared := s.dialect.(sharedDialect)
	if !isShared {
		return nil, fmt.Errorf("the operation requires a database server, and %s is a local database", s.name)
	}
	return shared, nil
}
