package location

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"dagc/stdlib/action"
	"dagc/stdlib/s3"
)

type localStore struct{ try *action.Try }

func (s localStore) Open(_ context.Context, path string) (io.ReadCloser, s3.Metadata, error) {
	// Opening a named pipe would block, so the type is checked first.
	info, err := os.Stat(s.try.Path(path))
	if err != nil {
		return nil, s3.Metadata{}, err
	}
	if !info.Mode().IsRegular() {
		return nil, s3.Metadata{}, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(s.try.Path(path))
	return file, s3.Metadata{Size: info.Size(), Permissions: info.Mode().Perm()}, err
}

func (s localStore) Create(ctx context.Context, path string, metadata s3.Metadata) (Writer, error) {
	path, err := s.try.ResolveWritablePath(path)
	if err != nil {
		return nil, err
	}
	return createFile(ctx, path, cmp.Or(metadata.Permissions, 0o666))
}

func (s localStore) Find(_ context.Context, glob Glob, options FindOptions) ([]Entry, error) {
	globOptions := []doublestar.GlobOption{doublestar.WithFailOnIOErrors(), doublestar.WithNoHidden()}
	if !options.IncludeDirectories {
		globOptions = append(globOptions, doublestar.WithFilesOnly())
	}
	if options.NoFollow {
		globOptions = append(globOptions, doublestar.WithNoFollow())
	}
	glob = Glob(path.Clean(string(glob)))
	baseDir := glob.GetBaseDir()
	names, err := doublestar.Glob(os.DirFS(s.try.Path(baseDir)), glob.getRelativePattern(), globOptions...)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	var entries []Entry
	for _, name := range slices.Compact(names) {
		entries = append(entries, Entry{Path: path.Join(baseDir, name), Name: name})
	}
	return entries, nil
}

func (s localStore) Delete(_ context.Context, path string) error {
	path, err := s.try.ResolveWritablePath(path)
	if err != nil {
		return err
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (localStore) Close() {}
