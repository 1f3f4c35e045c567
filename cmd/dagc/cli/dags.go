package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/progress"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

func newDagsCommand() *cobra.Command {
	return newParentCommand("dags", "List, trigger and pause dags",
		newDagsListCommand(), newDagsDetailsCommand(), newDagsErrorsCommand(), newRunsListCommand("list-runs"),
		newDagsStateCommand(), newDagsNextCommand(), newDagsShowCommand(), newDagsTriggerCommand(), newDagsWhyCommand(),
		newDagsPauseCommand(true), newDagsPauseCommand(false), newDagsDeleteCommand(), newDagsTestCommand(),
		newDagsReserializeCommand(), newDagsResetScheduleCommand())
}

func newDagTable() tableFormat[service.Dag] {
	return tableFormat[service.Dag]{"DAG,FILE,PAUSED,SCHEDULE,NEXT RUN,OWNER,TAGS", func(d service.Dag) []any {
		var next time.Time
		if d.Next != nil && !d.Paused {
			next = d.Next.RunAfter
		}
		return []any{d.ID, d.File, d.Paused, timetable.Describe(d.Schedule), formatTime(next), d.Owner, d.Tags}
	}}
}

func newDagsListCommand() *cobra.Command {
	var (
		directoryFlags dagDirectoryFlags
		filter         store.DagFilter
		local          bool
	)
	cmd := withFormatFlags(withReadOnlyClient(&cobra.Command{Use: "list", Short: "List the dags"},
		directoryFlags.newCatalogHandler(func(cmd *cobra.Command, dags daglookup.Catalog, _ []string) error {
			listDags := dags.ListAll
			if local {
				listDags = dags.ListLocal
			}
			result, err := listDags(cmd.Context(), filter)
			if err != nil {
				return err
			}
			if result.Broken > 0 {
				cmd.PrintErrf("%s cannot be loaded; `dagc dags list-import-errors` shows why.\n", english.Plural(result.Broken, "file", ""))
			}
			return newDagTable().printItems(cmd, result.Dags...)
		})))
	cmd.Flags().StringArrayVar(&filter.Tags, "tag", nil, "list only the dags with this `TAG`")
	cmd.Flags().BoolVarP(&local, "local", "l", false, "read the dag directory instead of the store")
	directoryFlags.addFlags(cmd).ValidArgsFunction = cobra.NoFileCompletions
	return cmd
}

func newDagsDetailsCommand() *cobra.Command {
	var directoryFlags dagDirectoryFlags
	return directoryFlags.addFlags(withFormatFlags(withReadOnlyClient(&cobra.Command{Use: "details DAG", Short: "Show a dag's settings"},
		directoryFlags.newDagHandler(func(cmd *cobra.Command, d daglookup.Dag) error {
			if isJSONOutput(cmd) {
				return newDagTable().printItems(cmd, *d.Dag)
			}
			rows := [][]any{
				{"dag", d.ID}, {"description", cmp.Or(d.Description, d.Definition.Meta.Doc)}, {"file", d.Path()}, {"version", d.Version}, {"paused", d.Paused},
				{"stale", d.Stale}, {"schedule", timetable.Describe(d.Schedule)}, {"timezone", d.Schedule.Timezone}, {"catchup", d.Schedule.Catchup},
				{"max active runs", d.MaxActiveRuns}, {"owner", d.Owner}, {"tags", d.Tags}, {"tasks", len(d.Definition.Tasks)},
			}
			if d.Schedule.Overlap != "" {
				rows = append(rows, []any{"overlap", d.Schedule.Overlap})
			}
			if d.SkippedTicks.Count > 0 {
				rows = append(rows, []any{"skipped ticks", d.SkippedTicks.String()})
			}
			for _, p := range d.Definition.Params {
				rows = append(rows, []any{"param " + p.Name, p.Type})
			}
			return tableFormat[[]any]{"SETTING,VALUE", func(row []any) []any { return row }}.printItems(cmd, rows...)
		}))))
}

// printImportErrors prints the stored import errors, and returns errReported if there are any.
func printImportErrors(cmd *cobra.Command, client *rpc.Client) error {
	importErrors, err := client.Call(cmd.Context(), rpc.ListImportErrors, store.ImportErrorFilter{})
	switch {
	case err != nil:
	case isJSONOutput(cmd):
		err = printJSON(cmd, importErrors.Items)
	default:
		for _, file := range importErrors.Items {
			fmt.Fprintln(cmd.OutOrStdout(), file.Report)
		}
	}
	if err == nil && importErrors.Total > 0 {
		return errReported
	}
	return err
}

func newDagsErrorsCommand() *cobra.Command {
	var directoryFlags dagDirectoryFlags
	var local bool
	cmd := withFormatFlags(withReadOnlyClient(&cobra.Command{Use: "list-import-errors", Short: "Show why files cannot be loaded, and exit 1 if any cannot"},
		directoryFlags.newCatalogHandler(func(cmd *cobra.Command, dags daglookup.Catalog, _ []string) error {
			isServed, err := dags.IsServed(cmd.Context())
			if err != nil {
				return err
			} else if (isServed || !dags.HasDirectory()) && !local {
				return printImportErrors(cmd, dags.Client)
			}
			return dags.Preview(cmd.Context(), func(client *rpc.Client) error { return printImportErrors(cmd, client) })
		})))
	cmd.Flags().BoolVarP(&local, "local", "l", false, "read the dag directory, even if a server runs")
	directoryFlags.addFlags(cmd).ValidArgsFunction = cobra.NoFileCompletions
	return cmd
}

func newDagsStateCommand() *cobra.Command {
	return withReadOnlyClient(&cobra.Command{Use: "state DAG RUN", Short: "Print the state of a run", ValidArgsFunction: completeIDs(2)},
		newRunHandler(func(cmd *cobra.Command, _ *rpc.Client, run *service.Run, _ []string) error {
			state := run.State
			if state == engine.RunCancelled {
				state = engine.RunFailed // Scripts poll this command until it prints one of Airflow's final states.
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), state)
			return err
		}))
}

func newDagsNextCommand() *cobra.Command {
	var directoryFlags dagDirectoryFlags
	var count int
	cmd := withReadOnlyClient(&cobra.Command{Use: "next-execution DAG", Short: "Print the logical dates of a dag's next runs"},
		directoryFlags.newDagHandler(func(cmd *cobra.Command, dag daglookup.Dag) error {
			if count < 1 || count > maxNextRuns {
				return newUsageError("-n must be from 1 to %d", maxNextRuns)
			}
			schedule, err := timetable.New(dag.Schedule)
			if err != nil {
				return err
			}
			now := time.Now()
			run, ok := schedule.First(now)
			if dag.LastTick != nil {
				run, ok = schedule.Next(*dag.LastTick, now)
			}
			if !ok {
				cmd.PrintErrf("No runs: %s.\n", explainNoRuns(dag.Definition, schedule))
			}
			for ; ok && count > 0; count-- {
				fmt.Fprintln(cmd.OutOrStdout(), progress.FormatDate(run.LogicalDate.In(schedule.Location())))
				run, ok = schedule.Next(run, now)
			}
			return nil
		}))
	cmd.Flags().IntVarP(&count, "num-executions", "n", 1, "print `N` dates")
	return directoryFlags.addFlags(cmd)
}

func newDagsShowCommand() *cobra.Command {
	var directoryFlags dagDirectoryFlags
	return directoryFlags.addFlags(withReadOnlyClient(&cobra.Command{Use: "show DAG", Short: "Print a dag's graph for Graphviz"},
		directoryFlags.newDagHandler(func(cmd *cobra.Command, dag daglookup.Dag) error {
			return printGraph(cmd.OutOrStdout(), dag.Definition, "dot", nil)
		})))
}
