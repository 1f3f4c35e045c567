package testdb

import (
	"fmt"
	"net/url"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"dagc/spec/testutil/testenv"
)

// PgBouncer starts a pooler in transaction mode for the PostgreSQL database or schema at uri, and returns its URI.
// It has 3 server connections, and assigns them in rotation.
func PgBouncer(t testing.TB, uri string) string {
	t.Helper()
	program := testenv.RequireProgram(t, "apt-get install pgbouncer", "pgbouncer", "/usr/sbin/pgbouncer")
	s, target := newServer(t), testenv.Must(url.Parse(uri))
	database := fmt.Sprintf("host=127.0.0.1 port=%s", target.Port())
	if schema := target.Query().Get("search_path"); schema != "" {
		database += " connect_query='SET search_path = " + schema + "'"
	}
	configFile := s.writeFile("pgbouncer.ini", fmt.Sprintf(`[databases]
%s = %s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = plain
auth_file = %s
pool_mode = transaction
default_pool_size = 3
server_round_robin = 1
`, Database, database, s.port, s.writeFile("users.txt", fmt.Sprintf("%q %q\n", Login, Password))))
	testenv.StartServer(t, s.newCommand(program, configFile), "process up", syscall.SIGKILL)
	return s.formatURI("postgres")
}

// ReplicatedPostgres is a PostgreSQL primary with an asynchronous streaming replica.
type ReplicatedPostgres struct {
	// URI names both hosts, the replica first.
	URI string

	primary, replica *server
	stopPrimary      func()
}

// StartReplicatedPostgres starts a primary and its replica.
func StartReplicatedPostgres(t testing.TB) *ReplicatedPostgres {
	t.Helper()
	r := &ReplicatedPostgres{primary: newPostgresServer(t), replica: newServer(t)}
	r.stopPrimary = r.primary.startPostgres()
	r.replica.runProgram(findPostgresProgram(t, "pg_basebackup"), "--dbname="+r.primary.formatURI("postgres"),
		"--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	r.replica.startPostgres()
	r.URI = fmt.Sprintf("postgres://%s:%s@127.0.0.1:%s,127.0.0.1:%s/%s", Login, Password, r.replica.port, r.primary.port, Database)
	return r
}

// StopReplication waits until the replica has every commit so far, and disconnects it. FailOver loses later commits.
func (r *ReplicatedPostgres) StopReplication() {
	position := r.primary.queryPostgres(`SELECT pg_current_wal_lsn()`)
	r.replica.queryPostgres(`DO $$ BEGIN WHILE pg_last_wal_replay_lsn() < '` + position + `' LOOP PERFORM pg_sleep(0.01); END LOOP; END $$`)
	r.replica.queryPostgres(`ALTER SYSTEM SET primary_conninfo = ''`)
	r.replica.queryPostgres(`SELECT pg_reload_conf()`)
	r.replica.queryPostgres(`DO $$ BEGIN WHILE EXISTS (SELECT FROM pg_stat_wal_receiver) LOOP PERFORM pg_sleep(0.01); END LOOP; END $$`)
}

// EnableSynchronousCommit makes each later commit wait for the replica, so that FailOver loses none.
func (r *ReplicatedPostgres) EnableSynchronousCommit() {
	r.primary.queryPostgres(`ALTER SYSTEM SET synchronous_standby_names = '*'`)
	r.primary.queryPostgres(`SELECT pg_reload_conf()`)
}

// FailOver crashes the primary, and promotes the replica.
func (r *ReplicatedPostgres) FailOver() {
	r.stopPrimary()
	r.replica.queryPostgres(`SELECT pg_promote()`)
}

// queryPostgres returns the first value of statement's result, or "".
func (s *server) queryPostgres(statement string) string {
	ctx := s.t.Context()
	conn := testenv.Must(pgconn.Connect(ctx, s.formatURI("postgres")))
	defer conn.Close(ctx)
	result := conn.ExecParams(ctx, statement, nil, nil, nil, nil).Read()
	s.requireNoError(result.Err)
	if len(result.Rows) == 0 {
		return ""
	}
	return string(result.Rows[0][0])
}
