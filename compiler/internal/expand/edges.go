package expand

import (
	"slices"
	"strings"

	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// maxEdges limits the edges of one dag.
const maxEdges = 10 * ir.MaxTasks

// edge is an incoming edge of the task that stores it.
type edge struct {
	span diag.Span
	from int32
	kind edgeKind
}

type edgeKind uint8

const (
	// explicitEdge is declared by an arrow or an argument.
	explicitEdge edgeKind = iota
	// implicitEdge is implied by a read, unless the task is already upstream.
	implicitEdge
)

func (d *dag) connect(from, to *node, span diag.Span, kind edgeKind) {
	d.edges++
	if d.edges > maxEdges {
		typecheck.AbortCompilation(span, "too-many-tasks", "the dag `%s` has more than %d edges; put a task without an action between two long lists", d.ID, maxEdges)
	}
	to.upstream = append(to.upstream, edge{span, from.index, kind})
}

// resolvedStep is a step of a flow whose tasks and groups are resolved but not yet connected.
type resolvedStep struct {
	lang.Step
	nodes []nodeReference
	list  [][]resolvedStep
}

// resolveFlow finds the tasks and groups of each step.
func (d *dag) resolveFlow(c *typecheck.Checker, steps []lang.Step) []resolvedStep {
	resolvedSteps := make([]resolvedStep, len(steps))
	for i, step := range steps {
		resolvedSteps[i].Step = step
		for _, item := range step.List {
			resolvedSteps[i].list = append(resolvedSteps[i].list, d.resolveFlow(c, item))
		}
		if step.Expr != nil && !d.reportOperatorInFlow(c, step.Expr) {
			resolvedSteps[i].nodes = getExprScope(c).resolveStepNodes(c, step.Expr)
		}
		for _, m := range resolvedSteps[i].nodes {
			m.node.sourceInfo.IsReferenced = true
		}
	}
	return resolvedSteps
}

// reportOperatorInFlow reports a step that parses as an operation but was meant as a task name or an edge.
func (d *dag) reportOperatorInFlow(c *typecheck.Checker, e lang.Expr) bool {
	operation, ok := e.(*lang.Binary)
	if !ok {
		return false
	}
	text := e.Span().Text()
	switch {
	case operation.Op == "-" && !strings.ContainsAny(text, " \"("):
		c.Errorf(e.Span(), "not-a-task", "a name with `-` is written in quotes").SetSafeFix(`"` + text + `"`)
	case operation.Op == ">" || operation.Op == "<" || operation.Op == "&&" && strings.Contains(text, ">"):
		c.Errorf(e.Span(), "not-a-task", "this compares, and wires nothing").Helpf("tasks are wired with `>>` and `<<`")
	default:
		return false
	}
	return true
}

// resolveStepNodes returns the tasks and groups of a step. Most steps are a name that only a task has, and need no operand.
func (s *exprScope) resolveStepNodes(c *typecheck.Checker, step lang.Expr) []nodeReference {
	if name, ok := step.(*lang.Ident); ok && s.Index == nil && s.scope.lookupValue(name.Name) == nil {
		if n := s.scope.lookupNode(name.Name); n != nil {
			return []nodeReference{{n, name.Span()}}
		}
	}
	return s.resolveNodes(c, c.Task(step))
}

// resolveNodes returns the tasks and groups that x names: by name, by call, by id or in a list.
func (s *exprScope) resolveNodes(c *typecheck.Checker, x *typecheck.Operand) []nodeReference {
	var matches []nodeReference
	switch entity := x.Entity.(type) {
	case taskRef:
		return []nodeReference{{entity.node, x.Span}}
	case typecheck.EntityList:
		for _, elem := range entity {
			matches = append(matches, s.resolveNodes(c, elem)...)
		}
		return matches
	}
	switch v := x.Value.(type) {
	case string:
		return s.resolveNodes(c, s.lookupByID(v, x.Span))
	case []value.Value:
		for i := range v {
			matches = append(matches, s.resolveNodes(c, c.Element(x, i))...)
		}
		return matches
	}
	switch {
	case x.IsInvalid() || x.Abstract:
	case x.Text != nil:
		c.ReportNotConstant(x, "the name of a task")
	case len(x.Reads) > 0 && x.Reads[0].Kind == typecheck.ReadOutput:
		c.Errorf(x.Span, "not-a-task", "this is a value made from the output of `%s`, not a task", x.Reads[0].Name).Helpf("wire the task itself")
	default:
		c.Errorf(x.Span, "not-a-task", "this is not a task or a group")
	}
	return nil
}

// connectFlows adds the edges of a body's flows, after those of the groups in it.
func (b *body) connectFlows() {
	for _, n := range b.members {
		if n.body != nil {
			n.body.connectFlows()
		}
	}
	for _, flow := range b.resolvedSteps {
		b.dag.connectChain(flow)
	}
	if b.group == nil {
		return
	}
	b.findEndpoints()
	if b.gate != nil {
		b.connectGate()
	}
	for _, r := range b.group.sourceInfo.Reads {
		for _, root := range b.roots {
			b.dag.connect(b.dag.nodes[r.Name], root, r.Span, explicitEdge)
		}
	}
}

// connectChain adds the edges between the steps of chain, and returns its entry and exit tasks.
func (d *dag) connectChain(chain []resolvedStep) (heads, tails []*node) {
	type endpoints struct {
		heads, tails               []*node
		hasUpstream, hasDownstream bool
	}
	steps := make([]endpoints, 0, 4)
	for _, step := range chain {
		var current endpoints
		for _, m := range step.nodes {
			if g := m.node.body; g != nil {
				current.heads = append(current.heads, g.ensureEndpoints().roots...)
				current.tails = append(current.tails, g.leaves...)
			} else if !m.node.decl.Group {
				current.heads = append(current.heads, m.node)
				current.tails = append(current.tails, m.node)
			}
		}
		for _, item := range step.list {
			heads, tails := d.connectChain(item)
			current.heads = append(current.heads, heads...)
			current.tails = append(current.tails, tails...)
		}
		if len(current.heads) == 0 {
			continue // An empty list or group keeps its neighbours in order.
		}
		steps = append(steps, current)
		if len(steps) == 1 {
			continue
		}
		from := &steps[len(steps)-2]
		to := &steps[len(steps)-1]
		if step.Backward() {
			from, to = to, from
		}
		from.hasDownstream = true
		to.hasUpstream = true
		for _, head := range to.heads {
			head.upstream = slices.Grow(head.upstream, len(from.tails))
			for _, tail := range from.tails {
				d.connect(tail, head, step.Arrow, explicitEdge)
			}
		}
	}
	for _, step := range steps {
		if !step.hasUpstream {
			heads = append(heads, step.heads...)
		}
		if !step.hasDownstream {
			tails = append(tails, step.tails...)
		}
	}
	return heads, tails
}

// ensureEndpoints returns b with its roots and leaves known, even if a flow names it before it is wired.
func (b *body) ensureEndpoints() *body {
	if b.roots == nil {
		b.findEndpoints()
	}
	return b
}

func (b *body) appendTasks(destination []*node) []*node {
	for _, n := range b.members {
		if n.body != nil {
			destination = n.body.appendTasks(destination)
		} else {
			destination = append(destination, n)
		}
	}
	return destination
}

// findEndpoints computes the roots of a group, which have no upstream task in it, and its leaves, which have
// no downstream task in it. As in Airflow, tasks downstream of a group do not wait for its teardowns.
func (b *body) findEndpoints() {
	tasks := b.appendTasks(nil)
	if len(tasks) > 1 {
		tasks = slices.DeleteFunc(tasks, func(n *node) bool { return n == b.gate })
	}
	b.dag.ChargeWork(len(tasks), b.group.name)
	inside := make(map[int32]bool, len(tasks))
	hasDownstream := map[int32]bool{}
	for _, n := range tasks {
		inside[n.index] = true
	}
	b.roots = nil
	b.leaves = nil
	for _, n := range tasks {
		root := true
		for _, e := range n.upstream {
			if inside[e.from] {
				root = false
				hasDownstream[e.from] = hasDownstream[e.from] || n.role() != ir.RoleTeardown
			}
		}
		if root {
			b.roots = append(b.roots, n)
		}
	}
	for _, n := range tasks {
		if !hasDownstream[n.index] && (n.role() != ir.RoleTeardown || slices.Contains(b.roots, n)) {
			b.leaves = append(b.leaves, n)
		}
	}
	if b.roots == nil && len(tasks) > 0 {
		b.roots, b.leaves = tasks[:1], tasks[:1] // It holds a cycle, which is reported later.
	}
	if b.gate != nil && tasks[0] != b.gate {
		b.iterationLeaves = b.leaves
		b.leaves = []*node{b.gate}
	}
}
