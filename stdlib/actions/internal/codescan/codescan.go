// Package codescan finds the local files and environment variables that a task's code names, for its cache key.
//
// It reads source code without running it, and follows the scripts and modules that the source names.
// It errs towards reporting too much, which costs a cache miss. It cannot find a name that is computed at run time.
package codescan

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dagc/stdlib/action"
)

// maxSourceBytes is how much of a file is scanned for further names.
const maxSourceBytes = 4 << 20

// Scanner accumulates the dependencies of one try.
type Scanner struct {
	// workingDirs holds each directory that a relative path may start from, and importDirs each root of Python imports.
	workingDirs []string
	importDirs  []string
	// programDirs holds the directories of PATH that are searched for programs.
	programDirs []string
	taskDir     string
	// files is keyed by path, and variables by name.
	files     map[string]bool
	variables map[string]bool
}

// New returns a Scanner that has scanned the try's parameters and `env`, whose values may be paths.
func New(try *action.Try) *Scanner {
	s := &Scanner{
		workingDirs: []string{try.Path(try.String("cwd"))},
		importDirs:  []string{try.Dir},
		taskDir:     try.Dir,
		files:       map[string]bool{},
		variables:   map[string]bool{},
	}
	env := try.Pairs("env")
	pythonPath, isSet := env["PYTHONPATH"]
	if !isSet {
		pythonPath = os.Getenv("PYTHONPATH")
	}
	s.addImportDirs(pythonPath)
	s.addProgramDirs(cmp.Or(env["PATH"], os.Getenv("PATH")))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		s.addPath(env[name], "")
	}
	for _, name := range slices.Sorted(maps.Keys(try.Args)) {
		words, _ := action.ToArguments(try.Args[name]) // A value that has no text is not a path.
		for _, word := range words {
			s.addPath(word, "")
		}
	}
	return s
}

// Dependencies returns what has been found so far.
func (s *Scanner) Dependencies() action.Dependencies {
	return action.Dependencies{Files: slices.Sorted(maps.Keys(s.files)), Variables: slices.Sorted(maps.Keys(s.variables))}
}

// addImportDirs adds the directories of a PYTHONPATH value.
func (s *Scanner) addImportDirs(pythonPath string) {
	for _, dir := range filepath.SplitList(pythonPath) {
		s.importDirs = append(s.importDirs, s.resolvePath(trimComputedPrefix(dir), "")...)
	}
}

// addProgramDirs adds the directories of a PATH value. It omits the inherited ones outside the task's
// directory, whose programs belong to the machine and differ between workers.
func (s *Scanner) addProgramDirs(searchPath string) {
	inheritedDirs := filepath.SplitList(os.Getenv("PATH"))
	for _, dir := range filepath.SplitList(searchPath) {
		if !slices.Contains(inheritedDirs, dir) || !filepath.IsAbs(dir) || strings.HasPrefix(dir+"/", s.taskDir+"/") {
			s.programDirs = appendUnique(s.programDirs, trimComputedPrefix(dir))
		}
	}
}

// resolvePath returns the paths that name may refer to, in a source file in sourceDir, which is "" for inline code.
func (s *Scanner) resolvePath(name, sourceDir string) (paths []string) {
	if filepath.IsAbs(name) {
		return []string{name}
	}
	for _, dir := range s.workingDirs {
		paths = append(paths, filepath.Join(dir, name))
	}
	if sourceDir != "" {
		paths = append(paths, filepath.Join(sourceDir, name))
	}
	return paths
}

// addPath adds each regular file that name may refer to, as a path or as a program.
func (s *Scanner) addPath(name, sourceDir string) {
	paths := s.resolvePath(name, sourceDir)
	if !strings.Contains(name, "/") {
		for _, dir := range s.programDirs {
			paths = append(paths, s.resolvePath(filepath.Join(dir, name), sourceDir)...)
		}
	}
	for _, path := range paths {
		s.addFile(path)
	}
}

// addFile adds path if it is a regular file, and scans it if it is source code.
func (s *Scanner) addFile(path string) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || s.files[path] || strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/dev/") {
		return
	}
	s.files[path] = true
	extension := filepath.Ext(path)
	isScript := slices.Contains(scriptExtensions, extension)
	if !isScript && !slices.Contains([]string{"", ".sh", ".bash", ".env", ".py", ".mk"}, extension) {
		return
	}
	file, err := os.Open(path)
	if err != nil {
		return // The task cannot read it either.
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, maxSourceBytes))
	if err != nil || bytes.IndexByte(source, 0) >= 0 {
		return
	}
	shebang := ""
	if bytes.HasPrefix(source, []byte("#!")) {
		shebang, _, _ = strings.Cut(string(source), "\n")
	}
	switch {
	case extension == ".py" || strings.Contains(shebang, "python"):
		s.importDirs = appendUnique(s.importDirs, filepath.Dir(path))
		s.ScanPython(string(source), filepath.Dir(path))
	case isScript || strings.Contains(shebang, "node"):
		s.scanScript(string(source), filepath.Dir(path))
	case extension == ".mk" || slices.Contains(makefileNames, filepath.Base(path)):
		s.scanMakefile(string(source), filepath.Dir(path))
	case extension != "" || strings.Contains(shebang, "sh"):
		s.ScanShell(string(source), filepath.Dir(path))
	}
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func appendUnique(list []string, element string) []string {
	if slices.Contains(list, element) {
		return list
	}
	return append(list, element)
}
