package airflow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
)

// findOperatorTranslator returns the translation of one of Airflow's classes, or nil.
func findOperatorTranslator(class string) func(*task) {
	switch strings.TrimSuffix(class, "Async") {
	case "EmptyOperator", "DummyOperator", "SmoothOperator":
		return func(*task) {}
	case "ExternalTaskMarker":
		return translateMarker
	case "BashOperator", "BashSensor":
		return translateBash
	case "PythonOperator", "BranchPythonOperator", "ShortCircuitOperator", "PythonSensor", "DecoratedSensorOperator", "_AssetMainOperator",
		"PythonVirtualenvOperator", "BranchPythonVirtualenvOperator", "ExternalPythonOperator", "BranchExternalPythonOperator",
		"_PythonDecoratedOperator", "_BranchPythonDecoratedOperator", "_ShortCircuitDecoratedOperator", "_BashDecoratedOperator",
		"_PythonVirtualenvDecoratedOperator", "_BranchPythonVirtualenvDecoratedOperator",
		"_PythonExternalDecoratedOperator", "_BranchExternalPythonDecoratedOperator":
		return translatePython
	case "LatestOnlyOperator":
		return translateLatestOnly
	case "BranchDateTimeOperator":
		return translateTimeBranch
	case "BranchDayOfWeekOperator", "DayOfWeekSensor":
		return translateWeekday
	case "TimeDeltaSensor", "DateTimeSensor", "TimeSensor", "WaitSensor":
		return translateWait
	case "FileSensor":
		return translateFileSensor
	case "TriggerDagRunOperator":
		return translateTriggerDag
	case "ExternalTaskSensor":
		return translateExternalSensor
	case "HITLOperator", "HITLBranchOperator", "ApprovalOperator":
		return translateApproval
	case "SQLExecuteQueryOperator", "PostgresOperator", "MySqlOperator", "SqliteOperator", "SqlSensor":
		return translateSQL
	case "HttpOperator", "SimpleHttpOperator", "HttpSensor":
		return translateHTTP
	case "EmailOperator", "SmtpNotifier":
		return translateEmail
	case "SlackWebhookOperator", "SlackWebhookNotifier":
		return translateSlackWebhook
	case "SlackAPIPostOperator", "SlackNotifier":
		return translateSlackAPI
	case "SSHOperator":
		return translateSSH
	case "DockerOperator":
		return translateDocker
	case "SparkSubmitOperator":
		return translateSpark
	case "HiveOperator":
		return translateHive
	}
	return nil
}

func translateMarker(t *task) {
	t.args = nil
	t.addNote("clearing it no longer clears the other dag's task")
}

func translateLatestOnly(t *task) {
	t.role = ir.RoleShortCircuit
	t.action.set("value", `is_latest || run_type == "manual"`)
	t.action.set("ignore_downstream_trigger_rules", "false")
}

// translateSensor translates what all sensors share.
func translateSensor(t *task) {
	t.role = ir.RoleSensor
	for _, key := range [][2]string{{"poke_interval", "poke_interval"}, {"timeout", "wait_timeout"}} {
		if d := t.takeArgument(key[0]); d != nil {
			t.common.set(key[1], newConstant(max(d.asDuration(), time.Millisecond)).code)
		}
	}
	if t.takeArgument("soft_fail").isSet() {
		t.common.set("soft_fail", "true")
	}
	t.takeArgument("mode", "poll_interval")
	t.dropArguments("exponential_backoff", "max_wait")
}

// selectReferenceTime returns the logical date if the operator uses it, or else nil for the time of the try.
func selectReferenceTime(t *task) expr {
	if t.takeArgument("use_task_logical_date", "use_task_execution_date", "use_task_execution_day").isSet() {
		return expr{code: "logical_date"}
	}
	return newConstant(nil)
}

// formatBranch returns Python that chooses the operator's tasks by a condition.
func formatBranch(t *task, condition string) string {
	t.role = ir.RoleBranch
	trueBranch, falseBranch := t.requireLiterals(t.takeArgument("follow_task_ids_if_true"), "a task to follow"), t.requireLiterals(t.takeArgument("follow_task_ids_if_false"), "a task to follow")
	return newStringList(trueBranch...).code + " if " + condition + " else " + newStringList(falseBranch...).code
}

func translateTimeBranch(t *task) {
	s := t.newScript()
	bound := func(key string) string {
		return s.passValue(key, t.translateValue(cmp.Or(t.takeArgument("target_"+key), &pythonValue{Kind: "constant"})))
	}
	s.finishWithReturn(formatBranch(t, s.importShimCall("clock", "is_between", s.passValue("at", selectReferenceTime(t)), bound("lower"), bound("upper"), quote(t.dag.location.String()))))
}

func translateWeekday(t *task) {
	var days []expr
	for _, d := range t.takeArgument("week_day").asList() {
		number := slices.Index(strings.Fields("monday tuesday wednesday thursday friday saturday sunday"), strings.ToLower(d.Text)) + 1
		if d.isKind("constant") {
			number = requireConstant[int](t.translateValue(d))
		} else if number == 0 {
			panicUnsupported("%q is not a day of the week", d.Text)
		}
		days = append(days, newConstant(number))
	}
	s, timeExpr, zone := t.newScript(), selectReferenceTime(t), "UTC"
	if timeExpr.isNil() && t.role != ir.RoleSensor {
		zone = t.dag.location.String()
	}
	test := s.importShimCall("clock", "weekday", s.passValue("at", timeExpr), quote(zone)) + " in " + newList(days...).code
	if t.role != ir.RoleSensor {
		test = formatBranch(t, test)
	}
	s.finishWithReturn(test)
}

func translateWait(t *task) {
	end, _ := t.dag.translateDateName("data_interval_end")
	switch target := t.takeArgument("delta", "target_time", "time_to_wait"); {
	case t.isInstanceOf("WaitSensor") && target.isKind("duration"):
		t.setActionKey("delay", target)
	case t.isInstanceOf("WaitSensor"):
		t.action.set("delay", newConstant(target.asDuration()*60).code)
	case target.isKind("duration"):
		t.action.set("until", newInfix(ir.KindTime, end, "+", t.translateValue(target)).code)
	case target.isKind("clock") && t.dag.file.airflow2:
		end.zone = t.dag.location.String()
		t.action.set("until", t.dag.parseTime(t.dag.strftime(end, "%Y-%m-%dT"+target.Text), end.zone).code)
	case target.isKind("clock"):
		s := t.newScript()
		s.finishWithReturn(s.importShimCall("clock", "is_past", quote(target.Text), quote(t.dag.location.String())))
	case target.isKind("time"):
		t.setActionKey("until", target)
	default:
		t.action.set("until", formatExpr(ir.KindTime, "date(%s)", t.translateValue(target)).code)
	}
}

func translateFileSensor(t *task) {
	glob, id := t.translateTemplate(t.takeArgument("filepath")), t.requireLiteral(cmp.Or(t.takeArgument("fs_conn_id"), newTextValue("fs_default")), "the connection")
	t.takeArgument("recursive")
	if !glob[0].isText() {
		t.addNote("its path is taken to be absolute, and is not joined to that of the connection %s", id)
	} else if !strings.HasPrefix(glob[0].text, "/") {
		base := newConnectionExpr(id).selectMember("extra").selectMember("path").orElse(newConstant("."))
		glob = template{{interpolation: &base}, {text: "/"}}.add(glob...)
	}
	t.action.set("file", glob.toExpr().code)
}

func translateTriggerDag(t *task) {
	t.action.set("trigger_dag", quote(t.requireLiteral(t.takeArgument("trigger_dag_id"), "the dag to trigger")))
	t.setActionKey("params", t.takeArgument("conf"))
	t.addNote("the run that it triggers takes only declared params, and `dagc run` needs --dags if that dag is in a sibling directory")
	if date := t.takeArgument("logical_date", "execution_date"); date.isKind("time") {
		t.setActionKey("date", date)
	} else if date.isSet() {
		t.action.set("date", translateTime(t, date).code)
	}
	waitArgument := t.takeArgument("wait_for_completion")
	t.setActionKey("wait", waitArgument)
	allowedStates, failedStates := t.requireLiterals(t.takeArgument("allowed_states"), "a state"), t.requireLiterals(t.takeArgument("failed_states"), "a state")
	// A failed run fails the task even if it is allowed, unless failed_states says otherwise.
	if waitArgument.isSet() && (allowedStates != nil && !slices.Contains(allowedStates, "success") || failedStates != nil && !slices.Equal(failedStates, []string{"failed"})) {
		panicUnsupported("it waits for other states than success")
	}
	t.takeArgument("poke_interval", "openlineage_inject_parent_info")
	t.dropArguments("trigger_run_id", "reset_dag_run", "skip_when_already_exists", "fail_when_dag_is_paused", "note")
	t.xcoms.isDropped = true
}

// translateTime translates a template that prints a time.
func translateTime(t *task, d *pythonValue) expr {
	if len(d.Jinja) == 1 && len(d.Jinja[0].Children["nodes"]) == 1 {
		if x := t.newJinjaTranslator().translateExpr(d.Jinja[0].child("nodes")); x.kind == ir.KindTime {
			return x
		}
	}
	return formatExpr(ir.KindTime, "date(%s)", t.translateValue(d))
}

func translateExternalSensor(t *task) {
	t.action.set("external", quote(t.requireLiteral(t.takeArgument("external_dag_id"), "the dag to wait for")))
	switch ids := t.requireLiterals(t.takeArgument("external_task_id", "external_task_ids"), "the task to wait for"); len(ids) {
	case 0:
	case 1:
		t.action.set("task", quote(ids[0]))
	default:
		panicUnsupported("it waits for several tasks; give each a sensor")
	}
	if delta := t.takeArgument("execution_delta"); delta.isSet() {
		t.action.set("date", newInfix(ir.KindTime, expr{code: "logical_date"}, "-", t.translateValue(delta)).code)
	}
	t.setActionKey("allowed_states", t.takeArgument("allowed_states"))
	t.setActionKey("failed_states", t.takeArgument("failed_states"))
	t.takeArgument("check_existence") // `dagc check` does it.
}

func translateApproval(t *task) {
	question := t.translateTemplate(t.takeArgument("subject"))
	if body := t.takeArgument("body"); body != nil {
		question = question.add(segment{text: "\n\n"}).add(t.translateTemplate(body)...)
	}
	t.action.set("approval", question.toExpr().code)
	choices := t.requireLiterals(t.takeArgument("options"), "an option")
	defaults := strings.Join(t.requireLiterals(t.takeArgument("defaults"), "the default"), ", ")
	if t.Operator == "ApprovalOperator" {
		defaults = strings.ToLower(defaults)
		t.addNote("a rejection now skips the task itself, and so what follows it")
	} else {
		t.action.set("choices", newStringList(choices...).code)
	}
	if t.Operator == "HITLBranchOperator" {
		t.role = ir.RoleBranch
	}
	if defaults != "" {
		t.action.set("default", quote(defaults))
	}
	if timeout := t.Settings.get("execution_timeout"); timeout.isSet() {
		t.setActionKey("wait_timeout", timeout)
	}
	t.takeArgument("params")
	t.dropArguments("notifiers", "assigned_users")
	t.xcoms.isDropped = true
}
