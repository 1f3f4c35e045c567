package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"dagc/stdlib/action"
)

// filterInheritedEnv removes from environ dagc's own settings, any of which may contain
// a credential, the entries that define connections and variables, and PWD.
func filterInheritedEnv(environ []string) []string {
	return slices.DeleteFunc(environ, func(entry string) bool {
		isSetting := strings.HasPrefix(entry, "DAGC_") && !strings.HasPrefix(entry, "DAGC_HOME=")
		return isSetting || strings.HasPrefix(entry, "PWD=") ||
			strings.HasPrefix(entry, "AIRFLOW_CONN_") || strings.HasPrefix(entry, "AIRFLOW_VAR_")
	})
}

// buildEnv returns the environment of cmd. If a name occurs twice, os/exec uses the last entry.
func (r *Runner) buildEnv(cmd action.Command, tag processTag) ([]string, error) {
	env := slices.Concat(r.baseEnv(), []string{"PWD=" + cmd.Dir})
	for name, text := range cmd.Env {
		if err := action.CheckEnv(name, text); err != nil {
			return nil, err
		}
		env = append(env, name+"="+text)
	}
	return append(env, action.OutputVariable+"="+tag.exposeOutputPath(), action.TryVariable+"="+tag.token), nil
}

func resolvePath(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// explainStartError names the cause of a failed exec, since one errno can have several causes.
func explainStartError(cmd action.Command, program string, err error) error {
	if info, err := os.Stat(cmd.Dir); err != nil || !info.IsDir() {
		return fmt.Errorf("the working directory %s does not exist", cmd.Dir)
	}
	if i := slices.IndexFunc(cmd.Args, func(arg string) bool { return strings.Contains(arg, "\x00") }); i >= 0 {
		return fmt.Errorf("argument %d contains a NUL character, which cannot be passed to a program", i)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	_, statErr := os.Stat(resolvePath(cmd.Dir, program))
	hint := ""
	switch {
	case errors.Is(err, syscall.E2BIG):
		hint = "; pass a large value in a file, or in a bash here-document"
	case errors.Is(err, syscall.ENOEXEC):
		hint = "; a script must start with a line such as #!/bin/sh"
	case errors.Is(err, syscall.EACCES):
		hint = "; is it marked as executable (chmod +x)?"
	case errors.Is(err, syscall.ENOENT) && statErr == nil:
		hint = "; the file exists, so check its #! line, which must not end in CRLF"
	}
	return fmt.Errorf("cannot start %s: %w%s", cmd.Args[0], err, hint)
}
