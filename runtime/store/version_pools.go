package store

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
)

// versionBatchSize is the greatest number of IR documents that ListTaskPools holds in memory.
const versionBatchSize = 256

// ListTaskPools returns, by version hash, the sorted and distinct pools that the version's tasks name. A version whose
// tasks name no pool has no entry.
func (q Queries) ListTaskPools(ctx context.Context, hashes []string) (map[string][]string, error) {
	type version struct {
		hash     string
		document []byte
	}
	poolsByHash := map[string][]string{}
	for batch := range slices.Chunk(hashes, versionBatchSize) {
		versions, err := q.queryByKeys(ctx, func(v *version) []any { return []any{&v.hash, &v.document} },
			`SELECT hash, ir FROM versions WHERE ir LIKE '%"pool":%' AND hash IN `, batch)
		if err != nil {
			return nil, err
		}
		for _, v := range versions {
			pools, err := decodeTaskPools(v.document)
			if err != nil {
				return nil, fmt.Errorf("version %s: %w", v.hash, err)
			}
			if len(pools) > 0 {
				poolsByHash[v.hash] = pools
			}
		}
	}
	return poolsByHash, nil
}

// decodeTaskPools decodes only ir.Task.Pool from the JSON of an ir.Dag.
func decodeTaskPools(document []byte) (pools []string, _ error) {
	var dag struct {
		Tasks []struct {
			Pool string `json:"pool"`
		} `json:"tasks"`
	}
	if err := json.Unmarshal(document, &dag); err != nil {
		return nil, err
	}
	for _, task := range dag.Tasks {
		if index, isListed := slices.BinarySearch(pools, task.Pool); !isListed && task.Pool != "" {
			pools = slices.Insert(pools, index, task.Pool)
		}
	}
	return pools, nil
}
