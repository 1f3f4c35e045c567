package cli

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"dagc/compiler/explain"
	"dagc/lang/diag"
)

func newExplainCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "explain [CODE]",
		Short:   "Explain an error or a warning, or list them all",
		Example: `  dagc explain never-runs`,
		ValidArgsFunction: func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
			return explain.Codes(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return listCodes(cmd, asJSON)
			}
			entry, ok := explain.Lookup(args[0])
			if !ok {
				hint := "`dagc explain` lists them"
				if closest := diag.FindClosest(args[0], explain.Codes()); closest != "" {
					hint = "did you mean " + closest + "?"
				}
				return newUsageError("there is no code %q; %s", args[0], hint)
			}
			if asJSON {
				return printJSON(cmd, entry)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "%s[%s]\n\n%s", entry.Severity, entry.Code, entry.Text())
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print as JSON")
	return cmd
}

func listCodes(cmd *cobra.Command, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, explain.All())
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	topic := ""
	for _, e := range explain.All() {
		if e.Topic != topic {
			topic = e.Topic
			fmt.Fprintf(table, "\n%s:\n", topic)
		}
		fmt.Fprintf(table, "  %s\t%s\n", e.Code, e.Summary)
	}
	_ = table.Flush() // A strings.Builder cannot fail.
	_, err := fmt.Fprint(cmd.OutOrStdout(), text.String()[1:])
	return err
}
