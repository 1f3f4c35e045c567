package loader

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dagc/compiler"
	"dagc/runtime/service"
	"dagc/spec/ir"
)

// FindTriggerTarget finds the dag id that a local run triggers: in program, which was loaded from file, or
// else in the first search location that declares it. The program's spans are relative to root.
// dagsDirectory is the value of --dags.
func (l Loader) FindTriggerTarget(id string, program *ir.Program, file, root, dagsDirectory string) (zeroRequest service.RunRequest, _ error) {
	hasID := func(dag *ir.Dag) bool { return dag.ID == id }
	if i := slices.IndexFunc(program.Dags, hasID); i >= 0 {
		if filepath.Ext(file) == ".dag" {
			file = filepath.Join(root, program.Dags[i].Meta.Span.File)
		}
		return service.RunRequest{Dag: program.Dags[i], Sources: program.Sources, File: file}, nil
	}
	for _, location := range listSearchLocations(root, dagsDirectory) {
		result, err := l.Compile(location.path)
		if err != nil {
			return zeroRequest, err
		}
		for _, unit := range result.Units {
			if !declaresDag(unit, id) {
				continue
			}
			if !unit.Diagnostics.HasErrors() {
				return l.FindTriggerTarget(id, compiler.Program(unit), unit.Path, location.root, dagsDirectory)
			}
			return zeroRequest, fmt.Errorf("%s has errors:\n%s", unit.Path, FormatDiagnostics(unit))
		}
	}
	if dagsDirectory != "" {
		return zeroRequest, fmt.Errorf("no file in the directories %s and %s has a dag `%s`", root, dagsDirectory, id)
	}
	return zeroRequest, fmt.Errorf("no file in the directory %s has a dag `%s`; name the directory that does with --dags", root, id)
}

func declaresDag(unit *compiler.Unit, id string) bool {
	for _, dag := range unit.Dags {
		if dag.ID == id {
			return true
		}
	}
	return false
}

// searchLocation is a file or directory to compile, and the directory that its spans are relative to.
type searchLocation struct{ path, root string }

// listSearchLocations returns root, followed by dagsDirectory or, if that is empty, by the files in the
// ancestors of root up to the working directory. Sibling directories, such as prod next to dev, are never
// searched.
func listSearchLocations(root, dagsDirectory string) []searchLocation {
	locations := []searchLocation{{root, root}}
	if dagsDirectory != "" {
		return append(locations, searchLocation{dagsDirectory, dagsDirectory})
	}
	directory := root
	if workingDirectory, err := os.Getwd(); err == nil && filepath.IsAbs(root) {
		directory, _ = filepath.Rel(workingDirectory, root) // Both are absolute.
	}
	for filepath.IsLocal(directory) && filepath.Clean(directory) != "." {
		directory = filepath.Dir(filepath.Clean(directory))
		entries, _ := os.ReadDir(directory) // An unreadable directory is skipped.
		for _, entry := range entries {
			if name := entry.Name(); filepath.Ext(name) == ".dag" && !strings.HasPrefix(name, ".") && !entry.IsDir() {
				locations = append(locations, searchLocation{filepath.Join(directory, name), directory})
			}
		}
	}
	return locations
}
