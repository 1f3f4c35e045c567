package codescan

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// computedText replaces an expansion whose value is not known before the run.
const computedText = "\uFDD0"

// ScanShell scans a script that is in sourceDir, which is "" for inline code.
func (s *Scanner) ScanShell(script, sourceDir string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil { // It may be written for another shell.
		for word := range strings.FieldsSeq(script) {
			s.addPath(word, sourceDir)
		}
		return
	}
	assignments := map[string]string{}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.ParamExp:
			if node.Param != nil {
				s.variables[node.Param.Value] = true
			}
		case *syntax.Assign:
			if node.Name == nil || node.Value == nil {
				continue
			}
			assignments[node.Name.Value] = expandWord(node.Value.Parts, assignments)
			s.addSearchPath(node.Name.Value, assignments[node.Name.Value])
		case *syntax.ArrayElem:
			if node.Value != nil {
				s.addWord(expandWord(node.Value.Parts, assignments), sourceDir)
			}
		case *syntax.WordIter:
			for _, item := range node.Items {
				s.addWord(expandWord(item.Parts, assignments), sourceDir)
			}
		case *syntax.Redirect:
			if node.Op == syntax.RdrIn {
				s.addWord(expandWord(node.Word.Parts, assignments), sourceDir)
			}
		case *syntax.Stmt:
			s.scanStatement(node, assignments, sourceDir)
		}
	}
}

// scanStatement scans a simple command, and the here-document that it gives to an interpreter.
func (s *Scanner) scanStatement(stmt *syntax.Stmt, assignments map[string]string, sourceDir string) {
	call, isCall := stmt.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Args) == 0 {
		return
	}
	var args []string
	for _, assign := range call.Assigns {
		if assign.Value != nil {
			args = append(args, assign.Name.Value+"="+expandWord(assign.Value.Parts, assignments))
		}
	}
	for _, word := range call.Args {
		args = append(args, expandWord(word.Parts, assignments))
	}
	for _, redirect := range stmt.Redirs {
		if redirect.Hdoc != nil {
			args = append(args, "-c", expandWord(redirect.Hdoc.Parts, assignments))
		}
	}
	s.ScanCommand(args, sourceDir)
}

// expandWord returns the text of a word, using the variables in assignments and in the environment.
func expandWord(parts []syntax.WordPart, assignments map[string]string) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit, *syntax.SglQuoted:
			literal, _ := expand.Literal(&expand.Config{}, &syntax.Word{Parts: []syntax.WordPart{part}}) // Neither kind can fail.
			text.WriteString(strings.ReplaceAll(literal, `\ `, " "))
		case *syntax.DblQuoted:
			text.WriteString(expandWord(part.Parts, assignments))
		case *syntax.ParamExp:
			text.WriteString(expandVariable(part, assignments))
		default:
			text.WriteString(computedText)
		}
		if text.Len() > maxSourceBytes { // Repeating x=$x$x doubles the text each time.
			return computedText
		}
	}
	return text.String()
}

func expandVariable(expansion *syntax.ParamExp, assignments map[string]string) string {
	if expansion.Param == nil || expansion.Param.Value == "PWD" {
		return computedText
	}
	if text, isAssigned := assignments[expansion.Param.Value]; isAssigned {
		return text
	}
	if text, isSet := os.LookupEnv(expansion.Param.Value); isSet {
		return text
	}
	if expansion.Exp != nil && expansion.Exp.Word != nil && strings.ContainsAny(expansion.Exp.Op.String(), "-=") {
		return expandWord(expansion.Exp.Word.Parts, assignments)
	}
	return computedText
}

// outputOptionPattern matches an option whose value is a file that the program writes.
var outputOptionPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(-o|--(out|output|log)(-?(file|path))?)$`)
})

// ScanCommand scans a program and its arguments. It skips those that are evidently outputs,
// since a key that included them would change with each run.
func (s *Scanner) ScanCommand(args []string, sourceDir string) {
	if len(args) == 0 {
		return
	}
	switch filepath.Base(args[0]) {
	case "echo", "printf", "tee", "touch", "rm", "mkdir":
		if !strings.Contains(args[0], "/") {
			return
		}
	case "cp", "mv":
		args = args[:len(args)-1]
	case "cd", "pushd":
		s.addWorkingDir(args[len(args)-1], sourceDir)
	}
	isPython := false
	previous := ""
	for i, arg := range args {
		option, optionValue, hasValue := strings.Cut(arg, "=")
		switch {
		case outputOptionPattern().MatchString(previous) || outputOptionPattern().MatchString(option):
		case isPython && previous == "-m":
			s.AddModule(arg + ".__main__")
		case isPython && previous == "-c":
			s.ScanPython(arg, sourceDir)
		case strings.HasPrefix(previous, "-") && strings.HasSuffix(previous, "c") && slices.ContainsFunc(args[:i], isShell):
			s.ScanShell(arg, sourceDir)
		case slices.Contains([]string{"-e", "--eval", "-p"}, previous) && slices.Contains(args[:i], "node"):
			s.scanScript(arg, sourceDir)
		case arg == "make":
			for _, name := range makefileNames {
				s.addPath(name, sourceDir)
			}
		default:
			s.addWord(arg, sourceDir)
			if hasValue {
				s.addSearchPath(option, optionValue)
				s.addWord(optionValue, sourceDir)
			}
		}
		isPython = isPython || strings.HasPrefix(filepath.Base(arg), "python")
		previous = arg
	}
}

// addSearchPath adds the directories in text, if variable is PATH or PYTHONPATH.
func (s *Scanner) addSearchPath(variable, text string) {
	switch variable {
	case "PATH":
		s.addProgramDirs(text)
	case "PYTHONPATH":
		s.addImportDirs(text)
	}
}

func isShell(program string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh"}, filepath.Base(program))
}

// addWorkingDir adds the directory of a `cd` command.
func (s *Scanner) addWorkingDir(word, sourceDir string) {
	for _, dir := range s.resolvePath(trimComputedPrefix(word), sourceDir) {
		if isDirectory(dir) {
			s.workingDirs = appendUnique(s.workingDirs, dir)
		}
	}
}

// trimComputedPrefix makes a path such as "$(dirname "$0")/lib.sh" relative.
func trimComputedPrefix(word string) string { return strings.TrimPrefix(word, computedText+"/") }

// addWord adds the files that a shell word names, literally or as a glob.
func (s *Scanner) addWord(word, sourceDir string) {
	word = strings.TrimPrefix(trimComputedPrefix(word), "@") // As in `curl -d @body.json`.
	s.addPath(word, sourceDir)
	if !strings.ContainsAny(word, "*?[") || word == "*" { // A lone star is more often SQL or arithmetic.
		return
	}
	for _, pattern := range s.resolvePath(word, sourceDir) {
		matches, _ := filepath.Glob(pattern) // A malformed pattern names no file.
		for _, path := range matches {
			s.addFile(path)
		}
	}
}
