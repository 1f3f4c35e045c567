package pythonenv

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"dagc/stdlib/action"
)

var (
	// optionPattern matches a line of a requirements file that has an option with a path.
	optionPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(-[rcef]|--requirement|--constraint|--editable|--find-links)[\s=]*(.+)`)
	})
	// sourcePathPattern matches a local package in a pyproject.toml or a lock file.
	sourcePathPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(?:path|directory|editable)\s*=\s*["']([^"']+)["']`)
	})
	// suffixPattern matches what may follow a path: a comment, options, extras or a marker.
	suffixPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(\s+#|\s+--|\s*[\[;\\]).*`) })
	userinfoPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`://[^/@\s]*@`) })

	archiveExtensions = []string{".whl", ".gz", ".zip"}
	sourceExtensions  = []string{".py", ".toml", ".cfg", ".sql", ".pyx", ".c", ".rs"}
)

// inputScanner hashes everything local that determines which packages uv installs for a try.
type inputScanner struct {
	try    *action.Try
	digest hash.Hash
	// files contains the paths that have been hashed.
	files map[string]bool
}

// ListRequirementFiles returns the local files from which the try's environment is built, for its cache key.
func ListRequirementFiles(try *action.Try) []string {
	if !HasRequirements(try) {
		return nil
	}
	scanner, _ := scanInputs(try) // The try fails with the same error.
	return slices.Sorted(maps.Keys(scanner.files))
}

func scanInputs(try *action.Try) (*inputScanner, error) {
	s := &inputScanner{try: try, digest: sha256.New(), files: map[string]bool{}}
	for _, requirement := range try.Words(RequirementsKey.Name) {
		fmt.Fprintf(s.digest, "%q", requirement)
		if !isRequirementsFile(requirement) {
			s.addLocalPackage(requirement, try.Dir)
		} else if err := s.addRequirementsFile(try.Path(requirement)); err != nil {
			return s, err
		}
	}
	s.addFile(try.Path("uv.toml"))
	s.addFile(try.Path(".python-version"))
	s.addSettings()
	return s, nil
}

// addSettings hashes uv's environment variables without their credentials, whose rotation changes no package.
func (s *inputScanner) addSettings() {
	variables := map[string]string{}
	for _, entry := range os.Environ() {
		name, text, _ := strings.Cut(entry, "=")
		variables[name] = text
	}
	maps.Copy(variables, s.try.Pairs("env"))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		isCredential := strings.HasSuffix(name, "_PASSWORD") || strings.HasSuffix(name, "_TOKEN")
		if strings.HasPrefix(name, "UV_") && !isCredential || name == "PYENV_VERSION" {
			fmt.Fprintf(s.digest, "%q%q", name, userinfoPattern().ReplaceAllString(variables[name], "://"))
		}
	}
	for location := range strings.FieldsFuncSeq(variables["UV_FIND_LINKS"], func(r rune) bool { return r == ',' }) {
		s.addTree(s.try.Path(location))
	}
	for path := range strings.FieldsSeq(variables["UV_CONSTRAINT"] + " " + variables["UV_OVERRIDE"]) {
		s.addFile(s.try.Path(path))
	}
}

// addRequirementsFile hashes the file at path, and the files and packages that it references.
func (s *inputScanner) addRequirementsFile(path string) error {
	if s.files[path] {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	s.addFile(path)
	dir := filepath.Dir(path)
	if filepath.Base(path) == projectFileName {
		s.addFile(filepath.Join(dir, lockFileName))
	}
	// PowerShell redirects the output of `pip freeze` as UTF-16.
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if filepath.Ext(path) == ".toml" {
		for _, match := range sourcePathPattern().FindAllStringSubmatch(text, -1) {
			s.addLocalPackage(joinPath(dir, match[1]), dir)
		}
		return nil
	}
	for line := range strings.Lines(text) {
		if err := s.addLine(suffixPattern().ReplaceAllString(strings.TrimSpace(line), ""), dir); err != nil {
			return err
		}
	}
	return nil
}

// addLine hashes what a line of a requirements file in dir references.
func (s *inputScanner) addLine(line, dir string) error {
	match := optionPattern().FindStringSubmatch(line)
	if match == nil {
		s.addLocalPackage(line, s.try.Dir)
		return nil
	}
	argument := strings.Trim(match[2], `"'`)
	switch match[1] {
	case "-e", "--editable":
		s.addLocalPackage(s.try.Path(strings.TrimPrefix(argument, "file://")), s.try.Dir)
	case "-f", "--find-links":
		s.addTree(joinPath(dir, argument))
		s.addTree(s.try.Path(argument))
	default:
		if !strings.Contains(argument, "://") {
			return s.addRequirementsFile(joinPath(dir, os.ExpandEnv(argument)))
		}
	}
	return nil
}

// addLocalPackage hashes the archive or source tree that requirement names, if it is a path from dir.
func (s *inputScanner) addLocalPackage(requirement, dir string) {
	if _, location, isDirect := strings.Cut(requirement, " @ "); isDirect {
		requirement = strings.TrimSpace(location)
	}
	path := suffixPattern().ReplaceAllString(strings.TrimPrefix(requirement, "file://"), "")
	isPath := path == "." || strings.Contains(path, "/") || slices.Contains(archiveExtensions, filepath.Ext(path))
	if !isPath || strings.Contains(path, "://") || strings.HasPrefix(path, "#") {
		return
	}
	path = joinPath(dir, path)
	fmt.Fprintf(s.digest, "%q", path) // An editable installation references this path.
	s.addTree(path)
}

// addTree hashes the archives and source files at or below root, except those that a build or a task creates.
func (s *inputScanner) addTree(root string) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		s.addFile(root)
		return
	}
	// uv reports a directory that cannot be read.
	_ = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		name, extension := entry.Name(), filepath.Ext(path)
		isGenerated := name[0] == '.' || extension == ".egg-info" || slices.Contains([]string{"build", "venv", "__pycache__"}, name)
		if entry.IsDir() && isGenerated {
			return fs.SkipDir
		}
		if slices.Contains(sourceExtensions, extension) || slices.Contains(archiveExtensions, extension) {
			fmt.Fprintf(s.digest, "%q", path)
			s.addFile(filepath.Join(root, path))
		}
		return nil
	})
}

// addFile hashes the file at path, if it exists. An archive may be large, so its size and modification time are used.
func (s *inputScanner) addFile(path string) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return
	}
	s.files[path] = true
	fmt.Fprintf(s.digest, "%q%d:", info.Name(), info.Size())
	if slices.Contains(archiveExtensions, filepath.Ext(path)) {
		fmt.Fprint(s.digest, info.ModTime().UnixNano())
		return
	}
	data, _ := os.ReadFile(path) // uv reports a file that cannot be read.
	s.digest.Write(data)
}

func joinPath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
