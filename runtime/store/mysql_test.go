package store

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"testing"

	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

func TestTranslateForMySQL_RejectsDifferentSemantics(t *testing.T) {
	for query, expected := range map[string]string{
		`UPDATE t SET a = 1, b = (t.a + 1) WHERE c = 2`:                                   "must precede",
		`INSERT INTO t (a, b) VALUES (?, ?) ON CONFLICT (c) DO UPDATE SET a = 1, b = a`:   "must precede",
		`UPDATE t SET a = 1 RETURNING id`:                                                 "RETURNING is limited",
		`INSERT INTO t (a) VALUES (?), (?) RETURNING id`:                                  "RETURNING is limited",
		`INSERT INTO t (a) VALUES (?) ON CONFLICT (a) DO UPDATE SET b = 1 RETURNING id`:   "RETURNING is limited",
		`INSERT INTO t (a) VALUES (?) ON CONFLICT (a) DO NOTHING RETURNING another_value`: "RETURNING is limited",
	} {
		_, err := translateForMySQL(query, false)
		assertErrorContains(t, err, expected)
	}
}

func TestOpenURL_RejectsInvalidMySQLURL(t *testing.T) {
	for url, expected := range map[string]string{
		"oracle://127.0.0.1/d":                       "or mysql://",
		"mysql://127.0.0.1":                          "one host and a database",
		"mysql://127.0.0.1/d?sslmode=verify-full":    `unknown option "sslmode"`,
		"mariadb://127.0.0.1/d?ssl_mode=verify":      `ssl_mode is "VERIFY"`,
		"mysql://127.0.0.1/d?ssl_ca=mysql_test.go":   "contains no PEM certificate",
		"mysql://127.0.0.1/d?ssl_cert=mysql_test.go": "ssl_cert and ssl_key",
		"mysql://user:12/34@127.0.0.1/d":             "percent-encode",
	} {
		_, err := parseMySQLURL(url)
		if strings.HasPrefix(url, "oracle") {
			_, err = OpenURL(t.Context(), url)
		}
		assertErrorContains(t, err, expected)
	}
}

func TestOpenURL_RejectsUnsuitableMySQLServer(t *testing.T) {
	url := requireServer(t, "mysql")
	admin := testdb.ConnectMySQL(t, url)
	for _, c := range []struct{ setting, originalSetting, expected string }{
		{"max_allowed_packet = 16777216", "max_allowed_packet = 67108864", "set max_allowed_packet = 64M"},
		{"read_only = 1", "read_only = 0", "connect to the primary"},
	} {
		testenv.Must(admin.ExecContext(t.Context(), "SET GLOBAL "+c.setting))
		_, err := OpenURL(t.Context(), url)
		testenv.Must(admin.ExecContext(t.Context(), "SET GLOBAL "+c.originalSetting))
		assertErrorContains(t, err, c.expected)
	}
	// The server's certificate is self-signed, or it has none.
	_, err := OpenURL(t.Context(), url+"?ssl_mode=VERIFY_IDENTITY")
	assertErrorContains(t, errors.New(strings.ToLower(err.Error())), "tls")

	// A second attempt must not take another application's table for its own.
	testenv.Must(admin.ExecContext(t.Context(), "CREATE TABLE users (login INT)"))
	for range 2 {
		_, err := OpenURL(t.Context(), url)
		assertErrorContains(t, err, "'users' already exists")
	}
}

func TestMySQL_RejectsOversizedIdentifier(t *testing.T) {
	url := requireMigratedServer(t, "mysql")
	admin := testdb.ConnectMySQL(t, url)
	testenv.Must(admin.ExecContext(t.Context(), "SET GLOBAL sql_mode = ''"))
	defer func() { testenv.Must(admin.ExecContext(t.Context(), "SET GLOBAL sql_mode = DEFAULT")) }()
	s := mustOpenURL(t, url)
	err := s.Write(t.Context(), func(tx *Tx) error { return tx.PutPool(Pool{Name: strings.Repeat("x", maxIndexBytes+1)}) })
	assertErrorContains(t, err, "too long for column 'name'")
	assertEqual(t, len(testenv.Must(s.ListPools(t.Context()))), 1)
}

// crashingConnector creates connections that close, as those of a killed process do, after a number of statements.
type crashingConnector struct {
	mysqlConnector
	remainingCount *int
}

func (c crashingConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.mysqlConnector.Connect(ctx)
	if err == nil {
		conn.(*mysqlConn).mysqlDriverConn = crashingConn{conn.(*mysqlConn).mysqlDriverConn, c.remainingCount}
	}
	return conn, err
}

type crashingConn struct {
	mysqlDriverConn
	remainingCount *int
}

func (c crashingConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	result, err := c.mysqlDriverConn.ExecContext(ctx, query, args)
	if *c.remainingCount--; *c.remainingCount == 0 {
		return nil, errors.Join(errCrashed, c.Close())
	}
	return result, err
}

var errCrashed = errors.New("crashed")

func getMySQLTableDefinition(t *testing.T, s *Store, table string) string {
	return *testenv.Must(s.queryOne(t.Context(),
		func(definition *string) []any { return []any{new(string), definition} }, `SHOW CREATE TABLE `+table))
}

func describeMySQLSchema(t *testing.T, s *Store) (definitions []string) {
	for _, table := range testenv.Must(s.queryAll(t.Context(), singleColumn[string], `SHOW TABLES`)) {
		columnsAndKeys, _, _ := strings.Cut(getMySQLTableDefinition(t, s, table), "ENGINE=")
		definitions = append(definitions, columnsAndKeys)
	}
	return definitions
}

func TestOpenURL_ResumesKilledMySQLMigration(t *testing.T) {
	url := requireServer(t, "mysql")
	config := testenv.Must(parseMySQLURL(url))
	// Each attempt executes 4 statements before it resumes. It then ends after each of the following in turn.
	attemptCount := 0
	for ; ; attemptCount++ {
		connector := crashingConnector{mysqlConnector{config}, new(4 + 1 + attemptCount%7)}
		s, err := openShared(t.Context(), connector, mysqlDialect{}, "test")
		if err == nil {
			s.Close()
			break
		} else if !errors.Is(err, errCrashed) || attemptCount > 1000 {
			t.Fatalf("attempt %d: %v", attemptCount, err)
		}
	}
	if attemptCount < 50 {
		t.Errorf("the migration was interrupted only %d times", attemptCount)
	}
	s := mustOpenURL(t, url)
	assertEqual(t, describeMySQLSchema(t, s), describeMySQLSchema(t, newStore(t)))
	assertEqual(t, testenv.Must(s.countRows(t.Context(), "lease", whereBuilder{})), 1)
}
