package api

import (
	"context"
	"encoding/json"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/store"
)

// eventLogHandlers serves the audit log as Airflow's event log.
type eventLogHandlers struct{ *API }

func (a eventLogHandlers) addEventLogRoutes() {
	a.addFilteredRoute(newRoute("GET", "/eventLogs", "get_event_logs", auth.ReadAudit), a.listEventLogs,
		matchOne("dag_id", "dag_id", textValue), matchPatterns("dag_id", "dag_id"),
		matchOne("run_id", "run_id", textValue), matchPatterns("run_id", "run_id"),
		matchOne("task_id", "task", textValue), matchPatterns("task_id", "task"),
		matchOne("owner", "user", textValue), matchPatterns("owner", "user"), matchPatterns("owner_display_name", "user"),
		matchOne("event", "operation", textValue), matchPatterns("event", "operation"),
		matchAny("included_events", "operation", textValue), []filter{{"excluded_events", "operation", store.NotEqual, textValue, true}},
		matchWith("before", "at", store.Below, timeValue), matchWith("after", "at", store.Above, timeValue),
		matchAny("teams", "team", textValue))
	a.addJSONRoute(newRoute("GET", "/eventLogs/{event_log_id}", "get_event_log", auth.ReadAudit), func(ctx context.Context, in *struct {
		ID int64 `path:"event_log_id" minimum:"1"`
	}) (eventLogResponse, error) {
		hasID := store.Condition{Field: "id", Operator: store.Equal, Values: []any{in.ID}}
		listing, err := a.svc.Auth().ListAuditEntries(ctx, store.AuditFilter{Conditions: store.Conditions{hasID}})
		entry, err := getSingleItem(listing, err, "event log", in.ID)
		return describeAuditEntry(entry), err
	})
}

type eventLogResponse struct {
	ID          int64      `json:"event_log_id"`
	When        time.Time  `json:"when"`
	DagID       *string    `json:"dag_id"`
	RunID       *string    `json:"run_id"`
	TaskID      *string    `json:"task_id" doc:"The tasks that the change named."`
	Index       *int       `json:"map_index"`
	Try         *int       `json:"try_number"`
	LogicalDate alwaysNull `json:"logical_date"`
	Event       string     `json:"event" doc:"The operation, such as run.trigger."`
	Owner       *string    `json:"owner"`
	OwnerName   *string    `json:"owner_display_name"`
	Extra       string     `json:"extra" doc:"The text of a JSON object with via, address, name and detail."`
}

type eventLogCollectionResponse struct {
	Logs []eventLogResponse `json:"event_logs"`
	Total
	Cursors
}

func describeAuditEntry(e store.AuditEntry) eventLogResponse {
	extra, _ := json.Marshal(map[string]string{"via": e.Via, "address": e.Address, "name": e.Name, "detail": e.Detail})
	return eventLogResponse{
		ID: e.ID, When: e.At, DagID: nilIfZero(e.DagID), RunID: nilIfZero(e.RunID), TaskID: nilIfZero(e.Task),
		Event: e.Operation, Owner: nilIfZero(e.User), OwnerName: nilIfZero(e.User), Extra: string(extra),
	}
}

func (a eventLogHandlers) listEventLogs(ctx context.Context, in *struct {
	Listing
	CursorQuery
}, conditions store.Conditions) (eventLogCollectionResponse, error) {
	in.applyCursor(&in.Paging)
	order, err := parseStoreOrder(ordering[string]{
		"id": "id", "event_log_id": "id", "dttm": "at", "when": "at", "dag_id": "dag_id", "run_id": "run_id", "task_id": "task",
		"event": "operation", "owner": "user_name", "owner_display_name": "user_name",
	}, in.OrderBy, "id")
	if err != nil {
		return eventLogCollectionResponse{}, err
	}
	listing, err := a.svc.Auth().ListAuditEntries(ctx, store.AuditFilter{Conditions: conditions, Order: order, Page: in.toPage()})
	return eventLogCollectionResponse{mapSlice(listing.Items, describeAuditEntry), Total{listing.Total}, newCursors(in.toPage(), listing.Total)}, err
}
