// Package python implements the `python` and `python_callable` actions.
//
// Each try starts the interpreter with a short bootstrap program, which reads the runner's code and a
// request from a pipe, so nothing is installed and no value is a process argument. The reply is written to
// $DAGC_OUTPUT. The runner imports no module that a bare interpreter has not loaded, until a task needs it.
package python

import (
	"context"
	_ "embed" // The runner's source is embedded in the binary.
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/codescan"
	"dagc/stdlib/actions/internal/subprocess"
	"dagc/stdlib/pythonenv"
	"dagc/stdlib/value"
)

// The runner's source files. main.py compiles each of the others when it first needs it.
var (
	//go:embed main.py
	mainCode string
	//go:embed encode.py
	encodeCode string
	//go:embed report.py
	reportCode string
	//go:embed context.py
	contextCode string
	//go:embed logs.py
	logsCode string
	//go:embed state.py
	stateCode string
)

const bootstrapCode = `with open(3, "rb") as f: PARTS = f.read().split(b"\0")` + "\nexec(compile(PARTS[0], '<dagc>', 'exec'))"

// Body returns the `python` action.
func Body() *action.Action {
	return newAction(action.Key{
		Name: "python", Type: ir.StringType, Form: action.Verbatim, Language: "python",
		Doc: "Runs the body of a Python function. The task's parameters are its local variables, " +
			"and `ctx` has the run's context, `ctx.state`, `ctx.skip(why)` and `ctx.fail(why)`.",
	}, checkBody)
}

// Callable returns the `python_callable` action.
func Callable() *action.Action {
	return newAction(action.Key{
		Name: "python_callable", Type: ir.StringType, Form: action.Constant,
		Doc: "Calls a Python function, named as `package.module:function`, with the task's parameters as " +
			"keyword arguments. A function with a parameter `ctx` is also given the run's context.",
	}, checkCallable)
}

func newAction(key action.Key, check func(action.CallSite) []action.Problem) *action.Action {
	return &action.Action{
		Keys: subprocess.WithProcessKeys(key, action.Key{
			Name: "interpreter", Type: ir.StringType, Default: pythonenv.DefaultInterpreter,
			Doc: "The Python to run, 3.8 or later: a name on `PATH`, or a path from the directory of the file, such as `.venv/bin/python`.",
		}, pythonenv.RequirementsKey, subprocess.PreloadKey),
		OutputDoc:         "The return value.",
		ReadyByValue:      true,
		ReadsContext:      readsContext,
		FindDependencies:  findDependencies,
		ListPrerequisites: listPrerequisites,
		Check:             check,
		Run:               runPython,
	}
}

func findDependencies(try *action.Try) action.Dependencies {
	scanner := codescan.New(try)
	scanner.ScanPython(try.String("python"), "")
	if module, _, isCallable := strings.Cut(try.String("python_callable"), ":"); isCallable {
		scanner.AddModule(module)
	}
	dependencies := scanner.Dependencies()
	dependencies.Files = append(dependencies.Files, pythonenv.ListRequirementFiles(try)...)
	return dependencies
}

func listPrerequisites(try *action.Try) action.Prerequisites {
	return action.Prerequisites{Python: &action.PythonProgram{
		Body: try.String("python"), Callable: try.String("python_callable"),
		Modules: subprocess.ListPreloadModules(try), ImportDirs: []string{try.Dir},
	}}
}

// readsContext reports whether the task's code receives `ctx`.
func readsContext(try *action.Try) bool {
	_, isShadowed := try.Args["ctx"]
	return !isShadowed && (try.Has("python_callable") || strings.Contains(try.String("python"), "ctx"))
}

func runPython(ctx context.Context, try *action.Try) (value.Value, error) {
	request, err := encodeRequest(try)
	if err != nil {
		return nil, err
	}
	// -u disables buffering, which keeps the task's output in order with that of child processes and tracebacks.
	cmd, err := pythonenv.NewCommand(ctx, try, "-u", "-c", bootstrapCode)
	if err != nil {
		return nil, err
	}
	parts := []string{mainCode, encodeCode, reportCode, contextCode, logsCode, selectSyntax(request), ""}
	if readsContext(try) {
		savedState, err := try.Checkpoint.Load(ctx)
		if err != nil {
			return nil, err
		}
		parts = slices.Insert(parts, len(parts)-1, stateCode, string(savedState))
		cmd.ServeChannel = func(conn net.Conn) { serveState(ctx, try.Checkpoint, conn) }
	}
	cmd.Input = append([]byte(strings.Join(parts, "\x00")), request...)
	cmd.Result = action.FromFile
	if modules := subprocess.ListPreloadModules(try); len(modules) > 0 {
		cmd.Preload = &action.Preload{Modules: modules, ImportDirs: []string{try.Dir}}
	}
	exit, err := try.Processes.Run(ctx, cmd)
	if err != nil {
		return nil, err
	}
	return readReply(exit)
}

// readReply parses the reply: a status character (S, F, E or =), followed by a message or the JSON result.
// The message of E follows a line with the names of the exception's classes.
func readReply(exit action.Exit) (value.Value, error) {
	kind, text := exit.Result[:min(1, len(exit.Result))], exit.Result[min(1, len(exit.Result)):]
	switch {
	case kind == "S":
		return nil, action.Skip{Reason: text}
	case kind == "F":
		return nil, action.Fatal{Err: errors.New(text)}
	case kind == "E":
		typeNames, message, _ := strings.Cut(text, "\n")
		details := ir.FailureDetails{ExceptionTypes: strings.Fields(typeNames)}
		return nil, action.DetailedError{Err: errors.New(message), Details: details}
	case exit.Code != 0:
		return nil, subprocess.ExitError(exit)
	case kind != "=":
		return nil, errors.New("the interpreter ended before the function returned")
	case text == "":
		return nil, nil
	}
	result, err := value.FromJSON([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("the return value: %w", err)
	}
	return result, nil
}
