package compiler

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"dagc/compiler/internal/expand"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/modules"
)

// stdPrefix starts the path of a module that ships in the binary.
const stdPrefix = "std/"

// fileCache reads each file once for all the units of a compilation.
type fileCache struct {
	buffers map[string][]byte
	entries sync.Map // absolute path -> *entry
	roots   sync.Map // base directory -> the project's root
	data    expand.DataCache
}

type cachedFile struct {
	source func() (*diag.Source, error)
	syntax func() *lang.File
}

// open returns the file at abs, which messages name by the first path given for it.
func (d *fileCache) open(abs, path string, read func(string) ([]byte, error)) *cachedFile {
	e := &cachedFile{source: sync.OnceValues(func() (*diag.Source, error) {
		data, buffered := d.buffers[abs]
		var err error
		if !buffered {
			data, err = read(abs)
		}
		if len(data) > ir.MaxSourceBytes {
			data = nil
			err = errTooLarge
		}
		return diag.NewSource(path, data), err
	})}
	e.syntax = sync.OnceValue(func() *lang.File {
		source, _ := e.source()
		return lang.Parse(source)
	})
	shared, _ := d.entries.LoadOrStore(abs, e)
	return shared.(*cachedFile)
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", ir.MaxSourceBytes>>20)

// ReadFile reads the file at path. It rejects a non-regular file, such as a pipe, which could block, and a
// file larger than ir.MaxSourceBytes.
func ReadFile(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > ir.MaxSourceBytes:
		return nil, errTooLarge
	}
	return os.ReadFile(path)
}

// ReadAll reads a stream as far as is needed to tell that it is past the limit of a source file.
func ReadAll(r io.Reader) ([]byte, error) { return io.ReadAll(io.LimitReader(r, ir.MaxSourceBytes+1)) }

func unwrapPathError(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// unitFiles is the expand.Files of one unit.
type unitFiles struct {
	*fileCache
	root File
	// paths contains the absolute path of each source read, or its std/ path.
	paths      map[*diag.Source]string
	names      map[*diag.Source]string
	inputPaths map[string]bool
}

func (f *unitFiles) parseRoot() *lang.File {
	e := f.open(f.root.Abs, f.root.Path, ReadFile)
	source, err := e.source()
	f.paths = map[*diag.Source]string{source: f.root.Abs}
	f.names = map[*diag.Source]string{}
	f.inputPaths = map[string]bool{f.root.Abs: true}
	if err != nil {
		code := "bad-file"
		if errors.Is(err, errTooLarge) {
			code = "too-large"
		}
		return &lang.File{Source: source, Errors: diag.List{diag.Errorf(source.Span(0, 0), code, "cannot read %s: %v", source.Path, unwrapPathError(err))}}
	}
	return lang.Parse(source) // Not e.syntax, which would keep every file's tree to the end.
}

func (f *unitFiles) inputs() []string { return slices.Sorted(maps.Keys(f.inputPaths)) }

// Name implements expand.Files.
func (f *unitFiles) Name(source *diag.Source) string {
	if f.names[source] == "" {
		name := f.paths[source]
		if relative, err := filepath.Rel(f.root.Base, name); err == nil {
			name = filepath.ToSlash(relative)
		}
		f.names[source] = name
	}
	return f.names[source]
}

// Import implements expand.Files.
func (f *unitFiles) Import(from *diag.Source, path string) (*lang.File, error) {
	if !strings.HasSuffix(path, ".dag") {
		path += ".dag"
	}
	var e *cachedFile
	if name, ok := strings.CutPrefix(path, stdPrefix); ok {
		e = f.open(path, path, func(string) ([]byte, error) { return modules.FS.ReadFile(name) })
		source, err := e.source()
		f.paths[source] = path
		if err != nil {
			moduleNames, _ := fs.Glob(modules.FS, "*.dag")
			return nil, fmt.Errorf("there is no module %s; std/ has %s", strings.TrimSuffix(path, ".dag"), strings.ReplaceAll(strings.Join(moduleNames, ", "), ".dag", ""))
		}
		return e.syntax(), nil
	}
	e, err := f.locate(from, path)
	if err != nil {
		return nil, err
	}
	return e.syntax(), nil
}

// Read implements expand.Files.
func (f *unitFiles) Read(from *diag.Source, path string) (*diag.Source, error) {
	e, err := f.locate(from, path)
	if err != nil {
		return nil, err
	}
	return e.source()
}

// locate returns the file that a path in another names, if that is inside the project.
func (f *unitFiles) locate(from *diag.Source, path string) (*cachedFile, error) {
	if filepath.IsAbs(path) {
		return nil, fmt.Errorf("%s is outside the project: write a path that is relative to this file", path)
	}
	abs := filepath.Join(filepath.Dir(f.paths[from]), path)
	f.inputPaths[abs] = true
	root, isCached := f.roots.Load(f.root.Base)
	if !isCached {
		root, _ = f.roots.LoadOrStore(f.root.Base, findProjectRoot(f.root.Base))
	}
	resolved, err := filepath.EvalSymlinks(abs)
	if err != nil { // It is missing, or only a buffer.
		base, _ := filepath.EvalSymlinks(f.root.Base)
		relative, _ := filepath.Rel(f.root.Base, abs)
		resolved = filepath.Join(base, relative)
	}
	projectPath, err := filepath.Rel(root.(string), resolved)
	if err != nil || !filepath.IsLocal(projectPath) {
		return nil, fmt.Errorf("%s is outside the project, which is the directory %s", path, root)
	}
	if parts := strings.Split(projectPath, string(filepath.Separator)); slices.Contains(parts, ".git") || slices.Contains(parts, ".dagc") {
		return nil, fmt.Errorf("%s is in a directory of private state, which a program cannot read", path)
	}
	e := f.open(abs, filepath.Join(filepath.Dir(from.Path), path), ReadFile)
	source, err := e.source()
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, unwrapPathError(err))
	}
	f.paths[source] = abs
	return e, nil
}
