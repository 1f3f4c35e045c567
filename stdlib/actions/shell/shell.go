// Package shell implements the `bash` and `exec` actions.
//
// An interpolated value never becomes part of a script. The script is parsed with a placeholder for each
// interpolation to find its quoting context, and the placeholder is replaced with a variable reference that
// is quoted for that context. The values reach those variables through the environment or a pipe, never an
// argument.
//
// Quoting cannot protect a word that the script passes to a shell for a second evaluation. The actions'
// Check functions report untrusted text that reaches such a word.
package shell

import (
	"context"
	"errors"
	"os/exec"
	"path"
	"strings"
	"sync"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/codescan"
	"dagc/stdlib/actions/internal/subprocess"
	"dagc/stdlib/value"
)

const outputDoc = "The content of `$DAGC_OUTPUT` if it was written, else the last line of stdout that is not blank. " +
	"It is read as JSON unless the declared type is a string, an enum, a time or a duration."

// Bash returns the `bash` action.
func Bash() *action.Action {
	return &action.Action{
		Keys: subprocess.WithProcessKeys(action.Key{
			Name: "bash", Type: ir.StringType, Form: action.Script, Language: "bash", Render: renderScript,
			Doc: "Runs a script with `bash -e -o pipefail`. An interpolation is one literal word in every context, " +
				"and a list is one word for each element. Exit code 99 skips the task.",
		}),
		OutputDoc:         outputDoc,
		Check:             checkBash,
		ListPrerequisites: listBashPrerequisites,
		FindDependencies: func(try *action.Try) action.Dependencies {
			scanner := codescan.New(try)
			scanner.ScanShell(renderScript(try.Template("bash")), "")
			return scanner.Dependencies()
		},
		Run: runBash,
		Simulate: func(try *action.Try, _ value.Value) error {
			_, err := bindInterpolations(try.Template("bash"))
			return err
		},
	}
}

// Exec returns the `exec` action.
func Exec() *action.Action {
	return &action.Action{
		Keys: subprocess.WithProcessKeys(action.Key{
			Name: "exec", Type: ir.ListOf(ir.AnyType), Form: action.Words,
			Doc: "Runs a program with these arguments, and no shell. An element that is a list gives " +
				"one argument for each of its own. Exit code 99 skips the task.",
		}),
		OutputDoc:         outputDoc,
		Check:             checkExec,
		ListPrerequisites: listExecPrerequisites,
		FindDependencies: func(try *action.Try) action.Dependencies {
			scanner := codescan.New(try)
			scanner.ScanCommand(try.Words("exec"), "")
			return scanner.Dependencies()
		},
		Run: func(ctx context.Context, try *action.Try) (value.Value, error) {
			args := try.Words("exec")
			if len(args) == 0 {
				return nil, errors.New(emptyExecMessage)
			}
			return runCommand(ctx, try, subprocess.NewCommand(try, args...))
		},
	}
}

const emptyExecMessage = "`exec` is empty, so it names no program"

// maxInlineBytes is the maximum size of one argument or environment variable. Linux allows 128 KiB.
const maxInlineBytes = 64 << 10

// maxPaddedLine is the highest source line to which a script is padded with newlines, so that bash's error
// messages give line numbers of the .dag file. It is bounded because bash spends time on each empty line.
const maxPaddedLine = 500

// findBash looks up bash once, on dagc's own PATH. If it is missing, starting the process reports the error.
var findBash = sync.OnceValue(func() string {
	if executable, err := exec.LookPath("bash"); err == nil {
		return executable
	}
	return "bash"
})

func runBash(ctx context.Context, try *action.Try) (value.Value, error) {
	binding, err := bindInterpolations(try.Template("bash"))
	if err != nil {
		return nil, err
	}
	name := try.Task.ID
	if span := try.Task.Meta.Code; span.Line > 0 && span.Line <= maxPaddedLine {
		name = path.Base(span.File)
		binding.script = strings.Repeat("\n", span.Line-1) + binding.script
	}
	if binding.isSpliced || len(binding.script) > maxInlineBytes {
		binding.assignments += "_dagc_script=" + singleQuote(binding.script)
		binding.script = `eval -- "$_dagc_script"`
	}
	// The code that loads the values is on the script's first line, which preserves its line numbers.
	cmd := subprocess.NewCommand(try)
	switch {
	case len(binding.assignments) > maxInlineBytes:
		cmd.Input = []byte(binding.assignments)
		binding.script = `eval "$(</dev/fd/3)"; exec 3<&-; ` + binding.script
	case binding.assignments != "":
		cmd.Env["_dagc_input"] = binding.assignments
		binding.script = `eval "$_dagc_input"; unset _dagc_input; ` + binding.script
	}
	// Without --norc, a bash that descends from sshd may read ~/.bashrc.
	cmd.Args = []string{findBash(), "--norc", "-e", "-o", "pipefail", "-c", "--", binding.script, name}
	return runCommand(ctx, try, cmd)
}

func runCommand(ctx context.Context, try *action.Try, cmd action.Command) (value.Value, error) {
	if try.Output != nil {
		cmd.Result = action.FromFileOrStdout
	}
	cmd.HasStateFile = true
	exit, err := try.Processes.Run(ctx, cmd)
	if err != nil {
		return nil, err
	}
	err = subprocess.ExitError(exit)
	// A watcher has no wait_timeout that would reveal a missing program or a crash, so only exit code 1 means not ready.
	if err != nil && try.IsSensor() && (exit.Code == 1 || !try.Task.IsWatcher()) && !errors.As(err, new(action.Skip)) {
		err = action.NotReady{Reason: err.Error()}
	}
	return action.RawOutput(exit.Result), err
}
