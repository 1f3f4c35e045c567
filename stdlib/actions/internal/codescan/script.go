package codescan

import (
	"regexp"
	"strings"
	"sync"
)

var (
	// scriptExtensions are those of the languages that name a module or a file in a string literal.
	scriptExtensions = []string{".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".rb", ".pl", ".php", ".R", ".r", ".jl", ".lua"}
	// moduleSuffixes are what a language may append to the name of a module.
	moduleSuffixes = []string{".js", ".json", ".ts", ".rb", ".lua", "/index.js", "/index.ts", "/package.json"}
	makefileNames  = []string{"GNUmakefile", "makefile", "Makefile"}

	// literalPattern captures a call that writes or that imports, if any, and a string literal.
	literalPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:((?i:write|append)[\w.]*\(\s*)|((?:require\w*|import|from)[\s(]*))?` +
			`("[^"\n]*"|'[^'\n]*'|` + "`[^`\\n]*`)")
	})
	// scriptVariablePattern captures the name in process.env.NAME, process.env["NAME"] and ENV["NAME"].
	scriptVariablePattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:process\.env\.|(?:process\.env|ENV)\[["'])(\w+)`)
	})
)

// scanScript scans source in a language of scriptExtensions. sourceDir is "" for inline code.
func (s *Scanner) scanScript(source, sourceDir string) {
	for _, match := range scriptVariablePattern().FindAllStringSubmatch(source, -1) {
		s.variables[match[1]] = true
	}
	for _, match := range literalPattern().FindAllStringSubmatch(source, -1) {
		if isOutput := match[1] != ""; isOutput {
			continue
		}
		name := strings.Trim(match[3], "\"'`")
		s.addPath(name, sourceDir)
		if isImport := match[2] != ""; isImport {
			for _, suffix := range moduleSuffixes {
				s.addPath(name+suffix, sourceDir)
			}
		}
	}
}

// scanMakefile scans the recipes and the included files of a makefile in sourceDir.
func (s *Scanner) scanMakefile(source, sourceDir string) {
	for line := range strings.Lines(strings.ReplaceAll(source, "\\\n", " ")) {
		if strings.HasPrefix(line, "\t") || strings.HasPrefix(strings.TrimPrefix(line, "-"), "include ") {
			s.ScanShell(strings.TrimLeft(line, "\t @-+"), sourceDir)
		}
	}
}
