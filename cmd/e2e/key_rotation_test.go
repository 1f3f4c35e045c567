package e2e

import (
	"database/sql"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"dagc/spec/testutil/testenv"
)

func (s *serveFixture) openStateDatabase() *sql.DB {
	db := testenv.Must(sql.Open("sqlite", filepath.Join(s.dir, "state", "state.db")+"?_busy_timeout=60000&_txlock=immediate"))
	s.t.Cleanup(func() { db.Close() })
	return db
}

// deleteRetiredKeys makes each value that was not re-encrypted unreadable.
func (s *serveFixture) deleteRetiredKeys() {
	result := testenv.Must(s.openStateDatabase().Exec(`DELETE FROM vault WHERE kind = 'key' AND name = 'retired'`))
	if rowCount := testenv.Must(result.RowsAffected()); rowCount != 1 {
		s.t.Fatalf("deleted %d rows, expected 1", rowCount)
	}
}

func TestRotateKey_SurvivesKill(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("d.dag", `dag d {
  param token: secret
  @task first -> secret { bash = "echo hunter2-output" }
  @task other -> secret { bash = "echo -other" }
  @task second {
    env  = {ALL: first.output + other.output + params.token + secrets.stored + conns.api.password}
    bash = "test -e fixed && echo $ALL > received"
  }
}`)
	s.runShell(`echo -stored | dagc secrets set stored; dagc connections add api --conn-uri http://user:-password@api.example
		dagc variables set region europe; ! dagc run d.dag -p token=-param; cp state/vault.key old.key`)

	// The write lock holds the command between its new key file and its commit.
	lock := testenv.Must(s.openStateDatabase().Begin())
	rotation := s.newCommand("dagc", "secrets", "rotate-key")
	s.requireNoError(rotation.Start())
	s.waitForValue("exists", func() string {
		if _, err := os.Stat(filepath.Join(s.dir, "state", "vault.key.new")); err != nil {
			return err.Error()
		}
		return "exists"
	})
	s.requireNoError(rotation.Process.Kill())
	_ = rotation.Wait()
	s.requireNoError(lock.Rollback())
	s.requireOutput("europe", "variables", "get", "region")

	s.requireOutput("Re-encrypted 6 values.", "secrets", "rotate-key")
	// These are the files after a kill between the commit and the rename.
	s.runShell("cp state/vault.key new.key; mv state/vault.key state/vault.key.new; cp old.key state/vault.key")
	s.requireOutput("europe", "variables", "get", "region")
	s.runShell(`cmp new.key state/vault.key; test ! -e state/vault.key.new
		DAGC_KEY=$(cat old.key) dagc variables get region 2>&1 | grep 'is not the one'`)

	s.runShell(`export DAGC_KEY=$(cat new.key); rm state/vault.key
		dagc secrets rotate-key 2>&1 | grep 'set $DAGC_NEW_KEY'
		DAGC_NEW_KEY=short dagc secrets rotate-key 2>&1 | grep 'fewer than 32'
		export DAGC_NEW_KEY=0123456789abcdef0123456789abcdef
		dagc secrets rotate-key 2>&1 | grep 'Re-encrypted 6 values'
		dagc secrets rotate-key 2>&1 | grep 'already uses'
		test ! -e state/vault.key; echo $DAGC_NEW_KEY > state/vault.key`)
	s.deleteRetiredKeys()
	s.runShell("touch fixed; dagc run d.dag --resume; grep -x hunter2-output-other-param-stored-password received")
}

func TestRotateKey_ReencryptsStoredResult(t *testing.T) {
	s := newServeFixture(t)
	s.storeSecretResult()
	s.requireOutput("Re-encrypted 1 value.", "secrets", "rotate-key")
	s.deleteRetiredKeys()
	s.startServer("dags")
	s.waitForValue("first:success:1 second:success:1", s.describeTasks)
	s.requireOutput("a server is running", "secrets", "rotate-key")
}

func TestRotateKey_KeepsResultOfRunningTask(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/d.dag", `dag d {
  @task first -> secret { bash = "touch started; until test -e go; do sleep 0.02; done; echo hunter2-token" }
  @task second { env = {TOKEN: first.output}; bash = "test $TOKEN = hunter2-token" }
}`)
	s.startServer("dags")
	s.triggerRun("d")
	s.runShell("until test -e dags/started; do sleep 0.02; done")
	s.stopServer(syscall.SIGKILL)
	s.runShell("dagc secrets rotate-key; touch dags/go")
	s.waitForNoSupervisor()
	s.startServer("dags")
	s.waitForValue("first:success:1 second:success:1", s.describeTasks)
}
