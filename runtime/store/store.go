// Package store persists dag versions, runs and their history in a SQL database.
//
// Every change is made inside Write, and is durable when Write returns. Reads
// are methods of Queries, which both Store and Tx embed. Each query is written
// once; the dialect interface contains what differs between SQLite and
// PostgreSQL. The store implements no scheduling policy.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync"

	"dagc/runtime/errcode"
)

// Store is an open database. It is safe for concurrent use, and several
// processes may open the same one.
type Store struct {
	Queries
	db      *sql.DB
	dialect dialect
	// name identifies the database in messages.
	name string
	// leaseDB is a separate pool for the lease, so that busy readers cannot delay a renewal.
	// It is nil unless the store is shared.
	leaseDB *sql.DB
	// files contains the identities of a local database's files at the time of Open.
	files []FileIdentity

	// writeMu guards tx, the single write connection.
	writeMu sync.Mutex
	tx      *Tx
}

// Tx is the transaction that Write passes to its callback. Its reads see its own changes.
type Tx struct {
	Queries
	conn     *sql.Conn
	prepared map[string]*sql.Stmt
	// sources caches the texts that this transaction has hashed, by path.
	sources map[string]*hashedSource
}

// uncancellableConn ignores ctx cancellation, which would invalidate the single write connection.
type uncancellableConn struct{ conn *sql.Conn }

func (u uncancellableConn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return u.conn.QueryContext(context.WithoutCancel(ctx), query, args...)
}

// maxReadConnections limits the number of concurrent queries.
const maxReadConnections = 8

// newStoreFromDB takes ownership of db, and reserves one of its connections for writing.
func newStoreFromDB(ctx context.Context, db *sql.DB, dialect dialect, name string) (*Store, error) {
	s := &Store{Queries: Queries{dialect.newReader(db)}, db: db, dialect: dialect, name: name}
	if err := s.connectWriter(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.SetMaxOpenConns(1 + maxReadConnections)
	db.SetMaxIdleConns(maxReadConnections)
	return s, nil
}

// finishOpen returns s if err is nil, and otherwise closes s and returns the wrapped err.
func (s *Store) finishOpen(err error) (*Store, error) {
	if err != nil {
		return nil, errors.Join(s.wrapError("open", err), s.Close())
	}
	return s, nil
}

// connectWriter sets s.tx to a new write connection.
func (s *Store) connectWriter(ctx context.Context) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	s.tx = &Tx{conn: conn, prepared: map[string]*sql.Stmt{}}
	s.tx.querier = s.dialect.newTxReader(s.tx)
	return nil
}

// closeConn closes the write connection and its prepared statements.
func (tx *Tx) closeConn() error {
	var errs []error
	for _, stmt := range tx.prepared {
		errs = append(errs, stmt.Close())
	}
	clear(tx.prepared)
	if err := tx.conn.Close(); !errors.Is(err, sql.ErrConnDone) {
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Close releases the database.
func (s *Store) Close() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	// The write connection closes last, since only it is configured to keep SQLite's WAL file.
	s.db.SetMaxIdleConns(0)
	err := errors.Join(s.tx.closeConn(), s.db.Close())
	if s.leaseDB != nil {
		err = errors.Join(err, s.leaseDB.Close())
	}
	return err
}

// Write runs change in one transaction, which costs one fsync regardless of its size. If change fails, the
// transaction is rolled back and the error is returned. Cancelling ctx has no effect once the transaction has begun.
func (s *Store) Write(ctx context.Context, change func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.writeMu.Lock()
	defer s.endWrite()
	committed := false
	defer func() {
		s.tx.sources = nil
		if !committed {
			// This fails only if there is no transaction left to roll back.
			_, _ = s.tx.exec("ROLLBACK")
		}
	}()
	err := s.begin(ctx)
	if err == nil {
		err = change(s.tx)
	}
	if err == nil {
		err = s.VerifyFiles()
	}
	if err == nil {
		err = s.dialect.commit(s.tx)
		s.reportUncertainCommit(ctx, err)
	}
	committed = err == nil
	return s.wrapError("write", err)
}

// begin starts a write transaction. On a shared database it reconnects once if that fails, which is
// safe because nothing has been written yet.
func (s *Store) begin(ctx context.Context) error {
	err := s.dialect.begin(ctx, s.tx)
	if err == nil || errors.Is(err, ErrLeaseLost) || !s.IsShared() {
		return err
	}
	_ = s.tx.closeConn() // The connection has already failed.
	if err := s.connectWriter(ctx); err != nil {
		return err
	}
	return s.dialect.begin(ctx, s.tx)
}

// endWrite releases writeMu. Maintenance that is due runs first, in the background, so that it delays
// the next write but not the caller, which may have a task to start.
func (s *Store) endWrite() {
	statement := s.dialect.nextMaintenanceSQL()
	if statement == "" {
		s.writeMu.Unlock()
		return
	}
	go func() {
		defer s.writeMu.Unlock()
		_, _ = s.tx.exec(statement)
	}()
}

// wrapError adds the operation, the database's name and the cause to a failure of the database itself.
// It returns other errors unchanged.
func (s *Store) wrapError(operation string, err error) error {
	return wrapDatabaseError(s.dialect, operation, s.name, err)
}

func wrapDatabaseError(dialect dialect, operation, name string, err error) error {
	if message := dialect.describeError(err); message != "" {
		return fmt.Errorf("cannot %s %s: %s", operation, name, message)
	}
	return err
}

// exec runs one statement, which is prepared once for the life of the store.
func (tx *Tx) exec(query string, args ...any) (sql.Result, error) {
	stmt, err := tx.prepare(query)
	if err != nil {
		return nil, err
	}
	return stmt.Exec(args...)
}

func (tx *Tx) prepare(query string) (stmt *sql.Stmt, err error) {
	if stmt = tx.prepared[query]; stmt == nil {
		if stmt, err = tx.conn.PrepareContext(context.Background(), query); err == nil {
			tx.prepared[query] = stmt
		}
	}
	return stmt, err
}

// execExpectingRow executes query, and returns ErrNotFound for subject if it affects no row.
func (tx *Tx) execExpectingRow(subject, query string, args ...any) error {
	result, err := tx.exec(query, args...)
	if err != nil {
		return err
	}
	count, err := result.RowsAffected()
	if err == nil && count == 0 {
		return fmt.Errorf("%s: %w", subject, errcode.ErrNotFound)
	}
	return err
}
