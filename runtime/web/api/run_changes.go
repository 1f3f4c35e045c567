package api

import (
	"context"
	"encoding/json"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

type triggerBody struct {
	RunID         string    `json:"dag_run_id,omitempty"`
	LogicalDate   string    `json:"logical_date,omitempty" doc:"A time or a date. Without one the run is for now."`
	Partition     string    `json:"partition_key,omitempty" doc:"The partition to run, in a dag that has partitions."`
	IntervalStart time.Time `json:"data_interval_start,omitzero"`
	IntervalEnd   time.Time `json:"data_interval_end,omitzero"`
	RunAfter      time.Time `json:"run_after,omitzero"`
	Conf          rawObject `json:"conf,omitempty" doc:"The run's params."`
	Note          string    `json:"note,omitempty" maxLength:"1000"`
	BundleVersion onlyNull  `json:"bundle_version,omitzero"`
	Drain         onlyFalse `json:"drain_dag,omitempty"`
}

func (a runHandlers) triggerRun(ctx context.Context, dagID string, b *triggerBody) (dagRunResponse, error) {
	if b.IntervalStart.IsZero() != b.IntervalEnd.IsZero() {
		return dagRunResponse{}, newValidationError("body.data_interval_start", "give it together with data_interval_end, or neither")
	}
	created, err := request.Do(ctx, a.svc, "", request.CreateRun{Trigger: request.Trigger{
		DagID: dagID, RunID: b.RunID, LogicalDate: b.LogicalDate, IntervalStart: b.IntervalStart, IntervalEnd: b.IntervalEnd,
		Partition: b.Partition, RunAfter: b.RunAfter, Params: json.RawMessage(b.Conf), Note: b.Note,
	}})
	if err != nil {
		return dagRunResponse{}, err
	}
	cache := a.newRequestCache(ctx)
	cache.versions[dagID] = []store.VersionInfo{created.Version}
	return cache.describeRun(service.DescribeRun(&created.Record))
}

// DagRunPatchBody contains the new state and note of a run.
type DagRunPatchBody struct {
	State engine.RunState  `json:"state,omitempty" enum:"queued,success,failed" doc:"queued clears every task."`
	Note  optional[string] `json:"note,omitzero" maxLength:"1000"`
}

func (a runHandlers) patchRun(ctx context.Context, in *struct {
	RunPath
	Mask
	Body DagRunPatchBody
}) (dagRunResponse, error) {
	if err := a.updateRun(ctx, in.ref(), in.Body, in.Mask); err != nil {
		return dagRunResponse{}, err
	}
	return a.getRun(ctx, in.ref())
}

func (a runHandlers) updateRun(ctx context.Context, ref request.RunRef, body DagRunPatchBody, mask Mask) error {
	var note *string
	if body.Note.present && mask.includesField("note") {
		note = &body.Note.value
	}
	if !mask.includesField("state") {
		body.State = ""
	}
	err := mask.validateFields("state", "note")
	switch {
	case err != nil:
	case body.State == engine.RunQueued:
		_, err = request.Do(ctx, a.svc, "", request.Clear{DagID: ref.DagID, RunID: ref.RunID, Note: note})
	case body.State != "":
		_, err = request.Do(ctx, a.svc, "", request.Mark{RunRef: ref, State: engine.State(body.State), Note: note})
	case note != nil:
		err = a.sendRequest(ctx, request.SetNote{RunRef: ref, Note: *note})
	}
	return err
}

// DagRunClearBody contains the options of a clear of whole runs.
type DagRunClearBody struct {
	DryRun     *bool     `json:"dry_run,omitempty" default:"true" doc:"Reply with the task instances that would be cleared, and not with the run."`
	OnlyFailed bool      `json:"only_failed,omitempty"`
	OnlyNew    onlyFalse `json:"only_new,omitempty"`
	Latest     bool      `json:"run_on_latest_version,omitempty"`
	Note       *string   `json:"note,omitempty" maxLength:"1000"`
}

func (b *DagRunClearBody) toRequest(ref request.RunRef, isDryRun bool) request.Clear {
	return request.Clear{DagID: ref.DagID, RunID: ref.RunID, OnlyFailed: b.OnlyFailed, Latest: b.Latest, Note: b.Note, DryRun: isDryRun}
}

func (a runHandlers) clearRun(ctx context.Context, in *struct {
	RunPath
	Body DagRunClearBody
}) (any, error) {
	cleared, err := request.Do(ctx, a.svc, "", in.Body.toRequest(in.ref(), *in.Body.DryRun))
	switch {
	case err != nil:
		return nil, err
	case *in.Body.DryRun:
		return a.describeAffected(ctx, in.DagID, cleared)
	default:
		return a.getRun(ctx, in.ref())
	}
}

type runSelector struct {
	DagID string   `json:"dag_id,omitempty" doc:"By default the one in the path."`
	RunID string   `json:"dag_run_id" minLength:"1"`
	State onlyNull `json:"state,omitzero"`
	Note  onlyNull `json:"note,omitzero"`
}

type dagRunsClearBody struct {
	DagRunClearBody
	Runs      []runSelector `json:"dag_runs,omitempty" maxItems:"1000"`
	Partition string        `json:"partition_key,omitempty"`
	From      time.Time     `json:"partition_date_start,omitzero" doc:"Its calendar day in the dag's timezone, like partition_date_end."`
	To        time.Time     `json:"partition_date_end,omitzero"`
}

// clearRuns previews every run before it clears the first, so that a run which cannot be cleared rejects the request.
func (a runHandlers) clearRuns(ctx context.Context, in *struct {
	DagPath
	Body dagRunsClearBody
}) (any, error) {
	refs, err := a.listRunsToClear(ctx, in.DagID, &in.Body)
	if err != nil {
		return nil, err
	}
	preview := taskInstanceCollectionResponse{Instances: []taskInstanceResponse{}}
	for _, ref := range refs {
		cleared, err := request.Do(ctx, a.svc, "", in.Body.toRequest(ref, true))
		if err != nil {
			return nil, err
		}
		if *in.Body.DryRun {
			described, err := a.describeAffected(ctx, ref.DagID, cleared)
			if err != nil {
				return nil, err
			}
			preview.Instances = append(preview.Instances, described.Instances...)
			preview.Entries += described.Entries
		}
	}
	if *in.Body.DryRun {
		return preview, nil
	}
	runs, err := tryMapSlice(refs, func(ref request.RunRef) (dagRunResponse, error) {
		if _, err := request.Do(ctx, a.svc, "", in.Body.toRequest(ref, false)); err != nil {
			return dagRunResponse{}, err
		}
		return a.getRun(ctx, ref)
	})
	return dagRunCollectionResponse{Runs: runs, Entries: len(runs)}, err
}

func (a runHandlers) listRunsToClear(ctx context.Context, dagID string, b *dagRunsClearBody) ([]request.RunRef, error) {
	hasDates := !b.From.IsZero() || !b.To.IsZero()
	if toBit(len(b.Runs) > 0)+toBit(b.Partition != "")+toBit(hasDates) != 1 {
		return nil, newValidationError("body.dag_runs", "give exactly one of it, partition_key, and a range of partition dates")
	}
	if len(b.Runs) > 0 {
		return tryMapSlice(b.Runs, func(selector runSelector) (request.RunRef, error) {
			run, err := resolveRun(request.RunRef{DagID: dagID}, selector.DagID, selector.RunID)
			return run.ref(), err
		})
	}
	conditions, err := a.buildPartitionDateConditions(ctx, dagID, b.From, b.To)
	if err != nil {
		return nil, err
	}
	runs, err := a.svc.ListRuns(ctx, store.RunFilter{DagID: dagID, Served: true, Partition: b.Partition, Conditions: conditions, Order: "logical_date"})
	return mapSlice(runs, (*service.Run).Ref), err
}
