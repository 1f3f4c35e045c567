package e2e

import (
	"strings"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/spec/testutil/testdb"
)

func TestServe_ReportsDeclaredPoolAndSkippedTicks(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, "dagc", testdb.NewSchema(t, testdb.Postgres(t)), map[string]string{
		"pools.dag": `pool api { slots = 4; rate = "1/d" }`,
		"a.dag": `dag d {
  schedule = 1s; start_date = "2026-01-01"; overlap = "skip"
  @task first { value = 1; pool = "api" }
  @task second { value = first.output; pool = "api" }
}`,
	})
	server := c.StartServer("server")
	c.WaitUntil("the rate blocks the second task, and a tick is skipped", func() bool {
		output, _ := c.Command("tasks", "why", "d", "second").Output() // It fails until the dag has a run.
		return strings.Contains(string(output), "whose rate of 1/d") && strings.Contains(string(output), "skipped ticks")
	})
	assertContains(t, c.Run("dags", "details", "d"), "skipped ticks")
	assertContains(t, c.GetPage(server, "/dags/d"), "Skipped ticks")
	_, details := c.RequestAsAdmin(server, "GET", "/api/v2/dags/d/details", nil)
	assertContains(t, details, `"overlap":"skip"`)
	assertContains(t, details, `"latest_dates":["`)

	_, pool := c.RequestAsAdmin(server, "PATCH", "/api/v2/pools/api", map[string]int{"slots": 2})
	assertContains(t, pool, `"rate":"1/d","declared_in":"pools.dag","declared_slots":4`)
	const override = "slots = 2 overrides the 4 declared in pools.dag"
	assertContains(t, c.GetPage(server, "/pools"), override)
	assertContains(t, c.GetPage(server, "/pools"), "<code>1/d</code>")
	assertContains(t, c.GetPage(server, "/pools/edit?edit=api"), override)
}
