package graphlayout

import (
	"math"
	"slices"
)

// assignColumns assigns each node a column to the right of its parents, and each box its range of columns.
func (d *layoutState) assignColumns() {
	sorted := d.sortTopologically()
	for _, n := range sorted {
		for _, l := range n.inEdges {
			n.column = max(n.column, l.from.column+1)
		}
	}
	// Move a node next to its children if it has more outgoing than incoming edges, or if the edge into its box
	// can be the long one.
	for _, n := range slices.Backward(sorted) {
		entersBox := n.box != d.root && len(n.outEdges) > 0 && !slices.ContainsFunc(n.inEdges, func(l *link) bool { return l.from.box == n.box }) &&
			!slices.ContainsFunc(n.outEdges, func(l *link) bool { return l.to.box != n.box })
		if len(n.outEdges) > len(n.inEdges) || entersBox {
			n.column = math.MaxInt
			for _, l := range n.outEdges {
				n.column = min(n.column, l.to.column-1)
			}
		}
	}
	for _, b := range d.boxes {
		b.firstColumn = math.MaxInt
	}
	for _, n := range sorted {
		for b := n.box; b != nil; b = b.parent {
			b.firstColumn = min(b.firstColumn, n.column)
			b.lastColumn = max(b.lastColumn, n.column)
		}
	}
	for range d.root.lastColumn + 1 {
		d.columns = append(d.columns, &column{})
	}
	for _, n := range sorted {
		d.appendToColumn(&n.vertex)
	}
}

// sortTopologically returns the nodes, each after its parents. Where collapsed groups have created a cycle,
// it reverses the links into the earliest unsorted node.
func (d *layoutState) sortTopologically() []*node {
	sorted := make([]*node, 0, len(d.nodes))
	inDegrees := make([]int, len(d.nodes))
	for _, n := range d.nodes {
		inDegrees[n.index] = len(n.inEdges)
		if len(n.inEdges) == 0 {
			sorted = append(sorted, n)
		}
	}
	for next, cycleIndex := 0, 0; next < len(d.nodes); next++ {
		if next == len(sorted) {
			for inDegrees[cycleIndex] <= 0 {
				cycleIndex++
			}
			inDegrees[cycleIndex] = 0
			sorted = append(sorted, d.nodes[cycleIndex])
		}
		for _, l := range sorted[next].outEdges {
			inDegrees[l.to.index]--
			if inDegrees[l.to.index] == 0 {
				sorted = append(sorted, l.to)
			} else if inDegrees[l.to.index] < 0 {
				l.reversed = true
			}
		}
	}
	for _, n := range d.nodes {
		n.inEdges = n.inEdges[:0]
		n.outEdges = n.outEdges[:0]
	}
	for _, l := range d.links {
		if l.reversed {
			l.from, l.to = l.to, l.from
		}
		l.from.outEdges = append(l.from.outEdges, l)
		l.to.inEdges = append(l.to.inEdges, l)
	}
	return sorted
}

func (d *layoutState) appendToColumn(v *vertex) {
	c := d.columns[v.column]
	v.position = len(c.vertices)
	c.vertices = append(c.vertices, v)
}

// Beyond these limits, long edges are drawn directly instead of being routed.
const (
	maxDummyVertices  = 30_000    // dummy vertices in all columns
	maxSpannedColumns = 1_000_000 // columns spanned by all edges, bundled or not
)

// bundleKey identifies the dummy vertex, in one column, of the long edges that share an endpoint.
type bundleKey struct {
	endpoint *node
	outgoing bool
	box      *box
	column   int
}

// routeLongEdges gives each long edge a dummy vertex in each column that it spans, shortest edges first, and
// sets the neighbors of every vertex.
func (d *layoutState) routeLongEdges() {
	bundles := map[bundleKey]*vertex{}
	connected := map[[2]*vertex]bool{}
	connect := func(a, b *vertex) {
		if !connected[[2]*vertex{a, b}] {
			connected[[2]*vertex{a, b}] = true
			a.right = append(a.right, b)
			b.left = append(b.left, a)
		}
	}
	longOutCounts, longInCounts := make([]int, len(d.nodes)), make([]int, len(d.nodes))
	for _, l := range d.links {
		if l.length() > 1 {
			longOutCounts[l.from.index]++
			longInCounts[l.to.index]++
		}
	}
	spannedColumns := 0
	for _, l := range slices.SortedStableFunc(slices.Values(d.links), func(a, b *link) int { return a.length() - b.length() }) {
		spannedColumns += l.length() - 1
		if l.length() > 1 && (len(bundles) > maxDummyVertices || spannedColumns > maxSpannedColumns) {
			break
		}
		key := bundleKey{endpoint: l.to}
		if longOutCounts[l.from.index] > longInCounts[l.to.index] {
			key = bundleKey{endpoint: l.from, outgoing: true}
		}
		previous := &l.from.vertex
		for key.column = l.from.column + 1; key.column < l.to.column; key.column++ {
			key.box = l.findBoxAt(key.column)
			v := bundles[key]
			if v == nil {
				v = &vertex{kind: dummyVertex, box: key.box, column: key.column}
				bundles[key] = v
				d.appendToColumn(v)
			}
			connect(previous, v)
			l.dummies = append(l.dummies, v)
			previous = v
		}
		connect(previous, &l.to.vertex)
	}
}

func (l *link) length() int { return l.to.column - l.from.column }

// findBoxAt returns the box that contains l at column. A link stays in the boxes around its source up to
// their last column, and enters those around its target at their first column.
func (l *link) findBoxAt(column int) *box {
	ancestor := findCommonAncestor(l.from.box, l.to.box)
	for _, b := range []*box{l.from.box, l.to.box} {
		for ; b != ancestor; b = b.parent {
			if b.firstColumn <= column && column <= b.lastColumn {
				return b
			}
		}
	}
	return ancestor
}
