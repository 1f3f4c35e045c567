package codescan

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	// importPattern captures the module of `from module import names`, if any, and the names.
	importPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)(?:^|[;:])[ \t]*(?:from[ \t]+([\pL\pN_.]+)[ \t]+)?import[ \t]*(\([^)]*\)|[ \t*][^\n;#]*)`)
	})
	// variablePattern captures the name in os.environ["NAME"], os.environ.get("NAME") and os.getenv("NAME").
	variablePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:environ\[|environ\.get\(|getenv\()\s*["'](\w+)["']`)
	})
	// stringPattern captures a call that writes, a string literal, and a following mode or method that writes.
	stringPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(\.(?:to_|save|write)\w*\(\s*)?("[^"\n]*"|'[^'\n]*')(\s*,\s*(?:mode\s*=\s*)?["'][wax][bt+]*["']|\)\.write)?`)
	})
	commentPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`#.*`) })
)

// ScanPython scans Python source that is in sourceDir, which is "" for inline code.
func (s *Scanner) ScanPython(source, sourceDir string) {
	source = strings.NewReplacer("\\\r\n", " ", "\\\n", " ", "\uFEFF", "").Replace(source)
	for _, match := range variablePattern().FindAllStringSubmatch(source, -1) {
		s.variables[match[1]] = true
	}
	for _, match := range stringPattern().FindAllStringSubmatch(source, -1) {
		if isOutput := match[1] != "" || match[3] != ""; !isOutput {
			s.addPath(strings.Trim(match[2], `"'`), sourceDir)
		}
	}
	if strings.Contains(source, "sys.path") || strings.Contains(source, "addsitedir") {
		s.addPossibleImportDirs(source, sourceDir)
	}
	for _, match := range importPattern().FindAllStringSubmatch(source, -1) {
		names := strings.Trim(commentPattern().ReplaceAllString(match[2], ""), "()")
		for item := range strings.SplitSeq(names, ",") {
			name, _, _ := strings.Cut(strings.TrimSpace(item), " ")
			s.addImport(match[1], name, sourceDir)
		}
	}
}

// addPossibleImportDirs adds the directories that source may put on sys.path: the parent of sourceDir, and each
// that a string literal names, alone or joined to an earlier one.
func (s *Scanner) addPossibleImportDirs(source, sourceDir string) {
	if sourceDir != "" {
		s.importDirs = appendUnique(s.importDirs, filepath.Dir(sourceDir))
	}
	for _, match := range stringPattern().FindAllStringSubmatch(source, -1) {
		name := strings.Trim(match[2], `"'`)
		candidates := s.resolvePath(name, sourceDir)
		for _, root := range s.importDirs {
			candidates = append(candidates, filepath.Join(root, name))
		}
		for _, dir := range candidates {
			if isDirectory(dir) {
				s.importDirs = appendUnique(s.importDirs, dir)
			}
		}
	}
}

// addImport adds the modules that `from parent import name` may load. The parent is "" for `import name`.
func (s *Scanner) addImport(parent, name, sourceDir string) {
	relativeParent := strings.TrimLeft(parent, ".")
	level := len(parent) - len(relativeParent)
	if level == 0 {
		s.AddModule(strings.TrimPrefix(parent+"."+name, "."))
	} else if sourceDir != "" {
		s.addModuleFiles(filepath.Join(sourceDir, strings.Repeat("../", level-1)), relativeParent+"."+name)
	}
}

// AddModule adds the local files that importing a dotted module name loads, and scans them.
func (s *Scanner) AddModule(module string) {
	for _, root := range slices.Concat(s.importDirs, s.workingDirs) {
		s.addModuleFiles(root, module)
	}
}

// addModuleFiles adds the file of module and of each package that contains it, below root.
func (s *Scanner) addModuleFiles(root, module string) {
	path := root
	for name := range strings.SplitSeq(module, ".") {
		path = filepath.Join(path, name)
		s.addFile(path + ".py")
		s.addFile(filepath.Join(path, "__init__.py"))
	}
}
