package graphlayout

import "slices"

// AddBackEdge adds an edge that closes a cycle, from the node fromID to the node toID in an earlier column. It passes
// below all nodes and all earlier back edges. Both ids must be in Nodes.
func (l *Layout) AddBackEdge(fromID, toID string) {
	const offset = margin - 4
	findIndex := func(id string) int { return slices.IndexFunc(l.Nodes, func(n Node) bool { return n.ID == id }) }
	edge := Edge{From: findIndex(fromID), To: findIndex(toID), IsBack: true}
	from, to := l.Nodes[edge.From], l.Nodes[edge.To]
	start := Point{from.X + from.Width, from.Y + from.Height/2}
	end := Point{to.X, to.Y + to.Height/2}
	right, left, bottom := start.X+offset, end.X-offset, l.Height
	edge.Points = []Point{start, {right, start.Y}, {right, bottom}, {left, bottom}, {left, end.Y}, end}
	l.Edges = append(l.Edges, edge)
	l.Height += edgeGap
}
