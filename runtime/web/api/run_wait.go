package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib/action"
)

const (
	minWaitInterval = 100 * time.Millisecond
	maxWaitInterval = time.Hour
)

// runProgress is one line of the response of waitForRun.
type runProgress struct {
	State   engine.RunState `json:"state"`
	Results map[string]any  `json:"results,omitempty"`
}

// waitForRun writes the run's state every interval, and ends with its results as soon as it has a final state.
func (a runHandlers) waitForRun(ctx context.Context, in *struct {
	RunPath
	Accept
	Interval float64  `query:"interval" required:"true" exclusiveMinimum:"0" doc:"The seconds between lines."`
	Results  []string `query:"result,explode" maxItems:"100" doc:"The tasks whose outputs the last line has."`
}) (*huma.StreamResponse, error) {
	run, err := a.svc.FindRun(ctx, in.DagID, in.RunID)
	if err != nil {
		return nil, err
	}
	dag, err := a.svc.Dags().GetVersion(ctx, run.Version)
	if err != nil {
		return nil, err
	}
	for _, taskID := range in.Results {
		if dag.Task(taskID) == nil {
			return nil, newProblem(http.StatusBadRequest, "result: run %s of `%s` has no task `%s`", run.RunID, run.DagID, taskID)
		}
	}
	interval := max(minWaitInterval, time.Duration(min(in.Interval, maxWaitInterval.Seconds())*float64(time.Second)))
	return newStreamResponse(func(w http.ResponseWriter, _ *http.Request) {
		// The Python clients reject this content type, and accept Airflow's response, which has none.
		w.Header()["Content-Type"] = nil
		if strings.Contains(in.Types, ndjsonType) {
			setContentType(w, ndjsonType)
		}
		if a.streamProgress(ctx, w, run, interval, in.Results) != nil {
			panic(http.ErrAbortHandler) // The last line must not appear to be the final state.
		}
	}), nil
}

func (a runHandlers) streamProgress(ctx context.Context, w http.ResponseWriter, run *service.Run, interval time.Duration, resultTasks []string) (err error) {
	ctx, unsubscribe := context.WithCancel(ctx)
	defer unsubscribe()
	changes := a.svc.Subscribe(ctx, run.Ref())
	ticks := time.Tick(interval)
	encoder := json.NewEncoder(w)
	for isLineDue := true; ; {
		if run, err = a.svc.FindRun(ctx, run.DagID, run.RunID); err != nil {
			return err
		}
		progress := runProgress{State: toAirflowRunState(run.State)}
		if progress.State == engine.RunSuccess || progress.State == engine.RunFailed {
			if progress.Results, err = a.readResults(ctx, run, resultTasks); err != nil {
				return err
			}
			return encoder.Encode(progress)
		}
		if isLineDue {
			if err := encoder.Encode(progress); err != nil {
				return err
			}
			if err := http.NewResponseController(w).Flush(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changes:
			isLineDue = false
		case <-ticks:
			isLineDue = true
		}
	}
}

// readResults returns the output of each of tasks that has one. For a mapped task it is a list.
func (a runHandlers) readResults(ctx context.Context, run *service.Run, tasks []string) (map[string]any, error) {
	results := map[string]any{}
	for _, task := range tasks {
		listing, err := a.svc.Instances().ListXComs(ctx, store.XComFilter{Run: run.Record.ID, Task: task, Name: action.ReturnValueKey, ReadValues: true})
		if err != nil {
			return nil, err
		}
		values := mapSlice(listing.Items, func(xcom store.XCom) json.RawMessage { return xcom.Value.Masked })
		switch {
		case len(values) == 0:
		case listing.Items[0].MapIndex == engine.Unmapped:
			results[task] = values[0]
		default:
			results[task] = values
		}
	}
	return results, nil
}
