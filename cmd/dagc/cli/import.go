package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dagc/cmd/internal/sourcewriter"
	"dagc/compiler/airflow"
)

func newImportCommand() *cobra.Command {
	return newParentCommand("import", "Translate the pipelines of another tool into .dag files", newImportAirflowCommand())
}

func newImportAirflowCommand() *cobra.Command {
	var options airflow.Options
	var force, asJSON bool
	var mapEntries []string
	cmd := &cobra.Command{
		Use:   "airflow PATH -o DIR",
		Short: "Translate Airflow DAGs into .dag files",
		Long: `Translate the Airflow DAGs in a file or a directory into .dag files.

This executes the DAG files, as Airflow does when it loads them, so import only
code that you trust. It uses your own Airflow 2 or 3, and runs no task.

A task is translated natively if the result is provably equivalent. Any other task
uses Airflow as a library, through the action operator or airflow_task, and the
report gives the cause. With --native-only the output does not need Airflow, and
what cannot be translated becomes todo("why"), which dagc check reports.

The report calls each dag exact, changed (and says how), or in need of work. The
exit status is 1 if a file did not load.`,
		Example: `  dagc import airflow dags/ -o out/
  dagc import airflow dags/sales.py -o out/ --python venv/bin/python`,
		RunE: func(cmd *cobra.Command, args []string) error {
			classMap, err := airflow.ParseClassMap(mapEntries, options.OutputDirectory)
			if err != nil {
				return err
			}
			options.ClassMap = classMap
			options.Path = args[0]
			options.Interpreter = cmp.Or(options.Interpreter, airflow.Interpreter())
			options.Actions = actionsFromContext(cmd.Context())
			reports, err := runImport(cmd, options, force)
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(cmd, reports)
			} else {
				printImportReport(cmd.OutOrStdout(), reports, options.OutputDirectory)
			}
			if err == nil && slices.ContainsFunc(reports, func(r *airflow.Report) bool { return r.Status == airflow.NotLoaded }) {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&options.OutputDirectory, "output", "o", "", "write the files into `DIR`")
	cmd.Flags().StringVar(&options.Interpreter, "python", "", "the `PYTHON` that has Airflow (default: that of the airflow command on PATH)")
	cmd.Flags().BoolVar(&options.NativeOnly, "native-only", false, "write no task that needs Airflow")
	cmd.Flags().StringArrayVar(&mapEntries, "map", nil,
		"replace an operator by a template of DIR/MODULE.dag, as `CLASS=MODULE.TEMPLATE` (repeatable)")
	cmd.Flags().BoolVar(&force, "force", false, "overwrite files that exist")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	_ = cmd.MarkFlagRequired("output") // The flag exists.
	return cmd
}

// runImport writes the files of each step as it ends, and prints the progress to stderr.
func runImport(cmd *cobra.Command, options airflow.Options, force bool) (reports []*airflow.Report, err error) {
	err = airflow.Run(cmd.Context(), options, func(step *airflow.Import) error {
		reports = append(reports, step.Reports...)
		if err := sourcewriter.SaveImport(step.Files, options.OutputDirectory, step.Root, force); err != nil {
			return err
		}
		if step.Source != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "[%d/%d] %s\n", step.Number, step.FileCount, step.Source)
		} else if len(reports) == 0 {
			return fmt.Errorf("Airflow %s found no dag in %s", step.Version, options.Path) //nolint:staticcheck // It starts with a name.
		}
		return nil
	})
	return reports, err
}

func printImportReport(w io.Writer, reports []*airflow.Report, outputDirectory string) {
	counts := map[airflow.Status]int{}
	for _, r := range reports {
		counts[r.Status]++
		if r.Status == airflow.NotLoaded {
			fmt.Fprintf(w, "%s: %s\n", r.Source, r.Status)
		} else {
			fmt.Fprintf(w, "%s: %s (%s)\n", r.Dag, r.Status, filepath.Join(outputDirectory, r.File))
		}
		for _, problem := range r.Problems {
			fmt.Fprintf(w, "  ! %s\n", problem)
		}
		for _, change := range r.Changes {
			fmt.Fprintf(w, "  - %s\n", change)
		}
		for _, cause := range slices.Sorted(maps.Keys(r.NeedsAirflow)) {
			fmt.Fprintf(w, "  * %s: %s\n", airflow.FormatTaskIDs(r.NeedsAirflow[cause]), cause)
		}
	}
	fmt.Fprintf(w, "\n%s: %d exact, %d changed, %d in need of work", english.Plural(len(reports)-counts[airflow.NotLoaded], "dag", ""),
		counts[airflow.Exact], counts[airflow.Changed], counts[airflow.NeedsWork])
	if n := counts[airflow.NotLoaded]; n > 0 {
		fmt.Fprintf(w, "; %s not loaded", english.Plural(n, "file", ""))
	}
	fmt.Fprintln(w)
	printTaskCounts(w, reports)
}

// printTaskCounts prints how many tasks each action runs, and how many need Airflow for each cause.
func printTaskCounts(w io.Writer, reports []*airflow.Report) {
	var total airflow.Report
	countByCause := map[string]int{}
	for _, r := range reports {
		total.TaskCount += r.TaskCount
		total.OperatorCount += r.OperatorCount
		total.AirflowTaskCount += r.AirflowTaskCount
		total.TodoCount += r.TodoCount
		for cause, ids := range r.NeedsAirflow {
			countByCause[cause] += len(ids)
		}
	}
	nativeCount := total.TaskCount - total.OperatorCount - total.AirflowTaskCount - total.TodoCount
	fmt.Fprintf(w, "%s: %d native, %d operator, %d airflow_task, %d todo\n", english.Plural(total.TaskCount, "task", ""),
		nativeCount, total.OperatorCount, total.AirflowTaskCount, total.TodoCount)
	if len(countByCause) > 0 {
		fmt.Fprintln(w, "\nTasks that need Airflow, by cause:")
	}
	for _, cause := range slices.SortedFunc(maps.Keys(countByCause), func(a, b string) int {
		return cmp.Or(cmp.Compare(countByCause[b], countByCause[a]), cmp.Compare(a, b))
	}) {
		fmt.Fprintf(w, "%7d  %s\n", countByCause[cause], cause)
	}
}
