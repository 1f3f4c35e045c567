// Package pythonenv resolves the Python interpreter of a task from its keys `interpreter` and `requirements`.
//
// With requirements, the interpreter is that of a virtual environment, which uv builds once for each user of a
// machine. An environment is identified by a hash of its inputs, is published atomically when it is complete, and
// is never modified afterwards. Finding one that exists starts no process.
package pythonenv

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"dagc/stdlib/action"
)

// DefaultInterpreter is the interpreter of a task that sets none.
const DefaultInterpreter = "python3"

// NewCommand returns the command that runs the try's interpreter with args, and with the try's `env` and `cwd`.
// It builds the environment of the try's `requirements` unless that exists.
func NewCommand(ctx context.Context, try *action.Try, args ...string) (action.Command, error) {
	cmd := newBaseCommand(try, args...)
	if !HasRequirements(try) {
		return cmd, nil
	}
	env, err := newEnvironment(try)
	if err != nil {
		return cmd, fmt.Errorf("`requirements`: %w", err)
	}
	dir, err := env.findOrBuild(ctx)
	if err != nil {
		return cmd, fmt.Errorf("`requirements`: %w", err)
	}
	cmd.Args[0] = getInterpreterPath(dir)
	cmd.Env["PATH"] = filepath.Join(dir, "bin") + string(filepath.ListSeparator) + cmd.GetSearchPath()
	cmd.Env["VIRTUAL_ENV"] = dir
	return cmd, nil
}

// FindBaseInterpreter returns the path of the program that the try's `interpreter` names.
func FindBaseInterpreter(try *action.Try) (string, error) {
	path, err := newBaseCommand(try).FindExecutable()
	if err == nil && !action.IsExecutable(path) {
		return "", fmt.Errorf("there is no executable file %s", path)
	}
	return path, err
}

// FindBuiltInterpreter returns the interpreter of the environment for the try's `requirements`, or "" if that has
// not been built.
func FindBuiltInterpreter(try *action.Try) (string, error) {
	env, err := newEnvironment(try)
	if err != nil {
		return "", err
	}
	if dir, exists := env.findPublished(); exists {
		return getInterpreterPath(dir), nil
	}
	return "", nil
}

func newBaseCommand(try *action.Try, args ...string) action.Command {
	interpreter := cmp.Or(try.String("interpreter"), DefaultInterpreter)
	if strings.Contains(interpreter, "/") {
		interpreter = try.Path(interpreter)
	}
	return action.Command{Args: append([]string{interpreter}, args...), Dir: try.Path(try.String("cwd")), Env: try.Pairs("env")}
}

func getInterpreterPath(environmentDir string) string {
	return filepath.Join(environmentDir, "bin", "python")
}
