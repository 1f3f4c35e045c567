package e2e

import (
	"strings"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

func TestExternalNATS_RunsTasksOrReportsUnhealthy(t *testing.T) {
	t.Parallel()
	program := testenv.RequireProgram(t, "apt-get install nats-server", "nats-server", "/usr/sbin/nats-server")
	c := testcluster.New(t, "dagc", testdb.NewSchema(t, testdb.Postgres(t)), map[string]string{"a.dag": `dag d { @task t { bash = "true" } }`})
	port := testenv.ReservePort(t)
	config := c.WriteFile("nats.conf", "") // JetStream is disabled.
	nats := c.Start("nats", nil, program, "-a", "127.0.0.1", "-p", port, "-c", config)
	natsFlag := "--nats=nats://127.0.0.1:" + port
	server := c.StartServer("server", natsFlag)
	c.StartWorker("worker", "default", natsFlag)
	c.Trigger(server, "d", "r")
	waitForHealth(c, server, `"scheduler":{"status":"unhealthy"`)
	waitForHealth(c, server, `"problems":["queue_unavailable"]`)
	c.WaitUntil("`why` names NATS", func() bool { return strings.Contains(c.Run("tasks", "why", "d", "t"), "NATS") })
	assertContains(t, c.GetPage(server, "/"), "NATS")

	// These are the defaults of the NATS Helm chart.
	c.WriteFile("nats.conf", `jetstream { max_memory_store: 0, max_file_store: 1Gi, store_dir: "nats" }`)
	nats.Restart()
	c.WaitForRun("d", "r", engine.RunSuccess)
	waitForHealth(c, server, `"scheduler":{"status":"healthy"`)
}

func waitForHealth(c *testcluster.Cluster, server *testcluster.Process, expected string) {
	c.WaitUntil("the health check contains "+expected, func() bool {
		_, body := c.Request(server, "GET", "/api/v2/monitor/health", "", nil)
		return strings.Contains(body, expected)
	})
}
