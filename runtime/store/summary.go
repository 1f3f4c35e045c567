package store

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/engine"
)

// The cost of each query in this file is proportional to its result, not to a task's element count, unless
// noted.

// maxIDsPerQuery keeps a query within the databases' limits on arguments.
const maxIDsPerQuery = 500

// TaskHead is the instance that represents a whole task of a run. It is Expanded if the task has elements.
type TaskHead struct {
	Run int64
	InstanceRow
}

// ListTaskHeads returns the heads that some runs have recorded of some tasks.
func (q Queries) ListTaskHeads(ctx context.Context, runs []int64, tasks []string) (heads []TaskHead, err error) {
	for taskBatch := range slices.Chunk(tasks, maxIDsPerQuery) {
		var c whereBuilder
		c.addIf(len(runs) == 0, "FALSE")
		c.addIn("i.run", runs)
		c.addIn("i.task", taskBatch)
		c.addIf(true, "i.map_index = -1 AND i.hook = ''")
		rows, err := q.queryAll(ctx, func(h *TaskHead) []any { return append(h.fields(), &h.Run) },
			`SELECT `+buildInstanceRowColumns(false)+`, i.run FROM instances i LEFT JOIN`+latestTry+c.buildClause(), c.args...)
		if err != nil {
			return nil, err
		}
		heads = append(heads, rows...)
	}
	return heads, nil
}

// CountElements counts the recorded elements of a task that are in some states. Counting successes reads every element.
func (q Queries) CountElements(ctx context.Context, run int64, task string, states []engine.State) ([]NamedCount, error) {
	const elements = "run = ? AND task = ? AND map_index >= 0 AND hook = ''"
	var c whereBuilder
	c.addIf(true, elements+" AND state <> 'success'", run, task) // For instances_by_state.
	c.addIn("state", states)
	query := `SELECT state, COUNT(*) FROM instances` + c.buildClause() + ` GROUP BY state`
	if slices.Contains(states, engine.Success) { // To group them would be to sort them.
		query += ` UNION ALL SELECT 'success', COUNT(*) FROM instances WHERE ` + elements + ` AND state = 'success' HAVING COUNT(*) > 0`
		c.args = append(c.args, run, task)
	}
	return q.queryAll(ctx, (*NamedCount).fields, query, c.args...)
}

// ListInstanceRange returns the records of a task, in any state and with their
// hooks, from one index to another. The task of a dag's hooks is "".
func (q Queries) ListInstanceRange(ctx context.Context, run int64, task string, first, last int) ([]InstanceRow, error) {
	return q.queryAll(ctx, (*InstanceRow).fields, `SELECT `+buildInstanceRowColumns(false)+` FROM instances i LEFT JOIN`+latestTry+
		` WHERE i.run = ? AND i.task = ? AND i.map_index BETWEEN ? AND ? ORDER BY i.map_index, i.hook`, run, task, first, last)
}

// GetTriesTimeRange returns when the first try of a task or its elements started, and when the last ended. It reads every try.
func (q Queries) GetTriesTimeRange(ctx context.Context, run int64, task string) (from, to time.Time, err error) {
	p, err := q.queryOne(ctx, func(p *TimeRange) []any { return []any{unixMicros{&p.From}, unixMicros{&p.To}} },
		`SELECT MIN(started_at), MAX(ended_at) FROM tries WHERE run = ? AND task = ? AND hook = ''`, run, task)
	if err != nil {
		return from, to, err
	}
	return p.From, p.To, nil
}
