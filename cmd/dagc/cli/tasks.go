package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/progress"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

func newTasksCommand() *cobra.Command {
	printExplanation := func(cmd *cobra.Command, client *rpc.Client, run *service.Run, task *service.Task) error {
		explanation, err := daglookup.ExplainTask(cmd.Context(), client, run, task)
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), explanation)
		}
		return err
	}
	printState := func(cmd *cobra.Command, _ *rpc.Client, _ *service.Run, task *service.Task) error {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), task.State)
		return err
	}
	return newParentCommand("tasks", "Inspect the tasks of a run, and clear, mark or approve them",
		newTasksListCommand(), newTasksStatesCommand(), newTasksLogsCommand(),
		newTaskCommand("why", "Explain what a task waits for, or why it is in its state", printExplanation),
		newAirflowTaskCommand("state", "Print the state of a task", printState),
		newAirflowTaskCommand("failed-deps", "Explain what a task waits for, as `why` does", printExplanation),
		newTasksClearCommand(), newTasksMarkCommand(), newTasksApprovalsCommand(), newTasksApproveCommand(),
		newTasksTestCommand(false), newTasksTestCommand(true))
}

// taskHandler is the body of a command that reads one task of a run.
type taskHandler func(*cobra.Command, *rpc.Client, *service.Run, *service.Task) error

func (handle taskHandler) runOnTask(cmd *cobra.Command, client *rpc.Client, dagID, runName, taskName string) error {
	run, task, err := daglookup.FindTask(cmd.Context(), client, dagID, runName, taskName)
	if err != nil {
		return err
	}
	return handle(cmd, client, run, task)
}

func newTaskCommand(verb, short string, handle taskHandler) *cobra.Command {
	return withReadOnlyClient(&cobra.Command{
		Use: verb + " DAG [RUN] TASK", Short: short + "; by default in the latest run", ValidArgsFunction: completeIDs(3),
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		if len(args) == 2 {
			args = slices.Insert(args, 1, service.Latest)
		}
		return handle.runOnTask(cmd, client, args[0], args[1], args[2])
	})
}

// newAirflowTaskCommand is newTaskCommand with the arguments in Airflow's order.
func newAirflowTaskCommand(verb, short string, handle taskHandler) *cobra.Command {
	var index int
	cmd := withReadOnlyClient(&cobra.Command{Use: verb + " DAG TASK RUN", Short: short, ValidArgsFunction: completeIDs(1)},
		func(cmd *cobra.Command, client *rpc.Client, args []string) error {
			return handle.runOnTask(cmd, client, args[0], args[2], engine.Key{Task: args[1], Index: index}.String())
		})
	cmd.Flags().IntVar(&index, "map-index", engine.Unmapped, "select element `N` of a mapped task")
	return cmd
}

func newTasksLogsCommand() *cobra.Command {
	var req service.LogRequest
	cmd := newTaskCommand("logs", "Print the log of a task", func(cmd *cobra.Command, client *rpc.Client, run *service.Run, task *service.Task) error {
		out := &trackingWriter{Writer: cmd.OutOrStdout()}
		err := client.WriteLog(cmd.Context(), out, rpc.NewTaskRef(run, task), req)
		if err == nil && !out.written {
			cmd.PrintErrf("The log of %s is empty.\n", task.Key())
			// A try that the scheduler fails, as for a connection of another team, has its error only in its record.
			if isLatestTry := req.Try == 0 && req.Iteration == 0; isLatestTry && task.State == engine.Failed {
				cmd.PrintErrf("The try failed: %s\n", task.Message)
			}
		}
		return err
	})
	cmd.Example = `  dagc tasks logs sales load
  dagc tasks logs sales 'load[3]' --try 1
  dagc tasks logs sales load:on_failure:notify`
	cmd.Flags().IntVar(&req.Try, "try", 0, "print the log of try `N` (default the latest)")
	cmd.Flags().IntVar(&req.Iteration, "iteration", 0, "print the log of the latest try in iteration `N` of a loop")
	cmd.MarkFlagsMutuallyExclusive("try", "iteration")
	cmd.Flags().BoolVarP(&req.Follow, "follow", "f", false, "wait for the task to start, and keep printing until the try ends")
	return cmd
}

type trackingWriter struct {
	io.Writer
	written bool
}

func (w *trackingWriter) Write(data []byte) (int, error) {
	w.written = w.written || len(data) > 0
	return w.Writer.Write(data)
}

func newTasksListCommand() *cobra.Command {
	var directoryFlags dagDirectoryFlags
	return directoryFlags.addFlags(withFormatFlags(withReadOnlyClient(&cobra.Command{Use: "list DAG", Short: "Print the ids of a dag's tasks"},
		directoryFlags.newDagHandler(func(cmd *cobra.Command, dag daglookup.Dag) error {
			if !isJSONOutput(cmd) {
				_, err := fmt.Fprintln(cmd.OutOrStdout(), strings.Join(listTaskIDs(dag.Definition), "\n"))
				return err
			}
			type row struct {
				ID       string   `json:"id"`
				Action   string   `json:"action,omitempty"`
				Upstream []string `json:"upstream"`
			}
			rows := []row{}
			for _, t := range dag.Definition.Tasks {
				rows = append(rows, row{t.ID, t.Action, t.Upstream})
			}
			return printJSON(cmd, rows)
		}))))
}

func listTaskIDs(dag *ir.Dag) (ids []string) {
	for _, t := range dag.Tasks {
		ids = append(ids, t.ID)
	}
	return ids
}

func newTasksStatesCommand() *cobra.Command {
	states := tableFormat[service.Task]{"TASK,STATE,TRIES,STARTED,TOOK", func(t service.Task) []any {
		return []any{progress.FormatName(t.Key(), t.Label), t.State, t.Tries, formatTime(t.Started), formatElapsed(t.Started, t.Ended)}
	}}
	return withFormatFlags(withReadOnlyClient(&cobra.Command{
		Use: "states-for-dag-run DAG RUN", Short: "List the tasks of a run with their states", ValidArgsFunction: completeIDs(2),
	}, newRunHandler(func(cmd *cobra.Command, client *rpc.Client, run *service.Run, _ []string) error {
		if isJSONOutput(cmd) {
			return printJSON(cmd, jsonStream[service.Task](client.ReadStream(cmd.Context(), rpc.StreamTasks, run.Record.ID)))
		}
		tasks, err := client.Call(cmd.Context(), rpc.ListTasks, run.Record.ID)
		if err != nil {
			return err
		}
		return states.printItems(cmd, tasks...)
	})))
}
