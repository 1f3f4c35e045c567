package api

import (
	"cmp"
	"context"
	"strings"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
)

type backfillRunResponse struct {
	ID          int64           `json:"id"`
	BackfillID  int64           `json:"backfill_id"`
	DagID       string          `json:"dag_id"`
	RunID       string          `json:"dag_run_id"`
	LogicalDate time.Time       `json:"logical_date"`
	Partition   *string         `json:"partition_key"`
	Ordinal     int             `json:"sort_ordinal" doc:"Its position, from 1, in the order in which the backfill starts its runs."`
	Exception   alwaysNull      `json:"exception_reason"`
	State       engine.RunState `json:"dag_run_state"`
}

type backfillRunCollectionResponse struct {
	Runs []backfillRunResponse `json:"backfill_dag_runs"`
	Total
}

func (a backfillHandlers) listBackfillRuns(ctx context.Context, in *struct {
	ID int64 `path:"backfill_id" minimum:"1"`
	Paging
	OrderBy string `query:"order_by" enum:"sort_ordinal,-sort_ordinal,id,-id"`
}) (response backfillRunCollectionResponse, _ error) {
	listing, err := a.svc.ListBackfills(ctx, store.BackfillFilter{ID: in.ID})
	backfill, err := getSingleItem(listing, err, "backfill", in.ID)
	if err != nil {
		return response, err
	}
	isReversed := strings.HasPrefix(in.OrderBy, "-")
	filter := store.RunFilter{Backfill: in.ID, Order: "logical_date,id", Page: in.toPage()}
	if backfill.Backwards != isReversed {
		filter.Order = "-logical_date,-id"
	}
	runs, listErr := a.svc.ListRuns(ctx, filter)
	response.Entries, err = a.svc.CountRuns(ctx, filter)
	response.Runs = make([]backfillRunResponse, len(runs))
	for i, run := range runs {
		ordinal := in.Offset + i + 1
		if isReversed {
			ordinal = response.Entries + 1 - ordinal
		}
		response.Runs[i] = backfillRunResponse{
			ID: int64(ordinal), BackfillID: in.ID, DagID: run.DagID, RunID: run.RunID, LogicalDate: run.LogicalDate.UTC(),
			Partition: nilIfZero(run.Partition), Ordinal: ordinal, State: toAirflowRunState(run.State),
		}
	}
	return response, cmp.Or(listErr, err)
}
