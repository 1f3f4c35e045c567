package graphlayout

import (
	"bufio"
	"cmp"
	_ "embed" // For the style sheet.
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"strings"

	"dagc/spec/ir"
)

// CSS styles the SVG, in a light and a dark theme. A page that embeds the SVG
// serves it, and may set its --dag-* properties on .dag-graph.
//
//go:embed graph.css
var CSS string

// SVGOptions configures WriteSVG.
type SVGOptions struct {
	// Standalone puts the style sheet and a background in the SVG. Without it
	// there is no style or script, so a strict Content-Security-Policy allows it.
	Standalone bool
	// Decorate, if set, is called with the id of each task and group that is drawn.
	Decorate func(id string) Decoration
}

// Decoration is what a page adds to a node, or to a box, which takes only a Link.
type Decoration struct {
	// Link is a URL. The caller must validate its scheme.
	Link string
	// State becomes the node's data-state, which colours it.
	State string
	// Caption replaces the node's caption.
	Caption string
	// IsMatch gives the node the attribute data-match.
	IsMatch bool
}

// WriteSVG writes the layout. Each node and box has its id in data-id, and
// each edge those of its ends in data-from and data-to.
func (l *Layout) WriteSVG(w io.Writer, options SVGOptions) error {
	s := &svgWriter{bufio.NewWriter(w), options}
	s.printf(`<svg xmlns="http://www.w3.org/2000/svg" class="dag-graph" width="%[1]v" height="%[2]v" viewBox="0 0 %[1]v %[2]v" role="group" aria-label="%[3]s">`+"\n",
		l.Width, l.Height, l.Title)
	if options.Standalone {
		fmt.Fprintf(s, "<style>\n%s</style>\n", CSS)
		s.printf(`<rect class="dag-background" width="%v" height="%v"/>`+"\n", l.Width, l.Height)
	}
	s.printf(`<marker id="dag-arrow" viewBox="0 0 8 8" refX="1" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto">` +
		`<path class="dag-arrow" d="M0 0L8 4L0 8z"/></marker>` + "\n")
	for _, b := range l.Boxes {
		s.writeBox(b)
	}
	for _, e := range l.Edges {
		s.writeEdge(l.Nodes[e.From], l.Nodes[e.To], e)
	}
	for _, n := range l.Nodes {
		s.writeNode(n)
	}
	s.printf("</svg>\n")
	return s.Flush()
}

// svgWriter writes markup. Its Writer records the first error, which Flush returns.
type svgWriter struct {
	*bufio.Writer
	SVGOptions
}

// printf escapes every string in args, and rounds numbers to whole pixels.
func (s *svgWriter) printf(format string, args ...any) {
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			var escaped strings.Builder
			_ = xml.EscapeText(&escaped, []byte(arg))
			args[i] = escaped.String()
		case float64:
			args[i] = int(math.Round(arg))
		}
	}
	fmt.Fprintf(s, format, args...)
}

// writeElement writes the element of a task or a group, with the content that writeBody writes.
func (s *svgWriter) writeElement(class, id, tooltip string, writeBody func(Decoration)) {
	var decoration Decoration
	if s.Decorate != nil {
		decoration = s.Decorate(id)
	}
	s.printf(`<g class="%s" data-id="%s"`, class, id)
	if decoration.State != "" {
		s.printf(` data-state="%s"`, decoration.State)
	}
	if decoration.IsMatch {
		s.printf(" data-match")
	}
	s.printf("><title>%s</title>", tooltip)
	if decoration.Link != "" {
		s.printf(`<a href="%s">`, decoration.Link)
	}
	writeBody(decoration)
	if decoration.Link != "" {
		s.printf("</a>")
	}
	s.printf("</g>\n")
}

func (s *svgWriter) writeRect(class string, r Rect, radius float64) {
	s.printf(`<rect class="%s" x="%v" y="%v" width="%v" height="%v" rx="%v"/>`, class, r.X, r.Y, r.Width, r.Height, radius)
}

func (s *svgWriter) writeBox(b Box) {
	s.writeElement("dag-box", b.ID, b.ID, func(Decoration) {
		if b.Mapped {
			s.writeRect("dag-frame", Rect{b.X + 4, b.Y + 4, b.Width, b.Height}, 10)
		}
		s.writeRect("dag-frame", b.Rect, 10)
		s.printf(`<text class="dag-heading" x="%v" y="%v">%s</text>`, b.X+boxPadding, b.Y+20, truncateMiddle(b.heading(), labelCharWidth, b.Width-2*boxPadding))
	})
}

func (s *svgWriter) writeNode(n Node) {
	if n.ID == "" {
		s.writeRect("dag-junction", n.Rect, junctionSize/2)
		s.printf("\n")
		return
	}
	class := "dag-node"
	if n.Group {
		class += " dag-group"
	} else if n.Role != "" {
		class += " dag-" + string(n.Role)
	}
	s.writeElement(class, n.ID, strings.TrimSpace(n.ID+"\n"+n.Caption), func(decoration Decoration) {
		if n.Mapped {
			s.writeCard(n.Role, Rect{n.X + 4, n.Y + 4, n.Width, n.Height})
		}
		s.writeCard(n.Role, n.Rect)
		n.Caption = cmp.Or(decoration.Caption, n.Caption)
		x, y, maxWidth := n.X+n.Width/2, n.Y+19, n.Width-2*cardPadding
		if n.Caption == "" {
			y += 7
		}
		s.printf(`<text class="dag-label" x="%v" y="%v">%s</text>`, x, y, truncateMiddle(n.Label, labelCharWidth, maxWidth))
		if n.Caption != "" {
			s.printf(`<text class="dag-caption" x="%v" y="%v">%s</text>`, x, y+15, truncateMiddle(n.Caption, captionCharWidth, maxWidth+cardPadding))
		}
	})
}

// writeCard draws a node's outline: a hexagon for a branch or short circuit, rounded for a sensor, and with
// a cut corner for a setup or teardown.
func (s *svgWriter) writeCard(role ir.Role, r Rect) {
	const cornerSize = 10.0
	switch role {
	case ir.RoleBranch, ir.RoleShortCircuit:
		s.printf(`<path class="dag-card" d="M%v %vl%[3]v -%[4]vh%[5]vl%[3]v %[4]vl-%[3]v %[4]vh-%[5]vz"/>`, r.X, r.Y+r.Height/2, cornerSize, r.Height/2, r.Width-2*cornerSize)
	case ir.RoleSetup:
		s.printf(`<path class="dag-card" d="M%v %vl%[3]v -%[3]vH%[4]vV%[5]vH%[1]vz"/>`, r.X, r.Y+cornerSize, cornerSize, r.X+r.Width, r.Y+r.Height)
	case ir.RoleTeardown:
		s.printf(`<path class="dag-card" d="M%v %vH%vv%vl-%[5]v %[5]vH%[1]vz"/>`, r.X, r.Y, r.X+r.Width, r.Height-cornerSize, cornerSize)
	case ir.RoleSensor:
		s.writeRect("dag-card", r, r.Height/2)
	default:
		s.writeRect("dag-card", r, 6)
	}
}

func (s *svgWriter) writeEdge(from, to Node, edge Edge) {
	const arrowLength = 7.0
	class := "dag-edge"
	if from.Role == ir.RoleSetup && to.Role == ir.RoleTeardown {
		class += " dag-cleanup"
	}
	if edge.IsBack {
		class += " dag-back-edge"
	}
	points := edge.Points
	current, last := points[0], len(points)-1
	s.printf(`<path class="%s" data-from="%s" data-to="%s" d="M%v %v`, class, from.ID, to.ID, current.X, current.Y)
	for i, p := range points[1:] {
		if i+1 == last && to.ID != "" {
			p.X -= math.Copysign(arrowLength, p.X-current.X)
		}
		if p.Y == current.Y {
			s.printf("H%v", p.X)
		} else {
			s.printf("C%[1]v %[2]v %[1]v %[4]v %[3]v %[4]v", (current.X+p.X)/2, current.Y, p.X, p.Y)
		}
		current = p
	}
	if to.ID != "" {
		s.printf(`" marker-end="url(#dag-arrow)`)
	}
	s.printf(`"/>` + "\n")
}
