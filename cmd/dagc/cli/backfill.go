package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/progress"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/stdlib/timetable"
)

func newBackfillCommand() *cobra.Command {
	return newParentCommand("backfill", "Run a dag for a range of past dates",
		newBackfillCreateCommand(),
		newBackfillTable().newListCommand(&cobra.Command{
			Use: "list [DAG]", Short: "List backfills with their progress, the newest first", ValidArgsFunction: completeIDs(1),
		}, listBackfills),
		newBackfillUpdateCommand("pause", "Stop a backfill from starting more runs", "Paused",
			func(id int64) request.Typed[request.Done] { return request.PauseBackfill{ID: id, Paused: true} }),
		newBackfillUpdateCommand("unpause", "Resume a paused backfill", "Unpaused",
			func(id int64) request.Typed[request.Done] { return request.PauseBackfill{ID: id} }),
		withYesFlag(newBackfillUpdateCommand("cancel", "Cancel the unfinished runs of a backfill", "Cancelled",
			func(id int64) request.Typed[request.Done] { return request.CancelBackfill{ID: id} })))
}

func listBackfills(cmd *cobra.Command, client *rpc.Client, args []string) ([]service.Backfill, error) {
	return findBackfills(cmd.Context(), client, store.BackfillFilter{DagID: cmp.Or(args...)})
}

// findBackfills returns the backfills that match filter, with From and To in the dag's timezone, like
// logical dates.
func findBackfills(ctx context.Context, client *rpc.Client, filter store.BackfillFilter) ([]service.Backfill, error) {
	result, err := client.Call(ctx, rpc.ListBackfills, filter)
	for i := range result.Items {
		b := &result.Items[i]
		dag, err := client.Call(ctx, rpc.GetDag, b.DagID)
		if err != nil {
			return nil, err
		}
		zone, err := timetable.Location(dag.Schedule.Timezone)
		if err != nil {
			return nil, err
		}
		b.From = b.From.In(zone)
		b.To = b.To.In(zone)
	}
	return result.Items, err
}

func newBackfillTable() tableFormat[service.Backfill] {
	return tableFormat[service.Backfill]{"ID,DAG,FROM,TO,STATE,QUEUED,RUNNING,SUCCESS,FAILED,CANCELLED", func(b service.Backfill) []any {
		state := "active"
		switch {
		case b.Cancelled:
			state = "cancelled"
		case !b.Completed.IsZero():
			state = "ended"
		case b.Paused:
			state = "paused"
		}
		return []any{
			b.ID, b.DagID, progress.FormatDate(b.From), progress.FormatDate(b.To), state,
			b.Runs[engine.RunQueued], b.Runs[engine.RunRunning], b.Runs[engine.RunSuccess], b.Runs[engine.RunFailed],
			b.Runs[engine.RunCancelled],
		}
	}}
}

func newBackfillCreateCommand() *cobra.Command {
	var (
		directoryFlags dagDirectoryFlags
		params         paramFlags
		req            request.Backfill
	)
	cmd := withFormatFlags(withWritableClient(&cobra.Command{
		Use: "create", Short: "Queue a run for each tick of a dag's schedule in a range",
		Example: "  dagc backfill create --dag-id sales --from-date 2026-03-01 --to-date 2026-03-31 --dry-run",
	}, directoryFlags.newCatalogHandler(func(cmd *cobra.Command, dags daglookup.Catalog, _ []string) error {
		client := dags.Client
		dag, err := dags.CompileCurrent(cmd.Context(), req.DagID)
		if err != nil {
			return err
		}
		if req.Params, err = params.encodeJSON(dag.Definition); err != nil {
			return err
		}
		plan, err := request.Do(cmd.Context(), client, "", req)
		if err != nil {
			return err
		}
		if plan.Kept > 0 {
			cmd.PrintErrf("Dates whose runs are left as they are: %d. See --reprocess-behavior.\n", plan.Kept)
		}
		if req.DryRun {
			return tableFormat[time.Time]{"LOGICAL DATE", func(date time.Time) []any { return []any{progress.FormatDate(date)} }}.printItems(cmd, plan.Dates...)
		}
		warnIfNotScheduling(cmd, client, dag.ID)
		created, err := findBackfills(cmd.Context(), client, store.BackfillFilter{ID: plan.ID})
		if err != nil {
			return err
		}
		return newBackfillTable().printItems(cmd, created...)
	})))
	flags := cmd.Flags()
	flags.StringVar(&req.DagID, "dag-id", "", "the `ID` of the dag")
	flags.StringVar(&req.From, "from-date", "", "the first logical `DATE`, in the dag's timezone")
	flags.StringVar(&req.To, "to-date", "", "the last logical `DATE`")
	flags.IntVar(&req.MaxActiveRuns, "max-active-runs", 10, "keep at most `N` of its runs active")
	flags.StringVar((*string)(&req.Reprocess), "reprocess-behavior", string(request.ReprocessNone), "`WHICH` existing runs to rerun: none, failed or completed")
	flags.BoolVar(&req.Backwards, "run-backwards", false, "start with the latest date")
	flags.BoolVar(&req.DryRun, "dry-run", false, "list the dates, and queue nothing")
	for _, name := range []string{"dag-id", "from-date", "to-date"} {
		_ = cmd.MarkFlagRequired(name)
	}
	setFlagCompletions(cmd, "reprocess-behavior", string(request.ReprocessNone), string(request.ReprocessFailed), string(request.ReprocessCompleted))
	directoryFlags.addFlags(params.addFlags(cmd, "dag-run-conf", ""))
	_ = cmd.RegisterFlagCompletionFunc("dag-id", cmd.ValidArgsFunction)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return cmd
}

func newBackfillUpdateCommand(verb, short, pastTense string, newRequest func(id int64) request.Typed[request.Done]) *cobra.Command {
	return withWritableClient(&cobra.Command{
		Use: verb + " ID", Short: short,
		ValidArgsFunction: completeFirstArgument(listBackfills, func(b service.Backfill) string { return cobra.CompletionWithDesc(fmt.Sprint(b.ID), b.DagID) }),
	}, newUpdateHandler("backfill", pastTense, newRequest))
}
