package worker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

// maxHashedBytes is the size above which a file that a task names is identified by its size and modification time.
const maxHashedBytes = 64 << 20

// shellVariables are set by the shell itself, so their inherited values do not affect a task.
var shellVariables = []string{"_", "PWD", "OLDPWD", "SHLVL"}

// digestDependencies returns the cache key parts for the files and the inherited variables that the task's code names.
func (a *attempt) digestDependencies(ctx context.Context, try *action.Try) (files, variables map[string]value.Value, err error) {
	if a.action.FindDependencies == nil {
		return nil, nil, nil
	}
	dependencies := a.action.FindDependencies(try)
	files = map[string]value.Value{}
	for _, path := range dependencies.Files {
		if ctx.Err() != nil {
			return nil, nil, context.Cause(ctx)
		}
		// The task's directory differs between workers, so a path inside it is relative in the key.
		files[strings.TrimPrefix(path, filepath.Clean(try.Dir)+"/")] = identifyFile(path)
	}
	variables = map[string]value.Value{}
	taskEnv := try.Pairs("env")
	for _, name := range dependencies.Variables {
		_, isOverridden := taskEnv[name]
		if name == runDirVariable && !isOverridden {
			variables[name] = try.Context.RunDir // The files of an earlier run are not in this run's directory.
		}
		if isOverridden || strings.HasPrefix(name, "DAGC_") || slices.Contains(shellVariables, name) {
			continue
		}
		if text, isSet := os.LookupEnv(name); isSet {
			variables[name] = text
		}
	}
	return files, variables, nil
}

// identifyFile returns text that changes when the file at path does. A file that
// cannot be read is not an error, since the task may only mention it, or read it as another user.
func identifyFile(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	if info.Size() <= maxHashedBytes {
		if digest, err := digestFile(path); err == nil {
			return digest
		}
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}
