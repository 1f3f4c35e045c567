package e2e

import "testing"

const rebuildSource = `
asset regions = "s3://lake/regions" { partition = {time: "daily", keys: ["eu", "us"]}; freshness = 1s }
dag regional {
  param is_valid: bool = true
  paused = true
  @task build { value = 1; expect = partition_key == "eu" && params.is_valid; outlets = [regions] }
}`

func TestREST_RebuildsPartitionsAndReportsLateness(t *testing.T) {
	t.Parallel()
	s := startRESTAsAdmin(t)
	s.writeFile("dags/regional.dag", rebuildSource)
	s.waitForField("get_assets", "?uri_pattern=regions", "assets.*.is_late", "true")
	s.get("get_metrics", "").assertBodyContains("dagc_late_assets 1")
	id := s.get("get_assets", "?uri_pattern=regions").getField("assets.0.id")

	body := `{"asset_id": ` + id + `, "from": "2026-03-01", "to": "2026-03-01"}`
	s.callOperation("create_rebuild_dry_run", "", body, 200).assertFields("runs.*.partition", "2026-03-01|eu 2026-03-01|us")
	s.callOperation("create_rebuild", "", body, 200).assertFields("id", "1", "state", "active", "steps.pending", "2", "created_by", "admin")
	s.callOperation("create_rebuild", "", body, 409)
	s.callOperation("pause_rebuild", "1", "", 200).assertFields("state", "paused")
	s.callOperation("unpause_rebuild", "1", "", 200).assertFields("state", "active")
	s.callOperation("cancel_rebuild", "1", "", 200).assertFields("state", "cancelled", "steps.cancelled", "2")
	s.callOperation("cancel_rebuild", "1", "", 409)
	s.callOperation("get_rebuild", "9", "", 404)
	s.callOperation("create_rebuild", "", `{"asset_id": `+id+`}`, 400)

	s.callOperation("patch_dag", "regional", `{"is_paused": false}`, 200)
	s.callOperation("create_rebuild", "", body, 200)
	s.waitForField("get_rebuild", "2", "state", "failed")
	s.get("list_rebuilds", "").assertFields("rebuilds.*.id", "2 1")
	s.get("list_rebuild_steps", "2?state=failed").assertFields("steps.*.partition", "2026-03-01|us", "total_entries", "1")
	s.get("get_asset_partitions", id+"?to=2026-03-02").assertFields("partitions.*.state", "missing missing present failed",
		"partitions.3.dag_id", "regional", "counts.missing", "2")
	s.get("get_asset_partitions", id+"?key=eu&state=present").assertFields("partitions.*.partition", "2026-03-01|eu")
	s.callOperation("get_asset_partitions", id+"?from=monday", "", 400)
	s.get("get_audit", "?operation=rebuild.cancel").assertFields("audit.*.name", "1")
}
