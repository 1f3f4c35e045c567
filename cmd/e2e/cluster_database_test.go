package e2e

import (
	"strings"
	"syscall"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testdb"
)

func TestCluster_CopiesAndFailsOverOnEachDatabase(t *testing.T) {
	t.Parallel()
	for name, startServer := range map[string]func(testing.TB) string{
		"MySQL":     func(t testing.TB) string { return testdb.MySQL(t, "UTC") },
		"MariaDB":   testdb.MariaDB,
		"PgBouncer": testdb.Postgres,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			uri := startServer(t)
			newDatabase := func(t *testing.T) string {
				if name == "PgBouncer" {
					return testdb.PgBouncer(t, testdb.NewSchema(t, uri))
				}
				return testdb.NewSchema(t, uri)
			}
			t.Run("Copy", func(t *testing.T) { testClusterCopy(t, newDatabase(t)) })
			t.Run("LeaderFailover", func(t *testing.T) { testLeaderFailover(t, newDatabase(t)) })
		})
	}
}

func testLeaderFailover(t *testing.T, database string) {
	c := testcluster.New(t, "dagc", database, map[string]string{"wait.dag": waitingDag})
	first := c.StartServer("first")
	startWaitingRun(c, first, "before")
	second := c.StartServer("second")
	first.Signal(syscall.SIGSTOP)
	c.WaitUntil("the failover", func() bool { return strings.Contains(second.Log(), "resumed_runs=1") })
	first.Signal(syscall.SIGCONT)
	assertRunsContinue(t, c, first)
}

func TestCluster_SurvivesPostgresFailoverToReplica(t *testing.T) {
	t.Parallel()
	servers := testdb.StartReplicatedPostgres(t)
	servers.EnableSynchronousCommit()
	c := testcluster.New(t, "dagc", servers.URI, map[string]string{"wait.dag": waitingDag})
	server := c.StartServer("server")
	startWaitingRun(c, server, "before")
	servers.FailOver()
	assertRunsContinue(t, c, server)
}

// assertRunsContinue releases the run `before` of waitingDag, and triggers another through server.
func assertRunsContinue(t *testing.T, c *testcluster.Cluster, server *testcluster.Process) {
	c.WriteFile("before.go", "")
	c.WriteFile("after.go", "")
	if task := c.WaitForRun("wait", "before", engine.RunSuccess)["it"]; task.Try != 1 {
		t.Errorf("the task took %d tries, expected 1", task.Try)
	}
	if actual := c.Run("tasks", "logs", "wait", "before", "it"); actual != "before\nafter" {
		t.Errorf("actual log %q", actual)
	}
	c.Trigger(server, "wait", "after")
	c.WaitForRun("wait", "after", engine.RunSuccess)
}
