package shell

import (
	"path"
	"slices"
	"strings"

	"dagc/stdlib/action"
)

// interpreter describes a program that runs code in a language other than shell.
type interpreter struct {
	language string
	// options lists the options whose argument is code.
	options []string
	// help explains how to pass a value to the program safely.
	help string
}

func findInterpreter(program string) (interpreter, bool) {
	const argumentHelp = "pass the value as an argument after the code, or in `env`"
	const sqlTaskHelp = "use a `sql` task, whose interpolations are bound as values"
	switch strings.TrimRight(path.Base(program), "0123456789.") {
	case "python":
		return interpreter{"Python", []string{"-c"}, argumentHelp}, true
	case "perl":
		return interpreter{"Perl", []string{"-e", "-E", "-ne", "-pe"}, argumentHelp}, true
	case "ruby":
		return interpreter{"Ruby", []string{"-e"}, argumentHelp}, true
	case "node":
		return interpreter{"JavaScript", []string{"-e", "--eval", "-p", "--print"}, argumentHelp}, true
	case "Rscript":
		return interpreter{"R", []string{"-e"}, argumentHelp}, true
	case "psql":
		return interpreter{"SQL", []string{"-c", "--command"}, sqlTaskHelp}, true
	case "mysql", "mariadb":
		return interpreter{"SQL", []string{"-e", "--execute"}, sqlTaskHelp}, true
	default:
		return interpreter{}, false
	}
}

// checkForeignCode warns about untrusted text in the code that args or stdin pass to a known interpreter.
func (s *taintScanner) checkForeignCode(args []string, stdin string) {
	runtime, isKnown := findInterpreter(args[0])
	if !isKnown {
		return
	}
	var code []string
	for i, arg := range args {
		if option, text, hasValue := strings.Cut(arg, "="); hasValue && slices.Contains(runtime.options, option) {
			code = append(code, text)
		} else if slices.Contains(runtime.options, arg) && i+1 < len(args) {
			code = append(code, args[i+1])
		}
	}
	// With a script file or a code option, the interpreter reads stdin as data.
	if code == nil && (runtime.language == "SQL" || len(args) == 1 || args[1] == "-") {
		code = []string{stdin}
	}
	for _, text := range code {
		for _, index := range s.findTainted(text) {
			// An interpolation that is the entire code is intended as code.
			if strings.TrimSpace(text) != formatPlaceholder(index) {
				s.addProblem(action.Problem{
					Code: "foreign-code", Warning: true, Operand: s.interpolations[index], Help: runtime.help,
					Message: "`" + path.Base(args[0]) + "` would read this free text as " + runtime.language + ", where a quote in it changes the code",
				})
			}
		}
	}
}
