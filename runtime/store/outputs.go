package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/errcode"
)

// Output is the output of one try of an instance.
type Output struct {
	Index, Try int
	Payload
}

// ListOutputs returns the outputs of a task's successful instances, by index.
func (q Queries) ListOutputs(ctx context.Context, run int64, task string) ([]Output, error) {
	return q.queryAll(ctx, func(o *Output) []any { return append([]any{&o.Index, &o.Try}, o.fields()...) },
		`SELECT i.map_index, i.try, t.output, t.sealed_output FROM instances i JOIN`+latestTry+`
		WHERE i.run = ? AND i.task = ? AND i.hook = '' AND i.state = 'success' ORDER BY i.map_index`, run, task)
}

// PutExpansion records the lists that a task or group is mapped over.
func (tx *Tx) PutExpansion(run int64, mapped string, axes Payload) error {
	_, err := tx.exec(`INSERT INTO expansions (run, mapped, axes, sealed_axes) VALUES (?, ?, ?, ?)
		ON CONFLICT (run, mapped) DO UPDATE SET axes = excluded.axes, sealed_axes = excluded.sealed_axes`,
		run, mapped, jsonText{&axes.Masked}, toNullableBlob(axes.Sealed))
	return err
}

// GetExpansion returns what PutExpansion recorded, or ErrNotFound.
func (q Queries) GetExpansion(ctx context.Context, run int64, mapped string) (*Payload, error) {
	return q.queryOne(ctx, (*Payload).fields, `SELECT axes, sealed_axes FROM expansions WHERE run = ? AND mapped = ?`, run, mapped)
}

// SetWatermark records an instance's output for GetPreviousOutput in later runs, keyed by element if the
// task is mapped. A nil output deletes the instance's watermark, regardless of element.
func (tx *Tx) SetWatermark(r *Run, key engine.Key, element string, output *Payload) error {
	args := []any{r.DagID, r.Origin, key.Task, key.Index, r.LogicalDate.UnixMicro(), r.ID}
	_, err := tx.exec(`DELETE FROM watermarks
		WHERE dag_id = ? AND origin = ? AND task = ? AND map_index = ? AND logical_date = ? AND run = ?`, args...)
	if err != nil || output == nil {
		return err
	}
	_, err = tx.exec(`INSERT INTO watermarks (dag_id, origin, task, map_index, logical_date, run, element, output, sealed_output)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`, append(args, element, jsonText{&output.Masked}, toNullableBlob(output.Sealed))...)
	return err
}

// watermark is a candidate for a run's previous_output.
type watermark struct {
	output      Payload
	logicalDate time.Time
	// removed marks a tombstone, which has no output. Its logicalDate is zero if it is unknown.
	removed bool
}

func (w *watermark) fields() []any {
	return append(w.output.fields(), unixMicros{&w.logicalDate}, &w.removed)
}

// GetPreviousOutput returns a task's output for an element, in the run of the same
// dag and origin that has the latest logical date before r's and in which it
// succeeded. Without one the payload is empty. If retention has removed it, that is an error.
func (q Queries) GetPreviousOutput(ctx context.Context, r *Run, task, element string) (Payload, error) {
	args := []any{r.DagID, r.Origin, task, r.LogicalDate.UnixMicro()}
	previous, err := q.queryOne(ctx, (*watermark).fields, `SELECT output, sealed_output, logical_date, removed FROM watermarks
		WHERE dag_id = ? AND origin = ? AND task = ? AND logical_date < ? AND element = ?
		ORDER BY logical_date DESC, run DESC LIMIT 1`, append(args, element)...)
	if errors.Is(err, errcode.ErrNotFound) && element == "" {
		// The task may have run before it began to read previous_output.
		previous, err = q.queryOne(ctx, (*watermark).fields, `SELECT t.output, t.sealed_output, r.logical_date, FALSE
			FROM runs r JOIN instances i ON i.run = r.id JOIN`+latestTry+`
			WHERE r.dag_id = ? AND r.origin = ? AND i.task = ? AND i.map_index = -1 AND r.logical_date < ?
				AND i.hook = '' AND i.state = 'success' AND t.state = 'success'
			ORDER BY r.logical_date DESC, r.id DESC LIMIT 1`, args...)
	}
	if errors.Is(err, errcode.ErrNotFound) {
		return Payload{}, nil
	} else if err != nil {
		return Payload{}, err
	}
	if previous.removed && previous.logicalDate.IsZero() {
		return Payload{}, errors.New("the earliest runs were removed with their outputs by `db clean` or --retention of dagc 0.1, " +
			"which did not record their dates; to rebuild them, delete the dag's history with `dagc dags delete` " +
			"and run every date again from the first")
	}
	if previous.removed {
		return Payload{}, fmt.Errorf("the previous run, for %s, was removed with its output by `db clean` or --retention; "+
			"to rebuild it, run every date again from the first", previous.logicalDate.Format(time.RFC3339))
	}
	return previous.output, nil
}
