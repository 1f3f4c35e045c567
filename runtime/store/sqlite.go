package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// busyTimeout is how long a write waits for another process's write lock.
const busyTimeout = time.Minute

// Open opens the SQLite database at the absolute path, and creates or migrates it if necessary.
func Open(ctx context.Context, path string) (*Store, error) {
	// fdatasync is as durable as fsync and up to twice as fast. This fails only on macOS, which keeps fsync.
	_, _ = sqlite.Fdatasync(true)
	s, err := openSQLite(ctx, &sqliteDialect{hasWAL: true}, path, "_synchronous=FULL&_foreign_keys=1&_pragma=journal_size_limit(67108864)"+
		// On macOS only a full fsync empties the drive's cache. Other systems ignore the pragma.
		"&_pragma=fullfsync(1)"+
		// This page count bounds the WAL when commits are large. See checkpointInterval.
		"&_pragma=wal_autocheckpoint(256)")
	if err != nil {
		return nil, err
	}
	err = cmp.Or(s.persistWAL(), s.migrate(ctx, s.enableWAL), s.keepStatementJournalInMemory(ctx))
	s.files = IdentifyFiles(path, path+"-wal")
	return s.finishOpen(err)
}

// OpenReadOnly opens an existing database that Open cannot, because its disk is
// full or its directory is read-only. It takes no locks and creates no files.
func OpenReadOnly(ctx context.Context, path string) (*Store, error) {
	// With an exclusive lock, which this VFS only pretends to take, SQLite
	// indexes the write-ahead log in memory and not in a file beside it.
	options := "mode=ro&vfs=unix-none&_pragma=locking_mode(EXCLUSIVE)"
	if _, err := os.Stat(path + "-wal"); errors.Is(err, os.ErrNotExist) {
		options = "mode=ro&immutable=1" // Without a WAL, the main file contains all data.
	}
	s, err := openSQLite(ctx, &sqliteDialect{}, path, options)
	if err != nil {
		return nil, err
	}
	return s.finishOpen(s.migrate(ctx, nil))
}

func openSQLite(ctx context.Context, dialect *sqliteDialect, path, options string) (*Store, error) {
	options = fmt.Sprintf("_busy_timeout=%d&_error_rc=1&%s", busyTimeout.Milliseconds(), options)
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
	if err != nil {
		return nil, err
	}
	s, err := newStoreFromDB(ctx, db, dialect, path)
	return s, wrapDatabaseError(dialect, "open", path, err)
}

// enableWAL switches a new database to write-ahead logging. It retries on SQLITE_BUSY, which SQLite
// returns without waiting when two processes switch concurrently.
func (s *Store) enableWAL(ctx context.Context) error {
	for start := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		_, err := s.tx.conn.ExecContext(ctx, "PRAGMA journal_mode=WAL")
		if getResultCode(err) != codes.SQLITE_BUSY || time.Since(start) > busyTimeout {
			return err
		}
	}
}

// keepStatementJournalInMemory avoids a temporary file for each transaction. That journal only undoes a failed
// statement, and has no part in durability. Migrations and queries still sort on disk.
func (s *Store) keepStatementJournalInMemory(ctx context.Context) error {
	_, err := s.tx.conn.ExecContext(ctx, "PRAGMA temp_store=MEMORY")
	return err
}

// persistWAL makes Close keep the empty WAL file, so that readers can still acquire their locks
// if the directory becomes read-only.
func (s *Store) persistWAL() error {
	return s.tx.conn.Raw(func(conn any) error {
		_, err := conn.(sqlite.FileControl).FileControlPersistWAL("main", 1)
		return err
	})
}

// sqliteDialect is the dialect of SQLite, which is local to one machine.
type sqliteDialect struct {
	hasWAL     bool
	writeCount int
}

func (*sqliteDialect) newReader(db *sql.DB) querier { return &cachingReader{db: db} }

func (*sqliteDialect) newTxReader(tx *Tx) querier { return cachingTxReader{tx} }

func (*sqliteDialect) begin(_ context.Context, tx *Tx) error {
	_, err := tx.exec("BEGIN IMMEDIATE")
	return err
}

func (*sqliteDialect) commit(tx *Tx) error {
	_, err := tx.exec("COMMIT")
	return err
}

// A checkpoint restarts the WAL. A commit that overwrites that file syncs in half the time of one that appends, so
// checkpoints are frequent during the first writes, which are all that a short command makes. Each costs three
// syncs, so they are rarer afterwards, and the file grows once.
const (
	initialWriteCount         = 256
	initialCheckpointInterval = 16
	checkpointInterval        = 64
)

func (d *sqliteDialect) nextMaintenanceSQL() string {
	d.writeCount++
	interval := initialCheckpointInterval
	if d.writeCount > initialWriteCount {
		interval = checkpointInterval
	}
	switch {
	case !d.hasWAL:
	case d.writeCount == initialWriteCount+1:
		return "PRAGMA wal_autocheckpoint=4096"
	case d.writeCount%interval == 0:
		return "PRAGMA wal_checkpoint(PASSIVE)" // If it fails, the WAL still contains every commit.
	}
	return ""
}

func (*sqliteDialect) applyMigrations(ctx context.Context, s *Store, scripts []string) error {
	return s.applyMigrationsAtomically(ctx, scripts, nil)
}

func (*sqliteDialect) backup(ctx context.Context, db *sql.DB, path string) error {
	_, err := db.ExecContext(ctx, `VACUUM INTO ?`, path)
	return err
}

// getResultCode returns the primary result code of an error from SQLite, else zero.
func getResultCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func (*sqliteDialect) describeError(err error) string {
	var cause string
	switch getResultCode(err) {
	case 0:
		return ""
	case codes.SQLITE_FULL:
		cause = "the disk is full: "
	case codes.SQLITE_IOERR:
		cause = "the disk is full or failing: "
	case codes.SQLITE_READONLY, codes.SQLITE_CANTOPEN:
		cause = "the file or its directory is read-only: "
	case codes.SQLITE_BUSY:
		cause = "another process has held the write lock for a minute: "
	case codes.SQLITE_NOTADB, codes.SQLITE_CORRUPT:
		cause = "the file is corrupt: "
	}
	return cause + err.Error()
}
