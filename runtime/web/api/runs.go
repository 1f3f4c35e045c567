package api

import (
	"context"
	"net/http"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

const (
	runsPath = "/dags/{dag_id}/dagRuns"
	runPath  = runsPath + "/{dag_run_id}"
)

// runHandlers implements the routes for dag runs.
type runHandlers struct{ *API }

func (a runHandlers) addRunRoutes() {
	a.addRunSearchRoutes()
	a.addJSONRoute(newRoute("POST", runsPath, "trigger_dag_run", auth.TriggerRun), func(ctx context.Context, in *struct {
		DagPath
		Body triggerBody
	}) (dagRunResponse, error) {
		return a.triggerRun(ctx, in.DagID, &in.Body)
	})
	a.addRoute(newRoute("GET", runPath+"/wait", "wait_dag_run_until_finished", auth.Read), a.waitForRun)
	a.addJSONRoute(newRoute("POST", "/dags/{dag_id}/clearDagRuns", "clear_dag_runs", auth.ClearTasks), a.clearRuns)
	a.addJSONRoute(newRoute("GET", runPath, "get_dag_run", auth.Read), func(ctx context.Context, in *RunPath) (dagRunResponse, error) {
		return a.getRun(ctx, in.ref())
	})
	a.addJSONRoute(newRoute("PATCH", runPath, "patch_dag_run", auth.MarkRun), a.patchRun)
	a.addNoContentRoute(newRoute("DELETE", runPath, "delete_dag_run", auth.DeleteRun), func(ctx context.Context, in *RunPath) error {
		return a.sendRequest(ctx, request.DeleteRun{RunRef: in.ref()})
	})
	a.addJSONRoute(newRoute("POST", runPath+"/clear", "clear_dag_run", auth.ClearTasks), a.clearRun)
	a.addJSONRoute(newRoute("POST", runPath+"/cancel", "cancel_dag_run", auth.CancelRun), func(ctx context.Context, in *RunPath) (dagRunResponse, error) {
		if err := a.sendRequest(ctx, request.Cancel{RunRef: in.ref()}); err != nil {
			return dagRunResponse{}, err
		}
		return a.getRun(ctx, in.ref())
	})
}

// RunPath names a run.
type RunPath struct {
	DagPath
	RunID string `path:"dag_run_id"`
}

func (p *RunPath) ref() request.RunRef { return request.RunRef{DagID: p.DagID, RunID: p.RunID} }

type dagRunResponse struct {
	RunID         string               `json:"dag_run_id"`
	DagID         string               `json:"dag_id"`
	DagName       string               `json:"dag_display_name"`
	LogicalDate   time.Time            `json:"logical_date"`
	Partition     *string              `json:"partition_key"`
	PartitionDate *time.Time           `json:"partition_date" doc:"The start of a partition that has a period."`
	Queued        *time.Time           `json:"queued_at"`
	Started       *time.Time           `json:"start_date"`
	Ended         *time.Time           `json:"end_date"`
	Duration      *float64             `json:"duration"`
	IntervalStart *time.Time           `json:"data_interval_start"`
	IntervalEnd   *time.Time           `json:"data_interval_end"`
	RunAfter      time.Time            `json:"run_after"`
	LastDecision  alwaysNull           `json:"last_scheduling_decision"`
	Type          string               `json:"run_type"`
	State         engine.RunState      `json:"state" enum:"queued,running,success,failed"`
	TriggeredBy   *string              `json:"triggered_by" doc:"Null for a manual run."`
	User          *string              `json:"triggering_user_name"`
	Conf          rawObject            `json:"conf" doc:"Every param, with secrets masked."`
	Note          *string              `json:"note"`
	Versions      []dagVersionResponse `json:"dag_versions"`
	BundleVersion string               `json:"bundle_version" doc:"The version's hash."`
}

type dagRunCollectionResponse struct {
	Runs []dagRunResponse `json:"dag_runs"`
	Total
	Cursors
}

// toAirflowRunState maps state to Airflow's states, which lack interrupted and cancelled.
func toAirflowRunState(state engine.RunState) engine.RunState {
	if state == engine.RunInterrupted || state == engine.RunCancelled {
		return engine.RunFailed
	}
	return state
}

func (c *requestCache) describeRun(r *service.Run) (dagRunResponse, error) {
	reply := dagRunResponse{
		RunID: r.RunID, DagID: r.DagID, DagName: r.DagID, LogicalDate: r.LogicalDate.UTC(), Queued: toNullableUTC(r.Created), Started: toNullableUTC(r.Started),
		Ended: toNullableUTC(r.Ended), Duration: computeDurationSeconds(r.Started, r.Ended), IntervalStart: toNullableUTC(r.IntervalStart), IntervalEnd: toNullableUTC(r.IntervalEnd),
		RunAfter: r.RunAfter.UTC(), Type: r.Type, State: toAirflowRunState(r.State), User: nilIfZero(r.TriggeredBy), Conf: rawObject(r.Params), Note: nilIfZero(r.Note),
		TriggeredBy: nilIfZero(map[string]string{store.ScheduledRun: "timetable", store.AssetRun: "asset", store.BackfillRun: "backfill"}[r.Type]),
		Versions:    []dagVersionResponse{}, BundleVersion: r.Version, Partition: nilIfZero(r.Partition),
	}
	if r.Partition != "" && r.IntervalEnd.After(r.IntervalStart) {
		reply.PartitionDate = toNullableUTC(r.LogicalDate)
	}
	version, err := c.getVersion(r.DagID, r.Version)
	if version != nil {
		reply.Versions = append(reply.Versions, *version)
	}
	return reply, err
}

func (a runHandlers) getRun(ctx context.Context, ref request.RunRef) (dagRunResponse, error) {
	run, err := a.svc.FindRun(ctx, ref.DagID, ref.RunID)
	if err != nil {
		return dagRunResponse{}, err
	}
	return a.newRequestCache(ctx).describeRun(run)
}

// requireDag returns a 404 error if the dag id was never served or run. An empty id matches all dags.
func (a *API) requireDag(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	if versions, err := a.svc.Dags().ListVersions(ctx, id); err != nil || len(versions) > 0 {
		return err
	}
	return newProblem(http.StatusNotFound, "there is no dag `%s`", id)
}
