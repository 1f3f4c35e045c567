package ir

import (
	"container/heap"
	"fmt"
	"slices"
	"strings"
)

// Graph indexes a dag's edges. It identifies each task by its index in Dag.Tasks, which is sorted by id.
// Callers must not modify the slices that it returns.
type Graph struct {
	Dag               *Dag
	index             map[string]int
	parents, children adjacencyList
	order             []int
	depth             []int
}

// adjacencyList contains the concatenated neighbor lists of all tasks.
type adjacencyList struct{ starts, items []int }

func (a adjacencyList) neighbors(task int) []int {
	return a.items[a.starts[task]:a.starts[task+1]:a.starts[task+1]]
}

// CycleError reports a cycle of edges.
type CycleError struct {
	// Path follows the edges downstream, and ends with its first task.
	Path []string
}

func (e *CycleError) Error() string {
	const maxPathLength = 50
	path := e.Path
	if len(path) > maxPathLength {
		path = append(path[:maxPathLength-1:maxPathLength-1], fmt.Sprintf("(%d more)", len(path)-maxPathLength), path[0])
	}
	return "the tasks form a cycle: " + strings.Join(path, " >> ")
}

// NewGraph indexes d. It rejects duplicate ids, unknown upstream tasks and cycles.
func NewGraph(d *Dag) (*Graph, error) {
	n, edgeCount := len(d.Tasks), 0
	g := &Graph{Dag: d, index: make(map[string]int, n)}
	for i, t := range d.Tasks {
		g.index[t.ID] = i
		if len(g.index) <= i {
			return nil, fmt.Errorf("two tasks have the id %q", t.ID)
		}
		edgeCount += len(t.Upstream)
	}
	g.parents = adjacencyList{make([]int, n+1), make([]int, 0, edgeCount)}
	g.children = adjacencyList{make([]int, n+1), make([]int, edgeCount)}
	for i, t := range d.Tasks {
		for _, id := range t.Upstream {
			parent, ok := g.index[id]
			if !ok {
				return nil, fmt.Errorf("task %q: its upstream task %q does not exist", t.ID, id)
			}
			g.parents.items = append(g.parents.items, parent)
			g.children.starts[parent+1]++
		}
		g.parents.starts[i+1] = len(g.parents.items)
	}
	for i := range n {
		g.children.starts[i+1] += g.children.starts[i]
	}
	nextIndexes := slices.Clone(g.children.starts)
	for i := range n {
		for _, parent := range g.Parents(i) {
			g.children.items[nextIndexes[parent]] = i
			nextIndexes[parent]++
		}
	}
	if err := g.sortTopologically(); err != nil {
		return nil, err
	}
	return g, nil
}

// Index returns the index of the task with this id.
func (g *Graph) Index(id string) (int, bool) {
	i, ok := g.index[id]
	return i, ok
}

// Parents returns a task's direct upstream tasks.
func (g *Graph) Parents(task int) []int { return g.parents.neighbors(task) }

// Children returns a task's direct downstream tasks, sorted.
func (g *Graph) Children(task int) []int { return g.children.neighbors(task) }

// Order returns the tasks in topological order. Ties are broken by id.
func (g *Graph) Order() []int { return g.order }

// Depth returns the number of edges on the longest path to a task.
func (g *Graph) Depth(task int) int { return g.depth[task] }

// Waves returns the sorted tasks of each depth.
func (g *Graph) Waves() [][]int {
	if len(g.depth) == 0 {
		return nil
	}
	waves := make([][]int, slices.Max(g.depth)+1)
	for task, depth := range g.depth {
		waves[depth] = append(waves[depth], task)
	}
	return waves
}

func (g *Graph) sortTopologically() error {
	n := len(g.Dag.Tasks)
	g.order = make([]int, 0, n)
	g.depth = make([]int, n)
	inDegrees := make([]int, n)
	var ready minHeap // A sorted slice is a valid heap.
	for i := range n {
		inDegrees[i] = len(g.Parents(i))
		if inDegrees[i] == 0 {
			ready = append(ready, i)
		}
	}
	for len(ready) > 0 {
		task := ready[0]
		heap.Pop(&ready)
		g.order = append(g.order, task)
		for _, child := range g.Children(task) {
			g.depth[child] = max(g.depth[child], g.depth[task]+1)
			inDegrees[child]--
			if inDegrees[child] == 0 {
				ready = append(ready, child)
				heap.Fix(&ready, len(ready)-1)
			}
		}
	}
	if len(g.order) < n {
		return g.findCycle(inDegrees)
	}
	return nil
}

// findCycle walks upstream through the tasks that could not be sorted, each of which has such a parent,
// until it revisits a task.
func (g *Graph) findCycle(inDegrees []int) error {
	pathIndexes := map[int]int{}
	var path []string
	for task := slices.IndexFunc(inDegrees, func(n int) bool { return n > 0 }); ; {
		path = append(path, g.Dag.Tasks[task].ID)
		if start, ok := pathIndexes[task]; ok {
			slices.Reverse(path[start:])
			return &CycleError{Path: path[start:]}
		}
		pathIndexes[task] = len(path) - 1
		parents := g.Parents(task)
		task = parents[slices.IndexFunc(parents, func(p int) bool { return inDegrees[p] > 0 })]
	}
}

type minHeap []int

func (h minHeap) Len() int           { return len(h) }
func (h minHeap) Less(i, j int) bool { return h[i] < h[j] }
func (h minHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *minHeap) Push(task any)     { *h = append(*h, task.(int)) }
func (h *minHeap) Pop() any          { *h = (*h)[:len(*h)-1]; return nil }
