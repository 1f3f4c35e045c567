package graphlayout

import (
	"cmp"
	"math"
	"slices"
)

// orderColumns orders each column to reduce edge crossings, and adds the borders of the boxes. It sweeps in
// alternating directions, sorting each column by the barycenters of its neighbors in the previous one, and
// keeps the best order.
func (d *layoutState) orderColumns() {
	for _, b := range d.boxes {
		for column := b.firstColumn; column <= b.lastColumn; column++ {
			d.appendToColumn(&vertex{kind: topVertex, box: b, column: column})
			d.appendToColumn(&vertex{kind: bottomVertex, box: b, column: column})
		}
	}
	size := 1
	for _, c := range d.columns {
		for _, v := range c.vertices {
			size += 1 + len(v.right)
		}
	}
	bestOrder, minCrossings := make([][]*vertex, len(d.columns)), math.MaxInt
	for sweep := 0; sweep < min(24, 2+400_000/size) && minCrossings > 0; sweep++ {
		d.sweepColumns(sweep%2 == 0)
		if crossings := d.countCrossings(); crossings < minCrossings {
			minCrossings = crossings
			for i, c := range d.columns {
				bestOrder[i] = c.vertices
			}
		}
	}
	for i, c := range d.columns {
		c.setVertices(bestOrder[i])
	}
}

func (c *column) setVertices(vertices []*vertex) {
	c.vertices = vertices
	for position, v := range vertices {
		v.position = position
	}
}

func (d *layoutState) sweepColumns(rightward bool) {
	columns := slices.All(d.columns)
	if !rightward {
		columns = slices.Backward(d.columns)
	}
	topPositions := map[*box]int{}
	for _, c := range columns {
		for _, v := range c.vertices {
			neighbors := v.right
			if rightward {
				neighbors = v.left
			}
			v.barycenter = 0
			for _, neighbor := range neighbors {
				v.barycenter += float64(neighbor.position)
			}
			v.barycenter /= float64(len(neighbors)) // NaN if it has no neighbors.
		}
		c.setVertices(buildOrderTree(c.vertices, d.root).sortChildren(topPositions).flatten(make([]*vertex, 0, len(c.vertices))))
		clear(topPositions)
		for _, v := range c.vertices {
			if v.kind == topVertex {
				topPositions[v.box] = v.position
			}
		}
	}
}

// orderNode is a vertex, or a box with its vertices in one column.
type orderNode struct {
	vertex   *vertex
	box      *box
	children []*orderNode
	borders  [2]*vertex
	// sum and count aggregate the barycenters of its vertices.
	sum, count float64
}

// buildOrderTree groups a column's vertices by box, preserving their order.
func buildOrderTree(vertices []*vertex, root *box) *orderNode {
	boxes := map[*box]*orderNode{root: {box: root}}
	var getOrCreateNode func(*box) *orderNode
	getOrCreateNode = func(b *box) *orderNode {
		if boxes[b] == nil {
			parent := getOrCreateNode(b.parent)
			boxes[b] = &orderNode{box: b}
			parent.children = append(parent.children, boxes[b])
		}
		return boxes[b]
	}
	for _, v := range vertices {
		if parent := getOrCreateNode(v.box); v.kind >= topVertex {
			parent.borders[v.kind-topVertex] = v
		} else if math.IsNaN(v.barycenter) {
			parent.children = append(parent.children, &orderNode{vertex: v})
		} else {
			parent.children = append(parent.children, &orderNode{vertex: v, sum: v.barycenter, count: 1})
		}
	}
	return boxes[root]
}

// sortChildren sorts the children of a box by barycenter; those without one keep their index. Boxes that
// continue from the previous column keep the order of topPositions.
func (parent *orderNode) sortChildren(topPositions map[*box]int) *orderNode {
	for _, child := range parent.children {
		if child.box != nil {
			child.sortChildren(topPositions)
			if top, ok := topPositions[child.box]; ok && child.count == 0 {
				child.sum = float64(top)
				child.count = 1
			}
		}
		parent.sum += child.sum
		parent.count += child.count
	}
	sortKeyedItems(parent.children, func(child *orderNode) (float64, bool) { return child.sum / child.count, child.count > 0 })
	sortKeyedItems(parent.children, func(child *orderNode) (float64, bool) {
		top, ok := topPositions[child.box]
		return float64(top), ok
	})
	return parent
}

// sortKeyedItems sorts the items that have a key, and leaves the others at their indexes.
func sortKeyedItems(items []*orderNode, key func(*orderNode) (float64, bool)) {
	var indexes []int
	var keyedItems []*orderNode
	for index, child := range items {
		if _, ok := key(child); ok {
			indexes = append(indexes, index)
			keyedItems = append(keyedItems, child)
		}
	}
	slices.SortStableFunc(keyedItems, func(a, b *orderNode) int {
		keyA, _ := key(a)
		keyB, _ := key(b)
		return cmp.Compare(keyA, keyB)
	})
	for i, index := range indexes {
		items[index] = keyedItems[i]
	}
}

func (parent *orderNode) flatten(vertices []*vertex) []*vertex {
	for _, child := range parent.children {
		if child.box == nil {
			vertices = append(vertices, child.vertex)
		} else {
			vertices = append(child.flatten(append(vertices, child.borders[0])), child.borders[1])
		}
	}
	return vertices
}

// countCrossings counts the pairs of edges that cross, with a Fenwick tree of the positions in the next
// column of the edges visited so far.
func (d *layoutState) countCrossings() (total int) {
	for i, c := range d.columns[:len(d.columns)-1] {
		size := len(d.columns[i+1].vertices)
		fenwickTree := make([]int, size+1) // Indexed from the bottom up.
		for _, v := range c.vertices {
			for _, next := range v.right {
				for index := size - next.position - 1; index > 0; index -= index & -index {
					total += fenwickTree[index]
				}
			}
			for _, next := range v.right {
				for index := size - next.position; index <= size; index += index & -index {
					fenwickTree[index]++
				}
			}
		}
	}
	return total
}
