package expand

import (
	"slices"
	"strings"
	"time"

	"dagc/compiler/internal/symbols"
	"dagc/compiler/keyschema"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// dag is the state of compiling one dag.
type dag struct {
	*unit
	*Dag
	scope    *scope
	body     *body
	settings settings
	params   map[string]*param
	// nodes contains every task and group by id.
	nodes         map[string]*node
	tasks, groups []*node
	// calls contains the node of each call of a template, or nil if it has an error.
	calls      map[callSite]*node
	templates  []*template
	bindings   []*binding
	references []nodeReference
	edges      int
	// isSynthetic marks the placeholder dag in which an uncalled template is checked.
	isSynthetic bool
	// assetKey is `watch` or `on_late` if the dag only contains the calls in that key of an asset.
	assetKey string
}

func (u *unit) newDag(outer *scope, id string, name diag.Span) *dag {
	d := &dag{
		unit: u, Dag: &Dag{Dag: &ir.Dag{ID: id}, Name: name, Keys: map[string]diag.Span{}},
		params: map[string]*param{}, nodes: map[string]*node{}, calls: map[callSite]*node{},
	}
	d.body = &body{dag: d}
	d.scope = &scope{outer: outer, body: d.body, exposesTasks: true, frame: outer.frame}
	return d
}

func (u *unit) compileDag(p scopedStmt[*lang.DagDecl]) {
	name := u.evaluateName(p.scope, p.stmt.Name)
	if name == nil {
		name = lang.NewIdent("", p.stmt.Name.Span())
	}
	d := u.newDag(p.scope, name.Name, name.Span())
	d.register(p.scope.frame)
	d.Meta.Meta = ir.Meta{Span: u.toIRSpan(d.Name), Doc: p.stmt.Doc}
	u.Index.Add(d.Name, d.symbol())
	u.declare(d.scope, p.stmt.Body.Stmts)
	d.body.discoverCalls()
	d.compileKeys()
	d.compileParams()
	d.compileGraph()
	d.compilePartition()
	d.checkUnusedParams()
	d.checkRunPerEvent()
}

// register adds the dag to its file's output, unless its id is taken.
func (d *dag) register(frame *expansionFrame) {
	u := d.unit
	if first := u.dags[d.ID]; first != nil && d.ID != "" {
		problem := u.errorf(frame, d.Name, "duplicate-dag", "there are two dags with the id `%s`", d.ID)
		if first.Name != d.Name {
			problem.AddRelated(first.Name, "the first is here")
		}
	} else {
		u.dags[d.ID] = d
		u.Dags = append(u.Dags, d.Dag)
	}
}

func (d *dag) symbol() symbols.Symbol {
	return symbols.Symbol{Name: d.ID, Kind: symbols.Dag, Def: d.Name, Doc: d.Meta.Doc}
}

func (d *dag) newKeyReader() keyReader { return keyReader{d.unit, keyschema.Dag, d.settings.get} }

func (d *dag) compileKeys() {
	for _, s := range d.settings {
		if key := keyschema.Dag.Lookup(s.Key.Name); key != nil {
			d.Keys[key.Name] = s.Value.Span()
			d.Index.Add(s.Key.Span(), keySymbol(key))
		} else {
			d.reportUnknownKey(s, "a dag", func() []symbols.Symbol { return tableSymbols(keyschema.Dag) })
		}
	}
	r := d.newKeyReader()
	d.Description = r.read[string]("description")
	d.Owner = r.read[string]("owner")
	d.Tags = sortedSet(r.readStrings("tags"))
	d.Paused = r.read[bool]("paused")
	d.FailOn = ir.FailOn(r.read[string]("fail_on"))
	d.MaxActiveRuns = r.read[int]("max_active_runs")
	d.MaxActiveTasks = r.read[int]("max_active_tasks")
	d.Timeout = r.readDuration("timeout")
	d.Deadline = r.readDuration("deadline")
	d.compileSchedule()
	d.Schedule.RunPerEvent = r.read[bool]("run_per_event")
	d.checkRequiredKey("on_deadline", "deadline", d.settings.get("deadline") != nil)
}

// checkRequiredKey reports a key that would have no effect without another.
func (d *dag) checkRequiredKey(key, other string, present bool) {
	if s := d.settings.get(key); s != nil && !present {
		d.errorf(s.scope.frame, s.Key.Span(), "missing-key", "`%s` needs `%s`", key, other)
	}
}

// timezone returns the dag's timezone, which is UTC until that has been declared.
func (d *dag) timezone() *time.Location {
	return loadLocationOrUTC(d.newKeyReader().read[string]("timezone"))
}

// compileGraph checks every task and group, and wires them.
func (d *dag) compileGraph() {
	d.body.checkDefaults()
	var tasks, groups, bindings int
	// Processing one list can append to the others: a template is found to be uncalled, or a mapped group needs
	// a collector task.
	drain := func() {
		for tasks < len(d.tasks) || groups < len(d.groups) || bindings < len(d.bindings) {
			for ; groups < len(d.groups); groups++ {
				d.Groups = append(d.Groups, d.groups[groups].compileGroup())
				d.groups[groups].body.resolveFlows()
			}
			for ; bindings < len(d.bindings); bindings++ {
				d.evaluateBinding(d.bindings[bindings], d, d.Name)
			}
			for ; tasks < len(d.tasks); tasks++ {
				newTaskCompiler(d.tasks[tasks]).compileTask()
			}
		}
	}
	for _, g := range d.groups {
		for _, s := range g.body.defaults {
			s.isDefault = true
		}
	}
	d.body.resolveFlows()
	d.Hooks = ir.DagHooks{
		OnFailure: d.compileHookList(d.settings.get("on_failure")).tasks, OnSuccess: d.compileHookList(d.settings.get("on_success")).tasks,
		OnDeadline: d.compileHookList(d.settings.get("on_deadline")).tasks, OnLate: d.compileLateHooks(),
	}
	drain()
	for i := 0; i < len(d.templates); i++ {
		if t := d.templates[i]; !d.called[t.decl] && !d.isInSkippedSource(t.name.Name) {
			d.errorf(t.declScope.frame, t.name.Span(), "uncalled-template", "nothing calls `%s`, so it makes no task", t.name.Name).
				Helpf("a task with parameters is a template: call it, as in `%s(…)`", t.name.Name)
			d.addAbstract(t)
			drain()
		}
	}
	for _, n := range d.tasks {
		for _, r := range n.sourceInfo.Reads {
			d.connect(d.nodes[r.Name], n, r.Span, implicitEdge)
		}
	}
	d.body.connectFlows()
	d.redirectLoopExits()
	d.finishEdges()
	d.collectIR()
	d.checkRepeatedGroups()
}

func (b *body) resolveFlows() {
	for _, p := range b.flows {
		b.resolvedSteps = append(b.resolvedSteps, b.dag.resolveFlow(b.dag.newChecker(p.scope, nil), p.stmt.Steps))
	}
}

// collectIR puts the tasks and groups into the IR, in its order.
func (d *dag) collectIR() {
	sorted := slices.Clone(d.tasks)
	slices.SortFunc(sorted, func(a, b *node) int { return strings.Compare(a.id, b.id) })
	d.Tasks = make([]*ir.Task, len(sorted))
	d.SourceInfos = make([]TaskSourceInfo, len(sorted))
	for i, n := range sorted {
		d.Tasks[i] = n.task
		d.SourceInfos[i] = n.sourceInfo
	}
	slices.SortFunc(d.Groups, func(a, b *ir.Group) int { return strings.Compare(a.ID, b.ID) })
	d.flushReferences()
}

func (d *dag) flushReferences() {
	for _, m := range d.references {
		d.Index.Add(m.span, m.node.symbol())
	}
	d.references = nil
}

// addAbstract adds template t without a call, so that its errors are reported before it is used.
func (d *dag) addAbstract(t *template) {
	d.called[t.decl] = true
	destination := d.body
	if t.declScope.body != nil {
		destination = t.declScope.body
	}
	n := &node{decl: t.decl, declScope: t.declScope, abstract: true}
	if d.nodes[destination.prefix+t.name.Name] == nil && destination.add(t.name, n) && t.decl.Group {
		n.expandGroup()
	}
}

// checkUncalledTemplate checks a file-level template that no dag calls.
func (u *unit) checkUncalledTemplate(t *template) {
	d := u.newDag(t.declScope, t.name.Name, t.name.Span())
	d.isSynthetic = true
	d.addAbstract(t)
	d.compileGraph()
}
