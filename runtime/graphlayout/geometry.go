package graphlayout

import (
	"math"
	"slices"

	"golang.org/x/text/width"
)

// Sizes in pixels. Text uses a monospace font, so that its width is known.
const (
	margin           = 20.0
	cardHeight       = 44.0
	cardMinWidth     = 148.0
	cardMaxWidth     = 340.0
	cardPadding      = 14.0
	cardGap          = 18.0
	edgeGap          = 12.0
	columnGap        = 48.0
	junctionSize     = 8.0
	boxPadding       = 14.0
	boxHeader        = 30.0
	labelCharWidth   = 7.9 // The width of one character of a label.
	captionCharWidth = 6.4 // The width of one character of a caption.
)

func countCells(r rune) int {
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

func measureText(text string, charWidth float64) (total float64) {
	for _, r := range text {
		total += charWidth * float64(countCells(r))
	}
	return total
}

// truncateMiddle shortens text to maxWidth by removing its middle, because generated ids often differ only
// at the end.
func truncateMiddle(text string, charWidth, maxWidth float64) string {
	if measureText(text, charWidth) <= maxWidth {
		return text
	}
	runes := []rune(text)
	head, tail := 0, len(runes)
	for maxWidth -= charWidth; ; {
		next := head
		if head > len(runes)-tail {
			next = tail - 1
		}
		maxWidth -= charWidth * float64(countCells(runes[next]))
		if maxWidth < 0 {
			return string(runes[:head]) + "…" + string(runes[tail:])
		}
		if next == head {
			head++
		} else {
			tail--
		}
	}
}

func (b *Box) heading() string {
	if b.Mapped {
		return b.Label + " · each"
	}
	return b.Label
}

func computeCardWidth(label, caption string) float64 {
	textWidth := max(measureText(label, labelCharWidth), measureText(caption, captionCharWidth))
	return min(max(math.Ceil(textWidth)+2*cardPadding, cardMinWidth), cardMaxWidth)
}

// assignXCoordinates sets the x coordinate and width of every column and box.
func (d *layoutState) assignXCoordinates() {
	for _, n := range d.nodes {
		if c := d.columns[n.column]; n.kind == junctionVertex {
			c.width = max(c.width, junctionSize)
		} else {
			c.width = max(c.width, computeCardWidth(n.Label, n.Caption))
		}
	}
	// A box extends beyond its columns by one boxPadding more than the boxes in it.
	leftPadding, rightPadding := make([]float64, len(d.columns)), make([]float64, len(d.columns))
	left, right := map[*box]float64{}, map[*box]float64{}
	for _, b := range slices.Backward(d.boxes) {
		left[b] += boxPadding
		right[b] += boxPadding
		leftPadding[b.firstColumn] = max(leftPadding[b.firstColumn], left[b])
		rightPadding[b.lastColumn] = max(rightPadding[b.lastColumn], right[b])
		if b.firstColumn == b.parent.firstColumn {
			left[b.parent] = max(left[b.parent], left[b])
		}
		if b.lastColumn == b.parent.lastColumn {
			right[b.parent] = max(right[b.parent], right[b])
		}
		if c := d.columns[b.firstColumn]; b.firstColumn == b.lastColumn {
			c.width = max(c.width, computeCardWidth(b.heading(), "")-2*cardPadding)
		}
	}
	x := margin
	for i, c := range d.columns {
		c.x = x + leftPadding[i]
		x = c.x + c.width + rightPadding[i] + c.computeGap()
	}
	for _, b := range d.boxes {
		last := d.columns[b.lastColumn]
		b.X = d.columns[b.firstColumn].x - left[b]
		b.Width = last.x + last.width + right[b] - b.X
	}
}

// computeGap returns the space after c, which is larger if its edges are steep.
func (c *column) computeGap() float64 {
	maxDeltaY := 0.0
	for _, v := range c.vertices {
		for _, next := range v.right {
			maxDeltaY = max(maxDeltaY, math.Abs(next.row.y-v.row.y))
		}
	}
	return columnGap + math.Round(min(maxDeltaY/6, 3*columnGap))
}

func (d *layoutState) buildLayout(title string) *Layout {
	top, bottom := math.Inf(1), math.Inf(-1)
	for _, c := range d.columns {
		for _, v := range c.vertices {
			top = min(top, v.row.y-v.height()/2)
			bottom = max(bottom, v.row.y+v.height()/2)
		}
	}
	toPixelY := func(r *row) float64 { return math.Round(r.y - top + margin + 1e-3) }
	l := &Layout{Title: title, Width: 2 * margin, Height: 2*margin + max(0, math.Ceil(bottom-top))}
	for _, b := range d.boxes {
		b.Y = toPixelY(b.top)
		b.Height = toPixelY(b.bottom) - b.Y
		l.Boxes = append(l.Boxes, b.Box)
		l.Width = max(l.Width, b.X+b.Width+margin)
	}
	for _, n := range d.nodes {
		c := d.columns[n.column]
		n.Rect = Rect{c.x, toPixelY(n.row) - n.height()/2, c.width, n.height()}
		if n.kind == junctionVertex {
			n.X = math.Round(c.x + (c.width-junctionSize)/2)
			n.Width = junctionSize
		}
		l.Nodes = append(l.Nodes, n.Node)
		l.Width = max(l.Width, n.X+n.Width+margin)
	}
	for _, link := range d.links {
		l.Edges = append(l.Edges, d.buildEdge(link, toPixelY))
	}
	return l
}

// buildEdge computes the points of l. An edge is horizontal within a column, and changes y only between
// columns.
func (d *layoutState) buildEdge(l *link, toPixelY func(*row) float64) Edge {
	points := []Point{{l.from.X + l.from.Width, toPixelY(l.from.row)}}
	addPoint := func(p Point) {
		if n := len(points); n > 1 && points[n-1].Y == p.Y && points[n-2].Y == p.Y {
			points[n-1] = p
		} else if p != points[n-1] {
			points = append(points, p)
		}
	}
	from := d.columns[l.from.column]
	addPoint(Point{from.x + from.width, toPixelY(l.from.row)})
	for _, v := range l.dummies {
		c := d.columns[v.column]
		addPoint(Point{c.x, toPixelY(v.row)})
		addPoint(Point{c.x + c.width, toPixelY(v.row)})
	}
	addPoint(Point{d.columns[l.to.column].x, toPixelY(l.to.row)})
	addPoint(Point{l.to.X, toPixelY(l.to.row)})
	if l.reversed {
		slices.Reverse(points)
		return Edge{From: l.to.index, To: l.from.index, Points: points}
	}
	return Edge{From: l.from.index, To: l.to.index, Points: points}
}
