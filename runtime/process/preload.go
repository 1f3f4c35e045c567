package process

import (
	"os/exec"
	"slices"
)

// setupFD is the file descriptor from which setupCode reads Python source.
const setupFD = 5

// setupCode removes the working directory from sys.path, and runs the source on setupFD in its own namespace.
const setupCode = `import sys
if sys.path[0] == "": del sys.path[0]
with open(5, "rb") as f: f = f.read()
exec(compile(f, "<dagc>", "exec"), {"__name__": "dagc_setup"})
`

// prependSetup makes child, whose last argument is Python code, run source before that code.
func prependSetup(child *exec.Cmd, source string, pipes *pipeSet) (err error) {
	child.Args = slices.Clone(child.Args)
	last := len(child.Args) - 1
	child.Args[last] = setupCode + child.Args[last]
	child.ExtraFiles[setupFD-firstExtraFD], err = pipes.addInput([]byte(source))
	return err
}
