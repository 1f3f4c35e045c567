package store

import (
	"bytes"
	"context"
	"database/sql/driver"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// These bound the statements that a postgresConn has queued.
const (
	maxQueuedStatements = 256
	maxQueuedBytes      = 128 << 10
)

// postgresConn translates queries and arguments that are written for SQLite, and pipelines a transaction.
//
// A statement with arguments is queued until a result is read, a statement without arguments is executed, or the
// transaction commits. So a commit of many writes is one round trip. The error of a queued statement is returned by
// that later call, and by every other until ROLLBACK.
type postgresConn struct {
	*stdlib.Conn
	queue       pgx.Batch
	queuedBytes int
	// queueErr is the error of a queued statement of the current transaction, or nil.
	queueErr error
}

func (c *postgresConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if err := c.flush(); err != nil {
		return nil, err
	}
	return c.Conn.QueryContext(ctx, numberPlaceholders(collateSearchPatterns(query)), args)
}

func (c *postgresConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	const idleStatus = 'I'
	if len(args) > 0 && c.Conn.Conn().PgConn().TxStatus() != idleStatus {
		return c.enqueue(numberPlaceholders(query), args)
	}
	if query == "ROLLBACK" {
		*c = postgresConn{Conn: c.Conn}
	}
	if err := c.flush(); err != nil {
		return nil, err
	}
	return c.Conn.ExecContext(ctx, numberPlaceholders(query), args)
}

func (c *postgresConn) enqueue(query string, args []driver.NamedValue) (driver.Result, error) {
	c.queuedBytes += measureArguments(args)
	isFull := c.queuedBytes >= maxQueuedBytes || c.queue.Len() >= maxQueuedStatements
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg.Value
		if data, isBytes := arg.Value.([]byte); isBytes && !isFull {
			values[i] = bytes.Clone(data) // The caller may reuse its buffer.
		}
	}
	result := &queuedResult{conn: c}
	c.queue.Queue(query, values...).Exec(func(tag pgconn.CommandTag) error {
		result.rowCount = tag.RowsAffected()
		return nil
	})
	if isFull {
		return result, c.flush()
	}
	return result, c.queueErr
}

// flush executes the queued statements.
func (c *postgresConn) flush() error {
	if c.queueErr == nil && c.queue.Len() > 0 {
		c.queueErr = c.Conn.Conn().SendBatch(context.Background(), &c.queue).Close()
	}
	c.queue = pgx.Batch{}
	c.queuedBytes = 0
	return c.queueErr
}

// commit executes the queued statements, and commits.
func (c *postgresConn) commit() error {
	c.queue.Queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() != "COMMIT" { // An earlier statement has failed.
			return pgx.ErrTxCommitRollback
		}
		return nil
	})
	return c.flush()
}

// queuedResult is the result of a queued statement.
type queuedResult struct {
	conn     *postgresConn
	rowCount int64
}

func (*queuedResult) LastInsertId() (int64, error) { return 0, errors.ErrUnsupported }

func (r *queuedResult) RowsAffected() (int64, error) {
	err := r.conn.flush()
	return r.rowCount, err
}

// PrepareContext leaves the preparation to pgx's statement cache.
func (c *postgresConn) PrepareContext(_ context.Context, query string) (driver.Stmt, error) {
	return unpreparedStmt{c, query}, nil
}

// CheckNamedValue replaces NUL and invalid UTF-8, which PostgreSQL's text type rejects and which a task's
// error message or label may contain.
func (*postgresConn) CheckNamedValue(arg *driver.NamedValue) (err error) {
	arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
	if text, ok := arg.Value.(string); ok {
		arg.Value = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
	}
	return err
}

// collateSearchPatterns gives each search pattern the collation of the text columns. With the database's collation,
// LOWER would convert É in the pattern but not in the column, so that the two would never match.
func collateSearchPatterns(query string) string {
	return strings.ReplaceAll(query, "LOWER(?)", `LOWER(? COLLATE "C")`)
}

// numberPlaceholders turns each ? outside a string literal into $1, $2 and so on.
func numberPlaceholders(query string) string {
	text, count, quoted := make([]byte, 0, 2*len(query)), int64(0), false
	for _, c := range []byte(query) {
		quoted = quoted != (c == '\'')
		if c == '?' && !quoted {
			count++
			text = strconv.AppendInt(append(text, '$'), count, 10)
		} else {
			text = append(text, c)
		}
	}
	return string(text)
}
