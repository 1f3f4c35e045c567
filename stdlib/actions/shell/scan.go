package shell

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"dagc/stdlib/action"
)

// taintScanner finds untrusted text that reaches a construct in which a shell evaluates it.
//
// It analyzes the expanded text of each word, which still contains placeholders. It tracks that text through
// `env`, variables, function arguments, echo and pipes, regardless of order, but not through files or other
// programs.
type taintScanner struct {
	*scanState
	// variables maps each variable that may contain an interpolation to its text.
	variables map[string]string
	// attributes maps each variable to the option letters of its declarations.
	attributes map[string]string
	functions  map[string]*syntax.Stmt
	// isUnquoted is true if an outer shell has already removed the quotes that quote() added.
	isUnquoted bool
}

type scanState struct {
	interpolations []*action.Operand
	// envInterpolations lists the interpolations that are values of `env`.
	envInterpolations []*action.Operand
	// environment maps each variable of `env` that contains an interpolation to its text.
	environment map[string]string
	problems    []action.Problem
	// budget is the number of nested scripts and function calls that may still be analyzed.
	budget int
}

// newTaintScanner returns a scanner for a command with the given interpolations. env may be nil.
func newTaintScanner(interpolations []*action.Operand, env *action.Operand) *taintScanner {
	f := &scanState{interpolations: slices.Clip(interpolations), environment: map[string]string{}, budget: 200}
	s := f.newShell(false)
	if env == nil {
		return s
	}
	for _, name := range slices.Sorted(maps.Keys(env.Entries)) {
		if text := strings.Join(collectArguments(env.Entries[name], &f.interpolations), " "); hasPlaceholder(text) {
			f.environment[name] = text
			s.variables[name] = text
			s.checkStoredValue(name, text)
		}
	}
	f.envInterpolations = f.interpolations[len(interpolations):]
	return s
}

func (f *scanState) newShell(isUnquoted bool) *taintScanner {
	return &taintScanner{f, maps.Clone(f.environment), map[string]string{}, map[string]*syntax.Stmt{}, isUnquoted}
}

// hasTaintedInput reports whether any interpolation is tainted. If none is, the scan can be skipped.
func (f *scanState) hasTaintedInput() bool { return slices.ContainsFunc(f.interpolations, isTainted) }

// expandConstantWords replaces each word that is a single constant or list literal with its elements. These
// may be options, which determine the meaning of the other arguments.
func (s *taintScanner) expandConstantWords(words []string) (args []string) {
	for _, word := range words {
		interpolation := s.findWholeInterpolation(word)
		if interpolation != nil && (interpolation.IsConstant || interpolation.Elems != nil && isTainted(interpolation)) {
			args = append(args, collectArguments(interpolation, &s.interpolations)...)
		} else {
			args = append(args, word)
		}
	}
	return args
}

// findWholeInterpolation returns the interpolation whose placeholder is the whole word, or nil.
func (s *taintScanner) findWholeInterpolation(word string) *action.Operand {
	for index := range findPlaceholders(word) {
		if 0 <= index && index < len(s.interpolations) && word == formatPlaceholder(index) {
			return s.interpolations[index]
		}
	}
	return nil
}

// findTainted returns the indexes of the tainted interpolations in text.
func (s *taintScanner) findTainted(text string) (indexes []int) {
	for index := range findPlaceholders(text) {
		if 0 <= index && index < len(s.interpolations) && isTainted(s.interpolations[index]) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func (s *taintScanner) reportInjection(index int, message, help string) {
	s.addProblem(action.Problem{Code: "shell-injection", Message: message, Help: help, Operand: s.interpolations[index]})
}

// addProblem records problem, unless its interpolation already has one with the same code.
func (s *taintScanner) addProblem(problem action.Problem) {
	if !slices.ContainsFunc(s.problems, func(p action.Problem) bool { return p.Operand == problem.Operand && p.Code == problem.Code }) {
		s.problems = append(s.problems, problem)
	}
}

// rejectTainted reports every tainted interpolation in text, even one that quote() protects.
func (s *taintScanner) rejectTainted(text, message, help string) {
	for _, index := range s.findTainted(text) {
		s.reportInjection(index, message, help)
	}
}

// checkArithmetic checks text that bash evaluates arithmetically, including the variables that it
// references.
func (s *taintScanner) checkArithmetic(text, construct string) {
	for _, name := range strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if syntax.ValidName(name) {
			text += s.variables[name]
		}
	}
	s.rejectTainted(text, construct+" evaluates this free text, which can run commands",
		"give it the type `int`, or convert it with `int(…)`")
}

// checkVariableName checks text that bash uses as a variable name, whose subscript it evaluates.
func (s *taintScanner) checkVariableName(text, construct string) {
	s.rejectTainted(text, construct+" takes this free text as a name, and a subscript in a name can run commands",
		"give it a narrower type, such as an enum")
}

// checkShellCode checks text that a nested shell runs. parameters are its positional parameters, starting at
// $0.
func (s *taintScanner) checkShellCode(text, construct string, parameters ...string) {
	for _, index := range s.findTainted(text) {
		if s.isUnquoted {
			s.reportInjection(index, "this free text passes through two shells, and "+construct+" would run it as code",
				"`quote(…)` protects it from one; give it a narrower type, such as an int or an enum")
		} else if !s.interpolations[index].Quoted {
			s.reportInjection(index, construct+" would run this free text as shell code",
				"write `{{ quote(…) }}`, or give it a narrower type, such as an int or an enum")
		}
	}
	s.budget--
	if s.budget < 0 {
		return
	}
	file, syntaxErr := parseScript(text)
	if syntaxErr != nil {
		return
	}
	contexts := buildContextMap(file).contexts
	for _, index := range s.findTainted(text) {
		if position := contexts[index]; position.quoting != unquotedWord || position.inBackticks {
			s.reportInjection(index,
				"`quote(…)` gives a whole word, but this one is inside quotes or backticks in the script that "+construct+" runs",
				"remove the inner quotes around the interpolation")
		}
	}
	child := s.newShell(true)
	child.setParameters(parameters)
	child.checkScript(file)
}

func (s *taintScanner) setParameters(parameters []string) {
	for i, text := range parameters {
		s.recordAssignment(strconv.Itoa(i), text)
		if i > 0 {
			s.recordAssignment("@", text)
			s.recordAssignment("*", text)
		}
	}
}

// checkScript checks a script or a function body.
func (s *taintScanner) checkScript(root syntax.Node) {
	syntax.Walk(root, s.recordDeclarations)
	pipedText := map[*syntax.Stmt]string{}
	syntax.Walk(root, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.BinaryCmd:
			if isPipe(node) {
				pipedText[node.Y] = s.getStdout(node.X)
			}
		case *syntax.Stmt:
			if call, ok := node.Cmd.(*syntax.CallExpr); ok {
				s.checkCommand(s.expandConstantWords(s.expandWords(call.Args)), pipedText[node]+s.getStdin(node))
			} else if loop, ok := node.Cmd.(*syntax.WhileClause); ok && len(loop.Cond) > 0 {
				pipedText[loop.Cond[0]] = pipedText[node] + s.getStdin(node)
			}
		case *syntax.DeclClause:
			s.checkDeclaration(node)
		case *syntax.Assign:
			s.checkAssignment(node)
		case *syntax.Redirect:
			if node.Op == syntax.DplOut {
				s.rejectTainted(s.expandWord(node.Word), "`>&` expands this free text a second time, which can run commands",
					"write `&>` for a file, or give it the type `int`")
			}
		default:
			s.checkExpression(node)
		}
		return true
	})
}

func (s *taintScanner) checkExpression(node syntax.Node) {
	switch node := node.(type) {
	case *syntax.ArithmExp:
		s.checkArithmeticExprs("shell arithmetic", node.X)
	case *syntax.ArithmCmd:
		s.checkArithmeticExprs("shell arithmetic", node.X)
	case *syntax.CStyleLoop:
		s.checkArithmeticExprs("shell arithmetic", node.Init, node.Cond, node.Post)
	case *syntax.LetClause:
		s.checkArithmeticExprs("`let`", node.Exprs...)
	case *syntax.BinaryTest:
		if slices.Contains([]string{"-eq", "-ne", "-lt", "-le", "-gt", "-ge"}, node.Op.String()) {
			s.checkArithmetic(s.expandOperands(node.X)+" "+s.expandOperands(node.Y), fmt.Sprintf("`[[ %s ]]`", node.Op))
		}
	case *syntax.UnaryTest:
		if node.Op == syntax.TsVarSet || node.Op == syntax.TsRefVar {
			s.checkVariableName(s.expandOperands(node.X), fmt.Sprintf("`[[ %s ]]`", node.Op))
		}
	case *syntax.ParamExp:
		if node.Param == nil {
			return
		}
		s.checkSubscript(node.Param.Value, node.Index)
		if node.Slice != nil {
			s.checkArithmeticExprs("a substring's bound", node.Slice.Offset, node.Slice.Length)
		}
		if node.Excl && node.Index == nil && node.Names == 0 {
			s.checkVariableName(s.variables[node.Param.Value], "`${!…}`")
		}
		if getTransformation(node) == "P" {
			s.checkReexpansion(s.variables[node.Param.Value], "`${…@P}`")
		}
	}
}

// checkReexpansion checks text in which bash expands $(…) a second time.
func (s *taintScanner) checkReexpansion(text, construct string) {
	s.rejectTainted(text, construct+" expands this free text a second time, which can run commands", "give it a narrower type, such as an enum")
}

func (s *taintScanner) checkArithmeticExprs(construct string, expressions ...syntax.ArithmExpr) {
	for _, e := range expressions {
		if e != nil {
			s.checkArithmetic(s.expandOperands(e), construct)
		}
	}
}

func (s *taintScanner) checkSubscript(array string, index syntax.ArithmExpr) {
	if !strings.Contains(s.attributes[array], "A") {
		s.checkArithmeticExprs("an array's subscript", index)
	}
}

func (s *taintScanner) checkAssignment(a *syntax.Assign) {
	if a.Name == nil {
		return
	}
	s.checkSubscript(a.Name.Value, a.Index)
	if a.Array != nil {
		for _, elem := range a.Array.Elems {
			s.checkSubscript(a.Name.Value, elem.Index)
		}
	}
	s.checkStoredValue(a.Name.Value, s.expandAssignment(a))
}

// checkStoredValue checks text that is assigned to the variable name.
func (s *taintScanner) checkStoredValue(name, text string) {
	switch {
	case strings.Contains(s.attributes[name], "i"), name == "RANDOM", name == "SRANDOM", name == "OPTIND", name == "HISTCMD":
		s.checkArithmetic(text, "the integer variable `"+name+"`")
	case strings.Contains(s.attributes[name], "n"):
		s.checkVariableName(text, "the reference `"+name+"`")
	case name == "PS4", name == "BASH_ENV", name == "PROMPT_COMMAND":
		s.checkReexpansion(text, "`"+name+"`")
	}
}

func (s *taintScanner) checkDeclaration(d *syntax.DeclClause) {
	construct, options := "`"+d.Variant.Value+"`", s.getDeclarationOptions(d)
	for _, a := range d.Args {
		content := s.expandWord(a.Value)
		if a.Name == nil {
			var name string
			name, content, _ = strings.Cut(content, "=")
			if d.Variant.Value != "export" {
				s.checkVariableName(name, construct)
			}
			s.checkStoredValue(name, content)
		}
		if strings.ContainsAny(options, "aA") {
			s.checkReexpansion(content, construct+" of an array")
		}
	}
}
