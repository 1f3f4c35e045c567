package dbt

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
)

// Task is one invocation of dbt.
type Task struct {
	ID string
	// Command is "build" or "test".
	Command string
	// NodeIDs contains the unique ids of the nodes that the task executes, and Selectors a selector for each.
	NodeIDs, Selectors []string
	// Upstream contains the ids of the tasks that must succeed first.
	Upstream []string

	// subject is the resource that the task builds, or one of its tests, which all have the same parents.
	subject *node
}

// ChargeFunc charges count times a number of steps and bytes, and returns an error if that exceeds a limit.
type ChargeFunc func(count, steps, bytes int) error

// maxNameLength leaves room in a task id for the prefix of its groups.
const maxNameLength = 150

// planner holds the state of PlanTasks.
type planner struct {
	*manifest
	charge ChargeFunc
	tasks  []*Task
	// buildTasks maps a resource to the task that builds it, and testTasks to the task with the tests on it alone.
	buildTasks, testTasks map[*node]*Task
}

// PlanTasks returns a task for each selected model, seed, snapshot and function, one for the tests of each
// resource, and one for each test on several resources.
func (c *ManifestCache) PlanTasks(data record, includes, excludes []string, charge ChargeFunc) ([]*Task, error) {
	m, err := c.loadManifest(data)
	if err != nil {
		return nil, err
	}
	if err := charge(1+len(splitTerms(includes))+len(splitTerms(excludes)), len(m.nodes), 0); err != nil {
		return nil, err
	}
	selected, err := m.selectNodes(includes, excludes)
	if err != nil {
		return nil, err
	}
	p := &planner{
		manifest: m, charge: charge,
		buildTasks: map[*node]*Task{}, testTasks: map[*node]*Task{},
	}
	for _, n := range m.nodes {
		if selected[n] && (n.isBuildable || n.isTest()) {
			p.assignNode(n)
		}
	}
	if len(p.tasks) == 0 {
		return nil, errors.New("`select` and `exclude` leave no model, seed, snapshot or test to run")
	}
	return p.tasks, p.addEdges()
}

// assignNode adds n to the task that executes it.
func (p *planner) assignNode(n *node) {
	var task *Task
	switch {
	case n.isBuildable:
		task = p.addTask(p.formatName(n), "build", n)
		p.buildTasks[n] = task
	case len(n.parents) != 1:
		task = p.addTask(p.formatName(n)+".test", "test", n)
	case n.resourceType == "unit_test" && p.buildTasks[n.parents[0]] != nil:
		task = p.buildTasks[n.parents[0]] // `dbt build` runs a unit test before its model.
	default:
		parent := n.parents[0]
		if p.testTasks[parent] == nil {
			p.testTasks[parent] = p.addTask(p.formatName(parent)+".test", "test", n)
		}
		task = p.testTasks[parent]
	}
	criteria := []string{formatExactSelector(n), "package:" + n.packageName, "resource_type:" + n.resourceType}
	if n.isTest() && p.nameCounts[n.name] > 1 { // Tests on different resources may share an fqn.
		for _, parent := range n.parents {
			criteria = append(criteria, formatExactSelector(parent)+"+1")
		}
	}
	task.NodeIDs = append(task.NodeIDs, n.uniqueID)
	task.Selectors = append(task.Selectors, strings.Join(criteria, ","))
}

func (p *planner) addTask(id, command string, subject *node) *Task {
	task := &Task{ID: id, Command: command, subject: subject}
	p.tasks = append(p.tasks, task)
	return task
}

// formatName returns the name of n, or its unique id if the name is ambiguous.
func (p *planner) formatName(n *node) string {
	name := n.name
	if p.nameCounts[name] > 1 {
		name = n.uniqueID
	}
	if len(name) > maxNameLength {
		return fmt.Sprintf("%.*s_%.4x", maxNameLength, name, sha256.Sum256([]byte(name)))
	}
	return name
}

// addEdges sets the Upstream of every task. An edge passes through each node that has no task.
func (p *planner) addEdges() error {
	gates, err := p.findGates()
	if err != nil {
		return err
	}
	upstream := make([][]string, len(p.nodes))
	for _, n := range p.findEdgeTargets() {
		ids := gates[n]
		for _, parent := range n.parents {
			if task := p.buildTasks[parent]; task != nil {
				ids = append(ids, task.ID)
			} else {
				ids = append(ids, upstream[parent.index]...)
			}
		}
		if err := p.charge(len(ids), 1, 16); err != nil {
			return err
		}
		upstream[n.index] = sortUnique(ids)
	}
	for _, task := range p.tasks {
		task.Upstream = upstream[task.subject.index]
	}
	return nil
}

// findEdgeTargets returns, in topological order, the subject of each task and the nodes without a task through which
// an edge reaches one.
func (p *planner) findEdgeTargets() []*node {
	isTarget := make([]bool, len(p.nodes))
	for _, task := range p.tasks {
		isTarget[task.subject.index] = true
	}
	var targets []*node
	for i, n := range slices.Backward(p.nodes) {
		if !isTarget[i] {
			continue
		}
		targets = append(targets, n)
		for _, parent := range n.parents {
			if p.buildTasks[parent] == nil {
				isTarget[parent.index] = true
			}
		}
	}
	slices.Reverse(targets)
	return targets
}

// findGates returns the ids of the test tasks that each resource waits for directly. A test gates the resources that
// descend from all of its parents, which cannot create a cycle.
func (p *planner) findGates() (map[*node][]string, error) {
	resources := p.resources
	if err := p.charge(len(resources), 1+len(p.tasks)/64, len(resources)/16); err != nil {
		return nil, err
	}
	descendants := p.loadDescendants()
	gates := map[*node][]string{}
	for _, task := range p.tasks {
		parents := task.subject.parents
		if task.Command != "test" || len(parents) == 0 {
			continue
		}
		if len(parents) == 1 { // The common case needs no search.
			for _, child := range parents[0].children {
				if !child.isTest() {
					gates[child] = append(gates[child], task.ID)
				}
			}
			continue
		}
		gated := new(big.Int).Set(&descendants[parents[0].index])
		for _, parent := range parents[1:] {
			gated.And(gated, &descendants[parent.index])
		}
		for gated.Sign() != 0 {
			first := gated.BitLen() - 1
			n := resources[first]
			gates[n] = append(gates[n], task.ID)
			gated.SetBit(gated, first, 0)
			gated.AndNot(gated, &descendants[n.index]) // They wait for the test through n.
		}
	}
	return gates, nil
}

func sortUnique(texts []string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}
