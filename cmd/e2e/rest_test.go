package e2e

import (
	"bytes"
	"strings"
	"testing"

	"dagc/cmd/dagc/cli"
)

// TestREST calls, on one server, every operation that dagc shares with Airflow.
func TestREST(t *testing.T) {
	t.Parallel()
	s := startRESTAsAdmin(t)
	s.get("get_health", "").assertFields("scheduler.status", "healthy", "metadatabase.status", "healthy")
	s.callOperation("create_token_cli", "", `{"username": "admin", "password": "`+restPassword+`"}`, 201)
	s.get("get_version", "").assertFields("version", cli.Version())
	for _, checkEndpoints := range []func(*restServer){
		checkDagEndpoints, checkRunEndpoints, checkInstanceEndpoints, checkAssetEndpoints, checkApprovalEndpoints,
		checkClearAndMarkEndpoints, checkBackfillEndpoints, checkPoolEndpoints, checkSettingEndpoints, checkInvalidRequests,
		loadExtraDags, checkQueuedEventEndpoints, checkValueWriteEndpoints, checkBulkEndpoints, checkGroupAndRangeChanges,
		checkWaitEndpoint, checkConnectionTests, checkReportEndpoints, checkFilters, checkOrderByID,
	} {
		checkEndpoints(s)
	}
	s.get("get_audit", "?operation=run.trigger&dag_id=sales").assertFields("audit.*.run_id", "second first", "audit.0.user", "admin", "audit.0.via", "api", "audit.0.address", "127.0.0.1")
	s.get("get_audit", "?limit=100")
	metrics := s.get("get_metrics", "")
	metrics.assertBodyContains(`dagc_dags{state="paused"} 1`)
	metrics.assertBodyContains("dagc_import_errors 1")
	metrics.assertBodyContains(`dagc_tries_ended_total{state="success"}`)
	s.callOperation("delete_dag_run", "sales second", "", 204)
	s.callOperation("delete_dag", "sales", "", 204)
	s.get("get_dag_runs", "sales").assertFields("total_entries", "0")
	for _, response := range s.responses {
		if bytes.Contains(response.body, []byte("s3cret")) {
			t.Errorf("%s leaks a secret: %s", response.url, response.body)
		}
	}
	t.Run("fits Airflow's OpenAPI", func(t *testing.T) { checkAgainstAirflow(t, s) })
}

func checkDagEndpoints(s *restServer) {
	const ids = "dags.*.dag_id"
	s.get("get_dags", "").assertFields(ids, "nightly release report sales", "total_entries", "4")
	s.get("get_dags", "?order_by=-dag_id&limit=2&offset=1").assertFields(ids, "report release", "total_entries", "4")
	s.get("get_dags", "?order_by=is_paused&order_by=-dag_id").assertFields(ids, "sales report release nightly")
	s.get("get_dags", "?dag_id_pattern=R_%25E").assertFields(ids, "release")
	s.get("get_dags", "?tags=shop&tags=daily").assertFields(ids, "release sales")
	s.get("get_dags", "?tags=shop&tags=daily&tags_match_mode=all&owners=ada").assertFields(ids, "sales")
	s.get("get_dags", "?paused=True").assertFields(ids, "nightly", "dags.0.timetable_summary", "@daily")
	s.callOperation("patch_dag", "sales?update_mask=is_paused", `{"is_paused": true}`, 200).assertFields("is_paused", "true")
	s.callOperation("patch_dags", "?dag_id_pattern=~&tags=shop", `{"is_paused": false}`, 200).assertFields(ids, "release sales")
	s.get("get_dag", "sales").assertFields("is_paused", "false", "owners.*", "ada", "relative_fileloc", "shop.dag")
	s.get("get_dag_details", "sales").assertFields("params.rows.value", "3", "doc_md", "Loads the day's sales.", "dag_run_timeout", "PT3600S")
	s.get("get_tasks", "sales").assertFields("tasks.*.task_id", "extract flaky square")
	s.get("get_task", "sales extract").assertFields("downstream_task_ids.*", "flaky square", "operator_name", "bash")
	s.get("get_dag_tags", "?order_by=-name").assertFields("tags.*", "shop daily")
	s.get("get_dag_versions", "sales").assertFields("dag_versions.*.version_number", "1")
	s.get("get_dag_version", "sales 1").assertFields("dag_id", "sales")
	s.get("get_dag_source", "sales").assertBodyContains("dag sales {")
	importErrorID := s.get("get_import_errors", "?filename_pattern=bro").getField("import_errors.0.import_error_id")
	s.get("get_import_error", importErrorID).assertBodyContains("broken.dag:1")
}

func checkRunEndpoints(s *restServer) {
	s.callOperation("trigger_dag_run", "sales", `{"dag_run_id": "first", "logical_date": "2026-03-01T00:00:00Z", "conf": {"rows": 9007199254740993}}`, 200).
		assertFields("conf.rows", "9007199254740993", "triggering_user_name", "admin", "run_type", "manual")
	s.callOperation("trigger_dag_run", "sales", `{"dag_run_id": "second", "logical_date": "2026-02-01T00:00:00Z", "conf": null, "note": "again"}`, 200)
	s.waitForField("get_dag_run", "sales first", "state", "success")
	s.waitForField("get_dag_run", "sales second", "state", "success")
	const ids = "dag_runs.*.dag_run_id"
	s.get("get_dag_runs", "sales").assertFields(ids, "first second")
	s.get("get_dag_runs", "~?order_by=logical_date&state=success&state=failed&run_type=manual").assertFields(ids, "second first")
	s.get("get_dag_runs", "sales?logical_date_gt=2026-02-01T00:00:00Z").assertFields(ids, "first", "total_entries", "1")
	s.get("get_dag_runs", "sales?logical_date_lt=2026-03-01T00:00:00Z&run_id_pattern=s").assertFields(ids, "second")
	s.get("get_dag_runs", "sales?triggering_user_name_pattern=nobody").assertFields("dag_runs", "[]")
	s.callOperation("get_list_dag_runs_batch", "~", `{"dag_ids": ["sales"], "page_limit": 1, "order_by": "-id", "logical_date_lte": "2026-03-01T00:00:00Z", "states": null}`, 200).
		assertFields(ids, "second", "total_entries", "2")
	s.callOperation("patch_dag_run", "sales second?update_mask=note", `{"state": "failed", "note": null}`, 200).assertFields("state", "success", "note", "null")
	s.get("get_dags", "?last_dag_run_state=success").assertFields("dags.*.dag_id", "sales")
}

func checkInstanceEndpoints(s *restServer) {
	const ids = "task_instances.*.task_id"
	s.get("get_task_instances", "sales first").assertFields(ids, "extract flaky square square", "task_instances.*.map_index", "-1 -1 0 1")
	s.get("get_task_instances", "~ ~?task_id=flaky&state=success&order_by=logical_date").assertFields("task_instances.*.dag_run_id", "second first")
	s.get("get_task_instances", "sales ~?map_index=1&limit=1").assertFields("total_entries", "2")
	s.get("get_task_instances", "sales first?end_date_lte=2020-01-01T00:00:00Z").assertFields("total_entries", "0")
	s.callOperation("get_task_instances_batch", "~ ~", `{"dag_run_ids": ["first"], "task_ids": ["flaky", "extract"], "order_by": "-try_number"}`, 200).assertFields(ids, "flaky extract")
	s.get("get_mapped_task_instances", "sales first square?order_by=-map_index").assertFields("task_instances.*.map_index", "1 0")
	s.get("get_task_instance", "sales first extract").assertBodyContains(`"rendered_fields":{"bash":"echo first`)
	s.get("get_mapped_task_instance", "sales first square 1").assertFields("state", "success")
	s.get("get_task_instance_tries", "sales first flaky").assertFields("task_instances.*.state", "failed success")
	s.get("get_mapped_task_instance_tries", "sales first square 0").assertFields("total_entries", "1")
	s.get("get_task_instance_try_details", "sales first flaky 1").assertFields("state", "failed")
	s.get("get_mapped_task_instance_try_details", "sales first square 0 1").assertFields("state", "success")
	s.get("get_task_instance_dependencies_by_map_index", "sales first square 0").assertFields("dependencies", "[]")
	s.get("get_xcom_entries", "sales first ~").assertFields("xcom_entries.*.task_id", "extract square square")
	s.get("get_extra_links", "sales first extract").assertFields("total_entries", "0")
	s.get("get_xcom_entry", "sales first extract return_value").assertFields("value.rows", "9007199254740993")
	s.get("get_xcom_entry", "sales first square return_value?map_index=1&stringify=true").assertBodyContains(`"value":"4"`)

	s.get("get_log", "sales first extract 1?full_content=true").assertFields("content.0.event", "first", "content.1.event", "***", "continuation_token", "null")
	s.get("get_log", "sales first extract 1?token=6").assertFields("content.0.event", "***")
	const log = "/api/v2/dags/sales/dagRuns/first/taskInstances/extract/logs/1"
	s.sendRequest("GET", log, "", "Accept", "application/x-ndjson").assertBodyContains("{\"event\":\"first\"}\n{\"event\":\"***\"}\n")
	s.sendRequest("GET", log, "", "Accept", "text/plain").assertBodyContains("first\n***\n")
}

func checkAssetEndpoints(s *restServer) {
	s.get("get_assets", "?order_by=-uri").assertFields("assets.*.uri", "s3://lake/prices s3://lake/orders asset-alias://exports", "assets.1.producing_tasks.0.task_id", "extract")
	pricesID := s.get("get_assets", "?uri_pattern=pri&dag_ids=report").getField("assets.*.id")
	s.get("get_asset", pricesID).assertFields("scheduled_dags.*.dag_id", "report")
	aliasID := s.get("get_asset_aliases", "?name_pattern=port").getField("asset_aliases.*.id")
	s.get("get_asset_alias", aliasID).assertFields("name", "exports")
	s.get("get_dag_asset_queued_events", "report").assertFields("total_entries", "1")
	s.callOperation("create_asset_event", "", `{"asset_id": `+pricesID+`, "extra": {"day": 3}}`, 200).assertFields("extra.day", "3", "source_dag_id", "null")
	s.waitForField("get_dag_runs", "report", "dag_runs.*.state", "success")
	s.get("get_upstream_asset_events", "report latest").assertFields("total_entries", "3")
	s.get("get_asset_events", "?source_run_id=second").assertFields("asset_events.*.extra.rows", "3", "asset_events.0.created_dagruns.*.dag_id", "report")
}

func checkApprovalEndpoints(s *restServer) {
	s.callOperation("trigger_dag_run", "release", `{"dag_run_id": "r", "logical_date": null}`, 200)
	s.waitForField("get_hitl_details", "~ ~?response_received=false", "hitl_details.*.subject", "Ship it?")
	s.waitForField("get_task_instance", "release r ask", "state", "deferred")
	// Tasks that have no state yet are listed, filtered and ordered like the others.
	s.get("get_task_instances", "release r?order_by=-start_date&order_by=-task_id").assertFields("task_instances.*.task_id", "ask tell ship", "task_instances.1.state", "null")
	s.get("get_task_instances", "release r?state=none&offset=1").assertFields("task_instances.*.task_id", "tell", "total_entries", "2")
	s.get("get_task_instance_dependencies", "release r ship").assertBodyContains("ask")
	s.get("get_task_instance_why", "release r ship").assertFields("state", "none")
	s.get("get_log", "release r ask 1").assertBodyContains(`"continuation_token":"`)
	s.callOperation("update_hitl_detail", "release r ask -1", `{"chosen_options": ["maybe"]}`, 400).assertBodyContains("chosen_options")
	s.callOperation("update_hitl_detail", "release r ask -1", `{"chosen_options": ["yes"], "params_input": {}}`, 200).assertFields("responded_by.name", "admin")
	s.callOperation("update_hitl_detail", "release r ask -1", `{"chosen_options": ["no"]}`, 409)
	s.get("get_hitl_detail", "release r ask -1").assertFields("chosen_options.*", "yes", "response_received", "true")
	s.waitForField("get_dag_run", "release r", "state", "failed")
}

func checkClearAndMarkEndpoints(s *restServer) {
	const ids = "task_instances.*.task_id"
	s.callOperation("clear_dag_run", "release r", `{"only_failed": true}`, 200).assertFields(ids, "ship tell")
	s.callOperation("post_clear_task_instances", "release", `{"task_ids": ["ship"]}`, 200).assertFields(ids, "ship")
	s.callOperation("patch_task_instance_dry_run", "release r ship", `{"new_state": "success"}`, 200).assertFields(ids, "ship")
	s.get("get_dag_run", "release r").assertFields("state", "failed") // Those were all dry runs.
	s.callOperation("post_clear_task_instances", "release", `{"dry_run": false, "dag_run_id": "r", "task_ids": ["ship"], "include_downstream": true}`, 200).assertFields(ids, "ship tell")
	s.waitForField("get_dag_run", "release r", "state", "success")
	s.callOperation("patch_task_instance", "release r tell", `{"new_state": "failed"}`, 200).assertFields("task_instances.*.state", "failed")
	s.waitForField("get_dag_run", "release r", "state", "failed")
	s.callOperation("patch_dag_run", "release r", `{"state": "success"}`, 200).assertFields("state", "success")
	s.callOperation("clear_dag_run", "release r", `{"dry_run": false}`, 200).assertFields("dag_run_id", "r")
	s.waitForField("get_task_instance", "release r ask", "state", "deferred")
	s.callOperation("cancel_dag_run", "release r", "", 200)
	s.waitForField("get_dag_run", "release r", "state", "failed")

	s.callOperation("post_clear_task_instances", "sales", `{"only_failed": false, "task_ids": [["square", 1]], "dag_run_id": "second", "include_future": true}`, 200).
		assertFields("task_instances.*.map_index", "1 1")
	s.callOperation("patch_task_instance_dry_run_by_map_index", "sales second square 0", `{"new_state": "failed"}`, 200).assertFields("task_instances.*.state", "success")
	s.callOperation("patch_task_instance_by_map_index", "sales second square 0", `{"new_state": "failed"}`, 200).assertFields("task_instances.*.map_index", "0")
	s.waitForField("get_dag_run", "sales second", "state", "failed")
}

func checkBackfillEndpoints(s *restServer) {
	const body = `{"dag_id": "nightly", "from_date": "2026-02-01T00:00:00Z", "to_date": "2026-02-03T00:00:00Z", "run_backwards": true, "run_on_latest_version": false}`
	s.callOperation("create_backfill_dry_run", "", body, 200).assertFields("total_entries", "3", "backfills.0.logical_date", "2026-02-03T00:00:00Z")
	id := s.callOperation("create_backfill", "", body, 200).getField("id")
	s.callOperation("create_backfill", "", body, 409)
	s.get("pause_backfill", id).assertFields("is_paused", "true")
	s.get("unpause_backfill", id).assertFields("is_paused", "false")
	s.get("list_backfills", "?dag_id=nightly").assertFields("backfills.*.runs.queued", "3")
	s.get("cancel_backfill", id)
	s.get("get_backfill", id).assertFields("max_active_runs", "10", "runs.queued", "", "runs.cancelled", "3")
	s.get("get_dag_runs", "nightly?state=failed").assertFields("dag_runs.*.state", "failed failed failed")
}

func checkPoolEndpoints(s *restServer) {
	s.callOperation("post_pool", "", `{"name": "db", "slots": 2, "description": "Queries"}`, 201).assertFields("open_slots", "2")
	s.callOperation("post_pool", "", `{"name": "db", "slots": 3}`, 409)
	s.callOperation("patch_pool", "db?update_mask=slots", `{"slots": 0, "description": "other"}`, 200)
	s.get("get_pool", "db").assertFields("slots", "0", "description", "Queries")
	s.get("get_pools", "?order_by=-name").assertFields("pools.*.name", "default_pool db")
	s.callOperation("delete_pool", "db", "", 204)
	s.callOperation("delete_pool", "default_pool", "", 400)
}

func checkSettingEndpoints(s *restServer) {
	s.callOperation("post_variable", "", `{"key": "a/b", "value": {"n": 1}}`, 201).assertFields("value", `{"n": 1}`)
	s.callOperation("post_variable", "", `{"key": "api_key", "value": "var-s3cret"}`, 201).assertFields("value", "***")
	s.callOperation("post_variable", "", `{"key": "api_key", "value": "x"}`, 409)
	s.callOperation("patch_variable", "api_key", `{"key": "api_key", "value": "***", "description": "kept"}`, 200)
	s.get("get_variable", "api_key").assertFields("description", "kept")
	s.callOperation("delete_variable", "a%2Fb", "", 204)
	s.get("get_variables", "").assertFields("variables.*.key", "api_key")

	s.callOperation("post_connection", "", `{"connection_id": "db", "conn_type": "postgres", "host": "h", "port": 5, "password": "pw-s3cret", "extra": "{\"token\": \"x-s3cret\"}"}`, 201)
	s.callOperation("patch_connection", "db", `{"connection_id": "db", "conn_type": "postgres", "port": null, "password": "***", "extra": "{\"token\": \"***\", \"a\": 1}"}`, 200)
	s.get("get_connection", "db").assertFields("host", "h", "port", "null", "password", "***", "extra", `{"a":1,"token":"***"}`)
	s.get("get_connections", "?connection_id_pattern=d").assertFields("total_entries", "1")
	// A masked value that was sent back unchanged keeps its stored value.
	s.writeFile("dags/kept.dag", `dag kept { @task check { bash = "test {{ vars.api_key }}{{ conns.db.password }}{{ conns.db.extra.token }} = var-s3\"\"cretpw-s3\"\"cretx-s3\"\"cret" } }`)
	s.waitForField("get_dags", "?dag_id_pattern=kept", "total_entries", "1")
	s.callOperation("trigger_dag_run", "kept", `{}`, 200)
	s.waitForField("get_dag_run", "kept latest", "state", "success")
	s.callOperation("delete_connection", "db", "", 204)
}

func checkInvalidRequests(s *restServer) {
	auditEntryCount := s.get("get_audit", "").getField("total_entries")
	for _, c := range []struct {
		id, args, body string
		status         int
		expectedText   string
	}{
		{"get_dag", "nosuch", "", 404, "nosuch"},
		{"get_dag_runs", "nosuch", "", 404, "nosuch"},
		{"get_task_instance", "sales first nosuch", "", 404, "nosuch"},
		{"get_log", "sales first extract 2", "", 404, "try 2"},
		{"get_xcom_entry", "sales first flaky return_value", "", 404, "flaky"},
		{"get_dags", "?timetable_type=x", "", 422, `["query","timetable_type"]`},
		{"get_dag_runs", "sales?duration_gte=NaN", "", 422, "duration_gte"},
		{"get_dag_runs", "sales?run_id_pattern=%00", "", 422, "run_id_pattern"},
		{"post_variable", "", `{"key": "v", "value": "", "team_name": "nosuch"}`, 422, "team_name"},
		{"get_dags", "?limit=-1", "", 422, "limit"},
		{"get_dags", "?limit=1&limit=2", "", 422, "limit"},
		{"get_dags", "?tags=&tags=shop", "", 422, "tags"},
		{"get_dags", "?tags=%zz", "", 422, "query"},
		{"get_dags", "?order_by=password", "", 400, "order_by"},
		{"get_dag_runs", "sales?state=bogus", "", 422, "state"},
		{"get_dag_runs", "sales?start_date_gte=yesterday", "", 422, "start_date_gte"},
		{"patch_dag", "sales", `{}`, 422, `["body","is_paused"]`},
		{"patch_dag", "sales?update_mask=tags", `{"is_paused": true}`, 400, "update_mask"},
		{"patch_dags", "", `{"is_paused": true}`, 400, "dag_id_pattern"},
		{"trigger_dag_run", "sales", `{"conf": {"rows": 0}}`, 400, "rows"},
		{"trigger_dag_run", "sales", `{"conf": {"colour": "bad-s3cret"}}`, 400, "colour"},
		{"trigger_dag_run", "sales", `{"conf": []}`, 422, "conf"},
		{"trigger_dag_run", "sales", `{"logical_date": "soon"}`, 400, "logical_date"},
		{"trigger_dag_run", "sales", `{"dag_run_id": "first"}`, 409, "first"},
		{"trigger_dag_run", "sales", `{"execution_date": null}`, 422, "execution_date"},
		{"trigger_dag_run", "sales", `{"conf": "bad-s3cret`, 422, "body"},
		{"trigger_dag_run", "sales", `{"note": "` + strings.Repeat("x", 4<<20) + `"}`, 413, "limit"},
		{"patch_dag_run", "sales first", `{"state": "queued", "note": "\u0000"}`, 400, "note"},
		{"post_clear_task_instances", "sales", `{"start_date": "2026-02-02T00:00:00Z", "end_date": "2026-02-01T00:00:00Z"}`, 400, "end_date"},
		{"post_clear_task_instances", "sales", `{"dry_run": false, "only_running": true}`, 422, "only_running"},
		{"post_clear_task_instances", "sales", `{"dry_run": false, "task_ids": []}`, 422, "task_ids"},
		{"post_clear_task_instances", "sales", `{"dry_run": false, "task_ids": [["square"]]}`, 422, "task_ids"},
		{"patch_task_instance", "sales first flaky", `{"new_state": "failed", "note": "n"}`, 422, "note"},
		{"patch_task_instance", "sales first nosuch", `{"new_state": "failed"}`, 404, "nosuch"},
		{"update_hitl_detail", "release r ask -1", `{"chosen_options": null}`, 422, "chosen_options"},
		{"create_backfill", "", `{"dag_id": "nightly", "from_date": "2026-02-03", "to_date": "2026-02-01"}`, 400, "date"},
		{"create_backfill", "", `{"dag_id": "nightly", "from_date": "2026-02-01", "to_date": "2026-02-01", "reprocess_behavior": "failed", "run_on_latest_version": false}`, 422, "run_on_latest_version"},
		{"post_connection", "", `{"connection_id": "c", "conn_type": "http", "extra": "bad-s3cret"}`, 422, "extra"},
		{"post_connection", "", `{"connection_id": "c", "conn_type": "http", "port": 70000}`, 422, "port"},
		{"post_pool", "", `{"name": "p", "slots": -2}`, 422, "slots"},
		{"post_user", "", `{"username": "u", "role": "viewer", "password": "s3cret"}`, 400, "password"},
	} {
		s.callOperation(c.id, c.args, c.body, c.status).assertBodyContains(c.expectedText)
	}
	s.get("get_audit", "").assertFields("total_entries", auditEntryCount)
}
