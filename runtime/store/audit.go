package store

import (
	"context"
	"time"
)

// AuditEntry is the record of one change.
type AuditEntry struct {
	ID   int64     `json:"id"`
	At   time.Time `json:"at"`
	User string    `json:"user"`
	// Via is cli, api or ui.
	Via       string `json:"via"`
	Address   string `json:"address,omitempty"`
	Operation string `json:"operation"`
	AuditTarget
	// AffectedTasks lists the tasks that a clear or a mark changed, such as "load[0..9], report".
	AffectedTasks string `json:"affected_tasks,omitempty"`
}

// AuditTarget identifies the changed object. It never contains a secret.
type AuditTarget struct {
	DagID string `json:"dag_id,omitempty"`
	RunID string `json:"run_id,omitempty"`
	Task  string `json:"task_id,omitempty"`
	// Name is the name of any other object, such as a pool, variable or user.
	Name string `json:"name,omitempty"`
	// Detail is a short description of the change.
	Detail string `json:"detail,omitempty"`
}

// AddAuditEntries appends to the audit log.
func (tx *Tx) AddAuditEntries(entries ...*AuditEntry) error {
	return tx.insertAll(`INSERT INTO audit (at, user_name, via, address, operation, dag_id, run_id, task, name, detail, affected_tasks)`,
		"", entries, func(args []any, entry **AuditEntry) []any {
			e := *entry
			return append(args, unixMicros{&e.At}, e.User, e.Via, e.Address, e.Operation, e.DagID, e.RunID, e.Task, e.Name,
				e.Detail, e.AffectedTasks)
		})
}

// AuditFilter selects entries of the audit log. A zero field matches all.
type AuditFilter struct {
	User, Via, Operation, DagID, RunID string
	At                                 TimeRange
	// Conditions are on the fields of buildAuditFields.
	Conditions Conditions
	// Order is by id, at, dag_id, run_id, task, operation or user_name.
	Order Order
	Page
}

// NewAuditTaskCondition matches the entries that name task or one of its elements, as selected or as affected.
func NewAuditTaskCondition(task string) Condition {
	return Condition{Field: "task_list", Operator: Contains, Values: []any{", " + task + ", ", ", " + task + "["}}
}

// ListAuditEntries returns the entries that match, by default the newest first.
func (q Queries) ListAuditEntries(ctx context.Context, f AuditFilter) (Listing[AuditEntry], error) {
	order, err := f.Order.buildOrderClause("id DESC", "id", "at", "dag_id", "run_id", "task", "operation", "user_name")
	if err != nil {
		return Listing[AuditEntry]{}, err
	}
	var c whereBuilder
	c.addConditions(f.Conditions, buildAuditFields())
	c.addIf(f.User != "", "user_name = ?", f.User)
	c.addIf(f.Via != "", "via = ?", f.Via)
	c.addIf(f.Operation != "", "operation = ?", f.Operation)
	c.addIf(f.DagID != "", "dag_id = ?", f.DagID)
	c.addIf(f.RunID != "", "run_id = ?", f.RunID)
	c.addTimeRange("at", f.At)
	return q.queryListing(ctx, func(e *AuditEntry) []any {
		return []any{
			&e.ID, unixMicros{&e.At}, &e.User, &e.Via, &e.Address, &e.Operation,
			&e.DagID, &e.RunID, &e.Task, &e.Name, &e.Detail, &e.AffectedTasks,
		}
	}, `id, at, user_name, via, address, operation, dag_id, run_id, task, name, detail, affected_tasks`, "audit", c, order, f.Page)
}
