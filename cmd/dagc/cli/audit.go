package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/store"
)

func newAuditCommand() *cobra.Command {
	var (
		filter store.AuditFilter
		limit  uint32
		offset uint32
	)
	cmd := tableFormat[store.AuditEntry]{"AT,USER,VIA,OPERATION,DAG,RUN,TASK,NAME,DETAIL", func(e store.AuditEntry) []any {
		tasks := cmp.Or(e.AffectedTasks, e.Task)
		return []any{formatTime(e.At), e.User, strings.TrimSpace(e.Via + " " + e.Address), e.Operation, e.DagID, e.RunID, tasks, e.Name, e.Detail}
	}}.newListCommand(&cobra.Command{Use: "audit [DAG]", Short: "List who changed what, the newest first", ValidArgsFunction: completeIDs(1)},
		func(cmd *cobra.Command, client *rpc.Client, args []string) ([]store.AuditEntry, error) {
			filter.DagID = cmp.Or(args...)
			filter.Page = store.Page{Offset: int(offset), Limit: int(limit)}
			entries, err := client.Call(cmd.Context(), rpc.ListAuditEntries, filter)
			return entries.Items, err
		})
	cmd.Flags().StringVarP(&filter.User, "username", "u", "", "list only the changes of this `USER`")
	cmd.Flags().StringVar(&filter.Operation, "operation", "", "list only this `OPERATION`, such as run.trigger")
	cmd.Flags().Uint32Var(&offset, "offset", 0, "skip the newest `N`")
	return withLimitFlag(cmd, &limit)
}
