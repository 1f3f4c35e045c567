package lsp

import (
	"strings"

	"go.lsp.dev/protocol"

	"dagc/lang/diag"
)

// dagGraph is one dag in the response to `dagc/graph`.
type dagGraph struct {
	ID  string `json:"id"`
	SVG string `json:"svg"`
	// Tasks maps each task id to the location of its name.
	Tasks map[string]protocol.Location `json:"tasks"`
}

// renderGraphs renders the dags of a document's current, possibly unsaved, text.
func (s *server) renderGraphs(p *protocol.TextDocumentPositionParams) ([]dagGraph, error) {
	cur, err := s.resolveCursor(*p)
	if err != nil {
		return nil, err
	}
	for _, d := range cur.unit.Diagnostics {
		if d.Severity == diag.Error {
			return nil, newRequestError("%s: %s", formatLocation(d.Span), d.Message)
		}
	}
	list := []dagGraph{}
	for _, d := range cur.unit.Dags {
		var svg strings.Builder
		if err := s.Draw(&svg, d.Dag); err != nil {
			return nil, err
		}
		g := dagGraph{ID: d.ID, SVG: svg.String(), Tasks: map[string]protocol.Location{}}
		for i, task := range d.Tasks {
			if name := d.SourceInfos[i].Name; !isEmbedded(name) {
				g.Tasks[task.ID] = s.toLocation(name)
			}
		}
		list = append(list, g)
	}
	return list, nil
}
