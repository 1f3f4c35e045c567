package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// newBulkCommand returns the command that runs a dag of one task in directory, with the connection `db` set to uri.
func newBulkCommand(t *testing.T, directory, uri, task string) *exec.Cmd {
	source := "dag bulk {\n  defaults { conn = \"db\" }\n  @task step " + task + "\n}\n"
	if err := os.WriteFile(filepath.Join(directory, "bulk.dag"), []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(t.Context(), "dagc", "run", "bulk.dag")
	command.Dir = directory
	command.Env = append(os.Environ(), "AIRFLOW_CONN_DB="+uri, "DAGC_HOME="+t.TempDir())
	return command
}

func runBulkTask(t *testing.T, directory, uri, task string) {
	t.Helper()
	if output, err := newBulkCommand(t, directory, uri, task).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", task, err, output)
	}
}

// killDuringSleep starts command, and kills it when a session of the server at uri is in pg_sleep.
func killDuringSleep(t *testing.T, command *exec.Cmd, uri string) {
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	runBulkTask(t, t.TempDir(), uri, `{ timeout = 1m; sql = "do $$ begin while not exists `+
		`(select from pg_stat_activity where wait_event = 'PgSleep') loop `+
		`perform pg_sleep(0.02), pg_stat_clear_snapshot(); end loop; end $$" }`)
	_ = command.Process.Kill()
	_ = command.Wait()
}

func TestLoad_KillLeavesTableUnchanged(t *testing.T) {
	t.Parallel()
	uri := testdb.Postgres(t)
	directory := t.TempDir()
	// The default sleeps in the middle of the file, after the old row has been deleted.
	runBulkTask(t, directory, uri, `{ sql = "create sequence n; create table t (s text, `+
		`pause text default pg_sleep(case nextval('n') when 5000 then 600 else 0 end)::text); insert into t values ('old')" }`)
	if err := os.WriteFile(filepath.Join(directory, "rows.csv"), []byte("s\n"+strings.Repeat("new\n", 6000)), 0o600); err != nil {
		t.Fatal(err)
	}
	killDuringSleep(t, newBulkCommand(t, directory, uri+"?client_connection_check_interval=100",
		`{ load = "rows.csv"; table = "t"; mode = "replace" }`), uri)

	// The lock waits for the killed load's transaction to end.
	runBulkTask(t, directory, uri, `{ save_to = "after.csv"; sql = "set lock_timeout = '1min'; lock table t; select s from t limit 2" }`)
	if actual := string(testenv.Must(os.ReadFile(filepath.Join(directory, "after.csv")))); actual != "s\nold\n" {
		t.Errorf("the table contains %q, expected its old row", actual)
	}
}

func TestSaveTo_KillLeavesFileUnchanged(t *testing.T) {
	t.Parallel()
	uri := testdb.Postgres(t)
	directory := t.TempDir()
	runBulkTask(t, directory, uri, `{ sql = "select 'old' s"; save_to = "rows.csv" }`)
	// The server sleeps after 30 MB of rows, which exceed the socket's buffers, so dagc has written some of them.
	command := newBulkCommand(t, directory, uri, `{ save_to = "rows.csv"; `+
		`sql = "select repeat('x', 999) s from generate_series(1, 30000) union all select pg_sleep(600)::text" }`)
	killDuringSleep(t, command, uri)

	if actual := string(testenv.Must(os.ReadFile(filepath.Join(directory, "rows.csv")))); actual != "s\nold\n" {
		t.Errorf("the file contains %.40q, expected its old row", actual)
	}
	// Only Linux has files without a name. Elsewhere a hidden temporary file remains.
	if entries := testenv.Must(os.ReadDir(directory)); runtime.GOOS == "linux" && len(entries) != 2 {
		t.Errorf("the directory contains %v, expected bulk.dag and rows.csv", entries)
	}
}
