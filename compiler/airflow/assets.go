package airflow

import (
	"fmt"
	"slices"
	"strings"

	"dagc/spec/ir"
)

// declareAlias declares the asset alias name, and returns its name in the file.
func (f *file) declareAlias(name string) string {
	code := "asset_alias(" + quote(name) + ")"
	if index := slices.IndexFunc(f.assets, func(a keyValue) bool { return a.code == code }); index >= 0 {
		return f.assets[index].key
	}
	label := makeUniqueName(toIdentifier(name), f.isTaken)
	f.assets.set(label, code)
	return label
}

// hasAliasOutlet reports whether t updates an alias, which only its code under Airflow can resolve.
func hasAliasOutlet(t *task) bool {
	outlets := t.Settings.get("outlets")
	return outlets.isSet() && slices.ContainsFunc(outlets.asList(), func(outlet *pythonValue) bool { return outlet.isKind("alias") })
}

// translateWatchers adds `watch` to each asset in condition that has an AssetWatcher. The assets must be declared.
func translateWatchers(d *dag, condition *pythonValue) {
	for _, operand := range condition.Items {
		translateWatchers(d, operand)
	}
	if !condition.isKind("asset") || len(condition.Fields) == 0 {
		return
	}
	f := d.file
	label := f.declareAsset(condition)
	if f.assets.get(label) != quote(condition.Text) {
		return // Another dag of the file has added them.
	}
	var calls []expr
	for _, watcher := range condition.Fields {
		var call string
		if cause := catchUnsupported(func() { call = declareWatcher(d, watcher.Name, watcher.Value) }); cause != "" {
			d.addNote("", fmt.Sprintf("the watcher %s of %s is left out, since %s: write a `watch`, or post its events to a webhook",
				watcher.Name, condition.Text, cause))
			continue
		}
		calls = append(calls, expr{code: call})
	}
	if len(calls) > 0 {
		f.assets.set(label, quote(condition.Text)+" { watch = "+newList(calls...).code+" }")
	}
}

// declareWatcher declares a sensor template that waits for trigger, and returns its call.
func declareWatcher(d *dag, name string, trigger *pythonValue) string {
	f := d.file
	switch {
	case f.options.NativeOnly:
		panicUnsupported("its trigger needs Airflow")
	case !trigger.isKind("trigger"):
		panicUnsupported("%s", trigger.Text)
	case strings.HasPrefix(trigger.Text, "unusual_prefix_"):
		panicUnsupported("its trigger is defined in a DAG file")
	}
	sensor := d.newScopeTask("")
	sensor.isHook = true
	sensor.role = ir.RoleSensor
	sensor.function = name
	sensor.action.set("operator", quote(trigger.Text))
	if len(trigger.Fields) > 0 {
		sensor.action.set("args", sensor.translateRecord(trigger.Fields).code)
	}
	sensor.action.set("interpreter", quote(f.options.Interpreter))
	sensor.action.set("allow_conns", `["*"]`)
	sensor.action.set("allow_vars", `["*"]`)
	if env := f.formatEnvironment(!strings.HasPrefix(trigger.Text, "airflow.")); env != "" {
		sensor.action.set("env", env)
	}
	sensor.action.set("poke_interval", "1s") // Airflow restarts a trigger as soon as it has fired.
	template := f.declareTemplate(sensor)
	if template == name {
		return template + "()"
	}
	return template + "() as " + ir.QuoteName(name) // Files that share a watcher must give it one name.
}
