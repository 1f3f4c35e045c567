package store

import (
	"context"
	"crypto/rand"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// postgresConnector creates connections that fail when the server stops responding.
type postgresConnector struct {
	// hosts has a configuration for each host of the URL.
	hosts []pgx.ConnConfig
	// nextHostIndex is the host that is tried first. An unreachable one would otherwise use up the timeout of
	// every caller before the next is tried.
	nextHostIndex atomic.Int64
}

func newPostgresConnector(config *pgx.ConnConfig) *postgresConnector {
	c := &postgresConnector{hosts: []pgx.ConnConfig{*config}}
	c.hosts[0].Fallbacks = nil
	for _, fallback := range config.Fallbacks {
		host := &c.hosts[len(c.hosts)-1]
		if fallback.Host == host.Host && fallback.Port == host.Port { // It differs only in its TLS settings.
			host.Fallbacks = append(host.Fallbacks, fallback)
			continue
		}
		next := *config
		next.Host = fallback.Host
		next.Port = fallback.Port
		next.TLSConfig = fallback.TLSConfig
		next.Fallbacks = nil
		c.hosts = append(c.hosts, next)
	}
	return c
}

func (*postgresConnector) Driver() driver.Driver { return stdlib.GetDefaultDriver() }

func (c *postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	var errs []error
	index := c.nextHostIndex.Load()
	for range c.hosts {
		conn, err := connectPostgresHost(ctx, c.hosts[index])
		if err == nil {
			c.nextHostIndex.Store(index)
			return conn, nil
		}
		errs = append(errs, err)
		index = (index + 1) % int64(len(c.hosts))
		c.nextHostIndex.Store(index)
		if ctx.Err() != nil {
			break
		}
	}
	return nil, errors.Join(errs...)
}

func connectPostgresHost(ctx context.Context, config pgx.ConnConfig) (driver.Conn, error) {
	pooledConfig := config
	// A named statement exists in only one of a pooler's processes.
	pooledConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	b, monitor, dial := &backend{config: config.Config}, &connectionMonitor{}, config.DialFunc
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if !monitor.isStarted() { // A later dial only cancels a query.
			b.config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, network, address) }
		}
		return watchedConn{conn, monitor}, nil
	}
	config.AfterConnect = b.configure
	conn, err := stdlib.GetConnector(config).Connect(ctx)
	if err != nil {
		return nil, err
	}
	if b.isPooled && config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		_ = conn.Close() // Its mode cannot be changed.
		return connectPostgresHost(ctx, pooledConfig)
	}
	monitor.start(b.mayBeActive)
	return &postgresConn{Conn: conn.(*stdlib.Conn)}, nil
}

// backend is the server's process for one connection.
type backend struct {
	// config reaches its server, whatever other addresses its host has.
	config pgconn.Config
	// isPooled means that a pooler may assign a different process to each transaction.
	isPooled bool
	// predicate selects its row of pg_stat_activity.
	predicate string
}

// configure prepares a new connection.
func (b *backend) configure(ctx context.Context, conn *pgconn.PgConn) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := b.identify(ctx, conn); err != nil || b.isPooled { // A setting would reach the pooler's other clients.
		return err
	}
	// One large mapped task skews the planner's estimates, which then compiles queries of a few rows for seconds.
	return conn.Exec(ctx, `SET jit = off`).Close()
}

// identify sets isPooled and predicate. A pooler reports a synthetic pid at login, and applies the client's
// application_name to each process that it assigns.
func (b *backend) identify(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, `SELECT pg_backend_pid()`).ReadAll()
	if err != nil {
		return err
	}
	b.isPooled = string(results[0].Rows[0][0]) != strconv.FormatUint(uint64(conn.PID()), 10)
	if !b.isPooled {
		b.predicate = fmt.Sprintf("pid = %d", conn.PID())
		return nil
	}
	prefix := "dagc-" + rand.Text()[:12]
	b.predicate = "application_name LIKE '" + prefix + "%'"
	name := strings.TrimSpace(prefix + " " + b.config.RuntimeParams["application_name"])
	return conn.ExecParams(ctx, `SELECT set_config('application_name', $1, false)`, [][]byte{[]byte(name)}, nil, nil, nil).Read().Err
}

// mayBeActive is a livenessProbe.
func (b *backend) mayBeActive(ctx context.Context) bool {
	config := b.config.Copy()
	// Without a name, a pooler would leave that of the process's previous client.
	config.RuntimeParams["application_name"] = "dagc liveness probe"
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return !isPostgresConnectionError(err)
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, `SELECT FROM pg_stat_activity
		WHERE `+b.predicate+` AND state NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client'`).ReadAll()
	if err != nil {
		return !isPostgresConnectionError(err)
	}
	return results[0].CommandTag.RowsAffected() > 0
}
