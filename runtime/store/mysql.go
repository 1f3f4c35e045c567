package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// openMySQL opens the MySQL or MariaDB database at rawURL, and creates or migrates its schema.
func openMySQL(ctx context.Context, rawURL string) (*Store, error) {
	config, err := parseMySQLURL(rawURL)
	if err != nil {
		return nil, err
	}
	name := "mysql://" + config.Addr + "/" + config.DBName
	s, err := openShared(ctx, mysqlConnector{config}, mysqlDialect{name}, name)
	if err == nil {
		// A primary that is demoted keeps its connections, which would read a replica from then on.
		s.db.SetConnMaxLifetime(time.Minute)
	}
	return s, err
}

// mysqlURLOptions are the query parameters of a URL.
var mysqlURLOptions = []string{"ssl_mode", "ssl_ca", "ssl_cert", "ssl_key", "unix_socket"}

func parseMySQLURL(rawURL string) (*mysql.Config, error) {
	address, err := url.Parse(rawURL)
	if err != nil || address.Fragment != "" || strings.Contains(address.Path+address.RawQuery, "@") {
		return nil, errInvalidURL
	}
	options, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return nil, errInvalidURL
	}
	for name := range options {
		if !slices.Contains(mysqlURLOptions, name) {
			return nil, fmt.Errorf("the database's URL has the unknown option %q; choose from %s", name, strings.Join(mysqlURLOptions, ", "))
		}
	}
	config := mysql.NewConfig()
	config.User = address.User.Username()
	config.Passwd, _ = address.User.Password()
	config.DBName = strings.TrimPrefix(address.Path, "/")
	if config.DBName == "" || strings.Contains(address.Host, ",") {
		return nil, errors.New("the database's URL must name one host and a database, as in mysql://dagc@db.example.com/dagc")
	}
	config.Net = "tcp"
	config.Addr = net.JoinHostPort(cmp.Or(address.Hostname(), "localhost"), cmp.Or(address.Port(), "3306"))
	if socket := options.Get("unix_socket"); socket != "" {
		config.Net = "unix"
		config.Addr = socket
	}
	config.Logger = &mysql.NopLogger{}
	config.ClientFoundRows = true // An UPDATE counts the rows that it matched, changed or not.
	config.InterpolateParams = true
	config.MultiStatements = true
	config.MaxAllowedPacket = 0 // Use the server's value.
	return config, configureMySQLTLS(config, options)
}

// configureMySQLTLS implements the ssl_mode of the mysql client, except that VERIFY_CA also verifies the host name.
func configureMySQLTLS(config *mysql.Config, options url.Values) error {
	tlsConfig := &tls.Config{}
	defaultMode := "PREFERRED"
	if path := options.Get("ssl_ca"); path != "" {
		defaultMode = "VERIFY_IDENTITY"
		certificates, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("ssl_ca: %w", err)
		}
		tlsConfig.RootCAs = x509.NewCertPool()
		if !tlsConfig.RootCAs.AppendCertsFromPEM(certificates) {
			return fmt.Errorf("ssl_ca: %s contains no PEM certificate", path)
		}
	}
	if options.Has("ssl_cert") || options.Has("ssl_key") {
		certificate, err := tls.LoadX509KeyPair(options.Get("ssl_cert"), options.Get("ssl_key"))
		if err != nil {
			return fmt.Errorf("ssl_cert and ssl_key: %w", err)
		}
		tlsConfig.Certificates = []tls.Certificate{certificate}
	}
	switch mode := strings.ToUpper(cmp.Or(options.Get("ssl_mode"), defaultMode)); mode {
	case "DISABLED":
		return nil
	case "PREFERRED", "REQUIRED":
		tlsConfig.InsecureSkipVerify = true
		config.AllowFallbackToPlaintext = mode == "PREFERRED"
	case "VERIFY_CA", "VERIFY_IDENTITY":
	default:
		return fmt.Errorf("ssl_mode is %q, not DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY", mode)
	}
	config.TLS = tlsConfig
	return nil
}

// mysqlDialect is the sharedDialect of MySQL and MariaDB. name identifies the database in messages.
type mysqlDialect struct{ name string }

var _ sharedDialect = mysqlDialect{}

func (mysqlDialect) newReader(db *sql.DB) querier { return retryingReader{db, isMySQLConnectionError} }

func (mysqlDialect) newTxReader(tx *Tx) querier { return uncancellableConn{tx.conn} }

// begin relies on mysqlConn, whose BEGIN acquires the write lock.
func (d mysqlDialect) begin(ctx context.Context, tx *Tx) error {
	if _, err := tx.exec("BEGIN"); err != nil {
		return err
	}
	lease, isFenced := ctx.Value(fenceKey{}).(Lease)
	if !isFenced {
		return nil
	}
	epochs, err := tx.queryAll(ctx, singleColumn[int64], `SELECT epoch FROM lease WHERE `+lease.formatPredicate(d))
	if err == nil && len(epochs) == 0 {
		return ErrLeaseLost
	}
	return err
}

func (mysqlDialect) commit(tx *Tx) error { return tx.execAll(nil, "COMMIT") }

func (mysqlDialect) isConnectionError(err error) bool { return isMySQLConnectionError(err) }

func (mysqlDialect) nextMaintenanceSQL() string { return "" }

func (d mysqlDialect) backup(context.Context, *sql.DB, string) error {
	return fmt.Errorf("%s is a MySQL database: back it up with mysqldump --single-transaction", d.name)
}

// describeError adds nothing, since the server's errors already name their cause.
func (mysqlDialect) describeError(error) string { return "" }

func (mysqlDialect) currentTimeSQL() string {
	return `TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))`
}

// serverIDSQL relies on replication, which requires a distinct server_id for each server.
func (mysqlDialect) serverIDSQL() string { return `@@server_id` }

func (mysqlDialect) disableIdleTimeout(tx *Tx) error { return tx.execAll(nil, mysqlResetTimeoutSQL) }

func (mysqlDialect) setSequence(tx *Tx, table string, lastID int64) error {
	return tx.execAll(nil, fmt.Sprintf(`ALTER TABLE %s AUTO_INCREMENT = %d`, table, lastID+1))
}

// getMySQLErrorCode returns the number of an error from the server, else zero.
func getMySQLErrorCode(err error) uint16 {
	if serverErr, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return serverErr.Number
	}
	return 0
}

// isMySQLConnectionError reports whether err is a connection failure, and not the rejection of a query. The numbers
// are ER_SERVER_SHUTDOWN, ER_QUERY_INTERRUPTED, ER_CONNECTION_KILLED and ER_CLIENT_INTERACTION_TIMEOUT.
func isMySQLConnectionError(err error) bool {
	return !errors.Is(err, errNotPortable) && slices.Contains([]uint16{0, 1053, 1317, 1927, 4031}, getMySQLErrorCode(err))
}

func (q Queries) getPacketBytes(ctx context.Context) (*int, error) {
	return q.queryOne(ctx, singleColumn[int], `SELECT @@max_allowed_packet`)
}
