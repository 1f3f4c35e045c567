package dbt_test

import (
	"fmt"
	"slices"
	"testing"

	"dagc/stdlib/dbt"
	"dagc/stdlib/value"
)

type record = map[string]value.Value

// buildManifest returns a manifest with a node for each pair of bytes in shape: its kind, and a bit set of the models
// among the first eight that are its parents. parentIDs has an entry for each node.
func buildManifest(shape []byte) (manifest record, parentIDs map[string][]string) {
	nodes := record{}
	parentIDs = map[string][]string{}
	var modelIDs []string
	for pair := range slices.Chunk(shape[:min(len(shape), 40)&^1], 2) {
		name := fmt.Sprint("n", len(nodes))
		resourceType := []string{"model", "model", "test"}[pair[0]%3]
		id := resourceType + ".shop." + name
		var parents []value.Value
		for i, modelID := range modelIDs {
			if pair[1]>>i&1 == 1 {
				parents = append(parents, modelID)
				parentIDs[id] = append(parentIDs[id], modelID)
			}
		}
		nodes[id] = record{
			"name": name, "resource_type": resourceType, "package_name": "shop", "fqn": []value.Value{"shop", name},
			"tags": []value.Value{fmt.Sprint("t", pair[0]%4)}, "original_file_path": "models/" + name + ".sql",
			"config":     record{"materialized": []string{"table", "ephemeral", "test"}[pair[0]%3]},
			"depends_on": record{"nodes": parents},
		}
		if resourceType == "model" {
			modelIDs = append(modelIDs, id)
		}
	}
	return record{"metadata": record{"dbt_schema_version": "/manifest/v12.json"}, "nodes": nodes}, parentIDs
}

// findReachable returns the keys to which edges lead from start, directly or not.
func findReachable(edges map[string][]string, start string) (reachable []string) {
	for pending := slices.Clone(edges[start]); len(pending) > 0; pending = pending[1:] {
		if !slices.Contains(reachable, pending[0]) {
			reachable = append(reachable, pending[0])
			pending = append(pending, edges[pending[0]]...)
		}
	}
	return reachable
}

// FuzzPlanTasks checks that a task waits for exactly the tasks that build its ancestors and, if it builds a model, for
// the tests whose parents are all among those ancestors. A test's task may wait for other tests, but not for itself.
func FuzzPlanTasks(f *testing.F) {
	shape := []byte{0, 0, 2, 1, 1, 1, 3, 0, 2, 5, 0, 6, 0, 8, 5, 16}
	for _, selector := range []string{"*", "n0+", "1+n6 tag:t3,n*", "path:models/n[0-5].sql"} {
		f.Add(shape, selector, "n3")
	}
	f.Fuzz(func(t *testing.T, shape []byte, include, exclude string) {
		manifest, parentIDs := buildManifest(shape)
		tasks, err := new(dbt.ManifestCache).PlanTasks(manifest, []string{include}, []string{exclude}, func(_, _, _ int) error { return nil })
		if err != nil {
			return
		}
		upstream := map[string][]string{}
		for _, task := range tasks {
			upstream[task.ID] = task.Upstream
		}
		for _, task := range tasks {
			ancestors := findReachable(parentIDs, task.NodeIDs[0])
			awaited := findReachable(upstream, task.ID)
			for _, other := range tasks {
				required := other.NodeIDs
				if other.Command == "test" {
					required = parentIDs[other.NodeIDs[0]]
				}
				isMissing := func(id string) bool { return !slices.Contains(ancestors, id) }
				expected := other != task && len(required) > 0 && !slices.ContainsFunc(required, isMissing)
				isOptional := expected && task.Command == "test" && other.Command == "test"
				if actual := slices.Contains(awaited, other.ID); actual != expected && !isOptional {
					t.Fatalf("%s waits for %s: actual %t, expected %t, with the parents %v", task.ID, other.ID, actual, expected, parentIDs)
				}
			}
		}
	})
}
