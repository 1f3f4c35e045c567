package worker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"dagc/stdlib/value"
)

// digestSources returns the digest of each file that `sources` matches, keyed by path. A relative glob
// starts at dir.
func (a *attempt) digestSources(ctx context.Context, dir string) (map[string]value.Value, error) {
	if a.workload.Task.Sources == nil {
		return nil, nil
	}
	globs, err := a.evaluateArguments(*a.workload.Task.Sources)
	if err != nil {
		return nil, err
	}
	digests := map[string]value.Value{}
	for _, glob := range globs {
		base, pattern := doublestar.SplitPattern(filepath.Clean(glob))
		root := base
		if !filepath.IsAbs(root) {
			root = filepath.Join(dir, base)
		}
		matched := false
		err := walkGlob(os.DirFS(root), pattern, func(name string) (err error) {
			matched = true
			digests[filepath.Join(base, name)], err = digestFile(filepath.Join(root, name))
			return cmp.Or(err, context.Cause(ctx))
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", glob, err)
		}
		if !matched {
			a.log.writeNotice(a.formatForDisplay(fmt.Sprintf("no file matches %q in `sources`", glob)))
		}
	}
	return digests, nil
}

// walkGlob calls visit for each file that matches pattern or is in a matching directory. It skips .dagc and
// __pycache__, which running a task modifies.
func walkGlob(tree fs.FS, pattern string, visit func(name string) error) error {
	visited := map[string]bool{}
	var walk func(name string) error
	walk = func(name string) error {
		parts := strings.Split(name, "/")
		if visited[name] || slices.Contains(parts, ".dagc") || slices.Contains(parts, "__pycache__") {
			return nil
		}
		visited[name] = true
		info, err := fs.Stat(tree, name)
		switch {
		case errors.Is(err, fs.ErrNotExist): // A dangling symlink, such as an editor's lock.
			return nil
		case err != nil:
			return err
		case info.Mode().IsRegular():
			return visit(name)
		case !info.IsDir():
			return nil
		}
		entries, err := fs.ReadDir(tree, name)
		for i := 0; i < len(entries) && err == nil; i++ {
			err = walk(filepath.Join(name, entries[i].Name()))
		}
		return err
	}
	return doublestar.GlobWalk(tree, pattern, func(match string, _ fs.DirEntry) error { return walk(match) }, doublestar.WithFailOnIOErrors())
}

func digestFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return string(sum.Sum(nil)), err
}
