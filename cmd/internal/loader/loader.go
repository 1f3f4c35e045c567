// Package loader turns the paths of a command line into compiled files or a
// program: .dag source, a directory of it, serialized JSON, or standard input.
package loader

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"dagc/compiler"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// Stdin is the path argument that denotes standard input.
const Stdin = "-"

// Loader contains the command-line options for compiling sources.
type Loader struct {
	// Actions is the registry that sources are compiled against.
	Actions *action.Registry
	Defines map[string]string
	// StdinName is the path under which standard input is compiled. Imports are relative to its directory.
	StdinName string
	// Declared, if it is not nil, gathers the defines that the sources declare.
	// The caller then uses CheckDefines, once it has loaded them all.
	Declared map[string]bool
}

// UsageError is an error in the command line rather than in a file.
type UsageError struct{ error }

// Options returns the compiler options of the dagc command.
func (l Loader) Options() compiler.Options {
	return compiler.Options{Actions: l.Actions, Defines: l.Defines, Now: time.Now(), Buffers: map[string][]byte{}}
}

// Compile compiles source files and directories. Their errors are diagnostics in the result.
func (l Loader) Compile(paths ...string) (*compiler.Result, error) {
	options := l.Options()
	paths = slices.Clone(paths)
	for i, path := range paths {
		if path != Stdin {
			continue
		}
		data, err := compiler.ReadAll(os.Stdin)
		if err != nil {
			return nil, err
		}
		paths[i] = l.addBuffer(options, path, data)
	}
	return l.compile(paths, options)
}

// addBuffer makes the compiler read data for path, and returns the path to pass to it.
func (l Loader) addBuffer(options compiler.Options, path string, data []byte) string {
	path = l.displayName(path)
	abs, _ := filepath.Abs(path) // The compiler meets the same error, and reports it.
	options.Buffers[abs] = data
	return path
}

// displayName returns the name of path in messages.
func (l Loader) displayName(path string) string {
	if path == Stdin {
		return cmp.Or(l.StdinName, "<stdin>")
	}
	return path
}

func (l Loader) compile(paths []string, options compiler.Options) (*compiler.Result, error) {
	result, err := compiler.Compile(paths, options)
	if err != nil {
		return nil, err
	}
	if len(result.Units) == 0 {
		return nil, fmt.Errorf("there is no .dag file in %s", strings.Join(paths, " or "))
	}
	declaredDefines := l.Declared
	if declaredDefines == nil {
		declaredDefines = map[string]bool{}
	}
	for _, u := range result.Units {
		for _, name := range u.Defines {
			declaredDefines[name] = true
		}
	}
	if l.Declared != nil || result.Diagnostics.HasErrors() {
		return result, nil
	}
	return result, l.CheckDefines(declaredDefines)
}

// CheckDefines rejects a define that is not among those declared.
func (l Loader) CheckDefines(declaredDefines map[string]bool) error {
	for _, name := range slices.Sorted(maps.Keys(l.Defines)) {
		if !declaredDefines[name] {
			hint := ""
			if closest := diag.FindClosest(name, slices.Collect(maps.Keys(declaredDefines))); closest != "" {
				hint = "; did you mean " + closest + "?"
			}
			return UsageError{fmt.Errorf("--define %s: no file declares `define %[1]s`%s", name, hint)}
		}
	}
	return nil
}

// LoadProgram returns the program at path, with its diagnostics. The program is nil if one is an error.
func (l Loader) LoadProgram(path string) (*ir.Program, diag.List, error) {
	options := l.Options()
	if info, err := os.Stat(path); filepath.Ext(path) != ".dag" && (err != nil || !info.IsDir()) {
		data, err := readInput(path)
		if err != nil {
			return nil, nil, err
		}
		if isSerialized(path, data) {
			program, err := l.decodeProgram(path, data)
			return program, nil, err
		}
		path = l.addBuffer(options, path, data)
	}
	result, err := l.compile([]string{path}, options)
	if err != nil {
		return nil, nil, err
	}
	if result.Diagnostics.HasErrors() {
		return nil, result.Diagnostics, nil
	}
	return compiler.Program(result.Units...), result.Diagnostics, nil
}

func isSerialized(path string, data []byte) bool {
	return filepath.Ext(path) == ".json" || bytes.HasPrefix(bytes.TrimLeft(data, "\ufeff \t\r\n"), []byte("{"))
}

func newAlreadyCompiledError(path string) error {
	return UsageError{fmt.Errorf("%s is already compiled, so --define cannot change it", path)}
}

func readInput(path string) ([]byte, error) {
	if path == Stdin {
		return io.ReadAll(os.Stdin)
	}
	return os.ReadFile(path)
}

func (l Loader) decodeProgram(path string, data []byte) (*ir.Program, error) {
	if len(l.Defines) > 0 && l.Declared == nil {
		return nil, newAlreadyCompiledError(path)
	}
	program, err := ir.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return program, nil
}

// SelectDag returns the dag named id, or the only dag if id is empty. A declared dag takes precedence over generated ones.
func SelectDag(program *ir.Program, path, id string) (*ir.Dag, error) {
	if declared := slices.DeleteFunc(slices.Clone(program.Dags), (*ir.Dag).IsGenerated); id == "" && len(declared) == 1 {
		return declared[0], nil
	}
	var ids []string
	for _, dag := range program.Dags {
		if dag.ID == id || id == "" && len(program.Dags) == 1 {
			return dag, nil
		}
		ids = append(ids, dag.ID)
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("%s has no dag", path)
	}
	const maxListedIDs = 20
	idList := strings.Join(ids[:min(len(ids), maxListedIDs)], ", ")
	if len(ids) > maxListedIDs {
		idList += fmt.Sprintf(" and %d more", len(ids)-maxListedIDs)
	}
	if id == "" {
		return nil, UsageError{fmt.Errorf("%s has %d dags; choose one with --dag: %s", path, len(ids), idList)}
	}
	return nil, UsageError{fmt.Errorf("%s has no dag %q; it has %s", path, id, idList)}
}
