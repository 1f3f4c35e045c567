package service

import (
	"context"
	"encoding/json"
	"iter"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

// outputBatchBytes is the size of the outputs that StreamOutputs reads with one query, unless a single output is larger.
const outputBatchBytes = 1 << 20

// StreamOutputs yields each of tasks, which Tasks returned for run, with its Output. Only one batch of outputs is
// in memory at a time, and no query stays open while the caller handles a task.
func (q InstanceQueries) StreamOutputs(ctx context.Context, run *Run, tasks []Task) iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		for remaining := tasks; len(remaining) > 0; {
			batch := takeOutputBatch(remaining)
			remaining = remaining[len(batch):]
			outputs, err := q.readOutputBatch(ctx, run, batch)
			if err != nil {
				yield(Task{}, err)
				return
			}
			for _, task := range batch {
				task.Output = outputs[task.MapIndex]
				if !yield(task, nil) {
					return
				}
			}
		}
	}
}

// takeOutputBatch returns the longest prefix of tasks that one query can read: consecutive elements of one
// task that have an output from the same try number. It has at least one task.
func takeOutputBatch(tasks []Task) []Task {
	first := &tasks[0]
	batchBytes := first.outputBytes
	for i := 1; i < len(tasks); i++ {
		task := &tasks[i]
		batchBytes += task.outputBytes
		isNextElement := task.Key() == engine.Key{Task: first.ID, Index: first.MapIndex + i, Hook: first.Hook}
		if !isNextElement || task.Tries != first.Tries || min(first.outputBytes, task.outputBytes) == 0 || batchBytes > outputBatchBytes {
			return tasks[:i]
		}
	}
	return tasks
}

func (q InstanceQueries) readOutputBatch(ctx context.Context, run *Run, batch []Task) (map[int]json.RawMessage, error) {
	first := &batch[0]
	if first.outputBytes == 0 {
		return nil, nil
	}
	return q.svc.store.GetTryOutputs(ctx, run.Record.ID, first.Key(), batch[len(batch)-1].MapIndex, first.Tries)
}

// GetTryOutput returns the masked output of one try of a task, or nil if it has none.
func (q InstanceQueries) GetTryOutput(ctx context.Context, run *Run, key engine.Key, try int) (json.RawMessage, error) {
	outputs, err := q.svc.store.GetTryOutputs(ctx, run.Record.ID, key, key.Index, try)
	return outputs[key.Index], err
}

// GetEventOutput returns the Extra of the event with an id, for a list that was read with OmitOutputs.
func (q AssetQueries) GetEventOutput(ctx context.Context, id int64) (json.RawMessage, error) {
	events, err := q.svc.store.ListEvents(ctx, store.EventFilter{ID: id})
	if len(events.Items) == 0 {
		return nil, err
	}
	return events.Items[0].Output.Masked, err
}
