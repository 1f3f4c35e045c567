package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dagc/cmd/internal/loader"
	"dagc/cmd/internal/sourcewriter"
	"dagc/compiler/explain"
	"dagc/lang/diag"
)

type checkFlags struct {
	sourceFlags
	reportFlags
	fix bool
}

// reportFlags are the flags that specify how a command reports diagnostics.
type reportFlags struct {
	format string
	strict bool
}

var reportWriters = map[string]func(*loader.CheckResult) error{
	"text": printCheckText,
	"json": func(c *loader.CheckResult) error { return diag.WriteJSON(os.Stdout, c.Diagnostics) },
	"sarif": func(c *loader.CheckResult) error {
		return diag.WriteSARIF(os.Stdout, c.Diagnostics, Version(), getSARIFRule)
	},
	"github": printCheckGitHub,
}

func (f *reportFlags) addReportFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "format", "text", "print the problems in a `FORMAT`: text, json, sarif or github")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "fail on warnings too")
	setFlagCompletions(cmd, "format", "text", "json", "sarif", "github")
}

func (f *reportFlags) validateFormat() error {
	if reportWriters[f.format] == nil {
		return newUsageError("--format is %q, and must be text, json, sarif or github", f.format)
	}
	return nil
}

// printReport prints result, and returns errReported if the command must fail.
func (f *reportFlags) printReport(result *loader.CheckResult) error {
	if err := reportWriters[f.format](result); err != nil {
		return err
	}
	if result.Diagnostics.HasErrors() || f.strict && len(result.Diagnostics) > 0 {
		return errReported
	}
	return nil
}

func newCheckCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Find the errors in .dag files, without running anything",
		Long: `Find the errors in .dag files, without running anything.

A PATH is a file, a directory, serialized JSON, or - for standard input. The exit
status is 1 if there is an error, or with --strict a warning.
"dagc explain CODE" describes each diagnostic.`,
		Example: `  dagc check dags/
  dagc check --fix sales.dag
  dagc check sales.dag --define stage=prod --format json`,
		RunE: func(_ *cobra.Command, args []string) error { return f.run(args) },
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.fix, "fix", false, "first apply the unambiguous fixes")
	flags.StringVar(&f.stdinName, "stdin-name", "", "read standard input as the file at this `PATH`")
	f.addReportFlags(cmd)
	return f.addFlags(cmd)
}

func (f *checkFlags) run(paths []string) error {
	if err := f.validateFormat(); err != nil {
		return err
	}
	if f.fix && slices.Contains(paths, loader.Stdin) {
		return newUsageError("--fix changes files, so it cannot take standard input")
	}
	loader, err := f.newLoader()
	if err != nil {
		return err
	}
	result, err := loader.Check(paths...)
	if err == nil && f.fix && len(result.Diagnostics) > 0 {
		if err = fixFiles(loader, paths); err == nil {
			result, err = loader.Check(paths...)
		}
	}
	if err != nil {
		return wrapLoadError(err)
	}
	return f.printReport(result)
}

func fixFiles(loader loader.Loader, paths []string) error {
	files, err := findSourceFiles(paths)
	if err != nil {
		return err
	}
	fixedFiles, err := sourcewriter.Fix(files, loader.Options())
	for _, file := range fixedFiles {
		fmt.Fprintf(os.Stderr, "fixed %s in %s\n", english.Plural(file.Fixes, "problem", ""), file.Path)
	}
	return err
}

func getSARIFRule(code string) diag.Rule {
	entry, _ := explain.Lookup(code)
	return diag.Rule{Summary: entry.Summary, Help: fmt.Sprintf("%s `dagc explain %s` shows more.", strings.TrimSpace(entry.Summary+" "+entry.Detail), code)}
}

func printCheckText(result *loader.CheckResult) error {
	defer printCheckSummary(result)
	return printDiagnostics(os.Stdout, result.Diagnostics)
}

func printCheckGitHub(result *loader.CheckResult) error {
	defer printCheckSummary(result)
	return diag.WriteGitHub(os.Stdout, result.Diagnostics)
}

func printCheckSummary(result *loader.CheckResult) {
	taskCount := 0
	files := english.Plural(result.Files, "file", "")
	for _, d := range result.Dags {
		taskCount += len(d.Tasks)
	}
	if len(result.Diagnostics) == 0 {
		fmt.Fprintf(os.Stderr, "ok: %s with %s in %s\n", english.Plural(len(result.Dags), "dag", ""), english.Plural(taskCount, "task", ""), files)
		return
	}
	fmt.Fprintf(os.Stderr, "%s and %s in %s\n", english.Plural(result.Diagnostics.Count(diag.Error), "error", ""),
		english.Plural(result.Diagnostics.Count(diag.Warning), "warning", ""), files)
}
