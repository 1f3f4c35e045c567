// Package atomicfile replaces a file atomically, so that readers never see a partial write.
package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// Write replaces the contents of path with the output of write, or leaves the file unchanged on error. It
// preserves the file's permissions and owner, and follows a symbolic link.
func Write(path string, write func(io.Writer) error) error {
	var owner *syscall.Stat_t
	if info, err := os.Stat(path); err == nil {
		existingFile, err := os.OpenFile(path, os.O_WRONLY, 0) // A rename would replace even a read-only file.
		if err != nil {
			return err
		}
		if !info.Mode().IsRegular() { // A device or a pipe cannot be replaced.
			return errors.Join(write(existingFile), existingFile.Close())
		}
		defer existingFile.Close()
		owner, _ = info.Sys().(*syscall.Stat_t)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return &os.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	defer func() { _ = file.Cleanup() }() // It does nothing after a success.
	if owner != nil {
		_ = file.Chown(int(owner.Uid), int(owner.Gid)) // Only root may change the owner.
	}
	if err := write(file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
