package pythonenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"dagc/stdlib/action"
)

const (
	// publishedLinkName is the symlink to a complete build, in an environment's cache directory.
	publishedLinkName = "current"
	// maxIdleTime is how long an environment that no try uses is kept.
	maxIdleTime = 30 * 24 * time.Hour
)

// buildSemaphores maps each cache directory to a channel with capacity 1, so that at most one thread of this
// process blocks on its file lock.
var buildSemaphores sync.Map

// environment is the virtual environment for the requirements of a try.
type environment struct {
	try             *action.Try
	baseInterpreter string
	// cacheDir contains the builds and publishedLinkName. Its modification time is that of the last use.
	cacheDir string
}

func newEnvironment(try *action.Try) (*environment, error) {
	interpreter, err := FindBaseInterpreter(try)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(interpreter)
	if err != nil {
		return nil, err
	}
	inputs, err := scanInputs(try)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(inputs.digest, "%q %d", interpreter, info.Size())
	userCacheDir, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%x", inputs.digest.Sum(nil)[:12])
	return &environment{try, interpreter, filepath.Join(userCacheDir, "dagc", "environments", name)}, nil
}

// findPublished returns the directory of the complete build, unless there is none or its base interpreter is gone.
func (e *environment) findPublished() (dir string, exists bool) {
	name, err := os.Readlink(filepath.Join(e.cacheDir, publishedLinkName))
	dir = filepath.Join(e.cacheDir, name)
	return dir, err == nil && action.IsExecutable(getInterpreterPath(dir))
}

func (e *environment) findOrBuild(ctx context.Context) (string, error) {
	if dir, exists := e.findPublished(); exists {
		_ = os.Chtimes(e.cacheDir, time.Time{}, time.Now()) // The cache may be read-only, as in an image.
		return dir, nil
	}
	unlock, err := lockDirectory(ctx, e.cacheDir)
	if err != nil {
		return "", err
	}
	defer unlock()
	if dir, exists := e.findPublished(); exists {
		return dir, nil
	}
	removeIdleEnvironments(filepath.Dir(e.cacheDir))
	return e.buildAndPublish(ctx)
}

// buildAndPublish builds in a new directory, since the uv of a killed dagc may still be writing to an older one.
// The caller must hold the lock.
func (e *environment) buildAndPublish(ctx context.Context) (string, error) {
	_ = os.RemoveAll(e.cacheDir) // What remains is never used.
	if err := os.MkdirAll(e.cacheDir, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(e.cacheDir, "")
	if err != nil {
		return "", err
	}
	if err := e.installPackages(ctx, dir); err != nil {
		_ = os.RemoveAll(e.cacheDir)
		return "", err
	}
	syscall.Sync() // After a power failure, the link must not point to truncated files.
	return dir, os.Symlink(filepath.Base(dir), filepath.Join(e.cacheDir, publishedLinkName))
}

// lockDirectory blocks until it has the exclusive lock of dir, or ctx is done.
func lockDirectory(ctx context.Context, dir string) (unlock func(), _ error) {
	entry, _ := buildSemaphores.LoadOrStore(dir, make(chan struct{}, 1))
	semaphore := entry.(chan struct{})
	select {
	case semaphore <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	var file *os.File
	locked := make(chan error)
	unlock = func() {
		file.Close()
		<-semaphore
	}
	go func() {
		var err error
		file, err = openLockFile(dir, syscall.LOCK_EX)
		select {
		case locked <- err:
		case <-ctx.Done():
			unlock()
		}
	}()
	select {
	case err := <-locked:
		if err != nil {
			unlock()
			return nil, err
		}
		return unlock, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// openLockFile opens the lock file of dir, and applies the flock operation to it.
func openLockFile(dir string, operation int) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, fmt.Errorf("%w; set XDG_CACHE_HOME to a writable directory", err)
	}
	file, err := os.OpenFile(dir+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), operation); err != nil {
		file.Close()
		return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
	}
	return file, nil
}

// removeIdleEnvironments deletes the environments in root that no try has used for maxIdleTime. It ignores errors,
// which only cost disk space.
func removeIdleEnvironments(root string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || !info.IsDir() || time.Since(info.ModTime()) < maxIdleTime {
			continue
		}
		dir := filepath.Join(root, entry.Name())
		if lock, err := openLockFile(dir, syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			_ = os.Remove(filepath.Join(dir, publishedLinkName)) // An interrupted deletion must not stay published.
			_ = os.RemoveAll(dir)
			lock.Close()
		}
	}
}
