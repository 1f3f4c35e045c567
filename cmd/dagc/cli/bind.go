package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dagc/cmd/internal/sourcewriter"
	"dagc/compiler/airflow"
)

func newBindCommand() *cobra.Command {
	return newParentCommand("bind", "Generate typed templates for the operators of another tool", newBindAirflowCommand())
}

func newBindAirflowCommand() *cobra.Command {
	var outputPath, python string
	cmd := &cobra.Command{
		Use:   "airflow MODULE... -o FILE",
		Short: "Generate a template for each Airflow operator in some Python modules",
		Long: `Write a .dag module with a template for each operator and sensor class in the
given Python modules and their submodules. Each template has the parameters, types,
defaults and documentation of its class, so dagc check finds a misspelt or missing
argument.

This imports the modules, so bind only code that you trust. It replaces FILE only if
this command generated it.`,
		Example: `  dagc bind airflow airflow.providers.amazon.aws.operators.s3 -o lib/s3.dag
  dagc bind airflow acme.operators --python venv/bin/python -o lib/acme.dag`,
		RunE: func(cmd *cobra.Command, modules []string) error {
			bindings, err := airflow.Bind(cmd.Context(), cmp.Or(python, airflow.Interpreter()), modules)
			if err != nil {
				return err
			}
			for _, warning := range bindings.Warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
			}
			if bindings.OperatorCount == 0 {
				return fmt.Errorf("found no operator to bind in %s", strings.Join(modules, ", "))
			}
			if err := sourcewriter.SaveGenerated(outputPath, bindings.Source, airflow.BindingsHeader); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "wrote %s to %s\n", english.Plural(bindings.OperatorCount, "template", ""), outputPath)
			return nil
		},
	}
	cmd.Flags().StringVarP(&outputPath, "output", "o", "", "write the module to `FILE`")
	cmd.Flags().StringVar(&python, "python", "", "the `PYTHON` that has Airflow (default: that of the airflow command on PATH)")
	_ = cmd.MarkFlagRequired("output") // The flag exists.
	return cmd
}
