package pythonenv

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dagc/stdlib/action"
)

const (
	projectFileName = "pyproject.toml"
	lockFileName    = "uv.lock"
)

// FindInstaller returns the path of uv on the try's PATH.
func FindInstaller(try *action.Try) (string, error) {
	path, err := action.Command{Args: []string{"uv"}, Dir: try.Dir, Env: try.Pairs("env")}.FindExecutable()
	if err != nil {
		return "", fmt.Errorf("%w; install uv, which builds the environment", err)
	}
	return path, nil
}

// installPackages creates the virtual environment in the empty directory dir. uv's output goes to the try's log.
func (e *environment) installPackages(ctx context.Context, dir string) error {
	installer, err := FindInstaller(e.try)
	if err != nil {
		return err
	}
	fmt.Fprintf(e.try.Log, "dagc: building the environment for %s\n", strings.Join(e.try.Words(RequirementsKey.Name), ", "))
	variables := e.try.Pairs("env")
	variables["UV_PROJECT_ENVIRONMENT"] = dir
	variables["VIRTUAL_ENV"] = dir
	for _, args := range e.listInstallerArguments(dir) {
		exit, err := e.try.Processes.Run(ctx, action.Command{Args: append([]string{installer}, args...), Dir: e.try.Dir, Env: variables})
		if err != nil {
			return err
		}
		if exit.Code != 0 {
			return fmt.Errorf("`uv %s` ended with %s; its output is in the log", args[0], exit)
		}
	}
	return removeDistutilsHook(dir)
}

// removeDistutilsHook deletes the startup hook with which uv patches `setup.py install` in the environment in dir.
// Nothing more is installed there, and the hook's imports slow the start of each try.
func removeDistutilsHook(dir string) error {
	paths, _ := fs.Glob(os.DirFS(dir), "lib/*/site-packages/_virtualenv.pth") // The pattern is valid.
	for _, path := range paths {
		if err := os.Remove(filepath.Join(dir, path)); err != nil {
			return err
		}
	}
	return nil
}

// listInstallerArguments returns the arguments of each uv command that builds the environment in dir.
func (e *environment) listInstallerArguments(dir string) [][]string {
	commands := [][]string{{"venv", "--quiet", "--no-project", "--python", e.baseInterpreter, dir}}
	// A try in a bundle writes no bytecode, so it would otherwise compile each module that it imports.
	// Without --reinstall, uv reuses its cached build of a local package whose source has changed.
	options := []string{"--python", getInterpreterPath(dir), "--compile-bytecode", "--reinstall"}
	var files, packages []string
	for _, requirement := range e.try.Words(RequirementsKey.Name) {
		path := e.try.Path(requirement)
		switch {
		case !isRequirementsFile(requirement):
			packages = append(packages, requirement)
		case isLockedProject(path):
			commands = append(commands, slices.Concat([]string{
				"sync", "--project", filepath.Dir(path), "--locked", "--inexact", "--no-default-groups", "--no-install-project",
			}, options))
		default:
			files = append(files, "--requirements", path)
		}
	}
	if len(files)+len(packages) == 0 {
		return commands
	}
	return append(commands, slices.Concat([]string{"pip", "install"}, options, files, []string{"--"}, packages))
}

func isLockedProject(path string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(path), lockFileName))
	return filepath.Base(path) == projectFileName && err == nil
}
