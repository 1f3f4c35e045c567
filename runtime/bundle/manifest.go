package bundle

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const (
	// filesDir and manifestFile are the contents of a cache entry.
	filesDir     = "files"
	manifestFile = "manifest.json"
	// modifiedPrefix starts the name of a cache entry that a task has modified. It is neither reused nor evicted.
	modifiedPrefix = "modified-"
)

// errModified means that the files of a cache entry differ from its manifest.
var errModified = errors.New("the bundle was modified")

// manifest describes a cache entry as it was extracted.
type manifest struct {
	// ID is random, and distinguishes the copies of one bundle.
	ID    string               `json:"id"`
	Files map[string]fileState `json:"files"`
}

// fileState has Size and ModTimeNanos for a file, and DirModTimeNanos for a directory.
type fileState struct {
	Mode            fs.FileMode `json:"mode"`
	Size            int64       `json:"size,omitempty"`
	ModTimeNanos    int64       `json:"mod_time,omitempty"`
	DirModTimeNanos int64       `json:"dir_mod_time,omitempty"`
}

func newFileState(info fs.FileInfo) fileState {
	if info.IsDir() {
		return fileState{Mode: info.Mode(), DirModTimeNanos: info.ModTime().UnixNano()}
	}
	return fileState{Mode: info.Mode(), Size: info.Size(), ModTimeNanos: info.ModTime().UnixNano()}
}

// isEquivalent ignores the time of a directory, so a temporary file that is removed again is no modification.
func (s fileState) isEquivalent(other fileState) bool {
	s.DirModTimeNanos = other.DirModTimeNanos
	return s == other
}

// readFileStates returns the state of each path in the cache entry entryFS, other than Python's bytecode caches.
func readFileStates(entryFS fs.FS) (map[string]fileState, error) {
	states := map[string]fileState{}
	err := fs.WalkDir(entryFS, filesDir, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // A task has removed it.
		case err != nil:
			return err
		case info.IsDir() && info.Name() == "__pycache__":
			return fs.SkipDir
		default:
			states[path] = newFileState(info)
		}
		return nil
	})
	return states, err
}

func writeManifest(entryDir string) error {
	states, err := readFileStates(os.DirFS(entryDir))
	if err != nil {
		return err
	}
	data, err := json.Marshal(manifest{ID: rand.Text(), Files: states})
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(entryDir, manifestFile))
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

// isUntouched reports whether each path has its recorded state in entryDir. It lists no directory, since a new file
// changes the time of its parent.
func (m *manifest) isUntouched(entryDir string) bool {
	for path, expected := range m.Files {
		if info, err := os.Lstat(filepath.Join(entryDir, path)); err != nil || newFileState(info) != expected {
			return false
		}
	}
	return true
}

// findChangedPath returns the first path that was created, changed or removed, or "" if there is none.
func (m *manifest) findChangedPath(states map[string]fileState) string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(states)), maps.Keys(m.Files))
	paths = slices.DeleteFunc(paths, func(path string) bool { return states[path].isEquivalent(m.Files[path]) })
	if len(paths) == 0 {
		return ""
	}
	relativePath, _ := filepath.Rel(filesDir, slices.Min(paths)) // Every path is in filesDir.
	return relativePath
}

// Verify returns an error if the bundle's files have changed since their extraction. It then moves the copy out of
// the cache, and ends the lease's lock. It checks nothing unless the process is root, which file modes do not restrict.
func (l Lease) Verify() error {
	if os.Geteuid() != 0 {
		return nil
	}
	var expected manifest
	data, err := l.root.ReadFile(manifestFile)
	if err == nil {
		err = json.Unmarshal(data, &expected)
	}
	if err != nil {
		return fmt.Errorf("cannot read the manifest of the cached bundle; delete %s: %w", l.root.Name(), err)
	}
	if expected.isUntouched(l.root.Name()) {
		return nil
	}
	states, err := readFileStates(l.root.FS())
	if err != nil {
		return err
	}
	changedPath := expected.findChangedPath(states)
	if changedPath == "" {
		return nil
	}
	// If another lease has moved this copy, modifiedDir exists, so the rename cannot move a new copy.
	modifiedDir := filepath.Join(filepath.Dir(l.root.Name()), modifiedPrefix+expected.ID)
	if err := os.Rename(l.root.Name(), modifiedDir); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot move the bundle in which %q was modified: %w", changedPath, err)
	}
	if syscall.Flock(int(l.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		l.removeUnchangedFiles(&expected, states)
	}
	return fmt.Errorf("%w: %q was changed by this task or a concurrent one; write to `run_dir` or `dag_dir` "+
		"instead. The written files are in %s", errModified, changedPath, filepath.Join(modifiedDir, filesDir))
}

// removeUnchangedFiles reduces a modified copy that has no other lease to what tasks have written.
func (l Lease) removeUnchangedFiles(expected *manifest, states map[string]fileState) {
	for path, state := range states {
		if state == expected.Files[path] && !state.Mode.IsDir() {
			_ = l.root.Remove(path) // A leftover file only uses space.
		}
	}
}
