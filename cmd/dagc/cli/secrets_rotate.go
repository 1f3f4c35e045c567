package cli

import (
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dagc/runtime/cluster/supervisor"
	"dagc/runtime/home"
	"dagc/runtime/service"
	"dagc/runtime/vault"
)

func newSecretsRotateKeyCommand() *cobra.Command {
	return withExistingDatabase(service.Open, &cobra.Command{
		Use: "rotate-key", Short: "Re-encrypt everything with a new key",
		Long: `Re-encrypt everything that the key protects. Stop every server first; running tasks may continue.

The new key is $DAGC_NEW_KEY, or else a random one, and replaces vault.key in the state directory.
If the key is in $DAGC_KEY, $DAGC_NEW_KEY is required. If the command is interrupted, run it again.`,
	}, func(cmd *cobra.Command, svc *service.Service, _ []string) error {
		resultCount := 0
		rotation, err := svc.Database().RotateKey(cmd.Context(), os.Getenv(vault.NewKeyVariable), func(state home.Home) (err error) {
			resultCount, err = supervisor.ReencryptResults(cmd.Context(), state, svc.Vault())
			return err
		})
		if err != nil {
			return err
		}
		if rotation.WasCurrent {
			cmd.PrintErrf("The database already uses the key in $%s.\n", vault.NewKeyVariable)
		}
		cmd.PrintErrf("Re-encrypted %s.\n", english.Plural(rotation.ValueCount+resultCount, "value", ""))
		if rotation.UnreadableCount > 0 {
			cmd.PrintErrf("Skipped %s that the previous key could not decrypt.\n", english.Plural(rotation.UnreadableCount, "value", ""))
		}
		if rotation.KeyFile == "" {
			cmd.PrintErrf("Set DAGC_KEY to the value of $%s for every server and command.\n", vault.NewKeyVariable)
		} else {
			cmd.PrintErrf("The new key is in %s. Back it up, and give it to any other server of this store.\n", rotation.KeyFile)
		}
		return nil
	})
}
