package testdb

import (
	"crypto/rand"
	"database/sql"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql" // The driver of ConnectMySQL.
	"github.com/jackc/pgx/v5/pgconn"

	"dagc/spec/testutil/testenv"
)

const serverURIEnv = "DAGC_TEST_DATABASE"

// RerunOnPostgres runs the package's tests that match pattern (as in go test -run) again, in a subprocess in which
// NewRerunSchema returns PostgreSQL schemas. It fails if an alternative of pattern selects no test, as after a rename.
func RerunOnPostgres(t *testing.T, pattern string) { rerun(t, pattern, Postgres) }

// RerunOnMySQL is RerunOnPostgres for MySQL.
func RerunOnMySQL(t *testing.T, pattern string) {
	rerun(t, pattern, func(t testing.TB) string { return MySQL(t, "Europe/Berlin") })
}

// RerunOnMariaDB is RerunOnPostgres for MariaDB.
func RerunOnMariaDB(t *testing.T, pattern string) { rerun(t, pattern, MariaDB) }

func rerun(t *testing.T, pattern string, startServer func(testing.TB) string) {
	if IsRerun() {
		t.Skip("this is the second run")
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run="+pattern)
	cmd.Env = append(os.Environ(), serverURIEnv+"="+startServer(t))
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("in the second run: %v\n%s", err, output)
	}
	for _, alternative := range findUnmatchedAlternatives(pattern, string(output)) {
		t.Errorf("alternative %q of pattern %q selects no test", alternative, pattern)
	}
}

// IsRerun reports whether this is a second run, such as that of RerunOnPostgres.
func IsRerun() bool { return os.Getenv(serverURIEnv) != "" }

// NewRerunSchema returns the URI of an empty schema in a second run, and otherwise "".
func NewRerunSchema(t testing.TB) string {
	uri := os.Getenv(serverURIEnv)
	if uri == "" {
		return ""
	}
	return NewSchema(t, uri)
}

// NewSchema makes an empty schema in the server that Postgres, MySQL or MariaDB started, and returns its URI.
func NewSchema(t testing.TB, uri string) string {
	t.Helper()
	name := "s" + strings.ToLower(rand.Text())
	if strings.HasPrefix(uri, "mysql:") {
		testenv.Must(ConnectMySQL(t, uri).ExecContext(t.Context(), "CREATE DATABASE "+name))
		return strings.TrimSuffix(uri, Database) + name
	}
	conn, err := pgconn.Connect(t.Context(), uri)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	if err := conn.Exec(t.Context(), "CREATE SCHEMA "+name).Close(); err != nil {
		t.Fatal(err)
	}
	return uri + "?search_path=" + name
}

// ConnectMySQL returns an administrator's connection pool for the MySQL or MariaDB database at uri.
func ConnectMySQL(t testing.TB, uri string) *sql.DB {
	address := testenv.Must(url.Parse(uri))
	db := testenv.Must(sql.Open("mysql", Login+":"+Password+"@tcp("+address.Host+")"+address.Path))
	db.SetMaxIdleConns(0)
	t.Cleanup(func() { db.Close() })
	return db
}
