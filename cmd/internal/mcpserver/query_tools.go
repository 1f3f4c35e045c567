package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

// The limits of a list.
const (
	defaultItemCount = 20
	maxItemCount     = 100
)

func (t toolSet) addQueryTools() {
	t.addServerTool(newReadOnlyTool("list_dags", "List the server's dags, with their schedules."), listDags)
	t.addServerTool(newReadOnlyTool("list_failures",
		"List the newest failed runs with their failed tasks, and the files that the server cannot load."), listFailures)
	t.addServerTool(newReadOnlyTool("get_run", "Get the state of a run and of its tasks."), getRun)
	t.addServerTool(newReadOnlyTool("read_log", "Read the end of a task's log. Secrets are masked."), readLog)
	t.addServerTool(newReadOnlyTool("explain_task", "Explain what a task waits for, or why it is in its state."), explainTask)
}

// pageInput selects a page of a list.
type pageInput struct {
	Limit  uint32 `json:"limit,omitempty" jsonschema:"the number of items, at most 100; the default is 20"`
	Offset uint32 `json:"offset,omitempty" jsonschema:"the number of items to skip"`
}

func (p pageInput) toPage() (store.Page, error) {
	if p.Limit > maxItemCount {
		return store.Page{}, fmt.Errorf("limit is %d, and must be at most %d", p.Limit, maxItemCount)
	}
	return store.Page{Limit: cmp.Or(int(p.Limit), defaultItemCount), Offset: int(p.Offset)}, nil
}

type runInput struct {
	DagID string `json:"dag_id"`
	RunID string `json:"run_id,omitempty" jsonschema:"a run id or a logical date; the default is the latest run"`
}

func (r runInput) getRunName() string { return cmp.Or(r.RunID, service.Latest) }

type taskInput struct {
	runInput
	Task string `json:"task" jsonschema:"a task id, or an element of a mapped task such as load[3]"`
}

func (t taskInput) findTask(ctx context.Context, client *rpc.Client) (*service.Run, *service.Task, error) {
	return daglookup.FindTask(ctx, client, t.DagID, t.getRunName(), t.Task)
}

func formatJSON(value any) (string, error) {
	data, err := json.Marshal(value)
	return string(data), err
}

type dagSummary struct {
	DagID    string `json:"dag_id"`
	File     string `json:"file"`
	Schedule string `json:"schedule"`
	Paused   bool   `json:"paused"`
}

func listDags(ctx context.Context, client *rpc.Client, in pageInput) (string, error) {
	page, err := in.toPage()
	if err != nil {
		return "", err
	}
	listing, err := client.Call(ctx, rpc.ListDags, store.DagFilter{Page: page})
	if err != nil {
		return "", err
	}
	dags := []dagSummary{}
	for _, dag := range listing.Items {
		dags = append(dags, dagSummary{dag.ID, dag.File, timetable.Describe(dag.Schedule), dag.Paused})
	}
	return formatJSON(map[string]any{"dags": dags, "total": listing.Total})
}

type runSummary struct {
	DagID       string          `json:"dag_id"`
	RunID       string          `json:"run_id"`
	State       engine.RunState `json:"state"`
	LogicalDate time.Time       `json:"logical_date"`
	Ended       time.Time       `json:"ended_at,omitzero"`
	Tasks       []taskSummary   `json:"tasks"`
	// TaskCount includes the selected tasks that are outside the page.
	TaskCount int `json:"task_count"`
}

type taskSummary struct {
	Task    string       `json:"task"`
	State   engine.State `json:"state"`
	Tries   int          `json:"tries"`
	Cause   engine.Cause `json:"cause,omitempty"`
	Message string       `json:"message,omitempty"`
}

// summarizeRun returns run with a page of its tasks in state, or of all its tasks if state is empty.
func summarizeRun(ctx context.Context, client *rpc.Client, run *service.Run, state engine.State, page store.Page) (runSummary, error) {
	tasks, err := client.Call(ctx, rpc.ListTasks, run.Record.ID)
	summaries := []taskSummary{}
	for _, task := range tasks {
		if state == "" || task.State == state {
			summaries = append(summaries, taskSummary{task.Key().String(), task.State, task.Tries, task.Cause, task.Message})
		}
	}
	return runSummary{run.DagID, run.RunID, run.State, run.LogicalDate, run.Ended, store.Paginate(summaries, page), len(summaries)}, err
}

type failuresInput struct {
	DagID string `json:"dag_id,omitempty" jsonschema:"list only the runs of this dag"`
	pageInput
}

func listFailures(ctx context.Context, client *rpc.Client, in failuresInput) (string, error) {
	page, err := in.toPage()
	if err != nil {
		return "", err
	}
	runs, err := client.Call(ctx, rpc.ListRuns, store.RunFilter{DagID: in.DagID, State: engine.RunFailed, Page: page})
	if err != nil {
		return "", err
	}
	if len(runs) == 0 && in.DagID != "" {
		// A misspelt dag_id must not appear to have no failures.
		if _, err := client.Call(ctx, rpc.GetDag, in.DagID); err != nil {
			return "", err
		}
	}
	firstPage := store.Page{Limit: defaultItemCount}
	summaries := make([]runSummary, len(runs))
	for i, run := range runs {
		if summaries[i], err = summarizeRun(ctx, client, run, engine.Failed, firstPage); err != nil {
			return "", err
		}
	}
	importErrors, err := client.Call(ctx, rpc.ListImportErrors, store.ImportErrorFilter{Page: firstPage})
	if err != nil {
		return "", err
	}
	return formatJSON(map[string]any{
		"failed_runs": summaries, "import_errors": append([]store.ImportError{}, importErrors.Items...), "import_error_count": importErrors.Total,
	})
}

type getRunInput struct {
	runInput
	pageInput
}

func getRun(ctx context.Context, client *rpc.Client, in getRunInput) (string, error) {
	page, err := in.toPage()
	if err != nil {
		return "", err
	}
	run, err := daglookup.FindRun(ctx, client, in.DagID, in.getRunName())
	if err != nil {
		return "", err
	}
	summary, err := summarizeRun(ctx, client, run, "", page)
	if err != nil {
		return "", err
	}
	return formatJSON(summary)
}

func explainTask(ctx context.Context, client *rpc.Client, in taskInput) (string, error) {
	run, task, err := in.findTask(ctx, client)
	if err != nil {
		return "", err
	}
	return daglookup.ExplainTask(ctx, client, run, task)
}
