package airflow

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/actions/python"
)

// shimTask is the variable that contains the shim's Task in a script.
const shimTask = "airflow_task"

// scriptBuilder builds the body of a Python task.
type scriptBuilder struct {
	task *task
	// imports come first, then the shim's Task with its options, then lines.
	imports, lines []string
	usesShim       bool
	// definedNames contains the names of its functions and the identifiers in the lines that precede them.
	definedNames []string
	options      keyValues
	// usesModules is set if the script imports a generated module.
	usesModules            bool
	variables, connections []string
	// pulledXComs contains the code for each XCom that it may pull, by task and key.
	pulledXComs map[string]keyValues
}

func (t *task) newScript() *scriptBuilder {
	return &scriptBuilder{task: t, pulledXComs: map[string]keyValues{}}
}

// passValue adds x as a task parameter, and returns the Python expression that reads it.
func (s *scriptBuilder) passValue(key string, x expr) string {
	if x.isNil() {
		return "None"
	}
	key = s.findUnusedName(key)
	s.task.params = append(s.task.params, argument{name: key, value: x})
	return key
}

// findUnusedName returns a parameter name, based on key, that the script neither uses nor shadows.
func (s *scriptBuilder) findUnusedName(key string) string {
	key = toIdentifier(key)
	if !python.IsName(key) || key == "ctx" {
		key += "_"
	}
	return makeUniqueName(key, func(candidate string) bool {
		return slices.ContainsFunc(s.task.params, func(p argument) bool { return p.name == candidate }) || slices.Contains(s.definedNames, candidate)
	})
}

// formatArgument returns the Python for one of the operator's values.
func (s *scriptBuilder) formatArgument(key string, d *pythonValue) string {
	if d.Python != "" {
		return d.Python
	} else if d.isKind("element") && d.Key == "" && slices.ContainsFunc(s.task.params, func(p argument) bool { return p.isMapped && p.name == d.Text }) {
		return d.Text
	}
	return s.passValue(key, s.task.translateValue(d))
}

func (s *scriptBuilder) addAssignment(key, code string) {
	if key != code {
		s.lines = append(s.lines, key+" = "+code)
	}
}

// importShimCall returns a call of a function of one of the shim's modules.
func (s *scriptBuilder) importShimCall(module, function string, args ...string) string {
	s.usesModules = true
	s.usesShim = s.usesShim || module != "clock"
	s.task.dag.file.writeShim()
	appendUnique(&s.imports, "from airflow_shim."+module+" import "+function)
	return function + "(" + strings.Join(args, ", ") + ")"
}

// addDefinition adds a function or class, and all that it needs.
func (s *scriptBuilder) addDefinition(c *pythonCode) {
	s.usesShim = true
	if len(c.Globals) > 0 {
		s.lines = append(s.lines, "global "+strings.Join(c.Globals, ", "))
	}
	from := len(s.lines)
	s.addDependencies(c)
	s.definedNames = slices.Concat(s.definedNames, []string{c.Name}, strings.FieldsFunc(strings.Join(s.lines[from:], " "), func(r rune) bool {
		return !lang.IsWordPart(r)
	}))
	if c.Definition != "" {
		s.lines = append(s.lines, "", c.Definition, "")
	}
}

// addDependencies adds the imports and values that c needs, but not its definition.
func (s *scriptBuilder) addDependencies(c *pythonCode) {
	t, f := s.task, s.task.dag.file
	if len(c.Problems) > 0 {
		panicUnsupported("%s", c.Problems[0])
	}
	s.translateUses(c)
	t.hasTimeXCom = t.hasTimeXCom || c.HasTimeXCom
	variables, connections := f.listImportReads(c)
	appendUnique(&s.variables, variables...)
	appendUnique(&s.connections, connections...)
	isInlined := c.isInline()
	if !isInlined && len(c.Globals) > 0 {
		panicUnsupported("it shares the global `%s` with its helpers", c.Globals[0])
	}
	modulePath := cmp.Or(c.ModulePath, f.helperModulePath())
	for _, entry := range c.Statements {
		if entry.Module == c.ModulePath && isInlined {
			if entry.Text != "" {
				s.lines = append(s.lines, entry.Text)
			}
		} else if s.usesModules = true; !t.dag.isFirstPass {
			f.addStatement(cmp.Or(entry.Module, f.helperModulePath()), entry)
		}
	}
	s.lines = append(s.lines, c.Imports...)
	if names := slices.Compact(slices.Sorted(slices.Values(c.Names))); !isInlined && len(names) > 0 {
		module := strings.TrimSuffix(strings.TrimSuffix(modulePath, ".py"), "/__init__")
		if c.ModulePath == "" {
			module = path.Base(module)
		}
		s.lines = append(s.lines, "from "+strings.ReplaceAll(module, "/", ".")+" import "+strings.Join(names, ", "))
	}
	for _, bound := range c.Bound {
		s.addAssignment(bound.Name, s.formatArgument(bound.Name, bound.Value))
	}
	s.lines = append(s.lines, c.Closures...)
	if slices.ContainsFunc(c.Statements, func(entry statement) bool { return strings.Contains(entry.Text, "logging") }) || strings.Contains(c.Body, "logging") {
		appendUnique(&s.imports, `import logging; logging.basicConfig(level="INFO")`)
	}
	if len(s.lines) > 0 && s.lines[len(s.lines)-1] != "" && c.Definition != "" && !s.usesShim {
		s.lines = append(s.lines, "")
	}
	if len(c.Packages) > 0 {
		t.addNote("its Python must have %s", strings.Join(c.Packages, ", "))
	}
	if c.UsesFilePath {
		t.addNote("it finds files by `__file__`: copy them beside the new file")
	}
}

// translateUses checks that the shim supports each Airflow API that c uses, and collects the values they
// need.
func (s *scriptBuilder) translateUses(c *pythonCode) {
	t := s.task
	for _, use := range c.Airflow {
		if !isInShim(use) {
			panicUnsupported("its Python uses Airflow's `%s`", strings.TrimPrefix(use, "context."))
		} else if strings.HasPrefix(use, "pendulum.") {
			t.addNote("its Python must have pendulum")
		}
	}
	for _, names := range []struct {
		what string
		from []*string
		into *[]string
	}{{"variable", c.Variables, &s.variables}, {"connection", c.Connections, &s.connections}} {
		for _, key := range names.from {
			if key == nil {
				panicUnsupported("its Python computes the name of a %s, and a task is given only those that it names", names.what)
			}
			appendUnique(names.into, *key)
		}
	}
	for _, key := range c.Conf {
		if key == nil {
			t.addNote("declare as params the keys that it reads from the run's conf")
		} else {
			t.dag.translateConf(*key)
		}
	}
	for _, key := range c.Pushes {
		if t.isHook || t.role != "" {
			s.rejectPush(key)
		} else if key == nil {
			t.xcoms.hasDynamicKeys = true
		} else if t.xcoms.typeName = cmp.Or(t.xcoms.typeName, "any"); *key != returnValue {
			appendUnique(&t.xcoms.keys, *key)
		}
	}
	for _, pull := range c.Pulls {
		s.addPull(pull.Task, pull.Key)
	}
}

// rejectPush rejects a push from a branch, sensor or hook if a task may pull key, since their output is
// their result.
func (s *scriptBuilder) rejectPush(key *string) {
	if key == nil || s.task.dag.isReferenced(*key, s.task) {
		panicUnsupported("it pushes an XCom, and its output is its answer")
	}
}

// isReferenced reports whether the source of a task other than except contains word.
func (d *dag) isReferenced(word string, except *task) bool {
	isFound := false
	for _, t := range d.tasks {
		if t.ID != except.ID {
			t.Args.walk(func(v *pythonValue) {
				isFound = isFound || strings.Contains(v.Text, word) || v.Key == word ||
					v.Code != nil && slices.ContainsFunc(v.Code.Pulls, func(p xcomPull) bool { return p.Key == nil || *p.Key == word })
			})
		}
	}
	return isFound
}

// addPull passes the XComs that a pull can read. A nil id is computed at run time, and may be any ancestor.
func (s *scriptBuilder) addPull(id, key *string) {
	t := s.task
	var ids []string
	switch {
	case id == nil:
		for _, from := range t.dag.tasks {
			if (t.hasAncestor(from.ID) || t.isHook && from.ID == t.ID) && !from.xcoms.isDropped {
				ids = append(ids, from.ID)
			}
		}
	case *id == "" && key != nil:
		ids = t.findPullSources(*key)
	case *id != "" && (*id != t.ID || t.isHook):
		ids = []string{*id}
	}
	for _, from := range ids {
		keys := []string{returnValue}
		if source := t.dag.byID[from]; key != nil {
			keys[0] = *key
		} else if source != nil && (source.xcoms.hasDynamicKeys || source.xcoms.hasMultipleOutputs) {
			keys = append(keys, "")
		} else if source != nil {
			keys = append(keys, source.xcoms.keys...)
		}
		for _, entry := range keys {
			if x := t.translateXCom(from, entry); !x.isNil() {
				codeByKey := s.pulledXComs[from]
				codeByKey.set(cmp.Or(entry, "*"), x.code)
				s.pulledXComs[from] = codeByKey
			}
		}
	}
}

// finishWithReturn writes the script, which returns the value of a Python expression.
func (s *scriptBuilder) finishWithReturn(result string) {
	if s.task.xcoms.isRecord() {
		args := []string{result}
		for _, key := range s.task.xcoms.keys {
			args = append(args, quote(key))
		}
		result = shimTask + ".record(" + strings.Join(args, ", ") + ")"
	}
	s.lines = append(s.lines, "return "+result)
	s.writeAction()
}

func (s *scriptBuilder) writeAction() {
	f := s.task.dag.file
	s.task.usesGeneratedModules = s.usesShim || s.usesModules
	var head []string
	if depth := strings.Count(f.path, "/"); depth > 0 && (s.usesShim || s.usesModules) {
		head = append(head, fmt.Sprintf(`import sys; sys.path.append(sys.path[0] + %q)`, strings.Repeat("/..", depth)))
	}
	head = append(head, s.imports...)
	if s.usesShim {
		f.writeShim()
		head = append(head, "from airflow_shim import Task", shimTask+" = Task("+strings.Join(s.buildTaskOptions(), ", ")+")")
	}
	body := strings.TrimSpace(strings.Join(append(head, s.lines...), "\n"))
	if strings.ContainsAny(body, "\n\"\\") || strings.Contains(body, "{{") {
		s.task.action.set("python", formatBlock(body))
	} else {
		s.task.action.set("python", quote(body))
	}
}

// buildTaskOptions returns the arguments of the shim's Task.
func (s *scriptBuilder) buildTaskOptions() []string {
	t := s.task
	option := func(key string, names []string, value func(string) expr) {
		var items []expr
		for _, entry := range names {
			items = append(items, value(entry))
		}
		if len(items) > 0 {
			s.options.set(key, s.passValue(key, newMap(names, items)))
		}
	}
	option("xcoms", slices.Sorted(maps.Keys(s.pulledXComs)), func(id string) expr {
		var names []string
		var items []expr
		for _, entry := range s.pulledXComs[id] {
			names = append(names, entry.key)
			items = append(items, expr{kind: ir.KindAny, code: entry.code})
		}
		return newMap(names, items)
	})
	option("variables", s.variables, func(key string) expr { return newVariableExpr(key).orElse(newConstant(nil)) })
	option("connections", s.connections, func(id string) expr { return newConnectionExpr(id).orElse(newConstant(nil)) })
	if len(t.OwnParams) > 0 && !t.isHook {
		s.options.set("params", s.passValue("own_params", t.translateRecord(t.OwnParams)))
	}
	if t.dag.hasIntervals {
		s.options.set("intervals", "True")
	}
	if t.dag.file.airflow2 && len(s.pulledXComs) > 0 {
		s.options.set("airflow", "2")
	}
	args := []string{"ctx"}
	for _, entry := range s.options {
		args = append(args, entry.key+"="+entry.code)
	}
	return args
}
