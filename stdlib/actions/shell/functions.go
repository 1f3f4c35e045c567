package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// functionScope says which shells may run the function that contains an interpolation. A child shell
// receives the function's definition, but not the variable that the interpolation was replaced with.
type functionScope int

const (
	outsideFunction functionScope = iota
	// localFunction is a function that the script itself does not pass to another shell.
	localFunction
	// allExportFunction is defined under `set -a`, which is usually meant for variables. Its scalars are exported,
	// and a list fails unsetCheck only if a child shell runs the function.
	allExportFunction
	// exportedFunction reaches child shells through the environment, so its variables are exported too.
	exportedFunction
	// printedFunction is printed by `declare -f`, and may run where no variable can follow it, as under ssh.
	printedFunction
)

// unsetCheck follows a variable's name in a function. It fails a shell that received the function
// without the variable, for example through a sourced library, instead of expanding to nothing.
const unsetCheck = "?this shell did not receive the interpolated value, so pass it to the function as an argument"

// checkScope returns why an interpolation cannot be in a function with this scope, or "".
func checkScope(scope functionScope, isList bool) string {
	switch {
	case scope == printedFunction:
		return "`declare -f` prints this function without the interpolated value; pass the value as an argument, or use `export -f`"
	case scope == exportedFunction && isList:
		return "this function is exported, and bash cannot export a list; pass the list as arguments"
	default:
		return ""
	}
}

// findFunctionScopes returns the scope of each interpolation that is in a function, by its index.
func findFunctionScopes(file *syntax.File) map[int]functionScope {
	var functions []*syntax.FuncDecl
	scopeByName := map[string]functionScope{} // The empty name applies to every function.
	discarded := map[syntax.Command]bool{}
	isAllExport := false
	widenScope := func(name string, scope functionScope) { scopeByName[name] = max(scopeByName[name], scope) }
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.Stmt:
			discarded[node.Cmd] = slices.ContainsFunc(node.Redirs, discardsStdout)
		case *syntax.CallExpr:
			isAllExport = updateAllExport(isAllExport, node)
		case *syntax.FuncDecl:
			if node.Name == nil {
				continue
			}
			functions = append(functions, node)
			if isAllExport {
				widenScope(node.Name.Value, allExportFunction)
			}
		case *syntax.DeclClause:
			scope, names := parseFunctionDeclaration(node, discarded[node])
			for _, name := range names {
				widenScope(name, scope)
			}
		}
	}
	scopes := map[int]functionScope{}
	for _, function := range functions {
		scope := max(localFunction, scopeByName[function.Name.Value], scopeByName[""])
		for index := range buildContextMap(function.Body).contexts {
			scopes[index] = max(scopes[index], scope)
		}
	}
	return scopes
}

func discardsStdout(redirect *syntax.Redirect) bool {
	return redirect.Word.Lit() == "/dev/null" && (redirect.N == nil || redirect.N.Value == "1")
}

// updateAllExport returns the state of the allexport option after call.
func updateAllExport(isEnabled bool, call *syntax.CallExpr) bool {
	if len(call.Args) == 0 || call.Args[0].Lit() != "set" {
		return isEnabled
	}
	for i, word := range call.Args[1:] {
		switch option := word.Lit(); {
		case option == "--":
			return isEnabled
		case option == "allexport":
			isEnabled = strings.HasPrefix(call.Args[i].Lit(), "-")
		case strings.IndexAny(option, "-+") == 0 && strings.Contains(option, "a"):
			isEnabled = option[0] == '-'
		}
	}
	return isEnabled
}

// parseFunctionDeclaration returns the scope that an `export -f` or `declare -f` gives, and the names
// of the functions. A name is empty if it is computed, or if the declaration applies to every function.
func parseFunctionDeclaration(clause *syntax.DeclClause, isOutputDiscarded bool) (scope functionScope, names []string) {
	var flags []string
	for _, arg := range clause.Args {
		switch {
		case arg.Name != nil:
			names = append(names, arg.Name.Value)
		case strings.HasPrefix(arg.Value.Lit(), "-"):
			flags = append(flags, arg.Value.Lit())
		default:
			names = append(names, arg.Value.Lit())
		}
	}
	options := strings.Join(flags, "")
	if names == nil {
		names = []string{""}
	}
	switch {
	case !strings.Contains(options, "f"):
		return localFunction, nil
	case clause.Variant.Value == "export" || strings.Contains(options, "x"):
		return exportedFunction, names
	case clause.Variant.Value == "readonly" || strings.ContainsAny(options, "Frt") || isOutputDiscarded:
		return localFunction, nil
	default:
		return printedFunction, names
	}
}
