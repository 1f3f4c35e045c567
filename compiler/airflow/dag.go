package airflow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
)

// dag is the translation of one dag.
type dag struct {
	*Dag
	file   *file
	report *Report
	tasks  []*task
	byID   map[string]*task
	// groups contains the groups that prefix the ids of their members.
	groups map[string]*group
	// loopKeys contains the keys of each group that is a loop.
	loopKeys map[string]keyValues
	// inputs contains the lists that each mapped group iterates over.
	inputs        map[string]keyValues
	ancestorCache map[ancestorKey]map[string]bool
	// isFirstPass is set during the first pass, which only collects the XComs of each task.
	isFirstPass bool
	// fallbacks maps the id of each task that Airflow runs to the cause. isTrial is set while they are selected.
	fallbacks           map[string]string
	isTrial             bool
	hasAirflowCallbacks bool

	location *time.Location
	// hasIntervals is set if a run covers a data interval rather than an instant.
	hasIntervals bool
	// previousDateCode computes the logical date of the previous run, if the schedule has a fixed period.
	previousDateCode string

	keys, lets keyValues
	// actionDefaults contains the keys of actions that are written in `defaults`.
	actionDefaults keyValues
	// undeclaredConfKeys contains the keys of a run's conf that are read, and are not params.
	undeclaredConfKeys []string
	// notes maps the text of each change to the ids of the affected tasks.
	notes     map[string][]string
	noteOrder []string
}

// keyValue is a `key = value`.
type keyValue struct{ key, code string }

type keyValues []keyValue

func (s *keyValues) set(key, code string) {
	if position := slices.IndexFunc(*s, func(entry keyValue) bool { return entry.key == key }); position >= 0 {
		(*s)[position].code = code
	} else {
		*s = append(*s, keyValue{key, code})
	}
}

func (s keyValues) get(key string) string {
	for _, entry := range s {
		if entry.key == key {
			return entry.code
		}
	}
	return ""
}

func newDag(f *file, source *Dag, fallbacks map[string]string) *dag {
	d := &dag{
		Dag: source, file: f, fallbacks: fallbacks, report: &Report{Dag: source.ID, Source: f.Path, File: f.path},
		byID: map[string]*task{}, groups: map[string]*group{}, inputs: map[string]keyValues{},
		ancestorCache: map[ancestorKey]map[string]bool{}, notes: map[string][]string{},
	}
	d.findGroups()
	for _, entry := range source.Tasks {
		t := &task{Task: entry, dag: d, upstream: map[string]bool{}}
		for _, id := range entry.Upstream {
			t.upstream[id] = true
		}
		d.tasks = append(d.tasks, t)
		d.byID[t.ID] = t
	}
	return d
}

func translateDag(f *file, source *Dag) *dag {
	var fallbacks map[string]string
	if !f.options.NativeOnly {
		fallbacks = selectFallbacks(f, source)
	}
	d := newDag(f, source, fallbacks)
	if d.Description != "" {
		d.keys.set("description", quote(strings.Join(strings.Fields(d.Description), " ")))
	}
	d.translateSchedule()
	d.translateTasks()
	d.expandGroups()
	translateLoops(d)
	d.translateSettings()
	d.declarePullableOutputs()
	d.setActionDefaults()
	d.reportActions()
	for _, t := range d.tasks {
		if t.isRead && t.hasTimeXCom && !t.ReturnsJSON {
			t.addNote("a date, a time or a duration in its XComs now arrives as text: parse it where it is read")
		}
	}
	return d
}

func (d *dag) translateTasks() {
	for _, d.isFirstPass = range []bool{true, false} {
		for _, t := range d.tasks {
			t.runPass()
		}
	}
}

func (d *dag) findGroups() {
	for _, g := range d.Groups {
		isUnprefixed := slices.ContainsFunc(d.Tasks, func(t *Task) bool { return t.Group == g.ID && !strings.HasPrefix(t.ID, g.ID+".") }) ||
			slices.ContainsFunc(d.Groups, func(inner *group) bool { return inner.Parent == g.ID && !strings.HasPrefix(inner.ID, g.ID+".") })
		switch {
		case !slices.ContainsFunc(d.Tasks, func(t *Task) bool { return t.Group == g.ID || strings.HasPrefix(t.ID, g.ID+".") }) && !isUnprefixed:
		case isUnprefixed:
			d.addNote("", fmt.Sprintf("the group %s is left out, since its tasks' ids do not start with its own", g.ID))
		default:
			d.groups[g.ID] = g
		}
	}
}

func (d *dag) expandGroups() {
	for _, g := range d.Groups {
		if g.Expand == nil {
			continue
		}
		// The lists are evaluated in the parent scope, with the upstream tasks of the group's first task.
		first := d.tasks[slices.IndexFunc(d.tasks, func(t *task) bool { return t.Group == g.ID || strings.HasPrefix(t.ID, g.ID+".") })]
		reader := d.newScopeTask(g.Parent)
		reader.ID = first.ID
		reader.upstream = first.upstream
		for i, arg := range g.Expand.Args {
			d.inputs[g.ID] = append(d.inputs[g.ID], keyValue{toIdentifier(cmp.Or(arg.Name, "item")), d.translateOrTodo(g.ID, func() string {
				if d.fallbacks[first.ID] != "" && d.groups[g.ID] != nil {
					return translateIndexes(reader, g.Expand.Lengths[i]).code
				}
				if arg.Name == "" || d.groups[g.ID] == nil {
					panicUnsupported("a group that is mapped by expand_kwargs, or has no prefix, has no translation")
				}
				return reader.translateValue(arg.Value).code
			})})
		}
	}
}

// getParentGroup returns the group that contains a group, or "".
func (d *dag) getParentGroup(id string) string {
	if parent := d.groups[id].Parent; d.groups[parent] != nil {
		return parent
	}
	return ""
}

// addNote records a change in behavior. id is the affected task, or "".
func (d *dag) addNote(id, text string) {
	if d.isFirstPass {
		return
	}
	appendUnique(&d.noteOrder, text)
	if ids := d.notes[text]; id != "" && !slices.Contains(ids[max(0, len(ids)-1):], id) {
		d.notes[text] = append(ids, id)
	}
}

// formatChanges returns the notes, each prefixed with the affected tasks.
func (d *dag) formatChanges() (lines []string) {
	for _, text := range d.noteOrder {
		if ids := d.notes[text]; len(ids) > 0 {
			text = FormatTaskIDs(ids) + ": " + text
		}
		lines = append(lines, text)
	}
	return append(lines, d.file.describeLoadTimeReads()...)
}

// FormatTaskIDs returns the first few of ids, and the number of the others.
func FormatTaskIDs(ids []string) string {
	const maxListedTasks = 3
	if len(ids) > maxListedTasks {
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:maxListedTasks], ", "), len(ids)-maxListedTasks)
	}
	return strings.Join(ids, ", ")
}

// addTodo records a problem, and returns the todo() expression for it.
func (d *dag) addTodo(subject, reason string) string {
	if !d.isFirstPass {
		appendUnique(&d.report.Problems, subject+": "+reason)
	}
	return "todo(" + quote(reason) + ")"
}

// translateOrTodo returns the result of translate, or a todo() expression if translate panics.
func (d *dag) translateOrTodo(subject string, translate func() string) (code string) {
	if reason := catchUnsupported(func() { code = translate() }); reason != "" {
		return d.addTodo(subject, reason)
	}
	return code
}

// declareLet binds x to label at dag level, and returns a reference to it.
func (d *dag) declareLet(label string, x expr) expr {
	if !d.isFirstPass {
		d.lets.set(label, x.code)
	}
	x.code = label
	return x
}

// newScopeTask returns a placeholder task for translating values that belong to group, or to the dag for "".
func (d *dag) newScopeTask(group string) *task {
	return &task{Task: &Task{Group: group}, dag: d, upstream: map[string]bool{}, inputTasks: map[string]bool{}}
}

func (d *dag) translateSettings() {
	const defaultLimit = 16
	for _, key := range []string{"max_active_runs", "max_active_tasks"} {
		if limit := d.Settings.get(key); limit.isSet() && limit.asConstant() != defaultLimit {
			d.keys.set(key, newConstant(limit.asConstant()).code)
		}
	}
	if timeout := d.Settings.get("dagrun_timeout"); timeout.isSet() {
		d.keys.set("timeout", d.translateOrTodo("timeout", func() string { return newConstant(timeout.asDuration()).code }))
	}
	// The final run state differs from Airflow's only if a task can succeed after a failure.
	if slices.ContainsFunc(d.tasks, func(t *task) bool {
		return t.triggerRule() != string(ir.AllSuccess) || t.role == ir.RoleBranch || t.role == ir.RoleShortCircuit ||
			t.isInstanceOf("SkipMixin") && d.fallbacks[t.ID] != ""
	}) {
		d.keys.set("fail_on", quote(string(ir.FailOnLeaves)))
	}
	if tags := d.Settings.get("tags"); tags.isSet() {
		d.keys.set("tags", d.translateOrTodo("tags", func() string { return d.newScopeTask("").translateValue(tags).code }))
	}
	for _, key := range []string{"fail_fast", "deadline", "max_consecutive_failed_dag_runs", "access_control"} {
		if d.Settings.get(key).isSet() {
			d.addNote("", fmt.Sprintf("`%s` is left out", key))
		}
	}
	if d.file.options.NativeOnly {
		translateCallbacks(d.newScopeTask(""), d.Callbacks, &d.keys)
	} else {
		d.delegateCallbacks()
	}
}
