package api

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// backfillHandlers implements the routes for backfills.
type backfillHandlers struct{ *API }

func (a backfillHandlers) addBackfillRoutes() {
	const itemPath = "/backfills/{backfill_id}"
	a.addJSONRoute(newRoute("GET", "/backfills", "list_backfills", auth.Read), a.listBackfills)
	a.addJSONRoute(newRoute("GET", itemPath, "get_backfill", auth.Read), func(ctx context.Context, in *backfillPath) (backfillResponse, error) {
		return a.getBackfill(ctx, in.ID, nil)
	})
	a.addJSONRoute(newRoute("POST", "/backfills", "create_backfill", auth.CreateBackfill), func(ctx context.Context, in *struct{ Body backfillBody }) (backfillResponse, error) {
		plan, err := a.planBackfill(ctx, &in.Body, false)
		return a.getBackfill(ctx, plan.ID, err)
	})
	a.addJSONRoute(newRoute("POST", "/backfills/dry_run", "create_backfill_dry_run", auth.CreateBackfill), func(ctx context.Context, in *struct{ Body backfillBody }) (dryRunCollectionResponse, error) {
		plan, err := a.planBackfill(ctx, &in.Body, true)
		return dryRunCollectionResponse{mapSlice(plan.Dates, func(date time.Time) dryRunResponse { return dryRunResponse{LogicalDate: date.UTC()} }), Total{len(plan.Dates)}}, err
	})
	a.addJSONRoute(newRoute("GET", itemPath+"/dag_runs", "list_backfill_dag_runs", auth.Read), a.listBackfillRuns)
	for _, verb := range []string{"pause", "unpause"} {
		a.addJSONRoute(newRoute("PUT", itemPath+"/"+verb, verb+"_backfill", auth.PauseBackfill), func(ctx context.Context, in *backfillPath) (backfillResponse, error) {
			return a.getBackfill(ctx, in.ID, a.sendRequest(ctx, request.PauseBackfill{ID: in.ID, Paused: verb == "pause"}))
		})
	}
	a.addJSONRoute(newRoute("PUT", itemPath+"/cancel", "cancel_backfill", auth.CancelBackfill), func(ctx context.Context, in *backfillPath) (backfillResponse, error) {
		return a.getBackfill(ctx, in.ID, a.sendRequest(ctx, request.CancelBackfill{ID: in.ID}))
	})
}

type backfillPath struct {
	ID int64 `path:"backfill_id" minimum:"1"`
}

type backfillResponse struct {
	ID            int64                   `json:"id"`
	DagID         string                  `json:"dag_id"`
	DagName       string                  `json:"dag_display_name"`
	From          time.Time               `json:"from_date"`
	To            time.Time               `json:"to_date"`
	Conf          rawObject               `json:"dag_run_conf"`
	Paused        bool                    `json:"is_paused"`
	Reprocess     string                  `json:"reprocess_behavior"`
	MaxActiveRuns int                     `json:"max_active_runs"`
	Created       time.Time               `json:"created_at"`
	Completed     *time.Time              `json:"completed_at"`
	Updated       time.Time               `json:"updated_at"`
	Runs          map[engine.RunState]int `json:"runs" doc:"Its runs by state. Airflow has no such field."`
}

type backfillCollectionResponse struct {
	Backfills []backfillResponse `json:"backfills"`
	Total
}

type dryRunResponse struct {
	LogicalDate   time.Time  `json:"logical_date"`
	Partition     alwaysNull `json:"partition_key"`
	PartitionDate alwaysNull `json:"partition_date"`
}

type dryRunCollectionResponse struct {
	Dates []dryRunResponse `json:"backfills"`
	Total
}

func describeBackfill(b service.Backfill) backfillResponse {
	return backfillResponse{
		ID: b.ID, DagID: b.DagID, DagName: b.DagID, From: b.From, To: b.To, Conf: rawObject(b.Params), Paused: b.Paused,
		Reprocess: cmp.Or(b.Reprocess, string(request.ReprocessNone)), MaxActiveRuns: b.MaxActiveRuns,
		Created: b.Created, Completed: toNullableUTC(b.Completed), Updated: cmp.Or(b.Completed, b.Created), Runs: b.Runs,
	}
}

// getBackfill returns the backfill id, or changeErr if the preceding change failed.
func (a backfillHandlers) getBackfill(ctx context.Context, id int64, changeErr error) (backfillResponse, error) {
	if changeErr != nil {
		return backfillResponse{}, changeErr
	}
	listing, err := a.svc.ListBackfills(ctx, store.BackfillFilter{ID: id})
	backfill, err := getSingleItem(listing, err, "backfill", id)
	return describeBackfill(backfill), err
}

func (a backfillHandlers) listBackfills(ctx context.Context, in *struct {
	Listing
	DagID string `query:"dag_id"`
}) (backfillCollectionResponse, error) {
	order, err := parseStoreOrder(ordering[string]{"id": "id"}, in.OrderBy, "id")
	if err != nil {
		return backfillCollectionResponse{}, err
	}
	listing, err := a.svc.ListBackfills(ctx, store.BackfillFilter{DagID: in.DagID, Order: order, Page: in.toPage()})
	return backfillCollectionResponse{mapSlice(listing.Items, describeBackfill), Total{listing.Total}}, err
}

type backfillBody struct {
	DagID         string            `json:"dag_id"`
	From          string            `json:"from_date" doc:"A time, or a date in the dag's timezone."`
	To            string            `json:"to_date"`
	Backwards     bool              `json:"run_backwards,omitempty"`
	Conf          rawObject         `json:"dag_run_conf,omitempty"`
	Reprocess     request.Reprocess `json:"reprocess_behavior,omitempty" enum:"none,failed,completed"`
	MaxActiveRuns int               `json:"max_active_runs,omitempty" minimum:"1" default:"10"`
	Latest        *bool             `json:"run_on_latest_version,omitempty" default:"true" doc:"Only true, unless no run is reprocessed."`
	Drain         onlyFalse         `json:"drain_dag,omitempty"`
}

func (a backfillHandlers) planBackfill(ctx context.Context, b *backfillBody, dryRun bool) (request.BackfillPlan, error) {
	if !*b.Latest && cmp.Or(b.Reprocess, request.ReprocessNone) != request.ReprocessNone {
		return request.BackfillPlan{}, newValidationError("body.run_on_latest_version", "it must be true, since dagc reprocesses a run on the latest version")
	}
	return request.Do(ctx, a.svc, "", request.Backfill{
		DagID: b.DagID, From: b.From, To: b.To, MaxActiveRuns: b.MaxActiveRuns, Reprocess: b.Reprocess, Backwards: b.Backwards,
		Params: json.RawMessage(b.Conf), DryRun: dryRun,
	})
}
