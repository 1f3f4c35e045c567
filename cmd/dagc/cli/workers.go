package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

func newWorkersCommand() *cobra.Command {
	workers := tableFormat[request.Worker]{"QUEUE,WORKER,KIND,STATE,RUNNING,SLOTS", func(w request.Worker) []any {
		return []any{w.Queue, w.Name, w.Kind, w.State, w.Running, w.Slots}
	}}
	queues := tableFormat[request.Queue]{"QUEUE,WORKERS,SLOTS,RUNNING,WAITING", func(q request.Queue) []any {
		return []any{q.Name, q.Workers, q.Slots, q.Running, q.Waiting}
	}}
	return newParentCommand("workers", "List the workers and their queues, and manage join tokens",
		workers.newListCommand(&cobra.Command{Use: "list", Short: "List the connected workers"},
			newClusterLister(func(c *request.Cluster) []request.Worker { return c.Workers })),
		queues.newListCommand(&cobra.Command{Use: "queues", Short: "List the queues, with the tasks that wait in each"},
			newClusterLister(func(c *request.Cluster) []request.Queue { return c.Queues })),
		newJoinTokensCommand())
}

func newClusterLister[T any](selectItems func(*request.Cluster) []T) func(*cobra.Command, *rpc.Client, []string) ([]T, error) {
	return func(cmd *cobra.Command, client *rpc.Client, _ []string) ([]T, error) {
		activity, err := request.Do(cmd.Context(), client, "", request.GetActivity{})
		if err != nil {
			return nil, err
		} else if activity.Cluster == nil {
			return nil, errors.New("no server with workers is running; start one with `dagc serve --nats embedded`")
		}
		return selectItems(activity.Cluster), nil
	}
}

func newJoinTokensCommand() *cobra.Command {
	var queue string
	create := withWritableClient(&cobra.Command{
		Use: "create", Short: "Print a new token for the workers of one queue",
		Long: "Print a new token for the workers of one queue. It is shown only once.\n\nIts bearer can claim that queue's tasks, with the secrets that they reference.",
	}, func(cmd *cobra.Command, client *rpc.Client, _ []string) error {
		secret, err := client.Call(cmd.Context(), rpc.CreateJoinToken, queue)
		if err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), secret)
		}
		return err
	})
	create.Flags().StringVar(&queue, "queue", protocol.DefaultQueue, "the `NAME` of the queue")
	tokens := tableFormat[store.JoinToken]{"ID,QUEUE,CREATED", func(t store.JoinToken) []any { return []any{t.ID, t.Queue, formatTime(t.Created)} }}
	return newParentCommand("tokens", "Manage the tokens with which workers join", create,
		tokens.newListCommand(&cobra.Command{Use: "list", Short: "List the tokens"},
			func(cmd *cobra.Command, client *rpc.Client, _ []string) ([]store.JoinToken, error) {
				return client.Call(cmd.Context(), rpc.ListJoinTokens, rpc.None{})
			}),
		withWritableClient(&cobra.Command{Use: "revoke ID", Short: "Revoke a token; its workers finish their tasks and exit"},
			func(cmd *cobra.Command, client *rpc.Client, args []string) error {
				_, err := client.Call(cmd.Context(), rpc.RevokeJoinToken, args[0])
				return err
			}))
}
