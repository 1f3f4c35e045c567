package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"

	"dagc/spec/testutil/testenv"
)

const extraRESTDags = `
asset stock = "s3://lake/stock"
asset never = "s3://lake/never"
asset daily = "s3://lake/daily" { partition = "daily"; timezone = "Asia/Tokyo" }

dag supply {
  tags = ["a", "b"]
  @group prepare {
    @task first { bash = "echo 7"; outlets = [stock] }
    @task second { bash = "true"; queue = "default"; retries = 1; retry_exponential_backoff = true }
    first >> second
  }
  @task last {}
  prepare >> last
}

dag blocked {
  schedule = stock & never
  @task write { bash = "true"; pool = "absent" }
}

dag by_day {
  timezone = "Asia/Tokyo"
  @task write { outlets = [daily] }
}
`

// loadExtraDags adds extraRESTDags, with the finished runs `early` and `late` of supply.
func loadExtraDags(s *restServer) {
	s.writeFile("dags/extra.dag", extraRESTDags)
	s.waitForField("get_dags", "?dag_id_pattern=supply", "total_entries", "1")
	stockID := s.get("get_assets", "?uri=s3://lake/stock").getField("assets.*.id")
	s.callOperation("materialize_asset", stockID, `{"dag_run_id": "early", "logical_date": "2026-01-01", "drain_dag": false}`, 200).assertFields("dag_id", "supply")
	s.callOperation("trigger_dag_run", "supply", `{"dag_run_id": "late", "logical_date": "2026-01-02"}`, 200)
	s.waitForField("get_dag_runs", "supply", "dag_runs.*.state", "success success")
	s.callOperation("materialize_asset", s.get("get_assets", "?uri_pattern=never").getField("assets.*.id"), "", 404)
	s.callOperation("trigger_dag_run", "supply", `{"drain_dag": true}`, 422).assertBodyContains("does not support")
	s.callOperation("trigger_dag_run", "supply", `{"bundle_version": "1"}`, 422).assertBodyContains("bundle_version")
}

func checkQueuedEventEndpoints(s *restServer) {
	stockID := s.get("get_assets", "?uri_prefix_pattern=s3://lake/st").getField("assets.*.id")
	s.get("get_asset_queued_events", stockID).assertFields("queued_events.*.dag_id", "blocked")
	oldest := s.get("get_dag_asset_queued_event", "blocked "+stockID).getField("created_at")
	s.callOperation("delete_asset_queued_events", stockID+"?before="+oldest, "", 404)
	for id, args := range map[string]string{
		"delete_asset_queued_events": stockID, "delete_dag_asset_queued_events": "blocked", "delete_dag_asset_queued_event": "blocked " + stockID,
	} {
		s.callOperation("create_asset_event", "", `{"asset_id": `+stockID+`}`, 200)
		s.callOperation(id, args, "", 204)
		s.callOperation("get_dag_asset_queued_event", "blocked "+stockID, "", 404)
	}
	neverID := s.get("get_assets", "?name_pattern=never").getField("assets.*.id")
	s.callOperation("create_asset_event", "", `{"asset_id": `+neverID+`}`, 200)
	s.get("get_dag_asset_queued_events", "blocked").assertFields("queued_events.*.asset_id", neverID)
	s.get("get_dag_runs", "blocked").assertFields("total_entries", "0")
}

func checkValueWriteEndpoints(s *restServer) {
	const task = "supply early prepare.first"
	s.callOperation("create_xcom_entry", task, `{"key": "rows", "value": {"n": 9007199254740993}}`, 201).assertFields("value.n", "9007199254740993")
	s.callOperation("create_xcom_entry", task, `{"key": "rows", "value": 1}`, 409)
	s.callOperation("update_xcom_entry", task+" rows", `{"value": "two", "map_index": -1}`, 200)
	s.get("get_xcom_entry", task+" rows").assertFields("value", "two")
	s.callOperation("update_xcom_entry", "sales first extract return_value", `{"value": 1}`, 409).assertBodyContains("output")
	s.callOperation("create_xcom_entry", task, `{"key": "zone", "value": 1}`, 201)
	s.get("get_xcom_entries", task+"?order_by=-key&limit=1").assertFields("xcom_entries.*.key", "zone")
	s.callOperation("delete_xcom_entry", task+" rows", "", 204)
	s.callOperation("delete_xcom_entry", task+" rows", "", 404)

	s.callOperation("patch_task_state_store", task+" cursor", `{"value": 1}`, 404)
	s.callOperation("set_task_state_store", task+" cursor", `{"value": 1, "expires_at": "default"}`, 204)
	s.callOperation("patch_task_state_store", task+" cursor", `{"value": [2]}`, 200)
	s.callOperation("set_task_state_store", task+" ctx.state", `{"value": {"page":3}}`, 204)
	s.callOperation("set_task_state_store", task+" $DAGC_STATE", `{"value": 3}`, 400)
	s.get("list_task_state_store", task).assertFields("task_state_store.*.value", `{"page":3} [2]`)
	s.callOperation("delete_task_state_store", task+" ctx.state", "", 204)
	s.get("get_task_state_store", task+" cursor").assertFields("value", "[2]")
	s.callOperation("clear_task_state_store", task+"?all_map_indices=true", "", 204)
	s.get("list_task_state_store", task).assertFields("total_entries", "0")

	// The next try reads a checkpoint that was set between tries.
	s.writeFile("dags/resume.dag", `dag resume {
  @task read { bash = "test \"$(cat \"$DAGC_STATE\")\" = 41"; retries = 1000; retry_delay = 100ms }
}`)
	s.waitForField("get_dags", "?dag_id_pattern=resume", "total_entries", "1")
	s.callOperation("trigger_dag_run", "resume", `{"dag_run_id": "r"}`, 200)
	// The write is a conflict while a try runs.
	for status := 0; status != http.StatusNoContent; {
		s.waitForField("get_task_instance", "resume r read", "state", "up_for_retry")
		response := s.sendRequest("PUT", "/api/v2/dags/resume/dagRuns/r/taskInstances/read/state-store/$DAGC_STATE", `{"value": "41"}`)
		if status = response.status; status != http.StatusNoContent && status != http.StatusConflict {
			s.t.Fatalf("%s: status %d: %s", response.url, status, response.body)
		}
	}
	s.waitForField("get_dag_run", "resume r", "state", "success")
}

func checkBulkEndpoints(s *restServer) {
	sendActions := func(id, args string, actions ...string) restResponse {
		s.t.Helper()
		return s.callOperation(id, args, `{"actions": [`+strings.Join(actions, ",")+`]}`, 200)
	}
	const variables = `"entities": [{"key": "x", "value": "1"}, {"key": "api_key", "value": "***"}]`
	sendActions("bulk_variables", "", `{"action": "create", `+variables+`}`).assertFields("create.success", "[]", "create.errors.0.status_code", "409")
	s.callOperation("get_variable", "x", "", 404)
	sendActions("bulk_variables", "", `{"action": "create", "action_on_existence": "skip", `+variables+`}`).assertFields("create.success.*", "x")
	sendActions("bulk_variables", "", `{"action": "create", "action_on_existence": "overwrite", `+variables+`}`,
		`{"action": "update", "entities": [{"key": "x", "value": "2", "description": "d"}], "update_mask": ["description"]}`,
		`{"action": "delete", "entities": ["x", "nosuch"]}`,
	).assertFields("create.success.*", "x api_key", "update.success.*", "x", "delete.errors.0.status_code", "404")
	s.get("get_variable", "x").assertFields("value", "1", "description", "d")
	s.callOperation("bulk_variables", "", `{"actions": [{"action": "delete", "entities": ["x"]}, {"action": "create", "entities": [{"key": "y"}]}]}`, 422).
		assertBodyContains(`["body","actions","1","entities","0","value"]`)
	sendActions("bulk_variables", "", `{"action": "delete", "entities": ["x", "nosuch"], "action_on_non_existence": "skip"}`).assertFields("delete.success.*", "x")

	sendActions("bulk_pools", "", `{"action": "create", "entities": [{"name": "p", "slots": 1}, {"name": "q", "slots": 1}]}`,
		`{"action": "update", "entities": [{"name": "p", "slots": 5}]}`, `{"action": "delete", "entities": ["q"]}`)
	s.get("get_pools", "?pool_name_prefix_pattern=p|q").assertFields("pools.*.slots", "5")

	// An overwrite with masked secrets keeps the stored ones, which the dag kept compares.
	const connection = `{"action": "create", "action_on_existence": "overwrite", "entities": [{"connection_id": "db", "conn_type": "postgres", `
	sendActions("bulk_connections", "", connection+`"password": "pw-s3cret", "extra": "{\"token\": \"x-s3cret\"}"}]}`,
		connection+`"password": "***", "extra": "{\"token\": \"***\"}", "team_name": null}]}`).assertFields("create.success.*", "db db")
	s.callOperation("trigger_dag_run", "kept", `{"dag_run_id": "again"}`, 200)
	s.waitForField("get_dag_run", "kept again", "state", "success")

	sendActions("bulk_dags", "", `{"action": "update", "entities": [{"dag_id": "kept", "scheduling_state": "paused"}]}`)
	s.get("get_dag", "kept").assertFields("is_paused", "true", "scheduling_state", "paused")
	s.callOperation("patch_dag", "kept", `{"is_paused": null, "scheduling_state": "active"}`, 200).assertFields("is_paused", "false")
	sendActions("bulk_dag_runs", "kept", `{"action": "delete", "entities": [{"dag_id": "supply", "dag_run_id": "late"}]}`).assertFields("delete.errors.0.status_code", "400")
	sendActions("bulk_dag_runs", "~", `{"action": "update", "entities": [{"dag_id": "supply", "dag_run_id": "late", "note": "seen"}]}`,
		`{"action": "delete", "entities": [{"dag_id": "kept", "dag_run_id": "again"}]}`,
	).assertFields("update.success.*", "supply.late", "delete.success.*", "kept.again")
	s.get("get_dag_run", "supply late").assertFields("note", "seen")
	sendActions("bulk_task_instances", "supply late", `{"action": "update", "entities": [{"task_id": "last", "new_state": "failed"}]}`,
		`{"action": "delete", "entities": ["last"]}`,
	).assertFields("update.success.*", "supply.late.last[-1]", "delete.errors.0.status_code", "405")
	s.waitForField("get_dag_run", "supply late", "state", "failed")
}

func checkGroupAndRangeChanges(s *restServer) {
	const ids = "task_instances.*.task_id"
	s.callOperation("patch_task_group_instances_dry_run", "supply early prepare", `{"new_state": "failed"}`, 200).assertFields(ids, "prepare.first prepare.second")
	s.callOperation("patch_task_group_instances", "supply early last", `{"new_state": "failed"}`, 404)
	s.callOperation("patch_task_instance_dry_run", "supply early prepare.second", `{"new_state": "failed", "include_downstream": true}`, 200).
		assertFields(ids, "last prepare.second")
	s.callOperation("patch_task_instance_dry_run", "supply late prepare.second", `{"new_state": "failed", "include_upstream": true, "include_past": true}`, 200).
		assertFields("task_instances.*.dag_run_id", "late late early early")
	s.callOperation("patch_task_group_instances", "supply early prepare", `{"new_state": "failed"}`, 200).assertFields("task_instances.*.state", "failed failed")
	s.waitForField("get_dag_run", "supply early", "state", "failed")
	s.callOperation("post_clear_task_instances", "supply", `{"task_group_id": "prepare", "prevent_running_task": true}`, 200).assertBodyContains("prepare.second")

	const runs = `"dag_runs": [{"dag_run_id": "early"}, {"dag_run_id": "late"}`
	s.callOperation("clear_dag_runs", "supply", `{"dry_run": false, `+runs+`, {"dag_run_id": "nosuch"}]}`, 404)
	s.callOperation("clear_dag_runs", "supply", `{`+runs+`]}`, 200).assertFields("total_entries", "6")
	s.get("get_dag_runs", "supply").assertFields("dag_runs.*.state", "failed failed")
	s.callOperation("clear_dag_runs", "supply", `{"dry_run": false, "note": "cleared", `+runs+`]}`, 200).assertFields("dag_runs.*.note", "cleared cleared")
	s.waitForField("get_dag_runs", "supply", "dag_runs.*.state", "success success")

	for _, day := range []string{"2026-03-01", "2026-03-02"} {
		s.callOperation("trigger_dag_run", "by_day", `{"partition_key": "`+day+`"}`, 200)
	}
	s.waitForField("get_dag_runs", "by_day", "dag_runs.*.state", "success success")
	s.get("get_dag_runs", "by_day?partition_date_gte=2026-03-02&partition_date_lte=2026-03-02").
		assertFields("dag_runs.*.partition_key", "2026-03-02", "dag_runs.*.partition_date", "2026-03-01T15:00:00Z")
	s.callOperation("clear_dag_runs", "by_day", `{"partition_date_end": "2026-03-01"}`, 200).assertFields("total_entries", "1")
}

func checkWaitEndpoint(s *restServer) {
	s.callOperation("trigger_dag_run", "release", `{"dag_run_id": "awaited"}`, 200)
	s.waitForField("get_task_instance", "release awaited ask", "state", "deferred")
	// With this interval, only the end of the run can cause the second line.
	request := testenv.Must(http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.url+"/api/v2/dags/release/dagRuns/awaited/wait?interval=3600", nil))
	request.Header.Set("Authorization", "Bearer "+s.token)
	response, err := s.client.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	actual := testenv.Must(lines.ReadString('\n'))
	s.get("get_hitl_detail_try_detail", "release awaited ask -1 1").assertFields("subject", "Ship it?")
	s.callOperation("update_hitl_detail", "release awaited ask -1", `{"chosen_options": ["yes"], "request_created_at": "2026-01-01T00:00:00Z"}`, 409)
	s.callOperation("cancel_dag_run", "release awaited", "", 200)
	actual += string(testenv.Must(io.ReadAll(lines)))
	if expected := `{"state":"running"}` + "\n" + `{"state":"failed"}` + "\n"; actual != expected {
		s.t.Errorf("waiting for a run returned %q, expected %q", actual, expected)
	}
	s.get("wait_dag_run_until_finished", "sales first?interval=1&result=square&result=extract").
		assertFields("state", "success", "results.square", "[1,4]", "results.extract.rows", "9007199254740993")
	s.callOperation("wait_dag_run_until_finished", "sales first?interval=1&result=nosuch", "", 400)
}

func checkConnectionTests(s *restServer) {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for socket, err := listener.Accept(); err == nil; socket, err = listener.Accept() {
			_ = socket.Close()
		}
	}()
	address := fmt.Sprintf(`"host": "127.0.0.1", "port": %d`, listener.Addr().(*net.TCPAddr).Port)
	reachable := `{"connection_id": "web", "conn_type": "http", ` + address
	s.callOperation("test_connection", "", reachable+`}`, 200).assertFields("status", "true")
	s.callOperation("test_connection", "", `{"connection_id": "web"}`, 404)
	token := s.callOperation("enqueue_connection_test", "", reachable+`, "commit_on_success": true}`, 202).getField("token")
	result := s.sendRequest("GET", "/api/v2/connections/enqueue-test", "", "Airflow-Connection-Test-Token", token)
	result.assertFields("state", "success", "connection_id", "web")
	result.id = "get_connection_test"
	s.responses = append(s.responses, result)
	s.sendRequest("GET", "/api/v2/connections/enqueue-test", "", "Airflow-Connection-Test-Token", "guess").assertBodyContains("no connection test")
	s.callOperation("test_connection", "", `{"connection_id": "web"}`, 200).assertFields("status", "true")

	// The host accepts the TCP connection, but only a login shows that it is no database.
	notDatabase := `{"connection_id": "pg", "conn_type": "postgres", "password": "pg-s3cret", ` + address
	s.callOperation("enqueue_connection_test", "", notDatabase+`, "commit_on_success": true}`, 202).assertFields("state", "failed")
	s.callOperation("get_connection", "pg", "", 404)
	s.writeFile("empty.db", "")
	s.callOperation("test_connection", "", `{"connection_id": "file", "conn_type": "sqlite", "host": "`+filepath.Join(s.dir, "empty.db")+`"}`, 200).
		assertFields("message", "the database answered a query")
	s.get("get_event_logs", "?event=connection.test").assertFields("total_entries", "5")
}
