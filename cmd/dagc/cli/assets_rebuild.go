package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/progress"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func newAssetsRebuildCommand() *cobra.Command {
	var req request.Rebuild
	cmd := withFormatFlags(withWritableClient(&cobra.Command{
		Use: "rebuild ASSET", Short: "Run the dags that produce an asset's partitions, in lineage order", ValidArgsFunction: completeAssets(),
		Example: "  dagc assets rebuild s3://lake/clicks --from 2026-03-01 --to 2026-03-07 --downstream --dry-run",
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		asset, err := client.Call(cmd.Context(), rpc.FindAsset, args[0])
		if err != nil {
			return err
		}
		req.URI = asset.URI
		plan, err := request.Do(cmd.Context(), client, "", req)
		if err != nil {
			return err
		}
		if len(plan.OtherConsumers) > 0 {
			cmd.PrintErrf("These dags are outside the rebuild, and may start on each of its events: %s.\n", formatCell(plan.OtherConsumers))
		}
		if req.DryRun {
			return tableFormat[request.PlannedRun]{"DAG,PARTITION OR DATE", func(run request.PlannedRun) []any {
				return []any{run.DagID, formatPartitionOrDate(run.Partition, run.LogicalDate)}
			}}.printItems(cmd, plan.Runs...)
		}
		var dagIDs []string
		for _, run := range slices.CompactFunc(plan.Runs, func(a, b request.PlannedRun) bool { return a.DagID == b.DagID }) {
			dagIDs = append(dagIDs, run.DagID)
		}
		warnIfNotScheduling(cmd, client, dagIDs...)
		rebuild, err := client.Call(cmd.Context(), rpc.GetRebuild, plan.ID)
		if err != nil {
			return err
		}
		return newRebuildTable().printItems(cmd, rebuild)
	}))
	addPartitionRangeFlags(cmd, &req.PartitionRange)
	flags := cmd.Flags()
	flags.BoolVar(&req.Upstream, "upstream", false, "first rebuild the partitions that these depend on")
	flags.BoolVar(&req.Downstream, "downstream", false, "then rebuild the partitions that depend on these, each once")
	flags.IntVar(&req.MaxActiveRuns, "max-active-runs", 10, "keep at most `N` runs of each dag active")
	flags.BoolVar(&req.DryRun, "dry-run", false, "list the runs in order, and queue nothing")
	return cmd
}

func formatPartitionOrDate(partition string, logicalDate time.Time) string {
	return cmp.Or(partition, progress.FormatDate(logicalDate))
}

func newRebuildTable() tableFormat[service.Rebuild] {
	return tableFormat[service.Rebuild]{"ID,ASSET,FROM,TO,STATE,PENDING,RUNNING,SUCCESS,FAILED,SKIPPED,CANCELLED", func(r service.Rebuild) []any {
		return []any{
			r.ID, r.URI, r.FirstPartition, r.LastPartition, r.State, r.Steps[store.StepPending], r.Steps[store.StepRunning], r.Steps[store.StepSuccess],
			r.Steps[store.StepFailed] + r.Steps[store.StepUpstreamFailed], r.Steps[store.StepSkipped], r.Steps[store.StepCancelled],
		}
	}}
}

func newRebuildsCommand() *cobra.Command {
	steps := tableFormat[store.RebuildStep]{"DAG,PARTITION OR DATE,STATE,RUN,MESSAGE", func(s store.RebuildStep) []any {
		return []any{s.DagID, formatPartitionOrDate(s.Partition, s.LogicalDate), s.State, s.RunID, s.Message}
	}}
	return newParentCommand("rebuilds", "List, pause and cancel the rebuilds of assets",
		newRebuildTable().newListCommand(&cobra.Command{Use: "list", Short: "List rebuilds with their progress, the newest first"}, listRebuilds),
		steps.newListCommand(&cobra.Command{
			Use: "show ID", Short: "List the runs of a rebuild, in lineage order", ValidArgsFunction: completeRebuilds(),
		}, listRebuildSteps),
		newRebuildUpdateCommand("pause", "Stop a rebuild from starting more runs", "Paused",
			func(id int64) request.Typed[request.Done] { return request.PauseRebuild{ID: id, Paused: true} }),
		newRebuildUpdateCommand("unpause", "Resume a paused rebuild", "Unpaused",
			func(id int64) request.Typed[request.Done] { return request.PauseRebuild{ID: id} }),
		withYesFlag(newRebuildUpdateCommand("cancel", "Cancel the unfinished runs of a rebuild", "Cancelled",
			func(id int64) request.Typed[request.Done] { return request.CancelRebuild{ID: id} })))
}

func listRebuilds(cmd *cobra.Command, client *rpc.Client, _ []string) ([]service.Rebuild, error) {
	result, err := client.Call(cmd.Context(), rpc.ListRebuilds, store.RebuildFilter{})
	return result.Items, err
}

func listRebuildSteps(cmd *cobra.Command, client *rpc.Client, args []string) ([]store.RebuildStep, error) {
	id, err := parseIDArgument(cmd, "rebuild", args[0])
	if err != nil {
		return nil, err
	}
	result, err := client.Call(cmd.Context(), rpc.ListRebuildSteps, store.StepFilter{Rebuild: id})
	return result.Items, err
}

func completeRebuilds() cobra.CompletionFunc {
	return completeFirstArgument(listRebuilds, func(r service.Rebuild) string { return cobra.CompletionWithDesc(fmt.Sprint(r.ID), r.URI) })
}

func newRebuildUpdateCommand(verb, short, pastTense string, newRequest func(id int64) request.Typed[request.Done]) *cobra.Command {
	return withWritableClient(&cobra.Command{Use: verb + " ID", Short: short, ValidArgsFunction: completeRebuilds()},
		newUpdateHandler("rebuild", pastTense, newRequest))
}

// newUpdateHandler returns the handler of a command that sends newRequest for the backfill or rebuild, as kind says,
// whose id is its argument.
func newUpdateHandler(kind, pastTense string, newRequest func(id int64) request.Typed[request.Done]) clientHandler {
	return func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		id, err := parseIDArgument(cmd, kind, args[0])
		if err != nil {
			return err
		}
		if cmd.Flag("yes") != nil {
			if err := confirmAction(cmd, "Do you want to %s %s %d?", cmd.Name(), kind, id); err != nil {
				return err
			}
		}
		return sendRequest(cmd, client, newRequest(id), "%s %s %d.", pastTense, kind, id)
	}
}

func parseIDArgument(cmd *cobra.Command, kind, text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id < 1 {
		return 0, newUsageError("%q is not a %s ID; see `%s list`", text, kind, cmd.Parent().CommandPath())
	}
	return id, nil
}
