package expand

import (
	"cmp"
	"slices"
	"strings"

	"dagc/spec/ir"
)

// graph is a dag's edges in both directions.
type graph struct {
	*dag
	children [][]int32
	// visitMarks marks the tasks that a search has visited with the search's number: positive from the target,
	// and negative from the source.
	visitMarks  []int32
	searchCount int32
	// ancestorPairs contains pairs of an ancestor and a task, as found so far.
	ancestorPairs map[[2]int32]bool
}

// finishEdges checks the whole graph, and sets each task's upstream ids.
func (d *dag) finishEdges() {
	g := &graph{dag: d, children: make([][]int32, len(d.tasks)), visitMarks: make([]int32, len(d.tasks)), ancestorPairs: map[[2]int32]bool{}}
	for _, n := range d.tasks {
		slices.SortStableFunc(n.upstream, func(a, b edge) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.kind, b.kind)) })
		n.upstream = slices.CompactFunc(n.upstream, func(a, b edge) bool { return a.from == b.from })
		for _, e := range n.upstream {
			g.children[e.from] = append(g.children[e.from], n.index)
		}
	}
	order, acyclic := g.sortTopologically()
	if !acyclic {
		return
	}
	branches := map[*node][]string{}
	for _, index := range order {
		n := d.tasks[index]
		n.task.Upstream = make([]string, 0, len(n.upstream))
		for _, e := range n.upstream {
			from := d.tasks[e.from]
			if e.kind == implicitEdge && g.isAncestor(e.from, n) {
				continue
			}
			if rule := n.task.TriggerRule; e.kind == implicitEdge && strings.HasPrefix(string(rule), "one_") {
				d.errorf(n.frame(), e.span, "not-upstream", "`%s` reads `%s`, which is not upstream of it, and under %q a new edge would change when it runs", n.id, from.id, rule).
					Helpf("wire it yourself: `%s >> %s`", ir.QuoteName(from.id), ir.QuoteName(n.id))
			}
			n.task.Upstream = append(n.task.Upstream, from.id)
			if from.task.Role == ir.RoleBranch {
				branches[from] = append(branches[from], n.id)
			}
		}
		slices.Sort(n.task.Upstream)
	}
	for _, n := range d.tasks {
		if n.task.Role == ir.RoleBranch && !n.abstract && !n.parent.incomplete && !d.isSynthetic && n.output.typ != nil {
			n.checkBranch(branches[n])
		}
	}
}

// sortTopologically returns the tasks with each after its upstream ones, and reports every independent cycle.
func (g *graph) sortTopologically() (order []int32, acyclic bool) {
	inDegree := make([]int, len(g.tasks))
	for i, n := range g.tasks {
		inDegree[i] = len(n.upstream)
		if inDegree[i] == 0 {
			order = append(order, int32(i))
		}
	}
	acyclic = true
	for done, blockedIndex := 0, 0; done < len(g.tasks); done++ {
		if done == len(order) {
			for inDegree[blockedIndex] <= 0 {
				blockedIndex++
			}
			// Removing the reported cycle lets the sort find any other cycle.
			for _, index := range g.reportCycle(int32(blockedIndex), inDegree) {
				inDegree[index] = 0
				order = append(order, index)
				acyclic = false
			}
		}
		for _, child := range g.children[order[done]] {
			inDegree[child]--
			if inDegree[child] == 0 {
				order = append(order, child)
			}
		}
	}
	return order, acyclic
}

// reportCycle walks upstream from start, whose in-degree is positive, until it finds a cycle. It reports the
// cycle and returns its tasks.
func (g *graph) reportCycle(start int32, inDegree []int) []int32 {
	var tasks []int32
	var edges []edge
	position := map[int32]int{}
	for current := start; ; {
		if first, isRevisited := position[current]; isRevisited {
			tasks = tasks[first:]
			edges = edges[first:]
			break
		}
		upstream := g.tasks[current].upstream
		e := upstream[slices.IndexFunc(upstream, func(e edge) bool { return inDegree[e.from] > 0 })]
		position[current] = len(tasks)
		tasks = append(tasks, current)
		edges = append(edges, e)
		current = e.from
		g.ChargeWork(1, e.span)
	}
	// edges[i] leads to tasks[i]. The error is reported on the edge that is last in the source, which closes the
	// path.
	slices.Reverse(tasks)
	slices.Reverse(edges)
	last := 0
	for i, e := range edges {
		if e.span.Start > edges[last].span.Start {
			last = i
		}
	}
	var path []string
	for i := range len(tasks) + 1 {
		path = append(path, g.tasks[tasks[(last+i)%len(tasks)]].id)
	}
	label := func(i int) string { return path[i] + " -> " + path[i+1] }
	d := g.errorf(g.tasks[tasks[last]].frame(), edges[last].span, "cycle", "these tasks wait for each other: %s", strings.Join(path, " -> ")).
		Helpf("remove one of the edges, such as %s here", label(len(tasks)-1))
	const maxRelatedEdges = 100
	for i := range min(len(tasks)-1, maxRelatedEdges) {
		d.AddRelated(edges[(last+i+1)%len(edges)].span, label(i))
	}
	return tasks
}

// isAncestor reports whether source is an ancestor of n through one of n's explicit edges. The search is
// bidirectional and always advances the smaller side, since either may be very large.
func (g *graph) isAncestor(source int32, n *node) bool {
	g.searchCount++
	upstreamMark := g.searchCount
	downstreamMark := -g.searchCount
	var ancestors []int32
	for _, e := range n.upstream {
		if e.kind == explicitEdge {
			g.visitMarks[e.from] = upstreamMark
			ancestors = append(ancestors, e.from)
		}
	}
	descendants := []int32{source}
	g.visitMarks[source] = downstreamMark
	matches := false
	for i, j := 0, 0; i < len(ancestors) && j < len(descendants) && !matches; {
		if next := ancestors[i]; len(ancestors)+len(g.tasks[next].upstream) <= len(descendants)+len(g.children[descendants[j]]) {
			i = i + 1
			matches = g.ancestorPairs[[2]int32{source, next}]
			for _, e := range g.tasks[next].upstream {
				matches = matches || g.visitMarks[e.from] == downstreamMark
				if g.visitMarks[e.from] != upstreamMark {
					g.visitMarks[e.from] = upstreamMark
					ancestors = append(ancestors, e.from)
				}
			}
			continue
		}
		for _, child := range g.children[descendants[j]] {
			matches = matches || g.visitMarks[child] == upstreamMark
			if g.visitMarks[child] != downstreamMark && child != n.index {
				g.visitMarks[child] = downstreamMark
				descendants = append(descendants, child)
			}
		}
		j++
	}
	g.ChargeWork((len(ancestors)+len(descendants))/16, n.name)
	if matches {
		g.ancestorPairs[[2]int32{source, n.index}] = true
	}
	return matches
}
