package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/progress"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func newRunsCommand() *cobra.Command {
	return newParentCommand("runs", "Read the history of runs, and cancel, clear or mark them",
		newRunsListCommand("list"), newRunsShowCommand(), newRunsCancelCommand(), newRunsClearCommand(),
		newRunsMarkCommand(), newRunsFailuresCommand(), newRunsBulkCommand(), newRunsNoteCommand(), newRunsDeleteCommand())
}

var runStates = []string{
	string(engine.RunQueued), string(engine.RunRunning), string(engine.RunSuccess),
	string(engine.RunFailed), string(engine.RunCancelled), string(engine.RunInterrupted),
}

func newRunsListCommand(verb string) *cobra.Command {
	var (
		filter     store.RunFilter
		from, to   string
		noBackfill bool
	)
	cmd := newRunTable().newListCommand(&cobra.Command{
		Use: verb + " [DAG]", Short: "List runs, the newest first", ValidArgsFunction: completeIDs(1),
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) (_ []*service.Run, err error) {
		if filter.State != "" && !slices.Contains(runStates, string(filter.State)) {
			return nil, newUsageError("--state must be one of %s", strings.Join(runStates, ", "))
		}
		if filter.Limit < 0 {
			return nil, newUsageError("--limit cannot be negative")
		}
		filter.DagID = cmp.Or(args...)
		if noBackfill {
			filter.Types = []string{"manual", "scheduled", "asset_triggered"}
		}
		if filter.Dates, err = daglookup.ParseDateRange(cmd.Context(), client, filter.DagID, from, to); err != nil {
			return nil, err
		}
		return client.Call(cmd.Context(), rpc.ListRuns, filter)
	})
	flags := cmd.Flags()
	flags.StringVar((*string)(&filter.State), "state", "", "list only the runs in this `STATE`")
	flags.StringVarP(&from, "start-date", "s", "", "list only the runs from this logical `DATE` on")
	flags.StringVarP(&to, "end-date", "e", "", "list only the runs up to this logical `DATE`")
	flags.BoolVar(&noBackfill, "no-backfill", false, "exclude backfill runs")
	flags.IntVarP(&filter.Limit, "limit", "n", 0, "list only the newest `N`")
	setFlagCompletions(cmd, "state", runStates...)
	return cmd
}

func newRunTable() tableFormat[*service.Run] {
	return tableFormat[*service.Run]{"DAG,RUN,STATE,LOGICAL DATE,STARTED,TOOK", func(r *service.Run) []any {
		return []any{r.DagID, r.RunID, r.State, progress.FormatDate(r.LogicalDate), formatTime(r.Started), formatElapsed(r.EffectiveStart(), r.Ended)}
	}}
}

func newRunsShowCommand() *cobra.Command {
	var asJSON bool
	cmd := withServerFlags(&cobra.Command{
		Use: "show DAG [RUN]", Short: "Show a run and its tasks; by default the latest",
		ValidArgsFunction: completeIDs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runWithReadOnlyClient(cmd, func(client *rpc.Client) error {
				run, err := daglookup.FindRun(cmd.Context(), client, args[0], append(args, service.Latest)[1])
				if err != nil {
					return err
				} else if asJSON {
					return printRunJSON(cmd, client, run)
				}
				return printRunText(cmd, client, run)
			})
		},
	})
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON, with whole outputs")
	return cmd
}

// printRunJSON prints run as JSON, with its tasks and its hooks in separate arrays.
func printRunJSON(cmd *cobra.Command, client *rpc.Client, run *service.Run) error {
	result := struct {
		*service.Run
		Tasks jsonStream[service.Task] `json:"tasks"`
		// Hooks is filled while Tasks is encoded.
		Hooks []service.Task `json:"hooks,omitempty"`
	}{Run: run}
	result.Tasks = func(yield func(service.Task, error) bool) {
		for task, err := range client.ReadStream(cmd.Context(), rpc.StreamTasks, run.Record.ID) {
			if task.Hook != "" {
				result.Hooks = append(result.Hooks, task)
			} else if !yield(task, err) {
				return
			}
		}
	}
	return printJSON(cmd, &result)
}

func formatDefines(defines map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(defines)) {
		pairs = append(pairs, name+"="+defines[name])
	}
	return strings.Join(pairs, " ")
}

func printRunText(cmd *cobra.Command, client *rpc.Client, run *service.Run) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range [][2]string{
		{"dag", run.DagID}, {"run", run.RunID}, {"state", string(run.State)}, {"logical date", progress.FormatDate(run.LogicalDate)},
		{"partition", run.Partition},
		{"started", formatTime(run.Started)}, {"took", formatElapsed(run.EffectiveStart(), run.Ended)}, {"file", run.File},
		{"triggered by", run.TriggeredBy}, {"note", run.Note}, {"params", string(run.Params)},
		{"defines", formatDefines(run.Defines)},
	} {
		if row[1] != "" && row[1] != "{}" {
			fmt.Fprintf(table, "%s\t%s\n", row[0], formatCell(row[1]))
		}
	}
	fmt.Fprintln(table, "\nTASK\tSTATE\tTRIES\tTOOK\tRESULT")
	limitMemoryForStreaming()
	for t, err := range client.ReadStream(cmd.Context(), rpc.StreamTasks, run.Record.ID) {
		if err != nil {
			return err
		}
		const maxResultBytes = 1000 // More than the table shows.
		result := string(t.Output[:min(len(t.Output), maxResultBytes)])
		if t.State != engine.Success {
			result = progress.FormatReason(t.Cause, t.Message)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", progress.FormatName(t.Key(), t.Label), t.State, progress.FormatTryCount(&t),
			formatElapsed(t.Started, t.Ended), formatCell(truncateText(result)))
	}
	return table.Flush()
}
