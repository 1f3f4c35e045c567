// Package subprocess contains the code shared by the actions that start a process: the keys `env` and `cwd`,
// and the mapping of exit codes to errors.
package subprocess

import (
	"errors"

	"dagc/spec/ir"
	"dagc/stdlib/action"
)

// skipExitCode is the exit code with which a program skips its task, as in Airflow.
const skipExitCode = 99

// exitCauses explains the exit codes with which a shell reports a signal: 128 plus the signal's number.
var exitCauses = map[int]string{
	134: "SIGABRT: a program aborted",
	137: "SIGKILL: a program was killed, often for lack of memory",
	139: "SIGSEGV: a program crashed",
	141: "SIGPIPE: a program wrote to a pipe that its reader, such as `head`, had closed; " +
		"`set +o pipefail` makes only the last command of a pipeline count",
	143: "SIGTERM: a program was terminated by another process",
}

// WithProcessKeys returns actionKeys followed by `env` and `cwd`.
func WithProcessKeys(actionKeys ...action.Key) []action.Key {
	return append(actionKeys,
		action.Key{
			Name: "env", Type: ir.MapOf(ir.AnyType), Form: action.Pairs, CheckPair: action.CheckEnv,
			Doc: "Environment variables, added to those that dagc was started with.",
		},
		action.Key{
			Name: "cwd", Type: ir.StringType,
			Doc: "The working directory. It is relative to the directory of the file, which is also the default.",
		})
}

// NewCommand returns the command that runs args with the try's `env` and `cwd`.
func NewCommand(try *action.Try, args ...string) action.Command {
	return action.Command{Args: args, Dir: try.Path(try.String("cwd")), Env: try.Pairs("env")}
}

// ExitError converts exit to the task's error: nil for code 0, and action.Skip for skipExitCode.
func ExitError(exit action.Exit) error {
	switch exit.Code {
	case 0:
		return nil
	case skipExitCode:
		return action.Skip{Reason: exit.String()}
	}
	message := exit.String()
	if cause, isKnown := exitCauses[exit.Code]; isKnown {
		message += " (" + cause + ")"
	}
	details := ir.FailureDetails{ExitCode: exit.Code}
	if exit.Code < 0 {
		details.ExitCode = 128 + int(exit.Signal)
	}
	return action.DetailedError{Err: errors.New(message), Details: details}
}
