package sql

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"dagc/stdlib/action"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

// mysqlTransactionCodes are the server error numbers for a statement that is not allowed in an open transaction:
// ER_CANT_DO_THIS_DURING_AN_TRANSACTION, ER_LOCK_OR_ACTIVE_TRANSACTION, ER_XAER_OUTSIDE,
// ER_CANT_CHANGE_TX_CHARACTERISTICS and ER_INSIDE_TRANSACTION_PREVENTS_SWITCH_SQL_LOG_BIN.
var mysqlTransactionCodes = []uint16{1179, 1192, 1400, 1568, 1694}

type mysql struct {
	try  *action.Try
	db   *sql.DB
	conn *sql.Conn
	// connectionID is the server's identifier of conn.
	connectionID int
	// zoneName is the session's time_zone, and location its rules. Both are unset if the task uses no times.
	zoneName string
	location *time.Location
	// emulatesDagZone reports whether location is a fixed offset that substitutes for the dag's timezone.
	emulatesDagZone bool
}

func openMySQL(ctx context.Context, try *action.Try, c *conn.Connection) (_ session, err error) {
	config := driver.NewConfig()
	config.User = c.Login
	config.Passwd = c.Password
	config.DBName = c.Schema
	config.Net = "tcp"
	config.Addr = net.JoinHostPort(cmp.Or(c.Host, "localhost"), strconv.Itoa(cmp.Or(c.Port, 3306)))
	if socket := c.Extra.Text("unix_socket"); socket != "" {
		config.Net = "unix"
		config.Addr = socket
	}
	config.Logger = &driver.NopLogger{}
	config.ClientFoundRows = true // An UPDATE counts the rows it matched, as on the other servers.
	if config.TLS, config.AllowFallbackToPlaintext, err = buildMySQLTLSConfig(try, c); err != nil {
		return nil, err
	}
	connector, err := driver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	m := &mysql{try: try, db: sql.OpenDB(connector)}
	if m.conn, err = m.db.Conn(ctx); err != nil {
		m.db.Close()
		return nil, err
	}
	var databaseCollation string
	err = m.conn.QueryRowContext(ctx, "SELECT CONNECTION_ID(), @@collation_database").Scan(&m.connectionID, &databaseCollation)
	if err == nil {
		err = m.setCharset(ctx, c.Extra, databaseCollation)
	}
	if err == nil && m.usesTimes() {
		err = m.setDagZone(ctx)
	}
	if err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

// buildMySQLTLSConfig implements the mysql client's ssl_mode, except that VERIFY_CA also verifies the host name.
func buildMySQLTLSConfig(try *action.Try, c *conn.Connection) (config *tls.Config, optional bool, err error) {
	files, err := conn.ParseExtra(c.Extra.Text("ssl"))
	if err != nil {
		return nil, false, fmt.Errorf("ssl: %w", err)
	}
	if config, err = try.TLS(files.Text("ca"), files.Text("cert"), files.Text("key")); err != nil {
		return nil, false, err
	}
	mode := "PREFERRED"
	if files.Text("ca") != "" {
		mode = "VERIFY_IDENTITY"
	}
	mode = strings.ToUpper(cmp.Or(c.Extra.Text("ssl_mode"), mode))
	switch mode {
	case "DISABLED":
		return nil, false, nil
	case "PREFERRED", "REQUIRED":
		config.InsecureSkipVerify = true
	case "VERIFY_CA", "VERIFY_IDENTITY":
	default:
		return nil, false, fmt.Errorf("ssl_mode is %q, not DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	return config, mode == "PREFERRED", nil
}

func (m *mysql) execute(ctx context.Context, statement string, out *result) (err error) {
	defer func() {
		// The driver only closes the socket, which the server does not detect until the statement ends.
		if ctx.Err() != nil {
			m.killConnection()
		}
		if serverErr, ok := errors.AsType[*driver.MySQLError](err); ok && slices.Contains(mysqlTransactionCodes, serverErr.Number) {
			err = transactionError{err}
		}
	}()
	if out == nil {
		_, err := m.conn.ExecContext(ctx, statement)
		return err
	}
	queryCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := m.conn.QueryContext(queryCtx, statement)
	if err == nil {
		if err = m.readRows(rows, out); err != nil {
			cancel() // Close would otherwise read the remaining rows.
		}
		err = cmp.Or(err, rows.Close())
	}
	if err == nil && out.columns == nil {
		err = m.conn.QueryRowContext(ctx, "SELECT GREATEST(ROW_COUNT(), 0)").Scan(&out.rowCount)
	}
	return err
}

func (m *mysql) killConnection() {
	ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
	defer cancel()
	_, _ = m.db.ExecContext(ctx, "KILL "+strconv.Itoa(m.connectionID)) // It fails if the session has already ended.
}

func (m *mysql) readRows(rows *sql.Rows, out *result) error {
	types, err := rows.ColumnTypes()
	if len(types) == 0 {
		return err
	}
	columns := make([]string, len(types))
	cells := make([]value.Value, len(types))
	destinations := make([]any, len(types))
	for i, t := range types {
		columns[i] = t.Name()
		destinations[i] = &cells[i]
	}
	err = out.setColumns(columns)
	for err == nil && rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return err
		}
		for i, cell := range cells {
			cells[i] = m.decodeCell(cell, types[i].DatabaseTypeName())
		}
		err = out.addRow(cells)
	}
	return cmp.Or(err, rows.Err())
}

func (m *mysql) decodeCell(cell any, typeName string) value.Value {
	switch cell := cell.(type) {
	case int64:
		return int(cell)
	case float32:
		// Conversion through the shortest decimal form keeps 0.1 equal to 0.1.
		widened, _ := strconv.ParseFloat(strconv.FormatFloat(float64(cell), 'g', -1, 32), 64)
		return widened
	case []byte:
		switch typeName {
		case "DECIMAL", "UNSIGNED BIGINT":
			return decimal(cell)
		case "JSON":
			return jsonText(cell)
		case "BIT":
			return decimal(new(big.Int).SetBytes(cell).String())
		}
		// The server converts only a TIMESTAMP to the session's offset. Other text is left to the dag's timezone.
		if m.location != nil && (!m.emulatesDagZone || typeName == "TIMESTAMP") {
			return zonedText{string(cell), m.location}
		}
		return string(cell)
	}
	return cell
}

func (m *mysql) close() {
	m.conn.Close()
	m.db.Close()
}
