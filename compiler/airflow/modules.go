package airflow

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
)

// shimNames contains what the shim offers: names to import, and attributes by the name of their owner.
var shimNames = map[string]string{
	"": "Variable BaseHook Connection " +
		"AirflowException AirflowSkipException AirflowFailException AirflowNotFoundException get_current_context PokeReturnValue " +
		"BaseOperator BaseSensorOperator BaseBranchOperator apply_defaults LoggingMixin Context WeekDay ds_add ds_format",
	"context": "ds ds_nodash ts ts_nodash ts_nodash_with_tz logical_date execution_date data_interval_start data_interval_end " +
		"next_execution_date next_ds next_ds_nodash yesterday_ds yesterday_ds_nodash tomorrow_ds tomorrow_ds_nodash " +
		"run_id params ti task_instance dag_run dag task task_instance_key_str test_mode templates_dict macros exception reason",
	"ti":           "xcom_pull xcom_push task_id dag_id run_id try_number map_index logical_date execution_date log_url state task log",
	"dag_run":      "conf run_id dag_id run_type logical_date execution_date data_interval_start data_interval_end state",
	"dag":          "dag_id params",
	"task":         "task_id dag_id params log xcom_push xcom_pull dag",
	"macros":       "ds_add ds_format datetime timedelta",
	"Variable":     "get",
	"BaseHook":     "get_connection",
	"Connection":   "get get_connection_from_secrets conn_id conn_type host port schema login password extra extra_dejson get_uri get_password",
	"LoggingMixin": "log",
	"WeekDay":      "MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY SUNDAY",
}

// isInShim reports whether the shim offers a name such as "Variable" or "ti.xcom_pull".
func isInShim(use string) bool {
	owner, attribute, hasOwner := strings.Cut(use, ".")
	if !hasOwner {
		owner = ""
		attribute = use
	}
	return owner == "pendulum" || slices.Contains(strings.Fields(shimNames[owner]), attribute)
}

func (f *file) writeShim() {
	names, _ := fs.Glob(pythonFiles, "python/airflow_shim/*") // The pattern is valid.
	for _, entry := range names {
		if target := strings.TrimPrefix(entry, "python/"); f.Files[target] == "" {
			text, _ := pythonFiles.ReadFile(entry) // It was just listed.
			f.Files[target] = string(text)
		}
	}
}

// helperModulePath returns the path of the module generated for the DAG file's helper functions.
func (f File) helperModulePath() string {
	return path.Join(path.Dir(f.Path), toIdentifier(strings.TrimSuffix(path.Base(f.Path), path.Ext(f.Path)))+"_helpers.py")
}

// collectImportEffects records what each module reads at import time. Tasks share the modules, so each task
// needs the values that the other tasks' statements read.
func (p *project) collectImportEffects(f File) {
	add := func(d *pythonValue) {
		for _, entry := range cmp.Or(d.Code, &pythonCode{}).Loads {
			module := cmp.Or(entry.Module, f.helperModulePath())
			if !slices.ContainsFunc(p.importEffects[module], func(other importEffect) bool { return reflect.DeepEqual(entry, other) }) {
				p.importEffects[module] = append(p.importEffects[module], entry)
			}
		}
	}
	f.walkValues(add)
}

// walkValues visits every value of f that may be a function.
func (f File) walkValues(visit func(*pythonValue)) {
	for _, d := range f.Dags {
		d.Callbacks.walk(visit)
		for _, t := range d.Tasks {
			t.Args.walk(visit)
			t.Callbacks.walk(visit)
			t.Custom.walk(visit)
		}
	}
}

// usesSharedModules reports whether a function of f needs a statement of a module other than the DAG file.
func (f File) usesSharedModules() (isFound bool) {
	f.walkValues(func(v *pythonValue) {
		isFound = isFound || v.Code != nil && slices.ContainsFunc(v.Code.Statements, func(s statement) bool { return s.Module != "" })
	})
	return isFound
}

// isInline reports whether the imports and values that c needs are inlined in the task. If they include a
// helper function, all are written to a module.
func (c *pythonCode) isInline() bool {
	return c.Definition != "" && !slices.ContainsFunc(c.Statements, func(entry statement) bool { return entry.Module == c.ModulePath && entry.Role == "definition" })
}

// listImportReads returns the variables and connections that the modules of c read as they are imported.
func (f *file) listImportReads(c *pythonCode) (variables, connections []string) {
	var modules []string
	for _, entry := range c.Statements {
		if entry.Module != c.ModulePath || !c.isInline() {
			appendUnique(&modules, cmp.Or(entry.Module, f.helperModulePath()))
		}
	}
	for i := 0; i < len(modules); i++ {
		for _, entry := range f.importEffects[modules[i]] {
			appendUnique(&modules, entry.Imports...)
			appendUnique(&variables, filterStaticNames(entry.Variables)...)
			appendUnique(&connections, filterStaticNames(entry.Connections)...)
		}
	}
	return variables, connections
}

func filterStaticNames(names []*string) (staticNames []string) {
	for _, entry := range names {
		if entry != nil {
			staticNames = append(staticNames, *entry)
		}
	}
	return staticNames
}

func (p *project) addStatement(module string, s statement) {
	if p.modules[module] == nil {
		p.modules[module] = map[statement]bool{}
	}
	p.modules[module][s] = true
}

// writeModules writes each of the user's modules with only the statements that tasks need.
func (p *project) writeModules() {
	for module, statements := range p.modules {
		var out strings.Builder
		out.WriteString("from __future__ import annotations\n")
		var last statement
		for _, s := range slices.SortedFunc(maps.Keys(statements), func(a, b statement) int {
			return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Text, b.Text))
		}) {
			if s.Text == "" {
				continue
			} else if s.Role == "definition" || last.Role == "definition" {
				out.WriteString("\n\n")
			} else if s.Role != last.Role {
				out.WriteString("\n")
			}
			out.WriteString(s.Text + "\n")
			last = s
		}
		p.Files[module] = out.String()
	}
}

// addFile adds a file in the directory of the .dag file. It returns false if name is invalid, or exists with
// different text.
func (f *file) addFile(name, text string) bool {
	target := path.Join(path.Dir(f.path), name)
	text = strings.TrimRight(text, "\n") + "\n"
	if !fs.ValidPath(name) || name == "." || f.Files[target] != "" && f.Files[target] != text {
		return false
	}
	f.Files[target] = text
	return true
}
