package airflow

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"dagc/spec/ir"
)

// translateFallback translates t to the action `operator` if its arguments are plain data, else to `airflow_task`.
func translateFallback(t *task) {
	t.xcoms = xcomSet{typeName: "any", hasMultipleOutputs: true}
	if t.dag.isFirstPass || t.dag.isTrial {
		return
	}
	if t.dag.file.airflow2 && t.Settings.get("queries_database").isSet() {
		appendUnique(&t.dag.report.Problems, t.ID+": remove `check_existence` and `deferrable` from it in the DAG file, since they query Airflow 2's database")
	}
	if args, ok := translateConstructor(t); ok && !hasResponseTimeout(t) {
		t.action.set("operator", quote(t.ClassPath))
		if len(t.Constructor) > 0 {
			t.action.set("args", args.code)
		}
		return
	}
	t.action.set("airflow_task", t.dag.file.formatSourcePath(t.dag.file.Path))
	if t.Expand != nil {
		for i, input := range t.Expand.Args {
			indexes := translateIndexes(t, t.Expand.Lengths[i])
			t.params = append(t.params, argument{toIdentifier(cmp.Or(input.Name, "item")), indexes, true})
		}
	}
}

// translateConstructor returns the value of `args`. ok is false if the operator needs its DAG file.
func translateConstructor(t *task) (args expr, ok bool) {
	if !t.IsPlain || len(t.OwnParams) > 0 || t.mappedGroup() != "" || t.Settings.get("execute_hooks").isSet() || sendsEmail(t) {
		return expr{}, false
	}
	// A reference to an XCom adds an edge and an output, so the test translates a copy of the task.
	probe := t.dag.newScopeTask(t.Group)
	probe.isProbe = true
	if catchUnsupported(func() { args = probe.translateRecord(t.Constructor) }) != "" {
		return expr{}, false
	}
	return args, true
}

func sendsEmail(t *task) bool {
	s := t.Settings
	return s.get("email").isSet() && (s.get("email_on_failure").isSet() || s.get("email_on_retry").isSet())
}

// translateIndexes returns a list with an element for each instance that an input of expand() gives.
func translateIndexes(t *task, length inputLength) expr {
	return formatExpr(ir.KindList, "1..%s", translateLength(t, length))
}

func translateLength(t *task, length inputLength) expr {
	if length.Function == "unknown" {
		panicUnsupported("it is mapped over a value whose length is unknown")
	}
	if length.Function != "" {
		var operands []expr
		for _, operand := range length.Operands {
			operands = append(operands, translateLength(t, operand))
		}
		return formatExpr(ir.KindInt, "%s(%s)", length.Function, newList(operands...))
	}
	if length.Task == "" {
		return newConstant(length.Count)
	}
	producer := t.dag.byID[length.Task]
	producer.isRead = true
	output := t.dag.formatReference(t.scopeID(), producer) + ".output"
	if producer.Expand != nil || producer.mappedGroup() != "" {
		// Airflow stores no XCom for an instance that returns None.
		return formatExpr(ir.KindInt, "count(%s, # != nil)", output)
	}
	return formatExpr(ir.KindInt, "len(%s)", output)
}

// hasResponseTimeout reports whether Airflow runs t, and its execution_timeout bounds the wait for a person's response.
// The operator then takes its defaults, whereas dagc's `timeout` would fail the try.
func hasResponseTimeout(t *task) bool {
	return t.dag.fallbacks[t.ID] != "" && t.isInstanceOf("HITLOperator") && t.Settings.get("execution_timeout").isSet()
}

// formatSourcePath returns a string literal for the path from the directory of f to name, which is absolute or
// relative to the directory of the DAG files.
func (f *file) formatSourcePath(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(f.Root, name)
	}
	relativePath, err := filepath.Rel(filepath.Join(f.options.OutputDirectory, path.Dir(f.path)), name)
	if err != nil {
		return quote(name)
	}
	return quote(filepath.ToSlash(relativePath))
}

// delegateCallbacks translates the dag's callbacks to hooks that run them from the DAG file.
func (d *dag) delegateCallbacks() {
	for _, event := range []string{"on_failure", "on_success"} {
		if d.Callbacks.get(event+"_callback") == nil {
			continue
		}
		hook := d.newScopeTask("")
		hook.isHook = true
		hook.function = event + "_callback"
		hook.action.set("airflow_task", d.file.formatSourcePath(d.file.Path))
		hook.action.set("callback", quote(event+"_callback"))
		d.keys.set(event, d.file.declareTemplate(hook)+"()")
		d.hasAirflowCallbacks = true
	}
	if d.Callbacks.get("sla_miss_callback") != nil {
		d.addNote("", "`sla_miss_callback` is left out")
	}
}

// setActionDefaults sets the keys that the dag's `operator` and `airflow_task` tasks share.
func (d *dag) setActionDefaults() {
	f := d.file
	if len(d.fallbacks) == 0 && !d.hasAirflowCallbacks {
		return
	}
	d.actionDefaults.set("interpreter", quote(f.options.Interpreter))
	if d.hasAirflowCallbacks || slices.ContainsFunc(d.tasks, func(t *task) bool { return t.action.get("airflow_task") != "" }) {
		d.actionDefaults.set("dags_folder", f.formatSourcePath(f.DagsDir))
		if f.PluginsDir != "" {
			d.actionDefaults.set("plugins_folder", f.formatSourcePath(f.PluginsDir))
		}
	}
	// As under Airflow, the code may compute the name of any connection or variable.
	d.actionDefaults.set("allow_conns", `["*"]`)
	d.actionDefaults.set("allow_vars", `["*"]`)

	hasUsersClass := slices.ContainsFunc(d.tasks, func(t *task) bool { return t.IsUsersClass && t.action.get("operator") != "" })
	if env := f.formatEnvironment(hasUsersClass); env != "" {
		d.actionDefaults.set("env", env)
	}
	for _, key := range f.ConfKeys {
		if toIdentifier(key) == key && !slices.ContainsFunc(d.Params, func(p param) bool { return p.Name == key }) {
			appendUnique(&d.undeclaredConfKeys, key)
		}
	}
}

// formatEnvironment returns the `env` of a task that Airflow runs, or "". With importsUsersCode, it can import the
// modules beside the DAG files.
func (f *file) formatEnvironment(importsUsersCode bool) string {
	importPaths := slices.Clone(f.PythonPath)
	if importsUsersCode {
		appendUnique(&importPaths, f.DagsDir, cmp.Or(f.PluginsDir, f.DagsDir))
	}
	env := newStoredEnvironment(f.StoredNames)
	if len(importPaths) > 0 {
		env = mergeMaps(env, newMap([]string{"PYTHONPATH"}, []expr{newConstant(strings.Join(importPaths, ":"))}))
	}
	if env.code == "{}" {
		return ""
	}
	return env.code
}

// reportActions records in the dag's report how its tasks run.
func (d *dag) reportActions() {
	r := d.report
	r.TaskCount = len(d.tasks)
	for _, t := range d.tasks {
		cause := d.fallbacks[t.ID]
		if t.isTodo {
			r.TodoCount++
			continue
		} else if cause == "" {
			continue
		} else if t.action.get("operator") != "" {
			r.OperatorCount++
		} else {
			r.AirflowTaskCount++
		}
		if r.NeedsAirflow == nil {
			r.NeedsAirflow = map[string][]string{}
		}
		r.NeedsAirflow[cause] = append(r.NeedsAirflow[cause], t.ID)
	}
}
