package compiler

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// File is a .dag file to compile.
type File struct {
	// Path is how messages name it, and Abs is where it is.
	Path, Abs string
	// Base is the absolute directory that the IR's paths start from.
	Base string
	// InDirectory is set if it was found in a directory, so that the dags it names should be there too.
	InDirectory bool
}

// Find returns the file at path, or the .dag files below the directory at path, sorted by name. It skips
// hidden files, such as an editor's lock files. A path that is a key of buffers need not exist.
func Find(path string, buffers map[string][]byte) ([]File, error) {
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	single := []File{{Path: path, Abs: abs, Base: filepath.Dir(abs)}}
	if _, buffered := buffers[abs]; buffered {
		return single, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return single, err
	}
	files, _, err := Walk(path)
	return files, err
}

// Walk is Find for a directory. It also returns the absolute path of each directory that it looked in.
func Walk(path string) (files []File, directories []string, err error) {
	f := finder{path: path, visited: map[string]bool{}}
	if f.base, err = filepath.Abs(path); err == nil {
		err = f.walk(".")
	}
	return f.files, f.directories, err
}

type finder struct {
	base, path  string
	files       []File
	directories []string
	// visited contains the resolved paths of visited directories, so that a symlink loop terminates.
	visited map[string]bool
}

func (f *finder) walk(directory string) error {
	resolved, err := filepath.EvalSymlinks(filepath.Join(f.base, directory))
	if err != nil || f.visited[resolved] {
		return err
	}
	f.visited[resolved] = true
	f.directories = append(f.directories, filepath.Join(f.base, directory))
	entries, err := os.ReadDir(filepath.Join(f.path, directory))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := filepath.Join(directory, entry.Name())
		isDirectory := entry.IsDir()
		if entry.Type()&fs.ModeSymlink != 0 {
			info, err := os.Stat(filepath.Join(f.base, name))
			isDirectory = err == nil && info.IsDir()
		}
		switch {
		case strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules" || entry.Name() == "__pycache__" || entry.Name() == "lost+found":
		case isDirectory:
			if err := f.walk(name); err != nil {
				return err
			}
		case strings.HasSuffix(name, ".dag"):
			f.files = append(f.files, File{Path: filepath.Join(f.path, name), Abs: filepath.Join(f.base, name), Base: f.base, InDirectory: true})
		}
	}
	return nil
}

// findProjectRoot returns the real path of the tree that files compiled from base
// may read: the enclosing git checkout, or else the working directory if base is
// in it, or else base. A home directory or the root is too wide to be a project.
func findProjectRoot(base string) string {
	base, _ = filepath.EvalSymlinks(base)
	home, _ := os.UserHomeDir()
	workingDirectory, _ := filepath.Abs(".")
	workingDirectory, _ = filepath.EvalSymlinks(workingDirectory)
	root := base
	for directory := base; directory != home && directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if _, err := os.Stat(filepath.Join(directory, ".git")); err == nil {
			return directory
		}
		if directory == workingDirectory {
			root = workingDirectory
		}
	}
	return root
}
