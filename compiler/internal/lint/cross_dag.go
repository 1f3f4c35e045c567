package lint

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"dagc/compiler/internal/expand"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// triggerEdge records that the dag from starts runs of the dag to.
type triggerEdge struct {
	from, to    *expand.Dag
	span        diag.Span
	description string
}

type crossDagLinter struct {
	dags         map[string]*expand.Dag
	triggerEdges map[*expand.Dag][]triggerEdge
	warnings     diag.List
}

// CheckDirectory returns the warnings that require all the dags of a directory. They are not errors, since a
// dag may be defined elsewhere, an asset may be updated externally, and a condition may end a cycle.
func CheckDirectory(dags []*expand.Dag) diag.List {
	f := &crossDagLinter{dags: make(map[string]*expand.Dag, len(dags)), triggerEdges: map[*expand.Dag][]triggerEdge{}}
	producers := map[string][]*expand.Dag{}
	for _, d := range dags {
		f.dags[d.ID] = d
		for _, t := range d.CrossDagTasks() {
			for _, uri := range t.Outlets {
				if list := producers[uri]; len(list) == 0 || list[len(list)-1] != d {
					producers[uri] = append(list, d)
				}
			}
		}
	}
	for _, d := range dags {
		for _, t := range d.CrossDagTasks() {
			f.checkTarget(d, t.Task, t.Span)
		}
		if d.Schedule.Assets == nil {
			continue
		}
		var missing []string
		for _, uri := range timetable.Assets(*d.Schedule.Assets) {
			asset := d.Asset(uri)
			if isWatched := asset != nil && len(asset.Watchers) > 0; producers[uri] == nil && !isWatched {
				missing = append(missing, uri)
			}
			for _, producer := range producers[uri] {
				f.triggerEdges[producer] = append(f.triggerEdges[producer], triggerEdge{producer, d, d.Keys["schedule"], "starts on " + uri})
			}
		}
		if missing != nil {
			f.warnings.Errorf(d.Keys["schedule"], "unproduced-asset", "no task in this directory has %s in its `outlets`", strings.Join(missing, " or ")).AsWarning().
				Helpf("add it to the task that writes it, unless its events are posted from outside")
		}
	}
	f.checkExternalSchedules(dags)
	f.checkCycles(dags)
	f.checkPartitionings(dags)
	return f.warnings
}

func getConstantField(t *ir.Task, key string) (text string, isKnown bool) {
	isKnown = json.Unmarshal(t.Fields[key].Value, &text) == nil
	return text, isKnown
}

// checkTarget checks the dag that a task triggers or waits for.
func (f *crossDagLinter) checkTarget(d *expand.Dag, t *ir.Task, span diag.Span) {
	if !expand.IsCrossDagAction(t.Action) {
		return
	}
	id, isKnown := getConstantField(t, t.Action)
	target := f.dags[id]
	switch task, hasTask := getConstantField(t, "task"); {
	case !isKnown:
	case target == nil:
		f.warnings.Errorf(span, "unknown-dag", "no file in this directory declares the dag `%s`", id).AsWarning().Suggest(id, slices.Collect(maps.Keys(f.dags)))
	case t.Action == "trigger_dag":
		f.triggerEdges[d] = append(f.triggerEdges[d], triggerEdge{d, target, span, "triggers " + id})
		f.checkParams(t, target, span)
	case hasTask && target.Task(task) == nil && target.Group(task) == nil:
		ids := make([]string, len(target.Tasks))
		for i, t := range target.Tasks {
			ids[i] = t.ID
		}
		f.warnings.Errorf(span, "unknown-dag", "the dag `%s` has no task `%s`", id, task).AsWarning().AddRelated(target.Name, "declared here").Suggest(task, ids)
	}
}

// checkParams checks the names in a trigger's `params`, where those are constant.
func (f *crossDagLinter) checkParams(t *ir.Task, target *expand.Dag, span diag.Span) {
	var params map[string]json.RawMessage
	_ = json.Unmarshal(t.Fields["params"].Value, &params) // A computed value leaves params empty.
	declared := make([]string, len(target.Params))
	for i, p := range target.Params {
		declared[i] = p.Name
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(declared, name) {
			f.warnings.Errorf(span, "unknown-dag", "the dag `%s` has no param `%s`", target.ID, name).AsWarning().AddRelated(target.Name, "declared here").Suggest(name, declared)
		}
	}
}

// checkCycles warns once of each set of dags that start each other.
func (f *crossDagLinter) checkCycles(dags []*expand.Dag) {
	var path []triggerEdge
	depth := map[*expand.Dag]int{}
	done := map[*expand.Dag]bool{}
	warned := map[*expand.Dag]bool{}
	var visit func(d *expand.Dag)
	visit = func(d *expand.Dag) {
		depth[d] = len(path)
		for _, s := range f.triggerEdges[d] {
			path = append(path, s)
			if from, isOnPath := depth[s.to]; isOnPath && !warned[s.to] {
				warned[s.to] = true
				f.reportCycle(path[from:])
			} else if !isOnPath && !done[s.to] {
				visit(s.to)
			}
			path = path[:len(path)-1]
		}
		delete(depth, d)
		done[d] = true
	}
	for _, d := range dags {
		if !done[d] && len(f.triggerEdges[d]) > 0 {
			visit(d)
		}
	}
}

func (f *crossDagLinter) reportCycle(cycle []triggerEdge) {
	ids := []string{cycle[0].from.ID}
	for _, s := range cycle {
		ids = append(ids, s.to.ID)
	}
	d := f.warnings.Errorf(cycle[len(cycle)-1].span, "dag-cycle", "these dags start each other, possibly indefinitely: %s", strings.Join(ids, " -> ")).AsWarning()
	for _, s := range cycle[:len(cycle)-1] {
		d.AddRelated(s.span, s.description)
	}
}
