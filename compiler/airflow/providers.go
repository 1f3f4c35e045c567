package airflow

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"dagc/spec/ir"
)

// useStdTemplate makes the task a call of a template of a standard module.
func useStdTemplate(t *task, module, template string, args keyValues) {
	var list []string
	for _, arg := range args {
		if arg.code != "[]" && arg.code != "{}" {
			list = append(list, arg.key+" = "+arg.code)
		}
	}
	if !t.dag.isFirstPass {
		module = t.dag.file.importModule("std/" + module)
	}
	t.baseTemplate = module + "." + template + formatBracketed("(", list, ")")
	t.xcoms.isDropped = true
}

// translateOptional translates an argument, or returns the code for its absence.
func translateOptional(t *task, defaultCode string, names ...string) string {
	if supplied := t.takeArgument(names...); supplied.isSet() {
		return t.translateValue(supplied).code
	}
	return defaultCode
}

// translateFlags translates arguments, named as "argument --flag", into the options of a command.
func translateFlags(t *task, pairs ...string) (options []expr) {
	for _, pair := range pairs {
		key, flag, _ := strings.Cut(pair, " ")
		if supplied := t.takeArgument(key); supplied.asConstant() == true {
			options = append(options, newConstant(flag))
		} else if supplied.isSet() {
			options = append(options, newConstant(flag), t.translateTemplate(supplied).toExpr())
		}
	}
	return options
}

func translateHTTP(t *task) {
	id := takeConnectionID(t, "http_default", "http_conn_id")
	defaultValue := "POST"
	if t.role == ir.RoleSensor {
		defaultValue = "GET"
	}
	method := strings.ToUpper(t.requireLiteral(cmp.Or(t.takeArgument("method"), newTextValue(defaultValue)), "the method"))
	endpoint, data, headers := cmp.Or(t.takeArgument("endpoint"), newTextValue("")), t.takeArgument("data", "request_params"), t.takeArgument("headers")
	t.takeArgument("tcp_keep_alive", "tcp_keep_alive_idle", "tcp_keep_alive_count", "tcp_keep_alive_interval")
	url := t.translateTemplate(endpoint)
	if len(url) > 0 && !url[0].isText() {
		panicUnsupported("its endpoint starts with a value that is known only at run time")
	}
	if _, isLiteral := url.asLiteral(); !isLiteral {
		t.addNote("a value in its URL is now percent-encoded, slashes too")
	}
	if len(url) == 0 || !strings.HasPrefix(url[0].text, "/") {
		url = template{{text: "/"}}.add(url...)
	}
	t.action.set("http", `"`+url.render(escapeText, func(_ string, p segment) string { return p.toExpr().code })+`"`)
	t.action.set("conn", quote(id))
	if method != "GET" {
		t.action.set("method", quote(method))
	}
	if data.isSet() && (method == "GET" || method == "HEAD") {
		if !data.isKind("map") {
			panicUnsupported("its query is not a dict")
		}
		t.setActionKey("query", data)
	} else if data.isSet() {
		t.setActionKey("body", data)
	}
	t.setActionKey("headers", headers)
	if t.role == ir.RoleSensor {
		t.addNote("it now asks again after any reply that is not 2xx, not only after a 404")
	} else {
		t.xcoms.typeName = "string"
	}
}

func translateAddresses(t *task, d *pythonValue) expr {
	var list []expr
	for _, item := range d.asList() {
		x := t.translateValue(item)
		if !x.isConstant {
			return formatExpr(ir.KindList, `map(split(replace(join(%s, ","), ";", ","), ","), trim(#))`, newList(t.translateValues(d.asList())...))
		}
		for _, address := range regexp.MustCompile(`[,;]`).Split(requireConstant[string](x), -1) {
			list = append(list, newConstant(strings.TrimSpace(address)))
		}
	}
	return newList(list...)
}

func translateEmail(t *task) {
	t.action.set("email", t.translateTemplate(t.takeArgument("html_content")).toExpr().code)
	t.action.set("html", "true")
	for _, key := range []string{"to", "cc", "bcc"} {
		if supplied := t.takeArgument(key); supplied.isSet() {
			t.action.set(key, translateAddresses(t, supplied).code)
		}
	}
	t.action.set("subject", t.translateTemplate(t.takeArgument("subject")).toExpr().code)
	if files := t.takeArgument("files"); files.isSet() {
		t.setActionKey("attach", files)
	}
	t.action.set("conn", quote(takeConnectionID(t, "smtp_default", "conn_id", "smtp_conn_id")))
	t.takeArgument("mime_subtype", "mime_charset")
	t.dropArguments("from_email")
}

// translateSlackMessage translates the arguments that are fields of a message.
func translateSlackMessage(t *task) expr {
	var message fields
	for _, key := range []string{"text", "message", "blocks", "attachments", "channel", "username", "icon_emoji", "icon_url", "link_names", "unfurl_links", "unfurl_media"} {
		if supplied := t.takeArgument(key); supplied.isSet() {
			message = append(message, field{strings.Replace(key, "message", "text", 1), supplied})
		}
	}
	t.takeArgument("method")
	t.dropArguments("timeout", "proxy", "retry_handlers")
	return t.translateRecord(message)
}

func translateSlackWebhook(t *task) {
	id := takeConnectionID(t, "slack_default", "slack_webhook_conn_id", "http_conn_id")
	t.takeArgument("webhook_token")
	t.addNote("store the webhook's whole URL with `dagc secrets set %s`", id)
	useStdTemplate(t, "slack", "send", keyValues{{"payload", translateSlackMessage(t).code}, {"webhook", expr{code: "secrets"}.selectMember(id).code}})
}

func translateSlackAPI(t *task) {
	token := newConnectionExpr(takeConnectionID(t, "slack_api_default", "slack_conn_id")).selectMember("password")
	t.action.set("http", quote("https://slack.com/api/chat.postMessage"))
	t.action.set("headers", `{Authorization: "Bearer {{ `+token.code+` }}"}`)
	t.action.set("json", translateSlackMessage(t).code)
	t.addNote("a message that Slack rejects with `ok: false` no longer fails it")
	t.xcoms.isDropped = true
}

func translateSSH(t *task) {
	conn := newConnectionExpr(takeConnectionID(t, "", "ssh_conn_id"))
	host := translateOptional(t, conn.selectMember("host").code, "remote_host")
	command := newList(newConstant("bash"), newConstant("-c"), t.translateTemplate(t.takeArgument("command")).toExpr())
	host = fmt.Sprintf(`"ssh://{{ %s == "" ? "" : %[1]s + "@" }}{{ %s }}:{{ %s ?? 22 }}"`, conn.selectMember("login"), host, conn.selectMember("port"))
	useStdTemplate(t, "ssh", "run", keyValues{{"host", host}, {"command", command.code}, {"env", translateOptional(t, "{}", "environment")}})
	t.addNote("it logs in with the keys and known hosts of ssh itself, not with the connection's password or key")
	t.takeArgument("get_pty", "banner_timeout", "conn_timeout")
	t.dropArguments("cmd_timeout")
}

func translateCommand(t *task, d *pythonValue) []expr {
	if d.isKind("list") {
		return t.translateValues(d.Items)
	} else if d != nil && (!d.isKind("text") || strings.HasPrefix(strings.TrimSpace(d.Text), "[")) {
		panicUnsupported("its command is not a list or a command line")
	}
	return t.translateTemplate(d).splitWords()
}

func translateDocker(t *task) {
	command := translateCommand(t, t.takeArgument("command"))
	options := translateFlags(t, "network_mode --network", "working_dir --workdir", "user --user", "mem_limit --memory", "shm_size --shm-size",
		"hostname --hostname", "privileged --privileged", "tty --tty")
	if entrypoint := translateCommand(t, t.takeArgument("entrypoint")); len(entrypoint) > 0 {
		options = append(options, newConstant("--entrypoint"), entrypoint[0])
		command = append(entrypoint[1:], command...)
	}
	if t.takeArgument("force_pull").isSet() {
		options = append(options, newConstant("--pull=always"))
	}
	for _, volume := range t.takeArgument("volumes").asList() {
		options = append(options, newConstant("--volume"), t.translateValue(volume))
	}
	for _, mount := range t.takeArgument("mounts").asList() {
		part := func(key string) template { return t.translateTemplate(mount.Fields.get(key)) }
		spec := template{{text: "type="}}.add(part("Type")...).add(segment{text: ",source="}).add(part("Source")...).add(segment{text: ",target="}).add(part("Target")...)
		if !mount.isKind("map") || len(mount.Fields) > 4 {
			panicUnsupported("a mount has options of its own")
		} else if mount.Fields.get("ReadOnly").isSet() {
			spec = spec.add(segment{text: ",readonly"})
		}
		options = append(options, newConstant("--mount"), spec.toExpr())
	}
	env := translateOptional(t, "{}", "environment")
	if privateEnv := translateOptional(t, "", "private_environment"); privateEnv != "" {
		env = "merge(" + env + ", " + privateEnv + ")"
	}
	useStdTemplate(t, "docker", "run", keyValues{
		{"image", translateOptional(t, "", "image")}, {"command", newList(command...).code}, {"env", env}, {"options", newList(options...).code},
	})
	t.takeArgument("api_version", "auto_remove", "mount_tmp_dir", "xcom_all")
	t.dropArguments("docker_url", "docker_conn_id", "container_name", "cpus", "timeout")
}

func translateSpark(t *task) {
	conn := newConnectionExpr(takeConnectionID(t, "spark_default", "conn_id"))
	master := fmt.Sprintf(`%s == nil ? %s : "{{ %[2]s }}:{{ %[1]s ?? 0 }}"`, conn.selectMember("port").code, conn.selectMember("host").code)
	options := translateFlags(t, "java_class --class", "jars --jars", "packages --packages", "exclude_packages --exclude-packages", "repositories --repositories",
		"py_files --py-files", "files --files", "archives --archives", "driver_class_path --driver-class-path", "driver_memory --driver-memory",
		"executor_memory --executor-memory", "executor_cores --executor-cores", "num_executors --num-executors", "total_executor_cores --total-executor-cores",
		"principal --principal", "keytab --keytab", "proxy_user --proxy-user", "deploy_mode --deploy-mode", "yarn_queue --queue",
		"properties_file --properties-file", "name --name", "verbose --verbose")
	useStdTemplate(t, "spark", "submit", keyValues{
		{"application", translateOptional(t, "", "application")}, {"master", master}, {"args", translateOptional(t, "[]", "application_args")},
		{"conf", translateOptional(t, "{}", "conf")}, {"env", translateOptional(t, "{}", "env_vars")}, {"options", newList(options...).code},
	})
	t.takeArgument("status_poll_interval")
	t.addNote("of the connection, only the host and port are used")
}

func translateHive(t *task) {
	conn := newConnectionExpr(takeConnectionID(t, "hive_cli_default", "hive_cli_conn_id"))
	var query strings.Builder
	variables := newMap(nil, nil)
	for _, p := range t.translateTemplate(t.takeArgument("hql")) {
		query.WriteString(p.text)
		if p.interpolation != nil {
			key := fmt.Sprint("value", len(variables.names)+1)
			variables = newMap(append(variables.names, key), append(variables.items, *p.interpolation))
			query.WriteString("${hivevar:" + key + "}")
		} else if !p.isText() {
			panicUnsupported("its query has an `if` or a `for` that is decided at run time")
		}
	}
	file := "hql/" + t.dag.ID + "." + t.ID + ".hql"
	if !t.dag.isFirstPass && !t.dag.file.addFile(file, query.String()) {
		panicUnsupported("there is already a file %s", file)
	}
	var options []expr
	for _, entry := range cmp.Or(t.takeArgument("hiveconfs"), &pythonValue{}).Fields {
		options = append(options, newConstant("--hiveconf"), template{{text: entry.Name + "="}}.add(t.translateTemplate(entry.Value)...).toExpr())
	}
	url := fmt.Sprintf(`"jdbc:hive2://{{ %s }}:{{ %s ?? 10000 }}/{{ %s }}"`, conn.selectMember("host").code, conn.selectMember("port").code, translateOptional(t, conn.selectMember("schema").code, "schema"))
	useStdTemplate(t, "hive", "beeline", keyValues{
		{"url", url}, {"file", quote(file)}, {"variables", variables.code}, {"user", conn.selectMember("login").code},
		{"password", conn.selectMember("password").code}, {"options", newList(options...).code},
	})
	t.dropArguments("mapred_queue", "mapred_queue_priority", "mapred_job_name")
	t.addNote("it runs through beeline")
}
