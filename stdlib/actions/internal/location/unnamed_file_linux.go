package location

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

const descriptorDir = "/proc/self/fd/"

// openUnnamedFile creates a file in dir that has no directory entry. It fails on a file system without O_TMPFILE,
// such as NFS, and if /proc is not mounted.
func openUnnamedFile(dir string, permissions os.FileMode) (*os.File, error) {
	if _, err := os.Stat(descriptorDir); err != nil {
		return nil, err
	}
	return os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, permissions)
}

// linkUnnamedFile creates the directory entry path for a file from openUnnamedFile.
func linkUnnamedFile(file *os.File, path string) error {
	descriptorPath := descriptorDir + strconv.Itoa(int(file.Fd()))
	return os.NewSyscallError("linkat", unix.Linkat(unix.AT_FDCWD, descriptorPath, unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW))
}
