package sql

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"modernc.org/libc"
	_ "modernc.org/sqlite" // Its init function configures the library for this platform.
	lib "modernc.org/sqlite/lib"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

const (
	// lockTimeout is how long a statement waits for another writer. Cancellation is checked after each
	// busyTimeout.
	lockTimeout = 10 * time.Minute
	busyTimeout = 100 * time.Millisecond
)

// sqlite is a session that calls the C API directly. The database/sql driver rewrites text in a DATE or
// DATETIME column, and cannot interrupt a query after its first row.
type sqlite struct {
	tls *libc.TLS
	db  uintptr
}

// getSQLitePath returns the host or the schema of c, or both as in sqlite://data/sales.db.
func getSQLitePath(c *conn.Connection) string { return filepath.Join(c.Host, c.Schema) }

// GetWritablePath returns the path of the local file that a task may write through c, or "" if there is none.
func GetWritablePath(c *conn.Connection) string {
	if path := getSQLitePath(c); c.Type == "sqlite" && path != ":memory:" && c.Extra.Text("mode") != "ro" {
		return path
	}
	if path := getDuckDBPath(c); c.Type == "duckdb" && path != ":memory:" && !c.Extra.Bool("read_only") {
		return path
	}
	return ""
}

func openSQLite(try *action.Try, c *conn.Connection) (_ session, err error) {
	path := getSQLitePath(c)
	if path == "" {
		return nil, errors.New("it names no file; write sqlite:///relative.db or sqlite:////absolute.db")
	}
	if GetWritablePath(c) != "" {
		if path, err = try.ResolveWritablePath(path); err != nil {
			return nil, err
		}
	} else if path != ":memory:" {
		path = try.Path(path)
	}
	var flags int32
	switch mode := c.Extra.Text("mode"); mode {
	case "ro":
		flags = lib.SQLITE_OPEN_READONLY
	case "rw":
		flags = lib.SQLITE_OPEN_READWRITE
	case "", "rwc":
		flags = lib.SQLITE_OPEN_READWRITE | lib.SQLITE_OPEN_CREATE
	default:
		return nil, fmt.Errorf("its mode is %q, not ro, rw or rwc", mode)
	}
	s := &sqlite{tls: libc.NewTLS()}
	var code int32
	s.db, code = s.createHandle(path, func(path, handle uintptr) int32 { return lib.Xsqlite3_open_v2(s.tls, path, handle, flags, 0) })
	if code != lib.SQLITE_OK {
		defer s.close()
		return nil, fmt.Errorf("%s: %w", path, s.lastError())
	}
	lib.Xsqlite3_busy_timeout(s.tls, s.db, int32(busyTimeout.Milliseconds()))
	return s, nil
}

// createHandle passes text and an output pointer to call, and returns the handle that call stores there.
func (s *sqlite) createHandle(text string, call func(text, handle uintptr) int32) (handle uintptr, code int32) {
	const pointerSize = 8
	cString, err := libc.CString(text)
	if err != nil {
		return 0, lib.SQLITE_NOMEM
	}
	defer libc.Xfree(s.tls, cString)
	handlePointer := s.tls.Alloc(pointerSize)
	defer s.tls.Free(pointerSize)
	code = call(cString, handlePointer)
	return libc.AtomicLoadPUintptr(handlePointer), code
}

func (s *sqlite) lastError() error {
	message := libc.GoString(lib.Xsqlite3_errmsg(s.tls, s.db))
	// SQLite reports these with the generic result code, so only the message identifies them.
	if strings.HasSuffix(message, "within a transaction") || strings.HasSuffix(message, "inside a transaction") {
		return transactionError{errors.New(message)}
	}
	return errors.New(message)
}

func (s *sqlite) readMode(context.Context) (script.Mode, error) {
	return script.DefaultMode(script.SQLite), nil
}

func (s *sqlite) execute(ctx context.Context, statement string, out *result) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	defer s.interruptOnCancel(ctx)()
	var stmt uintptr
	code := retryWhileBusy(ctx, func() (code int32) {
		stmt, code = s.createHandle(statement, func(text, handle uintptr) int32 { return lib.Xsqlite3_prepare_v2(s.tls, s.db, text, -1, handle, 0) })
		return code
	})
	if code != lib.SQLITE_OK {
		return s.lastError()
	}
	defer lib.Xsqlite3_finalize(s.tls, stmt)
	if lib.Xsqlite3_bind_parameter_count(s.tls, stmt) > 0 {
		return errors.New("it has an unbound parameter such as ? or :name; write an interpolation, {{ name }}")
	}
	cells := make([]value.Value, lib.Xsqlite3_column_count(s.tls, stmt))
	if out != nil && len(cells) > 0 {
		columns := make([]string, len(cells))
		for i := range columns {
			columns[i] = libc.GoString(lib.Xsqlite3_column_name(s.tls, stmt, int32(i)))
		}
		if err := out.setColumns(columns); err != nil {
			return err
		}
	}
	initialChanges := lib.Xsqlite3_total_changes64(s.tls, s.db)
	step := func() int32 { return lib.Xsqlite3_step(s.tls, stmt) }
	for code = retryWhileBusy(ctx, step); code == lib.SQLITE_ROW; code = retryWhileBusy(ctx, step) {
		if out == nil {
			continue
		}
		for i := range cells {
			cells[i] = s.readCell(stmt, int32(i))
		}
		if err := out.addRow(cells); err != nil {
			return err
		}
	}
	if code != lib.SQLITE_DONE {
		return s.lastError()
	}
	// sqlite3_changes64 returns an earlier statement's count if this one changed no rows.
	if out != nil && len(cells) == 0 && lib.Xsqlite3_total_changes64(s.tls, s.db) != initialChanges {
		out.rowCount = int(lib.Xsqlite3_changes64(s.tls, s.db))
	}
	return nil
}

// retryWhileBusy repeats call while it returns SQLITE_BUSY, until lockTimeout elapses or ctx is cancelled.
func retryWhileBusy(ctx context.Context, call func() int32) int32 {
	code := call()
	for elapsed := busyTimeout; code == lib.SQLITE_BUSY && elapsed < lockTimeout && ctx.Err() == nil; elapsed += busyTimeout {
		startTime := time.Now()
		code = call()
		if code == lib.SQLITE_BUSY && time.Since(startTime) < busyTimeout/2 {
			break // SQLite did not wait, since waiting would be a deadlock.
		}
	}
	return code
}

// interruptOnCancel interrupts the running statement when ctx is cancelled, until stop is called.
func (s *sqlite) interruptOnCancel(ctx context.Context) (stop func()) {
	stopped, finished := make(chan struct{}), make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(finished)
		tls := libc.NewTLS()
		defer tls.Close()
		for {
			// SQLite discards an interrupt that arrives just before a statement starts, so it is repeated.
			lib.Xsqlite3_interrupt(tls, s.db)
			select {
			case <-stopped:
				return
			case <-time.After(busyTimeout):
			}
		}
	})
	return func() {
		close(stopped)
		if !cancel() {
			<-finished
		}
	}
}

func (s *sqlite) readCell(stmt uintptr, i int32) value.Value {
	switch lib.Xsqlite3_column_type(s.tls, stmt, i) {
	case lib.SQLITE_NULL:
		return nil
	case lib.SQLITE_INTEGER:
		return int(lib.Xsqlite3_column_int64(s.tls, stmt, i))
	case lib.SQLITE_FLOAT:
		return lib.Xsqlite3_column_double(s.tls, stmt, i)
	}
	text := lib.Xsqlite3_column_text(s.tls, stmt, i)
	size := int(lib.Xsqlite3_column_bytes(s.tls, stmt, i))
	// SQLite's date and time functions treat a time without an offset as UTC.
	return zonedText{string(libc.GoBytes(text, size)), time.UTC}
}

func (s *sqlite) close() {
	lib.Xsqlite3_close_v2(s.tls, s.db)
	s.tls.Close()
}
