package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/store"
)

func newWebhooksCommand() *cobra.Command {
	listCommand := tableFormat[store.Webhook]{"NAME,ASSET,DAG,CREDENTIAL,CREATED", func(w store.Webhook) []any {
		credential := "token"
		if w.SecretName != "" {
			credential = "HMAC with " + w.SecretName
		}
		return []any{w.Name, cmp.Or(w.URI, "-"), cmp.Or(w.DagID, "-"), credential, formatTime(w.Created)}
	}}.newListCommand(&cobra.Command{Use: "list", Short: "List the webhooks, without their tokens"}, listWebhooks)
	deleteCommand := withWritableClient(&cobra.Command{
		Use: "delete NAME", Short: "Delete a webhook, and revoke its token",
		ValidArgsFunction: completeFirstArgument(listWebhooks, func(w store.Webhook) string { return w.Name }),
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		_, err := client.Call(cmd.Context(), rpc.DeleteWebhook, args[0])
		return err
	})
	return newParentCommand("webhooks", "Let other systems post an event or trigger a dag", listCommand, newWebhooksCreateCommand(), deleteCommand)
}

func listWebhooks(cmd *cobra.Command, client *rpc.Client, _ []string) ([]store.Webhook, error) {
	return client.Call(cmd.Context(), rpc.ListWebhooks, rpc.None{})
}

func newWebhooksCreateCommand() *cobra.Command {
	var webhook store.Webhook
	cmd := withWritableClient(&cobra.Command{Use: "create NAME", Short: "Create a webhook for one asset or dag, and print its token"},
		func(cmd *cobra.Command, client *rpc.Client, args []string) error {
			webhook.Name = args[0]
			if cmd.Flags().Changed("hmac-secret") && webhook.SecretName == "" {
				return newUsageError("--hmac-secret is empty")
			}
			token, err := client.Call(cmd.Context(), rpc.CreateWebhook, webhook)
			if err != nil {
				return err
			}
			cmd.PrintErrf("Created the webhook POST /api/v2/webhooks/%s/deliveries.\n", webhook.Name)
			if token != "" {
				cmd.PrintErrln("Its token is shown only now.")
				_, err = fmt.Fprintln(cmd.OutOrStdout(), token)
			}
			return err
		})
	cmd.Flags().StringVar(&webhook.URI, "asset", "", "post an event of the asset with this `URI`")
	cmd.Flags().StringVar(&webhook.DagID, "dag", "", "trigger the dag with this `ID`")
	cmd.Flags().StringVar(&webhook.SecretName, "hmac-secret", "", "require a signature with the secret of this `NAME`, instead of a token")
	cmd.Flags().BoolVar(&webhook.IgnoresUnknownFields, "ignore-unknown-fields", false, "drop the fields of a body that are not params of the dag")
	_ = cmd.RegisterFlagCompletionFunc("asset", completeAssets())
	return cmd
}
