package ui

import (
	"strings"

	"dagc/spec/ir"
)

// graphSearch is the result of a search for tasks in a graph.
type graphSearch struct {
	Query      string
	MatchCount int
	// matches contains the matching tasks, and enclosingGroups each group that contains one at any depth.
	matches, enclosingGroups map[string]bool
}

// searchGraph finds the tasks of graph whose ids contain the query parameter `q`.
func searchGraph(rc *requestContext, graph *ir.Graph) *graphSearch {
	search := &graphSearch{Query: getTrimmed(rc, "q"), matches: map[string]bool{}, enclosingGroups: map[string]bool{}}
	if search.Query == "" {
		return search
	}
	query := strings.ToLower(search.Query)
	for _, task := range graph.Dag.Tasks {
		if !strings.Contains(strings.ToLower(task.ID), query) {
			continue
		}
		search.MatchCount++
		search.matches[task.ID] = true
		for group := graph.Dag.Group(task.Group); group != nil; group = graph.Dag.Group(group.Parent) {
			search.enclosingGroups[group.ID] = true
		}
	}
	return search
}
