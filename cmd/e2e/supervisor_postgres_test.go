package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/spec/testutil/testdb"
)

func TestSupervisor_KeepsTryThroughDatabaseCrashAndFailover(t *testing.T) {
	t.Parallel()
	uri, restartDatabase := testdb.RestartablePostgres(t)
	c := testcluster.New(t, "dagc", testdb.NewSchema(t, uri), map[string]string{"d.dag": `dag d {
  @task t { bash = "for i in 1 2 3; do echo $i; echo $i >> $SCRATCH/steps; until test -e $SCRATCH/go$i; do sleep 0.02; done; done" }
}`})
	waitForSteps := func(steps string) {
		c.WaitUntil("the steps "+steps, func() bool { return c.ReadFile("steps") == steps })
	}
	first := c.StartServer("first")
	c.Run("dags", "trigger", "d")
	second := c.StartServer("second")
	waitForSteps("1\n")

	// The paused server loses its lease, and later forwards the calls of its supervisor.
	first.Signal(syscall.SIGSTOP)
	c.WriteFile("go1", "")
	c.WaitUntil("the failover", func() bool { return strings.Contains(second.Log(), "resumed_runs=1") })
	first.Signal(syscall.SIGCONT)
	waitForSteps("1\n2\n")

	c.WriteFile("go2", "")
	restartDatabase()
	c.WriteFile("go3", "")
	c.WaitUntil("the end of the run", func() bool { return strings.Contains(first.Log()+second.Log(), `msg="run ended"`) })
	waitForSteps("1\n2\n3\n")
	state, log := c.Run("tasks", "state", "d", "t", "latest"), c.Run("tasks", "logs", "d", "latest", "t")
	if state != "success" || log != "1\n2\n3" {
		t.Errorf("the task is %s with the log %q", state, log)
	}
}

func TestSupervisor_UploadsLargeLogAcrossServerCrash(t *testing.T) {
	t.Parallel()
	const lineCount = 400_000
	c := testcluster.New(t, "dagc", testdb.NewSchema(t, testdb.Postgres(t)), map[string]string{"d.dag": fmt.Sprintf(`dag d {
  @task t { bash = "for i in 1 2 3; do seq %d; echo $i >> $SCRATCH/steps; until test -e $SCRATCH/go$i; do sleep 0.02; done; done" }
}`, lineCount)})
	server := c.StartServer("server")
	c.Run("dags", "trigger", "d")
	c.WaitUntil("the first step", func() bool { return c.ReadFile("steps") == "1\n" })
	server.Signal(syscall.SIGKILL)
	c.WriteFile("go1", "")
	c.WaitUntil("the second step", func() bool { return c.ReadFile("steps") == "1\n2\n" })
	c.WriteFile("go2", "")
	c.WriteFile("go3", "")
	server = c.StartServer("server")
	c.WaitUntil("the end of the run", func() bool { return strings.Contains(server.Log(), `msg="run ended"`) })

	var lines strings.Builder
	for line := range lineCount {
		fmt.Fprintln(&lines, line+1)
	}
	expected := strings.TrimSpace(strings.Repeat(lines.String(), 3))
	if actual := c.Run("tasks", "logs", "d", "latest", "t"); actual != expected {
		t.Errorf("the log of %d bytes differs from the task's output of %d bytes", len(actual), len(expected))
	}
}
