package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	// mysqlWriteLockSQL locks the only row of write_lock until the transaction ends.
	mysqlWriteLockSQL    = `INSERT INTO write_lock (id) VALUES (1) ON DUPLICATE KEY UPDATE id = 1`
	mysqlResetTimeoutSQL = `SET SESSION wait_timeout = DEFAULT`
	// maxInterpolatedBytes is the size of arguments above which they are sent separately, so that
	// max_allowed_packet applies to each value and not to the statement.
	maxInterpolatedBytes = 4 << 20
	// mysqlDuplicateKeyCode is the error number ER_DUP_ENTRY.
	mysqlDuplicateKeyCode = 1062
)

// mysqlReadOnlyCodes are the error numbers ER_OPTION_PREVENTS_STATEMENT and ER_READ_ONLY_MODE.
var mysqlReadOnlyCodes = []uint16{1290, 1836}

// mysqlDriverConn contains the methods of the driver's connection that mysqlConn uses or exposes.
type mysqlDriverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.SessionResetter
	driver.Validator
	statementRunner
}

// mysqlConn translates statements that are written for SQLite, and gives transactions PostgreSQL's semantics:
// after a statement fails, so does every other until ROLLBACK. MySQL would execute them, and after a deadlock
// commit each one.
type mysqlConn struct {
	mysqlDriverConn
	monitor      *connectionMonitor
	isMariaDB    bool
	translations map[string]mysqlStatement

	isInTransaction bool
	// transactionErr is the error of the statement that aborted the transaction, or nil.
	transactionErr error
	isReadOnly     bool
}

// IsValid keeps an open transaction, or a connection to a demoted primary, out of the pool.
func (c *mysqlConn) IsValid() bool {
	return !c.isInTransaction && !c.isReadOnly && c.mysqlDriverConn.IsValid()
}

func (c *mysqlConn) PrepareContext(_ context.Context, query string) (driver.Stmt, error) {
	return unpreparedStmt{c, query}, nil
}

func (c *mysqlConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if query == "ROLLBACK" {
		c.transactionErr = nil
	}
	statement, err := c.translateStatement(query)
	if err != nil {
		return nil, c.recordError(err)
	}
	c.isInTransaction = c.isInTransaction || query == "BEGIN"
	result, err := c.execStatement(ctx, statement, args)
	if err == nil && (query == "COMMIT" || query == "ROLLBACK") {
		c.isInTransaction = false
	}
	return result, c.recordError(err)
}

func (c *mysqlConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.translateStatement(query)
	if err != nil {
		return nil, c.recordError(err)
	}
	if !statement.returnsID {
		rows, err := c.mysqlDriverConn.QueryContext(ctx, statement.text, args)
		return rows, c.recordError(err)
	}
	result, err := c.execStatement(ctx, statement, args)
	if err != nil {
		return nil, c.recordError(err)
	}
	if rowCount, err := result.RowsAffected(); err != nil || rowCount == 0 {
		return &generatedIDRows{}, err
	}
	id, err := result.LastInsertId()
	return &generatedIDRows{[]int64{id}}, err
}

func (c *mysqlConn) translateStatement(query string) (mysqlStatement, error) {
	if c.transactionErr != nil {
		return mysqlStatement{}, fmt.Errorf("the transaction is aborted: %w", c.transactionErr)
	}
	switch query {
	case "BEGIN": // MySQL has no timeout for an idle transaction, only for an idle connection.
		const format = `SET SESSION wait_timeout = %.0f; START TRANSACTION; ` + mysqlWriteLockSQL
		return mysqlStatement{text: fmt.Sprintf(format, idleTransactionTimeout.Seconds())}, nil
	case "COMMIT", "ROLLBACK":
		return mysqlStatement{text: mysqlResetTimeoutSQL + "; " + query}, nil
	}
	if statement, isCached := c.translations[query]; isCached {
		return statement, nil
	}
	statement, err := translateForMySQL(query, c.isMariaDB)
	if err == nil && isCacheable(query, len(c.translations)) {
		c.translations[query] = statement
	}
	return statement, err
}

func (c *mysqlConn) execStatement(ctx context.Context, statement mysqlStatement, args []driver.NamedValue) (driver.Result, error) {
	execute := c.mysqlDriverConn.ExecContext
	if measureArguments(args) > maxInterpolatedBytes {
		execute = c.execPrepared
	}
	result, err := execute(ctx, statement.text, args)
	if statement.ignoresDuplicate && getMySQLErrorCode(err) == mysqlDuplicateKeyCode {
		return driver.RowsAffected(0), nil
	}
	return result, err
}

func (c *mysqlConn) execPrepared(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	stmt, err := c.mysqlDriverConn.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	result, err := stmt.(driver.StmtExecContext).ExecContext(ctx, args)
	return result, errors.Join(err, stmt.Close())
}

func measureArguments(args []driver.NamedValue) (byteCount int) {
	for _, arg := range args {
		switch value := arg.Value.(type) {
		case string:
			byteCount += len(value)
		case []byte:
			byteCount += len(value)
		}
	}
	return byteCount
}

// recordError updates the state of c after a statement, and returns err with its cause, which the driver only logs.
func (c *mysqlConn) recordError(err error) error {
	err = c.monitor.explainError(err)
	if c.isInTransaction && c.transactionErr == nil {
		c.transactionErr = err
	}
	if slices.Contains(mysqlReadOnlyCodes, getMySQLErrorCode(err)) {
		c.isReadOnly = true
	}
	return err
}

// generatedIDRows is the result of RETURNING id.
type generatedIDRows struct{ ids []int64 }

func (*generatedIDRows) Columns() []string { return []string{"id"} }

func (*generatedIDRows) Close() error { return nil }

func (r *generatedIDRows) Next(row []driver.Value) error {
	if len(r.ids) == 0 {
		return io.EOF
	}
	row[0] = r.ids[0]
	r.ids = r.ids[1:]
	return nil
}
