package ir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// LoopGateName is the id, within its group, of the task that has a Loop.
const LoopGateName = "repeat_until"

// Loop makes a task the gate of its group. The gate runs after every other task of the group has ended, and its output
// is the result of the iteration. The group's tasks then run again, unless the loop has ended.
type Loop struct {
	// Until ends the loop if it is true. It reads the gate's output as `output`. Without it the loop ends after
	// MaxIterations.
	Until *Expr `json:"repeat_until,omitzero"`
	// MaxIterations is the iteration in which the gate fails if Until is false.
	MaxIterations int `json:"max_iterations"`
}

// withoutLimit returns the part of l that determines the loop's result, so that a loop can continue under a higher
// limit.
func (l *Loop) withoutLimit() *Loop {
	if l.Until == nil {
		return l
	}
	return &Loop{Until: l.Until}
}

// LoopGate returns the gate of the group with this id, or nil if the group is not a loop.
func (d *Dag) LoopGate(group string) *Task {
	if gate := d.Task(group + "." + LoopGateName); gate != nil && gate.Loop != nil {
		return gate
	}
	return nil
}

// EnclosingLoopGate returns the gate of the loop that is or contains the group with this id, or nil.
func (d *Dag) EnclosingLoopGate(group string) *Task {
	for g := d.Group(group); g != nil; g = d.Group(g.Parent) {
		if gate := d.LoopGate(g.ID); gate != nil {
			return gate
		}
	}
	return nil
}

// RepeatedGroups returns the ids of the loops and the groups with retries that contain t, innermost first.
func (d *Dag) RepeatedGroups(t *Task) (ids []string) {
	for g := d.Group(t.Group); g != nil; g = d.Group(g.Parent) {
		if g.Retries > 0 || d.LoopGate(g.ID) != nil {
			ids = append(ids, g.ID)
		}
	}
	return ids
}

func (d *Dag) validateLoop(t *Task) error {
	switch {
	case t.Loop == nil:
		return nil
	case t.Group == "" || t.ID != t.Group+"."+LoopGateName:
		return fmt.Errorf("only the task %q of a group has a loop", LoopGateName)
	case t.Role != "" || t.Map != nil || t.Hooks != nil || t.Cache != 0:
		return errors.New("the gate of a loop has no role, map, hooks or cache")
	case t.Loop.MaxIterations < 1:
		return fmt.Errorf("max_iterations is %d, and must be at least 1", t.Loop.MaxIterations)
	case d.EnclosingLoopGate(d.Group(t.Group).Parent) != nil:
		return errors.New("its group is inside another loop, and loops do not nest")
	}
	return wrapError("repeat_until", t.Loop.Until.validate(0))
}

// RepeatError is an edge that a repeated group does not allow.
type RepeatError struct {
	// Group is the id of the repeated group, and From and To those of the edge's tasks.
	Group, From, To string
	// IsTeardown is true if the edge joins a setup and its teardown, of which only one is in Group. Otherwise To
	// waits for the end of Group, which waits for To.
	IsTeardown bool
}

func (e *RepeatError) Error() string {
	if e.IsTeardown {
		return fmt.Sprintf("the group `%s` repeats, and contains only one of the setup `%s` and its teardown `%s`", e.Group, e.From, e.To)
	}
	return fmt.Sprintf("`%s` is downstream of `%s`, so it waits until the group `%s` has stopped repeating, but that group waits for it",
		e.To, e.From, e.Group)
}

// FindRepeatError returns the first edge that a repeated group does not allow, or nil.
func (g *Graph) FindRepeatError() *RepeatError {
	dag := g.Dag
	if !slices.ContainsFunc(dag.Groups, func(group *Group) bool { return group.Retries > 0 || dag.LoopGate(group.ID) != nil }) {
		return nil
	}
	search := &deadlockSearch{graph: g, members: map[string][]int{}, isDone: map[waitNode]bool{}}
	for task, t := range dag.Tasks {
		search.groups = append(search.groups, dag.RepeatedGroups(t))
		for _, id := range search.groups[task] {
			search.members[id] = append(search.members[id], task)
		}
	}
	for task, t := range dag.Tasks {
		for _, parent := range g.Parents(task) {
			from := dag.Tasks[parent]
			crossed := slices.Concat(search.listExitedGroups(parent, task), search.listExitedGroups(task, parent))
			if from.Role == RoleSetup && t.Role == RoleTeardown && len(crossed) > 0 {
				return &RepeatError{Group: crossed[0], From: from.ID, To: t.ID, IsTeardown: true}
			}
			if from.Loop != nil && slices.Contains(search.groups[task], from.Group) {
				return &RepeatError{Group: from.Group, From: from.ID, To: t.ID}
			}
		}
	}
	for _, task := range g.Order() {
		if cycleEdge := search.findCycle(waitNode{task: task}, nil); cycleEdge != nil {
			return cycleEdge
		}
	}
	return nil
}

// waitNode is a task or, if group is set, the end of a repeated group.
type waitNode struct {
	task  int
	group string
}

// deadlockSearch searches the graph in which the end of a repeated group follows the group's tasks, and precedes
// their children outside the group.
type deadlockSearch struct {
	graph *Graph
	// groups contains the repeated groups of each task, and members the tasks of each repeated group.
	groups  [][]string
	members map[string][]int
	// isDone is false for the nodes on the current path.
	isDone map[waitNode]bool
}

// listExitedGroups returns the repeated groups that contain the task from and not the task to.
func (s *deadlockSearch) listExitedGroups(from, to int) []string {
	return slices.DeleteFunc(slices.Clone(s.groups[from]), func(id string) bool { return slices.Contains(s.groups[to], id) })
}

// findCycle searches upstream of node, and returns an edge of a cycle or nil. lastExit is the last edge out of a
// repeated group on the path to node. The task graph is acyclic, so each cycle contains that edge.
func (s *deadlockSearch) findCycle(node waitNode, lastExit *RepeatError) (cycleEdge *RepeatError) {
	if isDone, isVisited := s.isDone[node]; isDone {
		return nil
	} else if isVisited {
		return lastExit
	}
	s.isDone[node] = false
	defer func() { s.isDone[node] = true }()
	if node.group != "" {
		for _, member := range s.members[node.group] {
			cycleEdge = cmp.Or(cycleEdge, s.findCycle(waitNode{task: member}, lastExit))
		}
		return cycleEdge
	}
	tasks := s.graph.Dag.Tasks
	for _, parent := range s.graph.Parents(node.task) {
		cycleEdge = cmp.Or(cycleEdge, s.findCycle(waitNode{task: parent}, lastExit))
		for _, id := range s.listExitedGroups(parent, node.task) {
			exit := &RepeatError{Group: id, From: tasks[parent].ID, To: tasks[node.task].ID}
			cycleEdge = cmp.Or(cycleEdge, s.findCycle(waitNode{group: id}, exit))
		}
	}
	return cycleEdge
}
