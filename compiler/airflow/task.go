package airflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
)

// task is the translation of one task, or of a hook.
type task struct {
	*Task
	dag *dag
	// upstream contains its parents, with those that a pulled XCom adds.
	upstream map[string]bool
	xcoms    xcomSet
	// isRead is set if another task reads its output.
	isRead                    bool
	isHook, hasFailureContext bool
	// inputTasks contains the tasks whose results are among its arguments.
	inputTasks map[string]bool
	// isProbe makes a note or a pull an error, to test whether a value has an exact translation.
	isProbe bool

	taskTranslation
}

// taskTranslation is the result of one translation pass over a task.
type taskTranslation struct {
	role ir.Role
	// action contains the action's keys. common contains the keys that any task may have.
	action, common keyValues
	// baseTemplate is the call of a standard template that it specialises.
	baseTemplate string
	params       []argument
	// function names a Python task's template, if other tasks could share it, and summary documents that.
	function, summary string
	// pushedXComs contains the XComs that its templates push.
	pushedXComs keyValues
	// args contains the operator's arguments that are not yet translated.
	args fields
	// hasTimeXCom is set if an XCom of the original may contain a date, a time or a duration.
	hasTimeXCom bool
	// isTodo is set if the translation failed.
	isTodo bool
	// failure is the reason why it failed. firstNote is the first difference that its action has.
	failure, firstNote string
	// pulledTaskIDs lists the tasks whose XComs it reads.
	pulledTaskIDs []string
	// usesGeneratedModules is set if its script imports the shim or a module of the user's.
	usesGeneratedModules bool
}

// argument is a parameter of a task, with the value that its call passes.
type argument struct {
	name     string
	value    expr
	isMapped bool
}

func (t *task) addNote(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if t.isProbe {
		panicUnsupported("%s", text)
	}
	t.firstNote = cmp.Or(t.firstNote, text)
	t.dag.addNote(t.ID, text)
}

func (t *task) triggerRule() string {
	rule := cmp.Or(t.Settings.get("trigger_rule").asText(), string(ir.AllSuccess))
	return cmp.Or(map[string]string{"dummy": "always", "none_failed_or_skipped": "none_failed_min_one_success"}[rule], rule)
}

// scopeID returns the group in whose body the task is written, or "".
func (t *task) scopeID() string {
	if t.dag.groups[t.Group] != nil {
		return t.Group
	}
	return ""
}

func (t *task) localID() string { return strings.TrimPrefix(t.ID, groupPrefix(t.scopeID())) }

func (t *task) mappedGroup() string {
	for scope := t.scopeID(); scope != ""; scope = t.dag.getParentGroup(scope) {
		if t.dag.groups[scope].Expand != nil {
			return scope
		}
	}
	return ""
}

func (t *task) isInstanceOf(class string) bool { return slices.Contains(t.Bases, class) }

// takeArgument returns the first of these arguments that is given, or nil, and marks them all as translated.
func (t *task) takeArgument(names ...string) (firstValue *pythonValue) {
	for _, key := range names {
		if supplied := t.args.get(key); firstValue == nil && !supplied.isKind("unset") {
			firstValue = supplied
		}
		t.args = slices.DeleteFunc(t.args, func(f field) bool { return f.Name == key })
	}
	return firstValue
}

// setActionKey sets key to the translation of d, unless d is nil.
func (t *task) setActionKey(key string, d *pythonValue) {
	if d != nil {
		t.action.set(key, t.translateValue(d).code)
	}
}

// dropArguments discards the arguments in names, and adds a note for each one that is set.
func (t *task) dropArguments(names ...string) {
	for _, key := range names {
		if t.takeArgument(key).isSet() {
			t.addNote("`%s` is left out", key)
		}
	}
}

// rejectUnusedArguments rejects any argument that has not been translated.
func (t *task) rejectUnusedArguments() {
	// These change only how Airflow waits or logs.
	t.takeArgument("deferrable", "start_from_trigger", "end_from_trigger", "trigger_kwargs", "show_return_value_in_logs", "log_response", "provide_context")
	if len(t.args) > 0 {
		panicUnsupported("the argument `%s` of %s has no translation", t.args[0].Name, t.Class)
	}
}

func (t *task) runPass() {
	t.taskTranslation = taskTranslation{args: slices.Clone(t.Args)}
	t.inputTasks = map[string]bool{}
	notes := len(t.dag.noteOrder)
	translate := t.translateAction
	if t.dag.fallbacks[t.ID] != "" {
		translate = func() { translateFallback(t) }
	}
	if reason := catchUnsupported(selectLoopTranslation(t, translate)); reason != "" {
		t.dag.noteOrder = t.dag.noteOrder[:notes]
		t.taskTranslation = taskTranslation{isTodo: true, failure: reason, role: t.role}
		t.xcoms = xcomSet{typeName: "any", hasDynamicKeys: t.xcoms.hasDynamicKeys, keys: t.xcoms.keys, hasMultipleOutputs: true}
		t.inputTasks = nil
		t.action.set("value", t.dag.addTodo(t.ID, reason))
	}
	// A setting that is left out is left out whichever action runs the task, so it is no reason for a fallback.
	actionNote := t.firstNote
	t.translateCommon()
	t.firstNote = actionNote
}

func (t *task) translateAction() {
	t.xcoms = xcomSet{}
	if t.Settings.get("execute_hooks").isSet() {
		panicUnsupported("pre_execute and post_execute have no counterpart")
	}
	if t.dag.file.hasMappedClass(t.Task) {
		translateMappedClass(t)
		return
	}
	t.translateExpand()
	if t.isInstanceOf("BaseSensorOperator") {
		translateSensor(t)
	}
	translate := findOperatorTranslator(t.Operator)
	if t.Custom != nil {
		translate = translateCustomOperator
	} else if translate == nil {
		panicUnsupported("%s has no translation", t.Class)
	}
	translate(t)
	t.rejectUnusedArguments()
	passStoredEnvironment(t)
	if len(t.pushedXComs) > 0 && t.action.get("bash") == "" {
		panicUnsupported("a template pushes an XCom")
	}
	if t.role != "" && (t.Settings.get("is_setup").isSet() || t.Settings.get("is_teardown").isSet()) {
		panicUnsupported("a %s cannot also be a setup or a teardown", t.role)
	}
	if t.Settings.get("do_xcom_push").asConstant() == false && t.Expand == nil && !t.xcoms.isRecord() {
		t.xcoms = xcomSet{}
	}
}

// translateExpand adds a task parameter for each mapped argument.
func (t *task) translateExpand() {
	if t.Expand == nil {
		return
	}
	for _, arg := range t.Expand.Args {
		key := cmp.Or(arg.Name, "item")
		t.params = append(t.params, argument{toIdentifier(key), t.translateValue(arg.Value), true})
		switch {
		case t.isInstanceOf("DecoratedOperator") || t.isInstanceOf("DecoratedSensorOperator"):
		case arg.Name != "":
			t.args = append(t.args, field{key, &pythonValue{Kind: "element", Text: key}})
		case !arg.Value.isKind("list") || len(arg.Value.Items) == 0:
			panicUnsupported("expand_kwargs takes a list whose keys are known only at run time")
		default:
			first := arg.Value.Items[0].Fields
			for _, item := range arg.Value.Items {
				if len(item.Fields) != len(first) || slices.ContainsFunc(first, func(f field) bool { return item.Fields.get(f.Name) == nil }) {
					panicUnsupported("the elements of expand_kwargs have different keys")
				}
			}
			for _, f := range first {
				t.args = append(t.args, field{f.Name, &pythonValue{Kind: "element", Text: key, Key: f.Name}})
			}
		}
	}
}

// renamedSettings contains the settings that only change their name, with Airflow's defaults.
var renamedSettings = []struct{ from, to, defaultValue string }{
	{"retries", "retries", "0"}, {"execution_timeout", "timeout", ""}, {"pool", "pool", `"default_pool"`}, {"pool_slots", "pool_slots", "1"},
	{"priority_weight", "priority_weight", "1"}, {"max_active_tis_per_dag", "max_active", ""}, {"depends_on_past", "depends_on_past", "false"},
	{"owner", "owner", `"airflow"`}, {"queue", "queue", ""}, {"run_as_user", "run_as_user", ""},
}

func (t *task) translateCommon() {
	s := t.Settings
	set := func(key string, d *pythonValue, defaultValue string) {
		if d.asList() != nil {
			if code := t.dag.translateOrTodo(t.ID, func() string { return t.translateValue(d).code }); code != defaultValue {
				t.common.set(key, code)
			}
		}
	}
	for _, c := range renamedSettings {
		if c.from == "execution_timeout" && hasResponseTimeout(t) {
			continue
		}
		if c.from == "queue" {
			c.defaultValue = quote(t.dag.DefaultQueue)
		}
		set(c.to, s.get(c.from), c.defaultValue)
		if c.from == "retries" && s.get("retries").isSet() {
			set("retry_delay", s.get("retry_delay"), newConstant(5*time.Minute).code)
			set("max_retry_delay", s.get("max_retry_delay"), "")
			if s.get("retry_exponential_backoff").isSet() {
				t.common.set("retry_exponential_backoff", "true")
			}
		}
	}
	t.translateRetryPolicy()
	t.translateRole()
	if outlets := s.get("outlets"); outlets.isSet() {
		t.common.set("outlets", t.dag.translateOrTodo(t.ID, func() string {
			if t.dag.file.options.NativeOnly && hasAliasOutlet(t) {
				panicUnsupported("an alias stands for the assets that its task's output names")
			}
			var assets []expr
			for _, asset := range outlets.asList() {
				assets = append(assets, t.dag.translateAssets(asset))
			}
			return newList(assets...).code
		}))
		t.translateOutletPartition()
	}
	isNative := t.dag.fallbacks[t.ID] == ""
	setLabel := func() { t.common.set("label", t.translateValue(t.Label).code) }
	if t.Label != nil && !t.isTodo && (!isNative || catchUnsupported(setLabel) != "") {
		t.addNote("`map_index_template` is left out")
	}
	for _, key := range []string{"max_active_tis_per_dagrun", "wait_for_downstream", "sla", "executor", "executor_config"} {
		if s.get(key).isSet() {
			t.addNote("`%s` is left out", key)
		}
	}
	if s.get("own_dates").isSet() && t.dag.Schedule.isPeriodic() {
		t.addNote("its own start_date or end_date is left out")
	}
	if rule := s.get("weight_rule").asText(); !strings.Contains(strings.ToLower(rule), "downstream") {
		t.addNote("the weight rule %s is left out", rule)
	}
	// Airflow runs the callbacks and emails of its own tasks, and an empty task never fails.
	if t.dag.file.options.NativeOnly || isNative && len(t.action) > 0 {
		translateCallbacks(t, t.Callbacks, &t.common)
	}
}

func (t *task) translateRole() {
	switch {
	case t.Settings.get("is_teardown").isSet():
		t.role = ir.RoleTeardown
		var setups []expr
		for _, id := range t.listSetups() {
			setups = append(setups, expr{code: t.dag.formatReference(t.scopeID(), t.dag.byID[id])})
		}
		if len(setups) > 0 {
			t.common.set("setups", newList(setups...).code)
		}
		if !t.Settings.get("on_failure_fail_dagrun").isSet() {
			t.common.set("allow_failure", "true")
		}
		return
	case t.Settings.get("is_setup").isSet():
		t.role = ir.RoleSetup
	}
	if t.triggerRule() != string(ir.AllSuccess) {
		t.common.set("trigger_rule", quote(t.triggerRule()))
	}
}

// listSetups returns the ids of the setup tasks of a teardown.
func (t *task) listSetups() []string {
	return slices.DeleteFunc(slices.Clone(t.Upstream), func(id string) bool {
		return !t.Settings.get("is_teardown").isSet() || !t.dag.byID[id].Settings.get("is_setup").isSet()
	})
}
