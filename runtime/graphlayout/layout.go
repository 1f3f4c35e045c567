// Package graphlayout lays out a dag from left to right.
//
// It converts a graph to geometry, in pixels, which it can write as SVG. It also exports a graph in the
// Graphviz and Mermaid formats. The layout is deterministic. No two nodes overlap, and a group's box
// contains only its members.
//
// It uses Sugiyama's method. Nodes are assigned to columns; an edge gets a dummy vertex in each column that
// it spans; each column is ordered to reduce edge crossings; and aligned vertices are moved together,
// towards their neighbors. Edges that share an endpoint are bundled, and tasks with the same parents share a
// junction. Every step takes near-linear time. In a very large graph the edges beyond a limit are not
// routed, and may pass behind nodes.
package graphlayout

import (
	"strings"

	"dagc/spec/ir"
)

// Layout is the geometry of a dag.
type Layout struct {
	// Title is the dag's id.
	Title         string
	Width, Height float64
	Nodes         []Node
	// Boxes contains the expanded groups, each before those inside it.
	Boxes []Box
	Edges []Edge
}

// Point is a position. Y grows downward.
type Point struct{ X, Y float64 }

// Rect is a rectangle whose origin is its top left corner.
type Rect struct{ X, Y, Width, Height float64 }

// Node is a task, a collapsed group, or a junction: a dot that joins every
// edge into it to every edge out of it.
type Node struct {
	// ID is the task's or the group's, and empty for a junction.
	ID string
	// Label is the id relative to the enclosing box, and Caption describes the node.
	Label, Caption string
	Role           ir.Role
	Group, Mapped  bool
	Rect
}

// Box is an expanded group.
type Box struct {
	ID, Label string
	Mapped    bool
	Rect
}

// Edge connects two elements of Layout.Nodes, by index.
type Edge struct {
	From, To int
	// Points is the path from From to To. Between two points with different Y the edge is a curve with
	// horizontal tangents. It runs leftward only in a cycle, which collapsing a group can create.
	Points []Point
	// IsBack is set by AddBackEdge.
	IsBack bool
}

// Options configures a layout.
type Options struct {
	// Collapse reports whether to draw a group as one node. It may be nil.
	Collapse func(group string) bool
}

// New lays out a dag.
func New(graph *ir.Graph, options Options) *Layout {
	d := newLayoutState(graph, options)
	d.assignColumns()
	d.routeLongEdges()
	d.orderColumns()
	d.assignYCoordinates()
	d.assignXCoordinates()
	return d.buildLayout(graph.Dag.ID)
}

// Caption describes t briefly: its role, its action, whether it is mapped, and its trigger rule unless that
// is the default.
func Caption(t *ir.Task, inMappedGroup bool) string {
	words := []string{string(t.Role), t.Action}
	if t.Map != nil || inMappedGroup {
		words = append(words, "each")
	}
	if t.TriggerRule != ir.AllSuccess && t.Role != ir.RoleTeardown {
		words = append(words, string(t.TriggerRule))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " · ")
}

// isBranching reports whether the result of a task with this role selects which tasks run.
func isBranching(role ir.Role) bool { return role == ir.RoleBranch || role == ir.RoleShortCircuit }

// trimGroupPrefix returns id without the prefix of its enclosing group.
func trimGroupPrefix(id, group string) string {
	if group == "" {
		return id
	}
	return strings.TrimPrefix(id, group+".")
}
