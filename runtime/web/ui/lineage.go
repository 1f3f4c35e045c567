package ui

import (
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"

	"dagc/runtime/graphlayout"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

const (
	// maxLineageLinks limits the upstream links of one diagram, its downstream links, and its other inputs.
	maxLineageLinks = 150
	// assetNodePrefix precedes the URI in the ID of an asset's node, so that it cannot collide with a dag ID.
	assetNodePrefix = " "
	maxListedCycles = 3
)

// lineageDiagram is a diagram of dags and assets.
type lineageDiagram struct {
	diagram
	// Cycles contains up to maxListedCycles cycles. The last link of each repeats its first.
	Cycles [][]navLink
}

// renderLineage renders assets with their nearest upstream and downstream dags and assets, and those dags' other
// inputs.
func renderLineage(rc *requestContext, assets []service.Asset) (rendered lineageDiagram, _ error) {
	var uris []string
	parents := map[string][]string{}
	for _, asset := range assets {
		uris = append(uris, asset.URI)
		parents[assetNodePrefix+asset.URI] = nil
	}
	lineage, err := rc.svc.Assets().DescribeLineage(rc.ctx, uris, maxLineageLinks)
	if err != nil {
		return rendered, err
	}
	for _, link := range lineage.Links {
		from, to := link.DagID, assetNodePrefix+link.URI
		if link.Task == "" {
			from, to = to, from
		}
		parents[to] = append(parents[to], from)
	}
	dag, cycles := buildLineageDag(parents)
	graph, err := ir.NewGraph(dag)
	if err != nil {
		return rendered, err
	}
	layout := graphlayout.New(graph, graphlayout.Options{})
	for _, cycle := range cycles {
		layout.AddBackEdge(cycle[len(cycle)-1], cycle[0])
	}
	for _, cycle := range cycles[:min(len(cycles), maxListedCycles)] {
		var links []navLink
		for _, id := range slices.Concat(cycle, cycle[:1]) {
			links = append(links, navLink{Label: strings.TrimPrefix(id, assetNodePrefix), URL: buildNodeURL(id)})
		}
		rendered.Cycles = append(rendered.Cycles, links)
	}
	var svg strings.Builder
	err = layout.WriteSVG(&svg, graphlayout.SVGOptions{Decorate: func(id string) graphlayout.Decoration {
		return decorateLineageNode(&lineage, id, rc.r.PathValue("asset"))
	}})
	rendered.SVG = template.HTML(svg.String())
	rendered.Name = fmt.Sprintf("lineage-%.0fx%.0f", layout.Width, layout.Height)
	rendered.Partial = !lineage.IsComplete
	return rendered, err
}

func buildNodeURL(id string) string {
	if uri, isAsset := strings.CutPrefix(id, assetNodePrefix); isAsset {
		return assetURL(uri)
	}
	return dagURL(id)
}

// decorateLineageNode decorates the node id, on the page of the asset currentURI.
func decorateLineageNode(lineage *service.Lineage, id, currentURI string) graphlayout.Decoration {
	decoration := graphlayout.Decoration{Link: buildNodeURL(id), Caption: "dag"}
	uri, isAsset := strings.CutPrefix(id, assetNodePrefix)
	if isAsset {
		decoration.Caption = "asset"
	}
	if isAsset && uri == currentURI {
		decoration.Caption = "this asset"
		decoration.State = "current"
	}
	switch {
	case isAsset && slices.Contains(lineage.LateAssets, uri):
		decoration.Caption += " · late"
		decoration.State = "late"
	case !isAsset && slices.Contains(lineage.PausedDags, id):
		decoration.Caption += " · paused"
		decoration.State = "paused"
	}
	return decoration
}

// buildLineageDag builds a dag for layout from parents, which maps each node to its parent nodes. Each of cycles is a
// path in dag; the edge from its last node to its first is omitted from dag.
func buildLineageDag(parents map[string][]string) (dag *ir.Dag, cycles [][]string) {
	tasks := map[string]*ir.Task{}
	// descendants is the stack of the search: each node is a parent of the one before it.
	var descendants []string
	var addNode func(id string)
	addNode = func(id string) {
		if tasks[id] != nil {
			return
		}
		task := &ir.Task{ID: id, TriggerRule: ir.AllSuccess}
		tasks[id] = task
		if strings.HasPrefix(id, assetNodePrefix) {
			task.Role = ir.RoleSensor // Sensors are rendered with a round shape.
		}
		descendants = append(descendants, id)
		for _, parent := range slices.Compact(slices.Sorted(slices.Values(parents[id]))) {
			if index := slices.Index(descendants, parent); index >= 0 {
				cycle := slices.Clone(descendants[index:])
				slices.Reverse(cycle)
				cycles = append(cycles, cycle)
				continue
			}
			addNode(parent)
			task.Upstream = append(task.Upstream, parent)
		}
		descendants = descendants[:len(descendants)-1]
	}
	for _, id := range slices.Sorted(maps.Keys(parents)) {
		addNode(id)
	}
	dag = &ir.Dag{ID: "Lineage"}
	for _, id := range slices.Sorted(maps.Keys(tasks)) {
		dag.Tasks = append(dag.Tasks, tasks[id])
	}
	return dag, cycles
}
