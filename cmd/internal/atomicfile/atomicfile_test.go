package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// Root, as in a container, must not become the file's owner, and other users must not replace a read-only
// file.
func TestWrite_PreservesOwnerAndRejectsReadOnlyFile(t *testing.T) {
	const ownerID = 4321
	path := filepath.Join(t.TempDir(), "a.dag")
	if err := os.WriteFile(path, []byte("old"), 0o400); err != nil {
		t.Fatal(err)
	}
	isRoot := os.Chown(path, ownerID, ownerID) == nil
	err := Write(path, func(io.Writer) error { return nil })
	info, statErr := os.Stat(path)
	switch {
	case statErr != nil:
		t.Fatal(statErr)
	case isRoot && (err != nil || info.Size() != 0 || info.Sys().(*syscall.Stat_t).Uid != ownerID):
		t.Errorf("actual %v and %+v, expected an empty file of user %d", err, info.Sys(), ownerID)
	case !isRoot && (!errors.Is(err, os.ErrPermission) || info.Size() == 0):
		t.Errorf("actual %v, expected a permission error and an unchanged file", err)
	}
}
