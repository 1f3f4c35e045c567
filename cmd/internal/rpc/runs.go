package rpc

import (
	"cmp"
	"context"
	"io"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// TaskRef identifies a task by the Record.ID of its run, and a name such as `load` or `load[3]`.
type TaskRef struct {
	Run  int64
	Name string
}

// NewTaskRef returns the reference of task, which belongs to run.
func NewTaskRef(run *service.Run, task *service.Task) TaskRef {
	return TaskRef{run.Record.ID, task.Key().String()}
}

// The queries on runs and their tasks. An int64 input is the Record.ID of a run.
var (
	ListRuns = defineMethod("ListRuns", getService, (*service.Service).ListRuns)
	FindRun  = defineProcedure("FindRun", func(ctx context.Context, svc *service.Service, ref request.RunRef) (*service.Run, error) {
		return svc.FindRun(ctx, ref.DagID, ref.RunID)
	})
	ListFailures  = defineMethod("ListFailures", (*service.Service).Causes, service.CauseQueries.ListFailures)
	ListApprovals = defineMethod("ListApprovals", (*service.Service).Instances, service.InstanceQueries.ListApprovals)
	// ListTasks omits the outputs, and StreamTasks includes them.
	ListTasks   = defineProcedure("ListTasks", listTasks)
	StreamTasks = defineStream("StreamTasks", streamTasks)
	FindTask    = defineProcedure("FindTask", func(ctx context.Context, svc *service.Service, ref TaskRef) (*service.Task, error) {
		_, task, err := findTask(ctx, svc, ref)
		return task, err
	})
	ExplainState = defineProcedure("ExplainState", explainState)

	streamLog = defineStream("StreamLog", sendLog)
)

// getRun returns the run whose Record.ID is id, if the actor of ctx may read it.
func getRun(ctx context.Context, svc *service.Service, id int64) (*service.Run, error) {
	runs, err := svc.ListRuns(ctx, store.RunFilter{ID: id, Limit: 1})
	if len(runs) == 0 || runs[0].Record.ID != id {
		return nil, cmp.Or(err, errcode.New(errcode.ErrNotFound, "the run does not exist"))
	}
	return runs[0], nil
}

func findTask(ctx context.Context, svc *service.Service, ref TaskRef) (*service.Run, *service.Task, error) {
	run, err := getRun(ctx, svc, ref.Run)
	if err != nil {
		return nil, nil, err
	}
	task, err := svc.Instances().FindTask(ctx, run, ref.Name)
	return run, task, err
}

func listTasks(ctx context.Context, svc *service.Service, id int64) ([]service.Task, error) {
	run, err := getRun(ctx, svc, id)
	if err != nil {
		return nil, err
	}
	return svc.Tasks(ctx, run, store.InstanceFilter{})
}

func streamTasks(ctx context.Context, svc *service.Service, id int64, send func(service.Task) error) error {
	run, err := getRun(ctx, svc, id)
	if err != nil {
		return err
	}
	tasks, err := svc.Tasks(ctx, run, store.InstanceFilter{})
	if err != nil {
		return err
	}
	for task, err := range svc.Instances().StreamOutputs(ctx, run, tasks) {
		if err != nil {
			return err
		}
		if err := send(task); err != nil {
			return err
		}
	}
	return nil
}

func explainState(ctx context.Context, svc *service.Service, ref TaskRef) (string, error) {
	run, task, err := findTask(ctx, svc, ref)
	if err != nil {
		return "", err
	}
	return svc.Instances().ExplainState(ctx, run, task.Key())
}

type logQuery struct {
	Task    TaskRef
	Request service.LogRequest
}

// chunkWriter sends each write as one item.
type chunkWriter func([]byte) error

func (send chunkWriter) Write(chunk []byte) (int, error) { return len(chunk), send(chunk) }

func sendLog(ctx context.Context, svc *service.Service, in logQuery, send func([]byte) error) error {
	run, task, err := findTask(ctx, svc, in.Task)
	if err != nil {
		return err
	}
	return svc.Logs().WriteLog(ctx, chunkWriter(send), run, task, in.Request)
}

// WriteLog writes the log of a try of task to w.
func (c *Client) WriteLog(ctx context.Context, w io.Writer, task TaskRef, req service.LogRequest) error {
	return c.receiveItems(ctx, streamLog, logQuery{task, req}, func(chunk []byte) error {
		_, err := w.Write(chunk)
		return err
	})
}
