package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/errcode"
	"dagc/runtime/vault"
	"dagc/stdlib/conn"
)

var variableCollection = vaultCollection[vault.Variable](rpc.Variables)

func newVariablesCommand() *cobra.Command {
	return newParentCommand("variables", "Manage the values of vars.NAME",
		newVariablesGetCommand(), newVariablesSetCommand(), newVariablesListCommand(), variableCollection.newDeleteCommand("variable"),
		newVariablesImportCommand(), newVariablesExportCommand())
}

func newVariablesGetCommand() *cobra.Command {
	var defaultValue string
	var isJSON bool
	cmd := withReadOnlyClient(&cobra.Command{
		Use: "get NAME", Short: "Print a variable as a task would get it", ValidArgsFunction: variableCollection.completeNames,
	}, func(cmd *cobra.Command, client *rpc.Client, args []string) error {
		variable, err := client.Call(cmd.Context(), rpc.GetVariable, args[0])
		switch {
		case errors.Is(err, errcode.ErrNotFound) && cmd.Flags().Changed("default"):
			variable.Value = defaultValue
		case err != nil:
			return err
		case variable.IsSecret:
			return fmt.Errorf("the variable %q is not shown, since its name or that of a field in it marks a secret", args[0])
		case isJSON && !json.Valid([]byte(variable.Value)):
			return fmt.Errorf("the variable %q is not JSON", args[0])
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), variable.Value)
		return err
	})
	cmd.Flags().StringVarP(&defaultValue, "default", "d", "", "print this `VALUE` if there is no such variable")
	cmd.Flags().BoolVarP(&isJSON, "json", "j", false, "fail unless the value is JSON")
	return cmd
}

func newVariablesSetCommand() *cobra.Command {
	var variable vault.Variable
	var isJSON bool
	cmd := &cobra.Command{
		Use: "set NAME VALUE", Short: "Store a variable", ValidArgsFunction: variableCollection.completeNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			variable.Value = args[1]
			if isJSON && !json.Valid([]byte(variable.Value)) {
				return newUsageError("the value is not valid JSON")
			}
			return variableCollection.putEntries(cmd, "variable", map[string]vault.Variable{args[0]: variable}, vault.Overwrite)
		},
	}
	cmd.Flags().StringVar(&variable.Description, "description", "", "a description, as `TEXT`")
	cmd.Flags().BoolVarP(&isJSON, "json", "j", false, "fail unless the value is JSON")
	return withServerFlags(cmd)
}

func newVariablesListCommand() *cobra.Command {
	type row struct {
		Key string `json:"key"`
		vault.Variable
	}
	return tableFormat[row]{"NAME,VALUE,DESCRIPTION", func(r row) []any {
		return []any{r.Key, truncateText(strings.Join(strings.Fields(r.Value), " ")), r.Description}
	}}.newListCommand(&cobra.Command{Use: "list", Short: "List the stored variables"},
		func(cmd *cobra.Command, client *rpc.Client, _ []string) (rows []row, _ error) {
			entries, err := client.Call(cmd.Context(), rpc.ListVariables, rpc.None{})
			for _, name := range slices.Sorted(maps.Keys(entries)) {
				variable := entries[name]
				if variable.IsSecret {
					variable.Value = conn.Placeholder
				}
				rows = append(rows, row{name, variable.Variable})
			}
			return rows, err
		})
}

func newVariablesImportCommand() *cobra.Command {
	var conflict vault.OnConflict
	cmd := &cobra.Command{
		Use: "import FILE", Short: "Store the variables of a JSON, YAML or .env file",
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains([]vault.OnConflict{vault.Overwrite, vault.Skip, vault.Fail}, conflict) {
				return newUsageError("--action-on-existing-key must be overwrite, skip or fail")
			}
			entries, err := readImport(cmd, args[0], vault.ReadVariables)
			if err != nil {
				return err
			}
			return variableCollection.putEntries(cmd, "variable", entries, conflict)
		},
	}
	cmd.Flags().StringVarP((*string)(&conflict), "action-on-existing-key", "a", string(vault.Overwrite), "the `ACTION` for a name that is stored: overwrite, skip or fail")
	return withServerFlags(cmd)
}

func newVariablesExportCommand() *cobra.Command {
	return withReadOnlyClient(&cobra.Command{
		Use: "export FILE", Short: "Write the stored variables as JSON",
		Long: "Write the stored variables as JSON to a file that only you can read.\n" +
			"For -, they go to stdout, without those that are secrets.",
	}, exportVariables)
}

func exportVariables(cmd *cobra.Command, client *rpc.Client, args []string) error {
	variables, err := client.Call(cmd.Context(), rpc.ListVariables, rpc.None{})
	if err != nil {
		return err
	}
	entries := map[string]vault.Variable{}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		switch variable := variables[name]; {
		case variable.IsSecret && args[0] == "-":
			cmd.PrintErrf("Omitted %s, which is a secret; export to a file to keep it.\n", name)
		case variable.IsSecret && client.IsRemote():
			return fmt.Errorf("the variable %q is a secret, which a server never sends; export without --server, or to - to omit it", name)
		default:
			entries[name] = variable.Variable
		}
	}
	data, err := vault.WriteVariables(entries)
	switch {
	case err != nil:
	case args[0] == "-":
		_, err = cmd.OutOrStdout().Write(data)
	default:
		err = writePrivateFile(args[0], data)
	}
	return err
}
