// Package home locates the state directory and defines the paths within it.
//
// The directory is $DAGC_HOME, else the nearest .dagc in or above the working directory, else a new .dagc in the
// working directory. It is created with mode 0700, and one that belongs to another user is rejected. Any number of
// processes may share it.
package home

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"

	"dagc/runtime/logs"
	"dagc/runtime/store"
)

const directoryName = ".dagc"

// Home is a state directory, which need not exist yet.
type Home struct {
	// Dir is its absolute path.
	Dir string
	// Database is the URL of a PostgreSQL or MySQL database that replaces the directory's SQLite database, or is empty.
	Database string
	// MaxLogBytes is the size beyond which only the end of a try's log is kept, or zero for the default.
	MaxLogBytes int64
	// BundleDir and DataDir are absolute paths that replace the subdirectories bundles and data, or are empty.
	BundleDir, DataDir string
}

// Find returns the state directory of this process, with the settings in $DAGC_DB, $DAGC_MAX_LOG_SIZE,
// $DAGC_BUNDLE_DIR and $DAGC_DATA_DIR. It creates nothing.
func Find() (Home, error) {
	h, err := findDirectory()
	h.Database = os.Getenv("DAGC_DB")
	if text := os.Getenv("DAGC_MAX_LOG_SIZE"); text != "" && err == nil {
		h.MaxLogBytes, err = parseMaxLogSize(text)
	}
	if err == nil {
		err = h.ReadDirectoryVariables()
	}
	return h, err
}

func parseMaxLogSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size >= math.MaxInt64 {
		return 0, fmt.Errorf("DAGC_MAX_LOG_SIZE is %q; expected a positive size such as 500MiB", text)
	}
	return int64(size), nil
}

func findDirectory() (Home, error) {
	if dir := os.Getenv("DAGC_HOME"); dir != "" {
		return At(dir)
	}
	workingDir, err := os.Getwd()
	if err != nil {
		return Home{}, err
	}
	for dir := workingDir; ; dir = filepath.Dir(dir) {
		if info, err := os.Stat(filepath.Join(dir, directoryName)); err == nil && info.IsDir() {
			return At(filepath.Join(dir, directoryName))
		}
		if dir == filepath.Dir(dir) {
			return At(filepath.Join(workingDir, directoryName))
		}
	}
}

// At returns the state directory at dir. It creates nothing.
func At(dir string) (Home, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Home{}, err
	}
	info, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return Home{}, fmt.Errorf("cannot use the state directory: %w", err)
	case !info.IsDir():
		return Home{}, fmt.Errorf("the state directory %s is a file; set DAGC_HOME to a directory", dir)
	case !isOwnedByCurrentUser(info):
		return Home{}, fmt.Errorf("the state directory %s belongs to another user; set DAGC_HOME to a directory that you own", dir)
	}
	return Home{Dir: dir}, nil
}

// Path joins names to the path of the directory.
func (h Home) Path(names ...string) string {
	return filepath.Join(append([]string{h.Dir}, names...)...)
}

func (h Home) getDatabasePath() string { return h.Path("state.db") }

// HasDatabase reports whether the directory's SQLite database exists. It is true if stat fails for another reason, so
// that opening the database reports that error.
func (h Home) HasDatabase() bool {
	_, err := os.Stat(h.getDatabasePath())
	return !errors.Is(err, fs.ErrNotExist)
}

// OpenStore opens the database, creating it and the directory if necessary.
func (h Home) OpenStore(ctx context.Context) (*store.Store, error) {
	if !h.HasDatabase() {
		if err := h.createDirectory(); err != nil {
			return nil, fmt.Errorf("cannot create the state directory: %w", err)
		}
	}
	if h.Database != "" {
		return store.OpenURL(ctx, h.Database)
	}
	h.releaseReserve()
	return store.Open(ctx, h.getDatabasePath())
}

// OpenStoreReadOnly opens the database for a read-only command. It creates nothing, and works on a full disk and in a
// read-only directory.
func (h Home) OpenStoreReadOnly(ctx context.Context) (*store.Store, error) {
	if h.Database != "" {
		return store.OpenURL(ctx, h.Database)
	}
	if !h.HasDatabase() {
		return store.OpenMemory(ctx)
	}
	s, err := store.Open(ctx, h.getDatabasePath())
	if err == nil || errors.Is(err, store.ErrNewerSchema) {
		return s, err
	}
	if s, readErr := store.OpenReadOnly(ctx, h.getDatabasePath()); readErr == nil {
		return s, nil
	}
	return nil, err
}

// Logs returns the log storage for the runs of s.
func (h Home) Logs(s *store.Store) logs.Store {
	if s.IsShared() {
		return s.Logs()
	}
	return logs.Dir(h.Path("logs"))
}

func (h Home) createDirectory() error {
	if _, err := os.Stat(h.Dir); err != nil {
		if err := os.MkdirAll(h.Dir, 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(h.Path(".gitignore"), []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	if h.Database != "" {
		return nil
	}
	// SQLite would create the file world-readable. Its -wal and -shm files inherit the mode of this one.
	file, err := os.OpenFile(h.getDatabasePath(), os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}
