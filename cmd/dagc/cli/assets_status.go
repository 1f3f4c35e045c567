package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

func newAssetsStatusCommand() *cobra.Command {
	var (
		filter service.StatusFilter
		states []string
		limit  uint32
	)
	partitions := tableFormat[service.PartitionStatus]{"PARTITION,STATE,UPDATED,REASON", func(p service.PartitionStatus) []any {
		return []any{p.Name, p.State, formatTime(p.Updated), p.Reason}
	}}
	cmd := withReadOnlyClient(&cobra.Command{
		Use: "status ASSET", Short: "List an asset's partitions as present, missing, failed or stale", ValidArgsFunction: completeAssets(),
		Example: "  dagc assets status s3://lake/clicks --from 2026-03-01 --state missing,failed",
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		filter.Limit = int(limit)
		for _, state := range states {
			filter.States = append(filter.States, service.PartitionState(state))
		}
		status, err := client.Call(cmd.Context(), rpc.GetAssetStatus, rpc.StatusQuery{AssetName: args[0], Filter: filter})
		if err != nil {
			return err
		}
		if isJSONOutput(cmd) {
			return printJSON(cmd, status)
		}
		defer printStatusSummary(cmd, status)
		return partitions.printItems(cmd, status.Partitions...)
	})
	addPartitionRangeFlags(cmd, &filter.PartitionRange)
	cmd.Flags().StringSliceVar(&states, "state", nil, "list only the partitions in these `STATES`: present, missing, failed or stale")
	setFlagCompletions(cmd, "state", "present", "missing", "failed", "stale")
	return withLimitFlag(withFormatFlags(cmd), &limit)
}

func addPartitionRangeFlags(cmd *cobra.Command, selection *request.PartitionRange) {
	cmd.Flags().StringVar(&selection.From, "from", "", "the first `DATE`, time or period, in the asset's timezone")
	cmd.Flags().StringVar(&selection.To, "to", "", "the last `DATE`, time or period")
	cmd.Flags().StringArrayVar(&selection.Keys, "key", nil, "select only the partitions with this `KEY`; repeatable")
}

func printStatusSummary(cmd *cobra.Command, status *service.AssetStatus) {
	var counts []string
	for _, state := range service.PartitionStates() {
		counts = append(counts, fmt.Sprint(status.Counts[state], " ", state))
	}
	cmd.PrintErrf("%s, %s: %s.\n", formatCell(status.URI), status.Partitioning, strings.Join(counts, ", "))
	if len(status.Partitions) < status.Total {
		cmd.PrintErrf("These are the newest %d of %d. See --state and --limit.\n", len(status.Partitions), status.Total)
	}
	if status.Freshness != nil {
		cmd.PrintErrf("Freshness: %s.\n", formatFreshness(status.Freshness))
	}
}

// formatFreshness formats freshness, which may be nil, as "26h, late since TIME" or "26h, fresh until TIME".
func formatFreshness(freshness *service.Freshness) string {
	if freshness == nil {
		return ""
	}
	state := "fresh until"
	if freshness.IsLate {
		state = "late since"
	}
	return fmt.Sprintf("%s, %s %s", ir.Duration(freshness.Seconds*float64(time.Second)), state, formatTime(freshness.LateAt))
}
