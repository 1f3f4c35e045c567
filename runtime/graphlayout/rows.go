package graphlayout

import (
	"cmp"
	"math"
	"slices"
)

// row is a set of vertices in successive columns that have the same y coordinate.
type row struct {
	// y is its center, and height that of its tallest vertex.
	y, height float64
	// constraints lists the rows that must be a minimum distance below it.
	constraints []separationConstraint
	inDegree    int
	// neighbors contains the rows that edges connect it to.
	neighbors []*row
	// low and high are its y when overlaps are resolved only downward, and only upward.
	low, high float64
}

type separationConstraint struct {
	row      *row
	distance float64
}

// assignYCoordinates sets the y coordinate of every vertex.
func (d *layoutState) assignYCoordinates() {
	rows := d.alignRows()
	sortedRows := sortRows(rows)
	size := 1
	for _, r := range rows {
		size += 1 + len(r.neighbors) + len(r.constraints)
	}
	enforceSeparation(sortedRows)
	for iteration := range min(200, 4+4_000_000/size) {
		sweep := slices.All(rows)
		if iteration%2 == 1 {
			sweep = slices.Backward(rows)
		}
		for _, r := range sweep {
			r.y = r.computeTargetY() * 0.99 // The bias towards 0 closes gaps between unconnected components.
		}
		d.shrinkBoxes()
		enforceSeparation(sortedRows)
	}
	straightenEdges(sortedRows)
	d.shrinkBoxes()
	closeGaps(rows)
}

// alignRows assigns vertices to rows. No two rows cross, so they have an order from top to bottom.
func (d *layoutState) alignRows() []*row {
	var rows []*row
	var previous []*vertex
	for _, c := range d.columns {
		partners := matchVertices(previous, c.vertices)
		for position, v := range c.vertices {
			if partner := partners[position]; partner != nil {
				v.row = partner.row
			} else {
				v.row = new(row)
				rows = append(rows, v.row)
			}
			v.row.height = max(v.row.height, v.height())
			switch v.kind {
			case topVertex:
				v.box.top = v.row
			case bottomVertex:
				v.box.bottom = v.row
			default:
			}
			if position > 0 {
				upper := c.vertices[position-1]
				upper.row.constraints = append(upper.row.constraints, separationConstraint{v.row, computeMinDistance(upper, v)})
				v.row.inDegree++
			}
			for _, neighbor := range v.left {
				if neighbor.row != v.row {
					v.row.neighbors = append(v.row.neighbors, neighbor.row)
					neighbor.row.neighbors = append(neighbor.row.neighbors, v.row)
				}
			}
		}
		previous = c.vertices
	}
	return rows
}

// matchVertices returns, for each of vertices, the vertex of previous that it is aligned with, or nil. It
// matches box borders first, then long edges, then median neighbors.
func matchVertices(previous, vertices []*vertex) []*vertex {
	type borderKey struct {
		box  *box
		kind vertexKind
	}
	borders := map[borderKey]*vertex{}
	for _, v := range previous {
		if v.kind >= topVertex {
			borders[borderKey{v.box, v.kind}] = v
		}
	}
	partners := make([]*vertex, len(vertices))
	for _, findCandidate := range []func(*vertex) *vertex{
		func(v *vertex) *vertex { return borders[borderKey{v.box, v.kind}] },
		func(v *vertex) *vertex {
			if index := slices.IndexFunc(v.left, func(u *vertex) bool { return u.kind == dummyVertex }); index >= 0 && v.kind == dummyVertex {
				return v.left[index]
			}
			return nil
		},
		func(v *vertex) *vertex {
			if u := findMedian(v.left); u != nil && findMedian(u.right) == v {
				return u
			}
			return nil
		},
	} {
		// A new pair must lie between the pairs above and below it.
		upperBounds := make([]int, len(vertices))
		upperBound, lowerBound := len(previous), -1
		for position, partner := range slices.Backward(partners) {
			upperBounds[position] = upperBound
			if partner != nil {
				upperBound = partner.position
			}
		}
		for position, v := range vertices {
			if u := findCandidate(v); partners[position] == nil && u != nil && lowerBound < u.position && u.position < upperBounds[position] {
				partners[position] = u
			}
			if partners[position] != nil {
				lowerBound = partners[position].position
			}
		}
	}
	return partners
}

// findMedian returns the median of an odd number of at most 15 vertices, or nil.
func findMedian(vertices []*vertex) *vertex {
	if len(vertices)%2 == 0 || len(vertices) > 15 {
		return nil
	}
	slices.SortFunc(vertices, func(a, b *vertex) int { return a.position - b.position })
	return vertices[len(vertices)/2]
}

// computeMinDistance returns the minimum distance between the y coordinates of upper and lower.
func computeMinDistance(upper, lower *vertex) float64 {
	gap := cardGap
	switch {
	case upper.kind == topVertex:
		gap = boxHeader
	case lower.kind == bottomVertex:
		gap = boxPadding
	case upper.kind == dummyVertex || lower.kind == dummyVertex:
		gap = edgeGap
	}
	return (upper.height()+lower.height())/2 + gap
}

func (v *vertex) height() float64 {
	switch v.kind {
	case cardVertex:
		return cardHeight
	case junctionVertex:
		return junctionSize
	default:
		return 0
	}
}

// sortRows returns rows in topological order, each after those that must be above it.
func sortRows(rows []*row) []*row {
	sortedRows := slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.inDegree > 0 })
	for next := 0; next < len(sortedRows); next++ {
		for _, s := range sortedRows[next].constraints {
			s.row.inDegree--
			if s.row.inDegree == 0 {
				sortedRows = append(sortedRows, s.row)
			}
		}
	}
	return sortedRows
}

func (r *row) computeTargetY() float64 {
	if len(r.neighbors) == 0 {
		return r.y
	}
	sum := 0.0
	for _, other := range r.neighbors {
		sum += other.y
	}
	return sum / float64(len(r.neighbors))
}

// enforceSeparation moves rows apart until they satisfy their constraints. Moving only downward is a
// solution, as is moving only upward, so their average is one too.
func enforceSeparation(sortedRows []*row) {
	for _, r := range sortedRows {
		r.low = r.y
		r.high = r.y
	}
	for _, r := range sortedRows {
		for _, s := range r.constraints {
			s.row.low = max(s.row.low, r.low+s.distance)
		}
	}
	for _, r := range slices.Backward(sortedRows) {
		for _, s := range r.constraints {
			r.high = min(r.high, s.row.high-s.distance)
		}
		r.y = (r.low + r.high) / 2
	}
}

// shrinkBoxes fits the borders of each box to its content, inner boxes first.
func (d *layoutState) shrinkBoxes() {
	for _, b := range d.boxes {
		b.top.y = math.Inf(1)
		b.bottom.y = math.Inf(-1)
	}
	for _, c := range d.columns {
		for _, v := range c.vertices {
			if v.kind < topVertex {
				v.box.enclose(v.row.y-v.height()/2, v.row.y+v.height()/2)
			}
		}
	}
	for _, b := range slices.Backward(d.boxes) {
		b.parent.enclose(b.top.y, b.bottom.y)
	}
}

func (b *box) enclose(top, bottom float64) {
	if b.parent != nil {
		b.top.y = min(b.top.y, top-boxHeader)
		b.bottom.y = max(b.bottom.y, bottom+boxPadding)
	}
}

// straightenEdges moves each row that is within snapDistance of a neighbor to that neighbor's y, if its
// constraints allow it.
func straightenEdges(sortedRows []*row) {
	const snapDistance, epsilon = 14, 1e-6
	for _, r := range sortedRows {
		r.low = math.Inf(-1)
	}
	for _, r := range sortedRows {
		r.high = math.Inf(1)
		for _, s := range r.constraints {
			r.high = min(r.high, s.row.y-s.distance)
		}
		if index := slices.IndexFunc(r.neighbors, func(other *row) bool {
			return math.Abs(other.y-r.y) < snapDistance && r.low-epsilon <= other.y && other.y <= r.high+epsilon
		}); index >= 0 {
			r.y = r.neighbors[index].y
		}
		for _, s := range r.constraints {
			s.row.low = max(s.row.low, r.y+s.distance)
		}
	}
}

// closeGaps narrows each horizontal band that is empty across the whole layout.
func closeGaps(rows []*row) {
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Compare(a.y-a.height/2, b.y-b.height/2) })
	var bottom, shift float64
	for i, r := range rows {
		if i == 0 {
			bottom = r.y
		}
		shift += max(0, r.y-r.height/2-bottom-boxHeader)
		bottom = max(bottom, r.y+r.height/2)
		r.y -= shift
	}
}
