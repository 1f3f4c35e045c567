package python

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/subprocess"
	"dagc/stdlib/eval"
	"dagc/stdlib/pythonenv"
)

var keywords = []string{
	"False", "None", "True", "__debug__", "and", "as", "assert", "async", "await", "break", "class", "continue",
	"def", "del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import", "in", "is",
	"lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while", "with", "yield",
}

// IsName reports whether name is a valid Python variable name.
func IsName(name string) bool { return ir.IsIdentifier(name) && !slices.Contains(keywords, name) }

// interpolationPattern matches text that is clearly intended as an interpolation: a run context name in
// double braces.
var interpolationPattern = sync.OnceValue(func() *regexp.Regexp {
	names := []string{"params"}
	for _, name := range eval.Names() {
		names = append(names, name.Name)
	}
	return regexp.MustCompile(`\{\{ *(` + strings.Join(names, "|") + `)(\.\w+)* *\}\}`)
})

func checkBody(use action.CallSite) []action.Problem {
	problems := slices.Concat(checkParams(use), subprocess.CheckPreload(use), pythonenv.CheckRequirements(use))
	body := use.Keys["python"]
	code, _ := body.Value.(string)
	if !strings.Contains(code, "{{") {
		return problems
	}
	if match := interpolationPattern().FindStringSubmatch(code); match != nil {
		problems = append(problems, action.Problem{
			Code: "python-hole", Warning: true, Operand: body,
			Message: fmt.Sprintf("a `python` body has no interpolations, so `%s` is literal text", match[0]),
			Help:    fmt.Sprintf("read `ctx.%s`, or give the task a parameter", match[1]),
		})
	}
	return problems
}

func checkParams(use action.CallSite) (problems []action.Problem) {
	for _, name := range use.Params {
		problem := action.Problem{Code: "python-parameter", Help: "rename the parameter"}
		switch {
		case slices.Contains(keywords, name):
			problem.Message = fmt.Sprintf("the parameter `%s` is a keyword in Python", name)
			problem.Help += fmt.Sprintf(", for example to `%s_`", name)
		case !ir.IsIdentifier(name):
			problem.Message = fmt.Sprintf("the parameter %q cannot be the name of a Python variable", name)
		default:
			continue
		}
		problems = append(problems, problem)
	}
	return problems
}

func checkCallable(use action.CallSite) []action.Problem {
	problems := slices.Concat(checkParams(use), subprocess.CheckPreload(use), pythonenv.CheckRequirements(use))
	callable := use.Keys["python_callable"]
	target, _ := callable.Value.(string)
	module, function, hasColon := strings.Cut(target, ":")
	names := strings.Split(module+"."+function, ".")
	if hasColon && !strings.HasSuffix(module, ".py") && !slices.ContainsFunc(names, func(name string) bool { return !IsName(name) }) {
		return problems
	}
	help := "write the module, a colon and the function, as in \"etl.orders:load\""
	if prefix, last, _ := strings.CutLast(target, "."); !hasColon && prefix != "" && IsName(last) && !strings.HasSuffix(target, ".py") {
		module, function = prefix, last
	}
	module = strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(module, "./"), ".py"), "/", ".")
	if IsName(function) && IsName(strings.ReplaceAll(module, ".", "_")) {
		help = fmt.Sprintf("write %q", module+":"+function)
	}
	return append(problems, action.Problem{
		Code: "python-callable", Message: fmt.Sprintf("%q does not name a function as `module:function`", target), Help: help, Operand: callable,
	})
}
