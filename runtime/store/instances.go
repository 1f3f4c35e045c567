package store

import (
	"context"
	"encoding/json"
	"time"

	"dagc/runtime/engine"
)

const instanceColumns = `i.task, i.map_index, i.hook, i.state, i.try, i.started_at, i.detail`

func instanceFields(i *engine.Instance) []any {
	return []any{&i.Task, &i.Index, &i.Hook, &i.State, &i.Try, unixMicros{&i.Started}, asJSON(&i.Detail)}
}

// LoadInstances returns every record of a run, to restore it from.
func (q Queries) LoadInstances(ctx context.Context, run int64) ([]engine.Instance, error) {
	return q.queryAll(ctx, instanceFields, `SELECT `+instanceColumns+` FROM instances i WHERE run = ? ORDER BY task, map_index, hook`, run)
}

// LoadInstanceOutline returns the records of a run that engine.Outline needs: all but those of elements that simply succeeded.
func (q Queries) LoadInstanceOutline(ctx context.Context, run int64) ([]engine.Instance, error) {
	return q.queryAll(ctx, instanceFields, `SELECT `+instanceColumns+` FROM instances i
		WHERE run = ? AND (map_index < 0 OR hook <> '' OR state <> 'success' OR detail IS NOT NULL) ORDER BY task, map_index, hook`, run)
}

// Try is the record of a try that has ended.
type Try struct {
	engine.TryEnd
	Started time.Time
	// Cached is set if the result came from the cache.
	Cached bool
	Label  string
	// Rendered is an object with the task's keys as the try saw them, masked.
	Rendered json.RawMessage
	Output   Payload
}

// ListTries returns the ended tries of an instance, in ascending order.
func (q Queries) ListTries(ctx context.Context, run int64, key engine.Key) ([]Try, error) {
	return q.listTries(ctx, run, key, "output, sealed_output")
}

// ListTriesWithoutOutputs is ListTries with each Output left empty.
func (q Queries) ListTriesWithoutOutputs(ctx context.Context, run int64, key engine.Key) ([]Try, error) {
	return q.listTries(ctx, run, key, "NULL, NULL")
}

func (q Queries) listTries(ctx context.Context, run int64, key engine.Key, outputColumns string) ([]Try, error) {
	return q.queryAll(ctx, func(t *Try) []any {
		t.Key = key
		return append([]any{&t.Try, &t.Iteration, &t.State, &t.Cause, unixMicros{&t.Started}, unixMicros{&t.At}, &t.Cached, &t.Label, &t.Message, jsonText{&t.Rendered}},
			t.Output.fields()...)
	}, `SELECT try, iteration, state, cause, started_at, ended_at, cached, label, message, rendered, `+outputColumns+` FROM tries
		WHERE run = ? AND task = ? AND map_index = ? AND hook = ? ORDER BY try`, run, key.Task, key.Index, key.Hook)
}

// latestTry joins an instance i to the try t that set its state. A cleared or running instance has none.
// isInstanceOfTry is the same condition for a query that starts from t.
//
// The `+ 0` hides a constant run from the second table. PostgreSQL, whose statistics do not cover a recent run, would
// otherwise expect one row, and read all of a mapped task's rows in that table for each row of the first.
const (
	latestTry       = ` tries t ON ` + isLatestTry
	isLatestTry     = `t.run = i.run + 0 AND ` + isSameTry
	isInstanceOfTry = `i.run = t.run + 0 AND ` + isSameTry
	isSameTry       = `t.task = i.task AND t.map_index = i.map_index AND t.hook = i.hook
		AND t.try = i.try AND i.started_at IS NOT NULL`
)

// InstanceRow is an instance with what its latest try adds to it.
type InstanceRow struct {
	engine.Instance
	// Ended is zero unless that try has ended.
	Ended  time.Time
	Cached bool
	Label  string
	// Output is masked. It is read only if asked for.
	Output json.RawMessage
	// OutputBytes is the size of Output, whether or not that was read.
	OutputBytes int
}

// InstanceFilter selects instances of one run. A zero field matches all.
type InstanceFilter struct {
	Task    string
	Index   *int
	State   engine.State
	Outputs bool
	NoHooks bool
	Page
}

// ListInstances returns the instances of a run that users see, by task, index
// and hook. One that has not left the state none has no record.
func (q Queries) ListInstances(ctx context.Context, run int64, f InstanceFilter) ([]InstanceRow, error) {
	var c whereBuilder
	c.addIf(true, "i.run = ? AND i.state NOT IN (?, ?)", run, engine.Removed, engine.Expanded)
	c.addIf(f.Task != "", "i.task = ?", f.Task)
	c.addIf(f.Index != nil, "i.map_index = ?", f.Index)
	c.addIf(f.State != "", "i.state = ?", f.State)
	c.addIf(f.State != "" && f.State != engine.Success, notSuccessSQL)
	c.addIf(f.NoHooks, "i.hook = ''")
	const order = ` ORDER BY i.task, i.map_index, i.hook`
	from := `instances i LEFT JOIN` + latestTry + c.buildClause() + order + f.buildLimitClause()
	if f.Offset > 0 { // The rows before the page need no join.
		from = `(SELECT * FROM instances i` + c.buildClause() + order + f.buildLimitClause() + `) i LEFT JOIN` + latestTry + order
	}
	return q.queryAll(ctx, (*InstanceRow).fields, `SELECT `+buildInstanceRowColumns(f.Outputs)+` FROM `+from, c.args...)
}

func buildInstanceRowColumns(outputs bool) string {
	output := "NULL"
	if outputs {
		output = "CASE WHEN i.state = 'success' THEN t.output END"
	}
	return instanceColumns + `, t.ended_at, COALESCE(t.cached, FALSE), COALESCE(t.label, ''),
		COALESCE(CASE WHEN i.state = 'success' THEN octet_length(t.output) END, 0), ` + output
}

func (l *InstanceRow) fields() []any {
	return append(instanceFields(&l.Instance), unixMicros{&l.Ended}, &l.Cached, &l.Label, &l.OutputBytes, jsonText{&l.Output})
}
