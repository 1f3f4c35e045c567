package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"time"
)

type jsonObject = map[string]any

// dbtNodeFields and dbtConfigFields contain fields of a node in a manifest that dagc parses but does not use.
const (
	dbtNodeFields = `{"database": "analytics", "schema": "marts", "description": "", "meta": {}, "group": null,
		"docs": {"show": true, "node_color": null}, "build_path": null, "unrendered_config": {}, "created_at": 1767225600.5,
		"language": "sql", "sources": [], "metrics": [], "functions": [], "compiled_path": null, "doc_blocks": [],
		"contract": {"enforced": false, "alias_types": true, "checksum": null}}`
	dbtConfigFields = `{"enabled": true, "alias": null, "schema": null, "database": null, "tags": [], "meta": {},
		"group": null, "severity": "ERROR", "store_failures": null, "store_failures_as": null, "where": null, "limit": null,
		"fail_calc": "count(*)", "warn_if": "!= 0", "error_if": "!= 0", "materialized": "table"}`
)

// generateDbtManifest returns a manifest in which each model has 8 documented columns, 2 parents, and 2 or 3 tests.
func generateDbtManifest(modelCount int) (string, error) {
	var commonFields jsonObject
	if err := json.Unmarshal([]byte(dbtNodeFields), &commonFields); err != nil {
		return "", err
	}
	nodes := jsonObject{}
	parentMap := map[string][]string{}
	childMap := map[string][]string{}
	addNode := func(resourceType, name, code string, parents ...string) jsonObject {
		id := resourceType + ".shop." + name
		node := jsonObject{
			"unique_id": id, "name": name, "alias": name, "resource_type": resourceType, "package_name": "shop",
			"fqn": []string{"shop", "marts", name}, "path": "marts/" + name + ".sql", "tags": []string{"daily"},
			"original_file_path": "models/marts/" + name + ".sql", "patch_path": "shop://models/marts/schema.yml",
			"checksum": jsonObject{"name": "sha256", "checksum": fmt.Sprintf("%x", sha256.Sum256([]byte(id)))},
			"config":   json.RawMessage(dbtConfigFields), "raw_code": code, "depends_on": jsonObject{"nodes": parents},
		}
		var references []jsonObject
		for _, parent := range parents {
			references = append(references, jsonObject{"name": parent, "package": nil, "version": nil})
			childMap[parent] = append(childMap[parent], id)
		}
		node["refs"] = references
		maps.Copy(node, commonFields)
		nodes[id] = node
		parentMap[id] = parents
		return node
	}
	columns := jsonObject{}
	for i := range 8 {
		name := fmt.Sprint("column_", i)
		columns[name] = jsonObject{
			"name": name, "description": strings.Repeat("Describes the column. ", 3), "meta": jsonObject{}, "data_type": nil,
			"constraints": []any{}, "quote": nil, "tags": []any{}, "granularity": nil, "doc_blocks": []any{},
		}
	}
	for i := range modelCount {
		name := fmt.Sprint("model_", i)
		var parents []string
		if i >= 100 {
			parents = []string{fmt.Sprint("model.shop.model_", i-100), fmt.Sprint("model.shop.model_", i*7919%100003%(i-50))}
		}
		addNode("model", name, strings.Repeat("select id, sum(amount) as total from orders\n", 30), parents...)["columns"] = columns
		addTest := func(kind string, parents ...string) {
			addNode("test", kind+"_"+name+"_id", "{{ test_"+kind+"(**_dbt_generic_test_kwargs) }}", parents...)["test_metadata"] =
				jsonObject{"name": kind, "namespace": nil, "kwargs": jsonObject{"column_name": "id", "model": name}}
		}
		addTest("not_null", "model.shop."+name)
		addTest("unique", "model.shop."+name)
		if len(parents) > 0 && i%4 == 0 {
			addTest("relationships", "model.shop."+name, fmt.Sprint("model.shop.model_", i-1))
		}
	}
	data, err := json.Marshal(jsonObject{
		"metadata": jsonObject{"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "project_name": "shop"},
		"nodes":    nodes, "parent_map": parentMap, "child_map": childMap,
	})
	return string(data), err
}

func benchmarkCheckDbt(b *bench) error {
	const modelCount = 2000
	manifest, err := generateDbtManifest(modelCount)
	if err != nil {
		return err
	}
	dagc := b.newDagcSubject(modelCount, map[string]string{
		"manifest.json": manifest,
		"bench.dag":     "import \"std/dbt\"\ndag bench { dbt.project(manifest = read(\"manifest.json\")) }\n",
	}, "check", "bench.dag")
	dagc.name = fmt.Sprintf("dagc, %d MB", len(manifest)/1_000_000)
	if err := b.measureSubjects("model", dagc); err != nil {
		return err
	}
	b.checkMaxRatio(1, "1 s of CPU time", dagc.cpu, time.Second)
	return nil
}
