package airflow

import (
	"slices"
	"strings"
)

// translateCallbacks turns callbacks, and Airflow's own emails, into hooks.
func translateCallbacks(t *task, callbacks fields, destination *keyValues) {
	if t.dag.isFirstPass {
		return
	}
	for _, event := range []string{"failure", "retry", "success"} {
		var calls []expr
		for _, callback := range callbacks.get("on_" + event + "_callback").asList() {
			calls = append(calls, expr{code: declareHook(t, event, func(h *task) { translateCallback(h, event, callback) })})
		}
		if to := t.Settings.get("email"); to.isSet() && t.Settings.get("email_on_"+event).isSet() && (event != "retry" || t.Settings.get("retries").isSet()) {
			calls = append(calls, expr{code: declareHook(t, event, func(h *task) { translateEmailAlert(h, to) })})
			t.addNote("its alerts by email need the connection smtp_default")
		}
		if len(calls) == 1 {
			destination.set("on_"+event, calls[0].code)
		} else if len(calls) > 1 {
			destination.set("on_"+event, newList(calls...).code)
		}
	}
	for _, key := range []string{"on_execute_callback", "on_skipped_callback", "sla_miss_callback"} {
		if callbacks.get(key) != nil {
			t.addNote("`%s` is left out", key)
		}
	}
}

// declareHook declares a template, and returns the call of it.
func declareHook(t *task, event string, translate func(*task)) string {
	h := &task{Task: t.Task, dag: t.dag, upstream: t.upstream, inputTasks: map[string]bool{}, isHook: true, hasFailureContext: event != "success"}
	if reason := catchUnsupported(func() { translate(h) }); reason != "" {
		h.taskTranslation = taskTranslation{function: h.function, summary: h.summary}
		h.action.set("value", t.dag.addTodo("on_"+event+"_callback", reason))
	}
	if h.baseTemplate != "" {
		return h.baseTemplate
	}
	return t.dag.file.declareTemplate(h) + formatArguments(h, func(p argument) string { return p.value.code })
}

func translateCallback(t *task, event string, callback *pythonValue) {
	t.function = "on_" + event
	if callback.isKind("notifier") {
		translateNotifier(t, callback)
		return
	}
	c := requireFunction(callback)
	if c.Name != "run" {
		t.function = strings.TrimLeft(c.Name, "_")
	}
	t.summary = "Was in Airflow:\n\n" + c.Original
	s := t.newScript()
	s.addDefinition(c)
	args := []string{c.Name, shimTask + ".context"}
	for _, arg := range c.Preset {
		args = append(args, arg.Name+"="+s.formatArgument(arg.Name, arg.Value))
	}
	s.options.set("event", quote(event))
	s.finishWithReturn(shimTask + ".notify(" + strings.Join(args, ", ") + ")")
	t.summary = c.Doc
}

// translateNotifier translates notifier like the operator that takes the same arguments.
func translateNotifier(t *task, notifier *pythonValue) {
	translate := findOperatorTranslator(notifier.Text)
	if translate == nil {
		panicUnsupported("%s has no translation", notifier.Text)
	}
	notifierTask := *t.Task
	notifierTask.Class = notifier.Text
	t.Task = &notifierTask
	t.args = slices.Clone(notifier.Fields)
	translate(t)
	t.rejectUnusedArguments()
	// The template is declared outside the dag, so run-dependent values are passed as arguments.
	for i, key := range t.action {
		if key.key != "conn" && key.key != "http" {
			t.params = append(t.params, argument{name: key.key, value: expr{code: key.code}})
			t.action[i].code = key.key
		}
	}
}

// translateEmailAlert replaces the email that Airflow sends on a failure or a retry.
func translateEmailAlert(t *task, to *pythonValue) {
	t.function = "email_alert"
	t.params = []argument{
		{name: "to", value: translateAddresses(t, to)},
		{name: "subject", value: expr{code: `"{{ dag_id }}.{{ failure.task_id }} failed in {{ run_id }}"`}},
		{name: "details", value: expr{code: "failure.error"}},
	}
	t.action = keyValues{{"email", "details"}, {"to", "to"}, {"subject", "subject"}, {"conn", quote("smtp_default")}}
}
