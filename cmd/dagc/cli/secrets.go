package cli

import (
	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/service"
	"dagc/runtime/vault"
)

var secretCollection = vaultCollection[string](rpc.Secrets)

func newSecretsCommand() *cobra.Command {
	return newParentCommand("secrets", "Manage the values of secrets.NAME, which are never shown",
		newSecretsSetCommand(), newSecretsListCommand(), secretCollection.newDeleteCommand("secret"),
		newSecretsRotateKeyCommand(), newSecretsResetCommand())
}

func newSecretsSetCommand() *cobra.Command {
	return withServerFlags(&cobra.Command{
		Use: "set NAME", Short: "Store a secret, read from a prompt or from stdin", ValidArgsFunction: secretCollection.completeNames,
		Example: "  dagc secrets set api_token\n  dagc secrets set deploy_key < id_ed25519",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				return newUsageError("a secret is not an argument, where other users and the shell's history would see it: omit it, or pipe it to stdin")
			}
			return validateArguments(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			secret, err := readSecret(cmd, "Value of "+args[0])
			if err != nil {
				return err
			}
			return secretCollection.putEntries(cmd, "secret", map[string]string{args[0]: secret}, vault.Overwrite)
		},
	})
}

func newSecretsListCommand() *cobra.Command {
	type row struct {
		Key string `json:"key"`
	}
	return tableFormat[row]{"NAME", func(r row) []any { return []any{r.Key} }}.newListCommand(
		&cobra.Command{Use: "list", Short: "List the names of the stored secrets"},
		func(cmd *cobra.Command, client *rpc.Client, _ []string) (rows []row, _ error) {
			names, err := client.Call(cmd.Context(), rpc.Secrets.ListNames, rpc.None{})
			for _, name := range names {
				rows = append(rows, row{name})
			}
			return rows, err
		})
}

func newSecretsResetCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "reset --yes", Short: "Delete all stored values after the key is lost",
		Long: "Delete every stored secret, connection and variable, so that a new key can be used.\n" +
			"Secret outputs that the lost key encrypted remain unreadable.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !yes {
				return newUsageError("this deletes every stored secret, connection and variable; add --yes to confirm")
			}
			return runWithService(cmd, service.Open, func(svc *service.Service) error { return svc.Vault().Reset(cmd.Context()) })
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "confirm the deletion")
	return cmd
}
