package doctor

import (
	"context"
	"path/filepath"
	"strings"

	"dagc/stdlib/action"
	"dagc/stdlib/pythonenv"
)

// checkMachine reports the programs, interpreters and modules that tasks need and this machine lacks, and the syntax
// errors in their Python code.
func (c *checker) checkMachine(ctx context.Context, tasks []*task) {
	batches := inspectionBatches{}
	for _, t := range tasks {
		prerequisites := t.listPrerequisites()
		if t.hasComputedEnvironment() {
			c.addNote("the programs and modules of `%s`, whose `interpreter`, `cwd` or `env` is computed", t.ID)
			continue
		}
		for _, program := range prerequisites.Programs {
			c.checkProgram(t, program)
		}
		if prerequisites.Python == nil {
			continue
		}
		if interpreter, hasPackages := c.findInterpreter(t); interpreter != "" {
			batches.add(interpreter, t, *prerequisites.Python, hasPackages)
		}
	}
	c.inspectPython(ctx, batches)
}

func (c *checker) checkProgram(t *task, program string) {
	cmd := action.Command{Args: []string{program}, Dir: t.try.Path(t.try.String("cwd")), Env: t.try.Pairs("env")}
	path, err := cmd.FindExecutable()
	if !filepath.IsAbs(path) {
		path = filepath.Join(cmd.Dir, path)
	}
	if err != nil {
		c.addError(t.locateText(program), "missing-program", "%v", err)
	} else if !action.IsExecutable(path) {
		c.addError(t.locateText(program), "missing-program", "there is no executable file %s", path)
	}
}

// findInterpreter returns the interpreter with which to inspect the code of t, or "" after an error. hasPackages is
// false if that is the base of an environment that has not been built: a build may run the code of a package.
func (c *checker) findInterpreter(t *task) (interpreter string, hasPackages bool) {
	baseInterpreter, err := pythonenv.FindBaseInterpreter(t.try)
	if err != nil {
		c.addError(t.locateText("interpreter"), "missing-interpreter", "%v", err)
		return "", false
	}
	if !pythonenv.HasRequirements(t.try) {
		return baseInterpreter, true
	}
	interpreter, err = pythonenv.FindBuiltInterpreter(t.try)
	if interpreter != "" {
		return interpreter, true
	}
	if err != nil {
		c.addError(t.locateText("requirements"), "missing-file", "`requirements`: %v", err)
	} else if _, err := pythonenv.FindInstaller(t.try); err != nil {
		c.addError(t.locateText("requirements"), "missing-program", "%v", err)
	}
	c.addNote("the modules in the environment for %s, which the first try builds",
		strings.Join(t.try.Words(pythonenv.RequirementsKey.Name), ", "))
	return baseInterpreter, false
}
