package location

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
)

// fileWriter writes a temporary file in the destination's directory, and renames it on Commit.
type fileWriter struct {
	ctx                 context.Context
	file                *os.File
	path, temporaryPath string
	// isUnnamed is set if the file gets temporaryPath only on Commit, so that the kernel deletes it after a kill.
	isUnnamed bool
}

// createFile returns a writer for path. A new file gets permissions, less the umask.
func createFile(ctx context.Context, path string, permissions os.FileMode) (Writer, error) {
	existing, statErr := os.Stat(path)
	if statErr == nil && !existing.Mode().IsRegular() {
		return nil, fmt.Errorf("%s exists and is not a regular file", path)
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	writer := &fileWriter{ctx: ctx, path: path, temporaryPath: filepath.Join(dir, ".dagc-"+rand.Text()+".part")}
	file, err := openUnnamedFile(dir, permissions)
	writer.isUnnamed = err == nil
	if !writer.isUnnamed {
		// os.CreateTemp would use mode 0600 regardless of the umask.
		file, err = os.OpenFile(writer.temporaryPath, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
	}
	if err != nil {
		return nil, err
	}
	writer.file = file
	if statErr == nil {
		// A private file stays private. A file system without modes rejects the call.
		_ = file.Chmod(existing.Mode().Perm())
	}
	return writer, nil
}

func (w *fileWriter) Write(p []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, context.Cause(w.ctx)
	}
	return w.file.Write(p)
}

func (w *fileWriter) Commit() error {
	if err := w.file.Sync(); err != nil {
		return err
	}
	if w.isUnnamed {
		if err := linkUnnamedFile(w.file, w.temporaryPath); err != nil {
			return err
		}
	}
	if err := w.file.Close(); err != nil {
		return err
	}
	if err := os.Rename(w.temporaryPath, w.path); err != nil {
		return err
	}
	directory, err := os.Open(filepath.Dir(w.path))
	if err != nil {
		return err
	}
	defer directory.Close()
	return directory.Sync()
}

func (w *fileWriter) Abort() {
	_ = w.file.Close()
	_ = os.Remove(w.temporaryPath)
}
