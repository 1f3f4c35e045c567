package store

import (
	"context"
	"time"
)

// ListPausedDags returns those of dagIDs that are paused, in order.
func (q Queries) ListPausedDags(ctx context.Context, dagIDs []string) ([]string, error) {
	if len(dagIDs) == 0 {
		return nil, nil
	}
	var c whereBuilder
	c.addIf(true, "paused")
	c.addIn("dag_id", dagIDs)
	return q.queryAll(ctx, singleColumn[string], `SELECT dag_id FROM dags`+c.buildClause()+` ORDER BY dag_id`, c.args...)
}

// ListOuterPartitions returns the first and the last partition with a period that the asset uri has, with only Start
// set. The result is empty if it has none.
func (q Queries) ListOuterPartitions(ctx context.Context, uri string) (records []AssetPartition, _ error) {
	const selection = `SELECT partition_start FROM asset_partitions WHERE uri = ? AND partition_start > ?`
	for _, order := range []string{` ORDER BY partition_start LIMIT 1`, ` ORDER BY partition_start DESC LIMIT 1`} {
		rows, err := q.queryAll(ctx, func(p *AssetPartition) []any { return []any{unixMicros{&p.Start}} },
			selection+order, uri, encodeStart(time.Time{}))
		if err != nil {
			return nil, err
		}
		records = append(records, rows...)
	}
	return records, nil
}
