package action

import (
	"fmt"
	"path/filepath"
	"strings"
)

// ResolveWritablePath is Path for a file that the action writes. In a bundle it rejects a relative path, and an
// absolute one inside the bundle, since the file would be removed with the bundle.
func (t *Try) ResolveWritablePath(path string) (string, error) {
	resolved := t.Path(path)
	if t.BundleDir != "" && (!filepath.IsAbs(path) || strings.HasPrefix(filepath.Clean(path), t.BundleDir+"/")) {
		return "", Fatal{Err: fmt.Errorf("%s is in the run's bundle, which is read-only; use an absolute path, such as one below `run_dir` or `dag_dir`", path)}
	}
	return resolved, nil
}
