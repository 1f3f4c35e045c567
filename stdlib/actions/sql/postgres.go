package sql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgconn/ctxwatch"
	"github.com/jackc/pgx/v5/pgtype"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/sql/script"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// postgresTransactionStates are the SQLSTATE codes active_sql_transaction, invalid_transaction_termination and
// unsafe_new_enum_value_usage.
var postgresTransactionStates = []string{"25001", "2D000", "55P04"}

type postgres struct {
	conn         *pgconn.PgConn
	types        *pgtype.Map
	catalogTypes map[uint32]catalogType
}

func openPostgres(ctx context.Context, try *action.Try, c *conn.Connection) (session, error) {
	config, err := buildPostgresConfig(c)
	if err != nil {
		return nil, err
	}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		fmt.Fprintf(try.Log, "%s: %s\n", notice.Severity, notice.Message)
	}
	config.BuildContextWatcherHandler = func(c *pgconn.PgConn) ctxwatch.Handler {
		return &pgconn.CancelRequestContextWatcherHandler{Conn: c, DeadlineDelay: cancelTimeout}
	}
	connection, err := pgconn.ConnectConfig(ctx, config)
	return &postgres{connection, pgtype.NewMap(), map[uint32]catalogType{}}, err
}

func (p *postgres) readMode(context.Context) (script.Mode, error) {
	if p.conn.ParameterStatus("client_encoding") != "UTF8" {
		return script.Mode{}, errEncoding
	}
	backslashEscapes := p.conn.ParameterStatus("standard_conforming_strings") == "off"
	return script.Mode{Dialect: script.Postgres, BackslashEscapes: backslashEscapes}, nil
}

// execute uses the extended protocol, in which the server rejects a second statement.
func (p *postgres) execute(ctx context.Context, statement string, out *result) error {
	if out != nil && (out.try.Output != nil || out.export != nil) {
		if err := p.loadColumnTypes(ctx, statement); err != nil {
			return convertPostgresError(err)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reader := p.conn.ExecParams(ctx, statement, nil, nil, nil, nil)
	if out != nil {
		if err := p.readRows(reader, out); err != nil {
			cancel() // Close would otherwise read the remaining rows.
			_, _ = reader.Close()
			return err
		}
	}
	tag, err := reader.Close()
	if out != nil && out.columns == nil {
		out.rowCount = int(tag.RowsAffected())
	}
	return convertPostgresError(err)
}

// convertPostgresError formats a server error with its detail and hint. It returns any other err unchanged.
func convertPostgresError(err error) error {
	serverErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	parts := []string{fmt.Sprintf("%s (SQLSTATE %s)", serverErr.Message, serverErr.Code), serverErr.Detail, serverErr.Hint}
	err = errors.New(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; "))
	err = attachSQLState(err, serverErr.Code)
	if slices.Contains(postgresTransactionStates, serverErr.Code) {
		return transactionError{err}
	}
	return err
}

func (p *postgres) readRows(reader *pgconn.ResultReader, out *result) error {
	fields := reader.FieldDescriptions()
	if len(fields) == 0 {
		return nil
	}
	columns := make([]string, len(fields))
	for i, field := range fields {
		columns[i] = field.Name
	}
	cells := make([]value.Value, len(fields))
	err := out.setColumns(columns)
	if err == nil && out.export != nil {
		return p.exportRows(reader, out)
	}
	for err == nil && reader.NextRow() {
		for i, text := range reader.Values() {
			if cells[i], err = p.decodeCell(fields[i].DataTypeOID, text); err != nil {
				return err
			}
		}
		err = out.addRow(cells)
	}
	return err
}

func (p *postgres) close() {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	_ = p.conn.Close(ctx)
}
