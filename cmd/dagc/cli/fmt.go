package cli

import (
	"bytes"
	"fmt"
	"os"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"dagc/cmd/internal/loader"
	"dagc/cmd/internal/sourcewriter"
	"dagc/compiler"
)

func newFmtCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "fmt PATH...",
		Short: "Format .dag files in the canonical style",
		Long: `Format .dag files in the canonical style, and list those that changed.

A PATH is a file or a directory; - formats standard input to standard output.
Comments, code blocks and the file's line endings are preserved. The exit status is 1
if a file has syntax errors, or with --check if one is not formatted.`,
		Example: `  dagc fmt dags/
  dagc fmt --check dags/`,
		ValidArgsFunction: cobra.FixedCompletions([]string{"dag"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 && args[0] == loader.Stdin {
				return formatStdin(check)
			}
			return formatFiles(args, check)
		},
	}
	cmd.Flags().BoolVar(&check, "check", false, "change nothing, and list the files that are not formatted")
	return cmd
}

func formatStdin(check bool) error {
	data, err := compiler.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	formatted, diagnostics := sourcewriter.Format("<stdin>", data)
	switch {
	case len(diagnostics) > 0:
		_ = printDiagnostics(os.Stderr, diagnostics) // A failure to write to stderr cannot be reported.
		return errReported
	case !check:
		_, err = os.Stdout.Write(formatted)
	case !bytes.Equal(data, formatted):
		fmt.Println("<stdin>")
		return errReported
	}
	return err
}

func formatFiles(paths []string, check bool) error {
	if err := rejectSerialized(paths); err != nil {
		return err
	}
	files, err := findSourceFiles(paths)
	if err != nil {
		return err
	}
	changedCount := 0
	failed := false
	for i, outcome := range sourcewriter.FormatFiles(files, check) {
		failed = failed || outcome.Err != nil || len(outcome.Problems) > 0
		if outcome.Err != nil {
			fmt.Fprintf(os.Stderr, "dagc: %v\n", outcome.Err)
		} else if outcome.Changed {
			changedCount++
			fmt.Println(files[i].Path)
		}
		if err := printDiagnostics(os.Stderr, outcome.Problems); err != nil {
			return err
		}
	}
	if check && changedCount > 0 {
		fmt.Fprintf(os.Stderr, "`dagc fmt` would change %s\n", english.Plural(changedCount, "file", ""))
	}
	if failed || check && changedCount > 0 {
		return errReported
	}
	return nil
}
