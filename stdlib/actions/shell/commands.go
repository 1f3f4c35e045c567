package shell

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"dagc/stdlib/action"
)

// checkCommand checks a simple command. stdin is the text of its standard input.
func (s *taintScanner) checkCommand(args []string, stdin string) {
	for len(args) > 0 && (args[0] == "builtin" || args[0] == "command" || args[0] == "-p" || args[0] == "--") {
		args = args[1:]
	}
	if len(args) == 0 {
		return
	}
	construct, remainingArgs := "`"+args[0]+"`", args[1:]
	switch args[0] {
	case "echo", ":", "true", "false", "export", "readonly", "cd", "exit", "return":
	case "eval":
		s.checkShellCode(strings.Join(remainingArgs, " "), construct)
	case "trap":
		if _, operands := parseOptions(remainingArgs, ""); len(operands) > 0 {
			s.checkShellCode(operands[0], construct)
		}
	case "alias":
		for _, arg := range remainingArgs {
			s.checkShellCode(arg[strings.IndexByte(arg, '=')+1:], construct)
		}
	case "source", ".":
		s.checkScriptFile(remainingArgs, stdin, construct)
	case "let":
		s.checkArithmetic(strings.Join(remainingArgs, " "), construct)
	case "unset", "declare", "typeset", "local":
		s.checkVariableName(strings.Join(remainingArgs, " "), construct)
	case "set":
		s.setParameters(append([]string{""}, remainingArgs...))
	case "test", "[":
		if i := slices.Index(remainingArgs, "-v"); i >= 0 && i+1 < len(remainingArgs) {
			s.checkVariableName(remainingArgs[i+1], "`test -v`")
		}
	case "printf":
		s.checkPrintf(remainingArgs)
	case "read":
		flags, names := parseOptions(remainingArgs, "adinNptu")
		s.checkVariableTargets(append(names, flags['a']...), stdin, construct)
	case "mapfile", "readarray":
		flags, names := parseOptions(remainingArgs, "dnOsuCc")
		s.checkShellCode(strings.Join(flags['C'], "\n"), construct)
		s.checkVariableTargets(names, stdin, construct)
	case "getopts":
		s.checkVariableTargets(remainingArgs[min(1, len(remainingArgs)):min(2, len(remainingArgs))], "", construct)
	case "wait":
		flags, _ := parseOptions(remainingArgs, "p")
		s.checkVariableTargets(flags['p'], "", construct)
	case "compgen":
		flags, _ := parseOptions(remainingArgs, "oAGWFCXPS")
		s.checkReexpansion(strings.Join(slices.Concat(flags['W'], flags['C']), " "), construct)
	default:
		if body := s.functions[args[0]]; body != nil {
			s.checkFunctionCall(body, args)
		} else {
			s.checkProgram(args, stdin)
		}
	}
}

// parseOptions splits the leading options from args, as getopt does. flags maps each letter in valueOptions
// to its arguments, and any other letter to one empty string.
func parseOptions(args []string, valueOptions string) (flags map[byte][]string, operands []string) {
	flags = map[byte][]string{}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		letters := args[0][1:]
		args = args[1:]
		if letters[0] == '-' {
			if letters == "-" {
				flags['-'] = []string{""}
				break
			}
			continue
		}
		for i := range len(letters) {
			if strings.IndexByte(valueOptions, letters[i]) < 0 {
				flags[letters[i]] = []string{""}
				continue
			}
			arg := letters[i+1:]
			if arg == "" && len(args) > 0 {
				arg, args = args[0], args[1:]
			}
			flags[letters[i]] = append(flags[letters[i]], arg)
			break
		}
	}
	return flags, slices.Clip(args)
}

// checkVariableTargets checks a builtin that assigns text to the variables in names.
func (s *taintScanner) checkVariableTargets(names []string, text, construct string) {
	for _, name := range names {
		s.checkVariableName(name, construct)
		s.checkStoredValue(name, text)
		s.recordAssignment(name, text)
	}
}

func (s *taintScanner) checkPrintf(args []string) {
	flags, operands := parseOptions(args, "v")
	s.checkVariableTargets(flags['v'], simulatePrintf(operands), "`printf -v`")
	if len(operands) > 0 {
		s.rejectTainted(operands[0], "`printf` would read this free text as its format or an option, not print it as it is",
			"put `%s` in the format, and the interpolation after it")
	}
}

// checkFunctionCall checks a function body with args as its positional parameters.
func (s *taintScanner) checkFunctionCall(body *syntax.Stmt, args []string) {
	if !slices.ContainsFunc(args, hasPlaceholder) {
		return
	}
	s.budget--
	if s.budget >= 0 {
		child := *s
		child.variables = maps.Clone(s.variables)
		child.setParameters(args)
		child.checkScript(body)
	}
}

var (
	shells = []string{"sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh"}
	// wrappers run the command that follows their own options and operands.
	wrappers = []string{
		"exec", "env", "sudo", "doas", "nohup", "nice", "ionice", "time", "timeout", "setsid", "stdbuf", "chroot",
		"flock", "xargs", "sshpass", "busybox", "docker", "podman", "kubectl",
	}
)

// checkProgram checks a command that starts a process, whose arguments are visible to all users.
func (s *taintScanner) checkProgram(args []string, stdin string) {
	s.checkProgramChain(args, stdin)
	for _, arg := range args {
		for _, index := range s.findTainted(arg) {
			if s.interpolations[index].Secret && !slices.Contains(s.envInterpolations, s.interpolations[index]) && !strings.HasPrefix(arg, processSubstitutionPrefix) {
				s.addProblem(action.Problem{
					Code: "secret-argument", Warning: true, Operand: s.interpolations[index],
					Message: "this secret becomes an argument of a program, which every user of the machine can see",
					Help:    "pass it in `env` or on stdin, if the program can take it from there",
				})
			}
		}
	}
}

// checkProgramChain checks a program and the programs that it starts.
func (s *taintScanner) checkProgramChain(args []string, stdin string) {
	if len(args) == 0 {
		return
	}
	if path.Base(args[0]) == "xargs" {
		args, stdin = buildXargsCommand(args[1:], stdin), ""
	}
	isWrapped := len(args) > 0 && slices.Contains(wrappers, path.Base(args[0]))
	for i, arg := range args {
		name, remainingArgs := path.Base(arg), args[i+1:]
		// After the first argument, a program name may be only an operand, as in `grep ssh FILE`.
		isExecuted := i == 0 || isWrapped
		construct := "`" + name + "`"
		switch {
		case slices.Contains(shells, name):
			if flags, operands := parseShellOptions(remainingArgs); flags['c'] != nil && len(operands) > 0 {
				s.checkShellCode(operands[0], "`"+name+" -c`", operands[1:]...)
			} else if isExecuted && (flags['s'] != nil || len(operands) == 0) {
				s.checkShellCode(stdin, construct, append([]string{""}, operands...)...)
			} else if isExecuted {
				s.checkScriptFile(operands, stdin, construct)
			}
		case !isExecuted:
		case name == "ssh":
			s.checkSSH(remainingArgs, stdin)
			return
		case name == "watch":
			if flags, operands := parseOptions(remainingArgs, "nq"); flags['x'] == nil {
				s.checkShellCode(strings.Join(operands, " "), construct)
			}
		case name == "parallel":
			end := slices.IndexFunc(append(slices.Clip(remainingArgs), ":::"), func(arg string) bool { return strings.HasPrefix(arg, ":::") })
			s.checkShellCode(strings.Join(remainingArgs[:end], " "), construct)
		case name == "at" && i == 0, name == "batch" && i == 0, name == "crontab":
			s.checkShellCode(stdin, construct)
		case name == "su", name == "runuser", name == "script", name == "sg":
			s.checkCommandOption(remainingArgs, name)
		case name == "flock":
			if _, operands := parseOptions(remainingArgs, "wE"); len(operands) > 1 {
				s.checkCommandOption(operands[1:min(3, len(operands))], name)
			}
		case name == "env":
			flags, _ := parseOptions(remainingArgs, "uCS")
			s.rejectTainted(strings.Join(flags['S'], " "), "`env -S` would split this free text into a command and its arguments",
				"make the interpolation a separate argument, without `-S`")
		default:
			s.checkForeignCode(args[i:], stdin)
		}
	}
}

// parseShellOptions is parseOptions for a shell, which also accepts options that start with a plus.
func parseShellOptions(args []string) (flags map[byte][]string, operands []string) {
	normalized := make([]string, len(args))
	for i, arg := range args {
		switch {
		case arg == "--rcfile", arg == "--init-file":
			normalized[i] = "-o"
		case strings.HasPrefix(arg, "+"):
			normalized[i] = "-" + arg[1:]
		default:
			normalized[i] = arg
		}
	}
	return parseOptions(normalized, "oO")
}

// buildXargsCommand returns the command that xargs builds from args and stdin.
func buildXargsCommand(args []string, stdin string) []string {
	flags, command := parseOptions(args, "adEILnPs")
	if len(flags['I']) == 0 || flags['I'][0] == "" {
		return append(command, stdin)
	}
	command = slices.Clone(command)
	for i, arg := range command {
		command[i] = strings.ReplaceAll(arg, flags['I'][0], stdin)
	}
	return command
}

// checkScriptFile checks the script file that a shell runs, if it is stdin or a process substitution.
func (s *taintScanner) checkScriptFile(args []string, stdin, construct string) {
	if len(args) == 0 {
		return
	}
	if args[0] == "/dev/stdin" || args[0] == "-" {
		s.checkShellCode(stdin, construct, args...)
	} else if output, ok := strings.CutPrefix(args[0], processSubstitutionPrefix); ok {
		s.checkShellCode(output, construct)
	}
}

// checkCommandOption checks a program that passes the argument of its -c option to a shell.
func (s *taintScanner) checkCommandOption(args []string, name string) {
	for i, arg := range args {
		if code, ok := strings.CutPrefix(arg, "--command="); ok {
			s.checkShellCode(code, "`"+name+" -c`")
		} else if flags, _ := parseOptions([]string{arg}, "c"); (flags['c'] != nil || arg == "--command") && i+1 < len(args) {
			s.checkShellCode(args[i+1], "`"+name+" -c`")
		}
	}
}

func (s *taintScanner) checkSSH(args []string, stdin string) {
	const valueOptions = "BbcDEeFIiJLlmOoPpQRSWw"
	flags, operands := parseOptions(args, valueOptions)
	if len(operands) == 0 {
		return
	}
	settings, command := flags['o'], operands[1:]
	if flags['-'] == nil {
		if host := operands[0]; strings.HasPrefix(host, placeholderStart) {
			first, _, _ := strings.Cut(host, placeholderEnd)
			s.rejectTainted(first+placeholderEnd, "`ssh` could read this free text as an option, and some options run commands",
				"write `--` before the host, or give it a narrower type, such as an enum")
		}
		flags, command = parseOptions(command, valueOptions)
		settings = append(settings, flags['o']...)
	}
	for _, setting := range settings {
		if name, _, _ := strings.Cut(setting, "="); hasPlaceholder(name) || strings.HasSuffix(strings.ToLower(name), "command") {
			s.rejectTainted(setting, "`ssh -o` could run this free text as a command", "give it a narrower type, such as an enum")
		}
	}
	if len(command) == 0 {
		s.checkShellCode(stdin, "`ssh`")
		return
	}
	s.checkShellCode(strings.Join(command, " "), "`ssh`")
	if words := strings.Fields(strings.Join(command, " ")); hasPlaceholder(stdin) {
		s.checkProgramChain(words, stdin)
	}
}
