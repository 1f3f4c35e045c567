package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/loader"
	"dagc/cmd/internal/progress"
	"dagc/compiler/irdiff"
	"dagc/runtime/engine"
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

type diffFlags struct {
	sourceFlags
	now            string
	json, exitCode bool
}

func newDiffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what a change does to tasks, edges, settings and runs",
		Long: `Show what a change does to tasks, edges, settings and the next runs.

OLD and NEW are each a .dag file, a directory, serialized JSON, or - for standard
input. They are compared as compiled, so comments and formatting are ignored.

The exit status is 0 whether or not they differ, and 1 if one has errors. With
--exit-code it is also 1 if they differ.`,
		Example: `  git show main:dags/sales.dag | dagc diff - dags/sales.dag
  dagc diff deployed.json dags/ --define stage=prod --json`,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1]) },
	}
	cmd.Flags().StringVar(&f.now, "now", "", "list the runs after this date or `TIME`, in UTC unless it has an offset")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the differences as JSON")
	cmd.Flags().BoolVar(&f.exitCode, "exit-code", false, "exit with 1 if there is a difference")
	return f.addFlags(cmd)
}

func (f *diffFlags) run(cmd *cobra.Command, oldPath, newPath string) (err error) {
	now := time.Now()
	if cmd.Flags().Changed("now") {
		if now, err = value.ParseTime(f.now, time.UTC); err != nil {
			return newUsageError("--now: %w", err)
		}
	}
	before, after, err := f.loadPrograms(oldPath, newPath)
	if err != nil {
		return err
	}
	dags, err := irdiff.Programs(before, after, now)
	switch {
	case err != nil:
	case f.json:
		err = printJSON(cmd, dags)
	case len(dags) == 0:
		fmt.Fprintln(os.Stderr, "No differences.")
	default:
		err = irdiff.WriteText(os.Stdout, dags, newDiffColorizer(progress.PaletteOf(os.Stdout)))
	}
	if err == nil && f.exitCode && len(dags) > 0 {
		return errReported
	}
	return err
}

// loadPrograms loads both programs. A define must be declared in at least one of them.
func (f *diffFlags) loadPrograms(oldPath, newPath string) (before, after *ir.Program, _ error) {
	if oldPath == loader.Stdin && newPath == loader.Stdin {
		return nil, nil, newUsageError("only one of OLD and NEW can be standard input")
	}
	loader, err := f.newLoader()
	if err != nil {
		return nil, nil, err
	}
	loader.Declared = map[string]bool{}
	loadSide := func(path, otherPath string) (*ir.Program, error) {
		loader.StdinName = ""
		if filepath.Ext(otherPath) == ".dag" {
			// Imports in standard input resolve relative to the other file.
			loader.StdinName = filepath.Join(filepath.Dir(otherPath), "<stdin>")
		}
		program, diagnostics, err := loader.LoadProgram(path)
		if err == nil && program == nil {
			return nil, errors.Join(errReported, printDiagnostics(os.Stderr, diagnostics))
		}
		return program, wrapLoadError(err)
	}
	if before, err = loadSide(oldPath, newPath); err != nil {
		return nil, nil, err
	}
	if after, err = loadSide(newPath, oldPath); err != nil {
		return nil, nil, err
	}
	return before, after, wrapLoadError(loader.CheckDefines(loader.Declared))
}

// newDiffColorizer colors an added line like a successful task, and a removed line like a failed one.
func newDiffColorizer(palette progress.Palette) irdiff.Colorizer {
	return func(change irdiff.Change, line string) string {
		if change == irdiff.Added {
			return palette.State(engine.Success, line)
		}
		return palette.State(engine.Failed, line)
	}
}
