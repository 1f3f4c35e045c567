package airflow

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// edge is a dependency between two tasks or groups, by id.
type edge struct{ from, to string }

// edgeWriter writes a dag's edges as chains.
type edgeWriter struct {
	*dag
	// impliedEdges contains the edges that arguments and keys already create.
	impliedEdges map[edge]bool
	// edgesByScope maps each group to the edges for which it is the innermost group containing both endpoints.
	edgesByScope map[string]map[edge]bool
	// order is the position of each task, and of each group's first task.
	order map[string]int
	// hasEdge marks the tasks that have an edge.
	hasEdge map[string]bool
}

func newEdgeWriter(d *dag, impliedEdges map[edge]bool) *edgeWriter {
	f := &edgeWriter{dag: d, impliedEdges: impliedEdges, edgesByScope: map[string]map[edge]bool{}, order: map[string]int{}, hasEdge: map[string]bool{}}
	for i, t := range slices.Backward(d.tasks) {
		f.order[t.ID] = i
		for scope := t.scopeID(); scope != ""; scope = d.getParentGroup(scope) {
			f.order[scope] = i
		}
		for id := range t.upstream {
			scope := t.scopeID()
			for scope != "" && !f.containsTask(scope, id) {
				scope = d.getParentGroup(scope)
			}
			if f.edgesByScope[scope] == nil {
				f.edgesByScope[scope] = map[edge]bool{}
			}
			f.hasEdge[id] = true
			f.hasEdge[t.ID] = true
			if !impliedEdges[edge{id, t.ID}] {
				f.edgesByScope[scope][edge{id, t.ID}] = true
			}
		}
	}
	return f
}

// containsTask reports whether a task is in a group, at any depth.
func (f *edgeWriter) containsTask(group, id string) bool {
	scope := f.byID[id].scopeID()
	return scope == group || strings.HasPrefix(scope, group+".")
}

// findScopeMember returns the direct member of scope that is, or contains, task id.
func (f *edgeWriter) findScopeMember(scope, id string) string {
	for inner := f.byID[id].scopeID(); inner != scope; inner = f.getParentGroup(inner) {
		id = inner
	}
	return id
}

// findEndpoints returns the root and leaf tasks of the task or group id.
func (f *edgeWriter) findEndpoints(id string) (roots, leaves []string) {
	if f.byID[id] != nil {
		return []string{id}, []string{id}
	}
	groupTasks := slices.DeleteFunc(slices.Clone(f.tasks), func(t *task) bool { return !f.containsTask(id, t.ID) })
	hasDownstream := map[string]bool{}
	for _, t := range groupTasks {
		isRoot := true
		for parent := range t.upstream {
			if f.containsTask(id, parent) {
				isRoot = false
				hasDownstream[parent] = hasDownstream[parent] || !t.Settings.get("is_teardown").isSet()
			}
		}
		if isRoot {
			roots = append(roots, t.ID)
		}
	}
	for _, t := range groupTasks {
		if !hasDownstream[t.ID] && (!t.Settings.get("is_teardown").isSet() || slices.Contains(roots, t.ID)) {
			leaves = append(leaves, t.ID)
		}
	}
	return roots, leaves
}

// collapseGroupEdges replaces each complete set of edges between two groups by a single edge.
func (f *edgeWriter) collapseGroupEdges(scope string, edges map[edge]bool) {
	pairs := map[edge]bool{}
	for e := range edges {
		if pair := (edge{f.findScopeMember(scope, e.from), f.findScopeMember(scope, e.to)}); pair != e {
			pairs[pair] = true
		}
	}
	for pair := range pairs {
		_, leaves := f.findEndpoints(pair.from)
		roots, _ := f.findEndpoints(pair.to)
		var pairEdges []edge
		for _, leaf := range leaves {
			for _, root := range roots {
				pairEdges = append(pairEdges, edge{leaf, root})
			}
		}
		if len(pairEdges) > 0 && !slices.ContainsFunc(pairEdges, func(e edge) bool { return !edges[e] }) {
			for _, e := range pairEdges {
				delete(edges, e)
			}
			edges[pair] = true
		}
	}
}

// formatEdges returns the edge statements of scope. isDeclaredByCall reports whether a call already names a task.
func (f *edgeWriter) formatEdges(scope string, isDeclaredByCall func(*task) bool) string {
	edges := f.edgesByScope[scope]
	f.collapseGroupEdges(scope, edges)
	g := graph{children: map[string]map[string]bool{}, parents: map[string]map[string]bool{}, order: f.order}
	for e := range edges {
		addEdge(g.children, e.from, e.to)
		addEdge(g.parents, e.to, e.from)
	}
	var out strings.Builder
	for _, chain := range g.buildChains() {
		var steps []string
		for _, step := range chain {
			steps = append(steps, f.formatStep(scope, step))
		}
		arrow := " >> "
		if len(strings.Join(steps, arrow)) > 110 && len(steps) > 2 {
			arrow = "\n>> "
		}
		out.WriteString(strings.Join(steps, arrow) + "\n")
	}
	for _, t := range f.tasks {
		if t.scopeID() == scope && len(f.hasEdge) > 0 && !f.hasEdge[t.ID] && !isDeclaredByCall(t) {
			out.WriteString(f.formatStep(scope, []string{t.ID}) + "\n")
		}
	}
	return out.String()
}

func (f *edgeWriter) formatStep(scope string, ids []string) string {
	var names []string
	for _, id := range ids {
		localID := strings.TrimPrefix(id, groupPrefix(scope))
		if t := f.byID[id]; t != nil && f.isUnquotedName(localID, t) || t == nil && formatName(localID) == localID && !isBuiltin(localID) {
			names = append(names, localID)
		} else {
			names = append(names, quote(localID))
		}
	}
	if len(names) == 1 {
		return names[0]
	}
	return formatBracketed("[", names, "]")
}

// graph contains the edges that are still to be written.
type graph struct {
	children, parents map[string]map[string]bool
	order             map[string]int
}

func addEdge(sets map[string]map[string]bool, from, to string) {
	if sets[from] == nil {
		sets[from] = map[string]bool{}
	}
	sets[from][to] = true
}

func (g graph) sortIDs(set map[string]bool) []string {
	return slices.SortedFunc(maps.Keys(set), func(a, b string) int { return cmp.Or(cmp.Compare(g.order[a], g.order[b]), cmp.Compare(a, b)) })
}

// buildChains covers the edges with chains whose steps are lists, starting each as far upstream as it can.
func (g graph) buildChains() (chains [][][]string) {
	starts := map[string]bool{}
	for id := range g.children {
		starts[id] = true
	}
	for _, id := range g.sortIDs(starts) {
		for len(g.children[id]) > 0 {
			head := id
			for visited := map[string]bool{id: true}; len(g.parents[head]) > 0 && !visited[g.sortIDs(g.parents[head])[0]]; visited[head] = true {
				head = g.sortIDs(g.parents[head])[0]
			}
			chains = append(chains, g.extractChain(head))
		}
	}
	return chains
}

func (g graph) extractChain(head string) [][]string {
	next := g.sortIDs(g.children[head])
	step := slices.DeleteFunc(g.sortIDs(g.parents[next[0]]), func(id string) bool { return !maps.Equal(g.children[id], g.children[head]) })
	chain := [][]string{step}
	for len(next) > 0 {
		for _, from := range step {
			for _, to := range next {
				delete(g.children[from], to)
				delete(g.parents[to], from)
			}
		}
		step = next
		chain = append(chain, next)
		next = slices.DeleteFunc(g.sortIDs(g.children[step[0]]), func(to string) bool {
			return slices.ContainsFunc(step, func(from string) bool { return !g.children[from][to] })
		})
	}
	return chain
}
