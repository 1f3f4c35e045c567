package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/request"
)

// addChangeTools adds tools without annotations, which the protocol treats as destructive: each can run or stop tasks.
func (t toolSet) addChangeTools() {
	t.addServerTool(&mcp.Tool{Name: "trigger_run", Description: "Queue a run of a dag. It starts only while the dag is not paused."}, triggerRun)
	t.addServerTool(&mcp.Tool{Name: "clear_failed_tasks", Description: "Run again the tasks of a run that failed, or whose upstream did."}, clearFailedTasks)
	t.addServerTool(&mcp.Tool{Name: "cancel_run", Description: "Stop a run and fail it. Its teardowns and hooks still run."}, cancelRun)
	t.addServerTool(&mcp.Tool{Name: "set_dag_paused", Description: "Stop a dag from starting runs, or let it start them again."}, setDagPaused)
}

type triggerInput struct {
	DagID       string `json:"dag_id"`
	LogicalDate string `json:"logical_date,omitempty" jsonschema:"a date or a time; the default is now"`
	Partition   string `json:"partition,omitempty" jsonschema:"the partition to run, in a dag that has partitions"`
	// Params is text, since the SDK decodes a number in an object as a float64, which rounds a large integer.
	Params string `json:"params_json,omitempty" jsonschema:"the values of the dag's params, as the text of a JSON object"`
}

func triggerRun(ctx context.Context, client *rpc.Client, in triggerInput) (string, error) {
	req := request.Trigger{DagID: in.DagID, LogicalDate: in.LogicalDate, Partition: in.Partition, Params: json.RawMessage(in.Params)}
	ref, err := request.Do(ctx, client, "", req)
	return fmt.Sprintf("Queued run %s of %s.", ref.RunID, ref.DagID), err
}

// changeRunInput has no default run, so that a change never applies to a run that has started since it was read.
type changeRunInput struct {
	DagID string `json:"dag_id"`
	RunID string `json:"run_id"`
}

func clearFailedTasks(ctx context.Context, client *rpc.Client, in changeRunInput) (string, error) {
	run, err := daglookup.FindRun(ctx, client, in.DagID, in.RunID)
	if err != nil {
		return "", err
	}
	cleared, err := request.Do(ctx, client, "", request.Clear{DagID: run.DagID, RunID: run.RunID, OnlyFailed: true})
	return fmt.Sprintf("Tasks cleared in run %s: %d.", run.RunID, len(cleared)), err
}

func cancelRun(ctx context.Context, client *rpc.Client, in changeRunInput) (string, error) {
	run, err := daglookup.FindRun(ctx, client, in.DagID, in.RunID)
	if err != nil {
		return "", err
	}
	_, err = request.Do(ctx, client, "", request.Cancel{RunRef: run.Ref()})
	return fmt.Sprintf("Cancelled run %s.", run.RunID), err
}

type pauseInput struct {
	DagID  string `json:"dag_id"`
	Paused bool   `json:"paused"`
}

func setDagPaused(ctx context.Context, client *rpc.Client, in pauseInput) (string, error) {
	_, err := request.Do(ctx, client, "", request.Pause{DagIDs: []string{in.DagID}, Paused: in.Paused})
	return fmt.Sprintf("Set paused to %t for %s.", in.Paused, in.DagID), err
}
