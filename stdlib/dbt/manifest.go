// Package dbt turns a dbt manifest and a selection into the tasks that build it.
//
// It selects the nodes that `dbt ls` lists, and orders them as `dbt build` does. It is pure, and its result is
// deterministic.
package dbt

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"

	"dagc/stdlib/value"
)

type record = map[string]value.Value

// node is a resource of a manifest.
type node struct {
	uniqueID, resourceType, packageName string
	// name has the version of a versioned model, and the source of a source table.
	name        string
	fqn, tags   []string
	paths       []string
	isVersioned bool
	// dottedFQN is fqn, joined with dots.
	dottedFQN string
	// index is the position in manifest.nodes.
	index int
	// isBuildable is set for a resource that becomes a task, and isEmpty for one that dbt skips for lack of code.
	isBuildable, isEmpty bool
	parentIDs            []string
	parents, children    []*node
}

func (n *node) isTest() bool { return n.resourceType == "test" || n.resourceType == "unit_test" }

// manifest is the graph of a project's enabled resources. It is immutable.
type manifest struct {
	projectName string
	// nodes is in topological order.
	nodes []*node
	// nameCounts counts the nodes with each name, among those that a task can be named after.
	nameCounts map[string]int
	// resources contains the nodes other than tests, in reverse topological order.
	resources []*node
	// loadDescendants returns the cached result of findDescendants, whose size is quadratic.
	loadDescendants func() []big.Int
}

var manifestSections = []string{
	"sources", "nodes", "functions", "unit_tests", "exposures", "metrics", "semantic_models", "saved_queries",
}

func getField[T any](fields record, key string) T {
	v, _ := fields[key].(T)
	return v
}

func getStrings(fields record, key string) (texts []string) {
	for _, element := range getField[[]value.Value](fields, key) {
		if text, isString := element.(string); isString {
			texts = append(texts, text)
		}
	}
	return texts
}

func parseManifest(data record) (*manifest, error) {
	metadata := getField[record](data, "metadata")
	if !strings.Contains(getField[string](metadata, "dbt_schema_version"), "/manifest/") {
		return nil, errors.New("`manifest` is not a dbt manifest; pass the target/manifest.json that `dbt parse` writes")
	}
	var nodes []*node
	nodeByID := map[string]*node{}
	for _, section := range manifestSections {
		entries := getField[record](data, section)
		for _, id := range value.Keys(entries) {
			fields := getField[record](entries, id)
			if getField[record](fields, "config")["enabled"] == false {
				continue
			}
			n := parseNode(id, fields)
			if len(n.fqn) < 2 {
				return nil, fmt.Errorf("the node %q of `manifest` has no valid fqn", id)
			}
			nodeByID[id] = n
			nodes = append(nodes, n)
		}
	}
	for _, n := range nodes {
		for _, id := range n.parentIDs {
			parent := nodeByID[id]
			if parent == nil {
				return nil, fmt.Errorf("the node %q depends on %q, which is not in `manifest`", n.uniqueID, id)
			}
			n.parents = append(n.parents, parent)
			parent.children = append(parent.children, n)
		}
	}
	sorted, err := sortTopologically(nodes)
	if err != nil {
		return nil, err
	}
	m := &manifest{projectName: getField[string](metadata, "project_name"), nodes: sorted, nameCounts: map[string]int{}}
	for i, n := range sorted {
		n.index = i
		if n.isBuildable || n.isTest() || n.resourceType == "model" || n.resourceType == "source" {
			m.nameCounts[n.name]++
		}
	}
	m.resources = slices.DeleteFunc(slices.Clone(sorted), (*node).isTest)
	slices.Reverse(m.resources)
	m.loadDescendants = sync.OnceValue(m.findDescendants)
	return m, nil
}

// findDescendants returns the descendants of each of m.nodes, as a bit set of indexes in m.resources. The highest bit
// of a set is its first resource in topological order.
func (m *manifest) findDescendants() []big.Int {
	descendants := make([]big.Int, len(m.nodes))
	for i, n := range m.resources {
		for _, parent := range n.parents {
			set := &descendants[parent.index]
			set.SetBit(set, i, 1)
			set.Or(set, &descendants[n.index])
		}
	}
	return descendants
}

func parseNode(id string, fields record) *node {
	n := &node{
		uniqueID:     id,
		resourceType: getField[string](fields, "resource_type"),
		packageName:  getField[string](fields, "package_name"),
		name:         getField[string](fields, "name"),
		fqn:          getStrings(fields, "fqn"),
		tags:         getStrings(fields, "tags"),
		parentIDs:    sortUnique(getStrings(getField[record](fields, "depends_on"), "nodes")),
	}
	n.dottedFQN = strings.Join(n.fqn, ".")
	_, patchPath, _ := strings.Cut(getField[string](fields, "patch_path"), "://")
	for _, path := range []string{getField[string](fields, "original_file_path"), patchPath} {
		n.paths = append(n.paths, strings.ReplaceAll(path, `\`, "/"))
	}
	code, hasCode := fields["raw_code"].(string)
	n.isEmpty = hasCode && n.resourceType != "seed" && strings.TrimSpace(code) == ""
	switch n.resourceType {
	case "model", "seed", "snapshot", "function":
		n.isBuildable = getField[record](fields, "config")["materialized"] != "ephemeral"
	case "source":
		n.name = getField[string](fields, "source_name") + "." + n.name
	case "unit_test":
		n.tags = getStrings(getField[record](fields, "config"), "tags")
	}
	if n.resourceType == "model" && fields["version"] != nil && len(n.fqn) > 2 {
		n.isVersioned = true
		n.name += "." + n.fqn[len(n.fqn)-1]
	}
	return n
}

func sortTopologically(nodes []*node) ([]*node, error) {
	var sorted []*node
	pendingCounts := make(map[*node]int, len(nodes))
	for _, n := range nodes {
		pendingCounts[n] = len(n.parents)
		if len(n.parents) == 0 {
			sorted = append(sorted, n)
		}
	}
	for i := 0; i < len(sorted); i++ {
		for _, child := range sorted[i].children {
			pendingCounts[child]--
			if pendingCounts[child] == 0 {
				sorted = append(sorted, child)
			}
		}
	}
	for _, n := range nodes {
		if pendingCounts[n] > 0 {
			return nil, fmt.Errorf("the node %q is in or downstream of a dependency cycle", n.uniqueID)
		}
	}
	return sorted, nil
}
