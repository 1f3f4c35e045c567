package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/go-sql-driver/mysql"

	"dagc/spec/ir"
)

const (
	// minPacketBytes is the least max_allowed_packet, which bounds each value. It is MySQL's default, and exceeds
	// the size of an encrypted output.
	minPacketBytes = ir.MaxSourceBytes
	// mysqlLockTimeoutSeconds bounds the wait for the write lock, which CopyTo or a migration may hold for long.
	mysqlLockTimeoutSeconds = 24 * 60 * 60
)

// mysqlSessionSQL overrides the server's defaults that affect results. The sort settings make ORDER BY compare
// whole identifiers, and not their first 1024 bytes.
const mysqlSessionSQL = `SET NAMES binary;
	SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
	SET SESSION sql_mode = 'STRICT_ALL_TABLES,ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,NO_ENGINE_SUBSTITUTION',
		autocommit = 1, completion_type = 0, foreign_key_checks = 1, unique_checks = 1, sql_safe_updates = 0,
		sql_auto_is_null = 0, sql_select_limit = 18446744073709551615, sql_big_selects = 1,
		max_sort_length = 4096, sort_buffer_size = 2097152, innodb_lock_wait_timeout = %d`

// mysqlConnector creates configured connections that fail when the server stops responding.
type mysqlConnector struct{ config *mysql.Config }

func (mysqlConnector) Driver() driver.Driver { return mysql.MySQLDriver{} }

func (c mysqlConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	monitor := &connectionMonitor{}
	config := c.config.Clone()
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, monitor}, nil
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	driverConn, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := &mysqlConn{mysqlDriverConn: driverConn.(mysqlDriverConn), monitor: monitor, translations: map[string]mysqlStatement{}}
	connectionID, err := conn.initializeSession(ctx)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	monitor.start(func(ctx context.Context) bool { return c.mayBeActive(ctx, connectionID) })
	return conn, nil
}

// initializeSession configures the session, and rejects a server that cannot be the store.
func (c *mysqlConn) initializeSession(ctx context.Context) (connectionID int64, _ error) {
	rows, err := c.mysqlDriverConn.QueryContext(ctx, fmt.Sprintf(mysqlSessionSQL, mysqlLockTimeoutSeconds)+
		`; SELECT CONCAT_WS(' ', CONNECTION_ID(), @@max_allowed_packet, @@read_only IN ('0', 'OFF'), VERSION())`, nil)
	if err != nil {
		return 0, err
	}
	row := make([]driver.Value, 1)
	err = rows.Next(row)
	settings := fmt.Sprintf("%s", row[0])
	if err := errors.Join(err, rows.Close()); err != nil {
		return 0, err
	}
	var packetBytes, isWritable, major, minor, patch int
	if _, err := fmt.Sscanf(settings, "%d %d %d %d.%d.%d", &connectionID, &packetBytes, &isWritable, &major, &minor, &patch); err != nil {
		return 0, fmt.Errorf("cannot parse the server's settings %q: %w", settings, err)
	}
	c.isMariaDB = strings.Contains(settings, "MariaDB")
	switch version := major*10000 + minor*100 + patch; {
	case version < 80023 || c.isMariaDB && version < 100600:
		return 0, fmt.Errorf("the server's version is %d.%d.%d, and dagc requires MySQL 8.0.23 or MariaDB 10.6", major, minor, patch)
	case packetBytes < minPacketBytes:
		return 0, fmt.Errorf("the server's max_allowed_packet is %d, which is too small for the largest output or dag file; "+
			"set max_allowed_packet = %dM in its configuration", packetBytes, minPacketBytes>>20)
	case isWritable == 0:
		return 0, errors.New("the server has read_only set; connect to the primary")
	}
	return connectionID, nil
}

// mayBeActive is the livenessProbe of the session connectionID.
func (c mysqlConnector) mayBeActive(ctx context.Context, connectionID int64) bool {
	connector, err := mysql.NewConnector(c.config)
	if err != nil {
		return true
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	var isActive bool
	err = db.QueryRowContext(ctx, `SELECT COUNT(*) > 0 FROM information_schema.processlist
		WHERE id = ? AND id <> CONNECTION_ID() AND command <> 'Sleep'
		AND COALESCE(state, '') NOT IN ('Sending to client', 'Receiving from client', 'Writing to net', 'Reading from net')`,
		connectionID).Scan(&isActive)
	if err != nil {
		return !isMySQLConnectionError(err)
	}
	return isActive
}
