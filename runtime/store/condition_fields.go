package store

import "maps"

func (fields fieldSet) extend(others fieldSet) fieldSet {
	maps.Copy(fields, others)
	return fields
}

// formatBoolean returns the value of condition as 1 or 0.
func formatBoolean(condition string) string { return "CASE WHEN " + condition + " THEN 1 ELSE 0 END" }

// buildDagIDFields returns the fields of the dag whose id is in column.
func buildDagIDFields(column string) fieldSet {
	return fieldSet{
		"dag_id": column,
		"team":   column + " IN (SELECT fd.dag_id FROM dags fd WHERE {fd.team})",
		"tag":    column + " IN (SELECT ft.dag_id FROM dag_tags ft WHERE {ft.tag})",
	}
}

// buildRunFields returns the fields of the run in the table called run.
func buildRunFields(run string) fieldSet {
	const consumedEvents = `SELECT fc.run FROM (SELECT run, event FROM deliveries WHERE run IS NOT NULL
		UNION ALL SELECT run, event FROM run_inputs) fc JOIN asset_events fe ON fe.id = fc.event WHERE {fe.uri}`
	return buildDagIDFields(run + ".dag_id").extend(fieldSet{
		"run_id":         run + ".run_id",
		"logical_date":   run + ".logical_date",
		"run_after":      run + ".run_after",
		"version":        run + ".version",
		"version_number": run + ".version IN (SELECT fv.hash FROM versions fv WHERE {fv.number})",
		"triggered_by":   "NULLIF(" + run + ".triggered_by, '')",
		"params":         run + ".params",
		"partition":      "NULLIF(" + run + ".partition_name, '')",
		"partition_date": "CASE WHEN " + run + ".partition_name <> '' AND " + run + ".interval_end > " + run + ".interval_start THEN " + run + ".logical_date END",
		"duration":       run + ".ended_at - " + run + ".started_at",
		"updated_at":     "COALESCE(" + run + ".ended_at, " + run + ".started_at, " + run + ".created_at)",
		"consumed_asset": run + ".id IN (" + consumedEvents + ")",
	})
}

// FormatVersionTask returns the value of the field version_task for a task of the version with this hash.
func FormatVersionTask(hash, task string) string { return hash + task }

func buildInstanceFields() fieldSet {
	return buildRunFields("r").extend(fieldSet{
		"task_id":      "i.task",
		"version_task": "r.version || i.task",
		"try_number":   "i.try",
		"label":        "NULLIF(t.label, '')",
		"duration":     "t.ended_at - i.started_at",
		"updated_at":   "COALESCE(t.ended_at, i.started_at, r.created_at)",
	})
}

func buildXComFields(nameColumn string) fieldSet {
	return buildRunFields("r").extend(fieldSet{"task_id": "i.task", "map_index": "i.map_index", "name": nameColumn})
}

func buildApprovalFields() fieldSet {
	return buildRunFields("r").extend(fieldSet{
		"task_id":     "a.task",
		"question":    "a.question",
		"asked_at":    "a.asked_at",
		"answered_by": "NULLIF(a.answered_by, '')",
		"state": `EXISTS (SELECT 1 FROM instances fi
			WHERE fi.run = a.run AND fi.task = a.task AND fi.map_index = a.map_index AND fi.hook = '' AND {fi.state})`,
	})
}

func buildDagFields() fieldSet {
	formatLatestRun := func(column string) string {
		return "(SELECT " + column + " FROM runs fr WHERE fr.dag_id = dags.dag_id ORDER BY fr.id DESC LIMIT 1)"
	}
	const scheduledAssets = `EXISTS (SELECT 1 FROM asset_links fl WHERE fl.dag_id = dags.dag_id AND fl.task = ''`
	const hasTimetable = `schedule LIKE '%"cron":%' OR schedule LIKE '%"crons":%' OR schedule LIKE '%"every":%'
		OR schedule LIKE '%"once":%' OR schedule LIKE '%"continuous":%'`
	return fieldSet{
		"dag_id":             "dag_id",
		"version":            "version",
		"has_import_errors":  formatBoolean("EXISTS (SELECT 1 FROM import_errors fe WHERE fe.file = dags.file)"),
		"has_asset_schedule": formatBoolean(scheduledAssets + ")"),
		"is_scheduled":       formatBoolean(hasTimetable + " OR " + scheduledAssets + ")"),
		"scheduled_asset":    scheduledAssets + " AND {fl.uri})",
		"run_started_at":     formatLatestRun("fr.started_at"),
		"run_ended_at":       formatLatestRun("fr.ended_at"),
		"run_state":          formatLatestRun("REPLACE(REPLACE(fr.state, 'cancelled', 'failed'), 'interrupted', 'failed')"),
	}
}

func buildAuditFields() fieldSet {
	return buildDagIDFields("audit.dag_id").extend(fieldSet{
		"id": "id", "at": "at", "run_id": "run_id", "task": "task", "user": "user_name", "operation": "operation", "name": "name",
		"task_list": "', ' || task || ', ' || affected_tasks || ', '",
	})
}
