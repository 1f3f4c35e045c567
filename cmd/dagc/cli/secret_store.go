package cli

import (
	"os"
	"sync"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/settings"
	"dagc/runtime/vault"
	"dagc/runtime/vault/external"
)

const (
	secretsVaultFlag   = "secrets-vault"
	secretsCommandFlag = "secrets-command"
)

// getVaultToken keeps the token after newSecretStore has removed it from the environment.
var getVaultToken = sync.OnceValue(func() string { return os.Getenv(external.TokenVariable) })

// addSecretStoreFlags adds the flags of newSecretStore. A command without them still reads their variables.
func addSecretStoreFlags(cmd *cobra.Command) {
	cmd.Flags().String(secretsVaultFlag, "", "look up variables, secrets and connections in the HashiCorp Vault at this `URL`")
	cmd.Flags().String(secretsCommandFlag, "", "look up variables, secrets and connections with this `COMMAND`, given a kind and a name")
}

// newSecretStore returns the secret store that the flags of cmd or the environment specify, or nil. It does no I/O.
func newSecretStore(cmd *cobra.Command) (vault.SecretStore, error) {
	vaultURL := settings.GetValue(cmd, secretsVaultFlag)
	command := settings.GetValue(cmd, secretsCommandFlag)
	switch {
	case vaultURL != "" && command != "":
		return nil, newUsageError("both --%s and --%s are set; expected one secret store", secretsVaultFlag, secretsCommandFlag)
	case command != "":
		return external.Command(command), nil
	case vaultURL == "":
		return nil, nil
	}
	client, err := external.NewHashiCorpVault(vaultURL, getVaultToken())
	if err != nil {
		return nil, newUsageError("--%s is not valid: %w", secretsVaultFlag, err)
	}
	// A task that inherited the token could read the entries of every team, unmasked.
	return client, os.Unsetenv(external.TokenVariable)
}
