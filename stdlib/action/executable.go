package action

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// GetSearchPath returns the PATH of the command's environment.
func (c Command) GetSearchPath() string {
	if searchPath, isSet := c.Env["PATH"]; isSet {
		return searchPath
	}
	if searchPath, isSet := os.LookupEnv("PATH"); isSet {
		return searchPath
	}
	return "/usr/local/bin:/usr/bin:/bin"
}

// FindExecutable is exec.LookPath for Args[0], with the command's PATH and Dir instead of dagc's own.
// It returns a name that contains a slash unchanged.
func (c Command) FindExecutable() (string, error) {
	name := c.Args[0]
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(c.GetSearchPath()) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(c.Dir, dir)
		}
		if file := filepath.Join(dir, name); IsExecutable(file) {
			return file, nil
		}
	}
	if info, err := os.Stat(filepath.Join(c.Dir, name)); err == nil && !info.IsDir() {
		return "", fmt.Errorf("there is no program %q on PATH; for the file in the working directory, write ./%s", name, name)
	}
	return "", fmt.Errorf("there is no program %q on PATH", name)
}

// IsExecutable reports whether path is a regular file with an execute permission.
func IsExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}
