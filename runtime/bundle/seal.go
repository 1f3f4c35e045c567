package bundle

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxConcurrentSyncs is the number of fsyncs that may share one commit of the file system's journal.
const maxConcurrentSyncs = 32

// sealTree makes dir and everything in it durable and read-only.
func sealTree(dir string) error {
	var group errgroup.Group
	group.SetLimit(maxConcurrentSyncs)
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&fs.ModeSymlink == 0 {
			group.Go(func() error { return makeDurableAndReadOnly(path, entry) })
		}
		return err
	})
	return errors.Join(err, group.Wait())
}

// makeDurableAndReadOnly seals one file or directory. Without the fsync, a power cut could leave a truncated file
// under a valid hash.
func makeDurableAndReadOnly(path string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o444)
	if info.Mode()&0o100 != 0 {
		mode = 0o555
	}
	// Verify must detect a write within the file system's timestamp resolution of the extraction.
	if err := os.Chtimes(path, time.Time{}, info.ModTime().Add(-2*time.Second)); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(mode), file.Sync(), file.Close())
}
