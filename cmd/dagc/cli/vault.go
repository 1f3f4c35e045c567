package cli

import (
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/service"
	"dagc/runtime/vault"
)

// This file contains the helpers shared by the variables, connections and secrets commands.

// vaultCollection is one of a vault's collections.
type vaultCollection[T any] rpc.Collection[T]

// putEntries stores entries, and warns about each one that was skipped or that an environment variable
// overrides.
func (c vaultCollection[T]) putEntries(cmd *cobra.Command, noun string, entries map[string]T, conflict vault.OnConflict) error {
	return runWithClient(cmd, service.Open, func(client *rpc.Client) error {
		result, err := client.Call(cmd.Context(), c.Put, rpc.PutInput[T]{Entries: entries, OnConflict: conflict})
		if err != nil {
			return err
		}
		for _, name := range result.SkippedNames {
			cmd.PrintErrf("Skipped %s, which already exists.\n", name)
		}
		for name, variable := range result.Overrides {
			cmd.PrintErrf("$%s is set, and overrides the stored %s.\n", variable, name)
		}
		cmd.PrintErrf("Stored %s.\n", english.Plural(len(entries)-len(result.SkippedNames), noun, ""))
		return nil
	})
}

func (c vaultCollection[T]) newDeleteCommand(noun string) *cobra.Command {
	return withWritableClient(&cobra.Command{Use: "delete NAME", Short: "Delete a " + noun, ValidArgsFunction: c.completeNames},
		func(cmd *cobra.Command, client *rpc.Client, args []string) error {
			_, err := client.Call(cmd.Context(), c.Delete, args[0])
			return err
		})
}

func (c vaultCollection[T]) completeNames(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	listNames := func(cmd *cobra.Command, client *rpc.Client, _ []string) ([]string, error) {
		return client.Call(cmd.Context(), c.ListNames, rpc.None{})
	}
	return completeFirstArgument(listNames, func(name string) string { return name })(cmd, args, prefix)
}
