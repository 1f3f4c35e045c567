package airflow

import "strconv"

// taskLoop is the settings of a group that `.loop()` created.
type taskLoop struct {
	MaxIterations int  `json:"max_iterations"`
	HasUntil      bool `json:"has_until"`
}

// translateLoops sets the keys of each group that is a loop.
func translateLoops(d *dag) {
	d.loopKeys = map[string]keyValues{}
	for _, g := range d.Groups {
		if g.Loop == nil {
			continue
		}
		if d.groups[g.ID] == nil {
			d.keys.set("description", d.addTodo(g.ID, "a loop whose tasks' ids do not start with its own has no translation"))
			continue
		}
		keys := keyValues{{"max_iterations", strconv.Itoa(g.Loop.MaxIterations)}}
		if g.Loop.HasUntil {
			keys.set("repeat_until", d.addTodo(g.ID, "write the loop's `until` as an expression over `output`, and give the group a `return`"))
		}
		d.loopKeys[g.ID] = keys
	}
}

// selectLoopTranslation returns the translation of t if a loop determines it, and otherwise translate. Airflow's gate
// becomes a marker, which keeps its edges.
func selectLoopTranslation(t *task, translate func()) func() {
	switch {
	case t.LoopProblem != "":
		return func() { panicUnsupported("%s", t.LoopProblem) }
	case t.isInstanceOf("LoopGateOperator"):
		return func() {}
	default:
		return translate
	}
}
