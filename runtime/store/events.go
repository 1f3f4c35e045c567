package store

import (
	"context"
	"fmt"
	"time"
)

// Event is an update of an asset.
type Event struct {
	ID      int64     `json:"id"`
	AssetID int64     `json:"asset_id"`
	URI     string    `json:"uri"`
	At      time.Time `json:"at"`
	// These fields identify the producing task. For an external event they are empty, and PostedBy is set.
	DagID    string `json:"dag_id,omitempty"`
	RunID    string `json:"run_id,omitempty"`
	Task     string `json:"task_id,omitempty"`
	MapIndex int    `json:"map_index"`
	PostedBy string `json:"posted_by,omitempty"`
	// Partition is the name of the partition that it updates, or empty.
	Partition string `json:"partition,omitempty"`
	// LogicalDate is the start of that partition, or else the logical date of the producing run, or zero.
	LogicalDate time.Time `json:"logical_date,omitzero"`
	// Output is the task's output, or what was posted.
	Output Payload `json:"-"`
}

// AddEvent records e and sets its ID. It returns the dags for which the event is now pending.
func (tx *Tx) AddEvent(ctx context.Context, e *Event) (consumers []string, err error) {
	// A try may update an asset that no dag declares.
	_, err = tx.exec(`INSERT INTO assets (uri, created_at) SELECT CAST(? AS TEXT), CAST(? AS BIGINT)
		WHERE NOT EXISTS (SELECT 1 FROM assets WHERE uri = ?)`, e.URI, unixMicros{&e.At}, e.URI)
	if err != nil {
		return nil, err
	}
	id, err := tx.queryOne(ctx, singleColumn[int64], `INSERT INTO asset_events (uri, created_at, dag_id, run_id, task, map_index, posted_by, output, sealed_output,
		partition_name, logical_date) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id`,
		e.URI, unixMicros{&e.At}, e.DagID, e.RunID, e.Task, e.MapIndex, e.PostedBy, jsonText{&e.Output.Masked}, toNullableBlob(e.Output.Sealed),
		e.Partition, unixMicros{&e.LogicalDate})
	if err != nil {
		return nil, err
	}
	e.ID = *id
	_, err = tx.exec(`INSERT INTO deliveries (event, dag_id, uri)
		SELECT CAST(? AS BIGINT), dag_id, uri FROM asset_links WHERE uri = ? AND task = ''`, e.ID, e.URI)
	if err != nil {
		return nil, err
	}
	return tx.queryAll(ctx, singleColumn[string], `SELECT dag_id FROM deliveries WHERE event = ? ORDER BY dag_id`, e.ID)
}

// ListUpdatedAssets returns the URIs that have an event waiting for a dag, in order.
func (q Queries) ListUpdatedAssets(ctx context.Context, dag string) ([]string, error) {
	return q.queryAll(ctx, singleColumn[string], `SELECT DISTINCT uri FROM deliveries WHERE run IS NULL AND dag_id = ? ORDER BY uri`, dag)
}

// ConsumeEvents assigns to r every event that is pending for its dag.
func (tx *Tx) ConsumeEvents(r *Run) error {
	return tx.execExpectingRow("event", `UPDATE deliveries SET run = ? WHERE run IS NULL AND dag_id = ?`, r.ID, r.DagID)
}

// EventFilter selects events. A zero field matches all.
type EventFilter struct {
	ID, AssetID int64
	URI         string
	Partition   string
	// DagID, RunID and Task match the producer.
	DagID, RunID, Task string
	// ConsumedBy matches the events that started the run with this Run.ID.
	ConsumedBy int64
	// WaitingFor matches the events that no run of this dag has consumed yet.
	WaitingFor string
	At         TimeRange
	// Conditions are on uri and map_index.
	Conditions Conditions
	// Order is by id, created_at, dag_id, run_id, task or map_index.
	Order Order
	// OldestFirst reverses the default order.
	OldestFirst bool
	// OmitOutputs leaves each Output empty. MaxOutputChars, if not zero, truncates it for display.
	OmitOutputs    bool
	MaxOutputChars int
	Page
}

// ListEvents returns the events that match, the newest first.
func (q Queries) ListEvents(ctx context.Context, f EventFilter) (Listing[Event], error) {
	var c whereBuilder
	c.addIf(f.ID != 0, "id = ?", f.ID)
	c.addIf(f.AssetID != 0, "uri = (SELECT a.uri FROM assets a WHERE a.id = ?)", f.AssetID)
	c.addIf(f.URI != "", "uri = ?", f.URI)
	c.addIf(f.Partition != "", "partition_name = ?", f.Partition)
	c.addIf(f.DagID != "", "dag_id = ?", f.DagID)
	c.addIf(f.RunID != "", "run_id = ?", f.RunID)
	c.addIf(f.Task != "", "task = ?", f.Task)
	c.addIf(f.ConsumedBy != 0, `id IN (SELECT event FROM deliveries WHERE run = ?
		UNION ALL SELECT event FROM run_inputs WHERE run = ?)`, f.ConsumedBy, f.ConsumedBy)
	c.addIf(f.WaitingFor != "", "id IN (SELECT event FROM deliveries d WHERE run IS NULL AND d.dag_id = ?)", f.WaitingFor)
	c.addTimeRange("created_at", f.At)
	c.addConditions(f.Conditions, fieldSet{"uri": "uri", "map_index": "map_index"})
	defaultOrder := "id DESC"
	if f.OldestFirst {
		defaultOrder = "id"
	}
	order, err := f.Order.buildOrderClause(defaultOrder, "id", "created_at", "dag_id", "run_id", "task", "map_index")
	if err != nil {
		return Listing[Event]{}, err
	}
	outputColumns := "output, sealed_output"
	if f.OmitOutputs {
		outputColumns = "NULL, NULL"
	} else if f.MaxOutputChars > 0 {
		outputColumns = fmt.Sprintf("substr(output, 1, %d), NULL", f.MaxOutputChars)
	}
	return q.queryListing(ctx, func(e *Event) []any {
		return append([]any{
			&e.ID, &e.AssetID, &e.URI, unixMicros{&e.At}, &e.DagID, &e.RunID, &e.Task, &e.MapIndex, &e.PostedBy,
			&e.Partition, unixMicros{&e.LogicalDate},
		}, e.Output.fields()...)
	}, `id, COALESCE((SELECT a.id FROM assets a WHERE a.uri = asset_events.uri), 0), uri, created_at, dag_id, run_id, task, map_index,
		posted_by, partition_name, logical_date, `+outputColumns, "asset_events", c, order, f.Page)
}

// ListEventRuns returns the runs that consumed event.
func (q Queries) ListEventRuns(ctx context.Context, event int64) ([]Run, error) {
	return q.queryAll(ctx, (*Run).fields, `SELECT `+runColumns+` FROM runs WHERE id IN (SELECT run FROM deliveries WHERE event = ?
		UNION ALL SELECT run FROM run_inputs WHERE event = ?) ORDER BY id`, event, event)
}
