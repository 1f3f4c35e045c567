package ir

import (
	"slices"
	"strings"
)

// Task returns the task with this id, or nil.
func (d *Dag) Task(id string) *Task {
	if i, ok := slices.BinarySearchFunc(d.Tasks, id, func(t *Task, id string) int { return strings.Compare(t.ID, id) }); ok {
		return d.Tasks[i]
	}
	return nil
}

// Group returns the group with this id, or nil.
func (d *Dag) Group(id string) *Group {
	if i, ok := slices.BinarySearchFunc(d.Groups, id, func(g *Group, id string) int { return strings.Compare(g.ID, id) }); ok {
		return d.Groups[i]
	}
	return nil
}

// MappedGroup returns the mapped group that is or contains the group with this id, or nil.
func (d *Dag) MappedGroup(id string) *Group {
	for g := d.Group(id); g != nil; g = d.Group(g.Parent) {
		if g.Map != nil {
			return g
		}
	}
	return nil
}

// ResolveChoice returns the direct children that one id in a branch's output selects, or none. group is the
// id of the branch's group, and children contains its children's sorted ids; the result is a subslice of
// children.
//
// The id is looked up in the branch's group, then in each enclosing group, and last as a full id. A group's
// id selects its members among the children.
func ResolveChoice(group string, children []string, id string) []string {
	for {
		fullID := id
		if group != "" {
			fullID = group + "." + id
		}
		if i, ok := slices.BinarySearch(children, fullID); ok {
			return children[i : i+1 : i+1]
		}
		// '/' is the character after '.'.
		from, _ := slices.BinarySearch(children, fullID+".")
		to, _ := slices.BinarySearch(children, fullID+"/")
		if from < to || group == "" {
			return children[from:to:to]
		}
		group = group[:max(0, strings.LastIndexByte(group, '.'))]
	}
}
