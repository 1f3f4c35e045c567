package graphlayout

import (
	"fmt"
	"slices"

	"dagc/spec/ir"
)

// layoutState is the intermediate state of the layout algorithm.
type layoutState struct {
	nodes []*node
	// root contains everything. boxes lists the expanded groups, each after its parent.
	root    *box
	boxes   []*box
	links   []*link
	columns []*column
}

type node struct {
	Node
	vertex
	index int
	// inEdges and outEdges contain its links.
	inEdges, outEdges []*link
}

// vertex occupies a position in a column: a node, a dummy of an edge that spans the column, or the top or
// bottom border of a box.
type vertex struct {
	kind     vertexKind
	box      *box
	column   int
	position int
	// left and right contain its neighbors in the adjacent columns.
	left, right []*vertex
	// barycenter is the mean position of its neighbors, which is the sort key within a column.
	barycenter float64
	row        *row
}

type vertexKind uint8

const (
	cardVertex vertexKind = iota
	junctionVertex
	dummyVertex
	topVertex
	bottomVertex
)

type box struct {
	Box
	parent *box
	depth  int
	// firstColumn and lastColumn are the bounds of the columns that it spans.
	firstColumn, lastColumn int
	top, bottom             *row
}

type link struct {
	from, to *node
	// reversed is true if from and to were swapped to break a cycle.
	reversed bool
	dummies  []*vertex
}

type column struct {
	vertices []*vertex
	x, width float64
}

// findCommonAncestor returns the innermost box that contains both a and b.
func findCommonAncestor(a, b *box) *box {
	for a != b {
		if a.depth < b.depth {
			a, b = b, a
		}
		a = a.parent
	}
	return a
}

// nodeBuilder creates the nodes and boxes of a dag.
type nodeBuilder struct {
	*layoutState
	dag     *ir.Dag
	options Options
	// containers maps each visited group id to its box, or to its node if it is collapsed.
	containers map[string]container
	taskCounts map[*node]int
}

type container struct {
	box       *box
	collapsed *node
}

func newLayoutState(graph *ir.Graph, options Options) *layoutState {
	d := &layoutState{root: &box{}}
	b := &nodeBuilder{d, graph.Dag, options, map[string]container{"": {box: d.root}}, map[*node]int{}}
	taskNodes := make([]*node, len(graph.Dag.Tasks))
	for _, task := range graph.Order() {
		taskNodes[task] = b.addTask(graph.Dag.Tasks[task])
	}
	for n, taskCount := range b.taskCounts {
		n.Caption = fmt.Sprintf("%d tasks", taskCount)
		if taskCount == 1 {
			n.Caption = "1 task"
		}
	}
	parents := make([][]int, len(d.nodes))
	for task, n := range taskNodes {
		for _, parent := range graph.Parents(task) {
			if taskNodes[parent] != n {
				parents[n.index] = append(parents[n.index], taskNodes[parent].index)
			}
		}
	}
	d.connectParents(parents)
	return d
}

func (b *nodeBuilder) addTask(t *ir.Task) *node {
	target := b.resolveContainer(t.Group)
	if target.collapsed != nil {
		b.taskCounts[target.collapsed]++
		return target.collapsed
	}
	return b.addNode(Node{ID: t.ID, Label: trimGroupPrefix(t.ID, t.Group), Caption: Caption(t, false), Role: t.Role, Mapped: t.Map != nil}, cardVertex, target.box)
}

func (b *nodeBuilder) resolveContainer(id string) container {
	target, ok := b.containers[id]
	if ok {
		return target
	}
	group := b.dag.Group(id)
	target = b.resolveContainer(group.Parent)
	switch name, mapped := trimGroupPrefix(id, group.Parent), group.Map != nil; {
	case target.collapsed != nil:
	case b.options.Collapse != nil && b.options.Collapse(id):
		target.collapsed = b.addNode(Node{ID: id, Label: name, Group: true, Mapped: mapped}, cardVertex, target.box)
	default:
		target.box = &box{ID: id, Label: name, Mapped: mapped, parent: target.box, depth: target.box.depth + 1}
		b.boxes = append(b.boxes, target.box)
	}
	b.containers[id] = target
	return target
}

func (d *layoutState) addNode(visibleNode Node, kind vertexKind, parentBox *box) *node {
	n := &node{Node: visibleNode, kind: kind, box: parentBox, index: len(d.nodes)}
	d.nodes = append(d.nodes, n)
	return n
}

// connectParents links each node to its parents. Nodes with the same parents are linked through a junction,
// if that saves more than two edges.
func (d *layoutState) connectParents(parents [][]int) {
	var siblingSets [][]*node
	setIndexes := map[string]int{}
	for _, n := range d.nodes {
		slices.Sort(parents[n.index])
		parents[n.index] = slices.Compact(parents[n.index])
		key := fmt.Sprint(parents[n.index])
		if _, ok := setIndexes[key]; !ok {
			setIndexes[key] = len(siblingSets)
			siblingSets = append(siblingSets, nil)
		}
		siblingSets[setIndexes[key]] = append(siblingSets[setIndexes[key]], n)
	}
	for _, children := range siblingSets {
		var parentNodes []*node
		for _, parent := range parents[children[0].index] {
			parentNodes = append(parentNodes, d.nodes[parent])
		}
		if len(parentNodes)*len(children) > len(parentNodes)+len(children)+2 {
			parentBox := parentNodes[0].box
			for _, n := range slices.Concat(parentNodes, children) {
				parentBox = findCommonAncestor(parentBox, n.box)
			}
			junction := []*node{d.addNode(Node{}, junctionVertex, parentBox)}
			d.addLinks(parentNodes, junction)
			parentNodes = junction
		}
		d.addLinks(parentNodes, children)
	}
}

func (d *layoutState) addLinks(parents, children []*node) {
	for _, child := range children {
		for _, parent := range parents {
			l := &link{from: parent, to: child}
			d.links = append(d.links, l)
			parent.outEdges = append(parent.outEdges, l)
			child.inEdges = append(child.inEdges, l)
		}
	}
}
