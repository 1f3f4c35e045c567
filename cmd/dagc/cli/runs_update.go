package cli

import (
	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/request"
	"dagc/runtime/service"
)

func newRunsCancelCommand() *cobra.Command {
	return withYesFlag(withWritableClient(&cobra.Command{
		Use: "cancel DAG RUN", Short: "Stop a run and fail it; its teardowns and hooks still run", ValidArgsFunction: completeIDs(2),
	}, newRunHandler(func(cmd *cobra.Command, client *rpc.Client, run *service.Run, _ []string) error {
		if err := confirmAction(cmd, "Cancel run %s of %s?", run.RunID, run.DagID); err != nil {
			return err
		}
		return sendRequest(cmd, client, request.Cancel{RunRef: run.Ref()}, "Cancelled run %s.", run.RunID)
	})))
}

func newRunsClearCommand() *cobra.Command {
	var req clearOptions
	return withClearFlags(&req, withWritableClient(&cobra.Command{
		Use: "clear DAG RUN", Short: "Run a run's tasks again", ValidArgsFunction: completeIDs(2),
	}, newRunHandler(func(cmd *cobra.Command, client *rpc.Client, run *service.Run, _ []string) error {
		req.DagID = run.DagID
		req.RunID = run.RunID
		return clearTasks(cmd, client, req)
	})))
}

func newRunsMarkCommand() *cobra.Command {
	var req request.Mark
	return withMarkFlags(&req, withWritableClient(&cobra.Command{
		Use: "mark DAG RUN success|failed", Short: "End a run as a success or a failure, by marking its tasks", ValidArgsFunction: completeMarkArguments(2),
	}, newRunHandler(func(cmd *cobra.Command, client *rpc.Client, run *service.Run, extraArgs []string) error {
		return markTasks(cmd, client, run, req, extraArgs[0])
	})))
}

func newRunsNoteCommand() *cobra.Command {
	return withWritableClient(&cobra.Command{Use: "note DAG RUN TEXT", Short: "Replace a run's note", ValidArgsFunction: completeIDs(2)},
		newRunHandler(func(cmd *cobra.Command, client *rpc.Client, run *service.Run, extraArgs []string) error {
			return sendRequest(cmd, client, request.SetNote{RunRef: run.Ref(), Note: extraArgs[0]}, "Stored the note of run %s.", run.RunID)
		}))
}

func newRunsDeleteCommand() *cobra.Command {
	return withYesFlag(withWritableClient(&cobra.Command{
		Use: "delete DAG RUN", Short: "Delete a run with its logs", ValidArgsFunction: completeIDs(2),
	}, newRunHandler(func(cmd *cobra.Command, client *rpc.Client, run *service.Run, _ []string) error {
		if err := confirmAction(cmd, "Delete run %s of %s with its logs?", run.RunID, run.DagID); err != nil {
			return err
		}
		return sendRequest(cmd, client, request.DeleteRun{RunRef: run.Ref()}, "Deleted run %s.", run.RunID)
	})))
}
