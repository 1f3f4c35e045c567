package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func newAssetsWatchersCommand() *cobra.Command {
	watchers := tableFormat[service.Watcher]{"URI,WATCHER,STATE,LAST EVENT,DAGS,MESSAGE", func(w service.Watcher) []any {
		firstLine, _, _ := strings.Cut(w.Message, "\n")
		return []any{w.URI, w.Name, w.State, formatTime(w.LastEventTime), w.DagIDs, firstLine}
	}}
	cmd := &cobra.Command{Use: "watchers [URI]", Short: "List the watchers of assets, and why any is failing", ValidArgsFunction: completeAssets()}
	return watchers.newListCommand(cmd, func(cmd *cobra.Command, client *rpc.Client, args []string) ([]service.Watcher, error) {
		return client.Call(cmd.Context(), rpc.ListWatchers, store.WatcherFilter{URI: cmp.Or(args...)})
	})
}
