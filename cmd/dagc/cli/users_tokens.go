package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/auth"
)

func listTokens(cmd *cobra.Command, client *rpc.Client, _ []string) ([]auth.Token, error) {
	return client.Call(cmd.Context(), rpc.ListTokens, rpc.None{})
}

func newTokensListCommand() *cobra.Command {
	return tableFormat[auth.Token]{"ID,USER,NAME,CREATED,EXPIRES", func(t auth.Token) []any {
		return []any{t.ID, t.User, t.Name, formatTime(t.Created), formatTime(t.Expires)}
	}}.newListCommand(&cobra.Command{Use: "list", Short: "List the tokens, without their secrets"}, listTokens)
}

func newTokensCreateCommand() *cobra.Command {
	var name string
	var lifetime time.Duration
	cmd := newUserCommand("create", "Create a token that has its user's role, and print it", func(cmd *cobra.Command, client *rpc.Client, user string) error {
		token, err := client.Call(cmd.Context(), rpc.CreateToken, rpc.TokenInput{User: user, Name: name, Lifetime: lifetime})
		if err != nil {
			return err
		}
		cmd.PrintErrf("Created token %s. It is shown only now.\n", token.ID)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), token.Secret)
		return err
	})
	cmd.Flags().StringVar(&name, "name", "", "the token's name, as `TEXT`")
	addDurationFlag(cmd, &lifetime, "expires-in", "expire the token after this `DURATION`, such as 90d (default never)")
	_ = cmd.MarkFlagRequired("name")
	return cmd
}

func newTokensRevokeCommand() *cobra.Command {
	return withWritableClient(&cobra.Command{
		Use: "revoke ID", Short: "Revoke a token immediately",
		ValidArgsFunction: completeFirstArgument(listTokens, func(t auth.Token) string { return cobra.CompletionWithDesc(t.ID, t.Name) }),
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		_, err := client.Call(cmd.Context(), rpc.RevokeToken, args[0])
		return err
	})
}
