package e2e

import (
	"strings"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testdb"
)

func TestServe_ContinuesLoopAfterRestart(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, "dagc", testdb.NewSchema(t, testdb.Postgres(t)), map[string]string{"a.dag": `
dag d {
  @group double -> int {
    repeat_until = output > 100; max_iterations = 2
    @task review { approval = "Run iteration {{ iteration }}?" }
    @task step -> int { bash = "echo $(( {{ previous_result ?? 1 }} * 2 ))" }
    @task start { trigger_dag = "child"; wait = true }
    review >> step >> start
    return step.output
  }
  @task report { bash = "echo result {{ double.output }}" }
}
dag child { @task noop {} }`})
	server := c.StartServer("server")
	c.Trigger(server, "d", "r")
	waitForApproval := func(question string) {
		c.WaitUntil("a task asks "+question, func() bool { return strings.Contains(c.Run("tasks", "approvals"), question) })
	}
	waitForApproval("Run iteration 1?")
	c.Run("tasks", "approve", "d", "r", "double.review", "approve")
	waitForApproval("Run iteration 2?")
	server.Kill()
	server = c.StartServer("server")
	assertContains(t, c.Run("tasks", "why", "d", "r", "report"), "waits for the group double, which may repeat")
	c.Run("tasks", "approve", "d", "r", "double.review", "approve")
	c.WaitForRun("d", "r", engine.RunFailed)

	_, children := c.RequestAsAdmin(server, "GET", "/api/v2/dags/child/dagRuns", nil)
	assertContains(t, children, `"total_entries":2`)
	_, try := c.RequestAsAdmin(server, "GET", "/api/v2/dags/d/dagRuns/r/taskInstances/double.step/tries/2", nil)
	assertContains(t, try, `"iteration":2`)
	assertContains(t, c.GetPage(server, "/dags/d/runs/r/tasks/double.step"), "Try 1, iteration 1")

	c.Run("tasks", "mark", "d", "r", "double.repeat_until", "success")
	c.WaitForRun("d", "r", engine.RunSuccess)
	assertContains(t, c.Run("tasks", "logs", "d", "r", "report"), "result 4")
}
