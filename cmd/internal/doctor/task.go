package doctor

import (
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// task is a task or a hook, with what is known of it before a run.
type task struct {
	*ir.Task
	unit *compiler.Unit
	// nameSpan is where a problem without a more exact location is reported.
	nameSpan diag.Span
	// mappings contains the task's own mapping and those of its groups.
	mappings []*ir.Mapping
	// action is nil for a marker.
	action *action.Action
	// try contains the keys whose values are constant.
	try *action.Try
}

// listTasks returns the tasks and hooks of unit, or nil if it has an error.
func listTasks(unit *compiler.Unit, actions *action.Registry) (tasks []*task) {
	if unit.Diagnostics.HasErrors() {
		return nil
	}
	dir, _ := filepath.Abs(filepath.Dir(unit.Path)) // The compiler has resolved the same path.
	addTask := func(compiled *ir.Task, nameSpan diag.Span) *task {
		t := &task{Task: compiled, unit: unit, nameSpan: nameSpan, action: actions.Lookup(compiled.Action)}
		t.try = buildTry(compiled, t.action, dir)
		tasks = append(tasks, t)
		return t
	}
	for _, dag := range unit.Dags {
		hooks := slices.Concat(dag.Hooks.ListAll(), dag.ListWatchers())
		for i, compiled := range dag.Tasks {
			t := addTask(compiled, dag.SourceInfos[i].Name)
			t.mappings = listMappings(dag.Dag, compiled)
			if h := compiled.Hooks; h != nil {
				hooks = slices.Concat(hooks, h.OnFailure, h.OnRetry, h.OnSuccess, h.OnKill)
			}
		}
		for _, hook := range hooks {
			addTask(hook, resolveSpan(unit, hook.Meta.Span, dag.Name))
		}
	}
	return tasks
}

func listMappings(dag *ir.Dag, t *ir.Task) (mappings []*ir.Mapping) {
	if t.Map != nil {
		mappings = append(mappings, t.Map)
	}
	for _, group := range dag.Groups {
		if group.Map != nil && strings.HasPrefix(t.Group+".", group.ID+".") {
			mappings = append(mappings, group.Map)
		}
	}
	return mappings
}

// buildTry returns a try of t that has only the constant keys, and the literal text of templates.
func buildTry(t *ir.Task, taskAction *action.Action, dir string) *action.Try {
	try := &action.Try{
		Task: t, Fields: map[string]value.Value{}, Dir: dir, Log: io.Discard, Location: time.UTC, Context: &eval.Context{},
	}
	if taskAction == nil {
		return try
	}
	for _, key := range taskAction.Keys {
		if expr, isSet := t.Fields[key.Name]; isSet {
			try.Fields[key.Name] = evaluateConstant(expr, key.Form)
		} else {
			try.Fields[key.Name] = key.Default
		}
	}
	return try
}

// evaluateConstant returns expr as a key of this form is passed to an action, or nil if it is not constant. Of a list
// of words that is computed, it returns the first word if that is a literal.
func evaluateConstant(expr ir.Expr, form action.Form) value.Value {
	constant, _ := value.FromJSON(expr.Value) // It is nil for a computed expression.
	switch form {
	case action.Script, action.URLTemplate:
		text, _ := constant.(string)
		template := value.Template{Text: []string{text}}
		for _, part := range expr.Parts {
			template.Text[len(template.Interpolations)] += part.Text
			if part.Interpolation != nil {
				template.Text = append(template.Text, "")
				template.Interpolations = append(template.Interpolations, "")
			}
		}
		return template
	case action.Words:
		list := []value.Value{}
		if constant == nil {
			code := strings.TrimPrefix(expr.Code, "[")
			literal, _ := strconv.QuotedPrefix(code)
			if word, err := strconv.Unquote(literal); err == nil && strings.HasPrefix(code[len(literal):], ",") {
				list = append(list, word)
			}
			return list
		}
		words, _ := action.ToArguments(constant) // The compiler has reported a value that has no text.
		for _, word := range words {
			list = append(list, word)
		}
		return list
	case action.Pairs:
		entries, _ := constant.(map[string]value.Value)
		for name, entry := range entries {
			entries[name], _ = value.Text(entry)
		}
		return entries
	default:
		return constant
	}
}

// lookupVariablePattern matches the names of the environment variables that affect how programs and modules are found.
var lookupVariablePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`PATH|UV_|PYTHON`)
})

// hasComputedEnvironment reports whether the way in which the task finds programs and modules is known only in a run.
func (t *task) hasComputedEnvironment() bool {
	isComputed := func(key string) bool {
		expr, isSet := t.Fields[key]
		return isSet && expr.Value == nil
	}
	env := t.Fields["env"].Code
	hasUnknownNames := !strings.HasPrefix(env, "{")
	return isComputed("interpreter") || isComputed("cwd") ||
		isComputed("env") && (hasUnknownNames || lookupVariablePattern().MatchString(env))
}

// listPrerequisites returns what the task's action needs of the machine.
func (t *task) listPrerequisites() action.Prerequisites {
	if t.action == nil || t.action.ListPrerequisites == nil {
		return action.Prerequisites{}
	}
	return t.action.ListPrerequisites(t.try)
}
