package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

func (a runHandlers) addRunSearchRoutes() {
	a.addFilteredRoute(newRoute("GET", runsPath, "get_dag_runs", auth.Read), a.listRuns,
		matchPatterns("dag_id", "dag_id"), matchPatterns("run_id", "run_id"), matchPatterns("triggering_user_name", "triggered_by"),
		// The name of a partition may contain `|`, so that does not separate alternatives here.
		matchWith("partition_key_pattern", "partition", store.Like, textValue),
		matchWith("partition_key_prefix_pattern", "partition", store.HasPrefix, textValue),
		matchWith("consuming_asset_pattern", "consumed_asset", store.Contains, textValue),
		matchWith("conf_contains", "params", store.Contains, textValue),
		matchRange("duration", "duration", secondsValue), matchRange("updated_at", "updated_at", timeValue),
		matchAny("dag_version", "version_number", integerValue), matchOne("bundle_version", "version", textValue),
		matchAny("teams", "team", textValue))
	a.addJSONRoute(newRoute("POST", runsPath+"/list", "get_list_dag_runs_batch", auth.Read), a.listRunsBatch)
}

func (a runHandlers) listRuns(ctx context.Context, in *struct {
	DagPath
	Listing
	CursorQuery
	Dates
	States        []engine.RunState `query:"state,explode" enum:"queued,running,success,failed" maxItems:"100"`
	Types         []string          `query:"run_type,explode" enum:"manual,scheduled,backfill,asset_triggered" maxItems:"100"`
	Tags          []string          `query:"tags,explode" maxItems:"100"`
	TagsMatch     string            `query:"tags_match_mode" enum:"any,all"`
	PartitionFrom time.Time         `query:"partition_date_gte" doc:"A calendar day in the dag's timezone, like partition_date_lte."`
	PartitionTo   time.Time         `query:"partition_date_lte"`
}, conditions store.Conditions) (dagRunCollectionResponse, error) {
	in.applyCursor(&in.Paging)
	if in.TagsMatch == "all" {
		conditions = append(conditions, mapSlice(in.Tags, func(tag string) store.Condition { return newEqualCondition("tag", tag) })...)
	} else if len(in.Tags) > 0 {
		conditions = append(conditions, newEqualCondition("tag", in.Tags...))
	}
	if !in.PartitionFrom.IsZero() || !in.PartitionTo.IsZero() {
		ofPartition, err := a.buildPartitionDateConditions(ctx, in.DagID, in.PartitionFrom, in.PartitionTo)
		if err != nil {
			return dagRunCollectionResponse{}, err
		}
		conditions = append(conditions, ofPartition...)
	}
	response, err := a.findRuns(ctx, in.Listing, &in.Dates, store.RunFilter{
		DagID: wildcardToEmpty(in.DagID), States: in.States, Types: in.Types, Conditions: conditions,
	})
	response.Cursors = newCursors(in.toPage(), response.Entries)
	return response, err
}

// buildPartitionDateConditions selects the runs of the partitions that start on the calendar days from firstDay to
// lastDay, in the timezone of the dag. A zero bound is ignored.
func (a runHandlers) buildPartitionDateConditions(ctx context.Context, dagID string, firstDay, lastDay time.Time) (conditions store.Conditions, _ error) {
	if dagID == wildcard {
		return nil, newValidationError("path.dag_id", "a selection by partition needs one dag")
	}
	dag, err := a.svc.Dags().GetDag(ctx, dagID)
	if err != nil {
		return nil, err
	}
	zoneName := dag.Schedule.Timezone
	if partitioning := dag.Schedule.Partition; partitioning != nil {
		zoneName = cmp.Or(partitioning.Timezone, "UTC")
	}
	zone, err := timetable.Location(zoneName)
	if err != nil {
		return nil, err
	}
	addBound := func(operator store.Operator, day time.Time, extraDays int) {
		if !day.IsZero() {
			midnight := time.Date(day.Year(), day.Month(), day.Day()+extraDays, 0, 0, 0, 0, zone)
			conditions = append(conditions, store.Condition{Field: "partition_date", Operator: operator, Values: []any{midnight.UnixMicro()}})
		}
	}
	addBound(store.AtLeast, firstDay, 0)
	addBound(store.Below, lastDay, 1)
	return conditions, nil
}

type dagRunsBatchBody struct {
	Batch
	Dates
	Durations
	DagIDs       []string          `json:"dag_ids,omitempty" maxItems:"10000"`
	States       []engine.RunState `json:"states,omitempty" enum:"queued,running,success,failed" maxItems:"100"`
	ConfContains string            `json:"conf_contains,omitempty" maxLength:"1500"`
}

func (a runHandlers) listRunsBatch(ctx context.Context, in *struct {
	DagPath
	Body dagRunsBatchBody
}) (dagRunCollectionResponse, error) {
	b := &in.Body
	conditions := b.toConditions()
	if b.ConfContains != "" {
		conditions = append(conditions, store.Condition{Field: "params", Operator: store.Contains, Values: []any{b.ConfContains}})
	}
	return a.findRuns(ctx, b.toListing(), &b.Dates, store.RunFilter{
		DagID: wildcardToEmpty(in.DagID), DagIDs: b.DagIDs, States: b.States, Conditions: conditions,
	})
}

func (a runHandlers) findRuns(ctx context.Context, l Listing, dates *Dates, f store.RunFilter) (r dagRunCollectionResponse, err error) {
	f.Page = l.toPage()
	f.Dates, f.RunAfter, f.Started, f.Ended = dates.toTimeRanges()
	if slices.Contains(f.States, engine.RunFailed) {
		f.States = append(f.States, engine.RunInterrupted, engine.RunCancelled)
	}
	f.Order, err = parseStoreOrder(ordering[string]{
		"id": "id", "state": "state", "dag_id": "dag_id", "run_id": "run_id", "dag_run_id": "run_id", "logical_date": "logical_date",
		"partition_date": "logical_date", "run_after": "run_after", "start_date": "started_at", "end_date": "ended_at",
	}, l.OrderBy, "id")
	if err = cmp.Or(err, a.requireDag(ctx, f.DagID)); err != nil {
		return r, err
	}
	runs, err := a.svc.ListRuns(ctx, f)
	if err != nil {
		return r, err
	}
	if r.Entries, err = a.svc.CountRuns(ctx, f); err == nil {
		r.Runs, err = tryMapSlice(runs, a.newRequestCache(ctx).describeRun)
	}
	return r, err
}
