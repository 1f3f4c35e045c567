// Package sql has the actions `sql`, which runs a script on a database, and `load`, which loads a file into a table.
//
// The clients of SQLite, PostgreSQL and MySQL are built in. Other databases are reached through a Python driver.
//
// Each try opens its own session. The statements run in one transaction, which is committed only after the result
// has passed the worker's output check. Cancelling the try cancels the running statement on the server.
package sql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/location"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/conn"
	"dagc/stdlib/pythonenv"
	"dagc/stdlib/value"
)

const (
	connectTimeout = 30 * time.Second
	// cancelTimeout bounds the wait for a server to stop a statement.
	cancelTimeout = 5 * time.Second
)

var connKey = action.Key{
	Name: "conn", Type: ir.StringType, Form: action.Connection, Required: true,
	Doc: "The database: the name of a connection, or a URI without a password, such as `sqlite:///sales.db`.",
}

var interpreterKey = action.Key{
	Name: "interpreter", Type: ir.StringType, Default: "python3",
	Doc: "The Python that has the database's driver. SQLite, PostgreSQL and MySQL need none. " +
		"A value in `defaults` does not apply.",
	// `defaults` sets the interpreter of Python tasks, and must not change the hash of a query that needs none.
	AcceptsDefault: func(*action.Operand) bool { return false },
}

// Action returns the `sql` action.
func Action() *action.Action {
	return &action.Action{
		Keys: []action.Key{
			{
				Name: "sql", Type: ir.StringType, Form: action.Script, Language: "sql", Required: true, Render: renderScript,
				Doc: "Runs statements on a database, in one transaction if it has them. An interpolation is a value, never SQL. " +
					"As a sensor it is ready when the first column of the first row is not false, 0, empty or NULL.",
			},
			connKey,
			{
				Name: "autocommit", Type: ir.BoolType, Default: false,
				Doc: "Commits each statement by itself, for those that cannot run in a transaction.",
			},
			saveToKey,
			escapeFormulasKey,
			location.StoreConnKey,
			interpreterKey,
			pythonenv.RequirementsKey,
		},
		OutputDoc: "The last statement's rows, by the declared type: a list of records, a list of one column, " +
			"one record or one value. For a write, the count of rows.",
		Check:             checkScript,
		HasNoEffect:       hasNoEffect,
		Run:               runTry,
		ListPrerequisites: listPrerequisites,
		Simulate: func(try *action.Try, _ value.Value) error {
			if try.Has(saveToKey.Name) {
				if err := validateRowFile(try.String(saveToKey.Name)); err != nil {
					return err
				}
			}
			_, err := splitAnyDialect(try.Template("sql"))
			return annotateInterpolationError(err)
		},
	}
}

// session is a connection to a database. Closing it rolls back an open transaction.
type session interface {
	// readMode returns the session's current settings.
	readMode(ctx context.Context) (script.Mode, error)
	// execute runs one statement. If out is not nil, it receives the rows or the row count.
	execute(ctx context.Context, statement string, out *result) error
	close()
}

// bindingSession is a session that sends a statement's values as parameters.
type bindingSession interface {
	executeBound(ctx context.Context, statement script.Statement, out *result) error
}

// errEncoding rejects a character set in which a quote or a backslash could be part of a multibyte character.
var errEncoding = errors.New("the session's character set must stay UTF-8")

func runTry(ctx context.Context, try *action.Try) (value.Value, error) {
	return runInSession(ctx, try, func(s session) (value.Value, error) {
		return (&runner{try: try, session: s}).runScript(ctx)
	})
}

// runInSession calls run with a new session on the try's `conn`.
func runInSession(ctx context.Context, try *action.Try, run func(session) (value.Value, error)) (value.Value, error) {
	c, err := try.Conn("conn")
	if err != nil {
		return nil, err
	}
	s, err := openSession(ctx, try, c)
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %q: %w", try.String("conn"), attachSQLState(err, findSQLState(err)))
	}
	defer s.close()
	output, err := run(s)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return output, attachSQLState(err, findSQLState(err))
}

func openSession(ctx context.Context, try *action.Try, c *conn.Connection) (session, error) {
	switch c.Type {
	case "sqlite":
		return openSQLite(try, c)
	case "postgres", "redshift":
		return openPostgres(ctx, try, c)
	case "mysql", "mariadb":
		return openMySQL(ctx, try, c)
	case "duckdb":
		return openDuckDB(ctx, try, c)
	}
	if _, hasDriver := driverDialects[c.Type]; hasDriver {
		return openDriver(ctx, try, c)
	}
	return nil, fmt.Errorf("its type is %q, and sql needs sqlite, postgres or mysql, or one of %s",
		c.Type, strings.Join(slices.Sorted(maps.Keys(driverDialects)), ", "))
}

func annotateInterpolationError(err error) error {
	if interpolation, ok := errors.AsType[*script.InterpolationError](err); ok {
		return fmt.Errorf("interpolation %d of the query: %w", interpolation.Index+1, err)
	}
	return err
}
