package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/loader"
	"dagc/cmd/internal/progress"
	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// sourceFlags are the flags that specify how a command loads its files.
type sourceFlags struct {
	// cmd is the command that has these flags. addFlags sets it.
	cmd       *cobra.Command
	defines   []string
	stdinName string
	dagID     string
	// inheritedDefines contains defaults for defines. If declaredDefines is not nil, compiling adds the declared
	// names to it and does not reject other names.
	inheritedDefines map[string]string
	declaredDefines  map[string]bool
}

var completeDagFiles = cobra.FixedCompletions([]string{"dag", "json"}, cobra.ShellCompDirectiveFilterFileExt)

// addFlags adds --define and file name completion to cmd.
func (s *sourceFlags) addFlags(cmd *cobra.Command) *cobra.Command {
	s.cmd = cmd
	cmd.Flags().StringArrayVar(&s.defines, "define", nil, "set a define of the source, as `NAME=VALUE`")
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeDagFiles
	}
	return cmd
}

// addDagFlags is addFlags for a command that works on one dag.
func (s *sourceFlags) addDagFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&s.dagID, "dag", "", "the `ID` of the dag, if the file has several")
	return s.addFlags(cmd)
}

func (s *sourceFlags) newLoader() (loader.Loader, error) {
	l := loader.Loader{Actions: actionsFromContext(s.cmd.Context()), Defines: map[string]string{}, StdinName: s.stdinName}
	l.Declared = s.declaredDefines
	maps.Copy(l.Defines, s.inheritedDefines)
	for _, define := range s.defines {
		name, text, ok := strings.Cut(define, "=")
		if !ok {
			return l, newUsageError("--define %s has no value; write --define %[1]s=VALUE", define)
		}
		l.Defines[name] = text
	}
	return l, nil
}

// compilePaths compiles files and directories. The caller reports the diagnostics.
func (s *sourceFlags) compilePaths(paths ...string) (*compiler.Result, error) {
	l, err := s.newLoader()
	if err != nil {
		return nil, err
	}
	result, err := l.Compile(paths...)
	return result, wrapLoadError(err)
}

// loadProgram loads source or serialized JSON, and prints its diagnostics to stderr.
func (s *sourceFlags) loadProgram(path string) (*ir.Program, error) {
	l, err := s.newLoader()
	if err != nil {
		return nil, err
	}
	program, diagnostics, err := l.LoadProgram(path)
	if err != nil {
		return nil, wrapLoadError(err)
	}
	if err := printDiagnostics(os.Stderr, diagnostics); err != nil || program != nil {
		return program, err
	}
	return nil, errReported
}

// loadDag is loadProgram, and also returns the dag that --dag selects.
func (s *sourceFlags) loadDag(path string) (*ir.Dag, *ir.Program, error) {
	program, err := s.loadProgram(path)
	if err != nil {
		return nil, nil, err
	}
	dag, err := loader.SelectDag(program, path, s.dagID)
	return dag, program, wrapLoadError(err)
}

func wrapLoadError(err error) error {
	if errors.As(err, new(loader.UsageError)) {
		return usageError{err}
	}
	return err
}

func printDiagnostics(file *os.File, diagnostics diag.List) error {
	return diag.WriteText(file, diagnostics, bool(progress.PaletteOf(file)))
}

func rejectSerialized(paths []string) error {
	for _, path := range paths {
		if filepath.Ext(path) == ".json" {
			return newUsageError("%s is compiled, and this command needs the source", path)
		}
	}
	return nil
}

// findSourceFiles returns the source files in paths, without duplicates or serialized programs.
func findSourceFiles(paths []string) (files []compiler.File, _ error) {
	visited := map[string]bool{}
	for _, path := range paths {
		if path == loader.Stdin {
			return nil, newUsageError("- cannot be given with other paths")
		}
		if filepath.Ext(path) == ".json" {
			continue
		}
		matches, err := compiler.Find(path, nil)
		if err != nil {
			return nil, err
		} else if len(matches) == 0 {
			return nil, fmt.Errorf("there is no .dag file in %s", path)
		}
		for _, file := range matches {
			if !visited[file.Abs] {
				files = append(files, file)
				visited[file.Abs] = true
			}
		}
	}
	return files, nil
}
