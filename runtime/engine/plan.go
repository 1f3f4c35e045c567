package engine

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"dagc/spec/ir"
)

// Plan is the immutable data that all runs of one dag version share. It is safe for concurrent use.
type Plan struct {
	graph *ir.Graph
	tasks []*ir.Task
	// mappings contains all mappings. mappingByTask contains each task's mapping, or nil.
	mappings      []*mappingGroup
	mappingByTask []*mappingGroup
	mappingByID   map[string]*mappingGroup
	// implicitEdges contains, by source task, the edges that the dag implies but does not declare.
	implicitEdges map[int][]edge
	// startsEarly is true for each task that has an early trigger rule, or has an ancestor with one. Such a
	// task waits for its inputs only after a clear.
	startsEarly []bool
	// setups contains the setup tasks in topological order.
	setups                         []int
	priorities, explicitPriorities func() []int
	repeats                        repeatPlan
}

// mappingGroup is a mapped task or a mapped group: a set of tasks that expand together.
type mappingGroup struct {
	Expansion
	members, inputTasks []int
}

// edge points to a task that depends on the edge's source.
type edge struct {
	to   int
	kind edgeKind
}

type edgeKind uint8

const (
	childEdge        edgeKind = iota // from a direct upstream task
	setupEdge                        // from an indirect upstream setup, which must succeed
	mappingInputEdge                 // from a task that a mapping reads
	inputEdge                        // from a task whose output or state the target reads
)

// NewPlan indexes a valid dag.
func NewPlan(dag *ir.Dag) (*Plan, error) {
	graph, err := ir.NewGraph(dag)
	if err != nil {
		return nil, fmt.Errorf("dag %q: %w", dag.ID, err)
	}
	p := &Plan{graph: graph, tasks: dag.Tasks, mappingByTask: make([]*mappingGroup, len(dag.Tasks))}
	p.priorities = sync.OnceValue(func() []int { return sumPriorities(graph, 0) })
	p.explicitPriorities = sync.OnceValue(func() []int { return sumExplicitPriorities(graph) })
	for task := range p.tasks {
		if err := p.addToMapping(task); err != nil {
			return nil, fmt.Errorf("dag %q: %w", dag.ID, err)
		}
	}
	p.addSetupEdges()
	p.addInputEdges()
	p.repeats = newRepeatPlan(p)
	return p, nil
}

func (p *Plan) addToMapping(task int) error {
	t := p.tasks[task]
	mapping := Expansion{t.ID, t.Map}
	if group := p.Dag().MappedGroup(t.Group); group != nil {
		mapping = Expansion{group.ID, group.Map}
	}
	if mapping.Map == nil {
		return nil
	}
	group := p.mappingByID[mapping.ID]
	if group == nil {
		group = &mappingGroup{Expansion: mapping}
		for _, id := range mapping.Map.Needs.Tasks {
			inputTask, ok := p.graph.Index(id)
			if !ok {
				return fmt.Errorf("%q maps over the task %q, which does not exist", mapping.ID, id)
			}
			group.inputTasks = append(group.inputTasks, inputTask)
		}
		p.mappings = append(p.mappings, group)
		p.mappingByID = setMapEntry(p.mappingByID, group.ID, group)
	}
	group.members = append(group.members, task)
	p.mappingByTask[task] = group
	for _, inputTask := range group.inputTasks {
		p.implicitEdges = setMapEntry(p.implicitEdges, inputTask, append(p.implicitEdges[inputTask], edge{task, mappingInputEdge}))
	}
	return nil
}

// setMapEntry sets m[key] to value and returns m, which it allocates if it is nil.
func setMapEntry[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// shareMapping reports whether the tasks a and b are in the same mapped group.
func (p *Plan) shareMapping(a, b int) bool {
	return p.mappingByTask[a] != nil && p.mappingByTask[a] == p.mappingByTask[b]
}

func (p *Plan) isSetup(task int) bool    { return p.tasks[task].Role == ir.RoleSetup }
func (p *Plan) isTeardown(task int) bool { return p.tasks[task].Role == ir.RoleTeardown }

// Dag returns the dag.
func (p *Plan) Dag() *ir.Dag { return p.graph.Dag }

// Graph returns the dag's graph.
func (p *Plan) Graph() *ir.Graph { return p.graph }

// Task returns the definition of the task or hook that key identifies, or nil.
func (p *Plan) Task(key Key) *ir.Task {
	var owner *ir.Task
	if task, ok := p.graph.Index(key.Task); ok {
		owner = p.tasks[task]
	} else if key.Task != "" {
		return nil
	}
	if key.Hook == "" {
		return owner
	}
	hooks := p.getHooks(owner, key.Hook.Kind())
	id := key.Hook.ID()
	if i := slices.IndexFunc(hooks, func(t *ir.Task) bool { return t.ID == id }); i >= 0 {
		return hooks[i]
	}
	return nil
}

// getHooks returns the hooks of owner that have kind, or those of the dag if owner is nil.
func (p *Plan) getHooks(owner *ir.Task, kind HookKind) []*ir.Task {
	var hooks ir.TaskHooks
	if dag := &p.Dag().Hooks; owner == nil {
		switch kind {
		case OnDeadline:
			return dag.OnDeadline
		case OnLate:
			return dag.OnLate
		}
		hooks = ir.TaskHooks{OnFailure: dag.OnFailure, OnSuccess: dag.OnSuccess}
	} else if owner.Hooks != nil {
		hooks = *owner.Hooks
	}
	switch kind {
	case OnFailure:
		return hooks.OnFailure
	case OnRetry:
		return hooks.OnRetry
	case OnSuccess:
		return hooks.OnSuccess
	case OnKill:
		return hooks.OnKill
	default:
		return nil
	}
}

// Mapping returns the mapping that provides the elements of task: its own, or its mapped group's. Tasks
// whose mappings have the same ID read each other per map index.
func (p *Plan) Mapping(task string) (Expansion, bool) {
	if i, ok := p.graph.Index(task); ok && p.mappingByTask[i] != nil {
		return p.mappingByTask[i].Expansion, true
	}
	return Expansion{}, false
}

// Priority returns a task's weight plus that of each of its descendants. The highest priority starts first.
// A hook outranks all tasks, so that no alert waits behind a fan-out.
func (p *Plan) Priority(key Key) int { return p.lookupPriority(p.priorities(), key) }

// ExplicitPriority is Priority with DefaultPriorityWeight subtracted from each
// weight. It is zero unless weights were set, so it is comparable between dags of any size.
func (p *Plan) ExplicitPriority(key Key) int { return p.lookupPriority(p.explicitPriorities(), key) }

func (p *Plan) lookupPriority(byTask []int, key Key) int {
	task, ok := p.graph.Index(key.Task)
	if !ok || key.Hook != "" {
		return math.MaxInt32
	}
	return byTask[task]
}

// resolveID returns the index of the task id, or the indexes of the tasks in the group id.
func (p *Plan) resolveID(id string) ([]int, error) {
	if task, ok := p.graph.Index(id); ok {
		return []int{task}, nil
	}
	var members []int
	for task, t := range p.tasks {
		for g := p.Dag().Group(t.Group); g != nil; g = p.Dag().Group(g.Parent) {
			if g.ID == id {
				members = append(members, task)
			}
		}
	}
	if members == nil {
		return nil, fmt.Errorf("dag %q has no task %q", p.Dag().ID, id)
	}
	return members, nil
}

func (p *Plan) resolveIDs(ids []string) (map[int]bool, error) {
	selected := map[int]bool{}
	for _, id := range ids {
		tasks, err := p.resolveID(id)
		if err != nil {
			return nil, err
		}
		for _, task := range tasks {
			selected[task] = true
		}
	}
	return selected, nil
}

// Inputs returns the sorted ids of the other tasks whose output or state the tasks and groups in ids read.
// The caller must supply their results to a run from NewPartialRun.
func (p *Plan) Inputs(ids []string) ([]string, error) {
	selected, err := p.resolveIDs(ids)
	var inputs []string
	for task := range selected {
		inputs = append(inputs, p.getInputIDs(task)...)
	}
	slices.Sort(inputs)
	return slices.DeleteFunc(slices.Compact(inputs), func(id string) bool {
		task, _ := p.graph.Index(id)
		return selected[task]
	}), err
}

// traverseGraph returns seeds and the nodes reachable from them through getNeighbors, in breadth-first
// order. It visits only the nodes for which shouldVisit returns true.
func traverseGraph[T comparable](seeds []T, getNeighbors func(T) []T, shouldVisit func(T) bool) []T {
	var nodesInOrder []T
	visited := map[T]bool{}
	visit := func(nodes []T) {
		for _, node := range nodes {
			if !visited[node] && shouldVisit(node) {
				visited[node] = true
				nodesInOrder = append(nodesInOrder, node)
			}
		}
	}
	visit(seeds)
	for i := 0; i < len(nodesInOrder); i++ {
		visit(getNeighbors(nodesInOrder[i]))
	}
	return nodesInOrder
}
