package store

import (
	"context"
	"time"

	"dagc/spec/ir"
)

// The states of a DagPartition.
const (
	PartitionWaiting = "waiting" // It has a new input, and its inputs are incomplete.
	PartitionReady   = "ready"   // It needs a run.
	PartitionStarted = "started" // Its latest run has the current inputs.
)

// AssetPartition is a partition of an asset that has had an event. It outlives retention.
type AssetPartition struct {
	Name string
	// Start is zero for a partition without a period.
	Start time.Time
	// Event is the id of its latest event, and Updated the time of that event.
	Event   int64
	Updated time.Time
}

// DagPartition is a partition of a dag that has had an input event or a run.
type DagPartition struct {
	DagID, Name string
	// Start is zero for a partition without a period.
	Start time.Time
	State string
	// Run is the Run.ID of its latest run, and InputEvent the greatest event id among that run's inputs. Either may be zero.
	Run, InputEvent int64
}

// encodeStart returns the partition_start column of start, which is part of a primary key and so is never NULL.
func encodeStart(start time.Time) int64 { return start.UnixMicro() }

func (c *whereBuilder) addStartRange(from, to time.Time) {
	c.addIf(!from.IsZero(), "partition_start >= ?", encodeStart(from))
	c.addIf(!to.IsZero(), "partition_start < ?", encodeStart(to))
}

// GetAssetPartitioning returns the partitioning of the asset uri, or nil. If dags disagree, a producer's applies.
func (q Queries) GetAssetPartitioning(ctx context.Context, uri string) (*ir.Partitioning, error) {
	rows, err := q.queryAll(ctx, func(p *ir.Partitioning) []any { return []any{asJSON(p)} },
		`SELECT l.partitioning FROM asset_links l JOIN dags d ON d.dag_id = l.dag_id
		WHERE l.uri = ? AND l.partitioning IS NOT NULL AND NOT d.stale ORDER BY l.task DESC, l.dag_id LIMIT 1`, uri)
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0], nil
}

// PutAssetPartition records event as the latest of its partition, which starts at start.
func (tx *Tx) PutAssetPartition(event *Event, start time.Time) error {
	_, err := tx.exec(`INSERT INTO asset_partitions (uri, partition_start, partition_name, event, updated_at) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (uri, partition_start, partition_name) DO UPDATE SET event = excluded.event, updated_at = excluded.updated_at`,
		event.URI, encodeStart(start), event.Partition, event.ID, unixMicros{&event.At})
	return err
}

// ListAssetPartitions returns the partitions of the asset uri that start in [from, to), in order. A zero time is no bound.
func (q Queries) ListAssetPartitions(ctx context.Context, uri string, from, to time.Time) ([]AssetPartition, error) {
	var c whereBuilder
	c.addIf(true, "uri = ?", uri)
	c.addStartRange(from, to)
	return q.queryAll(ctx, func(p *AssetPartition) []any {
		return []any{&p.Name, unixMicros{&p.Start}, &p.Event, unixMicros{&p.Updated}}
	},
		`SELECT partition_name, partition_start, event, updated_at FROM asset_partitions`+c.buildClause()+
			` ORDER BY partition_start, partition_name`, c.args...)
}

// DagPartitionFilter selects the partitions of one dag. Any other zero field matches all.
type DagPartitionFilter struct {
	DagID, Name, State string
	// From and To match the partitions that start in [From, To).
	From, To time.Time
	// Idle excludes the partitions whose latest run is not done, and those that a rebuild has yet to start.
	Idle bool
	// NewestFirst reverses the order.
	NewestFirst bool
	Page
}

func (f *DagPartitionFilter) buildWhere() (c whereBuilder) {
	c.addIf(true, "dag_id = ?", f.DagID)
	c.addIf(f.Name != "", "partition_name = ?", f.Name)
	c.addIf(f.State != "", "state = ?", f.State)
	c.addStartRange(f.From, f.To)
	c.addIf(f.Idle, "NOT EXISTS (SELECT 1 FROM runs r WHERE r.id = dag_partitions.run AND NOT r.done)")
	c.addIf(f.Idle, `NOT EXISTS (SELECT 1 FROM rebuild_steps s
		WHERE s.dag_id = dag_partitions.dag_id AND s.partition_name = dag_partitions.partition_name AND s.state = 'pending')`)
	return c
}

// ListDagPartitions returns the partitions that match, the oldest first.
func (q Queries) ListDagPartitions(ctx context.Context, f DagPartitionFilter) ([]DagPartition, error) {
	c := f.buildWhere()
	order := " ORDER BY partition_start, partition_name"
	if f.NewestFirst {
		order = " ORDER BY partition_start DESC, partition_name DESC"
	}
	return q.queryAll(ctx, func(p *DagPartition) []any {
		return []any{&p.DagID, &p.Name, unixMicros{&p.Start}, &p.State, &p.Run, &p.InputEvent}
	}, `SELECT dag_id, partition_name, partition_start, state, run, input_event FROM dag_partitions`+
		c.buildClause()+order+f.buildLimitClause(), c.args...)
}

// CountDagPartitions returns the number of partitions that match, on all pages.
func (q Queries) CountDagPartitions(ctx context.Context, f DagPartitionFilter) (int, error) {
	return q.countRows(ctx, "dag_partitions", f.buildWhere())
}

// PutDagPartition adds or replaces p.
func (tx *Tx) PutDagPartition(p DagPartition) error {
	_, err := tx.exec(`INSERT INTO dag_partitions (dag_id, partition_start, partition_name, state, run, input_event) VALUES (?, ?, ?, ?, ?, ?)
		ON CONFLICT (dag_id, partition_start, partition_name) DO UPDATE SET state = excluded.state, run = excluded.run, input_event = excluded.input_event`,
		p.DagID, encodeStart(p.Start), p.Name, p.State, p.Run, p.InputEvent)
	return err
}

// AddRunInputs records events as the inputs of run.
func (tx *Tx) AddRunInputs(run int64, events []PartitionEvent) error {
	for _, event := range events {
		if _, err := tx.exec(`INSERT INTO run_inputs (run, event) VALUES (?, ?)`, run, event.ID); err != nil {
			return err
		}
	}
	return nil
}

// PartitionEvent is the latest event of a partition of an asset.
type PartitionEvent struct {
	URI string
	ID  int64
}

// AddDeliveries makes events pending for dag, unless they already are or a run has consumed them.
func (tx *Tx) AddDeliveries(dag string, events []PartitionEvent) error {
	for _, event := range events {
		_, err := tx.exec(`INSERT INTO deliveries (event, dag_id, uri) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, event.ID, dag, event.URI)
		if err != nil {
			return err
		}
	}
	return nil
}

// ListDeliveries returns the ID, URI, Partition and LogicalDate of up to limit events that are pending for dag.
func (q Queries) ListDeliveries(ctx context.Context, dag string, limit int) ([]Event, error) {
	return q.queryAll(ctx, func(e *Event) []any { return []any{&e.ID, &e.URI, &e.Partition, unixMicros{&e.LogicalDate}} },
		`SELECT e.id, e.uri, e.partition_name, e.logical_date FROM deliveries d JOIN asset_events e ON e.id = d.event
		WHERE d.run IS NULL AND d.dag_id = ?`+Page{Limit: limit}.buildLimitClause(), dag)
}

// DeleteDelivery deletes the pending delivery of event to dag.
func (tx *Tx) DeleteDelivery(dag string, event int64) error {
	return tx.execExpectingRow("event", `DELETE FROM deliveries WHERE event = ? AND dag_id = ?`, event, dag)
}

// ResetPendingPartitions takes the partitions of dag out of the states waiting and ready.
func (tx *Tx) ResetPendingPartitions(dag string) error {
	return tx.execAll([]any{dag}, `DELETE FROM dag_partitions WHERE dag_id = ? AND run = 0`,
		`UPDATE dag_partitions SET state = 'started' WHERE dag_id = ? AND state <> 'started'`)
}

// GetDagPartition returns a partition of dag. If it is not stored, its State is empty.
func (q Queries) GetDagPartition(ctx context.Context, dag, name string, start time.Time) (DagPartition, error) {
	p := DagPartition{DagID: dag, Name: name, Start: start}
	_, err := q.queryAll(ctx, func(*struct{}) []any { return []any{&p.State, &p.Run, &p.InputEvent} },
		`SELECT state, run, input_event FROM dag_partitions WHERE dag_id = ? AND partition_start = ? AND partition_name = ?`,
		dag, encodeStart(start), name)
	return p, err
}
