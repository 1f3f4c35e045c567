package sql

import (
	"errors"
	"strings"

	driver "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// findSQLState returns the SQLSTATE in the chain of err, or "" if there is none.
func findSQLState(err error) string {
	if detailed, ok := errors.AsType[action.DetailedError](err); ok {
		return detailed.Details.SQLState
	}
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverErr.Code
	}
	if serverErr, ok := errors.AsType[*driver.MySQLError](err); ok {
		return strings.Trim(string(serverErr.SQLState[:]), "\x00")
	}
	return ""
}

// attachSQLState returns err with state as its `failure.sql_state`, or unchanged if state is empty.
func attachSQLState(err error, state string) error {
	if state == "" {
		return err
	}
	return action.DetailedError{Err: err, Details: ir.FailureDetails{SQLState: state}}
}
