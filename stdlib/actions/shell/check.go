package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

func checkBash(use action.CallSite) []action.Problem {
	script, env := use.Keys["bash"], use.Keys["env"]
	isPlain := isPlainCommand(script)
	if isPlain && len(script.Interpolations) == 0 && env == nil {
		return nil
	}
	s := newTaintScanner(script.Interpolations, env)
	if isPlain && !s.hasTaintedInput() {
		return nil
	}
	newSyntaxProblem := func(message string, operand *action.Operand, textOffset *action.TextOffset) action.Problem {
		return action.Problem{Code: "shell-syntax", Message: message, Operand: operand, Offset: textOffset}
	}
	text, err := joinWithPlaceholders(script.Text)
	if err != nil {
		return []action.Problem{newSyntaxProblem(err.Error(), script, nil)}
	}
	file, parseErr := parseScript(text)
	if parseErr != nil {
		if slices.ContainsFunc(script.Interpolations, isCode) {
			return nil // The result of raw() may complete the script.
		}
		piece, offset := locateOffset(script.Text, parseErr.offset)
		return []action.Problem{newSyntaxProblem(parseErr.Error(), script, &action.TextOffset{Segment: piece, Byte: offset})}
	}
	if len(s.interpolations) == 0 {
		return nil
	}
	var problems []action.Problem
	quoteContexts := buildContextMap(file)
	scopes := findFunctionScopes(file)
	for i, interpolation := range script.Interpolations {
		reason := quoteContexts.getRejectReason(i, script.Text[i])
		if quoteContexts.contexts[i].quoting == inBraceRange && interpolation.Type.Kind != ir.KindInt && interpolation.Type.Kind != ir.KindAny {
			reason = rangeTypeMessage
		}
		isList := interpolation.Type.Kind == ir.KindList && quoteContexts.contexts[i].expandsList()
		if reason := checkScope(scopes[i], isList); reason != "" && quoteContexts.contexts[i].quoting != inBraceRange && !isCode(interpolation) {
			problems = append(problems, action.Problem{Code: "shell-function", Message: reason, Operand: interpolation})
		}
		if reason != "" && !isCode(interpolation) {
			problems = append(problems, newSyntaxProblem(reason, interpolation, nil))
		}
	}
	if s.hasTaintedInput() {
		s.checkScript(file)
	}
	return append(problems, s.problems...)
}

// isPlainCommand reports whether script is a single command that always parses. Most scripts are, and
// parsing them all would dominate the compile time of a large file.
func isPlainCommand(script *action.Operand) bool {
	for _, piece := range script.Text {
		if strings.ContainsFunc(piece, func(r rune) bool {
			return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(" -_./:,=+@%", r)
		}) {
			return false
		}
	}
	first, _, _ := strings.Cut(strings.TrimLeft(script.Text[0], " "), " ")
	return !syntax.IsKeyword(first) && first != "let" && !strings.Contains(first, "=")
}

func isCode(interpolation *action.Operand) bool { return interpolation.Type.Kind == funcs.KindCode }

// isTainted reports whether interpolation is data that could be executed as code, or a secret that could be
// exposed.
func isTainted(interpolation *action.Operand) bool {
	return (interpolation.FreeText || interpolation.Quoted || interpolation.Secret) && !isCode(interpolation)
}

func checkExec(use action.CallSite) []action.Problem {
	list := use.Keys["exec"]
	if elems, isList := list.Value.([]value.Value); list.IsConstant && isList && len(elems) == 0 {
		return []action.Problem{{Code: "exec-program", Message: emptyExecMessage, Operand: list}}
	}
	if list.IsConstant && list.Type.Kind == ir.KindString {
		return []action.Problem{{
			Code: "exec-program", Message: "`exec` takes a list: the program, then each argument", Operand: list,
			Help: "write `exec = [\"program\", \"argument\"]`, or use `bash` for a command line",
		}}
	}
	var interpolations []*action.Operand
	args := collectArguments(list, &interpolations)
	s := newTaintScanner(interpolations, use.Keys["env"])
	if s.hasTaintedInput() {
		s.checkProgram(args, "")
	}
	return s.problems
}

// collectArguments returns the words of operand, with a placeholder for each part that is not a constant. It
// appends those parts to interpolations.
func collectArguments(operand *action.Operand, interpolations *[]*action.Operand) (args []string) {
	addInterpolation := func(part *action.Operand) string {
		*interpolations = append(*interpolations, part)
		return formatPlaceholder(len(*interpolations) - 1)
	}
	switch {
	case operand.IsConstant:
		args, _ = action.ToArguments(operand.Value) // A value that has no text form is reported at run time.
	case operand.Elems != nil:
		for _, elem := range operand.Elems {
			args = append(args, collectArguments(elem, interpolations)...)
		}
	case operand.Text != nil:
		pieces := []string{operand.Text[0]}
		for i, part := range operand.Interpolations {
			pieces = append(pieces, addInterpolation(part), operand.Text[i+1])
		}
		args = []string{strings.Join(pieces, "")}
	default:
		args = []string{addInterpolation(operand)}
	}
	return args
}
