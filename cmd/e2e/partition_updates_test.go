package e2e

import "testing"

func TestPartitions_BypassCacheAfterEventOrInRebuild(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/a.dag", `
asset raw = "raw" { partition = "daily" }
asset clean = "clean" { partition = "daily" }
dag extract {
  schedule = "@daily"; start_date = "2026-03-01"; end_date = "2026-03-01"; catchup = true
  @task write { cache = 1d; bash = "echo extract {{ ds }} >> calls"; outlets = [raw] }
}
dag transform {
  schedule = raw
  @task write { cache = 1d; bash = "echo transform {{ ds }} >> calls"; outlets = [clean] }
}`)
	const extract, transform = "extract 2026-03-01", "transform 2026-03-01"
	s.startServer("dags")
	expected := extract + "\n" + transform
	s.waitForRuns(2)
	s.waitForFile("dags/calls", expected)

	// A run with the same events hits the cache, and one with a newer event misses it.
	s.runDagcLine("dags trigger transform --partition 2026-03-01 --wait")
	s.waitForFile("dags/calls", expected)
	s.runDagcLine("assets post raw --partition 2026-03-01")
	s.waitForRuns(4)
	expected += "\n" + transform
	s.waitForFile("dags/calls", expected)

	// A rebuild bypasses it in a new run with the same events, and in a cleared run.
	s.runDagcLine("assets rebuild clean --from 2026-03-01 --to 2026-03-01")
	s.waitForLog(`msg="rebuild ended"`)
	expected += "\n" + transform
	s.waitForFile("dags/calls", expected)
	s.runDagcLine("assets rebuild raw --from 2026-03-01 --to 2026-03-01 --downstream")
	s.waitForFile("dags/calls", expected+"\n"+extract+"\n"+transform)
}

func TestAlias_UpdatesPartitionOfEachRecord(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/a.dag", `
asset sales = "sales" { partition = "daily" }
dag export {
  @task write -> list<{uri: string, partition: string, rows: int}> {
    value = [
      {uri: "sales", partition: "2026-03-01", rows: 1},
      {uri: "sales", partition: "2026-03-02", rows: 2},
      {uri: "topic", partition: "7", rows: 3},
    ]
    outlets = [asset_alias("tables")]
  }
}
dag total {
  schedule = sales; max_active_runs = 1
  @task read { bash = "echo {{ partition }} {{ events[0].output.rows }} >> totals" }
}
dag catalog {
  schedule = asset_alias("tables")
  @task read { bash = "echo {{ map(events, #.output.rows) }} {{ map(events, #.asset) }} > catalog" }
}`)
	s.startServer("dags")
	s.runDagcLine("dags trigger export --wait")
	s.waitForFile("dags/totals", "2026-03-01 1\n2026-03-02 2")
	s.waitForFile("dags/catalog", "1 2 3 sales sales topic")
}

func TestAlias_FailsTaskWithoutValidPartition(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/a.dag", `
asset sales = "sales" { partition = "daily" }
asset regions = "regions" { partition = ["eu", "us"] }
dag total { schedule = sales; @task read {} }
dag compare { schedule = regions; @task read {} }
dag export {
  @task bad_name {
    value   = [{uri: "sales", partition: "2026-03-01"}, {uri: "sales", partition: "2026-02-30"}]
    outlets = [asset_alias("tables")]
  }
  @task no_key { value = "regions"; outlets = [asset_alias("tables")] }
}`)
	s.startServer("dags")
	s.runDagc(1, "dags", "trigger", "export", "--wait")
	assertMatchesAll(t, s.runDagcLine("runs show export"), `bad_name failed .*2026-02-30`, `no_key failed .*regions needs a partition`)
	assertMatchesAll(t, s.runDagcLine("assets events --json"), `^\[ ?\]$`)
}

func TestAssetStatus_EndsAtEndDateOfProducers(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/a.dag", `
asset days = "days" { partition = "daily" }
asset hours = "hours" { partition = "hourly" }
dag early {
  schedule = "@daily"; end_date = "2026-03-02"; paused = true
  @task write { outlets = [days] }
}
dag late {
  schedule = "0 6 * * *"; end_date = "2026-03-05"; timetable = "data_interval"; paused = true
  @task write { outlets = [days] }
}
dag split {
  schedule = days; end_date = "2026-03-02"; partition = "daily"; paused = true
  @task write { outlets = [hours] }
}`)
	s.startServer("dags")
	s.runDagcLine("assets post days --partition 2026-03-01")
	assertContains(t, s.runDagcLine("assets status days"), "1 present, 3 missing")
	assertContains(t, s.runDagcLine("assets status hours --from 2026-03-01"), "0 present, 48 missing")
}
