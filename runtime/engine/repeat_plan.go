package engine

import (
	"slices"

	"dagc/spec/ir"
)

// noGate is the gate of a repeated group that is not a loop.
const noGate = -1

// repeatedGroup is a loop, a group with retries, or both.
type repeatedGroup struct {
	*ir.Group
	// members contains its tasks, including those of nested groups, in topological order.
	members []int
	gate    int
	// mapping is the mapped group that is or contains it, or nil. Each element then repeats independently.
	mapping *mappingGroup
	// nestedGroups contains the repeated groups inside it, at any depth.
	nestedGroups []*repeatedGroup
	hasSetup     bool
	// hasRequiredTask is true if a member lacks allow_failure.
	hasRequiredTask bool
}

// repeatPlan indexes the repeated groups of a dag. It is zero if there are none.
type repeatPlan struct {
	groups    []*repeatedGroup
	groupByID map[string]*repeatedGroup
	// enclosingGroups contains, by task, the groups that contain the task, innermost first.
	enclosingGroups map[int][]*repeatedGroup
	// awaitedGroups contains, by task, the other groups that contain a parent or an input of the task.
	awaitedGroups map[int][]*repeatedGroup
	hasSetup      bool
}

func (rp *repeatPlan) isMember(group *repeatedGroup, task int) bool {
	return slices.Contains(rp.enclosingGroups[task], group)
}

// newRepeatPlan indexes the repeated groups of p, whose mappings and implicit edges must be complete.
func newRepeatPlan(p *Plan) (rp repeatPlan) {
	for _, task := range p.graph.Order() {
		for _, id := range p.Dag().RepeatedGroups(p.tasks[task]) {
			rp.addMember(p, id, task)
		}
	}
	for _, group := range rp.groups {
		for _, member := range group.members {
			for _, child := range p.graph.Children(member) {
				if p.tasks[child].TriggerRule != ir.Always {
					rp.addDependent(group, child)
				}
			}
			for _, e := range p.implicitEdges[member] {
				rp.addDependent(group, e.to)
			}
		}
		enclosingGroups := rp.enclosingGroups[group.members[0]]
		for _, outer := range enclosingGroups[slices.Index(enclosingGroups, group)+1:] {
			outer.nestedGroups = append(outer.nestedGroups, group)
		}
	}
	return rp
}

func (rp *repeatPlan) addMember(p *Plan, groupID string, task int) {
	group := rp.groupByID[groupID]
	if group == nil {
		group = &repeatedGroup{Group: p.Dag().Group(groupID), gate: noGate}
		if p.Dag().MappedGroup(groupID) != nil {
			group.mapping = p.mappingByTask[task]
		}
		rp.groups = append(rp.groups, group)
		rp.groupByID = setMapEntry(rp.groupByID, groupID, group)
	}
	t := p.tasks[task]
	if t.Loop != nil && t.Group == groupID {
		group.gate = task
	}
	group.members = append(group.members, task)
	group.hasSetup = group.hasSetup || p.isSetup(task)
	group.hasRequiredTask = group.hasRequiredTask || !t.AllowFailure
	rp.hasSetup = rp.hasSetup || group.hasSetup
	rp.enclosingGroups = setMapEntry(rp.enclosingGroups, task, append(rp.enclosingGroups[task], group))
}

func (rp *repeatPlan) addDependent(group *repeatedGroup, task int) {
	if !rp.isMember(group, task) && !slices.Contains(rp.awaitedGroups[task], group) {
		rp.awaitedGroups = setMapEntry(rp.awaitedGroups, task, append(rp.awaitedGroups[task], group))
	}
}
