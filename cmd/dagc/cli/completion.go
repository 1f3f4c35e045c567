package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/engine"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// completeFirstArgument completes a command's first argument with getName of each item that listItems
// returns.
func completeFirstArgument[T any](listItems func(*cobra.Command, *rpc.Client, []string) ([]T, error), getName func(T) string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) == 0 {
			_ = runWithReadOnlyClient(cmd, func(client *rpc.Client) error {
				items, err := listItems(cmd, client, nil)
				for _, item := range items {
					names = append(names, getName(item))
				}
				return err
			})
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

// setFlagCompletions completes flag with fixed values.
func setFlagCompletions(cmd *cobra.Command, flag string, values ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

// completeIDs completes up to count arguments: a dag, one of its runs, and a task of that run.
func completeIDs(count int) cobra.CompletionFunc {
	const maxRunCompletions = 50
	return func(cmd *cobra.Command, args []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		err := runWithReadOnlyClient(cmd, func(client *rpc.Client) (err error) {
			switch ctx := cmd.Context(); {
			case len(args) >= count:
			case len(args) == 0:
				storedDags, storedErr := client.Call(ctx, rpc.ListDags, store.DagFilter{})
				ids, err = client.Call(ctx, rpc.ListDagsWithRuns, rpc.None{})
				for _, dag := range storedDags.Items {
					ids = append(ids, dag.ID)
				}
				slices.Sort(ids)
				ids, err = slices.Compact(ids), cmp.Or(err, storedErr)
			case len(args) == 1:
				runs, err := client.Call(ctx, rpc.ListRuns, store.RunFilter{DagID: args[0], Limit: maxRunCompletions})
				ids = append(ids, service.Latest)
				for _, run := range runs {
					ids = append(ids, cobra.CompletionWithDesc(run.RunID, string(run.State)))
				}
				return err
			default:
				run, err := client.Call(ctx, rpc.FindRun, request.RunRef{DagID: args[0], RunID: args[1]})
				if err != nil {
					return err
				}
				tasks, err := client.Call(ctx, rpc.ListTasks, run.Record.ID)
				for _, task := range tasks {
					ids = append(ids, cobra.CompletionWithDesc(task.Key().String(), string(task.State)))
				}
				return err
			}
			return err
		})
		if err != nil && !errors.Is(err, errcode.ErrNotFound) {
			return nil, cobra.ShellCompDirectiveError
		}
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// completeMarkArguments completes count ids, and then a state.
func completeMarkArguments(count int) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) == count {
			return []string{string(engine.Success), string(engine.Failed)}, cobra.ShellCompDirectiveNoFileComp
		}
		return completeIDs(count)(cmd, args, prefix)
	}
}
