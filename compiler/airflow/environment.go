package airflow

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/spec/ir"
)

// storedNamePattern matches the environment variables in which Airflow's variables and connections can be stored.
var storedNamePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\bAIRFLOW_(?:VAR|CONN)_[A-Z0-9_]*[A-Z0-9]\b`)
})

// newStoredEnvironment returns a map of those of names, such as AIRFLOW_VAR_X, whose variable or connection is
// defined. dagc removes these from the environment that a task inherits.
func newStoredEnvironment(names []string) expr {
	if len(names) == 0 {
		return newMap(nil, nil)
	}
	var values []expr
	for _, name := range names {
		x := newVariableExpr(strings.ToLower(strings.TrimPrefix(name, "AIRFLOW_VAR_")))
		if id, isConnection := strings.CutPrefix(name, "AIRFLOW_CONN_"); isConnection {
			x = newConnectionExpr(strings.ToLower(id)).selectMember("uri")
		}
		values = append(values, x.orElse(newConstant(nil)))
	}
	return formatExpr(ir.KindMap, "fromPairs(filter(toPairs(%s), #[1] != nil))", newMap(names, values))
}

// mergeMaps returns the entries of both maps. Those of overrides take precedence.
func mergeMaps(base, overrides expr) expr {
	if base.code == "{}" {
		return overrides
	}
	return formatExpr(ir.KindMap, "merge(%s, %s)", base, overrides)
}

// passStoredEnvironment adds to `env` the AIRFLOW_VAR_ and AIRFLOW_CONN_ variables that the task's script names.
func passStoredEnvironment(t *task) {
	if t.action.get("bash") == "" && t.action.get("python") == "" {
		return
	}
	var names []string
	t.Args.walk(func(v *pythonValue) { names = append(names, storedNamePattern().FindAllString(v.Text, -1)...) })
	names = append(names, storedNamePattern().FindAllString(t.action.get("python"), -1)...)
	if t.usesGeneratedModules {
		names = append(names, t.dag.file.StoredNames...)
	}
	if len(names) == 0 {
		return
	}
	env := newStoredEnvironment(slices.Compact(slices.Sorted(slices.Values(names))))
	if code := t.action.get("env"); code != "" {
		env = mergeMaps(env, expr{code: code})
	}
	t.action.set("env", env.code)
	t.function = "" // A shared template is declared outside the dag, and has no `env`.
}
