// Package testdb starts real database servers for tests.
//
// Each call starts a new, empty server on a loopback port, and stops it when
// the test ends. That takes a second or two, so share one among subtests. A
// test is skipped if the server is not installed, as package testenv decides.
package testdb

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"dagc/spec/testutil/testenv"
)

// The login, password and database of every server.
const (
	Login    = "tester"
	Password = "db-pass-7431"
	Database = "postgres"
)

// Postgres starts PostgreSQL and returns its URI.
func Postgres(t testing.TB) string {
	t.Helper()
	uri, _ := RestartablePostgres(t)
	return uri
}

// RestartablePostgres is Postgres, with a function that crashes the server and starts it again.
func RestartablePostgres(t testing.TB) (uri string, restart func()) {
	t.Helper()
	s := newPostgresServer(t)
	stop := s.startPostgres()
	return s.formatURI("postgres"), func() {
		stop()
		stop = s.startPostgres()
	}
}

func findPostgresProgram(t testing.TB, name string) string {
	initdb := testenv.RequireProgram(t, "apt-get install postgresql", "initdb", "/usr/lib/postgresql/*/bin/initdb")
	return filepath.Join(filepath.Dir(testenv.Must(filepath.EvalSymlinks(initdb))), name)
}

func newPostgresServer(t testing.TB) *server {
	initdb := findPostgresProgram(t, "initdb")
	s := newServer(t)
	passwordFile := s.writeFile("password", Password)
	s.runProgram(initdb, "--pgdata=data", "--username="+Login, "--pwfile="+passwordFile, "--auth=scram-sha-256", "--encoding=UTF8",
		"--no-locale", "--lc-ctype=C.UTF-8", "--no-sync")
	return s
}

// startPostgres returns a function that crashes the server.
func (s *server) startPostgres() (stop func()) {
	daemon := s.newCommand(findPostgresProgram(s.t, "postgres"), "-D", "data", "-p", s.port,
		"-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=", "-c", "fsync=off", "-c", "timezone=UTC")
	// The line continues with "connections" on a primary, and "read-only connections" on a replica.
	return testenv.StartServer(s.t, daemon, "ready to accept", syscall.SIGQUIT)
}

// MariaDB starts MariaDB and returns its URI.
func MariaDB(t testing.TB) string {
	t.Helper()
	const installHint = "apt-get install mariadb-server"
	program, prepare := testenv.RequireProgram(t, installHint, "mariadbd", "/usr/sbin/mariadbd"), testenv.RequireProgram(t, installHint, "mariadb-install-db")
	s := newServer(t)
	flags := []string{
		"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir, "--innodb-log-file-size=4M",
		"--innodb-flush-method=nosync", "--debug-no-sync", "--character-set-server=utf8mb4", "--max-allowed-packet=64M",
		"--innodb-file-per-table=OFF",
	}
	s.runProgram(prepare, append(flags, "--skip-test-db")...)
	initFile := s.writeFile("init.sql", fmt.Sprintf("CREATE DATABASE %s;\nGRANT ALL ON *.* TO %s@'127.0.0.1' IDENTIFIED BY '%s';\n", Database, Login, Password))
	daemon := s.newCommand(program, append(flags, "--init-file="+initFile, "--skip-name-resolve",
		"--bind-address=127.0.0.1", "--port="+s.port, "--socket="+filepath.Join(s.dir, "socket"))...)
	testenv.StartServer(t, daemon, "ready for connections", syscall.SIGKILL)
	return s.formatURI("mysql")
}

// MySQL starts Oracle's MySQL with the operating system time zone zoneName, and returns its URI.
func MySQL(t testing.TB, zoneName string) string {
	t.Helper()
	// MariaDB also installs a mysqld, so the server is located through a program that only Oracle ships.
	utility := testenv.RequireProgram(t, "micromamba install -c conda-forge mysql-server", "ibd2sdi")
	program := filepath.Join(filepath.Dir(utility), "mysqld")
	s := newServer(t)
	flags := []string{
		"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir, "--skip-log-bin",
		"--innodb-redo-log-capacity=8M", "--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--performance-schema=OFF",
		"--innodb-file-per-table=OFF",
	}
	if s.credential != nil {
		// Another user cannot execute a program that is installed in root's home directory.
		s.credential = nil
		flags = append(flags, "--user=root")
	}
	s.runProgram(program, append(flags, "--initialize-insecure")...)
	account := Login + "@'127.0.0.1'"
	initFile := s.writeFile("init.sql", fmt.Sprintf("CREATE DATABASE %s;\nCREATE USER %s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[2]s;\n",
		Database, account, Password))
	daemon := s.newCommand(program, append(flags, "--init-file="+initFile, "--skip-name-resolve", "--mysqlx=OFF",
		"--bind-address=127.0.0.1", "--port="+s.port, "--socket="+filepath.Join(s.dir, "socket"))...)
	daemon.Env = append(daemon.Env, "TZ="+zoneName)
	testenv.StartServer(t, daemon, "ready for connections", syscall.SIGKILL)
	return s.formatURI("mysql")
}

type server struct {
	t         testing.TB
	dir, port string
	// credential is the account that runs the server if the test runs as root, which servers reject.
	credential *syscall.Credential
}

func newServer(t testing.TB) *server {
	s := &server{t: t, port: testenv.ReservePort(t)}
	// t.TempDir is not accessible to other users.
	dir, err := os.MkdirTemp("", "dagc-db-")
	s.requireNoError(err)
	s.dir = dir
	t.Cleanup(func() { os.RemoveAll(dir) })
	if os.Geteuid() == 0 {
		account, err := user.Lookup("nobody")
		s.requireNoError(err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		s.requireNoError(os.Chown(dir, uid, gid))
		s.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	return s
}

func (s *server) requireNoError(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *server) formatURI(scheme string) string {
	return fmt.Sprintf("%s://%s:%s@127.0.0.1:%s/%s", scheme, Login, Password, s.port, Database)
}

func (s *server) writeFile(name, text string) string {
	path := filepath.Join(s.dir, name)
	s.requireNoError(os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (s *server) newCommand(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.credential}
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/bin:" + filepath.Dir(program), "LC_ALL=C"}
	return cmd
}

func (s *server) runProgram(program string, args ...string) {
	if output, err := s.newCommand(program, args...).CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}
