package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"dagc/stdlib/action"
)

// bashBuiltins is the output of `compgen -b`.
var bashBuiltins = strings.Fields(`. : [ alias bg bind break builtin caller cd command compgen complete compopt continue
	declare dirs disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill let local logout
	mapfile popd printf pushd pwd read readarray readonly return set shift shopt source suspend test times trap true type
	typeset ulimit umask unalias unset wait`)

func listExecPrerequisites(try *action.Try) action.Prerequisites {
	args := try.Words("exec")
	return action.Prerequisites{Programs: args[:min(1, len(args))]}
}

func listBashPrerequisites(try *action.Try) action.Prerequisites {
	programs := []string{findBash()}
	if script, err := joinWithPlaceholders(try.Template("bash").Text); err == nil {
		if file, err := parseScript(script); err == nil {
			programs = append(programs, listPrograms(file)...)
		}
	}
	return action.Prerequisites{Programs: programs}
}

// listPrograms returns the programs that the script names literally, and that must exist before it starts. It omits
// those that the script tests for, and those after a command that may change how a name is resolved.
func listPrograms(file *syntax.File) (programs []string) {
	ignoredNames := slices.Clone(bashBuiltins)
	var isLookupChanged bool
	var callCount int
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.FuncDecl:
			if node.Name != nil {
				ignoredNames = append(ignoredNames, node.Name.Value)
			}
		case *syntax.Assign:
			isLookupChanged = isLookupChanged || node.Name != nil && node.Name.Value == "PATH"
		case *syntax.CallExpr:
			words := listLiteralWords(node)
			if len(words) == 0 {
				break
			}
			callCount++
			name := words[0]
			switch {
			case slices.Contains([]string{"source", ".", "eval"}, name):
				isLookupChanged = true
			case slices.Contains([]string{"command", "type", "hash", "which"}, name):
				ignoredNames = append(ignoredNames, words[1:]...)
			case isLookupChanged, name == "", hasPlaceholder(name), strings.ContainsAny(name, `~*?\{`):
			case slices.ContainsFunc(node.Assigns, func(a *syntax.Assign) bool { return a.Name.Value == "PATH" }):
			case !strings.Contains(name, "/") || callCount == 1: // An earlier command may create a file, or run `cd`.
				programs = append(programs, name)
			}
		}
		return true
	})
	return slices.DeleteFunc(programs, func(name string) bool { return slices.Contains(ignoredNames, name) })
}

// listLiteralWords returns the words of call without a leading `exec`. A word that is not a literal is empty.
func listLiteralWords(call *syntax.CallExpr) (words []string) {
	for _, word := range call.Args {
		words = append(words, word.Lit())
	}
	if len(words) > 1 && words[0] == "exec" && !strings.HasPrefix(words[1], "-") {
		return words[1:]
	}
	return words
}
