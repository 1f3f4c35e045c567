package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/doctor"
	"dagc/cmd/internal/loader"
	"dagc/runtime/service"
)

type doctorFlags struct {
	sourceFlags
	reportFlags
	options doctor.Options
}

func newDoctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:   "doctor PATH...",
		Short: "Find what .dag files need and this machine lacks",
		Long: `Check .dag files, then find what they need and this machine lacks: interpreters,
Python modules, programs, connections, variables, secrets and pools. It also finds
syntax errors in their Python code.

It runs no task and none of your code. It reports as "dagc check" does.`,
		Example: `  dagc doctor dags/
  dagc doctor sales.dag --connect`,
		RunE: f.run,
	}
	cmd.Flags().BoolVar(&f.options.Connect, "connect", false, "also open each connection")
	cmd.Flags().StringArrayVar(&f.options.Queues, "queue", nil, "also check this machine for the tasks of the queue `NAME`")
	f.addReportFlags(cmd)
	return f.addFlags(cmd)
}

func (f *doctorFlags) run(cmd *cobra.Command, paths []string) error {
	if err := f.validateFormat(); err != nil {
		return err
	}
	if err := rejectSerialized(paths); err != nil {
		return err
	}
	compiled, err := f.compilePaths(paths...)
	if err != nil {
		return err
	}
	return runWithReadOnlyService(cmd, func(svc *service.Service) error {
		f.options.Actions = actionsFromContext(cmd.Context())
		f.options.Service = svc
		report, err := doctor.Check(cmd.Context(), compiled.Units, f.options)
		if err != nil {
			return err
		}
		for _, note := range report.Notes {
			cmd.PrintErrln("not checked:", note)
		}
		var result loader.CheckResult
		result.AddCompiled(compiled)
		result.Diagnostics = slices.Concat(result.Diagnostics, report.Diagnostics).Sorted()
		return f.printReport(&result)
	})
}
