package store

import (
	"cmp"
	"context"
	"time"
)

// StepState is the state of a RebuildStep.
type StepState string

// The states of a step.
const (
	StepPending        StepState = "pending"
	StepRunning        StepState = "running"
	StepSuccess        StepState = "success"
	StepFailed         StepState = "failed"
	StepUpstreamFailed StepState = "upstream_failed"
	StepSkipped        StepState = "skipped" // An input partition is missing.
	StepCancelled      StepState = "cancelled"
)

const unfinishedStep = `state IN ('pending', 'running')`

// RebuildStep is one run that a rebuild has planned.
type RebuildStep struct {
	Rebuild int64 `json:"-"`
	// Index is the step's position in lineage order.
	Index int    `json:"index"`
	DagID string `json:"dag_id"`
	// Partition is empty if the dag is not partitioned, and LogicalDate zero if it is partitioned only by key.
	Partition   string    `json:"partition,omitempty"`
	LogicalDate time.Time `json:"logical_date,omitzero"`
	State       StepState `json:"state"`
	// RunID is empty until the step starts.
	RunID string `json:"run_id,omitempty"`
	// Message explains why the step ended without a run.
	Message string `json:"message,omitempty"`
	// BlockerCount counts the unfinished steps that have this one in their Dependents.
	BlockerCount int `json:"-"`
	// Dependents contains the Index of each step that reads what this one writes.
	Dependents []int `json:"-"`
}

const stepColumns = `rebuild, step_index, dag_id, partition_name, logical_date, state, run_id, message, blocker_count, dependents`

func (s *RebuildStep) fields() []any {
	return []any{
		&s.Rebuild, &s.Index, &s.DagID, &s.Partition, unixMicros{&s.LogicalDate}, &s.State, &s.RunID, &s.Message,
		&s.BlockerCount, asJSON(&s.Dependents),
	}
}

// StepFilter selects the steps of one rebuild. Any other zero field matches all.
type StepFilter struct {
	Rebuild int64
	DagID   string
	State   StepState
	// Unblocked matches the steps whose BlockerCount is zero.
	Unblocked bool
	Page
}

func (f *StepFilter) buildWhere() (c whereBuilder) {
	c.addIf(true, "rebuild = ?", f.Rebuild)
	c.addIf(f.State != "", "state = ?", f.State)
	c.addIf(f.DagID != "", "dag_id = ?", f.DagID)
	c.addIf(f.Unblocked, "blocker_count = 0")
	return c
}

// ListRebuildSteps returns the steps that match, by Index.
func (q Queries) ListRebuildSteps(ctx context.Context, f StepFilter) ([]RebuildStep, error) {
	c := f.buildWhere()
	return q.queryAll(ctx, (*RebuildStep).fields,
		`SELECT `+stepColumns+` FROM rebuild_steps`+c.buildClause()+` ORDER BY step_index`+f.buildLimitClause(), c.args...)
}

// CountRebuildSteps counts the steps that match by state, on all pages.
func (q Queries) CountRebuildSteps(ctx context.Context, f StepFilter) ([]NamedCount, error) {
	c := f.buildWhere()
	return q.queryAll(ctx, (*NamedCount).fields, `SELECT state, COUNT(*) FROM rebuild_steps`+c.buildClause()+` GROUP BY state`, c.args...)
}

// UpdateRebuildStep records the State, RunID and Message of step. A step that has succeeded or been skipped unblocks its
// dependents, and one that has ended otherwise fails them, transitively.
func (tx *Tx) UpdateRebuildStep(ctx context.Context, step *RebuildStep) error {
	_, err := tx.exec(`UPDATE rebuild_steps SET state = ?, run_id = ?, message = ? WHERE rebuild = ? AND step_index = ?`,
		step.State, step.RunID, step.Message, step.Rebuild, step.Index)
	switch {
	case err != nil || step.State == StepRunning:
		return err
	case step.State == StepSuccess || step.State == StepSkipped:
		return tx.unblockSteps(step.Rebuild, step.Dependents)
	default:
		return tx.failSteps(ctx, step.Rebuild, step.Dependents)
	}
}

func (tx *Tx) unblockSteps(rebuild int64, indexes []int) error {
	for _, index := range indexes {
		_, err := tx.exec(`UPDATE rebuild_steps SET blocker_count = blocker_count - 1 WHERE rebuild = ? AND step_index = ?`, rebuild, index)
		if err != nil {
			return err
		}
	}
	return nil
}

// failSteps sets the pending steps among indexes and their descendants to StepUpstreamFailed.
func (tx *Tx) failSteps(ctx context.Context, rebuild int64, indexes []int) error {
	const pendingStep = ` WHERE rebuild = ? AND step_index = ? AND state = 'pending'`
	for queue := append([]int{}, indexes...); len(queue) > 0; queue = queue[1:] {
		rows, err := tx.queryAll(ctx, func(dependents *[]int) []any { return []any{asJSON(dependents)} },
			`SELECT dependents FROM rebuild_steps`+pendingStep, rebuild, queue[0])
		if err != nil {
			return err
		}
		if _, err := tx.exec(`UPDATE rebuild_steps SET state = 'upstream_failed'`+pendingStep, rebuild, queue[0]); err != nil {
			return err
		}
		for _, dependents := range rows {
			queue = append(queue, dependents...)
		}
	}
	return nil
}

// FindHoldingRebuild returns the id of the rebuild that has yet to start its run for the partition name of dag, or zero.
func (q Queries) FindHoldingRebuild(ctx context.Context, dag, name string) (int64, error) {
	ids, err := q.queryAll(ctx, singleColumn[int64],
		`SELECT rebuild FROM rebuild_steps WHERE dag_id = ? AND partition_name = ? AND state = 'pending'`, dag, name)
	return cmp.Or(ids...), err
}

// IsRebuildRun reports whether a rebuild has created or cleared the run runID of dag, whose partition is name.
func (q Queries) IsRebuildRun(ctx context.Context, dag, name, runID string) (bool, error) {
	ids, err := q.queryAll(ctx, singleColumn[int64],
		`SELECT rebuild FROM rebuild_steps WHERE dag_id = ? AND partition_name = ? AND run_id = ? LIMIT 1`, dag, name, runID)
	return len(ids) > 0, err
}
