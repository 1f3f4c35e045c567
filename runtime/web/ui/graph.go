package ui

import (
	"html/template"
	"net/url"
	"slices"
	"strings"

	"dagc/runtime/engine"
	"dagc/runtime/graphlayout"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

const (
	// autoCollapseThreshold is the task count above which groups are collapsed by default.
	autoCollapseThreshold = 60
	// maxDiagramNodes is the node count above which a graph is not rendered.
	maxDiagramNodes = 5000
)

// diagram is a rendered graph.
type diagram struct {
	// SVG is empty if the graph exceeds maxDiagramNodes.
	SVG template.HTML
	// Name changes with the geometry, so that a live page can reset its viewport.
	Name   string
	Groups []navLink
	// Partial reports that the most distant nodes are omitted.
	Partial bool
	// Search is nil unless the graph is that of a dag.
	Search *graphSearch
}

// graphRenderer renders a dag with collapsed groups. The query parameter `groups` collapses all or none, and
// `flip` inverts that for individual groups. A group that contains a match of `q` starts expanded.
type graphRenderer struct {
	*ir.Graph
	rc                *requestContext
	collapseByDefault bool
	toggledGroups     []string
	search            *graphSearch
}

func newGraphRenderer(rc *requestContext, graph *ir.Graph) graphRenderer {
	collapseByDefault := rc.FormValue("groups") == "closed" || !rc.hasField("groups") && len(graph.Dag.Tasks) > autoCollapseThreshold
	return graphRenderer{graph, rc, collapseByDefault, rc.r.Form["flip"], searchGraph(rc, graph)}
}

func (d graphRenderer) isCollapsed(group string) bool {
	startsCollapsed := d.collapseByDefault && !d.search.enclosingGroups[group]
	return startsCollapsed != slices.Contains(d.toggledGroups, group)
}

// buildToggleURL returns the URL of this page with the collapsed state of group inverted.
func (d graphRenderer) buildToggleURL(group string) string {
	toggledGroups := slices.DeleteFunc(slices.Clone(d.toggledGroups), func(id string) bool { return id == group })
	if len(toggledGroups) == len(d.toggledGroups) {
		toggledGroups = append(toggledGroups, group)
	}
	return buildURL(d.rc.Path()+"?"+url.Values{"flip": toggledGroups}.Encode(), "groups", d.rc.FormValue("groups"), "q", d.search.Query)
}

// getNodeID returns the ID of the node that represents task: its own, or that of its outermost collapsed
// group.
func (d graphRenderer) getNodeID(task *ir.Task) string {
	id := task.ID
	for g := d.Dag.Group(task.Group); g != nil; g = d.Dag.Group(g.Parent) {
		if d.isCollapsed(g.ID) {
			id = g.ID
		}
	}
	return id
}

// render lays out the dag. A group links to its toggle URL, overriding the link from decorate.
func (d graphRenderer) render(decorate func(id string) graphlayout.Decoration) (diagram, error) {
	p := diagram{Name: "graph-" + d.Dag.Hash, Search: d.search}
	if len(d.Dag.Groups) > 0 {
		p.Groups = []navLink{
			{"Expand groups", buildURL(d.rc.Path(), "groups", "open"), !d.collapseByDefault && len(d.toggledGroups) == 0},
			{"Collapse", buildURL(d.rc.Path(), "groups", "closed"), d.collapseByDefault && len(d.toggledGroups) == 0},
		}
	}
	nodes := map[string]bool{}
	for _, task := range d.Dag.Tasks {
		nodes[d.getNodeID(task)] = true
	}
	if len(nodes) > maxDiagramNodes {
		return p, nil
	}
	var svg strings.Builder
	err := graphlayout.New(d.Graph, graphlayout.Options{Collapse: d.isCollapsed}).WriteSVG(&svg, graphlayout.SVGOptions{Decorate: func(id string) graphlayout.Decoration {
		decoration := decorate(id)
		decoration.IsMatch = d.search.matches[id] || d.search.enclosingGroups[id] && d.isCollapsed(id)
		if d.Dag.Group(id) != nil {
			decoration.Link = d.buildToggleURL(id)
		}
		return decoration
	}})
	p.SVG = template.HTML(svg.String())
	return p, err
}

func serveDagGraphPage(rc *requestContext, f *dagPageData) error {
	graph, err := loadGraph(rc, f.Dag.Version)
	if err != nil {
		return err
	}
	p, err := newGraphRenderer(rc, graph).render(func(id string) (decoration graphlayout.Decoration) {
		if task := graph.Dag.Task(id); task != nil {
			decoration.Link = sourceURL(graph.Dag, task.Meta.Span)
		}
		return decoration
	})
	if err != nil {
		return err
	}
	return rc.render("dag_graph", struct {
		*dagPageData
		Diagram diagram
	}{f, p})
}

func serveRunGraphPage(rc *requestContext, f *runPageData) error {
	summaries, err := summarizeRun(rc, f)
	if err != nil {
		return err
	}
	// A collapsed group aggregates the states of its tasks, as a mapped task does for its elements.
	d, nodes := newGraphRenderer(rc, f.graph), map[string]*service.Summary{}
	for i, s := range summaries {
		id := d.getNodeID(f.graph.Dag.Task(s.ID))
		if id == s.ID {
			nodes[id] = &summaries[i]
			continue
		}
		if nodes[id] == nil {
			nodes[id] = &service.Summary{Counts: map[engine.State]int{}}
		}
		group := nodes[id]
		group.Elements++
		group.Counts[s.State]++
		group.State = service.AggregateState(group.Counts)
	}
	p, err := d.render(func(id string) graphlayout.Decoration {
		s := nodes[id]
		if s == nil {
			return graphlayout.Decoration{}
		}
		return graphlayout.Decoration{Link: taskURL(f.URL, s.Key()), State: string(s.State), Caption: getStateGlyph(string(s.State)) + describeSummary(rc, s)}
	})
	if err != nil {
		return err
	}
	alerts, err := loadRunAlerts(rc, f)
	if err != nil {
		return err
	}
	return rc.render("run_graph", struct {
		*runPageData
		runAlerts
		Diagram diagram
		Counts  []stateCount
	}{f, alerts, p, countTasks(summaries)})
}

// getStateGlyph returns the text that replaces the icon of state in a diagram.
func getStateGlyph(state string) string {
	switch engine.State(state) {
	case engine.Success:
		return "✓ "
	case engine.Failed:
		return "✕ "
	case engine.Running:
		return "● "
	case engine.UpForRetry:
		return "↻ "
	default:
		return ""
	}
}
