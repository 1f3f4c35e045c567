package store

import (
	"context"
	"encoding/json"

	"dagc/runtime/engine"
)

// GetTryPayload returns the stored output of try number try of the task instance key, or ErrNotFound.
func (q Queries) GetTryPayload(ctx context.Context, run int64, key engine.Key, try int) (*Payload, error) {
	return q.queryOne(ctx, (*Payload).fields,
		`SELECT output, sealed_output FROM tries WHERE run = ? AND task = ? AND map_index = ? AND hook = '' AND try = ?`,
		run, key.Task, key.Index, try)
}

// GetTryOutputs returns, by map index, the masked outputs of try number try of the instances from first to lastIndex.
func (q Queries) GetTryOutputs(ctx context.Context, run int64, first engine.Key, lastIndex, try int) (map[int]json.RawMessage, error) {
	rows, err := q.queryAll(ctx, func(o *Output) []any { return []any{&o.Index, jsonText{&o.Masked}} },
		`SELECT map_index, output FROM tries WHERE run = ? AND task = ? AND map_index BETWEEN ? AND ? AND hook = ? AND try = ?`,
		run, first.Task, first.Index, lastIndex, first.Hook, try)
	outputs := make(map[int]json.RawMessage, len(rows))
	for _, row := range rows {
		outputs[row.Index] = row.Masked
	}
	return outputs, err
}
