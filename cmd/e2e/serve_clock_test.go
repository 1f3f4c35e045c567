package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/store"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

func TestServe_ReportsAndResetsFutureSchedule(t *testing.T) {
	t.Parallel()
	database := testdb.NewSchema(t, testdb.Postgres(t))
	source := fmt.Sprintf(`dag d { schedule = "@daily"; start_date = %q; catchup = true; @task t {} }`, time.Now().UTC().Format(time.DateOnly))
	c := testcluster.New(t, "dagc", database, map[string]string{"a.dag": source})
	server := c.StartServer("server")
	db := testenv.Must(store.OpenPostgres(t.Context(), database))
	defer db.Close()
	c.WaitUntil("the first tick has run", func() bool {
		runs := testenv.Must(db.ListRuns(t.Context(), store.RunFilter{DagID: "d"}))
		return len(runs) > 0 && runs[0].Status.Done
	})

	// This is the position after a start with the clock ahead.
	server.Signal(syscall.SIGTERM)
	server.Wait()
	dag := testenv.Must(db.GetDag(t.Context(), "d"))
	dag.LastTick.LogicalDate = time.Now().AddDate(0, 0, 30)
	dag.LastTick.RunAfter = dag.LastTick.LogicalDate
	if err := db.Write(t.Context(), func(tx *store.Tx) error { return tx.PutDag(dag) }); err != nil {
		t.Fatal(err)
	}
	server = c.StartServer("restarted")
	c.Trigger(server, "d", "manual")
	c.WaitForRun("d", "manual", "success")

	waitForHealth(c, server, `"problems":["schedule_in_future"]`)
	const fix = "dagc dags reset-schedule d"
	assertContains(t, c.Run("tasks", "why", "d", "t"), fix)
	assertContains(t, c.GetPage(server, "/"), fix)
	assertContains(t, c.GetPage(server, "/dags/d"), fix)
	c.Run("dags", "reset-schedule", "d")
	waitForHealth(c, server, `"scheduler":{"status":"healthy"`)
}
