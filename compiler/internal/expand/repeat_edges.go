package expand

import (
	"slices"

	"dagc/spec/ir"
)

// connectGate puts the gate of the loop b downstream of the loop's leaves, and the tasks outside the loop that the
// gate reads upstream of its roots.
func (b *body) connectGate() {
	gate := b.gate
	for _, leaf := range b.iterationLeaves {
		b.dag.connect(leaf, gate, gate.name, explicitEdge)
	}
	if len(b.iterationLeaves) > 1 {
		gate.task.TriggerRule = ir.NoneFailedMinOneSuccess // A branch may skip some of them.
	}
	for _, r := range gate.sourceInfo.Reads {
		source := b.dag.nodes[r.Name]
		if source.parent.findLoop() == b {
			continue
		}
		for _, root := range b.roots {
			b.dag.connect(source, root, r.Span, explicitEdge)
		}
	}
}

// redirectLoopExits makes each edge out of a loop start at its gate, so that the edge's target sees whether the loop
// met its condition. The original edge also stays if it has another meaning than order.
func (d *dag) redirectLoopExits() {
	if !slices.ContainsFunc(d.groups, func(g *node) bool { return g.body.gate != nil }) {
		return
	}
	for _, n := range d.tasks {
		for i, e := range n.upstream {
			source := d.tasks[e.from]
			loop := source.parent.findLoop()
			if loop == nil || loop.gate == nil || loop.gate == source || loop == n.parent.findLoop() {
				continue
			}
			role := source.task.Role
			isTeardownEdge := role == ir.RoleSetup && n.task.Role == ir.RoleTeardown
			if e.kind == implicitEdge || role == ir.RoleBranch || role == ir.RoleShortCircuit || isTeardownEdge {
				d.connect(loop.gate, n, e.span, e.kind)
			} else {
				n.upstream[i].from = loop.gate.index
			}
		}
	}
}

// checkRepeatedGroups reports an edge that a repeated group does not allow. The dag's IR must be complete.
func (d *dag) checkRepeatedGroups() {
	if !slices.ContainsFunc(d.groups, func(g *node) bool { return len(g.body.groupKeys) > 0 }) {
		return
	}
	graph, err := ir.NewGraph(d.Dag.Dag)
	if err != nil {
		return // finishEdges has reported the cause.
	}
	problem := graph.FindRepeatError()
	if problem == nil {
		return
	}
	target := d.nodes[problem.To]
	source := d.nodes[problem.From]
	span := target.upstream[slices.IndexFunc(target.upstream, func(e edge) bool { return e.from == source.index })].span
	if problem.IsTeardown {
		d.errorf(target.frame(), span, "misplaced", "%s", problem).Helpf("put both inside the group, or both outside it")
	} else {
		d.errorf(target.frame(), span, "cycle", "%s", problem).Helpf("move `%s` into the group, or remove this edge", problem.To)
	}
}
