package e2e

import (
	"net/url"
	"testing"
)

func TestREST_AcceptsRequestsOfAirflowClients(t *testing.T) {
	t.Parallel()
	s := startRESTAsAdmin(t)

	// airflowctl logs in at its own path.
	s.token = s.callOperation("create_token_cli", "", `{"username": "admin", "password": "`+restPassword+`"}`, 201).getField("access_token")
	s.get("get_dags", "")
	s.callOperation("create_token_cli", "", `{"username": "admin", "password": "wrong"}`, 401)

	// The Python client formats an offset as +0000, and omits it for a naive datetime.
	s.callOperation("trigger_dag_run", "report", `{"dag_run_id": "r", "logical_date": "2026-03-01T12:00:00+0000"}`, 200)
	for timestamp, expectedCount := range map[string]string{
		"2026-03-01T12:00:00.000000+0000": "1",
		"2026-03-01T12:00:00.000001+0000": "0",
		"2026-03-01T17:30:00.000000+0530": "1",
		"2026-03-01T07:00:01.000000-0500": "0",
		"2026-03-01T12:00:00.000000":      "1",
		"2026-03-01 14:00:00+02:00":       "1",
		"2026-03-02":                      "0",
	} {
		s.get("get_dag_runs", "report?logical_date_gte="+url.QueryEscape(timestamp)).assertFields("total_entries", expectedCount)
		s.callOperation("get_list_dag_runs_batch", "~", `{"dag_ids": ["report"], "logical_date_gte": "`+timestamp+`"}`, 200).
			assertFields("total_entries", expectedCount)
	}
	s.get("get_dag_runs", "report?logical_date_gte=2026-03-01T14:00:00+02:00").assertFields("total_entries", "1")
	s.get("get_asset_events", "?timestamp_gte=2026-03-01T12:00:00%2B0000")
	s.callOperation("get_dag_runs", "report?logical_date_gte=2026-02-30", "", 422)
	s.callOperation("get_list_dag_runs_batch", "~", `{"logical_date_gte": "soon"}`, 422)

	// airflowctl does not escape the slashes in a name.
	for _, key := range []string{"prod/db", "/prod/db", "prod//db/"} {
		s.callOperation("post_variable", "", `{"key": "`+key+`", "value": "old"}`, 201)
		s.callOperation("patch_variable", key, `{"key": "`+key+`", "value": "`+key+`"}`, 200)
		s.get("get_variable", key).assertFields("value", key)
		s.get("get_variable", url.PathEscape(key)).assertFields("value", key)
	}
	s.callOperation("delete_variable", "/prod/db", "", 204)
	s.get("get_variables", "").assertFields("variables.*.key", "prod//db/ prod/db")
	s.callOperation("post_pool", "", `{"name": "team/etl", "slots": 1}`, 201)
	s.callOperation("patch_pool", "team/etl", `{"slots": 2}`, 200).assertFields("slots", "2")
	s.callOperation("delete_pool", "team/etl", "", 204)
}
