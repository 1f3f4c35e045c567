package e2e

import (
	"slices"
	"strings"
)

func checkReportEndpoints(s *restServer) {
	s.get("get_dag_stats", "?dag_ids=supply&dag_ids=nightly").assertFields("dags.*.dag_id", "nightly supply", "dags.*.stats.*.count", "0 0 0 3 0 0 2 0")
	s.get("list_dag_warnings", "").assertFields("dag_warnings.*.dag_id", "blocked", "dag_warnings.0.warning_type", "non-existent pool")
	s.get("get_jobs", "?job_type=SchedulerJob&is_alive=true").assertFields("jobs.*.state", "running")
	s.get("get_dag_bundles", "").assertFields("dag_bundles.*.import_error_count", "1")
	s.get("get_dag_bundle", "dags-folder").assertFields("dag_count", s.get("get_dags", "").getField("total_entries"))
	s.get("get_dag_bundle_files", "dags-folder?limit=2").assertFields("dag_bundle_files.*.relative_fileloc", "broken.dag extra.dag", "dag_bundle_files.*.dag_count", "0 3")
	backfillID := s.get("list_backfills", "").getField("backfills.0.id")
	s.get("list_backfill_dag_runs", backfillID+"?offset=2").assertFields("backfill_dag_runs.*.logical_date", "2026-02-01T00:00:00Z", "backfill_dag_runs.*.sort_ordinal", "3")

	logs := s.get("get_event_logs", "?dag_id=supply&included_events=run.trigger&limit=1")
	logs.assertFields("event_logs.*.run_id", "early", "total_entries", "2")
	s.get("get_event_logs", "?dag_id=supply&event=run.trigger&limit=1&cursor="+logs.getField("next_cursor")).assertFields("event_logs.*.run_id", "late", "next_cursor", "")
	s.get("get_event_log", logs.getField("event_logs.0.event_log_id")).assertFields("owner", "admin", "event", "run.trigger")

	s.callOperation("favorite_dag", "supply", "", 204)
	s.callOperation("favorite_dag", "blocked", "", 204)
	s.callOperation("unfavorite_dag", "supply", "", 204)
	s.get("get_dags", "?is_favorite=true").assertFields("dags.*.dag_id", "blocked")
	s.get("get_dag_details", "blocked").assertFields("is_favorite", "true", "asset_expression.all.*.asset.uri", "s3://lake/stock s3://lake/never")

	s.writeFile("dags/extra.dag", strings.Replace(extraRESTDags, "retries = 1", "retries = 2", 1))
	s.waitForField("get_dag_versions", "supply", "total_entries", "2")
	s.get("get_dag_version_diff", "supply?base_version_number=1&target_version_number=2").
		assertFields("changes.*.path", "/tasks/prepare.second/retries", "changes.0.before_value", "1", "changes.0.after_value", "2")
	s.get("get_task", "supply prepare.second?version_number=1").assertFields("retries", "1", "retry_exponential_backoff", "2")
	s.sendRequest("GET", "/api/v2/dags/supply/tasks/prepare.second", "", "User-Agent", "OpenAPI-Generator/3.1.8/python").assertFields("retry_exponential_backoff", "true")
}

func checkFilterResults(s *restServer) {
	const dags, runs, tasks = "dags.*.dag_id", "dag_runs.*.dag_run_id", "task_instances.*.task_id"
	for _, c := range [][4]string{
		{"get_dags", "?dag_id_prefix_pattern=su|by_&bundle_name=dags-folder", dags, "by_day supply"},
		{"get_dags", "?dag_id_prefix_pattern=SU", dags, ""},
		{"get_dags", "?has_asset_schedule=true&has_import_errors=false", dags, "blocked release report"},
		{"get_dags", "?is_scheduled=true", dags, "blocked nightly release report"},
		{"get_dags", "?asset_dependency=price", dags, "report"},
		{"get_dags", "?dag_run_state=failed&dag_run_start_date_gte=2020-01-01", dags, "release sales"},
		{"get_dag_runs", "~?tags=a&tags=b&tags_match_mode=all&dag_version=1&duration_gte=0", runs, "early late"},
		{"get_dag_runs", "sales?conf_contains=900719&updated_at_gte=2020-01-01", runs, "first"},
		{"get_dag_runs", "~?consuming_asset_pattern=PRICES", "dag_runs.*.dag_id", "report"},
		{"get_dag_runs", "~?partition_key_prefix_pattern=2026-03-01", "dag_runs.*.dag_id", "by_day"},
		{"get_task_instances", "supply early?task_group_id=prepare&task_display_name_pattern=sec", tasks, "prepare.second"},
		{"get_task_instances", "~ ~?operator=bash&try_number=2&run_id_prefix_pattern=fir&pool=default_pool&duration_lt=1e6", tasks, "flaky"},
		{"get_xcom_entries", "~ ~ ~?xcom_key_prefix_pattern=zo", "xcom_entries.*.task_id", "prepare.first"},
		{"get_hitl_details", "~ ~?responded_by_user_name=admin&subject_search=ship", "hitl_details.*.task_instance.dag_run_id", "r"},
		// A run that has not started has tasks without a record.
		{"get_task_instances", "nightly queued?try_number=0&version_number=1&pool=default_pool", tasks, "work"},
	} {
		s.get(c[0], c[1]).assertFields(c[2], c[3])
	}
}

// getExcludingValue returns a value of the filter name that no test data satisfies.
func getExcludingValue(name string) string {
	hasSuffix := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) })
	}
	switch {
	case hasSuffix("duration_gte", "duration_gt", "_number", "_version", "_index", "_filter", "asset_id"):
		return "99999"
	case hasSuffix("duration_lte", "duration_lt"):
		return "-1"
	case hasSuffix("_gte", "_gt") || name == "after":
		return "2999-01-01"
	case hasSuffix("_lte", "_lt") || name == "before":
		return "1999-01-01"
	default:
		return "nosuch"
	}
}

// checkFiltersTakeEffect passes each filter of each listing a value that matches nothing.
func checkFiltersTakeEffect(s *restServer) {
	// These are not filters, or have no such value.
	skippedNames := []string{
		"limit", "offset", "cursor", "order_by", "tags_match_mode", "exclude_stale", "only_active", "excluded_events",
		"paused", "response_received", "state", "run_type", "last_dag_run_state", "dag_run_state",
	}
	checkedCount := 0
	for _, listing := range [][2]string{
		{"get_dags", ""}, {"get_dag_tags", ""}, {"get_dag_versions", "~"}, {"list_dag_warnings", ""}, {"get_import_errors", ""},
		{"get_dag_runs", "by_day"}, {"get_task_instances", "~ ~"}, {"get_task_instances", "nightly queued"},
		{"get_mapped_task_instances", "sales first square"}, {"get_xcom_entries", "~ ~ ~"}, {"get_hitl_details", "~ ~"},
		{"get_assets", ""}, {"get_asset_events", ""}, {"get_event_logs", ""}, {"get_jobs", ""}, {"get_dag_stats", ""},
		{"get_pools", ""}, {"get_variables", ""}, {"get_connections", ""},
	} {
		id, args := listing[0], listing[1]
		if s.get(id, args).getField("total_entries") == "0" {
			s.t.Errorf("%s %s has no entries to filter", id, args)
		}
		for _, parameter := range s.routes[id].Parameters {
			name := parameter.Name
			if parameter.In == "query" && !slices.Contains(skippedNames, name) && !strings.HasPrefix(name, "is_") && !strings.HasPrefix(name, "has_") {
				s.get(id, args+"?"+name+"="+getExcludingValue(name)).assertFields("total_entries", "0")
				checkedCount++
			}
		}
	}
	if checkedCount < 290 {
		s.t.Errorf("checked only %d filters", checkedCount)
	}
}

func checkFilters(s *restServer) {
	s.callOperation("trigger_dag_run", "nightly", `{"dag_run_id": "queued"}`, 200)
	s.callOperation("create_xcom_entry", "supply late prepare.first", `{"key": "zone", "value": 1}`, 201)
	checkFilterResults(s)
	checkFiltersTakeEffect(s)
}
