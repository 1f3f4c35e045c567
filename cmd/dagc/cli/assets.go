package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func newAssetsCommand() *cobra.Command {
	assets := tableFormat[service.Asset]{"ID,URI,UPDATED,PRODUCERS,CONSUMERS,FRESHNESS", func(a service.Asset) []any {
		var producers []string
		for _, producer := range a.Producers {
			producers = append(producers, producer.DagID+"."+producer.Task)
		}
		return []any{a.ID, a.URI, formatTime(a.Updated), producers, a.Consumers, formatFreshness(a.Freshness)}
	}}
	listCommand := assets.newListCommand(&cobra.Command{Use: "list", Short: "List the assets"}, listAssets)
	return newParentCommand("assets", "List assets, their partitions and events; post an event; rebuild partitions",
		listCommand, newAssetsStatusCommand(), newAssetsRebuildCommand(), newRebuildsCommand(),
		newAssetsDetailsCommand(assets), newAssetsEventsCommand(), newAssetsPostCommand(),
		newAssetsWatchersCommand())
}

func listAssets(cmd *cobra.Command, client *rpc.Client, _ []string) ([]service.Asset, error) {
	result, err := client.Call(cmd.Context(), rpc.ListAssets, store.AssetFilter{Active: true})
	return result.Items, err
}

func completeAssets() cobra.CompletionFunc {
	return completeFirstArgument(listAssets, func(a service.Asset) string { return a.URI })
}

func newAssetsDetailsCommand(assets tableFormat[service.Asset]) *cobra.Command {
	var uri string
	cmd := assets.newListCommand(&cobra.Command{Use: "details [URI]", Short: "Show one asset", ValidArgsFunction: completeAssets()},
		func(cmd *cobra.Command, client *rpc.Client, args []string) ([]service.Asset, error) {
			if (uri == "") == (len(args) == 0) {
				return nil, newUsageError("give the asset's URI once")
			}
			uri = cmp.Or(append(args, uri)...)
			result, err := client.Call(cmd.Context(), rpc.ListAssets, store.AssetFilter{URI: uri})
			if result.Total == 0 {
				return nil, cmp.Or(err, fmt.Errorf("there is no asset `%s`", uri))
			}
			return result.Items, err
		})
	cmd.Flags().StringVar(&uri, "uri", "", "the asset's `URI`, as in Airflow's CLI")
	_ = cmd.RegisterFlagCompletionFunc("uri", completeAssets())
	return cmd
}

func newAssetsEventsCommand() *cobra.Command {
	var limit uint32
	events := tableFormat[service.Event]{"ID,URI,AT,FROM,STARTED,PARTITION,LOGICAL DATE", func(e service.Event) []any {
		var startedDagIDs []string
		for _, run := range e.Runs {
			startedDagIDs = append(startedDagIDs, run.DagID)
		}
		return []any{e.ID, e.URI, formatTime(e.At), cmp.Or(e.PostedBy, e.DagID+"."+e.Task), startedDagIDs, e.Partition, formatTime(e.LogicalDate)}
	}}
	cmd := withReadOnlyClient(&cobra.Command{Use: "events [URI]", Short: "List the updates of assets, the newest first", ValidArgsFunction: completeAssets()},
		func(cmd *cobra.Command, client *rpc.Client, args []string) error {
			result, err := client.Call(cmd.Context(), rpc.ListEvents, store.EventFilter{URI: cmp.Or(args...), Limit: int(limit), OmitOutputs: true})
			if err != nil {
				return err
			}
			if isJSONOutput(cmd) {
				return printJSON(cmd, streamEventOutputs(cmd.Context(), client, result.Items))
			}
			return events.printItems(cmd, result.Items...)
		})
	return withLimitFlag(withFormatFlags(cmd), &limit)
}

// streamEventOutputs yields each of events with its Extra, which it reads one at a time.
func streamEventOutputs(ctx context.Context, client *rpc.Client, events []service.Event) jsonStream[service.Event] {
	return func(yield func(service.Event, error) bool) {
		for _, event := range events {
			var err error
			event.Extra, err = client.Call(ctx, rpc.GetEventOutput, event.ID)
			if !yield(event, err) {
				return
			}
		}
	}
}

func newAssetsPostCommand() *cobra.Command {
	var extra, partition string
	cmd := withWritableClient(&cobra.Command{Use: "post URI", Short: "Record an external update of an asset", ValidArgsFunction: completeAssets()},
		func(cmd *cobra.Command, client *rpc.Client, args []string) error {
			if extra != "" && !json.Valid([]byte(extra)) {
				return newUsageError("--extra is not valid JSON")
			}
			id, err := request.Do(cmd.Context(), client, "", request.PostEvent{URI: args[0], Partition: partition, Extra: json.RawMessage(extra)})
			if err == nil {
				cmd.PrintErrf("Posted event %d.\n", id)
			}
			return err
		})
	cmd.Flags().StringVar(&partition, "partition", "", "update the partition with this `NAME`, which a partitioned asset requires")
	cmd.Flags().StringVar(&extra, "extra", "", "pass consumers this `JSON` as the event's output")
	return cmd
}
