package cli

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/atomicfile"
	"dagc/cmd/internal/progress"
	"dagc/cmd/internal/testrunner"
)

type testFlags struct {
	sourceFlags
	pattern, junit string
	json           bool
}

func newTestCommand() *cobra.Command {
	var f testFlags
	cmd := &cobra.Command{
		Use:   "test PATH...",
		Short: "Run the test blocks of .dag files",
		Long: `Run the test blocks of .dag files on the real engine, with a virtual clock.

Only "value" tasks and those that a test marks "real" run. No state is written,
and your variables, secrets and connections are not read. The exit status is 1
if a file has errors, a test fails or there is no test to run.`,
		Example: `  dagc test dags/
  dagc test sales.dag --run 'failed load' --junit report.xml`,
		RunE: f.run,
	}
	cmd.Flags().StringVar(&f.pattern, "run", "", "run only the tests whose name or dag id matches this `REGEXP`")
	cmd.Flags().StringVar(&f.junit, "junit", "", "also write a JUnit XML report to this `FILE`")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the results as JSON")
	return f.addFlags(cmd)
}

func (f *testFlags) run(cmd *cobra.Command, paths []string) error {
	if filepath.Ext(f.junit) == ".dag" {
		return newUsageError("--junit %s would overwrite a source file; give the report's path first", f.junit)
	}
	tests, err := f.findTests(paths)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	report, err := testrunner.Run(ctx, tests, actionsFromContext(ctx))
	if ctx.Err() != nil {
		return errors.New("interrupted")
	} else if err != nil {
		return err
	}
	if f.json {
		err = printJSON(cmd, report)
	} else {
		err = report.WriteText(os.Stdout, progress.PaletteOf(os.Stdout))
	}
	if err == nil && f.junit != "" {
		err = atomicfile.Write(f.junit, report.WriteJUnit)
	}
	if err == nil && report.Failed() > 0 {
		return errReported
	}
	return err
}

func (f *testFlags) findTests(paths []string) ([]testrunner.Test, error) {
	pattern, err := regexp.Compile(f.pattern)
	if err != nil {
		return nil, newUsageError("--run: %w", err)
	}
	if err := rejectSerialized(paths); err != nil {
		return nil, err
	}
	result, err := f.compilePaths(paths...)
	if err != nil {
		return nil, err
	}
	if err := printDiagnostics(os.Stderr, result.Diagnostics); err != nil || result.Diagnostics.HasErrors() {
		return nil, errReported
	}
	tests := testrunner.Find(result.Units, pattern)
	switch pathList := strings.Join(paths, " or "); {
	case len(tests) > 0:
		return tests, nil
	case f.pattern != "":
		return nil, fmt.Errorf("no test in %s matches --run %s", pathList, f.pattern)
	default:
		return nil, fmt.Errorf("there is no test in %s", pathList)
	}
}
