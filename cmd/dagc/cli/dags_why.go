package cli

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dagc/cmd/internal/daglookup"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// maxListedInputs bounds the missing partitions of one asset that an explanation names.
const maxListedInputs = 5

func newDagsWhyCommand() *cobra.Command {
	var limit uint32
	cmd := withReadOnlyClient(&cobra.Command{
		Use: "why DAG [PARTITION]", Short: "Explain why the partitions of a dag have no run yet", ValidArgsFunction: completeIDs(1),
		Example: "  dagc dags why rollup\n  dagc dags why rollup 2026-03-29",
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		filters := []store.DagPartitionFilter{{State: store.PartitionReady}, {State: store.PartitionWaiting}}
		if len(args) > 1 {
			filters = []store.DagPartitionFilter{{Name: args[1]}}
		}
		var partitions []service.DagPartition
		for _, filter := range filters {
			filter.DagID = args[0]
			filter.Limit = int(limit)
			filter.NewestFirst = true
			listing, err := client.Call(cmd.Context(), rpc.ListDagPartitions, filter)
			if err != nil {
				return err
			}
			partitions = append(partitions, listing.Items...)
		}
		dag, err := client.Call(cmd.Context(), rpc.GetDag, args[0])
		if err != nil {
			return err
		}
		watchers, err := daglookup.ExplainWatchers(cmd.Context(), client, dag.ID, false)
		if err != nil {
			return err
		}
		cmd.PrintErr(watchers)
		if dag.Paused {
			cmd.PrintErrln("The dag is paused. Its new events are applied once it is unpaused.")
		} else if len(partitions) == 0 && !isJSONOutput(cmd) {
			cmd.PrintErrln("No partition waits for a run.")
			return nil
		}
		return tableFormat[service.DagPartition]{"PARTITION,STATE,REASON", func(p service.DagPartition) []any {
			return []any{p.Name, p.State, explainPartition(p)}
		}}.printItems(cmd, partitions...)
	})
	return withLimitFlag(withFormatFlags(cmd), &limit)
}

func explainPartition(p service.DagPartition) string {
	switch {
	case p.Rebuild != 0:
		return fmt.Sprintf("waits for rebuild %d to start its run", p.Rebuild)
	case p.State == store.PartitionStarted && p.Run == nil:
		return "its run has been removed, and no input has changed since"
	case p.State == store.PartitionStarted:
		return fmt.Sprintf("its run %s (%s) has the current inputs", p.Run.RunID, p.Run.State)
	case p.State == store.PartitionReady && p.Run != nil && !p.Run.Record.Status.Done:
		return fmt.Sprintf("has newer inputs than its run %s, and waits for that to end", p.Run.RunID)
	case p.State == store.PartitionReady:
		return "has its inputs, and waits for the dag's max_active_runs to allow a run"
	case len(p.Missing) == 0:
		return "waits for a new event or a trigger"
	}
	clauses := make([]string, len(p.Missing))
	for i, input := range p.Missing {
		names := strings.Join(input.Partitions[:min(len(input.Partitions), maxListedInputs)], ", ")
		if len(input.Partitions) > maxListedInputs {
			names += ", …"
		}
		required := english.Plural(input.RequiredCount, "partition", "")
		clauses[i] = fmt.Sprintf("%d of %s of %s (%s)", len(input.Partitions), required, input.URI, names)
	}
	return "waits for " + strings.Join(clauses, ", and ")
}
