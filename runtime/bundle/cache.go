package bundle

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"dagc/runtime/errcode"
)

const (
	// maxCachedBundles is the number of bundles that a cache retains besides those in use.
	maxCachedBundles = 8
	// temporaryPrefix starts the name of a directory that is being extracted or removed. After a crash, one that is
	// older than temporaryLifetime is removed.
	temporaryPrefix   = ".tmp-"
	temporaryLifetime = time.Hour
)

// Source provides archives.
type Source interface {
	// ReadBundleChunk returns the chunk at index of the archive hash. It is empty if index is past the end.
	ReadBundleChunk(ctx context.Context, hash string, index int) ([]byte, error)
}

// Download returns the archive hash from source.
func Download(ctx context.Context, source Source, hash string) (*Archive, error) {
	archive := &Archive{Hash: hash}
	for index := 0; len(archive.Data) <= MaxArchiveBytes; index++ {
		chunk, err := source.ReadBundleChunk(ctx, hash, index)
		if err != nil {
			return nil, err
		} else if len(chunk) == 0 && index == 0 {
			return nil, errcode.New(errcode.ErrNotFound, "the store has no bundle %.12s", hash)
		} else if len(chunk) == 0 {
			return archive, nil
		}
		archive.Data = append(archive.Data, chunk...)
	}
	return nil, fmt.Errorf("the archive of bundle %.12s exceeds %d bytes", hash, MaxArchiveBytes)
}

// Cache is a directory of extracted, read-only bundles, each named by its hash. Any number of goroutines and
// processes may share the directory: a bundle appears by one rename, and its users hold a shared lock on it.
type Cache struct {
	dir string
	// downloadSlot makes concurrent tries of this process wait for one download.
	downloadSlot chan struct{}
}

// NewCache returns the cache in dir, which it creates on demand.
func NewCache(dir string) *Cache { return &Cache{dir: dir, downloadSlot: make(chan struct{}, 1)} }

// Lease prevents the eviction of a cached bundle.
type Lease struct {
	lock *os.File
	// root is the cache entry, also after Verify has moved it.
	root *os.Root
}

// Dir returns the path of the bundle's root.
func (l Lease) Dir() string { return filepath.Join(l.lock.Name(), filesDir) }

// Release ends the lease.
func (l Lease) Release() { _ = errors.Join(l.root.Close(), l.lock.Close()) } // Nothing was written.

// Acquire returns a lease on the bundle hash, which it downloads from source unless an unmodified copy is cached.
func (c *Cache) Acquire(ctx context.Context, source Source, hash string) (Lease, error) {
	dir := filepath.Join(c.dir, hash)
	for {
		lease, err := openLease(dir)
		if err == nil {
			_ = os.Chtimes(dir, time.Time{}, time.Now()) // The time only orders evictions.
			return lease, nil
		}
		if errors.Is(err, errNotCached) || errors.Is(err, errModified) {
			err = c.addBundle(ctx, source, hash)
		}
		if err != nil {
			return Lease{}, fmt.Errorf("cannot fetch bundle %.12s: %w", hash, err)
		}
	}
}

var errNotCached = errors.New("the bundle is not cached")

// openLease locks and verifies the cache entry dir.
func openLease(dir string) (Lease, error) {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return Lease{}, errNotCached
	} else if err != nil {
		return Lease{}, err
	}
	lease := Lease{root: root}
	lease.lock, err = lockDirectory(dir, syscall.LOCK_SH)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !lease.isRootLocked() {
		err = errNotCached
	} else if err == nil {
		err = lease.Verify()
	}
	if err != nil {
		lease.Release()
	}
	return lease, err
}

// isRootLocked reports whether l.root and l.lock are one directory, which a concurrent replacement prevents.
func (l Lease) isRootLocked() bool {
	rootInfo, rootErr := l.root.Stat(".")
	lockInfo, lockErr := l.lock.Stat()
	return rootErr == nil && lockErr == nil && os.SameFile(rootInfo, lockInfo)
}

// lockDirectory opens dir and calls flock with operation. It returns fs.ErrNotExist if dir was evicted meanwhile.
func lockDirectory(dir string, operation int) (_ *os.File, err error) {
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = lock.Close()
		}
	}()
	if err := syscall.Flock(int(lock.Fd()), operation); err != nil {
		return nil, err
	}
	lockedInfo, err := lock.Stat()
	if err != nil {
		return nil, err
	}
	if currentInfo, err := os.Stat(dir); err != nil || !os.SameFile(lockedInfo, currentInfo) {
		return nil, fs.ErrNotExist
	}
	return lock, nil
}

func (c *Cache) addBundle(ctx context.Context, source Source, hash string) error {
	select {
	case c.downloadSlot <- struct{}{}:
		defer func() { <-c.downloadSlot }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	dir := filepath.Join(c.dir, hash)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	archive, err := Download(ctx, source, hash)
	if err != nil {
		return err
	}
	c.evictBundles()
	temporaryDir := c.newTemporaryPath()
	extractedDir := filepath.Join(temporaryDir, filesDir)
	if err := os.MkdirAll(extractedDir, 0o755); err != nil {
		return err
	}
	defer RemoveTree(temporaryDir) //nolint:errcheck // evictBundles removes what is left.
	if actualHash, err := Extract(bytes.NewReader(archive.Data), extractedDir); err != nil {
		return err
	} else if actualHash != hash {
		return fmt.Errorf("its content has the hash %.12s", actualHash)
	}
	if err := sealTree(extractedDir); err != nil {
		return err
	}
	if err := writeManifest(temporaryDir); err != nil {
		return err
	}
	if err := os.Rename(temporaryDir, dir); !errors.Is(err, fs.ErrExist) { // Another process may have been faster.
		return err
	}
	return nil
}

func (c *Cache) newTemporaryPath() string { return filepath.Join(c.dir, temporaryPrefix+rand.Text()) }

// evictBundles makes room for one bundle by removing the least recently used ones that have no lease. A failure only
// leaves files for the next call.
func (c *Cache) evictBundles() {
	entries, _ := os.ReadDir(c.dir)
	var bundles []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			continue
		}
		if _, _, isBundle := ParseLocation(FormatLocation(entry.Name())); isBundle {
			bundles = append(bundles, info)
		} else if strings.HasPrefix(entry.Name(), temporaryPrefix) && time.Since(info.ModTime()) > temporaryLifetime {
			_ = RemoveTree(filepath.Join(c.dir, entry.Name()))
		}
	}
	slices.SortFunc(bundles, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range bundles[min(len(bundles), maxCachedBundles-1):] {
		dir := filepath.Join(c.dir, info.Name())
		lock, err := lockDirectory(dir, syscall.LOCK_EX|syscall.LOCK_NB)
		if err != nil {
			continue
		}
		temporaryDir := c.newTemporaryPath()
		_ = os.Rename(dir, temporaryDir)
		_ = lock.Close()
		_ = RemoveTree(temporaryDir)
	}
}

// RemoveTree is os.RemoveAll for a directory that may contain read-only bundles.
func RemoveTree(dir string) error {
	// RemoveAll reports whatever this fails to make writable.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
